"""The files of a record. rust/store/FORMATS.md describes them."""

from __future__ import annotations

import json
import os

from .. import _kernel
from ..state import state_path

HEADER = "run.json"
GRAPH = "graph.json"
PLAN = "plan.json"
EVENTS = "events.jsonl"
REASONS = "reasons.jsonl"
FINDINGS = "findings.json"
RECEIPTS = "receipts"
VALUES = "values.json"
OUTPUTS = "outputs"

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    Header = dict[str, Any]


def _seal(header: Header) -> str:
    return _kernel.digest_bytes(json.dumps({**header, "digest": None}, sort_keys=True).encode())


def sealed(header: Header) -> bytes:
    """The header with a digest of itself, so that a change to it shows as well."""
    return json.dumps({**header, "digest": _seal(header)}, sort_keys=True).encode() + b"\n"


def write_header(folder: str, header: Header) -> None:
    with open(f"{folder}/run.new", "wb") as file:
        file.write(sealed(header))
    os.replace(f"{folder}/run.new", f"{folder}/{HEADER}")


def is_sealed(header: Header) -> bool:
    return header.get("digest") == _seal(header)


def run_ids(root: str) -> list[str]:
    """Oldest first."""
    try:
        return sorted(name for name in os.listdir(state_path(root, "runs")) if name[:1].isdecimal())
    except FileNotFoundError:
        return []


def record_at(path: str) -> tuple[str, str] | None:
    """The root and the run's id, if a path is that of a record's folder."""
    folder = os.path.abspath(path)
    root = os.path.abspath(os.path.join(folder, os.pardir, os.pardir, os.pardir))
    id = os.path.basename(folder)
    return (root, id) if os.path.normpath(state_path(root, "runs", id)) == folder and os.path.isdir(folder) else None


def is_running(folder: str) -> bool:
    """A run locks its events for as long as its process lives."""
    try:
        return not _kernel.FileLock(os.path.join(folder, EVENTS), False).take(True)
    except OSError:
        return False
