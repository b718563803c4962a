"""Where a job runs."""

from __future__ import annotations

import os
import sys


class Environment:
    """A root, and what a function's worker process needs to find its code.

    Without a `module_path`, that is this process's own.
    """

    def __init__(self, root: str, module_path: list[str] | None = None, main_file: str | None = None) -> None:
        self.root = root
        self.main_file = main_file
        self._module_path = module_path

    def module_path(self) -> list[str]:
        return self._module_path or [os.path.abspath(folder) for folder in sys.path]


def main_file() -> str | None:
    script = getattr(sys.modules["__main__"], "__file__", None)
    return os.path.abspath(script) if script else None


def module_path(root: str) -> list[str]:
    """Where a run in this root finds modules."""
    return list(dict.fromkeys([root, *map(os.path.abspath, sys.path)]))
