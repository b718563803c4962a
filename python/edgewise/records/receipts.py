"""What one attempt was given and what it left."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from .. import _kernel


@dataclass(frozen=True, slots=True)
class Artifact:
    """`kind` is `file`, `executable`, `link` or `folder`. `digest` hashes the content, or a link's target."""

    path: str
    kind: str
    digest: str

    @property
    def has_content(self) -> bool:
        return self.kind in ("file", "executable", "link")


@dataclass(frozen=True, slots=True)
class Receipt:
    """`inputs` holds the files that the key covers, imported ones too, and `parts` the rest, by topic and name.

    `flaw` says why the result can't be reused, and completes "the attempt ...". `run` is the run that made it.
    `value` and `log` are digests.
    """

    id: str
    key: str | None
    parts: dict[str, dict[str, str]]
    inputs: tuple[Artifact, ...]
    outputs: tuple[Artifact, ...]
    reports: tuple[Artifact, ...]
    value: str | None
    log: str | None
    flaw: str | None
    has_copies: bool
    run: str
    duration: float

    @classmethod
    def _read(cls, data: bytes) -> Receipt:
        fields: dict[str, Any] = _kernel.read_receipt(data)
        parts: dict[str, dict[str, str]] = {}
        inputs = {}
        for topic, name, kind, value in fields["parts"]:
            if kind is not None:
                inputs[name] = Artifact(name, kind, value)
            elif topic not in ("id", "definition"):
                parts.setdefault(topic, {})[name] = value
        for key in ("outputs", "reports"):
            fields[key] = artifacts(fields[key])
        return cls(**{**fields, "parts": parts, "inputs": tuple(inputs.values())})


def artifacts(rows: list[tuple[str, str, int, int, str]]) -> tuple[Artifact, ...]:
    return tuple(Artifact(path, kind, digest) for path, kind, _, _, digest in rows)
