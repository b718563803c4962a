"""A replay keeps the run's limits, since the scheduler runs it."""

import edgewise as ew


def test_a_replay_keeps_locks_and_pools(project):
    busy = project.root / "busy"
    nodes = {}
    for name in "abcd":
        kind, limit = ("lock", {"locks": ["l"]}) if name in "ab" else ("pool", {"resources": {"memory": "1GiB"}})
        script = f"mkdir {busy}-{kind} && sleep 0.2 && rmdir {busy}-{kind} && touch {name}"
        nodes[name] = {"run": script, "inputs": [], "outputs": [name], **limit}
    project.graph(nodes)
    assert ew.load().plan(ew.Profile(pools={"memory": "1GiB"})).run().ok
    assert ew.open_run().replay(workers=4).counts == {"identical": 4}


def test_a_replay_keeps_time_outs(project):
    again = project.root / "again"
    project.graph({"n": {"run": f"test ! -e {again} || sleep 300", "inputs": [], "cache": True, "timeout": 1}})
    assert ew.load().plan().run().ok
    again.touch()
    replayed = ew.open_run().replay()["n"]
    assert (replayed.outcome, "timed out" in replayed.reason) == ("different", True)
