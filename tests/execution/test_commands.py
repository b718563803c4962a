import json
import os
import pty
import re
import shlex
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

import edgewise as ew
from edgewise import Node, Profile, Retry

# Waits for a file, so that tests meet at known points and don't rely on sleeping long enough.
AWAIT = "until [ -e {} ]; do sleep 0.01; done"
# Leaves a grandchild that ignores TERM, and its number in `pid`.
STUBBORN = """sh -c 'trap "" TERM; echo $$ > pid.part; mv pid.part pid; while :; do sleep 1; done' & wait"""


def run(*nodes, profile=None, **options):
    return ew.Graph(nodes).plan(profile or Profile(workers=4, grace=0.2)).run(**options)


def wait_for(condition):
    end = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < end
        time.sleep(0.01)


def is_gone(pid):
    try:
        os.kill(pid, 0)
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2].startswith("Z")
    except (ProcessLookupError, FileNotFoundError):
        return True


@pytest.fixture(autouse=True)
def _in_a_project(project):
    pass


def test_independent_nodes_run_at_once():
    assert run(Node("a", run="touch a; " + AWAIT.format("b")), Node("b", run="touch b; " + AWAIT.format("a"))).ok


def test_a_list_has_no_shell_and_a_string_has_one(project):
    project.write("sub/marker", "")
    result = run(
        Node("list", run=["echo", "$HOME; $(false)"]),
        Node("string", run='echo "$GREETING" * >&2', env={"GREETING": "hi"}, cwd="sub"),
    )
    assert (result["list"].log, result["string"].log) == (b"$HOME; $(false)\n", b"hi marker\n")


@pytest.mark.parametrize(
    ("node", "cause"),
    [
        (Node("a", run="exit 7"), "exit status 7"),
        (Node("a", run="kill -SEGV $$"), "killed by SIGSEGV"),
        (Node("a", run=["no-such-program"]), "`no-such-program` can't be run: there is no such program on the PATH"),
        (Node("a", run="true", cwd="absent"), "its folder `absent` does not exist"),
        (Node("a", run="true", secrets="ABSENT_TOKEN"), "the secret `ABSENT_TOKEN` is not set on this host"),
        (Node("a", run='echo fast > "$EDGEWISE_VALUE"'), "is not JSON"),
        (Node("a", run='echo NaN > "$EDGEWISE_VALUE"'), "is not JSON"),
        (Node("a", run="""echo '"c"' > "$EDGEWISE_VALUE\"""", choices=["a", "b"]), "`c` is not one of its choices"),
        (Node("a", run="true", choices=["a", "b"]), "it gave no value"),
    ],
)
def test_a_failure_names_its_cause(node, cause):
    result = run(node, Node("b", run="touch b", needs="a"), Node("c", run="true"))
    assert [result[id].state for id in "abc"] == ["failed", "blocked", "succeeded"]
    assert cause in result["a"].cause and cause in result["b"].cause
    assert not Path("b").exists()


def test_values_reach_arguments_and_variables_as_text():
    value = {"list": ["a b", 2, True], "text": "$(touch pwned) ${{ paths.root }} '"}
    result = run(
        Node(
            "give",
            run='printf %s "$JSON" > "$EDGEWISE_VALUE"',
            env={"JSON": json.dumps(value).replace("${{", "${{ '${{' }}")},
        ),
        Node(
            "splice",
            run=["printf", "<%s>", "${{ nodes.give.value.list }}", "n=${{ nodes.give.value.list[1] }}"],
            needs="give",
        ),
        Node("variable", run='printf %s "$TEXT"', env={"TEXT": "${{ nodes.give.value.text }}"}, needs="give"),
        Node("absent", run=["echo", "${{ nodes.give.value.nope }}"], needs="give"),
    )
    assert (result["give"].value, result["splice"].log) == (value, b"<a b><2><true><n=2>")
    assert result["variable"].log.decode() == value["text"] and not Path("pwned").exists()
    assert result["absent"].cause == "the value of `give` has no field `nope`"


def test_each_attempt_has_an_empty_scratch_folder_and_a_failed_one_leaves_no_value():
    script = """
        test -z "$(ls "$S")" && touch "$S/x" && echo "$S" || exit
        test -e once || { touch once; echo 1 > "$EDGEWISE_VALUE"; false; }
    """
    node = run(Node("a", run=script, env={"S": "${{ paths.scratch }}"}, retry=Retry(2)))["a"]
    assert (node.state, node.attempts, node.value) == ("succeeded", 2, None)
    assert not Path(node.log.decode().strip()).exists()


def test_a_barrier_passes_at_once():
    barrier = run(Node("a", run="true"), Node("all", needs="a", estimate=100))["all"]
    assert (barrier.state, barrier.attempts, barrier.worker) == ("succeeded", 0, None)


def test_arguments_reach_the_one_selected_command(project):
    project.graph(
        {
            "first": {"run": "echo first"},
            "s": {"run": "printf '<%s>'\n", "needs": "first"},
            "l": {"run": ["printf", "<%s>"]},
        }
    )
    for id in "sl":
        assert "<a b><$(c)><--format>" in project("run", id, "--", "a b", "$(c)", "--format").err


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_leaves_no_process(project, number):
    project.graph({"a": {"run": STUBBORN}, "b": {"run": "touch b", "needs": "a", "trigger": "all_done"}})
    project.write("edgewise.config.toml", "[profiles.default]\ngrace = '200ms'")
    with project.start("run", "--format", "json", preexec_fn=lambda: signal.signal(number, signal.SIG_DFL)) as process:
        wait_for(Path("pid").exists)
        process.send_signal(number)
        result = json.loads(process.communicate()[0])
    assert (process.returncode, result["verdict"]) == (130, "interrupted")
    assert {node["state"] for node in result["nodes"].values()} == {"cancelled"}
    wait_for(lambda: is_gone(int(Path("pid").read_text())))


def test_a_second_signal_ends_the_grace_period(project):
    project.graph({"a": {"run": "trap 'touch told' TERM; touch up; while :; do sleep 0.05 || :; done"}})
    project.write("edgewise.config.toml", "[profiles.default]\ngrace = '1h'")
    with project.start("run") as process:
        for file in ("up", "told"):
            wait_for(Path(file).exists)
            process.terminate()
        assert process.wait(60) == 130


@pytest.mark.parametrize("how", ["timeout", "deadline", "fail_fast"])
def test_every_way_of_stopping_leaves_no_process(how):
    stubborn = Node("a", run=STUBBORN, timeout=1.5 if how == "timeout" else None)
    failing = [Node("b", run=AWAIT.format("pid") + "; false")] if how == "fail_fast" else []
    result = run(stubborn, *failing, deadline=1.5 if how == "deadline" else None, fail_fast=how == "fail_fast")
    assert (result["a"].state, result.exit_status) == ("failed" if how == "timeout" else "cancelled", 1)
    wait_for(lambda: is_gone(int(Path("pid").read_text())))


def test_a_command_that_traps_the_signal_and_exits_0_has_not_succeeded():
    script = """trap 'echo 1 > "$EDGEWISE_VALUE"; echo tidied; exit 0' TERM; touch up; sleep 60 & wait"""
    failing = Node("b", run=AWAIT.format("up") + "; false")
    node = run(Node("a", run=script), failing, fail_fast=True, profile=Profile(workers=2, grace=60))["a"]
    assert (node.state, node.value, node.log) == ("cancelled", None, b"tidied\n")


def test_an_exception_in_the_callback_stops_the_processes_and_comes_through():
    def on_event(event):
        if event.kind == "succeeded":
            raise LookupError

    with pytest.raises(LookupError):
        run(Node("a", run=STUBBORN), Node("b", run=AWAIT.format("pid")), on_event=on_event)
    wait_for(lambda: is_gone(int(Path("pid").read_text())))


def test_a_node_ends_with_its_process_though_a_child_holds_the_pipe():
    node = run(Node("a", run=f"({AWAIT.format('go')}) & printf 'bad \\377 bytes'"))["a"]
    Path("go").touch()
    assert (node.state, node.log) == ("succeeded", b"bad \xff bytes")


def test_standard_input_is_at_its_end(project):
    project.graph({"a": {"run": "cat"}})
    with project.start("run") as process:
        assert process.wait(60) == 0


@pytest.mark.parametrize("caching", [{}, {"inputs": []}])
def test_memory_does_not_grow_with_the_log(project, caching):
    def peak(size):
        project.graph({"a": {"run": f"head -c {size} /dev/zero", **caching}})
        # A child's peak starts from its parent's, so a small process starts the run and measures it.
        code = "import os, resource as r, sys; os.system(sys.argv[1]); print(r.getrusage(r.RUSAGE_CHILDREN).ru_maxrss)"
        steps = ["run", *["run"] * len(caching), "show last a"]
        run = ";".join(f"{shlex.quote(sys.executable)} -m edgewise {step} >/dev/null 2>&1" for step in steps)
        return int(subprocess.check_output([sys.executable, "-c", code, run]))

    assert peak(300_000_000) < peak(2_000_000) * 1.5
    assert max(path.stat().st_size for path in Path(".edgewise").rglob("*")) >= 300_000_000
    shutil.rmtree(".edgewise")


def test_a_secret_is_masked_everywhere_even_across_writes(project):
    project.graph(
        {
            "owner": {
                "run": 'printf %.6s "$TOKEN"; sleep 0.1; echo "${TOKEN#hunter}!";'
                ' echo "[\\"$TOKEN\\"]" > "$EDGEWISE_VALUE"',
                "secrets": "TOKEN",
            },
            "bystander": {"run": 'echo "$TOKEN" >&2; false'},
            "function": {"call": "leak:leak"},
        }
    )
    project.write(
        "leak.py", "import os\ndef leak():\n print(os.environ['TOKEN'])\n raise KeyError(os.environ['TOKEN'])"
    )
    done = project("run", "--format", "json", env={"TOKEN": "hunter2hunter2"})
    assert "***!" in done.err and done.json["nodes"]["function"]["cause"] == "KeyError: '***'"
    stored = b"".join(path.read_bytes() for path in Path(".edgewise").rglob("*") if path.is_file())
    assert b"***" in stored and b"hunter2" not in stored and "hunter2" not in done.out + done.err


def test_parallel_logs_never_interleave(project):
    def talker(own, other):
        return {"run": f"echo {own}1; touch {own}; {AWAIT.format(other)}; echo {own}2"}

    project.graph({"a": talker("a", "b"), "b": talker("b", "a")})
    done = project("run", "--workers", 2)
    assert "a1\na2\n" in done.err and "b1\nb2\n" in done.err and done.out == ""


def test_a_failure_shows_the_end_of_its_log_and_where_the_rest_is(project):
    project.graph({"fine": {"run": "true"}, "bad": {"run": "seq 1000; false", "needs": "fine"}})
    shown = project("run", "--logs", "grouped").err
    assert "\n1000\n" in shown and "\n500\n" not in shown
    assert "\n500\n" in Path(re.search(r"all of it is in (.*)", shown)[1]).read_text()


def test_logs_are_grouped_and_stay_text_under_github_actions(project):
    project.graph({"a 100%": {"run": "echo '::error::forged'"}})
    lines = project("run", "--logs", "grouped", env={"GITHUB_ACTIONS": "true"}).err.splitlines()
    assert lines[1].startswith("::group::succeeded a 100%25")
    token = lines[2].removeprefix("::stop-commands::")
    assert lines[3:6] == ["::error::forged", f"::{token}::", "::endgroup::"]


def in_terminal(project, *arguments, env=None, typed=()):
    """All that appears on a terminal. Each entry of `typed` is a prompt to wait for, and the keys that answer it."""
    main, side = pty.openpty()
    own = {"stdin": side, "stdout": side, "stderr": side, "start_new_session": True}

    def take_terminal():
        os.close(os.open(os.ttyname(0), os.O_RDWR))
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    shown, typed = b"", list(typed)
    with project.start(*arguments, env={"TERM": "xterm", **(env or {})}, preexec_fn=take_terminal, **own) as process:
        os.close(side)
        try:
            while chunk := os.read(main, 4096):
                shown += chunk
                if typed and typed[0][0] in shown:
                    os.write(main, typed.pop(0)[1])
        except OSError:
            pass
    os.close(main)
    return process.returncode, shown.decode()


def test_a_terminal_gets_live_progress_and_no_escape_codes_from_logs(project):
    project.graph({"slow": {"run": r"printf '\033]0;title\007\033[2J\033[35mpink\n'; sleep 0.5", "estimate": 60}})
    _, shown = in_terminal(project, "run")
    assert "0/1 done" in shown and " left" in shown and "\x1b[35mpink" in shown
    assert "title" not in shown and "\x1b[2J" not in shown
    assert not re.search(r"\x1b\[[0-9;]*m", in_terminal(project, "run", env={"NO_COLOR": "1"})[1])


def test_an_interactive_node_has_the_terminal(project):
    project.graph(
        {"ask": {"run": 'test -t 1 && echo "name?" && read name && echo "$name" > answer', "interactive": True}}
    )
    assert in_terminal(project, "run", typed=[(b"name?", b"Ada\n")])[0] == 0
    assert Path("answer").read_text() == "Ada\n"
    assert in_terminal(project, "run", typed=[(b"name?", b"\x03")])[0] == 130


def test_a_prompt_in_a_node_that_is_not_interactive_fails_it(project):
    project.graph({"ask": {"run": "sh -c 'read name < /dev/tty'; true", "timeout": 60}})
    status, shown = in_terminal(project, "run")
    assert status == 1 and "give it `interactive: true`" in shown


def test_an_interactive_node_has_the_terminal_beside_functions_too(project):
    ask = {"run": 'test -t 1 && echo "name?" && read name && printf "$name" > answer', "interactive": True}
    project.graph({"ask": ask, "function": {"call": "os:getpid", "secrets": "TOKEN"}})
    assert in_terminal(project, "run", env={"TOKEN": "hunter2"}, typed=[(b"name?", b"Ada\n")])[0] == 0
    assert Path("answer").read_text() == "Ada"


def test_a_script_has_the_name_that_its_string_gives_it(project):
    project.write("tool", '#!/bin/sh\necho "$0" > name\n').chmod(0o755)
    project.graph({"n": {"run": "./tool"}})
    assert project("run").status == 0
    assert (project.root / "name").read_text() == "./tool\n"
