import json
import os
import subprocess
import sys
import textwrap

import pytest

START = """
import json, sys, threading
import edgewise as ew
flow = ew.Flow(defaults={"cache": "--uncached" not in sys.argv})
if "--threads" in sys.argv:
    threading.Thread(target=threading.Event().wait, daemon=True).start()
"""
END = """
if __name__ == "__main__":
    result = flow.run()
    assert result.ok, [(node.id, node.cause, node.log) for node in result.values()]
    print(json.dumps({
        "values": {id: repr(node.value) for id, node in result.items()},
        "ran": [id for id, node in result.items() if node.attempts],
        "notices": result.notices + [finding.message for finding in result.findings],
        "why": {id: [change.text for change in flow.plan().explain(id).last] for id in result},
    }))
"""


class Outcome:
    def __init__(self, values, ran, notices, why):
        self.values, self.ran, self.notices, self.why = values, set(ran), notices, why


@pytest.fixture(params=["forked", "shipped"])
def way(request):
    """A script that has a thread is not forked: its functions are sent to a new interpreter."""
    return ["--threads"] if request.param == "shipped" else []


@pytest.fixture
def script(project):
    """Runs a pipeline as a process of its own. With a body, it writes the script first."""

    def run(body=None, *arguments, env=()):
        if body is not None:
            project.write("pipeline.py", START + textwrap.dedent(body) + END)
        command = [sys.executable, "-B", "pipeline.py", *arguments]
        done = subprocess.run(command, capture_output=True, text=True, timeout=120, env={**os.environ, **dict(env)})
        assert done.returncode == 0, done.stderr
        return Outcome(**json.loads(done.stdout.splitlines()[-1]))

    return run
