import signal
import socket
import sys

import pytest

from edgewise import _kernel
from support.waiting import background, free_port, is_alive, text_of, until

SERVER = """
    import os, socket, sys
    open(os.environ["NOTES"] + "/pid", "w").write(str(os.getpid()))
    open(os.environ["NOTES"] + "/starts", "a").write("x")
    address = sys.argv[1].replace("@", "\\0")
    server = socket.socket(socket.AF_INET if address.isdigit() else socket.AF_UNIX)
    server.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    server.bind(("127.0.0.1", int(address)) if address.isdigit() else address)
    server.listen()
    print("\\x1b[32mlistening\\x1b[0m on", sys.argv[1])
    try:
        while True:
            with server.accept()[0] as client:
                client.send(open("greeting").read().encode())
    except OSError:
        pass
"""
CLIENT = """
    import socket, sys
    address = sys.argv[1].replace("@", "\\0")
    client = socket.socket(socket.AF_INET if address.isdigit() else socket.AF_UNIX)
    client.connect(("127.0.0.1", int(address)) if address.isdigit() else address)
    open("answer", "wb").write(client.recv(99))
"""
IDLE = "echo $$ > pid; exec sleep 600"
observed = pytest.mark.skipif(_kernel.observation_refusal() is not None, reason="commands can't be observed here")


@pytest.fixture
def notes(tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("notes")
    monkeypatch.setenv("NOTES", str(folder))
    return folder


def serve(project, address, service, db=None, test=None):
    project.write("server.py", SERVER)
    project.write("client.py", CLIENT)
    project.write("greeting", "hello")
    server = {"run": [sys.executable, "-I", "server.py", str(address)], "service": service, **(db or {})}
    # `-I` leaves out PYTHONUNBUFFERED, and keeps the root out of the module path.
    server["run"].insert(1, "-u")
    client = {"run": [sys.executable, "-I", "client.py", str(address)], "needs": "db", **(test or {})}
    project.graph({"db": server, "test": client})


@pytest.mark.parametrize("kind", ["port", "log", "run"])
def test_a_dependent_waits_until_its_service_is_ready_and_then_that_stops(project, notes, kind):
    port = free_port()
    check = {"port": port, "log": r"^listening on \d+$", "run": [sys.executable, "client.py", str(port)]}[kind]
    serve(project, port, {kind: check})
    finished = project("run", "test", "-j1", "--format", "json")
    assert finished.states == {"db": "succeeded", "test": "succeeded"}, finished.err
    assert text_of(project.root / "answer") == "hello" and not is_alive(notes / "pid")
    assert "db | \x1b[32mlistening" in finished.err
    assert project("show", "last").status == project("verify", "last").status == 0
    assert project("report", "last", "-o", "page.html").status == 0


def test_a_taken_port_is_not_mistaken_for_the_service(project):
    with socket.create_server(("127.0.0.1", 0)) as other:
        project.graph(
            {"db": {"run": IDLE, "service": {"port": other.getsockname()[1]}}, "test": {"run": "true", "needs": "db"}}
        )
        finished = project("run", "--format", "json")
    assert finished.states == {"db": "failed", "test": "blocked"} and "already listens" in finished.err


def test_the_timeout_bounds_only_the_wait(project):
    never = {"run": IDLE, "service": {"run": "echo refused; exit 1"}, "timeout": "1s"}
    project.graph({"db": never, "test": {"run": "true", "needs": "db"}})
    finished = project("run", "--format", "json")
    assert finished.states == {"db": "failed", "test": "blocked"} and not is_alive(project.root / "pid")
    assert "timed out" in finished.err and "refused" in finished.err
    project.graph({"db": {**never, "service": True}, "test": {"run": "sleep 1.2", "needs": "db"}})
    assert project("run").status == 0


def test_a_service_that_ends_early_fails_and_leaves_nothing(project):
    project.graph(
        {
            "db": {"run": "sleep 600 & echo $! > pid", "service": {"log": "never"}},
            "test": {"run": "true", "needs": "db"},
        }
    )
    finished = project("run", "--format", "json")
    assert finished.json["nodes"]["db"]["cause"] == "it ended before it was ready"
    assert not is_alive(project.root / "pid")


def test_a_service_that_dies_fails_what_needs_it(project):
    db = {"run": "until test -s pid; do sleep 0.01; done; exit 3", "service": True}
    nodes = {"db": db, "test": {"run": IDLE, "needs": "db"}, "later": {"run": "true", "needs": "test"}}
    project.graph({**nodes, "tidy": {"run": "true", "needs": "test", "trigger": "all_done"}})
    finished = project("run", "--format", "json")
    assert finished.states == {"db": "failed", "test": "failed", "later": "blocked", "tidy": "succeeded"}
    assert "exit status 3" in finished.json["nodes"]["test"]["cause"] and not is_alive(project.root / "pid")
    assert project("show", "last", "--format", "json").states == finished.states


def test_a_hit_starts_no_service_and_its_inputs_count(project, notes):
    port = free_port()
    serve(
        project,
        port,
        {"port": port},
        {"inputs": ["greeting"], "observe": False},
        {"inputs": ["client.py"], "outputs": ["answer"]},
    )
    assert project("run").status == 0
    assert project("plan", "--format", "json").json["nodes"][1]["cache"] == "cached"
    again = project("run", "--format", "json")
    assert again.states == {"db": "skipped", "test": "cached"} and text_of(notes / "starts") == "x"
    assert again.err.count("\n") == 1
    project.write("greeting", "changed")
    assert project("run").status == 0 and text_of(project.root / "answer") == "changed"


def test_an_unobserved_service_without_inputs_gives_no_hit(project, notes):
    port = free_port()
    serve(project, port, {"port": port}, {"observe": False}, {"inputs": ["client.py"], "outputs": ["answer"]})
    assert [project("run", "--format", "json").states["test"] for _ in range(2)] == ["succeeded"] * 2


@observed
@pytest.mark.parametrize("keys", [{"inputs": "auto"}, {"inputs": ["client.py"], "observe": False}])
@pytest.mark.parametrize("address", ["app.sock", f"@edgewise-test-{free_port()}"], ids=["path", "abstract"])
def test_what_a_service_read_counts_and_its_socket_is_no_gap(project, notes, address, keys):
    serve(project, address, {"log": "listening"}, {"teardown": "rm -f app.sock"}, {**keys, "outputs": ["answer"]})
    first = project("run", "--format", "json")
    assert first.status == 0 and "undeclared" not in first.err
    assert project("run", "--format", "json").states == {"db": "skipped", "test": "cached"}, first.err
    project.write("greeting", "changed")
    assert project("run").status == 0 and text_of(project.root / "answer") == "changed"


def test_named_services_stay_up_beside_other_runs(project):
    web = {"run": "echo $$ > web.pid; echo up; exec sleep 600", "service": {"log": "up"}, "needs": "build"}
    build = {"run": "cp in out", "inputs": ["in"], "outputs": ["out"]}
    project.write("in", "1")
    project.graph({"build": build, "web": web, "api": {"run": IDLE, "service": True}})
    with background(project, "run", "web", "api", "-j1") as first:
        first.sees("ready ", 2)
        project.write("in", "2")
        assert project("run", "--format", "json").states == {"build": "succeeded"}
        assert is_alive(project.root / "web.pid") and first.interrupt() == 130
    assert not is_alive(project.root / "web.pid") and not is_alive(project.root / "pid")
    assert project("run", "--format", "json").states == {"build": "cached"}


def test_the_next_run_ends_the_service_of_a_killed_one(project):
    project.graph({"web": {"run": IDLE, "service": True}, "other": {"run": "true"}})
    with background(project, "run", "web") as first:
        until(lambda: text_of(project.root / "pid") and any(map(text_of, project.root.glob(".edgewise/services/*"))))
        first.interrupt(signal.SIGKILL)
    assert "that the killed run" in project("run").err and not is_alive(project.root / "pid")


def steps(project, test, **up):
    project.graph(
        {
            "outer": {"run": "echo outer >> steps", "teardown": "echo outer down >> steps"},
            "up": {
                "run": "echo up >> steps",
                "teardown": "echo $WORD >> steps",
                "env": {"WORD": "down"},
                "needs": "outer",
                **up,
            },
            "seed": {"run": "true", "needs": "up"},
            "test": {"run": f"echo test >> steps; {test}", "needs": "seed"},
        }
    )
    return lambda: text_of(project.root / "steps").splitlines()


@pytest.mark.parametrize(
    ("test", "options", "status"),
    [("true", [], 0), ("false", [], 1), ("false", ["--fail-fast"], 1), (IDLE, ["--deadline", "2s"], 1)],
)
def test_teardowns_run_last_and_in_reverse(project, test, options, status):
    done = steps(project, test)
    assert project("run", "test", *options).status == status
    assert done() == ["outer", "up", "test", "down", "outer down"]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_skips_no_teardown(project, number):
    done = steps(project, IDLE)
    with background(project, "run") as run:
        until(lambda: "test" in done())
        assert run.interrupt(number) == 130
    assert done()[3:] == ["down", "outer down"]


@pytest.mark.parametrize(("second", "rest"), [(signal.SIGINT, []), (signal.SIGTERM, ["down", "outer down"])])
def test_only_a_second_ctrl_c_skips_them(project, second, rest):
    done = steps(project, IDLE, teardown="touch waiting; sleep 1.5; echo down >> steps")
    with background(project, "run") as run:
        until(lambda: "test" in done())
        run.process.send_signal(signal.SIGINT)
        until((project.root / "waiting").exists)
        assert run.interrupt(second) == 130
    assert done()[3:] == rest


def test_a_teardown_follows_a_failed_start_but_not_a_blocked_node(project):
    done = steps(project, "true", run="false")
    project("run")
    assert done() == ["outer", "down", "outer down"]
    project.graph({"bad": {"run": "false"}, "up": {"run": "true", "needs": "bad", "teardown": "touch torn"}})
    assert project("run").status == 1 and not (project.root / "torn").exists()


def test_a_failed_teardown_fails_the_run_and_shows_only_its_own_output(project):
    steps(project, "true", run="echo starting", teardown="echo stuck; exit 4")
    finished = project("run", "--format", "json", "--logs", "grouped")
    assert finished.status == 1 and finished.json["nodes"]["up"]["cause"] == "its teardown failed: exit status 4"
    assert finished.err.count("starting") == finished.err.count("stuck") == 1
    assert finished.err.index("starting") < finished.err.index("teardown  up") < finished.err.index("stuck")


def test_a_node_with_a_teardown_is_never_cached(project):
    project.write("in", "")
    project.graph({"up": {"run": "true", "inputs": ["in"], "teardown": "echo >> torn"}})
    assert [project("run", "--format", "json").states["up"] for _ in range(2)] == ["succeeded"] * 2


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"service": {"port": 70000}}, "there is no port 70000"),
        ({"service": {"log": "("}}, "is no regular expression"),
        ({"service": {}}, "does not say when"),
        ({"service": {"prot": 1}}, "did you mean `port`"),
        ({"service": 8080}, "{port: 5432}"),
        ({"service": True, "cache": True}, "never cached"),
        ({"service": True, "interactive": True}, "can't be `interactive`"),
        ({"teardown": ""}, "`teardown` is empty"),
        ({"teardown": ["rm", "${{ nodes.gone.value }}"]}, "gone"),
    ],
)
def test_bad_keys_are_findings(project, keys, message):
    project.graph({"db": {"run": "true", **keys}})
    finished = project("check")
    assert finished.status == 1 and message in finished.out + finished.err
