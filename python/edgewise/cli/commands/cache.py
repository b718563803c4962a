"""`gc` drops the results and records that were used longest ago, and is safe beside a run. Files that were moved
aside are yours: only `clear-aside` deletes them. What a failed attempt wrote stays until its node succeeds.

examples:
  edgewise cache
  edgewise cache gc --max-size 2GiB
  edgewise cache gc --max-age 30d
  edgewise cache clear-aside
"""

from argparse import Namespace

from ...errors import UsageError
from ...profile import Profile
from ...records.upkeep import Cache
from ...state import find_root
from .. import output, records
from ..output import counted, printable
from ..parser import Parser
from ..records import size


def configure(parser: Parser) -> None:
    parser.add_argument(
        "action", nargs="?", choices=["size", "gc", "clear-aside"], default="size", help="(default: size)"
    )
    parser.add_argument("--max-size", metavar="SIZE", help="for gc: what the store, and the records, may each take")
    parser.add_argument("--max-age", metavar="DURATION", help="for gc: how long ago a result may have been used")
    parser.add_argument("--profile", metavar="NAME", help="this host's row of the settings")
    parser.add_argument("--config", metavar="FILE", help="the settings (default: edgewise.config.toml in the root)")
    records.add_root_option(parser)


def run(args: Namespace) -> int:
    if args.action != "gc" and (args.max_size or args.max_age):
        raise UsageError("--max-size and --max-age belong to `edgewise cache gc`")
    root = find_root(args.file)
    cache = Cache(root, Profile.load(args.profile, root=root, config=args.config))
    before = usage = cache.usage()
    if args.action == "gc":
        usage = cache.gc(max_size=args.max_size, max_age=args.max_age)
    elif args.action == "clear-aside":
        cache.clear_aside()
        usage = cache.usage()
    totals = [each.size + each.records_size + sum(each.aside.values()) for each in (before, usage)]
    freed = max(totals[0] - totals[1], 0)
    if args.format == "json":
        output.json({**usage.to_dict(), "freed": freed})
        return 0
    folder = printable(usage.folder)
    rows = [
        *([] if args.action == "size" else [("freed", size(freed))]),
        (
            "store",
            f"{size(usage.size)} of {size(usage.limit)}, {counted(usage.results, 'result')}, in {folder}",
        ),
        ("records", f"{size(usage.records_size)}, {counted(usage.records, 'run')}"),
    ]
    for title, files in (("aside", usage.aside), ("failed", usage.failed)):
        rows.append((title, f"{size(sum(files.values()))}, {counted(len(files), 'file')}"))
        rows += (("", printable(path)) for path in list(files)[: output.SHOWN])
        if len(files) > output.SHOWN:
            rows.append(("", "... --format json lists them all"))
    output.lines(output.table(rows))
    return 0
