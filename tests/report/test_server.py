"""Whom the view answers, and what it does with a bad question."""

import json
import os
import shutil
import signal
import threading
import time
from contextlib import contextmanager, suppress
from functools import partial
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlsplit

import pytest

import edgewise as ew


def ask(url, scenario=None, *, path=None, **headers):
    """The page, or with a scenario, its answer. A header that is `None` is left out."""
    parts = urlsplit(url)
    headers = {"X-Edgewise-Token": parts.query.removeprefix("token="), **headers}
    connection = HTTPConnection(parts.hostname, parts.port, timeout=60)
    body = scenario if scenario is None or isinstance(scenario, bytes) else json.dumps(scenario)
    method, usual = ("GET", f"/?{parts.query}") if scenario is None else ("POST", "/simulate")
    try:
        connection.request(method, path or usual, body, {key: value for key, value in headers.items() if value})
        response = connection.getresponse()
        text = response.read().decode()
    finally:
        connection.close()
    return response.status, text if scenario is None else json.loads(text)


@pytest.fixture
def url(gated):
    with ew.View(gated.plan(ew.Profile(workers=2))) as view:
        yield view.url


def test_each_launch_has_its_own_token_on_loopback(url, gated):
    assert urlsplit(url).hostname == "127.0.0.1"
    assert (ask(url)[0], ask(url, {})[1]["end"]) == (200, 14)
    with ew.View(gated.plan()) as other:
        query = urlsplit(other.url).query
    for path in ("/", "/?token=", "/?token=%C3%A9", f"/?{query}"):
        status, text = ask(url, path=path)
        assert (status, "lint" in text) == (403, False)
    for token in (None, query.removeprefix("token=")):
        assert ask(url, {}, **{"X-Edgewise-Token": token})[0] == 403


@pytest.mark.parametrize("scenario", [None, {}])
def test_host_and_origin_are_checked(url, scenario):
    port = urlsplit(url).port
    assert ask(url, scenario, Host=f"localhost:{port}", Origin=f"http://localhost:{port}")[0] == 200
    for host in (f"elsewhere.test:{port}", f"localhost.elsewhere.test:{port}", "127.0.0.1"):
        assert ask(url, scenario, Host=host)[0] == 403
    for origin in ("http://elsewhere.test", "null", f"http://127.0.0.1:{port + 1}"):
        assert ask(url, scenario, Origin=origin)[0] == 403


def test_it_serves_no_files(url):
    assert ask(url, path=f"/page.css?{urlsplit(url).query}")[0] == 404


@pytest.mark.parametrize(
    ("scenario", "message"),
    [
        (b"{", "a JSON object"),
        (b"[" * 100_000, "a JSON object"),
        (b'{"deadline": NaN}', "deadline"),
        (b'{"profile": "\\ud800"}', "profile"),
        ({"worker": 2}, "workers"),
        ({"workers": 0}, "whole number"),
        ({"workers": 1.5}, "whole number"),
        ({"attempts": 10**6}, "1 to 100"),
        ({"durations": {"lint": -1}}, "seconds"),
        ({"durations": {"*": 1}}, "no node"),
        ({"off": [["e2e", "lint"]]}, "no edge"),
        ({"profile": "nope"}, "no profile"),
        ({"gates": "sometimes"}, "honor"),
        ({"gates": "race", "budget": 1}, "budget"),
        ({"choose": {"lint": "x"}}, "not a choice"),
        ({"params": {"a": "1"}}, "--execute"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_question_gets_its_reason(url, scenario, message):
    status, answer = ask(url, scenario)
    assert status == 400
    assert message in answer["error"]


def test_a_question_past_the_limit_is_not_read(url):
    assert ask(url, b"", **{"Content-Length": str(10**8)})[0] == 400


@pytest.mark.parametrize(("execute", "expected"), [(False, []), (True, ["plain"])])
def test_nothing_runs_unless_asked_and_then_only_functions_without_effect(project, execute, expected):
    called = []
    nodes = [
        ew.Node("plain", call=lambda: called.append("plain")),
        ew.Node("command", run="touch ran"),
        ew.Node("deploy", call=lambda: called.append("deploy"), effect=True),
    ]
    plan = ew.Graph(nodes).plan(ew.Profile(workers=1), ["plain", "command", "deploy"])
    with ew.View(plan, execute=execute) as view:
        assert ask(view.url, {})[1]["verdict"] == "succeeded"
    assert (called, list(project.root.iterdir())) == (expected, [])


def test_a_port_that_is_taken_is_named(url, worked):
    port = urlsplit(url).port
    done = worked("view", "--port", port)
    assert done.status == 2
    assert f"127.0.0.1:{port}" in done.err


@contextmanager
def serving(project, *arguments, **options):
    """The address of `edgewise view`. Ctrl-C must end it, without a traceback."""
    # A shell starts its background jobs with this signal ignored.
    listening = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    with project.start("view", *arguments, "--format", "json", preexec_fn=listening, **options) as process:
        try:
            yield json.loads(process.stdout.readline())["url"]
            process.send_signal(signal.SIGINT)
            assert process.wait(60) == 130
            assert b"Traceback" not in process.stderr.read()
        finally:
            process.kill()


@contextmanager
def pipe_of(text):
    source, sink = os.pipe()
    os.write(sink, text.encode())
    os.close(sink)
    with open(source) as file:
        yield file


@pytest.mark.parametrize("graph", ["edgewise.yaml", "-"])
def test_the_command_serves_until_it_is_interrupted(worked, graph):
    arguments = [graph, "--execute", "-j", 2, "--param", "threshold=3"]
    with open("edgewise.yaml") as file, serving(worked, *arguments, stdin=file) as url:
        assert ask(url)[0] == 200
        answer = ask(url, {"params": {"array": "1,3,9"}})[1]
        value = json.loads(answer["values"]["5"])
        assert (value["count"], value["total"]) == (2, 12)


def test_what_came_through_pipes_counts_for_every_answer(project):
    shutil.copytree(Path(__file__).resolve().parents[2] / "examples/gated", project.root, dirs_exist_ok=True)
    with pipe_of("src/greet.sh\n") as files, pipe_of("id,seconds\nbuild,7\n") as timings:
        arguments = ["--files", "-", "--timings", f"/dev/fd/{timings.fileno()}", "-j", 2]
        with serving(project, *arguments, stdin=files, pass_fds=[timings.fileno()]) as url:
            for _ in range(2):
                assert ask(url)[0] == 200
                answer = ask(url, {})[1]
                assert (sorted(answer["ids"]), answer["end"]) == (["build", "e2e", "lint"], 67)


@pytest.mark.parametrize("settings", [{}, {"env": {"OWN": "process"}}], ids=["thread", "process"])
def test_ctrl_c_ends_the_view_while_a_function_runs(project, settings):
    project.write("sub/slow.py", "import time\ndef wait():\n    open('started', 'x').close()\n    time.sleep(100)\n")
    project.write("sub/edgewise.json", json.dumps({"nodes": {"a": {"call": "slow:wait", **settings}}}))

    def load(url):
        with suppress(OSError):
            ask(url)

    with serving(project, "sub", "--execute") as url:
        loading = threading.Thread(target=load, args=(url,))
        loading.start()
        while not (project.root / "sub/started").exists():
            assert loading.is_alive()
            time.sleep(0.05)
    loading.join()
