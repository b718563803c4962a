"""Functions in threads share this process's folder and standard streams, and so do the programs that they start."""

import io
import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager

from .. import _kernel
from ..execution.prints import prints_to_logs
from .stdio import Sink, as_text

_LONGEST_LINE = 16 << 20


@contextmanager
def _redirected(targets: dict[int, int]) -> Iterator[None]:
    with ExitStack() as stack:
        for number, target in targets.items():
            before = os.dup(number)
            stack.callback(os.close, before)
            stack.callback(os.dup2, before, number)
            os.dup2(target, number)
        yield


@contextmanager
def _masking(secrets: _kernel.Secrets) -> Iterator[int]:
    """A descriptor whose lines reach standard error without their secrets."""
    source, sink = os.pipe()
    screen = Sink(os.dup(2), "w")
    masker = _kernel.Masker(secrets)
    # A child that was left behind may hold the pipe for ever, so this marks the end of what must be shown.
    end_mark = os.urandom(16).hex().encode() + b"\n"
    is_shown = threading.Event()

    def forward() -> None:
        with open(source, "rb") as lines, io.BufferedWriter(screen) as out:
            while line := lines.readline(_LONGEST_LINE):
                is_end = line.endswith(end_mark)
                out.write(masker.push(line.removesuffix(end_mark)))
                if is_end:
                    out.write(masker.finish())
                out.flush()
                if is_end:
                    is_shown.set()
        is_shown.set()

    threading.Thread(target=forward, name="edgewise-streams", daemon=True).start()
    try:
        yield sink
    finally:
        with Sink(sink, "w") as pipe:
            pipe.write(end_mark)
        is_shown.wait()


@contextmanager
def as_for_commands(root: str, secrets: _kernel.Secrets) -> Iterator[Callable[[], AbstractContextManager[None]]]:
    """They run in the root, find standard input at its end, and can write neither into the result nor a secret.

    `sys.stderr` stays the real one. What this gives lends the real streams to an interactive node.
    """
    with ExitStack() as stack:
        stack.callback(os.chdir, os.getcwd())
        os.chdir(root)
        nothing = stack.enter_context(open(os.devnull, "rb")).fileno()
        keyboard = stack.enter_context(open(os.dup(0), "rb")).fileno()
        screen = stack.enter_context(as_text(Sink(os.dup(2), "w"), line_buffering=True))
        stack.callback(setattr, sys, "stderr", sys.stderr)
        sys.stderr = screen
        # Few programs can write to a non-blocking stream.
        is_direct = not secrets and (sys.platform == "win32" or os.get_blocking(2))
        sink = screen.fileno() if is_direct else stack.enter_context(_masking(secrets))
        stack.enter_context(_redirected({0: nothing, 1: sink, 2: sink}))
        yield lambda: _redirected({0: keyboard, 1: screen.fileno(), 2: screen.fileno()})


@contextmanager
def for_simulated_calls(root: str, secrets: _kernel.Secrets) -> Iterator[None]:
    """A simulation keeps no logs, so all that functions print goes to standard error."""
    with as_for_commands(root, secrets), prints_to_logs(secrets):
        yield
