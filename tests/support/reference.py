"""Writes the pages of docs/reference that come from the code. `make docs` runs it, and a test holds the pages to it."""

import argparse
import json
import textwrap
from collections import defaultdict
from pathlib import Path

from edgewise import _kernel, cli

FOLDER = Path(__file__).resolve().parents[2] / "docs/reference"
# An option that at least this many commands take is described once, for them all.
SHARED = 3


def page(title, source, *parts):
    return "\n\n".join([f"# {title}", f"<!-- Generated from {source} by `make docs`. -->", *parts]) + "\n"


def wrapped(text, indent=""):
    return textwrap.fill(text, 120, subsequent_indent=indent, break_on_hyphens=False)


def section(heading, items):
    return "\n\n".join(filter(None, [heading, "\n".join(wrapped(f"- {item}", "  ") for item in items)]))


def listed(names):
    return ", ".join(f"`{name}`" for name in names)


def key_line(name, about, words):
    is_news = words and f"`{words[-1]}`" not in about
    return f"`{name}`: {about} One of {listed(words)}." if is_news else f"`{name}`: {about}"


def forms_of(schema):
    return schema.get("anyOf", [schema])


def keys_of(schema, leave_out=()):
    """The keys of the mapping that a schema allows."""
    mapping = next(form for form in [schema, *forms_of(schema)] if "properties" in form)
    return [
        key_line(name, key["description"], forms_of(key)[0].get("enum"))
        for name, key in mapping["properties"].items()
        if name not in leave_out
    ]


def settings_sections():
    tables = _kernel.settings_keys()
    headers = {header.strip("[]").removesuffix(".NAME") for header, _ in tables}
    homes = defaultdict(list)
    for header, keys in tables:
        for name, about, words in keys:
            if header or name not in headers:
                homes[key_line(name, about, words)].append(f"`{header}`" if header else "the top level")
    groups = defaultdict(list)
    for line, places in homes.items():
        groups[", ".join(places)].append(line)
    return [section(f"In {places}:", lines) for places, lines in groups.items()]


def keys_page():
    schema = json.loads(_kernel.json_schema())
    top = schema["properties"]
    node = schema["definitions"]["node"]
    return page(
        "Keys",
        "the schema in rust/core",
        section("## A graph file", keys_of(schema)),
        section("### A node", keys_of(node)),
        section("### An entry of `needs`", keys_of(schema["definitions"]["edge"])),
        section("### `retry`", keys_of(node["properties"]["retry"])),
        section("### `service`", keys_of(node["properties"]["service"])),
        section("### A task, beside a node's keys", keys_of(schema["definitions"]["task"], node["properties"])),
        section("### A parameter", keys_of(top["params"]["additionalProperties"])),
        section("### A subgraph", keys_of(top["subgraphs"]["additionalProperties"])),
        "## The settings\n\nThey stand in `edgewise.config.toml`, beside the graph.",
        *settings_sections(),
    )


def placeholder(action):
    name = action.metavar or "|".join(action.choices or [action.dest.upper()])
    return f"{name}..." if action.nargs in ("*", "+") else name


def option_line(action):
    spelling = ", ".join(action.option_strings)
    if action.nargs != 0:
        spelling += f" {placeholder(action)}"
    return f"`{spelling}`: {action.help % vars(action)}"


def is_described(action):
    """`--help`, `--file` and the usual `--format` are explained by hand, with the command line's other habits."""
    is_usual_format = action.dest == "format" and list(action.choices) == ["text", "json"]
    is_habit = is_usual_format or not {"--help", "--file"}.isdisjoint(action.option_strings)
    return action.option_strings and action.help != argparse.SUPPRESS and not is_habit


def usage(name, actions):
    arguments = [action for action in actions if not action.option_strings]
    words = [f"[{placeholder(action)}]" if action.nargs in ("?", "*") else placeholder(action) for action in arguments]
    return " ".join([name, *words])


def options_page():
    actions = {name: cli.parser_for(name)._actions for name in cli.COMMANDS}  # noqa: SLF001
    options = {name: [option_line(action) for action in filter(is_described, actions[name])] for name in actions}
    takers = defaultdict(list)
    for name, lines in options.items():
        for line in lines:
            takers[line].append(name)
    shared = defaultdict(list)
    for line, names in takers.items():
        if len(names) >= SHARED:
            shared[listed(names)].append(line)
    commands = [
        section(
            f"**`{usage(name, actions[name])}`**: {summary}.",
            [line for line in options[name] if len(takers[line]) < SHARED],
        )
        for name, summary in cli.COMMANDS.items()
    ]
    return page(
        "Commands and their options",
        "the parsers in python/edgewise/cli",
        "[The command line](commands.md) explains the arguments, `-f` and `--format json`.",
        "## Commands",
        *commands,
        "## Shared options",
        *(section(wrapped(f"For {names}:"), lines) for names, lines in shared.items()),
    )


PAGES = {"findings.md": _kernel.findings_page, "keys.md": keys_page, "options.md": options_page}

if __name__ == "__main__":
    for name, write in PAGES.items():
        (FOLDER / name).write_text(write(), encoding="utf-8")
