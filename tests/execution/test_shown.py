"""The counts, lines and durations that people read."""

import re

import pytest

from edgewise.wording import duration

NODES = {"one": {"run": "true"}, "gather": {"needs": "one"}, "two": {"run": "true", "needs": "gather"}}


@pytest.mark.parametrize("command", ["run", "plan", "simulate"])
def test_a_barrier_is_not_shown(project, command):
    project.graph(NODES)
    done = project(command)
    shown = done.out + done.err
    assert "two" in shown and "gather" not in shown
    assert command == "plan" or ": 2 succeeded" in shown
    assert "gather" in project(command, "--format", "json").out


def test_a_blocked_barrier_is_not_counted(project):
    project.graph({**NODES, "one": {"run": "false"}})
    shown = project("run").err
    assert shown.endswith(": 1 failed, 1 blocked\n") and "blocked   gather" not in shown


def test_a_node_that_models_work_is_shown(project):
    project.graph({"one": {}, "two": {"needs": "one"}})
    assert ": 2 succeeded" in project("simulate").out
    project.graph({**NODES, "gather": {"needs": "one", "estimate": 5}})
    assert ": 3 succeeded" in project("simulate").out


@pytest.mark.parametrize(
    ("seconds", "text"),
    [(0, "0 s"), (0.0994, "99 ms"), (0.0996, "0.0996 s"), (59.96, "1 min 0 s"), (3599.6, "1 h 0 min")],
)
def test_durations_at_the_borders_of_their_units(seconds, text):
    assert duration(seconds) == text


def test_no_duration_has_an_exponent():
    for power in range(-12, 12):
        for digits in (1, 1.234, 9.94, 9.95, 9.9999):
            assert re.fullmatch(r"<?[\d.,]+ (ms|s|min \d+ s|h \d+ min)", duration(digits * 10.0**power))
