"""Puts the markup, the style, the scripts and the data into one document."""

from __future__ import annotations

import base64
import functools
import hashlib
import html
import json
from pathlib import Path
from typing import Any

_ASSETS = Path(__file__).with_name("assets")
# These are joined into one script, in this order.
_SCRIPTS = "dom run player summary scope graph timeline events audit inspector whatif main"
_DOCUMENT = """\
<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="{policy}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{title} · Edgewise</title>
<link rel="icon" href="data:,">
<style>{style}</style>
</head>
<body>
<noscript>This report needs JavaScript.</noscript>
{markup}
<script id="data" type="application/json">{data}</script>
<script>{script}</script>
</body>
</html>
"""


def _asset(name: str) -> str:
    return (_ASSETS / name).read_text(encoding="utf-8")


@functools.cache
def _fixed_parts() -> dict[str, str]:
    # Every copy of the library carries its licence, and points to no source map.
    library = _asset("dagre/dagre.min.js").partition("\n/*! For license")[0]
    own = "\n".join(_asset(f"{name}.js") for name in _SCRIPTS.split())
    script = f'"use strict";\n/* dagre and graphlib\n\n{_asset("dagre/LICENSE")}*/\n{library}\n{own}'
    return {"markup": _asset("page.html"), "style": _asset("page.css"), "script": script}


def _allowed(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"


def compact(data: object) -> str:
    """JSON in ASCII. `<` is escaped, so that no text in it can end a `script` element."""
    return json.dumps(data, separators=(",", ":"), check_circular=False, allow_nan=False).replace("<", "\\u003c")


def page_of(data: dict[str, Any], form: dict[str, Any] | None = None) -> str:
    """With a `form` of what-if controls, the page may talk to its server. Otherwise it can reach nothing."""
    parts = _fixed_parts()
    policy = (
        f"default-src 'none'; script-src {_allowed(parts['script'])}; style-src {_allowed(parts['style'])};"
        " img-src data:; base-uri 'none'; form-action 'none'"
    )
    if form is not None:
        policy += "; connect-src 'self'"
    title = html.escape(data["title"].encode(errors="replace").decode())
    return _DOCUMENT.format(policy=policy, title=title, data=compact({"data": data, "form": form}), **parts)
