"""Opens the cache for a plan, and hands it what only Python knows."""

from __future__ import annotations

import json
import os
import sys
from functools import lru_cache
from typing import TYPE_CHECKING

from .. import _kernel
from ..state import state_path, store_folder, store_size
from ..values import as_json, exact_json, param_values
from .attempt import AttemptResult
from .environment import Environment, main_file, module_path

if TYPE_CHECKING:
    from ..cluster.hosts import Ask
    from ..plan import Plan


def declares_files(nodes: _kernel.Nodes) -> bool:
    return any(map(nodes.any_has, ("inputs", "outputs", "cache")))


def needs_cache(plan: Plan) -> bool:
    """A node that was cached once must not hit later on what it did before it ran uncached."""
    origin = plan.graph.internal.origin
    return declares_files(plan.graph.internal.nodes) or (
        origin.file is not None and os.path.exists(state_path(origin.root, "ledger"))
    )


def _tracked_files(root: str, folder: str) -> list[bytes]:
    from .. import git

    return git.tracked_files(root, folder)


def open_cache(
    plan: Plan,
    run_id: str | None,
    secrets: _kernel.Secrets,
    *,
    force: bool = False,
    observe: bool = False,
    ask: Ask | None = None,
    restore_needed: bool = False,
) -> _kernel.Cache:
    """Without a run, it only reads. With `observe`, uncached nodes are observed too. `ask` answers for workers."""
    root = plan.graph.internal.origin.root
    if ask is None and plan.profile.address is not None:
        from ..cluster.hosts import as_last_seen

        ask = as_last_seen(plan.graph.internal.nodes, root, plan.profile.address)

    remote = None
    if plan.profile.remote or os.environ.get("EDGEWISE_REMOTE"):
        from ..remote import open_remote

        remote = open_remote(plan.profile)

    @lru_cache(8)
    def import_finder(_scan: int) -> object:
        """No file changes during one scan of the kernel's, so its nodes share a finder."""
        from .imports import ImportFinder

        return ImportFinder(Environment(root, module_path(root), main_file()))

    return _kernel.Cache(
        plan.internal.kernel,
        root=root,
        store=store_folder(root, plan.profile),
        store_size=store_size(plan.profile),
        run=run_id,
        secrets=secrets,
        params=json.dumps(param_values(plan.graph.internal.origin.params, secrets)),
        force=force,
        observe=observe,
        import_finder=import_finder,
        tracked_files=_tracked_files,
        ask=ask,
        remote=remote,
        restore_needed=restore_needed,
    )


def hand_over(cache: _kernel.Cache, node: int, result: AttemptResult, secrets: _kernel.Secrets) -> bool:
    """Gives the cache an attempt that ended well. Raises `OSError` if it fails after all.

    Returns true if its work must be done again, since its tool trusted notes on outputs that had been cleared.
    """
    value = None if result.value is None else exact_json(result.value)
    if result.value is not None and value is None:
        return cache.end(node, None, True, ("opaque_value", ""), result.log_path, result.trace)
    if value is not None and has_secret(result.value, value, secrets):
        return cache.end(node, None, True, ("secret", "its value"), result.log_path, result.trace)
    return cache.end(node, value, False, _unkeyed_import(cache, node, result), result.log_path, result.trace)


def _unkeyed_import(cache: _kernel.Cache, node: int, result: AttemptResult) -> tuple[str, str] | None:
    """The flaw of a function that imported a module which its key does not cover."""
    if not result.imported:
        return None
    keyed = {name for topic, name, kind, _ in cache.parts(node) if kind is not None or topic == "library"}
    for path in result.imported:
        if path not in keyed:
            return "computed_import" if path.endswith(".py") else "foreign_import", _kernel.quote(path)
    return None


def has_secret(value: object, text: bytes, secrets: _kernel.Secrets) -> bool:
    """JSON may have escaped a secret, so each string is looked at too."""
    return bool(secrets) and (secrets.mask(text) != text or as_json(value, secrets) != value)


class Hits:
    """The values and logs of a run's cached nodes."""

    def __init__(self, cache: _kernel.Cache) -> None:
        self._cache = cache

    def valued(self) -> list[int]:
        return self._cache.valued()

    def log(self, node: int, attempt: int, most: int = sys.maxsize) -> bytes:
        return b"" if attempt else self.log_end(node, most)

    def log_end(self, node: int, most: int) -> bytes:
        return self._cache.log(node, most)

    def value(self, node: int) -> object:
        text = self._cache.value(node)
        return None if text is None else json.loads(text)
