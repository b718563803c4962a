"""JavaScript imports. The rows beside peers need them on PATH: `npm install -g rev-dep dependency-cruiser typescript`.

`JS_REPOSITORY` names a checkout to time them on too, such as TanStack Router.
"""

import os
import shutil
import subprocess

import pytest

import edgewise as ew
from codebases import FILES_PER_PACKAGE, js_codebase
from measuring import EDGEWISE, output_of

PEERS = {
    "rev-dep": (["rev-dep", "circular", "--follow-monorepo-packages"], "2x"),
    "dependency-cruiser": (["depcruise", ".", "--no-config", "--ts-pre-compilation-deps", "-T", "json"], "20x"),
}


def finished(*command):
    """A tool may exit with an error because it found cycles."""
    return subprocess.run(command, capture_output=True, text=True, check=False).stdout


@pytest.mark.parametrize("peer", PEERS)
@pytest.mark.parametrize("is_real", [False, True])
def test_cycles(beside, tmp_path, monkeypatch, peer, is_real):
    command, target = PEERS[peer]
    if not shutil.which(command[0]):
        pytest.skip(f"{peer} is not installed")
    if is_real and "JS_REPOSITORY" not in os.environ:
        pytest.skip("JS_REPOSITORY is not set")
    monkeypatch.chdir(os.environ["JS_REPOSITORY"] if is_real else js_codebase(tmp_path, 440))
    stats = ew.read(".", format="js-imports").stats()
    ours, _ = beside(
        f"`cycles` in {stats.nodes:,} {'real' if is_real else 'generated'} JavaScript files",
        lambda: finished(EDGEWISE, "cycles", "--from", "js-imports"),
        peer,
        lambda: finished(*command),
        target=target,
    )
    assert stats.cyclic_sccs and ours
    assert is_real or (stats.edges, stats.largest_cyclic_scc) == (440 * FILES_PER_PACKAGE, FILES_PER_PACKAGE)


def test_js_imports_grow_linearly(beside, tmp_path):
    small = js_codebase(tmp_path / "small", 200)
    large = js_codebase(tmp_path / "large", 2000)
    ours, theirs = beside(
        "stats of 40,000 TypeScript files",
        lambda: ew.read(large, format="js-imports").stats(),
        "ten times 4,000 files",
        lambda: [ew.read(small, format="js-imports").stats() for _ in range(10)],
        target="0.83x",
    )
    assert (ours.edges, theirs[0].edges) == (2000 * FILES_PER_PACKAGE, 200 * FILES_PER_PACKAGE)


def test_the_search_for_undeclared_dependencies(beside, tmp_path, monkeypatch):
    monkeypatch.chdir(js_codebase(tmp_path, 500))
    (tmp_path / "packages/p9/src/stray.ts").write_text("import type { A } from '@acme/p3'")
    (tmp_path / "off.toml").write_text('[levels]\nundeclared-dependency = "off"')
    ours, theirs = beside(
        "`check` on 500 packages with 10,000 source files",
        lambda: output_of(EDGEWISE, "check", "."),
        "the same without `undeclared-dependency`",
        lambda: output_of(EDGEWISE, "check", ".", "--config", "off.toml"),
        rounds=9,
    )
    assert (ours.splitlines()[-1], theirs) == ("ok: 500 nodes, 1 warning", "ok: 500 nodes\n")
