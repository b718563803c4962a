"""Where the kernel finds the latest results of a root."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

from ..state import state_path, store_folder

if TYPE_CHECKING:
    from ..graph import StrPath
    from ..profile import Profile


def state_folders(root: str, profile: Profile | None = None, config: StrPath | None = None) -> tuple[str, str] | None:
    """The root and its store, or `None` if nothing has run there."""
    if not os.path.exists(state_path(root, "ledger")):
        return None
    from ..profile import Profile

    return root, store_folder(root, profile or Profile.load(root=root, config=config))
