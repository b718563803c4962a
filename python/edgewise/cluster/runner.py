"""Carries out one attempt on a worker, with the executor's own code, and packs what it came to."""

from __future__ import annotations

import os
import pickle
import sys
import traceback
from contextlib import ExitStack, suppress
from copy import copy
from typing import TYPE_CHECKING, Any

import cloudpickle

from .. import _kernel
from ..errors import RecordError
from ..execution.attempt import Attempt, AttemptFailed
from ..execution.attempts import Attempts, Definition, Site, _Work
from ..execution.folder import RunFolder
from ..execution.functions import summary
from ..execution.listener import Listener
from ..execution.prints import current_log
from ..execution.values import exact_json
from ..records.receipts import artifacts
from ..records.staging import make_output_folders, stage
from ..results import RunData
from ..state import remove_folder
from . import child, placement
from .code import Code
from .messages import CHUNK, Held, Job, Outcome, Setup

if TYPE_CHECKING:
    from ..plan import Plan
    from .station import Station

# A value of plain data up to about this size goes back with its outcome, where it outlives the worker.
_SMALL = 16 << 10


class _Capturing(Listener):
    captures_prints = True


class _Prints:
    """Sends what an attempt prints to its log, and leaves the worker's other prints alone."""

    def __init__(self, stream: Any) -> None:
        self._stream = stream

    def write(self, text: str) -> int:
        if (log := current_log.get()) is None:
            self._stream.write(text)
        else:
            log().write(text.encode(errors="backslashreplace"))
        return len(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


class Runner(Attempts):
    """Each attempt gets a copy, with its own root and values."""

    def __init__(self, plan: Plan, folder: RunFolder, station: Station, setup: Setup, code: Code) -> None:
        super().__init__(plan, folder, RunData(), lambda _: "succeeded", _Capturing(), Site(code.root, None, None))
        self._station, self._client, self._code, self._isolation = station, setup.client, code, plan.profile.isolation
        # A cluster of threads in the coordinator's own process has its modules already.
        self._shares_modules = setup.process == this_process()
        self._pickled: dict[str, Any] = {}
        for name in ("stdout", "stderr") if plan.graph._nodes.any_has("call") else ():
            if not isinstance(getattr(sys, name), _Prints):
                setattr(sys, name, _Prints(getattr(sys, name)))

    def starts_process(self, node: int) -> bool:
        return self._needs_process(node, self._nodes.definition(node))

    def outcome_of(self, job: Job, attempt: Attempt) -> bytes:
        """Pickled, since a value's classes are at hand only now."""
        own, definition = copy(self), self._nodes.definition(attempt.node)
        with ExitStack() as stack:
            try:
                if not self._shares_modules and ("call" in definition or job.values):
                    stack.enter_context(self._code.mounted(attempt))
                own._prepare(job, attempt, definition, stack)
                own.run_attempt(attempt)
                outcome = Outcome(attempt.state, attempt.text, None, _packed(attempt.error), list(attempt.imported))
                if job.files is not None:
                    own._collect(attempt, outcome)
                if outcome.state == "succeeded" and attempt.value is not None and not attempt.is_stopped:
                    outcome.value = self._sent_or_held(attempt.value, job.wants_json)
            except Exception as error:
                is_foreseen = isinstance(error, AttemptFailed | OSError | RecordError)
                self._fail(attempt, error if is_foreseen else AttemptFailed(summary(error)))
                outcome = Outcome("failed", attempt.text)
            return pickle.dumps(outcome)

    def _prepare(self, job: Job, attempt: Attempt, definition: Definition, stack: ExitStack) -> None:
        self._run_data = RunData()
        self._run_data.values = {node: self._unpacked(node, value) for node, value in job.values.items()}
        if job.function is not None and definition["call"] not in self._pickled:
            try:
                function = cloudpickle.loads(job.function)
            except Exception as error:
                raise AttemptFailed(f"its function can't be read on the worker: {summary(error)}") from None
            self._pickled[definition["call"]] = self._functions[definition["call"]] = function
        if job.files is not None:
            self._root = self._folder.passing_path(*job.ticket, "root")
            os.mkdir(self._root)
            stack.callback(remove_folder, self._root)
            stage(self._root, job.files, self._station.blobs.copy)
            written = [*definition.get("outputs", ()), *definition.get("reports", ())]
            make_output_folders(self._root, [*written, f"{definition.get('cwd', '.')}/*"])
        if "call" in definition and self._needs_process(attempt.node, definition):
            self._site = Site(self._root, self._code.search(self._root), self._code.main_file())

    def _unpacked(self, node: int, value: object) -> object:
        if isinstance(value, bytes):
            return cloudpickle.loads(value)
        assert isinstance(value, Held)
        try:
            return self._station.blocking(self._station.fetch(value))
        except KeyError:
            raise AttemptFailed(
                f"the value of {_kernel.quote(self._nodes.id(node))} was lost with its worker"
            ) from None
        except Exception as error:
            name = _kernel.quote(self._nodes.id(node))
            raise AttemptFailed(f"the value of {name} can't leave its worker: {summary(error)}") from None

    def _needs_process(self, node: int, definition: Definition) -> bool:
        return placement.needs_process(definition, self._is_cached(node), self._isolation)

    def _in_process(self, work: _Work, definition: Definition) -> object:
        if self._is_cached(work.attempt.node):
            # Its key covers its source, so it is imported from that.
            return super()._in_process(work, definition)
        function = self._pickled.get(definition["call"], definition["call"])
        try:
            pickled = cloudpickle.dumps((function, work.references().data(definition.get("with", {}))))
        except (TypeError, pickle.PicklingError) as error:
            raise AttemptFailed(f"its arguments can't be sent to a worker process: {summary(error)}") from None
        self._site = Site(self._root, self._site.search(), None)
        wrapped = {**definition, "call": f"{child.__name__}:call_pickled", "with": {"pickled": pickled}}
        return cloudpickle.loads(super()._in_process(work, wrapped))

    def _collect(self, attempt: Attempt, outcome: Outcome) -> None:
        """The coordinator does not know the worker's secrets, so none may reach it."""
        outputs, reports = _kernel.survey_written(self._nodes, attempt.node, self._root)
        for rows in (outputs, reports):
            for file, row in zip(artifacts(rows), rows, strict=True):
                path = os.path.join(self._root, file.path)
                if file.kind in ("file", "executable") and _kernel.has_secret(path, self.secrets):
                    if rows is reports:
                        path = self._masked(path, attempt)
                        file = type(file)(file.path, file.kind, _kernel.digest_file(path))
                    else:
                        if outcome.state == "succeeded":
                            outcome.state = "failed"
                            outcome.text = (
                                f"its output {_kernel.quote(file.path)} holds a secret, which stays on the worker"
                            )
                        continue
                if file.has_content:
                    self._station.blobs.adopt(file, path, f"{self._folder.run_id}.{attempt.node}")
                if file.has_content or file.kind == "folder":
                    outcome.files.append((file, row[2]))

    def _masked(self, path: str, attempt: Attempt) -> str:
        place = self._folder.passing_path(attempt.node, attempt.number, "masked")
        with suppress(FileNotFoundError):
            os.remove(place)
        log = _kernel.Log(place, self.secrets)
        with open(path, "rb") as file:
            while data := file.read(CHUNK):
                log.write(data)
        log.close()
        return place

    def _sent_or_held(self, value: object, wants_json: bool) -> object:
        """A value that goes back may enter the record and the cache."""
        can_go = _is_small(value) or (wants_json and exact_json(value) is not None)
        if can_go and self.secrets:
            # Pickle keeps a text as it is, and `repr` a number.
            can_go = all(self.secrets.mask(form) == form for form in (pickle.dumps(value), ascii(value).encode()))
        if can_go:
            return value
        is_shown = isinstance(value, dict | list | tuple | str) and not self.secrets
        return self._station.blocking(self._station.hold(value, self._client, is_shown))


def this_process() -> tuple[str, int]:
    return _TOKEN, os.getpid()


_TOKEN = os.urandom(16).hex()


def _is_small(value: object) -> bool:
    """Whether it is plain data, and little of it. The answer takes little time, however large the value is."""
    left: list[Any] = [value]
    room = _SMALL
    while left and room > 0:
        item = left.pop()
        if type(item) in (list, tuple, set, dict):
            room -= 8 * (len(item) + 1)
            left += () if room <= 0 else [*item, *item.values()] if type(item) is dict else item
        elif type(item) in (str, bytes):
            room -= len(item)
        elif type(item) is int:
            room -= item.bit_length() // 8
        elif item is not None and type(item) not in (bool, float):
            return False
    return room > 0


def _packed(error: BaseException | None) -> tuple[bytes, str] | None:
    if error is None:
        return None
    trace = "".join(traceback.format_exception(error)) if error.__traceback__ else ""
    try:
        return cloudpickle.dumps(error), trace
    except Exception:
        return b"", trace
