"""Which nodes leave the coordinating machine."""

from __future__ import annotations

from collections.abc import Mapping


def why_local(definition: Mapping[str, object]) -> str | None:
    """Why a node can't run on a worker, if it can't."""
    if "interactive" in definition:
        return "it needs the terminal"
    if "service" in definition or "teardown" in definition:
        return "it outlasts its attempt"
    inputs = definition.get("inputs")
    if isinstance(inputs, list) and "auto" in inputs:
        return "it has `inputs: auto`"
    return "it declares no inputs" if "run" in definition and "inputs" not in definition else None


def is_remote(definition: Mapping[str, object]) -> bool:
    return ("run" in definition or "call" in definition) and why_local(definition) is None


def is_staged(definition: Mapping[str, object], is_cached: bool) -> bool:
    """Whether a remote node has to do with files, and so gets a folder of its own."""
    return is_cached or not definition.keys().isdisjoint(("inputs", "outputs", "reports", "cwd"))


def needs_process(definition: Mapping[str, object], is_cached: bool, isolation: str) -> bool:
    """For a remote node. A thread can't be stopped, and one that overran would hold a shared worker for good."""
    has_own_setting = not definition.keys().isdisjoint(("run", "env", "timeout"))
    return has_own_setting or isolation == "process" or is_staged(definition, is_cached)
