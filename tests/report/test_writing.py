"""A command that is given a file to write replaces only a file of that kind, and only with a whole one."""

import os
import zipfile

import pytest

import edgewise as ew
from edgewise.files import replacing


@pytest.fixture
def writers(project):
    project.graph({"a": {"run": "true"}})
    ew.load().plan().run()
    return {"report": ew.Report(ew.open_run()).write, "bundle": ew.open_run().bundle}


@pytest.mark.parametrize("kind", ["report", "bundle"])
def test_a_file_of_another_kind_is_kept(project, writers, kind):
    project.write("other.yaml", "nodes: {b: {}}")
    project.write("page.html", "<!doctype html>\n<title>Mine</title>")
    os.symlink("other.yaml", "link")
    with zipfile.ZipFile("photos.zip", "w") as archive:
        archive.writestr("cat.jpg", "")
    writers["bundle" if kind == "report" else "report"]("made")
    for name in ("other.yaml", "page.html", "link", "photos.zip", "made"):
        before = (project.root / name).read_bytes()
        with pytest.raises(ew.UsageError, match=f"{name} exists and is not a {kind}"):
            writers[kind](name)
        assert (project.root / name).read_bytes() == before
    assert project(kind, "last", "-o", "other.yaml").status == 2


def test_an_empty_file_or_one_of_the_same_kind_is_replaced(project, writers):
    project.write("out", "").chmod(0o600)
    os.symlink("out", "link")
    simulated = ew.Report(ew.load().plan().simulate())
    for format in ("html", "trace", "json"):
        writers["report"]("link", format)
        simulated.write("link", format)
        assert (project.root / "out").read_bytes() == simulated.render(format)
    assert (os.path.islink("link"), os.stat("out").st_mode & 0o777) == (True, 0o600)
    assert writers["bundle"]("run.zip") == writers["bundle"]("run.zip")


def test_a_pipe_is_written_to(project, writers):
    assert project("report", "-o", "/dev/stdout").out.startswith("<!doctype html>")


def test_a_write_that_fails_leaves_the_old_file_and_nothing_else(project):
    old = project.write("out", "old")
    with pytest.raises(KeyboardInterrupt), replacing(old, "text") as file:
        file.write(b"half")
        raise KeyboardInterrupt
    assert (old.read_text(), list(project.root.iterdir())) == ("old", [old])
