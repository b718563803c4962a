"""For tests that talk to a run while it goes on."""

import os
import signal
import socket
import time
from contextlib import contextmanager


def until(condition, what="the condition"):
    end = time.monotonic() + 60
    while not (found := condition()):
        assert time.monotonic() < end, f"{what} never came: {what() if callable(what) else ''}"
        time.sleep(0.01)
    return found


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def text_of(path):
    return path.read_text() if path.exists() else ""


def is_alive(pid_file):
    try:
        os.kill(int(pid_file.read_text()), 0)
        with open(f"/proc/{int(pid_file.read_text())}/stat") as stat:
            return stat.read().rpartition(")")[2].split()[0] != "Z"
    except ProcessLookupError:
        return False
    except FileNotFoundError:
        return not os.path.isdir("/proc")


class Background:
    def __init__(self, process, path):
        self.process = process
        self.path = path

    @property
    def err(self):
        return self.path.read_text(errors="replace")

    def sees(self, text, times=1):
        until(lambda: self.err.count(text) >= times, lambda: f"{text!r} in\n{self.err}")

    def interrupt(self, number=signal.SIGINT):
        self.process.send_signal(number)
        return self.process.wait(60)


@contextmanager
def background(project, *arguments, **options):
    """Its output goes to a file outside the root."""
    path = project.root.with_name(f"{project.root.name}-{time.monotonic_ns()}.err")
    with open(path, "wb") as err, project.start(*arguments, stdout=err, stderr=err, **options) as process:
        try:
            yield Background(process, path)
        finally:
            if process.poll() is None:
                process.send_signal(signal.SIGINT)
                try:
                    process.wait(30)
                finally:
                    process.kill()
