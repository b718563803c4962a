"""The one caller of git. A folder is asked about in its own repository, whatever a hook or a shell has exported."""

from __future__ import annotations

import os

from .errors import UsageError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

# The modes by which git marks a symbolic link and a submodule.
LINK = b"120000"
SUBMODULE = b"160000"

# These choose a repository or a part of one, or change what a path means. Git exports some of them to its hooks.
_WITHHELD = frozenset(
    {
        "GIT_CEILING_DIRECTORIES",
        "GIT_COMMON_DIR",
        "GIT_DIR",
        "GIT_GLOB_PATHSPECS",
        "GIT_ICASE_PATHSPECS",
        "GIT_IMPLICIT_WORK_TREE",
        "GIT_INDEX_FILE",
        "GIT_LITERAL_PATHSPECS",
        "GIT_NOGLOB_PATHSPECS",
        "GIT_OBJECT_DIRECTORY",
        "GIT_PREFIX",
        "GIT_QUARANTINE_PATH",
        "GIT_WORK_TREE",
    }
)


class GitError(UsageError, OSError):
    """Git is missing, or failed. The message holds its words."""


class Entry:
    """A file in the index."""

    __slots__ = ("blob", "is_trusted", "mode", "path")

    def __init__(self, listed: bytes) -> None:
        about, _, self.path = listed.partition(b"\t")
        tag, self.mode, self.blob, _ = about.split()
        self.is_trusted = tag == b"S" or tag.islower()
        """Git does not look at it: it is outside a sparse checkout, or marked as unchanged."""


def output(folder: str, *arguments: str, given: bytes = b"") -> bytes:
    """What a git command prints in a folder. Any failure raises `GitError`."""
    return _call(folder, arguments, given, _environment(folder), (0,))


def query(folder: str, *arguments: str, given: bytes = b"") -> bytes:
    """Like `output`, for a command whose status 1 means that it found nothing, such as `merge-base`."""
    return _call(folder, arguments, given, _environment(folder), (0, 1))


def is_in_repository(folder: str) -> bool:
    return _nearest_top(folder) is not None or bool(_named_repository(folder))


def tracked_files(root: str, folder: str) -> list[bytes]:
    """The tracked paths under a folder of the root, relative to the root, with those of fetched submodules.

    There are none outside a repository. Inside one, `GitError` is raised if git can't tell.
    """
    return [entry.path for entry in tracked_entries(root, folder) if entry.mode != SUBMODULE]


def tracked_entries(root: str, folder: str = "") -> list[Entry]:
    """Like `tracked_files`, with all that the index says of each, and with the submodules that are not fetched."""
    if not is_in_repository(root):
        return []
    names = [name for name in folder.split("/") if name not in ("", os.curdir)]
    # Git lists nothing for a path inside a submodule, so it is asked for the submodule.
    depth = next((depth for depth in range(1, len(names)) if is_top(os.path.join(root, *names[:depth]))), len(names))
    asked = "/".join([os.curdir, *names[:depth]])
    listing = output(root, "--literal-pathspecs", "ls-files", "-z", "-v", "--stage", "--", asked)
    # During a conflict a path is listed several times.
    entries: dict[bytes, Entry] = {}
    for entry in map(Entry, listing.split(b"\0")[:-1]):
        if entry.mode != SUBMODULE or not is_top(submodule := os.path.join(root, os.fsdecode(entry.path))):
            entries[entry.path] = entry
        elif entry.path != b"./":
            for inner in tracked_entries(submodule, "/".join(names[depth:])):
                inner.path = entry.path + b"/" + inner.path
                entries[inner.path] = inner
    start = os.fsencode("".join(f"{name}/" for name in names))
    return [entry for path, entry in entries.items() if (path + b"/").startswith(start)]


def read_objects(folder: str, names: list[bytes]) -> Iterator[bytes | None]:
    """The content of each blob, or `None` for what is no blob. In a name `COMMIT:PATH`, links are followed."""
    answers = output(folder, "cat-file", "--batch", "--follow-symlinks", given=b"".join(n + b"\n" for n in names))
    start = 0
    for name in names:
        end = answers.index(b"\n", start)
        words = answers[start:end].split()
        if not words[-1].isdigit():
            raise GitError(f"git has no content for {os.fsdecode(name)}; if this clone is partial, fetch it first")
        start = end + 1 + int(words[-1]) + 1
        yield answers[end + 1 : start - 1] if words[1] == b"blob" else None


def _call(
    folder: str, arguments: tuple[str, ...], given: bytes, environment: dict[str, str], statuses: tuple[int, ...]
) -> bytes:
    import subprocess

    try:
        process = subprocess.run(["git", "-C", folder, *arguments], input=given, capture_output=True, env=environment)
    except FileNotFoundError:
        raise GitError("git is not installed") from None
    if process.returncode not in statuses:
        words = process.stderr.decode(errors="replace").strip().removeprefix("fatal: ")
        raise GitError(f"git failed in {folder}: {words or f'status {process.returncode}'}")
    return process.stdout


def _environment(folder: str) -> dict[str, str]:
    kept = {name: value for name, value in os.environ.items() if name not in _WITHHELD}
    return {**kept, "GIT_DISCOVERY_ACROSS_FILESYSTEM": "1", **_named_repository(folder)}


def _named_repository(folder: str) -> dict[str, str]:
    """`GIT_DIR` counts only for a folder of its work tree, and only if no `.git` is nearer to that folder."""
    nearest = _nearest_top(folder)
    if not os.environ.get("GIT_DIR") or (nearest and "GIT_WORK_TREE" not in os.environ):
        return {}
    # Both variables count from this process's folder.
    answer = _call(os.curdir, ("rev-parse", "--show-toplevel"), b"", dict(os.environ), (0,))
    top = os.fsdecode(answer).removesuffix("\n")
    for around in _upwards(folder):
        if around == nearest:
            break
        if around == top:
            return {"GIT_DIR": os.path.abspath(os.environ["GIT_DIR"]), "GIT_WORK_TREE": top}
    return {}


def _nearest_top(folder: str) -> str | None:
    return next(filter(is_top, _upwards(folder)), None)


def is_top(folder: str) -> bool:
    """Whether a folder is the top of a work tree, as a fetched submodule is."""
    return os.path.lexists(os.path.join(folder, ".git"))


def _upwards(folder: str) -> Iterator[str]:
    folder = os.path.realpath(folder)
    yield folder
    while folder != os.path.dirname(folder):
        folder = os.path.dirname(folder)
        yield folder
