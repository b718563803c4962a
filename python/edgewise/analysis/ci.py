"""Findings for CI services: SARIF 2.1.0, and GitHub's workflow commands."""

from __future__ import annotations

import os
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import quote_from_bytes

from .. import _kernel

if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Mapping

    from .._kernel import Finding

_SCHEMA = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
_CONTROLS = dict.fromkeys((*range(32), *range(127, 160)), "�") | {ord("\t"): "\t"}
_COMMAND_DATA = _CONTROLS | {ord(mark): f"%{ord(mark):02X}" for mark in "%\r\n"}
_COMMAND_PROPERTY = _COMMAND_DATA | {ord(mark): f"%{ord(mark):02X}" for mark in ":,"}


def from_repository() -> Callable[[str], Path]:
    """Services want paths from the top of the repository, whichever folder the check ran in."""
    here = Path.cwd()
    top = next((folder for folder in (here, *here.parents) if (folder / ".git").exists()), here)

    @cache
    def relative(file: str) -> Path:
        path = Path(os.path.abspath(file))
        return path.relative_to(top) if path.is_relative_to(top) else path

    return relative


def _sarif_message(text: str) -> dict[str, str]:
    """Braces would be placeholders, and `[text](uri)` a link."""
    if "](" in text:
        text = text.replace("\\", "\\\\").replace("[", "\\[").replace("]", "\\]")
    return {"text": text.replace("{", "{{").replace("}", "}}")}


def _sarif_rule(code: str) -> dict[str, Any]:
    explanation = " ".join((_kernel.explanation(code) or code).split())
    return {
        "id": code,
        "shortDescription": _sarif_message(explanation.partition(". ")[0].removesuffix(".") + "."),
        "fullDescription": _sarif_message(explanation),
        "help": _sarif_message(explanation),
    }


def _shown(findings: Iterable[Finding], harmless: bool) -> list[Finding]:
    return [finding for finding in findings if harmless or not finding.is_harmless]


def sarif(findings: Iterable[Finding], *, harmless: bool = False) -> dict[str, Any]:
    """A SARIF 2.1.0 log of the findings, ready for `json.dump`. `harmless` keeps those that ask for no change."""
    relative = from_repository()
    results = []
    rules: dict[str, int] = {}

    @cache
    def uri(file: str) -> str:
        path = relative(file)
        return path.as_uri() if path.is_absolute() else quote_from_bytes(os.fsencode(path.as_posix()))

    def location(file: str, line: int | None, column: int | None) -> dict[str, Any]:
        region = {"startLine": line or 1, "startColumn": column or 1}
        return {"physicalLocation": {"artifactLocation": {"uri": uri(file)}, "region": region}}

    for finding in _shown(findings, harmless):
        result = {
            "ruleId": finding.code,
            "ruleIndex": rules.setdefault(finding.code, len(rules)),
            "level": finding.severity,
            "message": _sarif_message(finding.message + (f"\nhelp: {finding.help}" if finding.help else "")),
            # GitHub refuses the whole log if one result has no location.
            "locations": [location(finding.file or os.curdir, finding.line, finding.column)],
            "properties": {"nodes": list(finding.nodes)},
        }
        if related := finding.related:
            result["relatedLocations"] = [
                {"id": number, **location(file, line, column), "message": _sarif_message(label)}
                for number, (file, line, column, label) in enumerate(related, 1)
            ]
        results.append(result)
    driver = {"name": "edgewise", "version": _kernel.__version__, "rules": [_sarif_rule(code) for code in rules]}
    run = {"tool": {"driver": driver}, "columnKind": "unicodeCodePoints", "results": results}
    return {"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]}


def workflow_command(name: str, properties: Mapping[str, object], message: str) -> str:
    """One line for the runner of GitHub Actions. No text in it can end the line, or add a property."""
    pairs = ",".join(f"{key}={str(value).translate(_COMMAND_PROPERTY)}" for key, value in properties.items())
    return f"::{name} {pairs}::{message.translate(_COMMAND_DATA)}"


def github_annotations(findings: Iterable[Finding], *, harmless: bool = False) -> list[str]:
    """One workflow command for each finding. Printed in a GitHub Actions step, it annotates the finding's line.

    `harmless` keeps the findings that ask for no change.
    """
    relative = from_repository()
    commands = []
    for finding in _shown(findings, harmless):
        place = {"file": relative(finding.file), "line": finding.line, "col": finding.column} if finding.file else {}
        lines = [finding.message, *(f"{relative(file)}:{line}: {label}" for file, line, _, label in finding.related)]
        message = "\n".join(lines + ([f"help: {finding.help}"] if finding.help else []))
        commands.append(workflow_command(finding.severity, {**place, "title": finding.code}, message))
    return commands
