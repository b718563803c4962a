"""Runs attempts on a dask.distributed cluster. Edgewise decides what starts, and Dask places it.

Dask runs a task again when its worker is lost, or its result is. So no attempt is a Dask task. The tasks are `slots`:
each holds one thread of whichever worker Dask chooses, and carries no work. An attempt is sent to a slot, once.

    coordinating machine                      each worker
    coordinator   one attempt's course        station   the plugin, and the slots that Dask has placed there
    slots         asks Dask for threads       agent     one run: its attempts, and their logs and values
    link          connections                 runner    one attempt, in a staging folder
    hosts         the workers' part of keys   blobs     files, by digest

Both sides use `messages`, `wire`, `code` and `placement`. Only `link`, `slots` and `station` import Dask.
"""

from __future__ import annotations

from ..errors import ClusterError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from ..plan import Plan
    from .coordinator import Cluster


def connect(plan: Plan, notice: Callable[[str], None]) -> Cluster:
    try:
        from .coordinator import Cluster
    except ModuleNotFoundError as error:
        raise ClusterError(f"a Dask profile needs `{error.name}`: run `pip install 'edgewise[dask]'`") from None
    return Cluster(plan, notice)
