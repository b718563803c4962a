import ast
import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import edgewise

PROGRAM = Path(__file__).parent / "typed" / "program.py"
PACKAGE = Path(edgewise.__file__).parent


def assert_passes(tool, *arguments):
    pytest.importorskip(tool.partition(".")[0])
    finished = subprocess.run([sys.executable, "-m", tool, *arguments], capture_output=True, text=True)
    assert finished.returncode == 0, finished.stdout + finished.stderr


def test_the_stubs_match_the_binary(project):
    # Only the stub is read, since the rest of the package is checked from its source.
    project.write("stubs/edgewise/__init__.pyi", "")
    shutil.copy(PACKAGE / "_kernel.pyi", "stubs/edgewise")
    project.write("mypy.ini", "[mypy]\nmypy_path = stubs\n")
    project.write("allowed", "edgewise._kernel.__all__\n")
    assert_passes("mypy.stubtest", "edgewise._kernel", "--mypy-config-file", "mypy.ini", "--allowlist", "allowed")


def test_checkers_and_programs_see_the_same_names():
    imports = [node for node in ast.walk(ast.parse(Path(edgewise.__file__).read_text())) if isinstance(node, ast.alias)]
    assert sorted(alias.name for alias in imports if alias.name == alias.asname) == dir(edgewise)
    assert all(getattr(edgewise, name) for name in edgewise.__all__)
    assert (PACKAGE / "py.typed").exists()


def test_a_user_s_program_runs(project):
    subprocess.run([sys.executable, PROGRAM], check=True)


def test_a_user_s_program_passes_strict_mypy(project):
    assert_passes("mypy", "--strict", shutil.copy(PROGRAM, "."))


def test_a_user_s_program_passes_strict_pyright(project):
    settings = {"typeCheckingMode": "strict", "reportUnnecessaryTypeIgnoreComment": "error"}
    project.write("pyrightconfig.json", json.dumps(settings))
    assert_passes("pyright", "--pythonpath", sys.executable, "--outputjson", shutil.copy(PROGRAM, "."))
