"""A program on a pseudo-terminal, and a user at it."""

import fcntl
import os
import pty
import select
import subprocess
import termios
from contextlib import contextmanager, suppress

from support.waiting import until


class Terminal:
    def __init__(self, descriptor):
        self.descriptor = descriptor
        self.unread = ""

    def read(self):
        with suppress(OSError):
            while select.select([self.descriptor], [], [], 0)[0] and (data := os.read(self.descriptor, 1 << 16)):
                self.unread += data.decode(errors="replace")
        return self.unread

    def sees(self, text):
        until(lambda: text in self.read(), lambda: f"{text!r} in\n{self.unread}")
        self.unread = self.unread.partition(text)[2]

    def types(self, text):
        os.write(self.descriptor, text.encode())

    def answers(self, line, reply=""):
        """At pdb's next prompt."""
        self.sees("(Pdb) ")
        self.types(f"{line}\n")
        self.sees(line)
        if reply:
            self.sees(reply)


@contextmanager
def on_terminal(command, status=0):
    ours, theirs = pty.openpty()
    streams = {"stdin": theirs, "stdout": theirs, "stderr": theirs}
    terminal = Terminal(ours)
    with subprocess.Popen(
        command, start_new_session=True, preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0), **streams
    ) as process:
        os.close(theirs)
        try:
            yield terminal
            until(lambda: [terminal.read()] and process.poll() is not None, lambda: f"its end after\n{terminal.unread}")
            assert process.returncode == status, terminal.read()
        finally:
            process.kill()
            os.close(ours)
