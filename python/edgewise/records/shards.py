"""The records of a plan's shards, read as that of one run."""

from __future__ import annotations

import json
import sys
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property
from typing import Any

from .. import _kernel
from ..errors import RecordError, UsageError
from ..results import RunResult, State, Stored, Verdict
from . import layout
from .record import Record
from .sources import Damage, MissingBlob, Source

# Of a node's copies in several shards, the one that stands for it has the first of these states.
_PRECEDENCE = (
    *(State.FAILED, State.SUCCEEDED, State.CANCELLED, State.CACHED),
    *(State.BLOCKED, State.UNFUNDED, State.SKIPPED),
)
_NOT_RUN = "none of the shards that were given holds it"


def merge_shards(records: Iterable[Record]) -> Record:
    """One record for the runs of a plan's shards, for a `Report`. Raises `UsageError` if they are not of one plan.

    All shards start at time 0, and each has workers of its own. Of a node that is in several, a failure counts first,
    and then the copy that ran. A node that is in none is `cancelled`. Of two runs of one shard, the later counts.
    """
    latest: dict[int, Record] = {}
    records = sorted(records, key=lambda record: record.started)
    if not records:
        raise UsageError("there are no records to merge")
    for record in records:
        if record.plan.shard is None:
            raise UsageError(f"the run {record.id} had no --shard, and only shards can be reported as one run")
        expected = _identity(records[0])
        for what, value in _identity(record).items():
            if value != expected[what]:
                raise UsageError(
                    f"the runs {records[0].id} and {record.id} are not shards of one plan: they differ in {what}"
                )
        latest[record.plan.shard.number] = record
    return _Merged(_Shards([latest[number] for number in sorted(latest)]))


def _identity(record: Record) -> dict[str, object]:
    request = record.internal.request
    return {
        "their graph": record.graph.fingerprint(),
        "their selection": [request[key] for key in ("select", "exclude", "arguments")],
        "the number of shards": request["shard"]["count"],
    }


class _Shards(Source):
    """Makes up the files of one record from those of several."""

    def __init__(self, records: list[Record]) -> None:
        self.records = records
        self.root = records[0].internal.source.root
        whole = records[0].internal.whole_plan.internal.kernel
        self._goals = [goal for goals in whole.split(1) for goal in goals]
        self._nodes = whole.part(self._goals).ranking()
        # By node, the record whose copy stands for it.
        self.owners: dict[int, Record] = {}
        ranks: dict[int, tuple[int, float]] = {}
        for record in records:
            history = record.result.internal.scheduler
            for node in record.plan.internal.kernel.ranking():
                state, *_, end = history.account(node) or ("cancelled", None)
                rank = (_PRECEDENCE.index(State(str(state))), float(end or 0))
                if node not in ranks or rank < ranks[node]:
                    ranks[node] = rank
                    self.owners[node] = record

    def read(self, name: str) -> bytes:
        if name == layout.GRAPH:
            return self.records[0].internal.read(name)
        if name == layout.RECEIPTS:
            digests = ((node, record.internal.receipt_digests.get(node)) for node, record in self.owners.items())
            return b"".join(node.to_bytes(4, "little") + bytes.fromhex(digest) for node, digest in digests if digest)
        if name == layout.REASONS:
            reasons = ((node, record.internal.reasons.get(node)) for node, record in self.owners.items())
            return b"".join(_line(row) for row in reasons if row[1])
        makers = {
            layout.HEADER: self._header,
            layout.PLAN: self._request,
            layout.EVENTS: self._events,
            layout.FINDINGS: self._findings,
            layout.VALUES: self._values,
        }
        if name not in makers:
            raise Damage(name, "missing")
        return _line(makers[name]())

    def names(self) -> list[str]:
        return []

    def open_blobs(self) -> _kernel.Blobs:
        raise RecordError("merged shards can only be reported; give the record of one shard")

    def blob(self, digest: str, most: int = sys.maxsize) -> bytes:
        for record in self.records:
            with suppress(MissingBlob):
                return record.internal.source.blob(digest, most)
        raise MissingBlob(f"the blob {digest}", "missing")

    def _header(self) -> layout.Header:
        results = [record.result for record in self.records]
        counts = Counter(
            self.owners[node].result.internal.scheduler.state(node) if node in self.owners else "cancelled"
            for node in self._nodes
        )
        verdicts = [result.verdict for result in results] + [Verdict.CANCELLED] * ("cancelled" in counts)
        return {
            **self.records[0].internal.header,
            "files": {},
            "started": min(record.started for record in self.records).timestamp(),
            "verdict": max(verdicts, key=list(Verdict).index),
            "makespan": max(result.makespan for result in results),
            "spent": sum(result.spent for result in results),
            "counts": counts,
        }

    def _request(self) -> dict[str, Any]:
        request = self.records[0].internal.request
        profile = {**request["profile"], "workers": sum(record.plan.workers for record in self.records)}
        return {**request, "profile": profile, "shard": None, "goals": self._goals}

    def _events(self) -> list[list[Any]]:
        nodes = self.records[0].graph.internal.nodes
        events: list[list[Any]] = [
            [0, node, "cancelled", 0, None, _NOT_RUN] for node in self._nodes if node not in self.owners
        ]
        first_worker = 0
        for record in self.records:
            history = record.result.internal.scheduler
            for time, node, kind, attempt, worker, cause in history.events(0):
                if self.owners[node] is record:
                    account = history.account(node)
                    root = nodes.find(account[2]) if account and account[2] else None
                    place = None if worker is None else first_worker + worker
                    events.append([round(time * 1e6), node, kind, attempt, place, cause, root])
            first_worker += record.plan.workers
        return sorted(events, key=lambda event: event[0])

    def _findings(self) -> list[Any]:
        lists = (json.loads(record.internal.read(layout.FINDINGS) or b"[]") for record in self.records)
        return list({json.dumps(row): row for rows in lists for row in rows}.values())

    def _values(self) -> dict[int, object]:
        values = ((node, record.result.internal.run_data.values.get(node)) for node, record in self.owners.items())
        return {node: value for node, value in values if value is not None}


def _line(data: object) -> bytes:
    return json.dumps(data).encode() + b"\n"


class _Merged(Record):
    def __init__(self, source: _Shards) -> None:
        super().__init__(source)
        self.shards = tuple(source.records)
        self._owners = source.owners

    @cached_property
    def result(self) -> RunResult:
        result = super().result
        run_data = result.internal.run_data
        stored = {}
        for record in self.shards:
            own = record.result.internal.run_data
            run_data.logs.update((key, path) for key, path in own.logs.items() if self._owners.get(key[0]) is record)
            stored[record] = own.stored
        run_data.stored = _EachOwn({node: each for node, record in self._owners.items() if (each := stored[record])})
        return result


class _EachOwn:
    """Each node's stored value and logs, from its own shard."""

    def __init__(self, by_node: dict[int, Stored]) -> None:
        self._by_node = by_node

    def valued(self) -> list[int]:
        return list(self._by_node)

    def value(self, node: int) -> object:
        return self._by_node[node].value(node) if node in self._by_node else None

    def log(self, node: int, attempt: int, most: int = sys.maxsize) -> bytes:
        return self._by_node[node].log(node, attempt, most) if node in self._by_node else b""
