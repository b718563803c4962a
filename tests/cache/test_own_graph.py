"""The repository's own graph, on a copy of its sources. Scripts stand in for the tools, which take minutes."""

import os
import shutil
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parents[2]
SOURCES = "edgewise.yaml pyproject.toml Makefile Cargo.toml Cargo.lock rustfmt.toml README.md LICENSE"
FOLDERS = "benches docs examples python rust tests"


def test_an_edit_reruns_just_what_it_concerns(project, monkeypatch, ran):
    for name in SOURCES.split():
        shutil.copy(REPOSITORY / name, name)
    for name in FOLDERS.split():
        shutil.copytree(REPOSITORY / name, name, ignore=shutil.ignore_patterns("*.so", "__pycache__", "target"))
    tools = dict.fromkeys(["make", "cargo", "ruff", "mypy", "python"], "")
    for name, script in {**tools, "maturin": "mkdir dist/wheel; touch dist/wheel/a.whl"}.items():
        project.write(f".venv/bin/{name}", f"#!/bin/sh\n{script}\n").chmod(0o755)
    monkeypatch.setenv("PATH", f"{project.root}/.venv/bin:{os.environ['PATH']}")
    assert len(ran()) == 8 and ran() == {"install"}
    project.write("tests/test_new.py", "")
    assert ran() == {"install", "ruff", "python-tests"}
    project.write("python/edgewise/new.py", "")
    assert ran() == {"install", "ruff", "mypy", "wheel", "python-tests"}
    project.write(".venv/bin/cargo", "#!/bin/sh\n# upgraded\n")
    assert ran() == {"install", "rustfmt", "clippy", "wheel", "rust-tests"}
