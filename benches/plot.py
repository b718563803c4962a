"""Draws time against size from pytest-benchmark's JSON: `python benches/plot.py RESULTS.json OUT.svg`."""

import json
import math
import re
import sys
from pathlib import Path

WIDTH, HEIGHT, LEFT, RIGHT, TOP, BOTTOM = 720, 380, 70, 40, 44, 50
SIZES = {3: "1k", 4: "10k", 5: "100k", 6: "1M", 7: "10M"}
TIMES = {-3: "1 ms", -2: "10 ms", -1: "0.1 s", 0: "1 s", 1: "10 s", 2: "100 s"}


def x(size):
    return round(LEFT + (math.log10(size) - min(SIZES)) / (len(SIZES) - 1) * (WIDTH - LEFT - RIGHT), 1)


def y(seconds):
    return round(HEIGHT - BOTTOM - (math.log10(seconds) - min(TIMES)) / (len(TIMES) - 1) * (HEIGHT - TOP - BOTTOM), 1)


def text(at_x, at_y, words, anchor, colour="#555"):
    return f'<text x="{at_x}" y="{at_y}" text-anchor="{anchor}" fill="{colour}">{words}</text>'


def series(name, points, colour, offset):
    spots = [(x(size), y(points[size])) for size in sorted(points)]
    line = " ".join(f"{at_x},{at_y}" for at_x, at_y in spots)
    yield f'<polyline points="{line}" fill="none" stroke="{colour}" stroke-width="2"/>'
    yield from (f'<circle cx="{at_x}" cy="{at_y}" r="4" fill="{colour}"/>' for at_x, at_y in spots)
    yield text(spots[2][0] + offset, spots[2][1] + offset * 1.5, name, "start" if offset > 0 else "end", colour)


def main(results, out):
    ours, theirs = {}, {}
    for row in (case["extra_info"] for case in json.loads(Path(results).read_text())["benchmarks"]):
        if found := re.fullmatch(r"whole path, (`monorepo`, )?([\d,]+) nodes", row.get("work", "")):
            size = int(found[2].replace(",", ""))
            ours.setdefault(size, row["seconds"])
            theirs |= {size: row["peer_seconds"]} if found[1] else {}
    parts = [f'<rect width="{WIDTH}" height="{HEIGHT}" fill="#fff"/>']
    parts.append(text(LEFT, 24, "Read, validate, order and fingerprint a graph: time against nodes", "start", "#222"))
    for power, label in TIMES.items():
        parts.append(f'<path d="M{LEFT} {y(10**power)}H{WIDTH - RIGHT}" stroke="#ddd"/>')
        parts.append(text(LEFT - 10, y(10**power) + 4, label, "end"))
    parts += [text(x(10**power), HEIGHT - BOTTOM + 24, label, "middle") for power, label in SIZES.items()]
    parts += [*series("msgspec + rustworkx + blake3", theirs, "#b45309", -10), *series("Edgewise", ours, "#1d4ed8", 12)]
    opening = f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {HEIGHT}" style="font:14px sans-serif">'
    Path(out).write_text("\n".join([opening, *parts, "</svg>\n"]))


if __name__ == "__main__":
    main(*sys.argv[1:])
