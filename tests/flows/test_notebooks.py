"""A flow in a real IPython kernel."""

import pytest

manager = pytest.importorskip("ipykernel") and pytest.importorskip("jupyter_client.manager")

NUMBERS = "@flow.node\ndef numbers():\n    return tuple(Point(x) for x in range(3))"
TOTAL = "@flow.node\ndef total(numbers):\n    return sum(scaled(point.x) for point in numbers)"
RUN = "result = flow.run()\nprint(result['numbers'].state, result['total'].state, result['total'].value)"


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    folder = tmp_path_factory.mktemp("notebook")
    kernel = manager.KernelManager(transport="ipc", connection_file=str(folder / "kernel.json"))
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("IPYTHONDIR", str(tmp_path_factory.mktemp("ipython")))
        kernel.start_kernel(cwd=folder)
    client = kernel.client()
    client.start_channels()
    try:
        client.wait_for_ready(120)
        yield client
    finally:
        client.stop_channels()
        kernel.shutdown_kernel(now=True)


@pytest.fixture
def cell(client):
    """Runs a cell in a notebook that has a new flow, and gives all that it showed."""

    def run(source, typed=()):
        shown = []
        lines = iter(typed)

        def show(message):
            content = message["content"]
            shown.extend([content.get("text", ""), *content.get("traceback", ())])

        def answer(message):
            shown.append(message["content"]["prompt"])
            client.input(next(lines))

        client.execute_interactive(source, timeout=120, output_hook=show, stdin_hook=answer, allow_stdin=bool(typed))
        return "".join(shown)

    assert run("import dataclasses, edgewise as ew\nflow = ew.Flow(defaults={'cache': True})") == ""
    return run


def test_cells_replace_their_nodes_and_only_what_changed_runs(cell):
    point = "@dataclasses.dataclass\nclass Point:\n    x: int"
    for source in (point, "def scaled(x): return 2 * x", NUMBERS, TOTAL):
        assert cell(source) == ""
    assert cell(RUN) == "succeeded succeeded 6\n"
    for source in (point, NUMBERS, f"# again\n{TOTAL}"):
        cell(source)
    assert cell(RUN) == "cached cached 6\n"
    cell("def scaled(x): return 3 * x")
    assert cell(RUN) == "cached succeeded 9\n"
    assert cell("print(type(result['numbers'].value[0]) is Point)") == "True\n"
    for word in ("one", "two"):
        cell(f"flow.add(ew.Node('say', run='echo {word}'))")
    assert cell("print(flow.run()['say'].log)") == "b'two\\n'\n"


def test_progress_and_a_failure_are_shown(cell):
    cell("@flow.node\ndef broken():\n    return {}['lost' + 'key']")
    assert "1 failed" in cell("result = flow.run(progress=True)")
    shown = cell("result['broken'].value")
    assert "lostkey" in shown and "broken" in shown and "'lost'" in shown


def test_the_debugger_uses_the_input_box(cell):
    cell("@flow.node\ndef stops():\n    kept = 21\n    breakpoint()\n    return kept")
    shown = cell("print('gave', flow.run()['stops'].value)", ["p kept * 2", "continue"])
    assert "42" in shown and "gave 21" in shown
    assert "BdbQuit" in cell("print(flow.run()['stops'].cause)")
    cell("@flow.node\ndef stops():\n    kept = 21\n    raise ValueError")
    assert "63" in cell("flow.run(pdb=True)", ["p kept * 3", "quit"])
