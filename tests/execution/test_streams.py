"""Standard streams that are closed, full, non-blocking, or piped to a reader that leaves."""

import os
import select
import subprocess
import time
from pathlib import Path

import pytest

needs_full = pytest.mark.skipif(not os.path.exists("/dev/full"), reason="there is no /dev/full")


def finish(process):
    out, err = process.communicate(timeout=120)
    return process.returncode, out, err


@pytest.mark.parametrize("beside", [{}, {"function": {"call": "builtins:print"}}])
@pytest.mark.parametrize(("last", "status"), [("true", 0), ("false", 1)])
def test_a_run_goes_on_without_a_reader(project, beside, last, status):
    project.graph({"a": {"run": "echo a; sleep 0.2"}, "b": {"run": f"touch done; {last}", "needs": "a"}, **beside})
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "wb") as pipe:
        assert finish(project.start("run", "--format", "json", stdout=pipe, stderr=pipe))[0] == status
    assert Path("done").exists()


@pytest.mark.parametrize("closed", [[0], [1], [2], [0, 1, 2]])
def test_a_run_needs_no_stream(project, closed):
    project.graph({"a": {"run": "echo a | tee out", "inputs": [], "outputs": ["out"]}, "f": {"call": "os:getpid"}})
    status, _, err = finish(project.start("run", preexec_fn=lambda: [os.close(number) for number in closed]))
    assert (status, Path("out").read_text()) == (0, "a\n"), err


@needs_full
@pytest.mark.parametrize("arguments", ["order", "canonical", "--version", "plan --help", "run --format json"])
def test_a_result_that_is_lost_is_no_success(project, arguments):
    project.graph({"a": {"run": "true"}})
    with open("/dev/full", "wb") as full:
        for streams in {"stdout": full}, {"preexec_fn": lambda: os.close(1)}:
            status, _, err = finish(project.start(*arguments.split(), **streams))
            assert status == 2 and b"standard output can't be written" in err and b"Traceback" not in err


@needs_full
def test_full_standard_error_leaves_the_status_alone(project):
    project.graph({"a": {"run": "echo a"}, "b": {"run": "false"}})
    with open("/dev/full", "wb") as full:
        statuses = [finish(project.start("run", id, stderr=full))[0] for id in ("a", "b", "absent")]
    assert statuses == [0, 1, 2]


@pytest.mark.parametrize("unbuffered", ["", "1"])
@pytest.mark.parametrize("arguments", ["order edges.txt", "run log", "run function"])
def test_a_slow_reader_of_a_non_blocking_pipe_gets_everything(project, arguments, unbuffered):
    project.write("edges.txt", "".join(f"{number} {number + 1}\n" for number in range(1, 30000)))
    function = {"call": "subprocess:check_call", "with": {"args": ["seq", "30000"]}}
    project.graph({"log": {"run": "seq 30000"}} | ({"function": function} if "function" in arguments else {}))
    reader, writer = os.pipe()
    os.set_blocking(writer, False)
    variables = {"PYTHONUNBUFFERED": unbuffered}
    with project.start(*arguments.split(), env=variables, stdout=writer, stderr=subprocess.STDOUT) as process:
        while select.select([], [writer], [], 0)[1] and process.poll() is None:
            time.sleep(0.01)
        os.close(writer)
        with open(reader, "rb") as pipe:
            lines = [line.strip().removeprefix(b"log | ") for line in pipe]
    numbers = [int(line) for line in lines if line.isdigit()]
    assert (process.returncode, numbers) == (0, list(range(1, 30001)))
