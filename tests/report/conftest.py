import shutil
from pathlib import Path

import pytest

import edgewise as ew
from support import chromium

WORKED = Path(__file__).resolve().parents[2] / "examples" / "worked"


# Playwright keeps an event loop running in this thread, which other modules' tests must not meet.
@pytest.fixture(scope="module")
def browser():
    with chromium.launched() as browser:
        yield browser


@pytest.fixture
def show(browser, tmp_path):
    """Opens a result's report, a file or an address. A page that complains fails the test."""
    pages = []

    def show(subject, prepare=None, **options):
        if isinstance(subject, ew.RunResult):
            ew.Report(subject).write(tmp_path / "report.html")
            subject = tmp_path / "report.html"
        pages.append(page := chromium.Page(browser, **options))
        if prepare:
            prepare(page.tab)
        page.tab.goto(subject.as_uri() if isinstance(subject, Path) else subject)
        return page

    yield show
    for page in pages:
        page.tab.close()
    # The browser itself remarks on each request that the server refuses, such as for the icon of a page of findings.
    assert [text for page in pages for text in page.complaints if "status of 40" not in text] == []


@pytest.fixture
def worked(project):
    shutil.copytree(WORKED, project.root, dirs_exist_ok=True, ignore=shutil.ignore_patterns(".*"))
    return project


@pytest.fixture
def gated():
    return ew.Graph(
        [
            ew.Node("lint", estimate=4, tags=["quick"]),
            ew.Node("build", estimate=2),
            ew.Node("e2e", estimate=10, cost=3, needs=["build", ew.gate("lint", "paid minutes")]),
        ]
    )
