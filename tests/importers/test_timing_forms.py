"""Numbers as spreadsheets write them, and jobs as `gh` prints them."""

import json

import pytest

import edgewise as ew


def read(project, text):
    return dict(ew.read_timings(project.write("timings", text), ew.parse("nodes: {a: {}, b: {}}")))


@pytest.mark.parametrize(
    ("text", "seconds"),
    [("a;0,5\nb;2.400", 2400), ("b;2.400,5", 2400.5), ("b;1.000.000", 1e6), ("a;0.5\nb;2.400", 2.4), ("b,2.400", 2.4)],
)
def test_the_file_shows_what_a_point_means(project, text, seconds):
    assert read(project, text)["b"] == seconds


@pytest.mark.parametrize("text", ["a;3\nb;2.400", "a\t0,5\na\t0.5\nb\t2.400"])
def test_a_point_that_may_mean_either_is_refused(project, text):
    with pytest.raises(ew.UsageError, match="may mark thousands or decimals"):
        read(project, text)


def test_pages_and_single_jobs(project):
    times = {"started_at": "2026-01-01T00:00:00Z", "completed_at": "2026-01-01T00:01:00Z"}
    jobs = [{"name": name, **times} for name in "ab"]
    pages = [{"total_count": 2, "jobs": [job]} for job in jobs]
    for text in ("".join(map(json.dumps, pages)), json.dumps(pages), "\n".join(map(json.dumps, jobs)) + "\n"):
        assert read(project, text) == {"a": 60, "b": 60}
