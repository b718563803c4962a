import re
import sys

import pytest

from support.waiting import background


def test_a_lone_python_commands_prints_arrive_as_they_happen(project):
    project.graph({"web": {"run": [sys.executable, "-c", "import time; print('on port 3000'); time.sleep(600)"]}})
    with background(project, "run", env={"PYTHONUNBUFFERED": ""}) as run:
        run.sees("web | on port 3000\n")


def test_streamed_lines_are_masked_and_whole(project):
    slowly = 'for i in 1 2 3; do printf "$ID hun"; sleep .1; printf ter2-secret; sleep .1; echo " $i"; done; printf end'
    project.graph({id: {"run": slowly, "env": {"ID": id}, "secrets": ["KEY"]} for id in "ab"})
    err = project("run", "--logs", "stream", "-j2", env={"KEY": "hunter2-secret"}).err
    for id in "ab":
        assert re.findall(rf"^{id} \| (.*)", err, re.MULTILINE) == [*(f"{id} *** {i}" for i in "123"), "end"]


@pytest.mark.parametrize(("mode", "shown"), [("errors", ["bad-log"]), ("grouped", ["bad-log", "good-log"])])
def test_logs_in_one_piece(project, mode, shown):
    project.graph({"good": {"run": "echo good-log"}, "bad": {"run": "echo bad-log; false"}})
    assert sorted(re.findall(r"^\w+-log$", project("run", "--logs", mode, "-j1").err, re.MULTILINE)) == shown


def test_a_run_with_nothing_to_do_prints_one_line(project):
    project.write("in", "")
    project.graph({id: {"run": "echo old-log", "inputs": ["in"]} for id in "ab"})
    project("run")
    assert re.fullmatch(r"run succeeded in .*: 2 cached\n", project("run").err)
    assert project("run", "--logs", "grouped").err.count("old-log") == 2


def test_no_streamed_line_is_a_workflow_command(project):
    project.graph({"::a": {"run": r"printf '::error::x\nb\r::error::y\n##[error]z\n'"}})
    err = project("run", "--logs", "stream", env={"GITHUB_ACTIONS": "true"}).err
    assert err.count("error") == 3 and "##[" not in err
    assert not [line for line in err.splitlines() if line.lstrip().startswith("::")]
