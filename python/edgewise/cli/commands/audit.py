"""An edge's delay is how much shorter the simulated run is without it. No evidence never means safe to remove.

examples:
  edgewise audit --workers 2
  edgewise run && edgewise audit --prove
  gh run view --json jobs > jobs.json
  edgewise audit .github/workflows/ci.yml --timings jobs.json --failure-rate lint=5%
"""

import sys
import textwrap
from argparse import Namespace

from ...analysis.audit import Audit, AuditedEdge, EdgeGroup, audit
from ...analysis.timing_files import parse_rate
from ...model import Intent
from .. import graphs, output, plans
from ..output import counted, printable, styled
from ..parser import Parser

_SHOWN = 20
_SHOWN_GROUPS = 5
# In a list that is cut short, this many edges get their reason even if they cost nothing.
_EXPLAINED = 3
_WIDTH = 110


def configure(parser: Parser) -> None:
    graphs.add_graph_argument(parser)
    plans.add_profile_options(parser)
    plans.add_timings_option(parser)
    parser.add_argument(
        "--select", action="append", default=[], metavar="SELECTOR", help="audit just these nodes and what they need"
    )
    parser.add_argument(
        "--failure-rate",
        action="append",
        default=[],
        metavar="[SELECTOR=]RATE",
        help="how often these nodes, or all, fail: 0.05 or 5%%",
    )
    parser.add_argument(
        "--prove", action="store_true", help="where observation does not tell, replay nodes without a parent's outputs"
    )
    parser.add_argument("--limit", type=int, metavar="N", help="the most edges that get a simulation of their own")
    parser.add_argument("--all", action="store_true", help=f"show more than the first {_SHOWN} edges")
    parser.add_format()


def run(args: Namespace) -> int:
    draft = graphs.read_draft(args)
    graphs.validated(draft)
    rates = {
        selector or "*": parse_rate(rate) for selector, _, rate in (text.rpartition("=") for text in args.failure_rate)
    }
    found = audit(
        draft,
        plans.modelled_profile(args, draft),
        args.select,
        timings=args.timings,
        failure_rates=rates,
        limit=args.limit,
        prove=args.prove,
    )
    if args.format == "json":
        print(found.to_json())
    else:
        output.lines(_describe(found, sys.maxsize if args.all else _SHOWN, output.has_colour(sys.stdout)))
        output.lines(_proofs(found) if args.prove else [])
    return 0


def _length(seconds: float | None, steps: float | None) -> str:
    if seconds is not None:
        return f"{'-' if seconds < 0 else ''}{output.duration(abs(seconds))}"
    return "not priced" if steps is None else counted(round(steps), "step")


def _delay(priced: AuditedEdge | EdgeGroup) -> str:
    if 0 in (priced.delay, priced.steps):
        return "none"
    is_priced = priced.delay is not None or priced.steps is not None
    return _length(priced.delay, priced.steps) + (" if all run" if priced.conditional and is_priced else "")


def _wrapped(text: str, indent: str = "") -> list[str]:
    return textwrap.wrap(
        printable(text), _WIDTH, initial_indent=indent, subsequent_indent=indent, break_on_hyphens=False
    )


def _evidence(edge: AuditedEdge) -> str:
    if edge.observed == "uncrossed":
        return "nothing crossed it"
    if not edge.evidence:
        return "not understood" if edge.gaps else "none found"
    first, *more = sorted(edge.evidence, key=lambda found: found.kind != "observed")
    return printable(f"{first.kind}: {first.detail}") + (f" (and {len(more):,} more)" if more else "")


def _advice(edge: AuditedEdge) -> str:
    if not edge.relaxable:
        return "keep" if edge.suggested is edge.intent else f"make it {edge.suggested}"
    if edge.suggested is Intent.LOAD:
        return "a lock or a pool may do"
    if edge.basis == "gate":
        return "a gate: weigh it"
    if edge.basis == "unused":
        return "unused: may go"
    if edge.implied:
        return "redundant"
    if edge.basis == "uncrossed":
        return "a gate at most"
    return "may go: it gates nothing" if edge.basis == "only_orders" else "may be only a gate"


def _row(edge: AuditedEdge) -> tuple[str, ...]:
    return _delay(edge), f"{edge.dependency} -> {edge.dependent}", _advice(edge), _evidence(edge)


def _remarks(edge: AuditedEdge) -> list[str]:
    """Why an edge without evidence gets its advice, and each gap that the reason does not name."""
    where = f" ({edge.file}:{edge.line})" if edge.line and edge.relaxable else ""
    other_gaps = edge.gaps[1:] if edge.basis == "opaque" else edge.gaps
    return [edge.reason + where, *other_gaps]


def _edges(edges: list[AuditedEdge], is_brief: bool, colour: bool) -> list[str]:
    head, *table = output.table([("delay", "edge", "advice", "evidence"), *map(_row, edges)])
    lines = [styled(head, "bold", colour)]
    indent = " " * head.index("edge")
    for position, (edge, line) in enumerate(zip(edges, table, strict=True)):
        lines.append(styled(line, "yellow", colour and edge.relaxable))
        is_news = edge.delay or edge.steps or edge.gaps or position < _EXPLAINED
        if not edge.evidence and (is_news or not is_brief):
            lines += [styled(part, "dim", colour) for remark in _remarks(edge) for part in _wrapped(remark, indent)]
    return lines


def _groups(groups: tuple[EdgeGroup, ...], colour: bool) -> list[str]:
    bonds = {"fan_out": "from", "fan_in": "into", "all": "that may be relaxed"}
    rows = [
        (_delay(group), f"the {len(group.edges):,} edges {bonds[group.kind]} {group.node or ''}") for group in groups
    ]
    head, *table = output.table([("delay", "edges that cost more together"), *rows])
    lines = [styled(head, "bold", colour)]
    indent = " " * head.index("edges")
    for group, line in zip(groups, table, strict=True):
        reason = _wrapped(f"as a gate, {group.reason}", indent) if group.reason else []
        lines += [line, *(styled(part, "dim", colour) for part in reason)]
    return lines


def _hidden(found: Audit, shown: int, colour: bool) -> list[str]:
    rows = [
        (
            f"{edge.dependency} -> {edge.dependent}",
            printable(edge.files[0]) + (f" (and {edge.count - 1:,} more)" if edge.count > 1 else ""),
        )
        for edge in found.hidden_edges[:shown]
    ]
    if not rows:
        return []
    head, *table = output.table([("hidden edge, which the graph lacks", "observed"), *rows])
    if len(found.hidden_edges) > shown:
        table.append(f"... and {len(found.hidden_edges) - shown:,} more; --all shows each")
    return ["", styled(head, "bold", colour), *table]


def _proofs(found: Audit) -> list[str]:
    tried = [edge for edge in found if edge.proof]
    if not tried:
        return ["", "Nothing to prove: no edge that may carry files enters a cached node with outputs."]
    words = {"unused": "takes no files", "used": "takes files", "untested": "not tested"}
    rows = [
        (f"{edge.dependency} -> {edge.dependent}", words[edge.proof or ""], printable(edge.proof_detail or ""))
        for edge in tried
    ]
    return ["", *output.table([("observed, or replayed in staging", "result", ""), *rows])]


def _describe(found: Audit, shown: int, colour: bool) -> list[str]:
    host = "unlimited workers" if found.workers is None else counted(found.workers, "worker")
    opaque = f", {found.opaque:,} not understood" if found.opaque else ""
    uncrossed = f" ({found.uncrossed:,} observed to carry nothing)" if found.uncrossed else ""
    lines = [
        f"{counted(len(found), 'edge')}, {found.without_evidence:,} without evidence{uncrossed}{opaque};"
        f" the run takes {_length(found.makespan, found.steps)} on {host}"
    ]
    if not found:
        return lines + _hidden(found, shown, colour)
    if found.unit == "steps":
        lines.append("No durations are known, so each node counts as one step. Use --timings, or `estimate`.")
    # In a long list, the edges that nothing accounts for are the news.
    bare = found.without_evidence + found.opaque
    only_bare = len(found) > shown and bare > 0
    edges = found.first(shown, without_evidence=only_bare)
    if groups := found.groups[: shown if shown > _SHOWN else _SHOWN_GROUPS]:
        lines += ["", *_groups(groups, colour)]
    lines += ["", *_edges(edges, len(found) > shown, colour)]
    if len(edges) < len(found):
        kind = f" ({len(found) - bare:,} with evidence)" if only_bare else ""
        lines.append(f"... and {len(found) - len(edges):,} more{kind}; --all shows each, with its reason")
    lines += _hidden(found, shown, colour)
    return [*lines, "", *(line for note in _notes(found, shown) for line in _wrapped(note))]


def _notes(found: Audit, shown: int) -> list[str]:
    notes = ["An edge's delay is how much shorter the run is without that one edge."]
    if found.untimed:
        notes.append(f"No duration, so counted as 0 s: {output.listed(found.untimed, shown)}.")
    if found.unmatched:
        notes.append(f"Timings that fit no node, or more than one: {output.listed(found.unmatched, shown)}.")
    if found.unpriced:
        notes.append(
            f"{counted(found.unpriced, 'edge')} looked less promising and got no price; --limit raises the bound."
        )
    if found.without_evidence > found.uncrossed:
        looked_for = "; ".join(found.looked_for) or "nothing, since this format shows only the edges"
        notes.append(f"No evidence never means safe to remove. Looked for: {looked_for}.")
    return notes
