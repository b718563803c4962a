"""OLD and NEW are each a file, a folder, a git ref, or REF:PATH. A ref stands for the graph as that commit holds it,
and -f, or else the other side, says which graph. Without NEW, the working tree's graph is compared.

examples:
  edgewise diff old.yaml edgewise.yaml
  edgewise diff origin/main --format markdown
  edgewise diff v1.0 HEAD -f Cargo.lock
"""

import os
import sys
from argparse import Namespace

from ... import _kernel
from ...analysis.changes import diff
from ...errors import UsageError
from ...graph import Draft
from .. import graphs, output
from ..parser import Parser


def configure(parser: Parser) -> None:
    parser.is_intermixed = True
    parser.add_argument("old", metavar="OLD", help="the graph before")
    parser.add_argument("new", nargs="?", metavar="NEW", help="the graph after (default: the working tree's)")
    graphs.add_graph_option(parser)
    parser.add_format("markdown")


def _is_path(given: str | None, args: Namespace) -> bool:
    # A branch may be called like a folder, as `docs` often is. With -f, it can only be the branch.
    return given is None or given == "-" or (os.path.exists(given) and not (args.file and os.path.isdir(given)))


def _at_ref(given: str, path: str | None, args: Namespace) -> Draft | None:
    """Nothing if the commit lacks the graph, and the user did not name it there."""
    from ...analysis import history

    ref, _, inside = given.partition(":")
    folder = os.curdir if inside or not path else path if os.path.isdir(path) else os.path.dirname(path) or os.curdir
    try:
        history.commit_of(top := history.top_of(folder if os.path.isdir(folder) else os.curdir), ref)
    except UsageError as error:
        raise UsageError(f"there is no file {_kernel.quote(given)}, and {error}") from None
    if inside:
        path = inside if inside.startswith(("./", "../")) else os.path.join(top, inside)
    params = graphs.assignments(args.param, "--param")
    try:
        draft = history.read_at(
            ref, path, params=params, format=args.source, implicit_nodes=args.implicit_nodes, config=args.config
        )
    except history.NotInCommit as error:
        if inside:
            raise
        output.note(f"{error}, so its graph counts as empty")
        return None
    return graphs.narrowed(draft, args)


def _side(given: str | None, other: str | None, args: Namespace) -> Draft | None:
    if given is None or _is_path(given, args):
        return graphs.read_sound_draft(Namespace(**vars(args) | {"file": given or args.file}))
    return _at_ref(given, args.file or (other if other != "-" and _is_path(other, args) else None), args)


def run(args: Namespace) -> int:
    if args.old == args.new == "-":
        raise UsageError("standard input can hold only one of the two graphs")
    old, new = _side(args.old, args.new, args), _side(args.new, args.old, args)
    if old is None and new is None:
        raise UsageError("neither commit holds the graph")
    found = diff(old or Draft.from_mapping({}), new or Draft.from_mapping({}))
    if args.format == "json":
        output.json(found.to_dict())
    else:
        sys.stdout.write(found.to_markdown() if args.format == "markdown" else found.to_text())
    return 0
