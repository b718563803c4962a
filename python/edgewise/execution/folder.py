"""Where a run keeps its record and its temporary files. Nothing is made on disk until it is needed."""

import os
import time

from .. import _kernel
from ..state import remove_folder, state_path


class RunFolder:
    def __init__(self, root: str) -> None:
        # Ids sort by time, also within one second.
        seconds, microseconds = divmod(time.time_ns() // 1000, 10**6)
        self.run_id = f"{time.strftime('%Y%m%d-%H%M%S', time.gmtime(seconds))}-{microseconds:05x}{os.urandom(2).hex()}"
        self._state = state_path(root)
        self.path = state_path(root, "runs", self.run_id)
        self._temporary = state_path(root, "tmp", self.run_id)
        # It is there while a function waits in the debugger.
        self.debugger_link = f"{self._temporary}/debugger"

    def make(self) -> None:
        """A node, such as `git clean -x`, may have removed what was made."""
        if not os.access(self._temporary, os.F_OK):
            _kernel.check_format(self._state, True)
            os.makedirs(self._temporary, exist_ok=True)

    def log_path(self, node: int, attempt: int) -> str:
        return f"{self.path}/logs/{node}.{attempt}.log"

    def temporary_folder(self) -> str:
        """It goes when the run ends."""
        self.make()
        return self._temporary

    def temporary_path(self, node: int, attempt: int, kind: str) -> str:
        """A path of one attempt's own, which goes when the run ends."""
        return f"{self.temporary_folder()}/{node}.{attempt}.{kind}"

    def clear(self) -> None:
        remove_folder(self._temporary)
