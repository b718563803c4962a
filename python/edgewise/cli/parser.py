"""The argument parser of one subcommand."""

from __future__ import annotations

import argparse


def _formatter(prog: str) -> argparse.HelpFormatter:
    # With no width given, each argument would import `shutil` to ask the terminal.
    return argparse.RawDescriptionHelpFormatter(prog, max_help_position=28, width=100)


class Parser(argparse.ArgumentParser):
    """`about` is a command module's docstring: the rest of its help, with an example."""

    # Whether what follows `--` is for a node's command.
    passes_arguments = False
    # Whether options may stand between its positional arguments.
    is_intermixed = False

    def __init__(self, name: str, summary: str, about: str) -> None:
        description = f"{summary[0].upper()}{summary[1:]}."
        super().__init__(f"edgewise {name}", None, description, about, formatter_class=_formatter, allow_abbrev=False)

    def add_format(self, *others: str) -> None:
        self.add_argument("--format", choices=["text", "json", *others], default="text", help="the form of the output")

    def parse(self, argv: list[str]) -> argparse.Namespace:
        cut = argv.index("--") if self.passes_arguments and "--" in argv else len(argv)
        args = self.parse_intermixed_args(argv[:cut]) if self.is_intermixed else self.parse_args(argv[:cut])
        args.arguments = argv[cut + 1 :]
        # To the kernel, `--in` is one more selector.
        if within := getattr(args, "within", None):
            args.selectors = [*args.selectors, *(f"in:{members}" for members in within)]
        return args
