"""A process that waits for its Dask worker to die, and then kills the commands that a run had started there."""

import sys

from .._kernel import end_orphans

if __name__ == "__main__":
    # The worker holds the other end of standard input.
    sys.stdin.read()
    end_orphans(sys.argv[1], int(sys.argv[2]))
