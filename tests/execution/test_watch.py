import os
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

from edgewise import _kernel
from support.waiting import background, is_alive, text_of, until

WAITING = "watching for changes"


@pytest.fixture
def steps(tmp_path_factory, monkeypatch):
    """The words that commands add to `$STEPS`, which lies outside the root."""
    path = tmp_path_factory.mktemp("steps") / "steps"
    monkeypatch.setenv("STEPS", str(path))
    return lambda: text_of(path).split()


def step(word, then="true", **keys):
    return {"run": f'echo {word} >> "$STEPS"; {then}', "pass_env": ["STEPS"], **keys}


@contextmanager
def watching(project, *arguments):
    with background(project, "run", "--watch", *arguments) as run:
        run.sees(WAITING)
        yield run
        assert run.interrupt() == 130 and "Traceback" not in run.err


@contextmanager
def one_round(run):
    before = run.err.count(WAITING)
    yield
    run.sees(WAITING, before + 1)


def save_atomically(project, name, text):
    os.replace(project.write(f".{name.replace('/', '_')}.swp", text), project.root / name)


def test_only_what_a_change_concerns_runs_again(project, steps):
    project.write("src/a", "1")
    project.write("lock", "1")
    project.graph(
        {
            "setup": step("setup", inputs=["lock"], cache=False),
            "build": step("build", "mkdir -p out; cat src/* > out/all", inputs=["src"], outputs=["out"], needs="setup"),
            "test": step("test", inputs=["out"], needs="build"),
        }
    )
    with watching(project) as run:
        project.write("notes.txt", "concerns nothing")
        with one_round(run):
            save_atomically(project, "src/a", "2")
        assert steps()[3:] == ["build", "test"] and text_of(project.root / "out/all") == "2"
        # Files are dated by a coarse clock, and a touch that seems to lie within the run starts no other.
        time.sleep(0.02)
        with one_round(run):
            (project.root / "src/a").touch()
        assert project("run", "test", "--format", "json").states["test"] == "cached"
    assert steps()[5:] == ["setup"] and run.err.count("changed  ") == 2


def test_an_outdated_attempt_is_cancelled(project, steps):
    project.write("wait", "600")
    project.graph({"test": step("test", "seconds=$(cat wait); echo asleep; sleep $seconds", inputs=["wait"])})
    with background(project, "run", "--watch") as run:
        run.sees("asleep")
        save_atomically(project, "wait", "0")
        run.sees(WAITING)
    assert steps() == ["test", "test"] and "a file changed" in run.err


def test_a_service_restarts_only_when_its_inputs_change(project, steps):
    for name in ("settings", "test.txt"):
        project.write(name, "1")
    project.graph(
        {
            "up": step("up", teardown='echo down >> "$STEPS"'),
            "web": step(
                "web", "echo $$ > pid; echo ok; exec sleep 600", service={"log": "ok"}, inputs=["settings"], needs="up"
            ),
            "test": step("test", inputs=["test.txt"], needs="web", cache=False),
        }
    )
    with watching(project) as run:
        with one_round(run):
            save_atomically(project, "test.txt", "2")
        first = project.write("first.pid", text_of(project.root / "pid"))
        with one_round(run):
            save_atomically(project, "settings", "2")
        assert not is_alive(first) and is_alive(project.root / "pid")
    assert steps() == ["up", "web", "test", "test", "web", "test", "down"] and not is_alive(project.root / "pid")


def test_a_graph_that_is_broken_and_mended(project, steps):
    nodes = {"a": step("a", inputs=["edgewise.config.toml"], cache=False)}
    project.write("edgewise.config.toml", "")
    project.graph(nodes)
    with watching(project) as run:
        with one_round(run):
            save_atomically(project, "edgewise.json", "{")
        assert "syntax" in run.err
        project.graph({**nodes, "b": step("b", needs="a")})
        until(lambda: "b" in steps())
    assert steps() == ["a", "b"]


def test_a_functions_module_is_imported_anew(project):
    project.write("helper.py", "WORD = 'one'")
    project.write("work.py", "import helper\ndef say():\n    print('word', helper.WORD)")
    project.graph({"say": {"call": "work:say"}})
    with watching(project) as run:
        save_atomically(project, "helper.py", "WORD = 'two'")
        run.sees("word two")


def test_a_branch_switch_and_the_folders_that_it_brings(project, steps, git):
    project.write("src/a", "a")
    project.write(".gitignore", "all\n.edgewise\n")
    project.graph({"join": step("join", "find src -type f | sort | xargs cat > all", inputs=["src"], outputs=["all"])})
    git.commit()
    git("checkout", "-b", "other")
    (project.root / "src/a").unlink()
    project.write("src/deep/er/b", "b")
    git.commit()
    git("checkout", "main")
    with watching(project):
        git("checkout", "other")
        until(lambda: text_of(project.root / "all") == "b")
        project.write("src/deep/er/b", "c")
        until(lambda: text_of(project.root / "all") == "c")


def test_files_that_a_node_writes_without_declaring_them_start_no_loop(project, steps):
    project.write("old.log", "")
    project.write("source", "1")
    project.graph({"test": step("test", 'date +%s%N >> old.log; touch "new-$$"')})
    with watching(project) as run:
        time.sleep(1)
        count = len(steps())
        assert count <= 4
        with one_round(run):
            save_atomically(project, "source", "2")
        time.sleep(0.5)
        assert len(steps()) == count + 1


@pytest.mark.skipif(_kernel.observation_refusal() is not None, reason="commands can't be observed here")
def test_a_file_that_was_observed_to_be_read_counts(project):
    project.write(".gitignore", "local\n")
    project.write("local/name", "1")
    project.write("copy.sh", "cat local/name > out")
    project.graph({"copy": {"run": "sh copy.sh", "inputs": "auto", "outputs": ["out"]}})
    with watching(project):
        project.write("local/name", "2")
        until(lambda: text_of(project.root / "out") == "2")


@pytest.mark.skipif(not os.path.isdir("/proc/self/task"), reason="it reads Linux's counts of context switches")
def test_an_idle_watcher_never_wakes(project):
    project.graph({"a": {"run": "true"}})
    with watching(project) as run:
        count = ["sh", "-c", f"grep -h ctxt_switches /proc/{run.process.pid}/task/*/status"]

        def sleeps():
            before = subprocess.run(count, capture_output=True).stdout
            time.sleep(0.5)
            return before and before == subprocess.run(count, capture_output=True).stdout

        until(sleeps)


@pytest.mark.parametrize("is_outside", [False, True])
def test_links_among_inputs_are_followed(project, tmp_path_factory, is_outside):
    project.write(".gitignore", "local\nall\n")
    shared = tmp_path_factory.mktemp("shared") if is_outside else project.root / "local"
    for name in ("one/a.txt", "two/a.txt", "file"):
        (shared / name).parent.mkdir(parents=True, exist_ok=True)
        (shared / name).write_text(name[0])
    (project.root / "src").mkdir()
    (shared / "current").symlink_to("one")
    (project.root / "src/lib").symlink_to(shared / "current")
    (project.root / "src/z.txt").symlink_to(shared / "file")
    (project.root / "src/circle").symlink_to(".")
    command = "cat src/lib/*.txt src/lib/*/*.txt src/z.txt > all || true"
    project.graph({"join": {"run": command, "inputs": ["src/**/*.txt"], "outputs": ["all"], "observe": False}})

    def becomes(text):
        until(lambda: text_of(project.root / "all") == text)

    with watching(project):
        (shared / "one/a.txt").write_text("1")
        becomes("1f")
        (shared / "saved").write_text("2")
        os.replace(shared / "saved", shared / "file")
        becomes("12")
        (shared / "one/new").mkdir()
        (shared / "one/new/b.txt").write_text("3")
        becomes("132")
        (shared / "next").symlink_to("two")
        os.replace(shared / "next", shared / "current")
        becomes("t2")
        (shared / "two/a.txt").write_text("4")
        becomes("42")


def slow_and_quick(project, **keys):
    """`slow` ends once there is a file `$STEPS.go`."""
    for name in ("slow.txt", "quick.txt"):
        project.write(name, "1")
    project.graph(
        {
            "slow": step("slow", 'until [ -e "$STEPS.go" ]; do sleep 0.02; done', inputs=["slow.txt"], **keys),
            "quick": step("quick", inputs=["quick.txt"], cache=False),
            "both": step("both", needs=["slow", "quick"], inputs=["quick.txt"], cache=False),
        }
    )
    return Path(os.environ["STEPS"] + ".go")


@pytest.mark.parametrize("cache", [True, False])
def test_a_change_does_not_wait_for_attempts_that_it_does_not_concern(project, steps, cache):
    go = slow_and_quick(project, cache=cache, observe=False)
    with background(project, "run", "--watch", "-j", "2") as run:
        until(lambda: sorted(steps()) == ["quick", "slow"])
        for count in (2, 3):
            save_atomically(project, "quick.txt", str(count))
            until(lambda: steps().count("quick") == count)  # noqa: B023
        with background(project, "run", "quick") as other:
            other.sees("waiting for the run")
        go.touch()
        run.sees(WAITING)
        assert (steps().count("slow"), steps()[-1], len(steps())) == (1, "both", 5)
        assert project("run", "slow", "--format", "json").states["slow"] == ("cached" if cache else "succeeded")
        assert run.interrupt() == 130 and "Traceback" not in run.err


def test_an_attempt_that_was_left_to_go_on_can_still_be_outdated(project, steps):
    slow_and_quick(project, observe=False)
    with background(project, "run", "--watch", "-j", "2") as run:
        until(lambda: len(steps()) == 2)
        save_atomically(project, "quick.txt", "2")
        until(lambda: steps().count("quick") == 2)
        save_atomically(project, "slow.txt", "2")
        until(lambda: steps().count("slow") == 2)
        assert run.interrupt() == 130 and "Traceback" not in run.err


def test_an_attempt_that_holds_a_lock_is_waited_for(project, steps):
    go = slow_and_quick(project, locks=["it"], observe=False)
    with background(project, "run", "--watch", "-j", "2"):
        until(lambda: len(steps()) == 2)
        save_atomically(project, "quick.txt", "2")
        time.sleep(0.3)
        assert len(steps()) == 2
        go.touch()
        until(lambda: steps()[2:] == ["quick", "both"])


def test_since_begins_with_what_is_affected_and_adds_each_change(project, steps, git):
    project.write(".gitignore", ".edgewise\n")
    project.graph({name: step(name, inputs=[project.write(name, "1").name], cache=False) for name in "abc"})
    git.commit()
    project.write("a", "2")
    with watching(project, "--since", "HEAD") as run:
        for text in "21":
            with one_round(run):
                save_atomically(project, "b", text)
    assert steps() == ["a", "b", "b"]
