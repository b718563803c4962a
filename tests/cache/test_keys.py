"""What makes a node run again, and what does not."""

import os
import shutil
import sys
import time
from pathlib import Path

import pytest

import edgewise as ew

JOIN = {"run": "cat src/* > out", "inputs": ["src/**"], "outputs": ["out"]}


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (lambda: Path("src/a").write_text("other"), "the input `src/a` changed"),
        (lambda: os.rename("src/a", "src/c"), "the input `src/a` was renamed to `src/c`"),
        (lambda: os.remove("src/a"), "the input `src/a` was deleted"),
        (lambda: os.chmod("src/a", 0o755), "the input `src/a` was made executable"),
        (lambda: Path("src/.hidden").write_text(""), "the input `src/.hidden` was added"),
        (lambda: Path("src/ignored").write_text("other"), "the input `src/ignored` changed"),
        (lambda: Path("one").write_text("other"), "the input `src/link` changed"),
        (
            lambda: (os.remove("src/link"), os.symlink("../two", "src/link")),
            "the link `src/link` now points to `../two`",
        ),
    ],
)
def test_a_changed_input_is_a_miss_with_its_reason(project, git, ran, why, change, reason, either_way):
    for name, text in {"src/a": "a", "src/ignored": "i", "one": "1", "two": "1", ".gitignore": "ignored"}.items():
        project.write(name, text)
    os.symlink("../one", "src/link")
    assert ran({"join": JOIN}) == {"join"} and ran() == set()
    change()
    assert why("join") == reason


def test_same_size_and_time_with_other_content_is_a_miss(project, ran):
    path = project.write("src/a", "one")
    ran({"join": JOIN})
    for text in ("two", "six", "ten"):
        # Long enough for the digest to be remembered.
        time.sleep(0.03)
        assert ran() == set()
        before = path.stat()
        path.write_text(text)
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
        assert ran() == {"join"} and Path("out").read_text() == text
    os.utime(path)
    assert ran() == set()


def test_a_folder_is_read_through_links_but_not_in_circles(project, ran):
    project.write("elsewhere/a", "1")
    project.write("src/node_modules/.cache/b", "1")
    os.symlink("../elsewhere", "src/linked")
    os.symlink("..", "src/up")
    os.symlink("self", "src/self")
    ran({"look": {"run": "true", "inputs": ["src", "!src/*.log"]}})
    project.write("src/node_modules/.cache/b", "2")
    project.write("src/x.log", "2")
    assert ran() == set()
    project.write("elsewhere/a", "2")
    assert ran() == {"look"}


@pytest.mark.parametrize("edit", ["echo more >> a", "cp a keep; echo more >> a; cat keep > a"])
def test_an_input_that_is_edited_during_the_attempt_stores_nothing(project, run, edit):
    project.write("a", "1")
    result = run({"n": {"run": f"sleep 0.02; {edit}; cp a out", "inputs": ["a"], "outputs": ["out"]}})
    assert result.ok and "not stored" in result.notices[0] and "`a`" in result.notices[0]
    project.write("a", "1")
    assert run()["n"].state == "succeeded"


@pytest.mark.parametrize(("inputs", "is_stored"), [(["d"], False), (["d/*"], False), (["d", "!d/b"], True)])
def test_an_input_that_comes_and_goes_during_the_attempt_stores_nothing(project, run, inputs, is_stored, unobserved):
    project.write("d/a", "1")
    command = "sleep 0.02; echo 2 > d/b; cat d/* > out; rm d/b"
    result = run({"n": {"run": command, "inputs": inputs, "outputs": ["out"]}})
    assert any("came and went in `d`" in notice for notice in result.notices) != is_stored
    assert run()["n"].state == ("cached" if is_stored else "succeeded")


def test_what_a_node_leaves_in_an_input_folder_by_right_is_no_disturbance(project, ran):
    project.write("d/a", "1")
    command = "sleep 0.02; cp d/a d/out.tmp; mv d/out.tmp d/out; mkdir -p d/sub/__pycache__"
    assert ran({"n": {"run": command, "inputs": ["d"], "outputs": ["d/out"]}}) == {"n"} and ran() == set()


@pytest.mark.parametrize("route", ["[id]", "[...slug]", "[[...all]]"])
def test_brackets_in_a_path_match_themselves(project, ran, why, route):
    project.write(f"app/{route}/page.js", "1")
    source, target = "app/${{ params.route }}/*.js", "out/${{ params.route }}"
    node = {"run": 'cat app/*/*.js > "$TO"', "env": {"TO": target}, "inputs": [source], "outputs": [target]}
    project.graph({"n": node}, params={"route": {"default": route}})
    assert ran() == {"n"} and ran() == set()
    project.write(f"app/{route}/page.js", "22")
    assert why("n") == f"the input `app/{route}/page.js` changed"


@pytest.mark.parametrize(
    ("others", "state", "ending"), [([], "succeeded", ", so it runs every time"), (["a"], "cached", "")]
)
def test_each_run_names_a_glob_that_matches_nothing(project, run, others, state, ending, unobserved):
    project.write("a", "1")
    for _ in range(2):
        result = run({"n": {"run": "true", "inputs": ["scr/**/*.py", *others]}})
        assert result.notices == [f"`n`: its input `scr/**/*.py` matches no file{ending}"]
    assert result["n"].state == state


def test_the_plan_shows_what_runs_after_a_free_hit(project, ran):
    ran(
        {
            "big": {"run": "echo 1 > b", "inputs": [], "outputs": ["b"], "cost": 5},
            "then": {"run": "true", "needs": "big"},
        }
    )
    rows = [line.split()[:2] for line in project("plan", "--budget", 0).out.splitlines()[1:3]]
    assert rows == [["cached", "big"], ["run", "then"]]
    assert project("run", "--budget", 0, "--format", "json").states == {"big": "cached", "then": "succeeded"}


def test_a_node_that_removes_the_state_does_not_fail_the_others(project):
    project.graph({"clean": {"run": "rm -r .edgewise"}, "n": {"run": 'echo 1 > "$EDGEWISE_VALUE"', "needs": "clean"}})
    assert project("run", "--format", "json").states == {"clean": "succeeded", "n": "succeeded"}


def test_a_parent_that_makes_the_same_bytes_stops_the_rebuild(project, ran, why):
    project.write("a", "x 1")
    nodes = {
        "cut": {"run": "cut -c1 a > b", "inputs": ["a"], "outputs": ["b"]},
        "both": {"needs": "cut"},
        "copy": {"run": "cp b c", "inputs": [], "outputs": ["c"], "needs": "both"},
    }
    assert ran(nodes) == {"cut", "copy"}
    project.write("a", "x 2")
    assert ran() == {"cut"}
    project.write("a", "y 2")
    assert why("copy") == "the input `a` changed"
    project.write("a", "x 1")
    assert ran() == set() and Path("c").read_text() == "x\n"


def test_commands_parameters_and_arguments_enter_the_key(project, ran, why):
    def graph(program):
        node = {"run": [program, "${{ params.word }}"], "cache": True}
        project.graph({"say": node}, params={"word": {"default": "one"}, "unused": {"default": 1}})

    graph("echo")
    assert ran() == {"say"} and ran(params={"unused": 2}) == set()
    assert why("say", params={"word": "two"}) == 'the parameter `word` changed from "one" to "two"'
    assert ran(select="say", arguments=["x"]) == {"say"} and ran(select="say", arguments=["x"]) == set()
    assert ran() == set()
    graph("printf")
    assert why("say").startswith("its command changed")


def test_gates_policies_and_profiles_are_in_no_key(ran):
    node = {"run": "true", "inputs": []}
    ran({"gate": {"run": "true"}, "n": node})
    other = {**node, "timeout": 9, "cost": 5, "needs": [{"node": "gate", "intent": "cost_gate"}]}
    assert ran({"gate": {"run": "true"}, "n": other}, profile=ew.Profile(workers=1, budget=0)) == {"gate"}


def test_a_cached_node_sees_only_declared_variables(monkeypatch, run, ran, why):
    for name in ("STRAY", "PASSED", "HOSTS"):
        monkeypatch.setenv(name, "1")
    monkeypatch.delenv("MODE", raising=False)
    node = {"run": "echo $STRAY,$PASSED,$HOSTS,${MODE-unset}", "inputs": [], "reads_env": "MODE", "pass_env": "PASSED"}
    assert run({"n": node}, profile=ew.Profile(pass_env=["HOSTS"]))["n"].log == b",1,1,unset\n"
    monkeypatch.setenv("PASSED", "2")
    assert ran() == set()
    monkeypatch.setenv("MODE", "")
    assert why("n") == "the variable `MODE` is now set"
    monkeypatch.setenv("MODE", "never stored")
    node["run"] = "true"
    ran({"n": node})
    assert not any(b"never stored" in path.read_bytes() for path in Path(".edgewise").rglob("*") if path.is_file())


@pytest.mark.parametrize("keys", [{"run": ["lint"]}, {"run": "cd . && A=1 lint -q"}, {"run": "true", "tools": "lint"}])
def test_an_upgraded_program_is_a_miss(project, monkeypatch, ran, why, keys):
    project.write(".venv/bin/lint", "#!/bin/sh\n# 1").chmod(0o755)
    monkeypatch.setenv("PATH", f"{project.root}/.venv/bin:{os.environ['PATH']}")
    assert ran({"n": {**keys, "inputs": []}}) == {"n"} and ran() == set()
    project.write(".venv/bin/lint", "#!/bin/sh\n# 2")
    assert why("n") == "the program `lint` changed"


@pytest.mark.parametrize("manager", ["pyenv", "rustup", "hard-linked rustup", "mise"])
def test_the_program_behind_a_shim_counts(project, tmp_path_factory, monkeypatch, ran, why, manager):
    home = tmp_path_factory.mktemp("manager")
    shim, program = home / "shims/lint", home / "shims" / manager.split()[-1]
    scripts = {home / version: f"# {version}" for version in ("old", "new")}
    scripts[program] = f'real={home}/$(cat .version); if [ "$1" = which ]; then echo $real; else $real; fi'
    if manager == "pyenv":
        scripts[shim] = f'exec "{program}" exec "lint" "$@"'
    elif "rustup" in manager:
        shim, scripts[home / "bin/rustup"] = home / "bin/lint", scripts.pop(program)
        program = home / "bin/rustup"
    shim.parent.mkdir()
    for path, body in scripts.items():
        path.write_text(f"#!/bin/sh\n{body}\n")
        path.chmod(0o755)
    if manager != "pyenv":
        (os.link if "hard" in manager else os.symlink)(program, shim)
    monkeypatch.setenv("PATH", f"{shim.parent}:{os.environ['PATH']}")
    project.write(".version", "old")
    assert ran({"n": {"run": "lint src", "inputs": []}}) == {"n"} and ran() == set()
    project.write(".version", "new")
    assert why("n") == "the program `lint` changed"
    (home / "new").write_text("#!/bin/sh\n# upgraded in place")
    assert why("n") == "the program `lint` changed"


def test_a_launcher_that_stays_the_same_still_shows_the_upgrade(project, ran, why):
    project.write(".venv/bin/lint", f"#!{project.root}/.venv/bin/python\n").chmod(0o755)
    os.symlink("/bin/sh", ".venv/bin/python")
    installed = project.write(".venv/lib/python3.11/site-packages/lint-1.0.dist-info/METADATA", "").parent
    assert ran({"n": {"run": [".venv/bin/lint"], "inputs": []}}) == {"n"} and ran() == set()
    installed.rename(installed.with_name("lint-2.0.dist-info"))
    assert why("n") == "the program `.venv/bin/lint` changed"


@pytest.mark.parametrize(("keys", "runs"), [({}, 3), ({"cache": True}, 2), ({"effect": True}, 4)])
def test_a_node_without_outputs_hits_only_on_its_latest_attempt(project, ran, keys, runs):
    project.graph({"deploy": {"run": "cat version >> deployed", "inputs": ["version"], "ignores": "deployed", **keys}})
    for version in "1211":
        project.write("version", version)
        ran(select="deploy")
    assert len(Path("deployed").read_text()) == runs


def test_an_uncached_attempt_is_the_latest_attempt_too(ran):
    cached = {"deploy": {"run": "true", "inputs": []}}
    assert [ran(nodes) for nodes in (cached, {"deploy": {"run": "true"}}, cached)] == [{"deploy"}] * 3


def test_an_installer_always_runs_and_its_key_reaches_its_children(project, ran, why):
    project.write("lock", "1")
    install = {"run": "true", "inputs": ["lock"], "cache": False}
    test = {"run": "true", "inputs": [], "needs": "install"}
    assert ran({"install": install, "test": test}) == {"install", "test"} and ran() == {"install"}
    assert ew.load().plan().forecast() == {"install": "run", "test": "cached"}
    project.write("lock", "2")
    assert why("test") == "the input `lock` changed"
    # Without `inputs` it has no key.
    assert ran({"install": {"run": "true"}, "test": test}) == {"install", "test"} == ran()


def test_values_come_back_and_enter_the_keys_of_those_that_refer_to_them(project, run, ran):
    project.write("n", "[1, 2]")
    nodes = {
        "value": {"run": 'cat n > "$EDGEWISE_VALUE"; echo said', "inputs": ["n"]},
        "between": {"run": "touch same", "inputs": [], "outputs": ["same"], "needs": "value"},
        "use": {"run": ["echo", "${{ nodes.value.value[0] }}"], "inputs": [], "needs": "between"},
    }
    ran(nodes)
    result = run(select="use", force=True)
    assert (result["value"].state, result["value"].value, result["value"].log) == ("cached", [1, 2], b"said\n")
    assert (result["use"].state, result["use"].log) == ("succeeded", b"1\n")
    project.write("n", "[3]")
    assert run()["use"].log == b"3\n"


def test_a_name_that_is_not_utf_8_is_hashed_as_bytes(project, ran):
    os.mkdir("src")
    Path(os.fsdecode(b"src/\xff")).write_text("1")
    ran({"copy": {"run": "cp -r src out", "inputs": ["src/*"], "outputs": ["out"]}})
    os.rename(b"src/\xff", b"src/\xfe")
    assert ran() == {"copy"}
    os.rename(b"src/\xfe", b"src/\xff")
    assert ran() == set() and os.listdir(b"out") == [b"\xff"]
    assert ew.open_run().verify().ok and ew.open_run().replay()["copy"].outcome == "identical"


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"inputs": ["gone.txt"]}, "its input `gone.txt` does not exist"),
        ({"inputs": [], "outputs": ["out/a"]}, "it did not write its output `out/a`"),
        ({"outputs": ["*.o"]}, "it did not write its output `*.o`"),
        ({"inputs": [], "tools": "no-such-tool"}, "its tool `no-such-tool` is not on the PATH"),
    ],
)
def test_what_is_declared_and_missing_is_a_failure_that_names_it(run, keys, cause):
    node = run({"n": {"run": "true", **keys}})["n"]
    assert (node.state, node.cause) == ("failed", cause)


def test_looking_changes_nothing(project, ran):
    def everything():
        return {path: path.read_bytes() for path in project.root.rglob("*") if path.is_file()}

    def look():
        before, plan = everything(), ew.load().plan()
        plan.simulate(), plan.explain("last"), plan.to_dict()
        found = plan.forecast()
        assert everything() == before
        return found["join"], found["last"]

    project.write("src/a", "1")
    project.graph({"join": JOIN, "last": {"run": "cat out", "inputs": ["out"], "needs": "join"}})
    assert look() == ("run", "run") and not Path(".edgewise").exists() and ran() == {"join", "last"}
    os.remove("out")
    assert look() == ("cached", "cached") and ran() == set()
    project.write("src/a", "2")
    assert look() == ("run", "maybe") and ran() == {"join", "last"}


def test_a_success_that_loses_its_race_stores_nothing(project, run):
    gate = {"run": "until [ -e out ]; do sleep 0.01; done; sleep 0.1; false"}
    node = {"run": "touch out", "inputs": [], "outputs": ["out"], "needs": [{"node": "gate", "intent": "cost_gate"}]}
    assert run({"gate": gate, "n": node}, profile=ew.Profile(workers=2, gates="race"))["n"].state == "cancelled"
    assert not Path("out").exists()
    assert run({"gate": {"run": "true"}, "n": node})["n"].state == "succeeded"


def test_a_command_that_traps_its_time_out_is_not_cached(run):
    node = {"run": "trap 'exit 0' TERM; touch out; sleep 9 & wait", "inputs": [], "outputs": ["out"], "timeout": 0.1}
    assert [run({"n": node})["n"].state for _ in range(2)] == ["failed", "failed"]


def test_a_long_chain_is_explained_from_its_root(project, ran):
    count = 1200
    nodes = {f"b{at}": {"needs": f"b{at - 1}" if at else "join"} for at in range(count)}
    project.write("src/a", "1")
    ran({**nodes, "join": JOIN, "last": {"run": "true", "inputs": [], "needs": f"b{count - 1}"}})
    project.write("src/a", "2")
    assert (
        ew.load().plan().explain("last").now_sentence == "`last` may run because of `join`: the input `src/a` changed."
    )
    ran(select="join")
    assert "`last` would run because of `join`: the input `src/a` changed" in project("explain", "last").out


def test_a_branch_that_turns_is_explained_by_what_turned_it(project, ran):
    def side(name):
        return {"run": f"echo > {name}", "inputs": [], "outputs": name, "needs": [{"node": "pick", "when": name}]}

    pick = {"run": 'cp choice "$EDGEWISE_VALUE"', "inputs": "choice", "choices": ["a", "b"]}
    join = {"run": "echo > both", "inputs": [], "outputs": "both", "needs": ["a", "b"], "trigger": "none_failed"}
    project.write("choice", '"a"')
    ran({"pick": pick, "a": side("a"), "b": side("b"), "join": join})
    project.write("choice", '"b"')
    assert ran() == {"pick", "b", "join"}
    for id in ("b", "join"):
        assert ew.load().plan().explain(id).last[0].text == "the input `choice` changed"


@pytest.mark.parametrize("command", [["env", "A=1", "./tool"], ["timeout", "60", "./tool"], "timeout 1m nice ./tool"])
def test_the_program_behind_a_wrapper_is_in_the_key(project, ran, command):
    project.write("tool", "#!/bin/sh\n# 1").chmod(0o755)
    if "timeout" in command and not shutil.which("timeout"):
        pytest.skip("there is no `timeout`")
    assert ran({"n": {"run": command, "inputs": []}}) == {"n"} and ran() == set()
    project.write("tool", "#!/bin/sh\n# 2")
    assert ran() == {"n"}


def test_a_command_never_runs_the_bytecode_of_an_earlier_input(project, ran):
    script = "import pkg.helper; print(pkg.helper.V, file=open('out', 'w'))"
    project.graph({"n": {"run": [sys.executable, "-c", script], "inputs": "pkg/*.py", "outputs": "out"}})
    for value in "12":
        os.utime(project.write("pkg/helper.py", f"V = {value}"), (1e9, 1e9))
        assert ran() == {"n"} and Path("out").read_text() == f"{value}\n"
