"""Exits with 1 if any finding is an error. A folder with no graph file stands for every graph that is found there.

examples:
  edgewise check
  edgewise check . --without dev
  edgewise check pipeline.yaml --param browser=chromium --format json
"""

from __future__ import annotations

import sys

from ...errors import InvalidSettings
from ...settings import read_settings
from .. import graphs, output

TYPE_CHECKING = False
if TYPE_CHECKING:
    from argparse import Namespace

    from ..._kernel import Finding
    from ...graph import Draft
    from ..parser import Parser


def configure(parser: Parser) -> None:
    graphs.add_graph_argument(parser)
    parser.add_argument("--all", action="store_true", help=f"show more than the first {output.SHOWN} findings")
    parser.add_format()


def _findings(draft: Draft, args: Namespace) -> list[Finding]:
    findings = draft.findings
    try:
        settings = read_settings(draft._origin.root, args.config)
        # An imported graph asks for no resources, so no pool is any concern of its.
        findings += settings.check_profiles(draft._nodes) if draft._draft.is_parsed and not draft._import else []
    except InvalidSettings as error:
        findings += error.findings
    return findings


def _verdict(findings: list[Finding], what: str) -> str:
    errors = sum(finding.severity == "error" for finding in findings)
    warnings = f", {output.counted(len(findings) - errors, 'warning')}" if len(findings) > errors else ""
    return (output.counted(errors, "error") if errors else f"ok: {what}") + warnings


def run(args: Namespace) -> int:
    drafts = graphs.read_drafts(args)
    found = {path: _findings(draft, args) for path, draft in drafts.items()}
    sizes = {path: len(draft._draft.nodes) for path, draft in drafts.items()}
    findings = [finding for own in found.values() for finding in own]
    if len(drafts) > 1:
        # Graphs that share their settings share what is wrong in those.
        findings = list(dict.fromkeys(findings))
    if args.format == "json":
        checked = [{"file": path, "nodes": size} for path, size in sizes.items()]
        output.json({"findings": [finding.to_dict() for finding in findings], "graphs": checked})
    else:
        output.findings(findings, sys.stdout, len(findings) if args.all else output.SHOWN)
        rows = [(_verdict(found[path], output.counted(sizes[path], "node")), output.printable(path)) for path in found]
        if len(rows) > 1:
            output.lines([*output.table(rows), _verdict(findings, output.counted(len(rows), "graph"))])
        else:
            print(rows[0][0])
    return 1 if any(finding.severity == "error" for finding in findings) else 0
