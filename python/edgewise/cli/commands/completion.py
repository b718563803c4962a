"""It completes commands, options, node ids, tags and profiles.

examples:
  eval "$(edgewise completion bash)"      # in ~/.bashrc
  eval "$(edgewise completion zsh)"       # in ~/.zshrc, after compinit
  edgewise completion fish | source       # in ~/.config/fish/config.fish
"""

import argparse
import os
import shlex
from argparse import Namespace
from contextlib import suppress
from itertools import pairwise

from ... import reading
from ...errors import EdgewiseError
from ...settings import read_settings
from .. import COMMANDS, output, parser_for
from ..parser import Parser

# Candidates are read line by line and quoted, never expanded: an id may hold `$(...)`.
_SCRIPTS = {
    "bash": r"""_edgewise() {
  local line=${COMP_LINE:0:COMP_POINT} candidate
  # Bash replaces only what follows the word's last `:` or `=`, and that part is $2.
  local word=${line##*[[:space:]]}
  local kept=${word%"$2"}
  COMPREPLY=()
  while IFS= read -r candidate; do
    printf -v candidate %q "$candidate"
    COMPREPLY+=("${candidate#"$kept"}")
  done < <(edgewise completion bash --line "$line" 2>/dev/null)
}
complete -o default -F _edgewise edgewise""",
    "zsh": r"""_edgewise() {
  local -a candidates
  candidates=(${(f)"$(edgewise completion zsh --line "${words[1,CURRENT-1]} $PREFIX" 2>/dev/null)"})
  if (( $#candidates )); then compadd -a candidates; else _files; fi
}
compdef _edgewise edgewise""",
    "fish": r"""complete -c edgewise -a '(edgewise completion fish --line (commandline -cp) 2>/dev/null)'""",
}
_NODE_METAVARS = ("SELECTOR", "NODE", "ID[:TIMES]", "ID=CHOICE", "A", "B")


def configure(parser: Parser) -> None:
    parser.add_argument("shell", choices=sorted(_SCRIPTS))
    parser.add_argument("--line", help=argparse.SUPPRESS)
    parser.add_format()


def run(args: Namespace) -> int:
    if args.line is not None:
        output.lines(_complete(args.line))
    elif args.format == "json":
        output.json({"script": _SCRIPTS[args.shell]})
    else:
        print(_SCRIPTS[args.shell])
    return 0


def _complete(line: str) -> list[str]:
    """The candidates for the last word. With none, the shell offers files."""
    for closing in ("", "'", '"'):
        # The mark makes a last word even of nothing.
        with suppress(ValueError, OSError, EdgewiseError):
            *before, last = shlex.split(f"{line}_{closing}")
            return [
                word for word in _candidates(before[1:], last[:-1]) if word.startswith(last[:-1]) and word.isprintable()
            ]
    return []


def _candidates(before: list[str], start: str) -> list[str]:
    if not before or before[0] not in COMMANDS:
        return [] if before else [*COMMANDS]
    actions = [action for action in parser_for(before[0])._actions if action.help != argparse.SUPPRESS]
    wanted = next((action for action in actions if before[-1] in action.option_strings and action.nargs != 0), None)
    if wanted is None and start.startswith("-"):
        return [option for action in actions for option in action.option_strings]
    wanted = wanted or next((action for action in actions if not action.option_strings), None)
    if wanted is None or wanted.choices:
        return [*(wanted.choices or ())] if wanted else []
    if wanted.metavar not in _NODE_METAVARS and wanted.dest not in ("profile", "param"):
        return []
    given = {option: os.path.expanduser(value) for option, value in pairwise(before)}
    draft = reading.read(given.get("-f", given.get("--file")))
    if wanted.dest == "profile":
        return read_settings(draft._origin.root, given.get("--config")).profile_names()
    if wanted.dest == "param":
        return [f"{name}=" for name in draft.params]
    tags = {f"tag:{tag}" for node in draft._nodes.having("tags") for tag in draft._nodes.texts(node, "tags")}
    return [*draft, *sorted(tags)]
