"""Values that stay in the cluster's memory.

A worker scatters such a value, so Dask moves and spills it, and can never compute it again. The coordinator owns its
future. A future passes from one client to another through a Dask `Variable`, which is deleted once it is read.
"""

from __future__ import annotations

import pickle
import uuid
from concurrent.futures import CancelledError
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import cloudpickle
from dask.sizeof import sizeof
from distributed import Variable, get_client

from .. import _kernel
from ..execution.attempt import AttemptFailed, Failure
from ..execution.caching import has_secret
from ..execution.functions import summary
from ..execution.runner import Job
from ..pickling.packed import Packed
from ..values import exact_json

# A value of plain data up to about this size goes back with its result, where it outlives the worker.
_SMALL = 16 << 10


@dataclass(frozen=True, slots=True)
class SharedFuture:
    """Stands for a value in a message. `is_shown` says that it may be JSON, and holds no secret."""

    variable: str
    size: int = 0
    is_shown: bool = False


class _Travelling:
    """Arrives as the value. Messages are plain pickles, which can't take a script's classes along."""

    def __init__(self, pickled: bytes) -> None:
        self._pickled = pickled

    def __reduce__(self) -> tuple[object, ...]:
        return pickle.loads, (self._pickled,)


def unique_name() -> str:
    return f"edgewise-value-{uuid.uuid4().hex}"


def lost_value(id: str) -> str:
    return f"the value of {_kernel.quote(id)} was lost with its worker"


def send_or_hold(value: object, job: Job, secrets: _kernel.Secrets) -> object:
    """On a worker: the value itself if it should go back, where it may enter the record and the cache."""
    if isinstance(value, Packed):
        if job.is_cached and not (secrets and has_secret(value, secrets)):
            return Packed(value.read())
        value = value.load()
    if _is_small(value) or job.is_keyed_by_value or (job.is_collected and exact_json(value) is not None):
        with suppress(Exception):
            pickled = cloudpickle.dumps(value)
            # Pickle keeps a text as it is, and `ascii` a number.
            if not secrets or all(secrets.mask(form) == form for form in (pickled, ascii(value).encode())):
                return _Travelling(pickled)
    client = get_client()
    name = unique_name()
    future = client.scatter({name: value})[name]
    Variable(name, client).set(future)
    return SharedFuture(name, sizeof(value), is_shown=isinstance(value, dict | list | tuple | str) and not secrets)


def fetch(id: str, shared: SharedFuture) -> object:
    """On a worker: the value of the node `id`, from whichever worker has it."""
    client = get_client()
    variable = Variable(shared.variable, client)
    try:
        future = variable.get(timeout=30)
        variable.delete()
        # Unlike `future.result`, this takes the value in place if this worker has it.
        return client.gather(future)
    except CancelledError:
        raise AttemptFailed(lost_value(id), Failure.CLUSTER) from None
    except Exception as error:
        raise AttemptFailed(f"the value of {_kernel.quote(id)} can't leave its worker: {summary(error)}") from None


def _is_small(value: object) -> bool:
    """Whether it is plain data, and little of it. The answer takes little time, however large the value is."""
    left: list[Any] = [value]
    room = _SMALL
    while left and room > 0:
        item = left.pop()
        if type(item) in (list, tuple, set, dict):
            room -= 8 * (len(item) + 1)
            if room > 0:
                left += [*item, *item.values()] if type(item) is dict else item
        elif type(item) in (str, bytes):
            room -= len(item)
        elif type(item) is int:
            room -= item.bit_length() // 8
        elif item is not None and type(item) not in (bool, float):
            return False
    return room > 0
