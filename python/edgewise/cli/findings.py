"""Shows a run's findings when it has ended."""

import os
import sys
from collections.abc import Callable

from ..results import RunResult
from . import output

_SHOWN = 20


def print_findings(result: RunResult, fit: Callable[[str], str]) -> None:
    """Those of a hit were printed when it ran, so they show again only if they fail this run."""
    run_data = result.internal.run_data
    failing = run_data.failing_findings
    wanted = list(dict.fromkeys([*failing, *run_data.new_findings]))
    if not wanted:
        return
    colour = output.has_colour(sys.stderr)
    lines = [f"\n{fit(finding.render(colour=colour))}" for finding in wanted[:_SHOWN]]
    if len(wanted) > _SHOWN:
        lines.append(f"\n... and {len(wanted) - _SHOWN:,} more; `edgewise show last --all` lists every one")
    if os.environ.get("GITHUB_ACTIONS") == "true":
        from ..analysis.ci import github_annotations

        lines += github_annotations(wanted)
    output.write("\n".join(lines), "\n\n", stream=sys.stderr)
