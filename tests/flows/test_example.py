"""examples/pipeline."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

pytest.importorskip("pandas")
pytest.importorskip("sklearn")

EXAMPLE = Path(__file__).resolve().parents[2] / "examples" / "pipeline"
PLAIN_LOOP = """
from pipeline import *
frame = merged([cleaned(path.stem) for path in sorted(HERE.glob("raw/*.csv"))])
features = [("degrees",), ("degrees", "rain")]
table = summary([sweep(frame, model, each, 3) for each in features for model in MODELS.values()])
print(table.to_csv(index=False), end="")
"""


def test_the_pipeline_equals_a_plain_loop_and_runs_only_what_changed(project):
    shutil.copytree(EXAMPLE, project.root, dirs_exist_ok=True, ignore=shutil.ignore_patterns(".*", "out"))

    def ran():
        finished = project("run", "-f", "pipeline.py", "--format", "json", "--strict")
        assert finished.status == 0, finished.err
        return {id for id, state in finished.states.items() if state == "succeeded"} - {"cleaned", "sweep"}

    first = ran()
    assert len(first) == 9
    after_merge = {id for id in first if not id.startswith("cleaned")}
    project.write("raw/dunmore.csv", "degrees,rain,rentals\n10,0,900\n")
    assert ran() == {"cleaned[town=dunmore]", *after_merge}
    os.remove("raw/ashby.csv")
    assert ran() == after_merge
    table = Path("out/summary.csv").read_text()
    assert subprocess.check_output([sys.executable, "-c", PLAIN_LOOP], text=True) == table
    project.write("pipeline.py", Path("pipeline.py").read_text().replace("ascending=False", "ascending=True"))
    assert ran() == {"summary"}
