"""A host's row of the settings."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, fields
from types import MappingProxyType
from typing import Any, Literal

from . import _kernel
from .settings import read_settings

# As many as a profile can have, which no graph can keep busy.
UNLIMITED_WORKERS = 2**32 - 1


@dataclass(frozen=True)
class Profile:
    """When nodes run on one host, and which are paid for. Raises `InvalidPlan` for a value that can't be.

    Without `workers`, there is one for each CPU that this process may use. Without `budget`, there is no limit.
    `grace` is how long a stopped command may take to exit before it is killed. `observe=False` ends the observation
    of what cached nodes read. With `backend="dask"`, attempts run on the cluster at `address`. `cache_dir` moves the
    content store, and `cache_size` bounds it. `remote` is the address of a shared cache, which is written only with
    `remote_write`. Machines that give the same `toolchain` count as alike.
    """

    workers: int | None = None
    budget: float | None = None
    gates: Literal["honor", "race", "relax"] = "honor"
    pools: Mapping[str, float | str] = field(default_factory=dict, hash=False)
    _: KW_ONLY
    isolation: Literal["thread", "process"] = "thread"
    pass_env: Sequence[str] = ()
    grace: float | str = 2.0
    observe: bool = True
    backend: Literal["local", "dask"] = "local"
    address: str | None = None
    cache_dir: str | os.PathLike[str] | None = None
    cache_size: int | str | None = None
    remote: str | None = None
    remote_write: bool = False
    toolchain: str | None = None
    name: str = "default"

    def __post_init__(self) -> None:
        checked = compiled(self).row()
        self.__dict__.update(checked, pools=MappingProxyType(checked["pools"]))

    @classmethod
    def load(
        cls,
        name: str | None = None,
        *,
        root: str | os.PathLike[str] = os.curdir,
        config: str | os.PathLike[str] | None = None,
    ) -> Profile:
        """A row of `config`, or of the `edgewise.config.toml` in `root`.

        Without a name, `EDGEWISE_PROFILE` gives it; without that, the row `default` applies if there is one.
        """
        settings = read_settings(os.fspath(root), config)
        return cls(**settings.profile(name or os.environ.get("EDGEWISE_PROFILE") or None).row())

    def __reduce__(self) -> tuple[object, ...]:
        return _restore, (compiled(self).row(),)


def _restore(row: dict[str, Any]) -> Profile:
    return Profile(**row)


def compiled(profile: Profile | None) -> _kernel.Profile:
    """The profile that a caller passed, or the default one."""
    if not isinstance(profile, Profile | None):
        raise TypeError(f"a profile is a Profile, not {type(profile).__name__}")
    profile = profile or Profile()
    row = {key.name: getattr(profile, key.name) for key in fields(profile)}
    row["cache_dir"] = profile.cache_dir and os.fspath(profile.cache_dir)
    return _kernel.Profile(row.pop("name"), row)
