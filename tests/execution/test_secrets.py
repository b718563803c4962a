from pathlib import Path

import pytest

import edgewise as ew


def stored():
    return b"".join(path.read_bytes() for path in Path(".edgewise").rglob("*") if path.is_file())


def test_a_secret_that_colour_splits_is_neither_shown_nor_stored(project):
    script = 'echo "$T" | grep --color=always TOKEN | tee out'
    project.graph({"a": {"run": script, "secrets": "T", "inputs": [], "outputs": ["out"]}})
    done = project("run", env={"T": "head-TOKEN-tail"})
    assert "***" in done.err and "-tail" not in done.err and b"-tail" not in stored()
    assert b"\x1b" in Path("out").read_bytes()


@pytest.mark.parametrize("name", ["HTTP_PROXY", "https_proxy", "ALL_PROXY"])
@pytest.mark.parametrize("scheme", ["http://", ""])
def test_a_proxys_password_is_a_secret(project, monkeypatch, name, scheme):
    monkeypatch.setenv(name, f"{scheme}ada:open%40sesame@proxy.invalid:3128/")
    script = f"echo ${name} open@sesame YWRhOm9wZW5Ac2VzYW1l"
    log = ew.Graph([ew.Node("a", run=script)]).plan().run()["a"].log
    assert log.decode() == f"{scheme}ada:***@proxy.invalid:3128/ *** ***\n"


def test_a_short_password_counts_only_in_its_address(project):
    cached = {"run": "echo a banana | tee out", "inputs": [], "outputs": ["out"]}
    project.graph({"cached": cached, "shows": {"run": "echo $HTTP_PROXY"}})
    variables = {"HTTP_PROXY": "http://me:a@proxy.invalid"}
    shown = project("run", env=variables).err
    assert "a banana" in shown and "http://***" in shown
    Path("out").unlink()
    assert project("run", "--format", "json", env=variables).states["cached"] == "cached"


@pytest.mark.parametrize("command", ["run", "simulate --execute"])
def test_a_secret_that_a_function_writes_in_pieces_is_masked(project, command):
    source = """
        import os, sys, threading

        def leak():
            thread = threading.Thread(target=sys.stdout.writelines, args=[list(os.environ["T"] + " and hunt")])
            thread.start()
            thread.join()
            os.write(2, b"[hun\\x1b[1mter2] no new line: hun")
    """
    project.write("leak.py", source)
    project.graph({"a": {"call": "leak:leak", "secrets": "T"}})
    shown = project(*command.split(), env={"T": "hunter2"}).err
    assert "*** and " in shown and "hunt" in shown and "no new line: hun" in shown and "ter2" not in shown
