import shutil
from pathlib import Path

import pytest

EXAMPLE = Path(__file__).resolve().parents[2] / "examples" / "release"


@pytest.fixture
def release(project):
    left_out = shutil.ignore_patterns(".*", "dist", "staging", "published")
    shutil.copytree(EXAMPLE, project.root, dirs_exist_ok=True, ignore=left_out)
    return project


def published(project):
    return sorted(str(path.relative_to(project.root / "published")) for path in project.root.glob("published/*/*/*"))


def test_by_default_it_builds_and_tests_and_publishes_nothing(release):
    run = release("run", "--format", "json", "--param", "platforms=windows")
    copy = "package[platform=windows]"
    assert run.states == dict.fromkeys(["lint", "package", copy, f"{copy}/build", f"{copy}/test"], "succeeded")
    assert release("run", "cleanup").status == 2
    assert published(release) == []


def test_a_stable_release_has_notes_and_a_second_one_fails_but_is_cleaned_up(release):
    assert release("run", "deploy", "cleanup").status == 0
    assert published(release) == [f"stable/1.4.0/{name}" for name in ("NOTES", "hello-linux", "hello-macos")]
    again = release("run", "deploy", "cleanup", "--format", "json")
    assert (again.status, again.states["deploy"], again.states["cleanup"]) == (1, "failed", "succeeded")
    assert not (release.root / "staging").exists()


def test_a_release_candidate_takes_the_other_side_of_the_branch(release):
    run = release("run", "deploy", "cleanup", "--param", "version=1.5.0-rc1", "--format", "json")
    assert (run.status, run.states["notes"]) == (0, "skipped")
    assert published(release) == ["beta/1.5.0-rc1/hello-linux", "beta/1.5.0-rc1/hello-macos"]


def test_a_failed_gate_stops_the_deploy_even_where_gates_are_relaxed(release):
    run = release("simulate", "deploy", "cleanup", "--fail", "lint", "--gates", "relax", "--format", "json")
    assert (run.status, run.states["deploy"]) == (1, "blocked")
