"""`plan` and `simulate` on the command line, and the settings that they read."""

import pytest

GRAPH = {
    "build": {"run": "touch ran", "estimate": 5},
    "lib:test": {"run": "touch ran", "needs": "build", "estimate": 3, "retry": {"attempts": 2}},
    "e2e": {"run": "touch ran", "needs": "build", "cost": 2, "estimate": 9},
}


@pytest.fixture(autouse=True)
def _graph(project):
    project.graph(GRAPH)
    project.write("edgewise.config.toml", "[profiles.small]\nworkers = 1\nbudget = 0\n[profiles.big]\nworkers = 9\n")


def test_a_plan_is_shown_before_any_side_effect(project):
    text = project("plan", "--profile", "small").out
    assert "it costs 2, and the budget is 0" in text and "build -> lib:test" in text and "8 s" in text
    project("simulate", "--execute")
    assert sorted(path.name for path in project.root.iterdir()) == ["edgewise.config.toml", "edgewise.json"]


def test_options_override_the_profile_which_overrides_the_variable(project):
    def planned(*arguments):
        plan = project("plan", "--format", "json", *arguments, env={"EDGEWISE_PROFILE": "big"}).json
        return plan["workers"], [node["id"] for node in plan["nodes"] if node["funded"]]

    assert planned() == (9, ["build", "e2e", "lib:test"])
    assert planned("--profile", "small") == (1, ["build", "lib:test"])
    assert planned("e2e", "--profile", "small", "--workers", "3", "--budget", "inf") == (3, ["build", "e2e"])


def test_fail_takes_an_id_with_a_colon_and_a_count(project):
    once = project("simulate", "--fail", "lib:test:1", "--format", "json")
    assert (once.status, once.json["nodes"]["lib:test"]["attempts"]) == (0, 2)
    assert [event["kind"] for event in once.json["events"] if event["node"] == "lib:test"] == [
        "started",
        "retrying",
        "started",
        "succeeded",
    ]
    always = project("simulate", "--fail", "lib:test", "--format", "json")
    assert (always.status, always.json["verdict"]) == (1, "failed")


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["plan", "--profile", "smal"], "did you mean `small`?"),
        (["plan", "biuld"], "did you mean `build`?"),
        (["plan", "--workers", "0"], "from 1 up"),
        (["plan", "--profile", "small", "--gates", "race"], "has a budget"),
        (["plan", "--config", "absent.toml"], "absent.toml: No such file"),
        (["plan", "--", "extra"], "go to one command"),
        (["simulate", "--deadline", "soon"], "is not a duration"),
        (["simulate", "build", "--fail", "e2e"], "is not part of this plan"),
    ],
)
def test_wrong_usage(project, arguments, said):
    done = project(*arguments)
    assert (done.status, done.out) == (2, "") and said in done.err


def test_a_slip_in_the_settings_is_a_finding_with_its_line(project):
    project.write("edgewise.config.toml", "[profiles.small]\nworker = 1\n")
    for command in ("check", "plan"):
        done = project(command, "--format", "json")
        [finding] = done.json["findings"]
        assert (done.status, finding["code"], finding["file"], finding["line"]) == (
            1,
            "unknown-field",
            "edgewise.config.toml",
            2,
        )
