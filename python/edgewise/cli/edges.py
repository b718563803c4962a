"""Edges with their places, as the commands that list them print them."""

from . import output

# The dependency, the dependent, and the file, line and column.
Located = tuple[str, str, str | None, int | None, int | None]


def as_json(edges: list[Located]) -> list[dict[str, object]]:
    return [
        {"from": dependency, "to": dependent, "file": file, "line": line, "column": column}
        for dependency, dependent, file, line, column in edges
    ]


def as_lines(edges: list[Located], count: int, indent: str) -> list[str]:
    """`edges` are the first of `count`."""
    lines = [
        f"{indent}{output.printable(file or '')}:{line}: {dependent} needs {dependency}"
        for dependency, dependent, file, line, _ in edges
    ]
    return lines + ([f"{indent}... {count - len(edges):,} more; --all shows them"] if count > len(edges) else [])
