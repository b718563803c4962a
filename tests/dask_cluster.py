"""A real Dask scheduler and real workers, as processes on loopback, each in a folder of its own."""

import json
import os
import subprocess
import sys
import time
from contextlib import suppress

_ON_LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


def until(condition, seconds=60):
    """The condition's value, once it is true."""
    give_up = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < give_up, "it never happened"
        time.sleep(0.02)
    return value


class Cluster:
    def __init__(self, folder):
        self._folder, self.processes = folder, {}
        self._start("scheduler", ["dask_scheduler", "--port", "0", "--scheduler-file", "address.json"], {})
        self.address = until(self._written_address)

    def _written_address(self):
        with suppress(OSError, ValueError):
            return json.loads((self._folder / "scheduler" / "address.json").read_text())["address"]

    def _start(self, name, arguments, env):
        home = self._folder / name
        home.mkdir()
        command = [sys.executable, "-m", f"distributed.cli.{arguments[0]}", *arguments[1:], *_ON_LOOPBACK]
        with (home / "log").open("wb") as log:
            self.processes[name] = subprocess.Popen(
                command, cwd=home, env={**os.environ, **env}, stdin=subprocess.DEVNULL, stdout=log, stderr=log
            )

    def log(self, name):
        return (self._folder / name / "log").read_text()

    def add_workers(self, *names, threads=1, **env):
        """Each has its name in `$WORKER`."""
        for name in names:
            options = ["--name", name, "--nthreads", str(threads), "--no-nanny", "--local-directory", "."]
            self._start(name, ["dask_worker", self.address, *options], {"WORKER": name, **env})
        for name in names:
            until(lambda name=name: "Registered to" in self.log(name))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self.processes.values():
            process.kill()
            process.wait()
