"""What a worker's own child processes run."""

import sys

import cloudpickle

from ..execution.attempt import Attempt
from ..execution.functions import call, find_function


def call_pickled(pickled: bytes) -> bytes:
    """Functions, arguments and values may all be of kinds that only cloudpickle can send."""
    function, arguments = cloudpickle.loads(pickled)
    value = call(find_function(function) if isinstance(function, str) else function, arguments, Attempt(0, 0))
    answer: bytes = cloudpickle.dumps(value)
    return answer


if __name__ == "__main__":
    # The worker holds the other end of standard input. If it is killed, its commands must not outlast it.
    from .._kernel import end_orphans

    sys.stdin.read()
    end_orphans(sys.argv[1], int(sys.argv[2]))
