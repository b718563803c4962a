"""The options by which a command says what has changed."""

from __future__ import annotations

import codecs
import os
import shlex
import sys

from .. import _kernel
from ..errors import InvalidGraph, UsageError
from ..reading import read
from ..settings import SETTINGS_FILE, read_settings
from . import output
from .toml_lines import toml_list, toml_text

TYPE_CHECKING = False
if TYPE_CHECKING:
    from argparse import Namespace

    from ..analysis.affected import Affected
    from ..graph import Draft, Graph
    from .parser import Parser

_NAMED = 5


def add_options(parser: Parser) -> None:
    parser.add_argument("--since", metavar="REF", help="what has changed since the merge base with this git ref")
    parser.add_argument(
        "--files",
        nargs="*",
        action="extend",
        metavar="PATH",
        help="changed files or folders; - reads them from standard input",
    )
    parser.add_argument(
        "--ignore", action="append", default=[], metavar="GLOB", help="adds to `ignore` in the settings"
    )
    parser.add_argument(
        "--unowned",
        choices=["affect", "ignore", "error"],
        help="what a changed file that no node owns does (default: affect)",
    )


def find(structure: Draft | Graph, args: Namespace, *, observed: bool = True) -> Affected:
    files = args.files
    if files and "-" in files:
        text = _decoded(sys.stdin.buffer.read())
        files = [*(file for file in files if file != "-"), *_listed(text)]
    found = structure.affected(
        since=args.since, files=files, unowned=args.unowned, ignore=args.ignore, config=args.config, observed=observed
    )
    for selector in found.unknown_owners:
        output.note(f"{_kernel.quote(selector)} under `[affected.owners]` matches no node, so its row owns nothing")
    if unowned := found.unowned:
        outcome = "they affect every node" if found.policy == "affect" else "they affect nothing"
        output.note(f"changed files that no node owns: {_some(unowned)}; {outcome}")
        if found.policy == "affect":
            _advise(found, structure, args.config)
    if outside := [file for file in found.files if file.startswith("../")]:
        counted = "count only as members, dependencies or a package manager's settings"
        output.note(f"changed files outside the graph's folder {counted}: {_some(outside)}")
    return found


def _advise(found: Affected, structure: Draft | Graph, config: str | None) -> None:
    """Prints lines for the settings. The `ignore` line is whole, so that it can take the place of one that is there."""
    root = structure.internal.origin.root
    file = config or os.path.relpath(os.path.join(root, SETTINGS_FILE))
    patterns = found.unowned_patterns
    harmless = patterns
    lines = []
    for workspace in [] if structure.internal.imported else _workspaces_at(root):
        spare = _spare_in(workspace, harmless, found.unowned, config)
        if spare != harmless:
            option = f"-f {shlex.quote(os.path.relpath(workspace))}"
            lines.append(f"  The workspace here has some of them. To ask about its members, add `{option}`.")
        harmless = spare
    if harmless:
        ignored = read_settings(root, config).affected_ignore
        verb = "replace `ignore` in" if ignored else "add this to"
        lines += [f"  If no node reads them, {verb} {file}:", "    [affected]"]
        folders = tuple(f"{pattern}/" for pattern in harmless)
        kept = [pattern for pattern in ignored if not pattern.startswith(folders)]
        lines += [f"    {line}" for line in toml_list("ignore", sorted({*kept, *harmless}))]
    lines.append("  Or name the nodes that do:" if harmless else f"  Name the nodes that read them in {file}:")
    lines.append("    [affected.owners]")
    lines += [f'    {toml_text(pattern)} = ["NODE"]' for pattern in patterns[:_NAMED]]
    sys.stderr.writelines(f"{output.printable(line)}\n" for line in lines)


def _workspaces_at(root: str) -> list[str]:
    """Those that share their settings with a graph file in this folder."""
    paths = [path for path, _ in _kernel.discover(root, True)]
    return [path for path in paths if os.path.samefile(os.path.dirname(path) or os.curdir, root)]


def _spare_in(workspace: str, patterns: list[str], files: list[str], config: str | None) -> list[str]:
    """The patterns that `ignore` can take without hiding a change from the workspace's members."""
    paths = [os.path.join(os.path.dirname(workspace), file) for file in files]
    try:
        spare = read(workspace, config=config).affected(files=paths, unowned="affect", config=config).unowned_patterns
    except (InvalidGraph, UsageError):
        return []
    folders = tuple(f"{pattern}/" for pattern in spare)
    return [pattern for pattern in patterns if f"{pattern}/".startswith(folders)]


def _decoded(data: bytes) -> str:
    """Without a byte-order mark, names are the bytes that the file system has, which need not be text."""
    if data.startswith((codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        try:
            return _kernel.decode(data)
        except ValueError as error:
            raise UsageError(f"the list of files can't be read: {error}") from None
    if b"\0\n\0" in data or b"\0/\0" in data:
        raise UsageError("the list of files seems to be UTF-16; give it a byte-order mark, or write it as UTF-8")
    return os.fsdecode(data)


def _listed(text: str) -> list[str]:
    """Names as `git diff --name-only` prints them, with or without `-z`."""
    if "\0" in text:
        return [name for name in text.split("\0") if name]
    return [_unquoted(line) for line in text.replace("\r\n", "\n").split("\n") if line]


def _unquoted(name: str) -> str:
    """Git writes a name that is not ASCII as C would."""
    if len(name) < 2 or name[0] != '"' or name[-1] != '"':
        return name
    try:
        return os.fsdecode(os.fsencode(name[1:-1]).decode("unicode_escape").encode("latin-1"))
    except UnicodeError:
        return name


def _some(files: list[str]) -> str:
    more = f" and {len(files) - _NAMED:,} more" if len(files) > _NAMED else ""
    return ", ".join(map(_kernel.quote, files[:_NAMED])) + more
