"""Reads the names and durations in one file, before any is matched to a node."""

from __future__ import annotations

import csv
import io
import json
import re
from collections.abc import Iterator
from datetime import datetime
from typing import Any, NamedTuple

from .. import _kernel
from ..errors import UsageError

_RAN = ("success", "failure", "timed_out")
_DID_NOT_RUN = ("", "skipped", "cancelled", "neutral", "stale", "action_required", "startup_failure")
_NAMES = ("id", "node", "job", "name", "task")
_LENGTHS = ("duration", "time", "estimate", "elapsed")
_UNITS = {"s": 1.0, "sec": 1.0, "secs": 1.0, "seconds": 1.0, "ms": 1e-3, "milliseconds": 1e-3}
_UNITS |= {"min": 60.0, "mins": 60.0, "minutes": 60.0, "hours": 3600.0}
_NUMBER = re.compile(r"\+?(\d+\.?\d*|\.\d+)([eE][-+]?\d{1,2})?")
_DECIMAL_COMMA = re.compile(r"\d+,(\d{1,2}|\d{4,})|0,\d+")
# `1.250` or `1.250,5`, as written where the comma is the decimal mark.
_THOUSANDS_POINT = re.compile(r"[1-9]\d{0,2}(\.\d{3})+(,\d+)?")
_BLANKS = re.compile(r"\s*")
_CLOCK = re.compile(r"(\d+):([0-5]\d):([0-5]\d(?:\.\d+)?)")


class Sample(NamedTuple):
    """`seconds` is `None` for a job that did not run to its end, and `has_failed` where the outcome is not known."""

    name: str
    seconds: float | None
    start: float | None = None
    has_failed: bool | None = None
    failure_rate: float | None = None


def read_samples(path: str) -> list[Sample]:
    with open(path, "rb") as file:
        data = file.read()
    try:
        text = _kernel.decode(data)
        return list(_jobs(text) if re.match(r"\s*(\{|\[\s*[{\]])", text) else _rows(text))
    except (ValueError, csv.Error, RecursionError) as error:
        raise UsageError(f"{path}: {error}") from None


def _documents(text: str) -> Iterator[Any]:
    """`gh api --paginate` prints one page after another, and `--jq '.jobs[]'` one job after another."""
    decoder = json.JSONDecoder()
    at = 0
    while (blanks := _BLANKS.match(text, at)) and blanks.end() < len(text):
        document, at = decoder.raw_decode(text, blanks.end())
        yield document


def _jobs_in(document: Any) -> list[Any]:
    """A document is a run or a page, a job, or a list of either."""
    jobs = []
    for part in document if isinstance(document, list) else [document]:
        if isinstance(part, dict) and isinstance(part.get("jobs"), list):
            jobs += part["jobs"]
        elif part is not document or (isinstance(part, dict) and part.keys() & {"completedAt", "completed_at"}):
            jobs.append(part)
        else:
            raise ValueError("there is no list of `jobs`; save what `gh run view --json jobs` prints")
    return jobs


def _jobs(text: str) -> Iterator[Sample]:
    """`gh run view --json jobs` writes its keys in camel case, and the REST API with underscores."""
    jobs = [job for document in _documents(text) for job in _jobs_in(document)]
    for number, job in enumerate(jobs, 1):
        if not isinstance(job, dict) or not isinstance(name := job.get("name"), str):
            raise ValueError(f"job {number} has no `name`")
        start = _instant(job, "startedAt", "started_at")
        end = _instant(job, "completedAt", "completed_at")
        conclusion = str(job.get("conclusion", "success") or "").strip().lower()
        if conclusion not in (*_RAN, *_DID_NOT_RUN):
            raise ValueError(f"the job {_kernel.quote(name)} has the unknown conclusion {_kernel.quote(conclusion)}")
        if conclusion in _RAN and start is not None and end is not None:
            yield Sample(name.strip(), max(end - start, 0), start, conclusion != "success")
        else:
            yield Sample(name.strip(), None)


def _instant(job: dict[str, Any], key: str, other: str) -> float | None:
    if key not in job and other not in job:
        raise ValueError(f"the job {_kernel.quote(job['name'])} has no `{key}`")
    if not (text := job.get(key) or job.get(other)):
        return None
    try:
        instant = datetime.fromisoformat(text)
    except (TypeError, ValueError):
        raise ValueError(f"`{key}` of {_kernel.quote(job['name'])} is no ISO 8601 time: {text!r}") from None
    # What has not happened yet is dated to the year 1.
    return instant.timestamp() if instant.year > 1970 else None


class _Columns(NamedTuple):
    name: int = 0
    length: int = 1
    unit: float = 1.0
    failure_rate: int | None = None
    width: int = 2


def _header(cells: list[str]) -> _Columns | None:
    words = [re.findall("[a-z]+", cell.lower()) for cell in cells]
    names = [at for known in _NAMES for at, own in enumerate(words) if known in own and set(own) <= set(_NAMES)]
    lengths = [
        (at, next((_UNITS[word] for word in own if word in _UNITS), 1.0))
        for at, own in enumerate(words)
        if own and set(own) <= {*_LENGTHS, *_UNITS, "in"} and not re.search(r"\d", cells[at])
    ]
    if not names or not lengths:
        return None
    if len(lengths) > 1:
        raise ValueError(
            f"both {' and '.join(_kernel.quote(cells[at]) for at, _ in lengths[:2])} could be the duration"
        )
    rate = words.index(["failure", "rate"]) if ["failure", "rate"] in words else None
    return _Columns(names[0], *lengths[0], rate, len(cells))


def _separator(text: str) -> str:
    """The mark that splits the most lines."""
    lines = text.splitlines()[:200]
    # Names and decimals hold commas far more often than the other two, which so win a tie.
    return max("\t;,", key=lambda mark: sum(mark in line for line in lines))


def _table(text: str, separator: str) -> list[tuple[int, list[str]]]:
    """Each row that holds anything, with its line."""
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
    rows = ((reader.line_num, [cell.strip() for cell in cells]) for cells in reader)
    return [(line, cells) for line, cells in rows if any(cells)]


def _rows(text: str) -> Iterator[Sample]:
    separator = _separator(text)
    rows = _table(text, separator)
    columns = _Columns()
    # A title may stand above the header, and has no second column.
    first = next((at for at, (_, cells) in enumerate(rows) if sum(map(bool, cells)) > 1), 0)
    for at, (_, cells) in enumerate(rows[first : first + 10], first):
        if header := _header(cells):
            columns = header
            rows = rows[at + 1 :]
            break
    numbers = [cell.rstrip("% ") for _, cells in rows for at, cell in enumerate(cells) if at != columns.name]
    decimal_mark = _decimal_mark(numbers, separator)
    for line, cells in rows:
        try:
            if any(cells[columns.width :]) or len(cells) <= max(columns.name, columns.length):
                raise ValueError(f"a row has {columns.width} columns, such as `build,12.5`, and this has {len(cells)}")
            seconds = _seconds(cells[columns.length], columns.unit, decimal_mark) if cells[columns.length] else None
            rate = "" if columns.failure_rate is None else "".join(cells[columns.failure_rate :][:1])
            yield Sample(cells[columns.name], seconds, failure_rate=parse_rate(rate) if rate else None)
        except ValueError as error:
            raise ValueError(f"line {line}: {error}") from None


def _decimal_mark(numbers: list[str], separator: str) -> str | None:
    """The mark that the file's numbers show. Spreadsheets that separate with `;` mostly write decimal commas."""
    marks = set()
    for number in numbers:
        if grouped := _THOUSANDS_POINT.fullmatch(number):
            if grouped[2] or number.count(".") > 1:
                marks.add(",")
        elif _DECIMAL_COMMA.fullmatch(number):
            marks.add(",")
        elif "." in number and _NUMBER.fullmatch(number):
            marks.add(".")
    if not marks and separator != ";":
        return "."
    return marks.pop() if len(marks) == 1 else None


def _number(text: str) -> float | None:
    """`1,250` is none: it is a thousand in one country and one in the next."""
    if _DECIMAL_COMMA.fullmatch(text):
        text = text.replace(",", ".")
    return float(text) if _NUMBER.fullmatch(text) else None


def _seconds(text: str, unit: float, decimal_mark: str | None) -> float:
    if _THOUSANDS_POINT.fullmatch(text) and decimal_mark != ".":
        if decimal_mark is None:
            hint = "leave the point out, or write another number of decimals"
            raise ValueError(f"the point in {_kernel.quote(text)} may mark thousands or decimals; {hint}")
        return float(text.replace(".", "").replace(",", ".")) * unit
    if (number := _number(text)) is not None:
        return number * unit
    if clock := _CLOCK.fullmatch(text):
        return int(clock[1]) * 3600 + int(clock[2]) * 60 + float(clock[3])
    try:
        return _kernel.parse_duration(text)
    except ValueError:
        hint = "write `1250.5`, `2m30s` or `0:02:30`; a header names its columns `id` and `seconds`"
        raise ValueError(f"{_kernel.quote(text)} is not a duration; {hint}") from None


def parse_rate(text: str) -> float:
    """`0.05` or `5%`."""
    number = _number(text.removesuffix("%").strip())
    if number is None or (rate := number / 100 if text.endswith("%") else number) > 1:
        raise UsageError(f"{_kernel.quote(text)} is not a failure rate; write a share such as `0.05`, or `5%`")
    return rate
