"""This folder goes on the `PYTHONPATH` of the processes that a cached function starts, so it holds one module."""
