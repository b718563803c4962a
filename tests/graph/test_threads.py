"""Results never depend on the number of threads, and the threads never get in a caller's way."""

import json
import random
import signal
import subprocess
import sys
import textwrap
import threading

import pytest
from blake3 import blake3

import edgewise as ew
from edgewise import _kernel


@pytest.fixture(autouse=True)
def _restore_threads():
    yield
    _kernel.set_threads(_kernel.cpu_count())


def everything(text):
    draft = ew.parse(text)
    if draft.findings:
        return draft.findings
    graph = draft.validate()
    fingerprint = graph.fingerprint()
    assert fingerprint == blake3(graph.canonical()).hexdigest()
    return fingerprint, graph.order(), list(graph.fingerprints().values()), graph.internal.kernel.document()


def same_on_any_threads(text):
    results = []
    for count in (1, 2, 7):
        _kernel.set_threads(count)
        results.append(everything(text))
    assert results[0] == results[1] == results[2]
    return results[0]


def large(size=30_000):
    """Enough for every stage to split, with texts that look like the places at which the JSON reader splits."""
    generator, nodes = random.Random(3), {"pick": {"choices": ["x", "y"]}}
    decoys = ['"}, "fake": {"run": "x"}', "],", "}", "\\", "é\n", "\U0001f600"]
    for number in range(size):
        body = {"run": "echo " + "".join(generator.choices(decoys, k=9)), "outputs": [f"out/{number}"]}
        if number >= size // 2:
            parent = generator.randrange(size // 2)
            gate = {"node": f"né{(parent + 1) % (size // 2)}", "intent": "cost_gate", "why": str(number % 5)}
            body |= {"needs": [f"né{parent}", gate], "inputs": [f"out/{parent}"]}
        nodes[f"né{number}" if number % 9 else f"ne\u0301{number}"] = body
    for number in range(size // 10):
        nodes[f"i{number}"] = {"use": "s", "matrix": {"n": [1, 2]}, "needs": {"node": "pick", "when": "xy"[number % 2]}}
        nodes[f"m{number}"] = {"matrix": {"n": ["x", "y"]}, "needs": {"node": "pick", "when": "${{ matrix.n }}"}}
    members = {"a": {"run": "x"}, "b": {"needs": {"node": "a"}, "trigger": "all_done"}}
    return {"subgraphs": {"s": {"nodes": members}}, "nodes": nodes}


def test_a_large_graph():
    document = large()
    result = same_on_any_threads(json.dumps(document))
    assert result[0] == ew.Draft.from_document(document).validate().fingerprint()


def test_its_findings():
    document = large()
    for number in range(1, 30_000, 999):
        slips = [{"rnu": 1}, {"needs": "nothing"}, {"outputs": "same"}, {"inputs": "out/2"}, {"needs": f"né{number}"}]
        document["nodes"][f"né{number}"] |= slips[number % 5]
    codes = {finding.code for finding in same_on_any_threads(json.dumps(document, indent=1))}
    assert codes == {"unknown-field", "unknown-node", "output-conflict", "missing-edge", "cycle"}


@pytest.mark.parametrize("share", [0.1, 0.5, 0.6, 0.99])
@pytest.mark.parametrize("damage", [",", "}", '"', '"k": ' + "[" * 126 + "]" * 126 + ","])
def test_json_that_is_damaged_in_a_helpers_stretch(share, damage):
    text = json.dumps({"nodes": {f"n{number}": {"run": "x" * 400, "env": {"A": "b"}} for number in range(5000)}})
    at = text.index('"env"', int(len(text) * share))
    (finding,) = same_on_any_threads(text[:at] + damage + text[at:])
    assert finding.code == ("limit-exceeded" if "[" in damage else "syntax")


@pytest.mark.parametrize("size", [2 << 20, (2 << 20) + 1, (5 << 19) - 1, 3 << 20, (7 << 19) + 1024, (9 << 19) + 5])
def test_a_long_canonical_form_hashes_as_plain_blake3_does(size):
    frame = '{"nodes":{"a":{"run":"%s"}},"version":1}'
    text = frame % ("x" * (size - len(frame % "")))
    assert same_on_any_threads(text)[0] == blake3(text.encode()).hexdigest()


def python(code):
    return [sys.executable, "-W", "ignore::DeprecationWarning", "-c", textwrap.dedent(code)]


def test_a_forked_child_can_use_the_library():
    code = """
        import os, edgewise as ew
        from edgewise import _kernel
        _kernel.set_threads(4)
        text = "".join(f"a{n} b{n}\\n" for n in range(30_000))
        before = ew.parse(text).validate()
        expected = before.fingerprint()
        if (child := os.fork()) == 0:
            graph = ew.parse(text).validate()
            os._exit(graph.fingerprint() != expected or graph.fingerprints() != before.fingerprints())
        raise SystemExit(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
    """
    assert subprocess.run(python(code), timeout=120).returncode == 0


def test_other_python_threads_run_during_a_long_call():
    text = "".join(f"a{number} b{number}\n" for number in range(100_000)).encode()
    started, ran_meanwhile = threading.Event(), []
    other = threading.Thread(target=lambda: ran_meanwhile.append(started.wait()))
    other.start()
    interval = sys.getswitchinterval()
    # With this interval, only a release of the GIL lets the other thread run.
    sys.setswitchinterval(100)
    try:
        started.set()
        ew.parse(text)
        seen = [*ran_meanwhile]
    finally:
        sys.setswitchinterval(interval)
    other.join()
    assert seen == [True]


@pytest.mark.parametrize("source", ["small file that expands", "pipe"])
def test_ctrl_c_ends_a_long_call(project, source):
    """The call must give up, not merely raise once it is done: the kernel's thread is then still at work."""
    axes = {f"a{axis}": list(range(10)) for axis in range(6)}
    project.graph({id: {"matrix": axes, "run": ["${{ matrix.a0 }}"]} for id in "abc"})
    code = f"""
        import os, signal, edgewise as ew
        ew.parse("a b")
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        signal.setitimer(signal.ITIMER_REAL, 0.1)
        try:
            ew.read({"/dev/stdin" if source == "pipe" else "edgewise.json"!r})
        except KeyboardInterrupt:
            print(len(os.listdir("/proc/self/task")) > 1 if os.path.isdir("/proc") else True, flush=True)
            os._exit(0)
    """
    with subprocess.Popen(python(code), stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        try:
            assert (process.wait(timeout=60), process.stdout.read()) == (0, b"True\n")
        finally:
            process.kill()


def test_ctrl_c_ends_the_command_quietly(project):
    with project.start("check", "-", preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)) as process:
        # More than a pipe holds, so the command is reading once this returns.
        process.stdin.write(b"a b\n" * 100_000)
        process.stdin.flush()
        process.send_signal(signal.SIGINT)
        process.stdin.close()
        assert (process.wait(timeout=60), process.stderr.read()) == (130, b"")
