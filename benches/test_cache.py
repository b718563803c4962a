"""Cached commands, as whole processes."""

import json
import os
import shutil
import sys
from pathlib import Path

import pytest

from measuring import EDGEWISE, output_of

NINJA, DOIT = (Path(sys.executable).with_name(name) for name in ("ninja", "doit"))
DODO = """
import json

def task_copy():
    for id, (source, target) in json.load(open("copies.json")).items():
        yield {"name": id, "actions": [["cp", source, target]], "file_dep": [source], "targets": [target]}
"""


def copies(count, depth):
    """By id, each copy's source and target. They form chains of `depth` copies."""

    def path(folder, at):
        return f"{folder}/{at // 1000}/{at}.txt"

    return {f"n{at}": (path("out", at - 1) if at % depth else path("src", at), path("out", at)) for at in range(count)}


def fill(root, count, depth):
    for source, target in copies(count, depth).values():
        for path in (source, target):
            (root / path).parent.mkdir(parents=True, exist_ok=True)
        if source.startswith("src"):
            (root / source).write_text(f"{source}\n" * 10)
    return root


# A string of plain words runs with no shell, and any other with one.
FORMS = {"lists": str.split, "plain strings": str, "shell scripts": "{};".format}


def for_edgewise(root, count, depth=1, form="lists"):
    nodes = {
        id: {
            "run": FORMS[form](f"cp {source} {target}"),
            "inputs": [source],
            "outputs": [target],
            **({"needs": [f"n{at - 1}"]} if at % depth else {}),
        }
        for at, (id, (source, target)) in enumerate(copies(count, depth).items())
    }
    (fill(root, count, depth) / "edgewise.json").write_text(json.dumps({"nodes": nodes}))
    return lambda: output_of(EDGEWISE, "run", "--workers", 2, cwd=root)


def for_ninja(root, count, depth=1):
    builds = "".join(f"build {target}: cp {source}\n" for source, target in copies(count, depth).values())
    (fill(root, count, depth) / "build.ninja").write_text(f"rule cp\n  command = cp $in $out\n{builds}")
    return lambda: output_of(NINJA, "-j2", cwd=root)


@pytest.mark.parametrize("depth", [1, 100])
def test_nothing_to_do_beside_ninja(beside, tmp_path, depth):
    count = 100_000
    ours, theirs = for_edgewise(tmp_path / "ours", count, depth), for_ninja(tmp_path / "ninja", count, depth)
    assert f"{count:,} succeeded" in ours() and f"[{count}/{count}]" in theirs()
    shape = "independent" if depth == 1 else f"in chains of {depth}"
    work = f"nothing to do, {count:,} cached commands, {shape}, whole process"
    said = beside(work, ours, "ninja", theirs, target="1x; goal 2x", rounds=9)
    assert f"{count:,} cached" in said[0] and "no work to do" in said[1]
    shutil.rmtree(tmp_path)


def test_nothing_to_do_beside_doit(beside, tmp_path):
    count, root = 10_000, fill(tmp_path / "doit", 10_000, 1)
    (root / "copies.json").write_text(json.dumps(copies(count, 1)))
    (root / "dodo.py").write_text(DODO)

    def theirs():
        return output_of(DOIT, cwd=root)

    ours = for_edgewise(tmp_path / "ours", count)
    assert f"{count:,} succeeded" in ours() and theirs().count(".  copy") == count
    said = beside(
        f"nothing to do, {count:,} cached commands, whole process", ours, "doit", theirs, target="4x", rounds=7
    )
    assert f"{count:,} cached" in said[0] and said[1].count("-- copy") == count


@pytest.mark.parametrize("observes", [False, True])
@pytest.mark.parametrize("form", ["plain strings", "shell scripts"])
def test_cold_beside_ninja(beside, tmp_path, monkeypatch, form, observes):
    """ninja starts a shell for each command."""
    count = 2000
    monkeypatch.setenv("EDGEWISE_OBSERVE", f"{observes:d}")
    ours, theirs = for_edgewise(tmp_path / "ours", count, 1, form), for_ninja(tmp_path / "ninja", count)

    def clean():
        shutil.rmtree(tmp_path / "ours/.edgewise", ignore_errors=True)
        for path in [*tmp_path.glob("*/out/*/*"), *tmp_path.glob("ninja/.ninja_log")]:
            path.unlink()
        os.sync()

    form += f", {'observed' if observes else 'unobserved'}"
    work = f"cold, {count:,} cached `cp` commands as {form}, two workers, whole process"
    said = beside(work, ours, "ninja", theirs, target="0.77x" if observes else "1x", rounds=3, before=clean)
    assert f"{count:,} succeeded" in said[0] and f"[{count}/{count}]" in said[1]
    assert (tmp_path / "ours/out/1/1999.txt").read_text() == "src/1/1999.txt\n" * 10
