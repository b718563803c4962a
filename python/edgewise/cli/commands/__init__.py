"""One module for each subcommand. Its docstring ends its help."""
