"""Exits with 1 if any finding is an error.

examples:
  edgewise check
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

    from ..parser import Parser


def configure(parser: Parser) -> None:
    graphs.add_graph_argument(parser)
    parser.add_argument("--all", action="store_true", help=f"show more than the first {output.SHOWN} findings")
    parser.add_format()


def run(args: Namespace) -> int:
    draft = graphs.read_draft(args)
    findings = draft.findings
    try:
        settings = read_settings(draft._origin.root, args.config)
        findings += settings.check_profiles(draft._nodes) if draft._draft.is_parsed else []
    except InvalidSettings as error:
        findings += error.findings
    errors = sum(finding.severity == "error" for finding in findings)
    if args.format == "json":
        output.json({"findings": [finding.to_dict() for finding in findings]})
    else:
        output.findings(findings, sys.stdout, len(findings) if args.all else output.SHOWN)
        warnings = f", {output.counted(len(findings) - errors, 'warning')}" if len(findings) > errors else ""
        verdict = output.counted(errors, "error") if errors else f"ok: {output.counted(len(draft), 'node')}"
        print(verdict + warnings)
    return 1 if errors else 0
