"""Where a root keeps its state."""

from __future__ import annotations

import os

from .settings import GRAPH_FILES

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .profile import Profile

STATE_FOLDER = ".edgewise"
CACHE_SIZE = 10 << 30


def state_path(root: str, *parts: str) -> str:
    return os.path.join(root, STATE_FOLDER, *parts)


def store_folder(root: str, profile: Profile) -> str:
    chosen = os.fspath(os.environ.get("EDGEWISE_CACHE_DIR") or profile.cache_dir or "")
    # As a path, the two slashes of an address become one.
    scheme, is_address, _ = chosen.partition(":/")
    if is_address and len(scheme) > 1 and "/" not in scheme:
        from .errors import UsageError

        setting = "EDGEWISE_CACHE_DIR" if os.environ.get("EDGEWISE_CACHE_DIR") else "`cache_dir`"
        raise UsageError(f"{setting} must name a folder on this machine, and `{scheme}://` starts an address")
    return os.path.normpath(os.path.join(root, os.path.expanduser(chosen))) if chosen else state_path(root, "store")


def store_size(profile: Profile) -> int:
    return CACHE_SIZE if profile.cache_size is None else int(profile.cache_size)


def find_root(start: str | os.PathLike[str] | None) -> str:
    """The folder of a graph file. For a folder, the nearest one from there up that has a graph file or state."""
    folder = first = os.path.abspath(start or "")
    if not os.path.isdir(folder):
        # It may be `pipeline.py:NAME`.
        os.stat(folder.rpartition(":")[0] if ".py:" in os.path.basename(folder) else folder)
        return os.path.dirname(folder)
    while not any(os.path.exists(os.path.join(folder, name)) for name in (STATE_FOLDER, *GRAPH_FILES)):
        if folder == (folder := os.path.dirname(folder)):
            return first
    return folder


def remove_folder(path: str) -> None:
    try:
        os.rmdir(path)
    except FileNotFoundError:
        pass
    except OSError:
        # Most are empty, and this import is slow.
        import shutil

        shutil.rmtree(path, ignore_errors=True)


def files_under(folder: str) -> list[tuple[str, int]]:
    """The path and size of each file and link, sorted. A file that goes meanwhile is left out."""
    found = []
    folders = [folder]
    while folders:
        try:
            with os.scandir(folders.pop()) as entries:
                for entry in entries:
                    if entry.is_dir(follow_symlinks=False):
                        folders.append(entry.path)
                    else:
                        found.append((entry.path, entry.stat(follow_symlinks=False).st_size))
        except FileNotFoundError:
            continue
    return sorted(found)
