"""Where a run keeps its logs and its passing files. Nothing is made on disk until it is needed."""

import os
import time

STATE_FOLDER = ".edgewise"


class RunFolder:
    def __init__(self, root: str) -> None:
        # Ids sort by time, and two runs of one second still differ.
        self.run_id = f"{time.strftime('%Y%m%d-%H%M%S', time.gmtime())}-{os.urandom(3).hex()}"
        self._state = os.path.join(root, STATE_FOLDER)
        self.path = os.path.join(self._state, "runs", self.run_id)
        self._passing = os.path.join(self._state, "tmp", self.run_id)
        self._is_made = False

    def make(self) -> None:
        if not self._is_made:
            os.makedirs(self._passing, exist_ok=True)
            with open(os.path.join(self._state, ".gitignore"), "w") as file:
                file.write("*\n")
            self._is_made = True

    def log_path(self, node: int, attempt: int) -> str:
        return f"{self.path}/logs/{node}.{attempt}.log"

    def passing_path(self, node: int, attempt: int, kind: str) -> str:
        """A path of one attempt's own, which goes when the run ends."""
        self.make()
        return f"{self._passing}/{node}.{attempt}.{kind}"

    def clear(self) -> None:
        if self._is_made:
            remove_folder(self._passing)


def remove_folder(path: str) -> None:
    try:
        os.rmdir(path)
    except OSError:
        # Most are empty, and this import is slow.
        import shutil

        shutil.rmtree(path, ignore_errors=True)
