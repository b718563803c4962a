"""It completes commands, options, node ids, tags and profiles.

examples:
  eval "$(edgewise completion bash)"      # in ~/.bashrc
  eval "$(edgewise completion zsh)"       # in ~/.zshrc, after compinit
  edgewise completion fish | source       # in ~/.config/fish/config.fish
"""

import argparse
import os
import re
import shlex
from argparse import Namespace
from contextlib import suppress
from itertools import pairwise

from ... import reading
from ...errors import EdgewiseError, UsageError
from ...settings import read_settings
from .. import COMMANDS, output, parser_for
from ..parser import Parser

# Candidates are read line by line and quoted, never expanded: an id may hold `$(...)`.
_SCRIPTS = {
    "bash": r"""_edgewise() {
  local candidate
  COMPREPLY=()
  while IFS= read -r candidate; do
    COMPREPLY+=("$candidate")
  done < <(edgewise completion bash --line="${COMP_LINE:0:COMP_POINT}" --replaced="$2" 2>/dev/null)
  if [[ ${COMPREPLY[0]-} == *= ]]; then compopt -o nospace 2>/dev/null; fi
}
complete -o default -F _edgewise edgewise""",
    "zsh": r"""_edgewise() {
  local -a candidates
  candidates=(${(f)"$(edgewise completion zsh --line="${words[1,CURRENT-1]} $QIPREFIX$PREFIX" 2>/dev/null)"})
  if (( $#candidates )); then compadd -a candidates; else _files; fi
}
compdef _edgewise edgewise""",
    "fish": r"""function _edgewise
  set -l candidates (edgewise completion fish --line=(commandline -cp) 2>/dev/null)
  if set -q candidates[1]; printf '%s\n' $candidates; else; __fish_complete_path (commandline -ct); end
end
complete -c edgewise -f -a '(_edgewise)'""",
}
_NODE_METAVARS = ("SELECTOR", "NODE", "ID[:TIMES]", "ID=CHOICE", "A", "B")


def configure(parser: Parser) -> None:
    parser.add_argument("shell", choices=sorted(_SCRIPTS))
    parser.add_argument("--line", help=argparse.SUPPRESS)
    parser.add_argument("--replaced", help=argparse.SUPPRESS)
    parser.add_format()


def run(args: Namespace) -> int:
    if args.line is not None:
        output.lines(_complete(args.line, args.replaced))
    elif args.format == "json":
        output.json({"script": _SCRIPTS[args.shell]})
    else:
        print(_SCRIPTS[args.shell])
    return 0


def _words(line: str) -> tuple[list[str], str]:
    """The words, of which the last may be empty, and the quote that it leaves open."""
    for closing in ("", "'", '"'):
        with suppress(ValueError):
            # The mark makes a last word even of nothing.
            *before, last = shlex.split(f"{line}_{closing}")
            return [*before, last[:-1]], closing
    raise UsageError("the line can't be split into words")


def _complete(line: str, replaced: str | None) -> list[str]:
    """The candidates for the last word. With none, the shell offers files.

    Bash quotes nothing itself, and replaces only the end of the word: what follows a `:`, a `=` or an open quote.
    """
    (*before, last), quote = _words(line)
    try:
        found = [word for word in _candidates(before[1:], last) if word.startswith(last) and word.isprintable()]
    except (OSError, EdgewiseError):
        return []
    if replaced is None:
        return found
    kept = len(_words(line.removesuffix(replaced))[0][-1])
    return [_quoted(word[kept:], quote) for word in found]


def _quoted(text: str, quote: str) -> str:
    """The text as it must be typed inside that quote, which is open before and after it."""
    if quote == "'":
        return text.replace("'", "'\\''")
    if quote == '"':
        # Inside double quotes, nothing but single ones keeps `!` from the history.
        return re.sub(r'([\\$`"])', r"\\\1", text).replace("!", "\"'!'\"")
    return re.sub(r"([^\w/.:=,+@%-])", r"\\\1", text)


def _candidates(before: list[str], start: str) -> list[str]:
    if not before or before[0] not in COMMANDS:
        return [] if before else [*COMMANDS]
    every_action = parser_for(before[0])._actions  # noqa: SLF001
    actions = [action for action in every_action if action.help != argparse.SUPPRESS]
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
        return read_settings(draft.internal.origin.root, given.get("--config")).profile_names()
    if wanted.dest == "param":
        return [f"{name}=" for name in draft.params]
    tags = {
        f"tag:{tag}" for node in draft.internal.nodes.having("tags") for tag in draft.internal.nodes.texts(node, "tags")
    }
    return [*draft, *sorted(tags)]
