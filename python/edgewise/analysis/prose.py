"""The files of a repository that are written for people: docs, changelogs and their fragments."""

from __future__ import annotations

import os
import re

_FOLDERS = (
    *("doc", "docs", ".github/DISCUSSION_TEMPLATE", ".github/ISSUE_TEMPLATE", ".github/PULL_REQUEST_TEMPLATE"),
    *(".changelog", ".changes", ".changeset", ".nx/version-plans", ".yarn/versions"),
    *("changelog.d", "newsfragments", "releasenotes"),
)
_FILE = re.compile(r"[\w. -]+\.(md|rst|adoc)|(AUTHORS|CHANGELOG|CODEOWNERS|COPYING|LICEN[CS]E|NOTICE)(-\w+)?(\.txt)?")
_MANIFESTS = frozenset({"Cargo.toml", "go.mod", "package.json", "pyproject.toml"})
_INCLUDE = re.compile(r'include_(?:str|bytes)!\s*\(\s*"([^"]+)"')


def prose_in(root: str) -> list[str]:
    """Sorted paths from the root. Left out are folders that hold a package, and what Rust sources compile in."""
    found = [folder for folder in _FOLDERS if _is_plain_folder(os.path.join(root, folder))]
    for folder in ("", ".github/"):
        if os.path.isdir(inside := os.path.join(root, folder)):
            found += [folder + entry.name for entry in os.scandir(inside) if _is_prose_file(entry)]
    included = _included_by_rust(root) if found else []
    return sorted(path for path in found if not any(f"{file}/".startswith(f"{path}/") for file in included))


def _is_prose_file(entry: os.DirEntry[str]) -> bool:
    return entry.is_file() and _FILE.fullmatch(entry.name) is not None


def _is_plain_folder(folder: str) -> bool:
    return os.path.isdir(folder) and all(_MANIFESTS.isdisjoint(names) for _, _, names in os.walk(folder))


def _included_by_rust(root: str) -> list[str]:
    """A crate often takes the README for its docs, and then runs the examples in it as tests."""
    included = []
    for folder, folders, names in os.walk(root):
        folders[:] = [name for name in folders if name not in ("node_modules", "target") and name[0] != "."]
        for file in (os.path.join(folder, name) for name in names if name.endswith(".rs")):
            if os.path.isfile(file):
                with open(file, encoding="utf-8", errors="replace") as source:
                    paths = _INCLUDE.findall(source.read())
                included += [os.path.relpath(os.path.join(folder, path), root) for path in paths]
    return included
