import os
import threading
import time

import pytest

import edgewise as ew
from edgewise import Node


def test_another_thread_cancels_a_run_and_no_process_is_left(project):
    pid = project.root / "pid"
    graph = ew.Graph([Node("sleep", run="echo $$ > pid; exec sleep 300"), Node("after", run="true", needs="sleep")])
    run = graph.plan().start()
    while not (pid.exists() and pid.read_text()):
        time.sleep(0.01)
    with pytest.raises(TimeoutError):
        run.result(0.01)
    assert not run.done
    threading.Thread(target=run.cancel).start()
    result = run.result(60)
    assert (result.verdict, result.counts, run.done) == ("interrupted", {"cancelled": 2}, True)
    with pytest.raises(ProcessLookupError):
        os.kill(int(pid.read_text()), 0)


def test_a_run_that_is_left_alone_ends_as_usual(project):
    kinds = []
    with ew.Graph([Node("one", call=lambda: 1)]).plan().start(on_event=lambda event: kinds.append(event.kind)) as run:
        assert run.result()["one"].value == 1
    assert (run.result().verdict, kinds) == ("succeeded", ["started", "succeeded"])


def test_leaving_the_block_cancels_the_run(project):
    with ew.Graph([Node("sleep", run="sleep 300")]).plan().start() as run:
        pass
    assert run.done and run.result()["sleep"].state == "cancelled"


def test_the_run_s_own_error_is_raised_by_result(project):
    with pytest.raises(ew.UsageError, match="what-if"):
        ew.Graph([Node("a")]).plan().revised(attempts=2).start().result()
