"""Exits with 1 if any finding is an error. A folder stands for every graph there: its graph file, workspaces and
pipelines. The rules and levels in the settings apply, less what `edgewise baseline` has accepted.

examples:
  edgewise check
  edgewise check . --strict --format github
  edgewise check pipeline.yaml --param browser=chromium --format json
"""

from __future__ import annotations

import sys

from ..._kernel import Finding
from ...analysis.rules import Inspection
from ...errors import InvalidSettings
from .. import graphs, output

TYPE_CHECKING = False
if TYPE_CHECKING:
    from argparse import Namespace

    from ..parser import Parser


def configure(parser: Parser) -> None:
    graphs.add_graph_argument(parser)
    parser.add_argument(
        "--all", action="store_true", help=f"show more than the first {output.SHOWN} findings; in CI, harmless ones too"
    )
    parser.add_argument("--strict", action="store_true", help="exit with 1 for a warning too")
    parser.add_argument("--no-baseline", action="store_true", help="also report what the baseline accepts")
    parser.add_format("sarif", "github")


def _fails(findings: list[Finding], is_strict: bool) -> bool:
    return any(is_strict or finding.severity == "error" for finding in findings)


def _verdict(findings: list[Finding], checked: str, is_strict: bool) -> str:
    errors = sum(finding.severity == "error" for finding in findings)
    warnings = len(findings) - errors
    parts = [] if _fails(findings, is_strict) else [f"ok: {checked}"]
    if errors:
        parts.append(output.counted(errors, "error"))
    if warnings:
        parts.append(output.counted(warnings, "warning"))
    return ", ".join(parts)


def _in_file(finding: Finding, path: str) -> Finding:
    """CI services show only what has a place, so a finding without one stands at the start of its graph."""
    if finding.file is not None:
        return finding
    return Finding(
        finding.code,
        finding.message,
        severity=finding.severity,
        nodes=finding.nodes,
        file=output.printable(path),
        help=finding.help,
    )


def _print_for_ci(inspection: Inspection, paths: list[str], args: Namespace) -> None:
    from ...analysis import ci

    placed = [_in_file(finding, path) for path, own in zip(paths, inspection.each, strict=True) for finding in own]
    findings = list(dict.fromkeys(placed + inspection.shared))
    # Whatever fails the check must be seen.
    harmless = args.strict or args.all
    if args.format == "sarif":
        output.json(ci.sarif(findings, harmless=harmless))
    else:
        output.lines(ci.github_annotations(findings, harmless=harmless))


def run(args: Namespace) -> int:
    try:
        drafts = graphs.read_drafts(args)
        inspection = Inspection(list(drafts.values()), args.config, not args.no_baseline, graphs.is_discovered(args))
    except InvalidSettings as error:
        drafts = {}
        inspection = Inspection([], None, False)
        inspection.shared += error.findings
    findings = inspection.findings
    sizes = {path: len(draft.internal.kernel.nodes) for path, draft in drafts.items()}
    whole = output.counted(len(sizes), "graph") if len(sizes) > 1 else output.counted(sum(sizes.values()), "node")
    verdict = _verdict(findings, whole, args.strict)
    if inspection.accepted:
        verdict += f"; the baseline accepts {output.counted(inspection.accepted, 'violation')}"
    if args.format == "json":
        checked = [{"file": path, "nodes": size} for path, size in sizes.items()]
        listed = [finding.to_dict() for finding in findings]
        output.json({"findings": listed, "graphs": checked, "accepted": inspection.accepted})
    elif args.format == "text":
        output.findings(findings, sys.stdout, len(findings) if args.all else output.SHOWN)
        rows = [
            (_verdict(own, output.counted(size, "node"), args.strict), output.printable(path))
            for (path, size), own in zip(sizes.items(), inspection.each, strict=True)
        ]
        output.lines([*output.table(rows if len(rows) > 1 else []), verdict])
    else:
        _print_for_ci(inspection, list(drafts), args)
        sys.stderr.write(f"{verdict}\n")
    return 1 if _fails(findings, args.strict) else 0
