"""A warm worker: a process that has done the imports, and forks itself for each attempt. It never calls a function.

It is a fork of the run's own process, or a new interpreter. Each order on its socket brings three descriptors:

- a channel, on which the fork sends its id and its observer's listener, is told to begin, and gives its wait status;
- the pipe for what it prints;
- the file for its request and its answer.

A seccomp filter belongs to one thread and all that it starts, and only one may have a listener. So the main thread of a
new interpreter imports under a filter of its own, and another thread, which has none, forks.
"""

from __future__ import annotations

import _socket
import atexit
import gc
import io
import os
import select
import signal
import socket
import sys
import threading
import time
import warnings
from contextlib import suppress
from importlib import import_module
from typing import NamedTuple, NoReturn

from .. import _kernel
from ..pickling import library_state
from ..pickling.origins import file_of, project_modules
from . import loading, worker
from .imports import RareNames, Source
from .worker import Heritage, Request

OBSERVED = b"o"
UNOBSERVED = b"u"
QUIT = b"q"
# A process's id is longer than a status, which comes in its place if the process dies at once.
ID_SIZE = 8
_STATUS_SIZE = 4
# Milliseconds between two looks at the forks. One that ends well says so itself.
_NAP = 10
# An allocator's helper holds no lock across a fork.
_HARMLESS_THREADS = ("jemalloc_bg_thd",)

# Without the wrapper that is written in Python: each page that a fork or its template touches has to be copied.
Channel = _socket.socket


class Start(NamedTuple):
    """What a fork is sent."""

    folder: str
    variables: dict[str, str]
    request: Request


class Imports(NamedTuple):
    """What a new interpreter is sent."""

    root: str
    module_path: list[str]
    sources: dict[str, Source]
    modules: tuple[str, ...]
    versions: tuple[tuple[str, str], ...]
    is_cached: bool
    is_observed: bool
    rare_names: RareNames


class Imported(NamedTuple):
    can_fork: bool
    # The files that Python opened.
    opened: list[str]


def has_other_threads(own: set[int]) -> bool:
    """Whether any thread but these may hold a lock, or be waited for, in a fork. Ask right after a fork.

    OpenBLAS ends its threads for that, and starts them again when it needs them. OpenMP and polars don't.
    """
    for _ in range(5):
        others = set(map(int, os.listdir("/proc/self/task"))) - own
        if all(_name_of_thread(thread) in _HARMLESS_THREADS for thread in others):
            return False
        time.sleep(0.004)
    return True


def _name_of_thread(thread: int) -> str:
    with suppress(OSError), open(f"/proc/self/task/{thread}/comm") as file:
        return file.read().strip()
    return ""


def fork() -> int:
    with warnings.catch_warnings():
        # Python and polars warn of threads, which `has_other_threads` is there for.
        warnings.simplefilter("ignore")
        return os.fork()


def _announce(channel: Channel, order: bytes, output: int) -> bool:
    """Returns true once the coordinator listens, and false if it has no use for this process."""
    os.dup2(output, 1)
    os.dup2(output, 2)
    os.close(output)
    listener = _kernel.observe_this_thread() if order == OBSERVED else None
    attached = [] if listener is None else [(socket.SOL_SOCKET, socket.SCM_RIGHTS, listener.to_bytes(4, sys.byteorder))]
    channel.sendmsg([os.getpid().to_bytes(ID_SIZE, sys.byteorder)], attached)
    if listener is not None:
        os.close(listener)
    return bool(channel.recv(1))


def _send_status(channel: Channel, status: int) -> None:
    with suppress(OSError):
        channel.send(status.to_bytes(_STATUS_SIZE, sys.byteorder), socket.MSG_NOSIGNAL)


def _silence() -> None:
    null = os.open(os.devnull, os.O_RDWR)
    for stream in (0, 1, 2):
        os.dup2(null, stream)
    if null > 2:
        os.close(null)


def _attempt(channel: Channel, order: bytes, output: int, file: int, heritage: Heritage | None) -> NoReturn:
    try:
        os.setpgid(0, 0)
        atexit._clear()  # noqa: SLF001
        # This comes before the request, so that it is done while the last attempt runs.
        library_state.apply(_seeds)
        if _announce(channel, order, output):
            with open(file, "r+b", buffering=0) as exchange:
                start: Start = worker.read_message(exchange)
                os.chdir(start.folder)
                _set_variables(start.variables)
                worker.serve(start.request, exchange, heritage)
            _wind_up()
            _send_status(channel, 0)
        os._exit(0)
    except BaseException as error:
        sys.excepthook(type(error), error, error.__traceback__)
    finally:
        os._exit(1)


def _set_variables(variables: dict[str, str]) -> None:
    for name in set(os.environ).difference(variables):
        del os.environ[name]
    for name, value in variables.items():
        os.environ[name] = value
    if "TZ" in variables:
        time.tzset()


def _wind_up() -> None:
    """What an interpreter does at its end, less taking itself apart."""
    if threading.active_count() > 1:
        threading._shutdown()  # type: ignore[attr-defined]  # noqa: SLF001
    atexit._run_exitfuncs()  # noqa: SLF001
    if util := sys.modules.get("multiprocessing.util"):
        util._exit_function()  # noqa: SLF001
    for stream in (sys.stdout, sys.stderr):
        with suppress(Exception):
            stream.flush()


def _serve(control: socket.socket, heritage: Heritage | None) -> None:
    """Returns when the run has ended, or has been killed."""
    channels: dict[int, Channel] = {}
    orders = select.poll()
    orders.register(control, select.POLLIN)
    while True:
        is_due = orders.poll(_NAP if channels else None)
        _reap(channels)
        if not is_due:
            continue
        order, descriptors, _, _ = socket.recv_fds(control, 1, 3)
        if order in (QUIT, b""):
            break
        number, output, file = descriptors
        channel = Channel(socket.AF_UNIX, socket.SOCK_SEQPACKET, 0, number)
        for descriptor in descriptors:
            os.set_inheritable(descriptor, False)
        try:
            process = os.fork()
        except OSError:
            channel.close()
        else:
            if process == 0:
                for other in (control, *channels.values()):
                    Channel.close(other)
                _attempt(channel, order, output, file, heritage)
            channels[process] = channel
        os.close(output)
        os.close(file)
    for process in channels:
        # After a run that ended well, what its attempts left behind lives on, as that of commands does.
        with suppress(OSError):
            os.kill(process if order == QUIT else -process, signal.SIGKILL)
            os.waitpid(process, 0)


def _reap(channels: dict[int, Channel]) -> None:
    for process, channel in list(channels.items()):
        has_changed, status = os.waitpid(process, os.WNOHANG | os.WUNTRACED)
        if has_changed and os.WIFSTOPPED(status):
            if os.WSTOPSIG(status) in (signal.SIGTTIN, signal.SIGTTOU):
                # It waits for the terminal, which it will never get.
                _send_status(channel, signal.SIGTTIN)
                os.killpg(process, signal.SIGKILL)
        elif has_changed:
            _send_status(channel, status)
            channels.pop(process).close()


def become(control: socket.socket, heritage: Heritage, caches: list[object]) -> NoReturn:
    """For a fork of the run's own process. `caches` are functions that may remember what they read before."""
    try:
        os.setpgid(0, 0)
        _silence()
        signal.set_wakeup_fd(-1)
        for number in signal.valid_signals():
            if callable(signal.getsignal(number)):
                signal.signal(number, signal.SIG_DFL)
        signal.signal(signal.SIGINT, signal.default_int_handler)
        # The old streams may hold text that the run's own process has yet to write.
        _replaced_streams.extend((sys.stdin, sys.stdout, sys.stderr))
        sys.stdin = open(0, closefd=False)  # noqa: SIM115
        sys.stdout = _unbuffered(1)
        sys.stderr = _unbuffered(2)
        os.environ.clear()
        time.tzset()
        if processes := sys.modules.get("multiprocessing.process"):
            processes._children.clear()  # noqa: SLF001
        if finalizers := sys.modules.get("multiprocessing.util"):
            finalizers._finalizer_registry.clear()  # noqa: SLF001
        for cache in caches:
            cache.cache_clear()  # type: ignore[attr-defined]
        modules = project_modules()
        for path in filter(None, map(file_of, modules)):
            with suppress(OSError), open(path, "rb") as file:
                loading.remember_lines(path, file.read())
        loading.watch_modules(modules)
        loading.search([os.path.abspath(folder) for folder in sys.path], {}, (), is_cached=True)
        gc.freeze()
        # An uncached function has a thread of its own too, and so sees nothing that is local to the caller's.
        server = threading.Thread(target=_serve, args=(control, heritage), name="MainThread", daemon=False)
        server.start()
        server.join()
    finally:
        os._exit(0)


_replaced_streams: list[object] = []
# The state of the generators that the imports of a new interpreter have seeded.
_seeds: dict[str, object] = {}


def _unbuffered(descriptor: int) -> io.TextIOWrapper:
    file = io.FileIO(descriptor, "w", closefd=False)
    return io.TextIOWrapper(file, "utf-8", "backslashreplace", write_through=True)


def _holds_a_generator() -> bool:
    """All forks would draw the same numbers from one that a module has made without a seed."""
    kinds = ("Random", "Generator", "RandomState")
    values = [value for module in project_modules() for value in vars(module).values()]
    return any(type(value).__name__ in kinds for value in values)


def main() -> None:
    """For a new interpreter. Its first order is to import."""
    control = socket.socket(fileno=int(sys.argv[1]))
    control.set_inheritable(False)
    has_imported = threading.Event()
    has_judged = threading.Event()
    verdict: list[bool] = []

    def serve() -> None:
        has_imported.wait()
        if (process := fork()) == 0:
            os._exit(0)
        os.waitpid(process, 0)
        verdict.append(not has_other_threads({os.getpid(), threading.get_native_id()}))
        has_judged.set()
        _serve(control, None)

    server = threading.Thread(target=serve, name="MainThread", daemon=True)
    server.start()
    order, (number, output, file), _, _ = socket.recv_fds(control, 1, 3)
    with socket.socket(fileno=number) as channel, open(file, "r+b", buffering=0) as exchange:
        if not _announce(channel, order, output):
            return
        opened = _import(worker.read_message(exchange))
        signal.signal(signal.SIGINT, signal.default_int_handler)
        _silence()
        has_imported.set()
        has_judged.wait()
        worker.write_message(exchange, Imported(verdict[0] and not _holds_a_generator(), opened))
        _send_status(channel, 0)
    server.join()
    atexit._run_exitfuncs()  # noqa: SLF001
    os._exit(0)


def _import(imports: Imports) -> list[str]:
    """Returns the files in the root that Python opened, for a host that can't observe."""
    opened: list[str] = []

    def note(event: str, arguments: tuple[object, ...]) -> None:
        if event == "open" and isinstance(arguments[0], str):
            opened.append(os.path.abspath(arguments[0]))

    loading.search(imports.module_path, imports.sources, imports.rare_names, is_cached=imports.is_cached)
    if imports.is_cached:
        loading.watch_imports(imports.root)
    if not imports.is_observed:
        sys.addaudithook(note)
    for module in imports.modules:
        # An attempt that needs it meets the same error, and fails with it.
        with suppress(BaseException):
            import_module(module)
    state = library_state.current()
    _seeds.update({name: state[name] for name in ("random", "numpy.random") if name in state})
    gc.freeze()
    return [path for path in opened if path.startswith(os.path.join(imports.root, ""))]
