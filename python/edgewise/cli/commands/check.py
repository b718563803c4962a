"""Exits with 1 if any finding is an error. A folder with no graph file stands for every graph that is found there.
The rules in the settings apply, less the violations that `edgewise baseline` has accepted.

examples:
  edgewise check
  edgewise check . --without dev
  edgewise check pipeline.yaml --param browser=chromium --format json
"""

from __future__ import annotations

import sys

from ...analysis.rules import Inspection
from ...errors import InvalidSettings
from .. import graphs, output

TYPE_CHECKING = False
if TYPE_CHECKING:
    from argparse import Namespace

    from ..._kernel import Finding
    from ..parser import Parser


def configure(parser: Parser) -> None:
    graphs.add_graph_argument(parser)
    parser.add_argument("--all", action="store_true", help=f"show more than the first {output.SHOWN} findings")
    parser.add_argument("--no-baseline", action="store_true", help="also report what the baseline accepts")
    parser.add_format("sarif", "github")


def _verdict(findings: list[Finding], what: str) -> str:
    errors = sum(finding.severity == "error" for finding in findings)
    warnings = f", {output.counted(len(findings) - errors, 'warning')}" if len(findings) > errors else ""
    return (output.counted(errors, "error") if errors else f"ok: {what}") + warnings


def _print_for_ci(findings: list[Finding], format: str) -> None:
    from ...analysis import ci

    if format == "sarif":
        output.json(ci.sarif(findings))
    else:
        output.lines(ci.github_annotations(findings))


def run(args: Namespace) -> int:
    try:
        drafts = graphs.read_drafts(args)
        inspection = Inspection(list(drafts.values()), args.config, not args.no_baseline, graphs.is_discovered(args))
    except InvalidSettings as error:
        drafts, inspection = {}, Inspection([], None, False)
        inspection.shared += error.findings
    findings, sizes = inspection.findings, {path: len(draft._draft.nodes) for path, draft in drafts.items()}
    status = 1 if any(finding.severity == "error" for finding in findings) else 0
    if args.format == "json":
        checked = [{"file": path, "nodes": size} for path, size in sizes.items()]
        listed = [finding.to_dict() for finding in findings]
        output.json({"findings": listed, "graphs": checked, "accepted": inspection.accepted})
        return status
    if args.format == "text":
        output.findings(findings, sys.stdout, len(findings) if args.all else output.SHOWN)
    else:
        _print_for_ci(findings, args.format)
    rows = [
        (_verdict(own, output.counted(size, "node")), output.printable(path))
        for (path, size), own in zip(sizes.items(), inspection.each, strict=True)
    ]
    whole = output.counted(len(rows), "graph") if len(rows) > 1 else output.counted(sum(sizes.values()), "node")
    accepted = f"; the baseline accepts {output.counted(inspection.accepted, 'violation')}" * bool(inspection.accepted)
    if args.format == "text":
        output.lines([*output.table(rows if len(rows) > 1 else []), _verdict(findings, whole) + accepted])
    else:
        sys.stderr.write(f"{_verdict(findings, whole)}{accepted}\n")
    return status
