"""It prints an address that holds this launch's token, and serves until Ctrl-C. Every answer is a simulation, and
without --execute nothing runs. Each answer reads the graph again.

examples:
  edgewise view
  edgewise view .github/workflows/ci.yml
  edgewise view --execute --workers 2
"""

import io
import os
import shutil
import sys
from argparse import Namespace
from collections.abc import Mapping
from contextlib import chdir, redirect_stderr
from tempfile import NamedTemporaryFile, TemporaryDirectory

from ...plan import Plan
from ...report.server import View
from .. import graphs, output, plans
from ..parser import Parser
from .simulate import surroundings


def configure(parser: Parser) -> None:
    graphs.add_graph_argument(parser)
    graphs.add_selectors(parser, as_option=True)
    plans.add_planning_options(parser)
    plans.add_failure_options(parser)
    parser.add_argument(
        "--execute", action="store_true", help="really call the `call` nodes that are no effect, and offer parameters"
    )
    parser.add_argument("--port", type=int, default=0, metavar="N", help="the port on 127.0.0.1 (default: a free one)")
    parser.add_argument("--title", metavar="TEXT", help="the heading (default: the graph's file or folder)")
    parser.add_format()


def _is_pipe(path: str) -> bool:
    return os.path.exists(path) and not os.path.isfile(path) and not os.path.isdir(path)


def _readable_again(path: str, scratch: str) -> str:
    """A pipe, such as the shell's `<(...)`, can be read only once. Its content is kept in a file."""
    if not _is_pipe(path):
        return path
    with open(path, "rb") as pipe, NamedTemporaryFile(dir=scratch, delete=False) as copy:
        shutil.copyfileobj(pipe, copy)
    return copy.name


class _Planner:
    """Makes the plan anew for each answer, from the same folder and the same standard input as the first time."""

    def __init__(self, args: Namespace) -> None:
        self._args = args
        self._folder = os.getcwd()
        self._input = sys.stdin.buffer.read() if "-" in (args.graph, args.file, *(args.files or ())) else b""

    def plan(self, values: Mapping[str, str]) -> Plan:
        params = [*self._args.param, *(f"{name}={value}" for name, value in values.items())]
        real_input = sys.stdin
        sys.stdin = io.TextIOWrapper(io.BytesIO(self._input))
        try:
            with chdir(self._folder):
                return plans.make_plan(Namespace(**{**vars(self._args), "param": params}), is_model=True)
        finally:
            sys.stdin = real_input

    def plan_quietly(self, values: Mapping[str, str]) -> Plan:
        """The first plan has printed the notes and warnings."""
        with redirect_stderr(io.StringIO()):
            return self.plan(values)


def run(args: Namespace) -> int:
    with TemporaryDirectory(prefix="edgewise-") as scratch:
        args.timings = [_readable_again(source, scratch) for source in args.timings]
        args.config = args.config and _readable_again(args.config, scratch)
        _serve(args)
    return 0


def _serve(args: Namespace) -> None:
    planner = _Planner(args)
    first = planner.plan({})
    # A copy of a graph would have another root and another name, so one from a named pipe is planned only once.
    source = first if _is_pipe(args.graph or args.file or "") else planner.plan_quietly
    options = {key: getattr(args, key) for key in ("execute", "fail_fast", "deadline", "title", "port")}
    with View(source, config=args.config and os.path.abspath(args.config), **options) as view:
        if args.format == "json":
            output.json({"url": view.url})
        else:
            print(view.url)
        sys.stdout.flush()
        print("Open this address in a browser. Ctrl-C ends the view.", file=sys.stderr)
        with surroundings(first.graph, args):
            view.wait()
