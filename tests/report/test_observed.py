"""What the page shows of observed attempts."""

import pytest

import edgewise as ew

pytestmark = pytest.mark.usefixtures("observed")


@pytest.fixture
def result(project):
    project.write("source", "text")
    project.write("<b>settings", "")
    project.graph(
        {
            "build": {"run": "cp source program", "inputs": "auto", "outputs": ["program"]},
            "lint": {"run": "sleep 0.2", "inputs": "auto"},
            "test": {"run": "cat program", "inputs": "auto", "needs": ["build", "lint"]},
            "ship": {"run": 'cat program "$(echo "<b>")settings"', "inputs": ["source"], "needs": ["lint"]},
        }
    )
    assert ew.load().plan(select="build").run().ok
    return ew.load().plan(ew.Profile(workers=2)).run()


def test_idle_and_hidden_edges_are_drawn(show, result):
    for subject in (result, result.plan.simulate()):
        page = show(subject)
        assert sorted(page.texts("#graph .edge.uncrossed title")) == [
            "lint → ship: correctness; nothing crossed it",
            "lint → test: correctness; nothing crossed it",
        ]
        assert page.texts("#graph .edge.lacking title") == ["build → ship: hidden edge, which the graph lacks"]
        assert "nothing crossed it" in page.text("#legend") and "hidden edge" in page.text("#legend")
        assert {"∅nothing crossed it", "observed: program"} <= set(page.texts("#audit .evidence"))


def test_the_inspector_has_findings_and_reads(show, result):
    page = show(result)
    assert page.selected == "ship" and "2 findings" in page.text("#figures")
    assert page.texts("#inspector .finding .tag") == ["hidden-edge", "undeclared-input"]
    assert "<b>settingsopened" in page.part("Reads") and "outside the root" in page.part("Reads")
    page.find("test")
    assert "programopened, declared" in page.part("Reads") and not page.texts("#inspector .finding")
