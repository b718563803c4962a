"""Prints the changes, and edits nothing. Name the profile of the host that the load edges were written for.

example:
  edgewise migrate --profile laptop
"""

import os
from argparse import Namespace

from ..._kernel import quote
from ...analysis.migrate import Edit, Migration, migrate
from ...settings import SETTINGS_FILE, read_settings
from .. import graphs, output, plans
from ..output import bare, counted, printable
from ..parser import Parser
from ..pipeline_edits import PipelineEdits

_SHOWN = 200


def configure(parser: Parser) -> None:
    graphs.add_graph_argument(parser)
    plans.add_profile_options(parser)
    plans.add_timings_option(parser)
    parser.add_argument("--all", action="store_true", help=f"show more than the first {_SHOWN} changes")
    parser.add_format()


def run(args: Namespace) -> int:
    draft = graphs.read_draft(args)
    root = draft.internal.origin.root
    found = migrate(draft, plans.read_profile(args, root), timings=plans.read_timings(args, draft))
    file = args.config or os.path.relpath(os.path.join(root, SETTINGS_FILE))
    line = read_settings(root, args.config).profile_line(found.profile.name)
    pipeline = PipelineEdits.of(draft, found)
    edits = list(pipeline or ((change, _edit(change)) for change in found.changes))
    if args.format == "json":
        worded = [{"file": change.file, "line": change.line, "text": text} for change, text in edits]
        output.json({**found.to_dict(), "edits": worded, "settings": {"file": file, "line": line}})
    elif not edits:
        print("there is no load edge to migrate")
    else:
        shown = edits if args.all else edits[:_SHOWN]
        output.lines(printable(f"{change.file}:{change.line}: {text}") for change, text in shown)
        if len(shown) < len(edits):
            print(f"... and {len(edits) - len(shown):,} more; --all shows them")
        rest = pipeline.notes() if pipeline else _pools(found, file, line)
        large = "a large host, without the groups" if pipeline else "a large host"
        output.lines(map(printable, [*rest, "", *_checks(found, large)]))
        if draft.imported and not pipeline:
            output.note("this file has no place for `resources`: set the same limit on the runners of that host")
    return 0 if found.is_no_more_loaded else 1


def _edit(change: Edit) -> str:
    node = quote(change.node)
    dependency = change.dependency or ""
    if change.action == "remove_edge":
        return f"remove the load edge by which {node} needs {quote(dependency)}"
    if change.action == "add_resource":
        return f"add `{change.pool}: {change.amount}` to the `resources` of {node}"
    found = "; ".join(f"{each.kind}: {each.detail}" for each in change.evidence[:1])
    if change.action == "change_intent":
        return (
            f"make the edge by which {node} needs {quote(dependency)} a correctness edge ({found or 'data crosses it'})"
        )
    terms = [f"intent: {change.intent}"] if change.intent != "correctness" else []
    terms += [f"when: [{', '.join(map(bare, change.when))}]"] if change.when else []
    terms += ["precondition: true"] if change.precondition else []
    entry = f"{{node: {bare(dependency)}, {', '.join(terms)}}}" if terms else bare(dependency)
    way = f"through {quote(change.through)}" if change.through else "by load edges"
    return f"add `{entry}` to the `needs` of {node}: it was only implied {way} ({found or 'no evidence either way'})"


def _pools(found: Migration, file: str, line: int | None) -> list[str]:
    if not found.pools:
        return []
    row = f"[profiles.{bare(found.profile.name)}]"
    where = f"{file}:{line}" if line else file
    sizes = ", ".join(f"{pool.name} = {pool.capacity}" for pool in found.pools)
    if len(found.profile.pools) > len(found.pools):
        return [f"{where}: add `{sizes}` to the `pools` of {row}"]
    return [f"{where}: add `pools = {{ {sizes} }}` to {row}" + ("" if line else ", a new table")]


def _checks(found: Migration, large: str) -> list[str]:
    def length(figure: float) -> str:
        return output.duration(figure) if found.unit == "seconds" else counted(round(figure), "step")

    host = f"profile {found.profile.name}, {counted(found.workers, 'worker')}"
    verdict = "no more loaded" if found.is_no_more_loaded else "MORE LOADED"
    gain = f"saves {length(found.saved)}" if found.saved >= 0 else f"loses {length(-found.saved)}"
    rows = [
        ("simulated", "before", "after", ""),
        (f"{host}: most rationed nodes at once", *map(str, found.peak), verdict),
        (f"{host}: the run", *map(length, found.rationed), ""),
        (f"{large}: the run", *map(length, found.large), gain),
    ]
    steps = ["No durations are known, so each node counts as one step."] if found.unit == "steps" else []
    return [*output.table(rows), *steps, "Nothing was edited."]
