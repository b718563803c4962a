"""Whatever misses the cache after a change is affected by that change, under the narrowest settings."""

import json
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from hypothesis import example, given, settings
from hypothesis import strategies as st

import edgewise as ew
from edgewise import _kernel

SCRIPT = "#!/bin/sh\n"
FILES = {
    "src/a.txt": "a",
    "src/gen/b.txt": "b",
    "src/gen/c.def": "c",
    "data/d.txt": "d",
    "other/d.txt": "other",
    "test.sh": SCRIPT,
    "web/gen.sh": SCRIPT,
    "bin/tool": SCRIPT,
    "reads.sh": "cat other/d.txt src/link.txt || true\n",
    "list.txt": "src/gen/b.txt data/new.txt",
    "lib/__init__.py": "",
    "lib/helper.py": "",
    "steps.py": "import contextlib\nwith contextlib.suppress(ImportError):\n    import lib.helper\ndef step(): pass\n",
}
LINKS = {"linked": "data", "src/link.txt": "../linked/d.txt", "start.sh": "web/gen.sh"}
NEW_FILES = ["src/new.txt", "src/gen/new.def", "data/new.txt", "fresh/new.txt", "notes.md"]

WORK = [
    {"run": "true"},
    {"run": "true && ./test.sh"},
    {"run": "sh test.sh"},
    {"run": "cd web && ./gen.sh"},
    {"run": "./gen.sh", "cwd": "web"},
    {"run": ["sh", "-c", "env A=1 ./start.sh"]},
    {"run": ["${{ paths.root }}/test.sh"]},
    {"run": "cat data/d.txt src/*.txt"},
    {"run": "cat < linked/d.txt"},
    {"run": "ls data"},
    {"run": "ls -d src/g* linked/*"},
    {"run": "test -e fresh || true"},
    {"run": 'sh "$SCRIPT"', "env": {"SCRIPT": "test.sh"}},
    {"run": "tool", "env": {"PATH": "bin:/usr/bin:/bin"}},
    {"run": "true", "tools": ["bin/tool"]},
    {"call": "steps:step"},
    {"run": "sh reads.sh"},
    {"run": "sh -c 'cat $(cat list.txt) || true'"},
    {"run": "find . -name '*.def' -not -path './.*'"},
    {"run": "cd src && ls"},
    {"run": "d=fresh; cat $d/new.txt notes.m[d] || true"},
]
INPUTS = [
    [],
    ["auto"],
    ["auto", "src/*.txt"],
    ["src"],
    ["src/*.txt"],
    ["src/g*"],
    ["**/*.def"],
    ["src/**", "!src/gen/**", "src/gen/*.def"],
    ["linked"],
    ["linked/*.txt"],
    ["linked/d.txt"],
    ["test.sh"],
]

nodes = st.lists(
    st.tuples(st.sampled_from(WORK), st.sampled_from(INPUTS), st.sets(st.integers(0, 5), max_size=2)),
    min_size=1,
    max_size=7,
)
edits = st.lists(
    st.tuples(st.sampled_from(["append", "append", "delete", "chmod"]), st.sampled_from(sorted(FILES)))
    | st.tuples(st.just("append"), st.sampled_from(NEW_FILES))
    | st.sampled_from([("relink", "linked"), ("redefine", "edgewise.json")]),
    min_size=1,
    max_size=2,
)


def edit(root, action, name):
    path = root / name
    if action == "append":
        path.parent.mkdir(exist_ok=True)
        with path.open("a") as file:
            file.write("\nCHANGED=1\n")
    elif action == "delete":
        path.unlink(missing_ok=True)
    elif action == "chmod" and path.exists():
        path.chmod(path.stat().st_mode ^ 0o111)
    elif action == "relink":
        path.unlink()
        path.symlink_to("other")
    elif action == "redefine":
        graph = json.loads(path.read_text())
        graph["nodes"]["n0"]["inputs"].append("other")
        path.write_text(json.dumps(graph))


def make_repository(root, drawn):
    for name, text in FILES.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
        (root / name).chmod(0o755 if text == SCRIPT else 0o644)
    for name, target in LINKS.items():
        (root / name).symlink_to(target)
    graph = {
        f"n{at}": {**work, "inputs": inputs, "cache": True, "needs": [f"n{need}" for need in needs if need < at]}
        for at, (work, inputs, needs) in enumerate(drawn)
    }
    (root / "edgewise.json").write_text(json.dumps({"nodes": graph}))
    (root / ".gitignore").write_text("__pycache__\n")
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.test"]
    for command in (["init"], ["add", "-A"], ["commit", "-m", "Start"]):
        environment = {"PATH": os.environ["PATH"], "GIT_CONFIG_GLOBAL": os.devnull}
        subprocess.run(["git", *identity, *command], cwd=root, env=environment, check=True, capture_output=True)


def cached(root):
    result = ew.load(root).plan().run()
    return {id for id in result if result[id].state == "cached"}


EVERY_WORK = [(work, [], set()) for work in WORK]
EVERY_AUTO = [(work, ["auto"], set()) for work in WORK]
EVERY_INPUT = [({"run": "true"}, inputs, set()) for inputs in INPUTS]


@settings(max_examples=settings.default.max_examples // 4)
@given(nodes, edits)
@example(EVERY_WORK + EVERY_INPUT, [("append", "test.sh"), ("append", "lib/helper.py")])
@example(EVERY_WORK + EVERY_INPUT, [("append", "web/gen.sh"), ("append", "bin/tool")])
@example(EVERY_WORK + EVERY_INPUT, [("append", "data/d.txt"), ("delete", "lib/helper.py")])
@example(EVERY_WORK + EVERY_INPUT, [("relink", "linked"), ("append", "fresh/new.txt")])
@example(EVERY_WORK + EVERY_AUTO, [("append", "other/d.txt"), ("append", "src/gen/new.def")])
@example(EVERY_WORK + EVERY_AUTO, [("append", "data/new.txt"), ("delete", "src/a.txt")])
@example(EVERY_AUTO, [("relink", "linked"), ("append", "notes.md")])
def test_whatever_misses_is_affected(drawn, changes):
    root = Path(tempfile.mkdtemp()).resolve()
    try:
        make_repository(root, drawn)
        cached(root)
        hits = cached(root)
        assert len(hits) == len(drawn) or _kernel.observation_refusal()
        for action, name in changes:
            edit(root, action, name)
        affected = set(ew.read(root).affected(since="HEAD", unowned="ignore", ignore="**"))
        misses = hits - cached(root)
        assert misses <= affected
        # The results that were made after the change tell the same.
        assert misses <= set(ew.read(root).affected(since="HEAD", unowned="ignore", ignore="**"))
    finally:
        shutil.rmtree(root)
