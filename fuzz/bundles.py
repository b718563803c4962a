"""Fuzzes all that reads a bundle, with atheris. Nothing in a bundle is run. `fuzz/run bundles` starts this.

An input's first byte chooses a member of the fixture, and the rest replaces it. Digests and seals are then made to fit
again, so that the change reaches the parsers behind them. One more choice stands for the archive's own bytes.
"""

import io
import json
import random
import sys
import zipfile
from contextlib import redirect_stderr, redirect_stdout, suppress
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["edgewise", "zipfile"]):
    import edgewise as ew
    from edgewise import _kernel
    from edgewise.cli import main
    from edgewise.records import layout

FIXTURE = Path(__file__).resolve().parent.parent / "tests/cache/fixtures/bundle-1.zip"
with zipfile.ZipFile(FIXTURE) as fixture:
    MEMBERS = {name: fixture.read(name) for name in fixture.namelist()}
MEMBERS |= {"record/values.json": b'{"0": [1]}', "record/reasons.jsonl": b'[0,[["new","","why"]]]\n'}
NAMES = [name for name, data in MEMBERS.items() if len(data) < 4096]
ODD = [None, True, -1, 0, 3, 2**32, 2**64, 0.5, 1e308, float("nan"), "", "../x", "\ud800", [], [[]], {}, {"": {}}]


def archive(name, content):
    members = {**MEMBERS, name: content}
    if name.startswith("blobs/"):
        old, new = name.removeprefix("blobs/"), _kernel.digest_bytes(content)
        members[f"blobs/{new}"] = members.pop(name)
        members["record/receipts"] = members["record/receipts"].replace(bytes.fromhex(old), bytes.fromhex(new))
        members["bundle.json"] = members["bundle.json"].replace(old.encode(), new.encode())
    for index, skipped in (("record/run.json", "run.json"), ("bundle.json", None)):
        with suppress(ValueError, TypeError, RecursionError):
            header = json.loads(members[index])
            files = {key[7:]: _kernel.digest_bytes(data) for key, data in members.items() if key.startswith("record/")}
            files.pop(skipped, None)
            members[index] = layout.sealed(header if index == name else {**header, "files": files})
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as out:
        for member, data in members.items():
            out.writestr(member, data)
    return packed.getvalue()


def with_odd_value(value, chance):
    if not value or not isinstance(value, list | dict) or chance.random() < 0.1:
        return chance.choice(ODD)
    key = chance.choice(list(value) if isinstance(value, dict) else range(len(value)))
    if chance.random() < 0.1:
        del value[key]
    else:
        value[key] = with_odd_value(value[key], chance)
    return value


def mutate(data, most, seed):
    """Changed bytes seldom leave JSON whole, so half the changes are to its values."""
    chance = random.Random(seed)
    if chance.random() < 0.5:
        with suppress(ValueError, RecursionError):
            return (data[:1] + json.dumps(with_odd_value(json.loads(data[1:]), chance)).encode() + b"\n")[:most]
    return data[:1] + atheris.Mutate(data[1:], most - 1)


def read(data):
    choice = data[0] % (len(NAMES) + 1) if data else len(NAMES)
    Path("run.zip").write_bytes(archive(NAMES[choice], data[1:]) if choice < len(NAMES) else data[1:])
    with suppress(ew.EdgewiseError):
        ew.open_run("run.zip").timings()
    shows = [["show", "run.zip", *node, "--format", format] for node in ([], [NODE]) for format in ("text", "json")]
    with open("out", "w") as out, redirect_stdout(out), redirect_stderr(out):
        statuses = list(map(main, [["verify", "run.zip"], *shows, ["report", "run.zip", "--output", "page.html"]]))
    assert set(statuses) <= {0, 1, 2}
    return statuses


with atheris.instrument_imports(include=["edgewise"]):
    NODE = next(iter(ew.open_run(FIXTURE).graph))
    # This imports the rest, and shows that a resealed bundle gets past the checks.
    assert set(read(b"\0" + MEMBERS[NAMES[0]])) == {0}
for number, seed in enumerate([*map(MEMBERS.get, NAMES), FIXTURE.read_bytes()]):
    Path(sys.argv[-1], f"seed-{number}").write_bytes(bytes([number]) + seed)
atheris.Setup(sys.argv, lambda data: read(data) and None, custom_mutator=mutate)
atheris.Fuzz()
