"""Annotations for GitHub Actions: one for each failed node, and those that nodes with `annotations` have printed."""

from __future__ import annotations

import os
import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from ..analysis.ci import from_repository, workflow_command
from ..results import State
from .outcomes import Outcome, Outcomes

# Of each level, GitHub shows no more for one step.
_MOST_OF_LEVEL = 10
# The runner cuts a message after 4,096 characters, and a log's end matters most.
_LOG_BYTES = 2000
_SEARCHED_BYTES = 16 << 20
_COMMAND = re.compile(r"^[ \t]*::(error|warning|notice)(?: (.*?))?::(.*?)\r?$", re.MULTILINE)
_PROPERTIES = {name.lower(): name for name in ("title", "file", "line", "endLine", "col", "endColumn")}
_DATA_ESCAPE = re.compile("%(0D|0A|25)")
_PROPERTY_ESCAPE = re.compile("%(0D|0A|25|3A|2C)")


class _Annotation(NamedTuple):
    level: str
    properties: dict[str, str]
    message: str


def annotations_of(outcomes: Outcomes) -> list[str]:
    """Each failed node gets one before any gets a second."""
    nodes = outcomes.result.plan.graph.internal.nodes
    printing = set(nodes.having("annotations"))
    first: list[_Annotation] = []
    further = []
    for outcome in outcomes.by_node.values():
        printed = list(_printed(outcomes, outcome)) if outcome.node in printing else []
        if outcome.state is State.FAILED and len(first) < _MOST_OF_LEVEL:
            errors = [index for index, annotation in enumerate(printed) if annotation.level == "error"]
            first.append(printed.pop(errors[0]) if errors else _failure(outcomes, outcome))
        further += printed
    counts = Counter[str]()
    commands = []
    for annotation in first + further:
        counts[annotation.level] += 1
        if counts[annotation.level] <= _MOST_OF_LEVEL:
            commands.append(workflow_command(*annotation))
    return commands


def _failure(outcomes: Outcomes, outcome: Outcome) -> _Annotation:
    message = f"{outcome.cause}\n{outcomes.log(outcome, _LOG_BYTES)}".rstrip()
    return _Annotation("error", {"title": f"{outcome.id} failed"}, message)


def _printed(outcomes: Outcomes, outcome: Outcome) -> Iterator[_Annotation]:
    """They are read and written anew, so that no other command gets through. An escape may have hidden a secret."""

    def unescaped(text: str, escape: re.Pattern[str]) -> str:
        return outcomes.mask.text(escape.sub(lambda match: chr(int(match[1], 16)), text))

    graph = outcomes.result.plan.graph
    folder = os.path.join(graph.internal.origin.root, *graph.internal.nodes.texts(outcome.node, "cwd"))
    relative = from_repository()
    counts = Counter[str]()
    for found in _COMMAND.finditer(outcomes.log(outcome, _SEARCHED_BYTES)):
        level, written, message = found.groups("")
        counts[level] += 1
        if counts[level] > _MOST_OF_LEVEL:
            continue
        properties = {"title": outcome.id}
        for pair in written.strip().split(","):
            name, _, value = pair.partition("=")
            if value and name.lower() in _PROPERTIES:
                properties[_PROPERTIES[name.lower()]] = unescaped(value, _PROPERTY_ESCAPE)
        # A tool may name a file from its own folder, and GitHub looks from the top of the repository.
        if "file" in properties and os.path.exists(path := os.path.join(folder, properties["file"])):
            properties["file"] = str(relative(path))
        yield _Annotation(level, properties, unescaped(message, _DATA_ESCAPE))
