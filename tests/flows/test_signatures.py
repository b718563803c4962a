"""Which of a function's parameters become edges."""

import functools

import pytest

import edgewise as ew


def sample(first, second=1, *rest, third, fourth=2, **others):
    local = first + second + third + fourth
    return local, rest, others


@functools.wraps(sample)
def wrapped(*arguments, **keywords):
    return sample(*arguments, **keywords)


@pytest.mark.parametrize("function", [sample, wrapped, functools.partial(sample)])
def test_only_named_parameters_are_wired(function, tmp_path):
    flow = ew.Flow(root=tmp_path)
    for id in ("first", "third", "fourth", "rest", "others", "local"):
        flow.node(id)(lambda: 10)
    flow.node("last")(function)
    assert flow.graph().dependencies("last") == ["first", "fourth", "third"]
    assert flow.run()["last"].value == (31, (), {})
