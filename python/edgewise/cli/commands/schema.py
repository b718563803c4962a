"""With it, an editor completes and explains keys. For YAML, start the graph with this comment:
  # yaml-language-server: $schema=edgewise.schema.json

example:
  edgewise schema > edgewise.schema.json
"""

import sys
from argparse import Namespace

from ... import _kernel
from ..parser import Parser


def configure(parser: Parser) -> None:
    parser.add_format()


def run(args: Namespace) -> int:
    sys.stdout.write(_kernel.json_schema())
    return 0
