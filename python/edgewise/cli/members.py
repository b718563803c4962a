"""Which members of a workspace a command is about."""

from __future__ import annotations

import os

from . import output

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..graph import Draft


def around_here(draft: Draft) -> str | None:
    """The innermost member that the current folder lies in. One at the root does not count."""
    here = os.path.relpath(os.path.realpath(os.curdir), os.path.realpath(draft.internal.origin.root))
    if here == os.curdir:
        return None
    around = [
        (len(folder), name)
        for name, folder in draft.internal.kernel.members()
        if folder and f"{here}/".startswith(f"{folder}/")
    ]
    return max(around)[1] if around else None


def narrowed_to_here(draft: Draft, selectors: list[str]) -> list[str]:
    """Inside a member's folder, that member is the default for `--in`. An exact id means itself anywhere."""
    if any(selector.startswith("in:") for selector in selectors) or (member := around_here(draft)) is None:
        return selectors
    nodes = draft.internal.nodes
    # A selector with a `#` has said which members it is for.
    is_placed = [nodes.find(selector) is not None or "#" in selector for selector in selectors]
    if selectors and all(is_placed):
        return selectors
    output.note(f"only {output.printable(member)}, since this is its folder; `--in '*'` takes every member")
    if not any(is_placed):
        return [*selectors, f"in:{member}"]
    loose = [selector for selector, placed in zip(selectors, is_placed, strict=True) if not placed]
    kept = [selector for selector, placed in zip(selectors, is_placed, strict=True) if placed]
    return [*kept, *nodes.ids(nodes.matching([*loose, f"in:{member}"]))]
