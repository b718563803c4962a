"""The pre-commit hook: checks the graph that each of the given graph or settings files belongs to."""

import os
import sys

from ..settings import SETTINGS_FILE
from . import main


def check_all(files: list[str]) -> int:
    graphs = {os.path.dirname(file) or os.curdir if os.path.basename(file) == SETTINGS_FILE else file for file in files}
    return max((main(["check", "--", graph]) for graph in sorted(graphs)), default=0)


if __name__ == "__main__":
    sys.exit(check_all(sys.argv[1:]))
