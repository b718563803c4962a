"""Completion in real shells: what Tab puts on the line must reach the command as exactly that id."""

import json
import os
import pty
import select
import shutil
import subprocess
import sys

import pytest

# Each id, and what is typed before Tab.
CASES = [
    ("plain", "pl"),
    ("a $(touch hacked) b", "a"),
    ("b`touch hacked`;touch hacked", "b"),
    ("c'quote\"s!x\\", "c"),
    ("c'quote\"s!x\\", "'c"),
    ("c'quote\"s!x\\", '"c'),
    ("d two words", "d\\ t"),
    ("e*[x]{y,z}~#&|<>", "e"),
    ("web:build", "web:b"),
    ("test[os=linux]", "test\\[os=l"),
    ("test[os=linux]", "'test[os=l"),
    ("語é", "語"),
    ("tag:slow", "tag:"),
]
# The stand-in records what `run` is given, and leaves all else to the real command.
STAND_IN = """#!/bin/sh
if [ "$1" = run ]; then shift; printf '%s\\n' "$@" >> given; exit; fi
exec "{python}" -m edgewise "$@"
"""
SHELLS = {
    "bash": (["--norc", "-i"], 'eval "$(edgewise completion bash)"'),
    "zsh": (["-f", "-i"], 'autoload compinit; compinit -u -D; eval "$(edgewise completion zsh)"'),
    "fish": (["--no-config", "-i"], "set fish_autosuggestion_enabled 0; edgewise completion fish | source"),
}


def type_into(shell, project, lines):
    """Types each line once the one before has been carried out."""
    project.write("bin/edgewise", STAND_IN.format(python=sys.executable)).chmod(0o755)
    path = f"{project.root / 'bin'}{os.pathsep}{os.environ['PATH']}"
    env = {**os.environ, "PATH": path, "HOME": str(project.root), "TERM": "dumb", "LC_ALL": "C.UTF-8"}
    options, setup = SHELLS[shell]
    ours, theirs = pty.openpty()
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
    with subprocess.Popen([shell, *options], env=env, preexec_fn=lambda: os.login_tty(0), **streams) as process:
        try:
            for number, line in enumerate([setup, *lines]):
                os.write(ours, f"{line}; echo done''-{number}\n".encode())
                screen = b""
                while f"done-{number}".encode() not in screen:
                    assert select.select([ours], [], [], 60)[0], screen
                    screen += os.read(ours, 4096)
        finally:
            process.kill()
            os.close(ours)
            os.close(theirs)


@pytest.mark.parametrize("shell", SHELLS)
def test_ids_are_completed_as_text(project, shell):
    if shutil.which(shell) is None:
        pytest.skip(f"{shell} is not installed")
    project.graph({id: {"tags": "slow"} for id, _ in CASES[:-1]})
    project.write("other.json", json.dumps({"elsewhere": []}))
    project.write("edgewise.config.toml", "[profiles.laptop]\n")
    lines = [f"edgewise run {typed}\t" for _, typed in CASES]
    type_into(shell, project, [*lines, "edgewise run --prof\tl\t -f other.json el\t"])
    expected = [*(id for id, _ in CASES), "--profile", "laptop", "-f", "other.json", "elsewhere"]
    assert (project.root / "given").read_text().splitlines() == expected
    assert not (project.root / "hacked").exists()


def test_commands_are_completed_and_a_broken_graph_is_no_error(project):
    assert project("completion", "bash", "--line=edgewise fing").out == "fingerprint\n"
    project.write("edgewise.yaml", "nodes: [")
    completed = project("completion", "bash", "--line=edgewise run ")
    assert (completed.status, completed.out, completed.err) == (0, "", "")
