"""Values and texts as they may be shown or stored: as JSON, and without secrets."""

import os
from typing import Any

from . import _kernel

_SCALARS = (str, int, float, bool, type(None))
_LARGEST_RECORDED = 1 << 20
_PROXIES = ("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "http_proxy", "https_proxy", "all_proxy")
_SHORTEST_PASSWORD = 8


def secrets_of(nodes: _kernel.Nodes, shortest: int = 1) -> _kernel.Secrets:
    """The passwords of proxies, and every node's secrets: one that inherits the host's variables sees them all."""
    names = {name for node in nodes.having("secrets") for name in nodes.texts(node, "secrets")}
    values = [os.environ.get(name, "") for name in names]
    for name in _PROXIES:
        values += _password_forms(os.environ.get(name, ""))
    return _kernel.Secrets([value for value in values if len(value) >= shortest])


def _password_forms(proxy: str) -> list[str]:
    """The texts that give away the password in a proxy's address, which may lack its scheme."""
    login, _, place = proxy.strip().split("://", 1)[-1].rpartition("@")
    user, _, written = login.partition(":")
    if not written:
        return []
    from base64 import b64encode
    from urllib.parse import quote, unquote

    password = unquote(written, errors="surrogateescape")
    forms = [written, password, quote(os.fsencode(password), safe="")]
    # A short password occurs in any text by chance, so it counts only in its address.
    host = place.partition("/")[0]
    forms = [form if len(form) >= _SHORTEST_PASSWORD else f"{user}:{form}@{host}" for form in forms]
    # `curl -v` prints the header that holds this.
    header = b64encode(os.fsencode(f"{unquote(user)}:{password}")).decode()
    return [*forms, header if len(header) >= _SHORTEST_PASSWORD else f"Basic {header}"]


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


def param_values(params: list[dict[str, Any]], secrets: _kernel.Secrets) -> dict[str, Any]:
    return {param["name"]: as_json(param["value"], secrets) for param in params}


def exact_json(value: object) -> bytes | None:
    """A value as JSON, if reading that gives the very same back. A tuple, for one, would return as a list."""
    import json

    try:
        text = json.dumps(value, allow_nan=False, separators=(",", ":"))
    except (TypeError, ValueError, RecursionError):
        return None
    # Two halves of a surrogate pair would return as one character.
    if "\\ud" in text and json.loads(text) != value:
        return None
    left: list[Any] = [value]
    seen = set()
    while left:
        item = left.pop()
        if type(item) in (dict, list):
            # One list in two places would return as two.
            if id(item) in seen:
                return None
            seen.add(id(item))
        if type(item) is dict and all(type(key) is str for key in item):
            left += item.values()
        elif type(item) is list:
            left += item
        elif type(item) not in _SCALARS:
            return None
    return text.encode()


def is_small(value: object) -> bool:
    """Whether a record should hold it. The answer takes little time, however large the value is."""
    left: list[Any] = [value]
    room = _LARGEST_RECORDED
    while left and room > 0:
        item = left.pop()
        if isinstance(item, dict | list | tuple):
            room -= 16 * len(item)
            left += () if room <= 0 else [*item, *item.values()] if isinstance(item, dict) else item
        elif isinstance(item, str):
            room -= len(item)
    return room > 0
