"""A real Dask scheduler and real workers, each a process with a folder of its own."""

import json
import os
import subprocess
import sys
import time
from contextlib import suppress

_NO_DASHBOARD = ["--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


class Host:
    """Loopback, or an address in a network namespace."""

    def __init__(self, address="127.0.0.1", namespace=None):
        self.address = address
        self.prefix = ["ip", "netns", "exec", namespace] if namespace else []


LOOPBACK = Host()


def until(condition, seconds=60):
    """The condition's value, once it is true."""
    give_up = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < give_up, "it never happened"
        time.sleep(0.02)
    return value


class Cluster:
    def __init__(self, folder, host=LOOPBACK, **env):
        self._folder, self.processes = folder, {}
        self._start("scheduler", ["dask_scheduler", "--port", "0", "--scheduler-file", "address.json"], host, env)
        self.address = until(self._written_address)

    def _written_address(self):
        with suppress(OSError, ValueError):
            return json.loads((self._folder / "scheduler" / "address.json").read_text())["address"]

    def _start(self, name, arguments, host, env):
        home = self._folder / name
        home.mkdir()
        command = [*host.prefix, sys.executable, "-m", f"distributed.cli.{arguments[0]}", *arguments[1:]]
        command += ["--host", host.address, *_NO_DASHBOARD]
        with (home / "log").open("wb") as log:
            self.processes[name] = subprocess.Popen(
                command, cwd=home, env={**os.environ, **env}, stdin=subprocess.DEVNULL, stdout=log, stderr=log
            )

    def log(self, name):
        return (self._folder / name / "log").read_text()

    def add_workers(self, *names, threads=1, host=LOOPBACK, **env):
        """Each has its name in `$WORKER`."""
        for name in names:
            options = ["--name", name, "--nthreads", str(threads), "--no-nanny", "--local-directory", "."]
            self._start(name, ["dask_worker", self.address, *options], host, {"WORKER": name, **env})
        for name in names:
            until(lambda name=name: "Registered to" in self.log(name))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self.processes.values():
            process.kill()
            process.wait()
