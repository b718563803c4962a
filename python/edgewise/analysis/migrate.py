"""Load edges, rewritten as resources in the graph and pools in one host's profile."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any, Literal

from .. import _kernel
from ..graph import Draft, Graph, Origin, variant_of
from ..importers.details import Evidence
from ..model import Intent
from ..plan import known_timings
from ..profile import Profile, compiled
from ..reading import given
from .timings import resolve

if TYPE_CHECKING:
    from ..graph import StrPath
    from .timings import Sources


@dataclass(frozen=True, slots=True)
class Edit:
    """One edit to `node`. The fields that its action has no use for are empty.

    An edge that is added was implied by way of `through`. `evidence` is what was found to cross it.
    """

    action: Literal["remove_edge", "add_edge", "change_intent", "add_resource"]
    node: str
    file: str | None
    line: int | None
    dependency: str | None = None
    intent: Intent | None = None
    when: tuple[str, ...] = ()
    precondition: bool = False
    through: str | None = None
    evidence: tuple[Evidence, ...] = ()
    pool: str | None = None
    amount: int | None = None


@dataclass(frozen=True, slots=True)
class NewPool:
    """`peak` is the most members that run at once on the rationed host, before and after."""

    name: str
    capacity: int
    members: tuple[str, ...]
    peak: tuple[int, int]


@dataclass(frozen=True, slots=True)
class Migration:
    """`graph` and `profile` have every change made. Each pair of figures is from simulations, before and after.

    `rationed` and `large` are the run's length, in `unit`, under the profile and with unlimited workers and no pools.
    `peak` is the most members of all the pools together that run at once on the rationed host.
    """

    changes: tuple[Edit, ...]
    pools: tuple[NewPool, ...]
    graph: Graph
    profile: Profile
    workers: int
    unit: Literal["seconds", "steps"]
    rationed: tuple[float, float]
    large: tuple[float, float]
    peak: tuple[int, int]
    is_no_more_loaded: bool

    @property
    def saved(self) -> float:
        """What a large host gains, in `unit`."""
        return round(self.large[0] - self.large[1], 6)

    def to_dict(self) -> dict[str, Any]:
        """What `migrate --format json` prints."""

        def pair(figures: tuple[float, float]) -> dict[str, float]:
            return {"before": figures[0], "after": figures[1]}

        return {
            "changes": [{key: value for key, value in asdict(change).items() if value} for change in self.changes],
            "pools": [{**asdict(pool), "peak": pair(pool.peak)} for pool in self.pools],
            "profile": self.profile.name,
            "workers": self.workers,
            "unit": self.unit,
            "rationed": pair(self.rationed),
            "large": pair(self.large),
            "saved": self.saved,
            "peak": pair(self.peak),
            "no_more_loaded": self.is_no_more_loaded,
        }


def _change(row: dict[str, Any]) -> Edit:
    if "intent" in row:
        evidence = tuple(Evidence(*found) for found in row["evidence"])
        row.update(intent=Intent(row["intent"]), when=tuple(row["when"]), evidence=evidence)
    return Edit(**row)


def migrate(
    draft: Draft | StrPath, profile: Profile | None = None, *, timings: Mapping[str, float] | Sources | None = None
) -> Migration:
    """Works out how to do without a draft's load edges, and edits nothing. Raises `InvalidGraph` for other errors.

    `profile` is that of the host which the edges were written for.
    """
    source = given(draft)
    if not isinstance(source, Draft):
        raise TypeError("only a draft can hold load edges: pass a path, or what `read` or `parse` returns")
    found = _kernel.Migration(source.internal.draft, compiled(profile), known_timings(source, resolve(timings, source)))
    read = source.internal.origin
    origin = Origin(read.root, read.file if source.internal.imported else None, read.functions)
    peaks = [(before, after) for before, after in found.peaks()]
    (rationed, large) = found.lengths()
    pools = zip(found.pools(), peaks, strict=False)
    return Migration(
        changes=tuple(map(_change, found.changes())),
        pools=tuple(NewPool(name, capacity, tuple(members), peak) for (name, capacity, members), peak in pools),
        graph=variant_of(source, found.graph, origin),
        profile=Profile(**found.profile.row()),
        workers=found.workers,
        unit="steps" if found.counts_steps else "seconds",
        rationed=(rationed[0], rationed[1]),
        large=(large[0], large[1]),
        peak=peaks[-1],
        is_no_more_loaded=found.is_no_more_loaded,
    )
