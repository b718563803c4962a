import os
import re
import shutil
import subprocess
import sys

import pytest

from support.waiting import text_of

pytestmark = pytest.mark.skipif(not shutil.which("make"), reason="make is not installed")
JOB = "sh job.sh"
MAKEFILE = f"all: a b c d e f\na b c d e f:\n\t@{JOB}\n"


@pytest.fixture
def peak(project, monkeypatch):
    """The most jobs that ran at once. The first ones wait for `$CROWD` of them, so that slowness can't hide any."""
    monkeypatch.delenv("MAKEFLAGS", raising=False)
    wait = 'n=0; until [ $(grep -c + jobs) -ge "${CROWD:-1}" ] || [ $n = 200 ]; do sleep 0.05; n=$((n+1)); done'
    project.write("job.sh", f"echo + >> jobs; {wait}; sleep 0.15; echo - >> jobs")
    project.write("Makefile", MAKEFILE)

    def measure():
        marks = text_of(project.root / "jobs").split()
        return max(marks[:end].count("+") - marks[:end].count("-") for end in range(len(marks) + 1))

    return measure


def ninja_version():
    text = shutil.which("ninja") and subprocess.run(["ninja", "--version"], capture_output=True, text=True).stdout
    return tuple(map(int, re.findall(r"\d+", text or "")[:2]))


def test_nested_makes_and_plain_nodes_share_the_workers(project, peak):
    make = {"run": "make", "jobserver": True}
    project.graph({"one": make, "two": make, "plain": {"run": JOB}, "last": {"run": JOB}})
    finished = project("run", "-j3", env={"CROWD": "3"})
    assert finished.status == 0 and "warning" not in finished.err and peak() == 3


def test_a_serial_makefile_stays_serial_beside_one_that_asks(project, peak):
    project.graph({"serial": {"run": "make"}, "other": {"run": "true", "jobserver": True}})
    assert project("run", "-j3").status == 0 and peak() == 1


@pytest.mark.skipif(ninja_version() < (1, 13), reason="ninja joins a jobserver from 1.13 on")
@pytest.mark.parametrize("command", ["ninja", "make -f outer.mk"])
def test_ninja_joins_also_through_make(project, peak, command):
    project.write("build.ninja", f"rule job\n  command = {JOB}\n" + "".join(f"build {n}: job\n" for n in range(12)))
    project.write("outer.mk", "all:\n\t+ninja\n")
    project.graph({"build": {"run": command, "jobserver": True}})
    assert project("run", "-j7", env={"CROWD": "7"}).status == 0 and peak() == 7


@pytest.mark.parametrize(("keys", "most"), [({"run": JOB}, 2), ({"run": "make", "jobserver": True}, 2)])
def test_a_run_under_make_joins_and_gives_every_token_back(project, peak, keys, most):
    project.graph(dict.fromkeys("abc", keys))
    project.write("outer.mk", f"all:\n\t+{sys.executable} -m edgewise run -j8\n")
    done = subprocess.run(
        ["make", "-j2", "-f", "outer.mk"], capture_output=True, text=True, env={**os.environ, "CROWD": "2"}
    )
    assert done.returncode == 0 and "jobserver" not in done.stderr and peak() == most


def test_a_jobserver_that_is_closed_is_named_and_left_alone(project, peak):
    project.graph({"a": {"run": "true"}})
    finished = project("run", env={"MAKEFLAGS": "-j2 --jobserver-auth=70,71"})
    assert finished.status == 0 and "put `+` before" in finished.err


def test_the_tokens_of_a_killed_command_come_back(project, peak):
    thief = {"run": "head -c 2 <&8 > /dev/null", "jobserver": True}
    project.graph({"thief": thief, "make": {"run": "make", "jobserver": True, "needs": "thief"}})
    assert project("run", "-j3", env={"CROWD": "3"}).status == 0 and peak() == 3
