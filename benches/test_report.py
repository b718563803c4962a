"""How long a large report takes to write, to open and to answer, in Chromium with no graphics card."""

import random

import pytest

import edgewise as ew
import generators
from support import chromium

SIZES = [10_000, 100_000]
# Waits until the frame after this one begins, by when this one has been painted.
PAINTED = "await new Promise(done => requestAnimationFrame(() => setTimeout(done)))"


@pytest.fixture(scope="module", params=SIZES)
def result(request):
    rng = random.Random(3)
    nodes = {
        id: {**body, "estimate": rng.lognormvariate(1, 1)} for id, body in generators.entries("monorepo", request.param)
    }
    return ew.Draft.from_document({"nodes": nodes}).validate().plan(ew.Profile(workers=32)).simulate()


@pytest.fixture(scope="module")
def page(result, tmp_path_factory):
    path = tmp_path_factory.mktemp("report") / "report.html"
    ew.Report(result).write(path)
    with chromium.launched() as browser:
        page = chromium.Page(browser)
        page.tab.goto(path.as_uri())
        yield page
        assert page.complaints == []


def test_write(benchmark, result):
    text = benchmark.pedantic(lambda: ew.Report(result).html(), rounds=3)
    benchmark.extra_info["bytes"] = len(text)
    assert result.plan.critical_path[-1] in text


def test_open(benchmark, page, result):
    benchmark.pedantic(lambda: (page.tab.reload(), page.tab.evaluate(f"async () => {{ {PAINTED} }}")), rounds=5)
    assert page.texts("#tally li") == [f"{len(result):,} succeeded"]


def test_seek(benchmark, page, result):
    seek = f"""async value => {{
        const slider = document.getElementById('seek');
        slider.value = value;
        slider.dispatchEvent(new Event('input'));
        {PAINTED};
    }}"""
    places = iter([*random.Random(5).sample(range(1000), 29), 500])
    benchmark.pedantic(lambda: page.tab.evaluate(seek, next(places)), rounds=30)
    ended = sum(event.kind == "succeeded" and event.time <= result.makespan / 2 for event in result.events)
    assert f"{ended:,} succeeded" in page.texts("#tally li")


def test_find_and_focus(benchmark, page, result):
    find = f"""async id => {{
        const box = document.getElementById('search');
        box.value = id;
        box.dispatchEvent(new Event('input'));
        box.dispatchEvent(new KeyboardEvent('keydown', {{key: 'Enter'}}));
        {PAINTED};
    }}"""
    ids = random.Random(5).sample(list(result), 20)
    wanted = iter(ids)
    benchmark.pedantic(lambda: page.tab.evaluate(find, next(wanted)), rounds=len(ids))
    assert page.selected == ids[-1]
    assert ids[-1] in page.states
