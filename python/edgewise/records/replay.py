"""Runs recorded nodes again, away from the working tree, and compares what they make."""

from __future__ import annotations

import json
import os
import shutil
import sys
import threading
from collections import Counter
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext, suppress
from dataclasses import asdict, dataclass
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

from .. import _kernel
from ..errors import RecordError, UsageError
from ..execution.attempt import Attempt
from ..execution.attempts import Attempts, Site
from ..execution.folder import RunFolder
from ..execution.listener import Listener
from ..execution.signals import signals_as_interrupts
from ..execution.values import exact_json
from ..results import SUCCESSES
from .explain import why_uncached
from .receipts import Artifact, Receipt, artifacts
from .sources import Damage, InBundle
from .staging import make_output_folders, providers, stage
from .verify import tree_problem

if TYPE_CHECKING:
    from .record import Record

_LOG_END = 4096


@dataclass(frozen=True, slots=True)
class Replayed:
    """`outcome` is `identical`, `different` or `not_replayable`. `file` is the first that differs.

    `log` is the end of what a node printed, if it came out different.
    """

    id: str
    outcome: str
    reason: str | None = None
    file: str | None = None
    log: str | None = None


class Replay(Mapping[str, Replayed]):
    """Each node's outcome, by id."""

    def __init__(self, run_id: str, nodes: list[Replayed]) -> None:
        self.run_id, self._nodes = run_id, {node.id: node for node in nodes}

    @property
    def ok(self) -> bool:
        """Whether no node came out different."""
        return "different" not in self.counts

    @property
    def counts(self) -> dict[str, int]:
        return dict(Counter(node.outcome for node in self._nodes.values()))

    def to_dict(self) -> dict[str, Any]:
        rows = {id: {key: value for key, value in asdict(node).items() if key != "id"} for id, node in self.items()}
        return {"run_id": self.run_id, "ok": self.ok, "nodes": rows}

    def __getitem__(self, id: str) -> Replayed:
        return self._nodes[id]

    def __iter__(self) -> Iterator[str]:
        return iter(self._nodes)

    def __len__(self) -> int:
        return len(self._nodes)

    def __repr__(self) -> str:
        return f"<Replay of {self.run_id}: {self.counts}>"


class _NotReplayable(Exception):
    pass


class Replayer:
    """Making one runs nothing. `candidates` are the nodes that `run` may start."""

    def __init__(self, record: Record, select: list[str], without: list[str]) -> None:
        if record.is_bundle and (flaws := record.verify().flaws):
            raise RecordError(f"the bundle is damaged: {flaws[0]}")
        self._record, self._result = record, record.result
        nodes = self._nodes = record.graph._nodes
        self._named = set(nodes.matching(select))
        ranking = record.plan._plan.ranking()
        if select and self._named.isdisjoint(ranking):
            raise UsageError(f"the run {record.id} did not include {_kernel.quote(select[0])}")
        is_work = set(nodes.having("run") + nodes.having("call")).__contains__
        self._wanted = [node for node in ranking if (node in self._named if select else is_work(node))]
        self._withheld = {file.path for node in nodes.matching(without) for file in self._outputs(node)}
        self._refusals = {node: reason for node in self._wanted if (reason := self._refusal(node))}
        self.candidates = [nodes.id(node) for node in self._wanted if node not in self._refusals]
        # Nodes with locks or resources take turns.
        self._turn = threading.Lock()
        self._running: set[Attempt] = set()
        self._is_stopped = False

    def _receipt(self, node: int) -> Receipt | None:
        with suppress(Damage):
            return self._record._receipt(node)
        return None

    def _outputs(self, node: int) -> tuple[Artifact, ...]:
        receipt = self._receipt(node)
        return receipt.outputs if receipt else ()

    def _refusal(self, node: int) -> str | None:
        nodes, state = self._nodes, self._result._scheduler.state(node)
        definition = nodes.definition(node)
        if not nodes.is_cached(node):
            return why_uncached(definition)
        if state not in SUCCESSES:
            return f"it has no result to compare with: it {'failed' if state == 'failed' else f'was {state}'}"
        if (receipt := self._receipt(node)) is None:
            return "its result is no longer in the cache"
        if receipt.flaw and not receipt.flaw.startswith("had no key"):
            return f"its result {receipt.flaw}"
        if not (receipt.outputs or receipt.value or definition.get("cache") or node in self._named):
            return "it has neither outputs nor a value, so it is replayed only when named"
        for name, digest in receipt.parts.get("variable", {}).items():
            if digest != (_kernel.digest_bytes(os.fsencode(os.environ[name])) if name in os.environ else ""):
                return f"the variable {_kernel.quote(name)} is not as it was in the run"
        for name in definition.get("secrets", ()):
            if not os.environ.get(name):
                return f"the secret {_kernel.quote(name)} is not set on this host"
        for other in _kernel.referred(nodes, node):
            was_given = receipt.parts.get("value", {}).get(nodes.id(other)) or receipt.flaw
            if was_given and self._result[nodes.id(other)].value is None:
                return f"the value of {_kernel.quote(nodes.id(other))} is not in the record"
        return None

    def _fetch(self, file: Artifact, place: str) -> None:
        source, name = self._record._source, _kernel.quote(file.path)
        if source.root and file.kind != "link" and tree_problem(source.root, file) is None:
            shutil.copyfile(os.path.join(source.root, file.path), place)
            if _kernel.digest_file(place) == file.digest:
                return
            os.remove(place)
        try:
            source.copy_blob(file.digest, place)
        except Damage:
            if isinstance(source, InBundle):
                why = source.manifest["left_out"].get(file.path, "it was not gathered")
                raise _NotReplayable(f"its input {name} is not in the bundle: {why}") from None
            if source.root and file.kind == "link" and tree_problem(source.root, file) is None:
                with open(place, "wb") as content:
                    content.write(os.fsencode(os.readlink(os.path.join(source.root, file.path))))
                return
            raise _NotReplayable(f"its input {name} has changed since the run") from None

    def _stage(self, node: int, receipt: Receipt, root: str) -> None:
        definition = self._nodes.definition(node)
        given = [*(file for parent in providers(self._nodes, node) for file in self._outputs(parent)), *receipt.inputs]
        os.mkdir(root)
        stage(root, [file for file in given if file.path not in self._withheld], self._fetch)
        make_output_folders(
            root, [*definition.get("outputs", ()), *definition.get("reports", ()), f"{definition.get('cwd', '.')}/*"]
        )
        for name in receipt.parts.get("program", ()):
            path = os.path.normpath(os.path.join(definition.get("cwd", ""), name.replace("${{ paths.root }}", root)))
            if "/" in name and path not in self._withheld and not os.path.exists(os.path.join(root, path)):
                raise _NotReplayable(f"it starts {_kernel.quote(name)}, which is not among its inputs")

    def _attempt(self, node: int, root: str, scratch: str) -> Attempt:
        record, attempt = self._record, Attempt(node, 1)
        main, home = record._request["main"], record._source.root
        # Nothing is imported from the working tree, apart from what is installed there.
        installed = [path for path in map(os.path.abspath, sys.path) if not (home and _is_source(path, home))]
        search = [root, *(os.path.join(root, folder) for folder in record._request["python_path"]), *installed]
        site = Site(root, search, main and os.path.join(root, main))
        attempts = Attempts(
            record.plan, RunFolder(scratch), self._result._run_data, self._result._scheduler.state, Listener(), site
        )
        definition = self._nodes.definition(node)
        timer = threading.Timer(definition["timeout"], attempt.stop, [0]) if "timeout" in definition else None
        with self._turn if definition.keys() & {"locks", "resources"} else nullcontext():
            self._running.add(attempt)
            if self._is_stopped:
                attempt.stop(0)
            if timer:
                timer.start()
            attempts.run_attempt(attempt)
        if timer:
            timer.cancel()
        self._running.discard(attempt)
        return attempt

    def _replay(self, node: int) -> Replayed:
        id, receipt = self._nodes.id(node), self._receipt(node)
        if node in self._refusals or receipt is None:
            return Replayed(id, "not_replayable", self._refusals[node])
        with TemporaryDirectory(prefix="edgewise-", ignore_cleanup_errors=True) as scratch:
            root = os.path.join(os.path.realpath(scratch), "root")
            try:
                self._stage(node, receipt, root)
            except _NotReplayable as refusal:
                return Replayed(id, "not_replayable", str(refusal))
            attempt = self._attempt(node, root, scratch)
            if attempt.state != "succeeded":
                return Replayed(id, "different", f"it failed: {attempt.text}", None, _end_of(attempt.log_path))
            if difference := _first_difference(
                receipt.outputs, artifacts(_kernel.survey_written(self._nodes, node, root)[0])
            ):
                return Replayed(
                    id,
                    "different",
                    f"{_kernel.quote(difference[0])} {difference[1]}",
                    difference[0],
                    _end_of(attempt.log_path),
                )
            value = None if attempt.value is None else _kernel.digest_bytes(exact_json(attempt.value) or b"")
            if value != receipt.value:
                was, now = (json.dumps(value, default=repr)[:100] for value in (self._result[id].value, attempt.value))
                return Replayed(
                    id, "different", f"its value was {was}, and is now {now}", None, _end_of(attempt.log_path)
                )
        return Replayed(id, "identical")

    def run(self, workers: int | None) -> Replay:
        if workers is not None and workers < 1:
            raise UsageError("a replay needs at least one worker")
        with signals_as_interrupts(), ThreadPoolExecutor(workers or _kernel.cpu_count()) as threads:
            try:
                return Replay(self._record.id, list(threads.map(self._replay, self._wanted)))
            except BaseException:
                self._is_stopped = True
                for attempt in list(self._running):
                    attempt.stop(float(self._record.plan.profile.grace))
                raise


def _is_source(path: str, root: str) -> bool:
    return (
        os.path.join(path, "").startswith(os.path.join(root, ""))
        and "-packages" not in path
        and not path.startswith(sys.base_prefix + "/lib")
    )


def _end_of(log: str | None) -> str | None:
    if log is None:
        return None
    with open(log, "rb") as file:
        file.seek(max(0, os.path.getsize(log) - _LOG_END))
        return file.read().decode(errors="replace")


def _first_difference(recorded: tuple[Artifact, ...], made: tuple[Artifact, ...]) -> tuple[str, str] | None:
    before, after = ({file.path: file for file in files} for files in (recorded, made))
    for path in sorted({*before, *after}):
        if path not in after:
            return path, "was not written"
        if path not in before:
            return path, "was not written in the run"
        if before[path] != after[path]:
            return path, "differs" if before[path].digest != after[
                path
            ].digest else f"is now of the kind {after[path].kind}"
    return None
