"""Nodes and edges as Python values. They only carry data: the kernel checks it when a graph is made."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, fields
from enum import StrEnum
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

from ._kernel import did_you_mean

Duration: TypeAlias = float | str
# Its values, `{"glob": ...}`, or a reference to a list.
Axis: TypeAlias = Iterable[object] | Mapping[str, object] | str
Trigger: TypeAlias = Literal["all_success", "any_success", "none_failed", "all_done"]


class Intent(StrEnum):
    """Why an edge exists."""

    CORRECTNESS = "correctness"
    COST_GATE = "cost_gate"
    LOAD = "load"

    @classmethod
    def _missing_(cls, value: object) -> Intent | None:
        return cls.__members__.get(str(value).upper().replace("-", "_"))


def _as_tuple(value: Any) -> tuple[Any, ...]:
    """One item or several. A set is sorted, since its own order differs from one process to the next."""
    if type(value) is list or type(value) is tuple:
        return tuple(value)
    if isinstance(value, str | Mapping) or not isinstance(value, Iterable):
        return (value,)
    return tuple(sorted(value, key=str) if isinstance(value, set | frozenset) else value)


@dataclass(frozen=True, slots=True)
class Edge:
    """One entry of a node's `needs`."""

    node: str
    intent: Intent | str = Intent.CORRECTNESS
    why: str | None = None
    when: str | Sequence[str] | None = None
    precondition: bool = False

    def __post_init__(self) -> None:
        # An intent that is none stays as it is, and becomes a finding.
        object.__setattr__(self, "intent", Intent._missing_(self.intent) or self.intent)
        if isinstance(self.when, list):
            object.__setattr__(self, "when", tuple(self.when))

    def _as_data(self) -> object:
        if self.intent is Intent.CORRECTNESS and self.why is None and self.when is None and not self.precondition:
            return self.node
        return {key: value for key in self.__slots__ if (value := getattr(self, key)) is not None}


def gate(node: str, why: str | None = None) -> Edge:
    """A cost gate: the dependent is wasted if `node` fails."""
    return Edge(node, Intent.COST_GATE, why)


@dataclass(frozen=True, slots=True)
class Retry:
    """`attempts` counts the first try. Each wait is `backoff` times the one before."""

    attempts: int
    delay: Duration = 0
    backoff: float = 1

    def _as_data(self) -> object:
        return {"attempts": self.attempts, "delay": self.delay, "backoff": self.backoff}


@dataclass(frozen=True, init=False, repr=False)
class Node:
    """A node, with the keys of a graph file. `with_` is the file's `with`. A key that is `None` is not given."""

    id: str
    _: KW_ONLY
    run: str | tuple[str, ...] | None = None
    call: str | Callable[..., object] | None = None
    use: str | None = None
    with_: Mapping[str, object] | None = None
    needs: tuple[Edge, ...] = ()
    matrix: Mapping[str, Axis] | None = None
    inputs: tuple[str, ...] | None = None
    outputs: tuple[str, ...] | None = None
    reports: tuple[str, ...] | None = None
    env: Mapping[str, str] | None = None
    reads_env: tuple[str, ...] | None = None
    pass_env: tuple[str, ...] | None = None
    secrets: tuple[str, ...] | None = None
    tools: tuple[str, ...] | None = None
    cwd: str | None = None
    cache: bool | None = None
    keep: bool | None = None
    ignores: tuple[str, ...] | None = None
    observe: bool | None = None
    effect: bool | None = None
    interactive: bool | None = None
    service: bool | Mapping[str, object] | None = None
    teardown: str | tuple[str, ...] | None = None
    jobserver: bool | None = None
    annotations: bool | None = None
    retry: Retry | None = None
    timeout: Duration | None = None
    trigger: Trigger | None = None
    choices: tuple[str, ...] | None = None
    resources: Mapping[str, float | str] | None = None
    locks: tuple[str, ...] | None = None
    cost: float | None = None
    estimate: Duration | None = None
    tags: tuple[str, ...] | None = None
    description: str | None = None
    meta: object = None
    data: object = None
    member: Mapping[str, object] | None = None
    lockfile: str | None = None

    if TYPE_CHECKING:

        def __init__(
            self,
            id: str,
            *,
            run: str | Sequence[str] | None = None,
            call: str | Callable[..., object] | None = None,
            use: str | None = None,
            with_: Mapping[str, object] | None = None,
            needs: str | Edge | Iterable[str | Edge] | None = None,
            matrix: Mapping[str, Axis] | None = None,
            inputs: Iterable[str] | None = None,
            outputs: Iterable[str] | None = None,
            reports: Iterable[str] | None = None,
            env: Mapping[str, str] | None = None,
            reads_env: Iterable[str] | None = None,
            pass_env: Iterable[str] | None = None,
            secrets: Iterable[str] | None = None,
            tools: Iterable[str] | None = None,
            cwd: str | None = None,
            cache: bool | None = None,
            keep: bool | None = None,
            ignores: Iterable[str] | None = None,
            observe: bool | None = None,
            effect: bool | None = None,
            interactive: bool | None = None,
            service: bool | Mapping[str, object] | None = None,
            teardown: str | Sequence[str] | None = None,
            jobserver: bool | None = None,
            annotations: bool | None = None,
            retry: Retry | None = None,
            timeout: Duration | None = None,
            trigger: Trigger | None = None,
            choices: Iterable[str] | None = None,
            resources: Mapping[str, float | str] | None = None,
            locks: Iterable[str] | None = None,
            cost: float | None = None,
            estimate: Duration | None = None,
            tags: Iterable[str] | None = None,
            description: str | None = None,
            meta: object = None,
            data: object = None,
            member: Mapping[str, object] | None = None,
            lockfile: str | None = None,
        ) -> None: ...

    else:
        # Only the keys that are given are handled and stored, so a node costs what it holds. The class has the rest.
        def __init__(self, id: str, **keys: object) -> None:
            for key, value in keys.items():
                try:
                    freeze = _FREEZERS[key]
                except KeyError:
                    raise TypeError(f"a node has no key {key!r}: {did_you_mean(key, [*_FREEZERS])}") from None
                if value is None:
                    keys = {other: kept for other, kept in keys.items() if other != key}
                elif freeze is not None:
                    keys[key] = tuple(value) if type(value) is list and freeze is _as_tuple else freeze(value)
            keys["id"] = id
            _set_attribute(self, "__dict__", keys)

    def _as_data(self) -> dict[str, object]:
        """The body, without the id."""
        return {key.removesuffix("_"): value for key, value in vars(self).items() if key != "id"}

    @classmethod
    def _from_data(cls, id: str, body: dict[str, Any]) -> Node:
        retry = body.pop("retry", None)
        needs = [Edge(**need) if isinstance(need, dict) else need for need in body.pop("needs", ())]
        return cls(id, with_=body.pop("with", None), retry=retry and Retry(**retry), needs=needs, **body)

    def __hash__(self) -> int:
        return hash(self.id)

    def __repr__(self) -> str:
        given = [(field.name, getattr(self, field.name)) for field in fields(self)[1:]]
        keys = [f"{key}={value!r}" for key, value in _thawed(given) if value is not None and (value or key != "needs")]
        return f"Node({', '.join([repr(self.id), *keys])})"

    def __reduce__(self) -> tuple[object, ...]:
        return _restore_node, (dict(_thawed(self.__dict__.items())),)


def _thawed(items: Iterable[tuple[str, Any]]) -> list[tuple[str, Any]]:
    return [(key, dict(value) if isinstance(value, MappingProxyType) else value) for key, value in items]


def _restore_node(keys: dict[str, Any]) -> Node:
    return Node(**keys)


def _frozen_mapping(value: object) -> object:
    return MappingProxyType(dict(value)) if isinstance(value, Mapping) else value


_set_attribute = object.__setattr__
_SETS = (
    "needs",
    "inputs",
    "ignores",
    "outputs",
    "reports",
    "reads_env",
    "pass_env",
    "secrets",
    "tools",
    "choices",
    "locks",
    "tags",
)
_FREEZERS: dict[str, Callable[[Any], object] | None] = {
    **dict.fromkeys(field.name for field in fields(Node)[1:]),
    **dict.fromkeys(_SETS, _as_tuple),
    **dict.fromkeys(("with_", "matrix", "env", "resources", "member", "service"), _frozen_mapping),
    **dict.fromkeys(("run", "teardown"), lambda command: tuple(command) if isinstance(command, list) else command),
}
# A bare id stays a string until someone reads it: most graphs are built only to be run.
Node.needs = property(  # type: ignore[assignment]
    lambda node: tuple(Edge(need) if isinstance(need, str) else need for need in vars(node).get("needs", ()))
)
