"""Values that stay in the cluster's memory.

A worker scatters such a value, so Dask moves and spills it, and can never compute it again. The coordinator owns its
future. A future passes from one client to another through a Dask `Variable`, which is deleted once it is read.
"""

from __future__ import annotations

import pickle
import uuid
from concurrent.futures import CancelledError
from dataclasses import dataclass
from typing import Any

from dask.sizeof import sizeof
from distributed import Variable, get_client

from .. import _kernel
from ..execution.attempt import AttemptFailed, Failure
from ..execution.functions import summary
from ..values import exact_json

# A value of plain data up to about this size goes back with its result, where it outlives the worker.
_SMALL = 16 << 10


@dataclass(frozen=True, slots=True)
class SharedFuture:
    """Stands for a value in a message. `is_shown` says that it may be JSON, and holds no secret."""

    variable: str
    size: int = 0
    is_shown: bool = False


def unique_name() -> str:
    return f"edgewise-value-{uuid.uuid4().hex}"


def lost_value(id: str) -> str:
    return f"the value of {_kernel.quote(id)} was lost with its worker"


def send_or_hold(value: object, is_stored: bool, secrets: _kernel.Secrets) -> object:
    """On a worker: the value itself if it should go back, where it may enter the record and the cache."""
    goes_back = _is_small(value) or (is_stored and exact_json(value) is not None)
    if goes_back and secrets:
        # Pickle keeps a text as it is, and `ascii` a number.
        goes_back = all(secrets.mask(form) == form for form in (pickle.dumps(value), ascii(value).encode()))
    if goes_back:
        return value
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
