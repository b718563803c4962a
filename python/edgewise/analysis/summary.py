"""A diff for people: the same sections as text and as Markdown."""

from __future__ import annotations

import json
import re
from collections import Counter
from dataclasses import dataclass
from typing import TYPE_CHECKING

from ..wording import counted, duration, printable

if TYPE_CHECKING:
    from collections.abc import Callable, Iterator, Sequence

    from .changes import CriticalPath, Diff, EdgeChange, KeyChange, Terms

    Quote = Callable[[str], str]

# These keep the Markdown within what GitHub takes as one comment.
_ITEMS = 30
_NAMES = 8
_CHARACTERS = 120
_MARKDOWN_CHARACTERS = 60_000


@dataclass(frozen=True, slots=True)
class _Section:
    title: str
    items: list[str]
    is_warning: bool = False


def _capped(title: str, shown: list[str], count: int, is_warning: bool = False) -> Iterator[_Section]:
    if count:
        more = [f"and {count - len(shown):,} more"] if count > len(shown) else []
        yield _Section(f"{title} ({count:,})", shown + more, is_warning)


def _short(text: str) -> str:
    return printable(text if len(text) <= _CHARACTERS else f"{text[: _CHARACTERS - 1]}…")


def _names(ids: Sequence[str], count: int, quote: Quote, separator: str = ", ") -> str:
    return separator.join(map(quote, ids[:_NAMES])) + (f" and {count - _NAMES:,} more" if count > _NAMES else "")


def _terms(terms: Terms, quote: Quote) -> str:
    words = [terms.intent.value, *(kind for kind in terms.kinds if kind != "required")]
    words += ["a precondition"] * terms.precondition
    words += [f"when {_names(terms.when, len(terms.when), quote)}"] * bool(terms.when)
    words += [f"because {quote(terms.why)}"] if terms.why else []
    return ", ".join(words)


def _edge(edge: EdgeChange, quote: Quote) -> str:
    terms = " → ".join(_terms(terms, quote) for terms in (edge.old, edge.new) if terms)
    return f"{quote(edge.dependent)} needs {quote(edge.dependency)}: {terms}"


def _key(key: KeyChange, quote: Quote) -> str:
    old, new = (None if value is None else json.dumps(value, ensure_ascii=False) for value in (key.old, key.new))
    if old and new and max(len(old), len(new)) > _CHARACTERS:
        # Show where two long values part.
        shared = next((at for at, pair in enumerate(zip(old, new, strict=False)) if pair[0] != pair[1]), None)
        start = (min(len(old), len(new)) if shared is None else shared) - _CHARACTERS // 4
        if start > 0:
            old = f"…{old[start:]}"
            new = f"…{new[start:]}"
    values = " → ".join("unset" if value is None else quote(value) for value in (old, new))
    return f"{quote(key.node)}, {key.key}: {values}"


def _causes(diff: Diff, quote: Quote) -> Iterator[_Section]:
    counts = Counter(diff.causes.values())
    moved: dict[str, list[str]] = {root: [] for root, _ in counts.most_common(_ITEMS)}
    for node, root in diff.causes.items():
        if node != root and root in moved and len(moved[root]) < _NAMES:
            moved[root].append(node)
    items = [
        quote(root) + (f", which moves {_names(others, counts[root] - 1, quote)}" if others else "")
        for root, others in moved.items()
    ]
    yield from _capped("Root causes of moved fingerprints", items, len(counts))


def _path(path: CriticalPath | None, quote: Quote) -> str:
    if path is None:
        return "none, since the graph has no plan"
    return f"{_length(path)}: {_names(path.nodes, len(path.nodes), quote, ' → ')}".removesuffix(": ")


def _length(path: CriticalPath) -> str:
    return counted(len(path.nodes), "step") if path.seconds is None else duration(path.seconds)


def _critical_path(old: CriticalPath | None, new: CriticalPath | None, quote: Quote) -> Iterator[_Section]:
    if old == new:
        yield from [_Section("Critical path, unchanged", [_path(new, quote)])] if new else []
        return
    title = "Critical path"
    if old and new and old.seconds is not None and new.seconds is not None and old.seconds != new.seconds:
        title += f", {duration(abs(new.seconds - old.seconds))} {'longer' if new.seconds > old.seconds else 'shorter'}"
    yield _Section(title, [f"was {_path(old, quote)}", f"now {_path(new, quote)}"])


def _sections(diff: Diff, quote: Quote) -> Iterator[_Section]:
    weakened = diff.weakened
    shown = [_edge(edge, quote) for edge in weakened[:_ITEMS]]
    yield from _capped("Edges weakened from correctness", shown, len(weakened), is_warning=True)
    for title, ids in (("Nodes added", diff.added), ("Nodes removed", diff.removed)):
        yield from _capped(title, list(map(quote, ids[:_ITEMS])), len(ids))
    yield from _capped("Keys changed", [_key(key, quote) for key in diff.keys[:_ITEMS]], len(diff.keys))
    for change in ("added", "removed", "changed"):
        edges = [edge for edge in diff.edges if edge.change == change and not edge.weakened]
        yield from _capped(f"Edges {change}", [_edge(edge, quote) for edge in edges[:_ITEMS]], len(edges))
    if diff.old.default != diff.new.default:
        lists = [_names(ids, len(ids), quote) if ids else "unset" for ids in (diff.old.default, diff.new.default)]
        yield _Section("Default selection", [f"was {lists[0]}", f"now {lists[1]}"])
    yield from _causes(diff, quote)
    yield from _critical_path(diff.old.critical_path, diff.new.critical_path, quote)


def _totals(diff: Diff) -> str:
    if not diff:
        return "No changes."
    nodes = f"{counted(len(diff.added), 'node')} added, {len(diff.removed):,} removed, {len(diff.changed):,} changed"
    return f"{nodes}; {counted(len(diff.invalidated), 'fingerprint')} moved."


def text(diff: Diff) -> str:
    blocks = [
        "\n".join([f"WARNING: {section.title}" if section.is_warning else section.title, *section.items]).replace(
            "\n", "\n  "
        )
        for section in (_sections(diff, _short) if diff else ())
    ]
    return "\n\n".join([*blocks, _totals(diff)]) + "\n"


def _code(text: str) -> str:
    """Inside a code span nothing is markup, a mention or a link."""
    text = _short(text)
    fence = "`" * (max(map(len, re.findall("`+", text)), default=0) + 1)
    gap = " " if text.strip(" ") and (text[0] in "` " or text[-1] in "` ") else ""
    return f"{fence}{gap}{text or ' '}{gap}{fence}"


def markdown(diff: Diff) -> str:
    blocks = [f"### Graph changes\n\n{_totals(diff)}"]
    for section in _sections(diff, _code) if diff else ():
        lines = [f"**{section.title}**", "", *(f"- {item}" for item in section.items)]
        if section.is_warning:
            lines = [f"> {line}".rstrip() for line in ("[!WARNING]", *lines)]
        blocks.append("\n".join(lines))
    whole = "\n\n".join(blocks) + "\n"
    if len(whole) <= _MARKDOWN_CHARACTERS:
        return whole
    return whole[: whole.rindex("\n", 0, _MARKDOWN_CHARACTERS)] + "\n\nThe rest does not fit in a comment.\n"
