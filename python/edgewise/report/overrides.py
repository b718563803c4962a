"""What the page sends with a question: the controls that differ from how the view was started."""

from __future__ import annotations

import json
from collections.abc import Callable
from typing import Any, TypedDict, cast

from .. import _kernel
from ..errors import UsageError

MOST_ATTEMPTS = 100


class Overrides(TypedDict, total=False):
    """`None` lifts a limit, or leaves retries as the graph has them."""

    profile: str
    workers: int | None
    budget: float | None
    gates: str
    durations: dict[str, float]
    off: list[list[str]]
    fail: dict[str, str]
    choose: dict[str, str]
    attempts: int | None
    retry_delay: float | None
    fail_fast: bool
    deadline: float | None
    params: dict[str, str]


Check = Callable[[Any], bool]


def _is_text(value: object) -> bool:
    # JSON can spell half of a surrogate pair, which is no text.
    return isinstance(value, str) and value.encode(errors="replace").decode() == value


def _is_amount(value: Any) -> bool:
    return type(value) in (int, float) and 0 <= value <= 1e12


def _is_edge(value: object) -> bool:
    return isinstance(value, list) and len(value) == 2 and all(map(_is_text, value))


def _count_to(most: int) -> tuple[Check, str]:
    return (
        lambda value: value is None or (type(value) is int and 1 <= value <= most),
        f"a whole number from 1 to {most}",
    )


def _by_name(check: Check) -> Check:
    return lambda value: isinstance(value, dict) and all(map(_is_text, value)) and all(map(check, value.values()))


_LIMIT: tuple[Check, str] = (lambda value: value is None or _is_amount(value), "a number from 0 to 10^12")
_SHAPES: dict[str, tuple[Check, str]] = {
    "profile": (_is_text, "a name"),
    "workers": _count_to(10**9),
    "budget": _LIMIT,
    "gates": (_is_text, "a policy"),
    "durations": (_by_name(_is_amount), "seconds from 0 to 10^12"),
    "off": (lambda value: isinstance(value, list) and all(map(_is_edge, value)), "pairs of ids"),
    "fail": (_by_name(lambda value: value in ("first", "always")), "`first` or `always` for each id"),
    "choose": (_by_name(_is_text), "a choice for each id"),
    "attempts": _count_to(MOST_ATTEMPTS),
    "retry_delay": _LIMIT,
    "fail_fast": (lambda value: isinstance(value, bool), "true or false"),
    "deadline": _LIMIT,
    "params": (_by_name(_is_text), "a text for each parameter"),
}


def read_overrides(body: bytes, unmask: Callable[[str], str]) -> Overrides:
    """`unmask` gives the name behind one that the page was shown with a secret masked."""
    try:
        data = json.loads(body)
    except (ValueError, RecursionError):
        data = None
    if not isinstance(data, dict) or not all(map(_is_text, data)):
        raise UsageError("a question is a JSON object")
    for key, value in data.items():
        if key not in _SHAPES:
            raise UsageError(f"there is no control {_kernel.quote(key)}: {_kernel.did_you_mean(key, [*_SHAPES])}")
        check, wanted = _SHAPES[key]
        if not check(value):
            raise UsageError(f"`{key}` takes {wanted}")
    return cast(Overrides, {key: _unmasked(value, unmask) for key, value in data.items()})


def _unmasked(value: Any, unmask: Callable[[str], str]) -> Any:
    if isinstance(value, dict):
        return {unmask(key): _unmasked(item, unmask) for key, item in value.items()}
    if isinstance(value, list):
        return [_unmasked(item, unmask) for item in value]
    return unmask(value) if isinstance(value, str) else value
