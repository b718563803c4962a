import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest


@pytest.mark.parametrize(("ci", "summary"), [("true", "1 failed, 2 skipped, 1 error"), ("", "4 skipped")])
def test_a_skip_fails_in_ci_unless_it_has_an_excuse(project, ci, summary):
    project.write("repo/tests/test_module.py", "import pytest\npytest.importorskip('no_such_module')")
    project.write(
        "repo/tests/test_some.py",
        """
        import pytest
        def test_plain(): pytest.skip("a program is missing")
        def test_corpus(corpus): pass
        @pytest.mark.unpackaged("program")
        def test_unpackaged(): pytest.skip("a program is missing")
        """,
    )
    shutil.copy(Path(__file__).parents[1] / "conftest.py", "repo/tests")
    command = [sys.executable, "-m", "pytest", "-q", "--continue-on-collection-errors", "-W", "ignore", "repo"]
    done = subprocess.run(command, env={**os.environ, "CI": ci}, capture_output=True, text=True)
    assert done.stdout.splitlines()[-1].startswith(f"{summary} in")
