import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

REPOSITORY = Path(__file__).resolve().parents[2]

# The standard library has made its own choices by the time that these go.
WITHOUT_POSIX = """
import asyncio, concurrent.futures, http.server, importlib, multiprocessing, os, pathlib, pkgutil, shutil, signal
import subprocess, sys, tarfile, tempfile

sys.modules.update(dict.fromkeys("fcntl grp pty pwd resource termios tty".split()))
for name in "fork getuid geteuid killpg setsid getpgid uname mkfifo register_at_fork sched_getaffinity".split():
    vars(os).pop(name, None)
for name in "O_NOFOLLOW O_CLOEXEC O_DIRECTORY O_NONBLOCK WNOHANG".split():
    vars(os).pop(name, None)
for name in "SIGHUP SIGKILL SIGPIPE SIGCHLD SIGWINCH SIGALRM SIGXFSZ pthread_sigmask".split():
    vars(signal).pop(name, None)

import edgewise
from edgewise.cli import main

for module in pkgutil.walk_packages(edgewise.__path__, "edgewise."):
    # Dask's own imports look at the platform's name.
    if not module.name.startswith(("edgewise.__main__", "edgewise.cluster.")):
        importlib.import_module(module.name)
assert [main([command]) for command in ("check", "plan", "simulate", "fingerprint")] == [0] * 4
assert edgewise.Graph([edgewise.Node("a", call=lambda: 1)]).plan().run()["a"].value == 1
"""


def test_all_but_running_commands_works_without_what_windows_lacks(project):
    project.graph({"a": {"run": "true"}})
    finished = subprocess.run([sys.executable, "-c", WITHOUT_POSIX], capture_output=True, text=True)
    assert finished.returncode == 0, finished.stderr


def test_the_hook_checks_the_graph_of_each_changed_file(project):
    [hook] = yaml.safe_load((REPOSITORY / ".pre-commit-hooks.yaml").read_text())
    project.write("edgewise.yaml", "nodes: {a: }")
    project.write("-app one/edgewise.yml", "nodes: {a: {needs: b}}")
    project.write("lib/edgewise.json", '{"nodes": {}}')
    project.write("lib/edgewise.config.toml", "[profiles.ci]\nworker = 2")

    def run(*files):
        assert all(re.search(hook["files"], file) for file in files)
        finished = subprocess.run([sys.executable, *shlex.split(hook["entry"])[1:], *files], capture_output=True)
        return finished.returncode, re.findall(r"error\[(.*?)\]", finished.stdout.decode())

    assert run("edgewise.yaml") == (0, [])
    assert run("edgewise.yaml", "-app one/edgewise.yml") == (1, ["unknown-node"])
    assert run("lib/edgewise.config.toml") == (1, ["unknown-field"])
    assert not re.search(hook["files"], "not-edgewise.yaml")


def test_the_release_workflow_passes_actionlint():
    if not shutil.which("actionlint"):
        pytest.skip("actionlint is not installed")
    subprocess.run(["actionlint", *REPOSITORY.glob(".github/workflows/*.yml")], check=True)
