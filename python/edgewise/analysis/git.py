"""What git says has changed."""

from __future__ import annotations

import os
import posixpath
import subprocess

from ..errors import UsageError

# The mode by which git marks a symbolic link.
LINK = b"120000"
_FETCH = "run `git fetch --unshallow`, or in GitHub Actions give `actions/checkout` the setting `fetch-depth: 0`"


class Baseline:
    """The commit at which the work in `root` left `ref`: their merge base."""

    def __init__(self, root: str, ref: str) -> None:
        self._root = root
        about = self._git("rev-parse", "--is-shallow-repository", "--show-prefix")
        if about.returncode:
            raise UsageError(f"git can't tell what changed in {root}: {said(about)}; name the files with --files")
        shallow, _, prefix = os.fsdecode(about.stdout).removesuffix("\n").partition("\n")
        self._prefix = prefix
        commit = self._git("rev-parse", "--verify", "--quiet", "--end-of-options", f"{ref}^{{commit}}")
        if commit.returncode and ".." in ref:
            raise UsageError(f"{ref!r} is a range; name just its start, since the work is compared with the merge base")
        if commit.returncode:
            branch = ref.removeprefix("origin/")
            command = f"git fetch origin {branch}:refs/remotes/origin/{branch}"
            fetch = f"if it is a branch, run `{command}` and name origin/{branch}"
            shallow_help = f"; this clone is shallow, so also {_FETCH}" if shallow == "true" else ""
            raise UsageError(f"git knows no commit {ref!r}; {fetch}{shallow_help}")
        base = self._git("merge-base", commit.stdout.decode().strip(), "HEAD")
        if base.returncode and shallow == "true":
            raise UsageError(f"this clone is shallow, and holds no merge base of {ref} and HEAD; {_FETCH}")
        if base.returncode:
            raise UsageError(f"{ref} and HEAD have no commit in common; name a commit that this work started from")
        self.commit = base.stdout.decode().strip()

    def changed_files(self) -> list[str]:
        """What is committed since, staged, edited or untracked, relative to the root. A move names both paths."""
        tracked = ["diff", "--name-only", "-z", "--no-renames", "--no-ext-diff", "--ignore-submodules=none"]
        listings = (
            ["-c", "diff.relative=false", *tracked, self.commit, "--"],
            ["ls-files", "-z", "--others", "--exclude-standard", "--full-name", "--", ":/"],
        )
        files = []
        for arguments in listings:
            if (listing := self._git(*arguments)).returncode:
                raise UsageError(f"git can't tell what changed: {said(listing)}")
            files += os.fsdecode(listing.stdout).split("\0")[:-1]
        return [self._from_root(file.removesuffix("/")) for file in files]

    def content(self, path: str) -> bytes | None:
        """What a file inside the root held at that commit, if it was there."""
        shown = self._git("cat-file", "blob", f"{self.commit}:./{path}")
        return None if shown.returncode else shown.stdout

    def _from_root(self, path: str) -> str:
        if path.startswith(self._prefix):
            return path[len(self._prefix) :]
        return posixpath.relpath(f"/{path}", f"/{self._prefix}")

    def _git(self, *arguments: str) -> subprocess.CompletedProcess[bytes]:
        try:
            return run(self._root, *arguments)
        except UsageError as error:
            raise UsageError(f"{error}; name the changed files with --files") from None


def links(root: str) -> list[str]:
    """The tracked symbolic links inside a folder, relative to it. None where git can't tell."""
    try:
        listing = run(root, "ls-files", "-z", "--stage").stdout
    except UsageError:
        return []
    return [os.fsdecode(entry.partition(b"\t")[2]) for entry in listing.split(b"\0") if entry.startswith(LINK)]


def committed_in(root: str, folders: list[str]) -> list[str]:
    """The files that these folders have in the last commit, relative to the root. None where git can't tell."""
    try:
        listing = run(root, "ls-tree", "-r", "-z", "--name-only", "HEAD").stdout
    except UsageError:
        return []
    starts = tuple(f"{folder}/" for folder in folders)
    return [file for file in os.fsdecode(listing).split("\0") if file.startswith(starts)]


def run(folder: str, *arguments: str, given: bytes = b"") -> subprocess.CompletedProcess[bytes]:
    try:
        return subprocess.run(["git", "-C", folder, *arguments], input=given, capture_output=True, check=False)
    except FileNotFoundError:
        raise UsageError("git is not installed") from None


def said(process: subprocess.CompletedProcess[bytes]) -> str:
    return process.stderr.decode(errors="replace").strip().removeprefix("fatal: ")
