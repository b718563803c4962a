"""Values and texts as they may be shown or stored: as JSON, and without secrets."""

import os
from typing import Any

from .. import _kernel


def secrets_of(nodes: _kernel.Nodes) -> _kernel.Secrets:
    """Those of every node, since one that inherits the host's variables sees the others' too."""
    names = {name for node in nodes.having("secrets") for name in nodes.texts(node, "secrets")}
    return _kernel.Secrets([os.environ.get(name, "") for name in names])


def masked(text: str, secrets: _kernel.Secrets) -> str:
    return secrets.mask(text.encode(errors="backslashreplace")).decode(errors="replace")


def as_json(value: object, secrets: _kernel.Secrets) -> Any:
    """A masked copy, or `None` if JSON can't hold the value."""
    import json

    def mask(item: Any) -> Any:
        if isinstance(item, dict):
            return {masked(key, secrets): mask(inner) for key, inner in item.items()}
        if isinstance(item, list):
            return [mask(inner) for inner in item]
        text = item if isinstance(item, str) else json.dumps(item)
        return item if (hidden := masked(text, secrets)) == text else hidden

    try:
        return mask(json.loads(json.dumps(value, allow_nan=False)))
    except (TypeError, ValueError, RecursionError):
        return None
