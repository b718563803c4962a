"""A plan's shards as the matrix of a job in GitHub Actions."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from ..errors import UsageError
from ..plan import Shard, split
from .masking import Mask

if TYPE_CHECKING:
    from ..plan import Plan

# GitHub makes no more jobs from one matrix.
MOST_JOBS = 256
_LONGEST_NAME = 60


def github_matrix(plan: Plan, shards: int | None = None) -> dict[str, Any]:
    """The value of `strategy.matrix`: a job for each shard that has work, with its `shard` and a `name` for people.

    Without a number of `shards`, there are as many as help. GitHub refuses an empty matrix, so there is always one.
    """
    if shards is not None and shards > MOST_JOBS:
        raise UsageError(f"GitHub runs at most {MOST_JOBS} jobs of one matrix, and not {shards:,}")
    parts = split(plan, MOST_JOBS if shards is None else shards)
    count = shards or len(parts) or 1
    nodes = plan.graph.internal.nodes
    mask = Mask(plan.graph)

    def name(goals: list[int]) -> str:
        first = mask.text(nodes.id(goals[0]))[:_LONGEST_NAME]
        return first if len(goals) == 1 else f"{first} and {len(goals) - 1:,} more"

    jobs = [{"shard": str(Shard(number, count)), "name": name(goals)} for number, goals in enumerate(parts, 1) if goals]
    return {"include": jobs or [{"shard": str(Shard(1, count)), "name": "nothing"}]}
