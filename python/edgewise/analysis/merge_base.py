"""What git says has changed."""

from __future__ import annotations

import os
import posixpath

from .. import git
from ..errors import UsageError

_FETCH = "run `git fetch --unshallow`, or in GitHub Actions give `actions/checkout` the setting `fetch-depth: 0`"
_MOST_ARGUMENTS = 200

# Each option outweighs a setting that would change the list.
_DIFF = (
    *("-c", "diff.relative=false", "-c", "diff.autoRefreshIndex=true"),
    *("diff", "--raw", "-z", "--no-renames", "--no-ext-diff", "--ignore-submodules=none", f"-O{os.devnull}"),
)


class MergeBase:
    """The commit at which the work in `root` left `ref`."""

    def __init__(self, root: str, ref: str) -> None:
        self._root = root
        try:
            about = git.output(root, "rev-parse", "--is-shallow-repository", "--show-prefix")
        except git.GitError as error:
            raise git.GitError(f"{error}; name the changed files with --files") from None
        shallow, _, self._prefix = os.fsdecode(about).removesuffix("\n").partition("\n")
        commit = find_commit(root, ref)
        if not commit and ".." in ref:
            raise UsageError(f"{ref!r} is a range; name just its start, since the work is compared with the merge base")
        if not commit:
            branch = ref.removeprefix("origin/")
            command = f"git fetch origin {branch}:refs/remotes/origin/{branch}"
            fetch = f"if it is a branch, run `{command}` and name origin/{branch}"
            shallow_help = f"; this clone is shallow, so also {_FETCH}" if shallow == "true" else ""
            raise UsageError(f"git knows no commit {ref!r}; {fetch}{shallow_help}")
        self.commit = git.query(root, "merge-base", commit, "HEAD").decode().strip()
        if not self.commit and shallow == "true":
            raise UsageError(f"this clone is shallow, and holds no merge base of {ref} and HEAD; {_FETCH}")
        if not self.commit:
            raise UsageError(f"{ref} and HEAD have no commit in common; name a commit that this work started from")

    def changed_files(self) -> dict[str, bytes | None]:
        """What is committed since, staged, edited or untracked, relative to the root. A move names both paths.

        Each that git tracks comes with its mode at the base, or with that of a submodule if it has become one.
        """
        fields = git.output(self._root, *_DIFF, self.commit, "--").split(b"\0")[:-1]
        changed: dict[bytes, bytes | None] = {}
        for about, path in zip(fields[::2], fields[1::2], strict=True):
            old_mode, new_mode = about.removeprefix(b":").split()[:2]
            changed[path] = new_mode if new_mode == git.SUBMODULE else old_mode
        untracked = git.output(
            self._root, "ls-files", "-z", "--others", "--exclude-standard", "--full-name", "--", ":/"
        )
        for path in untracked.split(b"\0")[:-1]:
            changed.setdefault(path.removesuffix(b"/"), None)
        return {self._from_root(os.fsdecode(path)): mode for path, mode in changed.items()}

    def paths(self) -> set[str]:
        """The files and folders that the root held at that commit."""
        listing = git.output(self._root, "ls-tree", "-r", "-t", "-z", "--name-only", self.commit)
        return set(os.fsdecode(listing).split("\0"))

    def content(self, path: str) -> bytes | None:
        """What a file inside the root held at that commit, if it was there."""
        blob = git.query(self._root, "rev-parse", "--verify", "--quiet", f"{self.commit}:./{path}").decode().strip()
        return git.output(self._root, "cat-file", "blob", blob) if blob else None

    def _from_root(self, path: str) -> str:
        if path.startswith(self._prefix):
            return path[len(self._prefix) :]
        return posixpath.relpath(f"/{path}", f"/{self._prefix}")


def find_commit(folder: str, ref: str) -> str | None:
    answer = git.query(folder, "rev-parse", "--verify", "--quiet", "--end-of-options", f"{ref}^{{commit}}")
    name = answer.decode().strip()
    # For a range, git prints its ends.
    return name if name.isalnum() else None


def unseen_edits(root: str, entries: list[git.Entry]) -> list[str]:
    """The edited files among those that git was told to take as unchanged."""
    trusted = {os.fsdecode(entry.path): entry for entry in entries if entry.is_trusted and entry.mode != git.LINK}
    present = [path for path in trusted if os.path.isfile(os.path.join(root, path))]
    edited = []
    for start in range(0, len(present), _MOST_ARGUMENTS):
        paths = present[start : start + _MOST_ARGUMENTS]
        blobs = git.output(root, "hash-object", "--", *paths).split()
        edited += [path for path, blob in zip(paths, blobs, strict=True) if blob != trusted[path].blob]
    return edited


def committed_in(root: str, folders: list[str]) -> list[str]:
    """The files that these folders have in the last commit, relative to the root."""
    if not git.is_in_repository(root) or not find_commit(root, "HEAD"):
        return []
    listing = git.output(root, "ls-tree", "-r", "-z", "--name-only", "HEAD")
    starts = tuple(f"{folder}/" for folder in folders)
    return [file for file in os.fsdecode(listing).split("\0") if file.startswith(starts)]
