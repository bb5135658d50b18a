"""Dotted names that reach into cells of JSON: lists, and objects that were saved as text."""

from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from typing import Any

import polars as pl

from annotaudit.reading.answers.failures import field_kind
from annotaudit.reading.answers.structured import structures_in
from annotaudit.reading.formats.cells import cell_text
from annotaudit.reading.formats.records import flat
from annotaudit.reading.grid import Grid
from annotaudit.spelling import name_key

Indices = tuple[int, ...]
"""Where a value is, in the lists that its name passes through without a number."""
_Found = dict[Indices, Any]


def add_nested(grid: Grid, row_names: Sequence[str], annotator_names: Sequence[str]) -> None:
    """Give each name a column. A list on the way to one of `row_names` gives a row each."""
    found: dict[str, list[_Found]] = {}
    roots: dict[str, str] = {}
    for name in dict.fromkeys([*row_names, *annotator_names]):
        for root, column, cells in _reached(grid, name):
            found[column], roots[column] = cells, root
    if not found:
        return
    # A cell's indices are () unless the name passed through a list.
    split = {roots[n] for n in row_names if any(own and () not in own for own in found.get(n, ()))}
    in_rows = [column for column in found if roots[column] in split]
    rows = [
        (row, at)
        for row in range(grid.height)
        for at in _deepest({own for column in in_rows for own in found[column][row]})
    ]

    def value(column: str, row: int, at: Indices) -> Any:
        own = found[column][row]
        if column not in in_rows:
            return [*own.values()] or None
        return next((own[at[:n]] for n in range(len(at), -1, -1) if at[:n] in own), None)

    columns = [pl.Series(c, [cell_text(value(c, *own)) for own in rows], pl.String) for c in found]
    if split:
        grid.frame = grid.frame[[row for row, _ in rows]].drop(split)
    grid.add(*columns)


def nested_names(grid: Grid) -> list[str]:
    """For messages: the dotted names of the fields in columns of records."""
    names: list[str] = []
    for column in grid.columns[:100]:
        for value in map(_decoded, grid.sample(column, 5)[:5]):
            for record in value[:3] if isinstance(value, list) else [value]:
                names += flat(record, f"{column}.") if isinstance(record, dict) else ()
    return list(dict.fromkeys(names))


def _reached(grid: Grid, name: str) -> Iterator[tuple[str, str, list[_Found]]]:
    """The column that a name starts in, each column that it makes, and that one's values by row."""
    parts = name.split(".")
    n = next((n for n in range(len(parts), 0, -1) if grid.find(".".join(parts[:n]))), 0)
    if n in (0, len(parts)):
        return
    root, is_glob = grid.find(".".join(parts[:n])) or "", bool(set("*?") & set(name))
    columns: dict[str, list[_Found]] = {}
    for row, cell in enumerate(grid.text(root)):
        for path, indices, value in _walk(_decoded(cell), parts[n:], root, ()):
            field = path.rpartition(".")[2]
            is_named = name_key(field) == name_key(parts[-1]) or not field_kind(field)
            column = path if is_glob else name if is_named else ".".join([*parts[:-1], field])
            if column not in columns:
                columns[column] = [{} for _ in range(grid.height)]
            columns[column][row][indices] = value
    yield from ((root, column, cells) for column, cells in columns.items())


def _walk(
    value: Any, parts: list[str], path: str, indices: Indices
) -> Iterator[tuple[str, Indices, Any]]:
    if not parts or value is None:
        yield from [(path, indices, value)] if value is not None else []
        return
    first, rest = parts[0], parts[1:]
    value = _decoded(value) if isinstance(value, str) else value
    is_position = first.isdecimal() or (first in "*?" and (rest or not isinstance(value, dict)))
    if isinstance(value, dict) and (not is_position or first in value):
        for key, inner in value.items():
            # A record's error comes with its label, which may be a default. `success` is a verdict.
            tells_of_failure = not rest and key != "success" and field_kind(str(key))
            if tells_of_failure or fnmatchcase(name_key(str(key)), name_key(first)):
                yield from _walk(inner, rest, f"{path}.{key}", indices)
        return
    # A cell holds a list of one as its element.
    for at, element in enumerate(value if isinstance(value, list) else [value]):
        if is_position and fnmatchcase(str(at), first):
            yield from _walk(element, rest, f"{path}.{at}", indices)
        elif not is_position and isinstance(value, list):
            yield from _walk(element, parts, path, (*indices, at))


def _deepest(every: set[Indices]) -> list[Indices]:
    inner = {indices[:n] for indices in every for n in range(len(indices))}
    return sorted(every - inner) or [()]


def _decoded(cell: str | None) -> Any:
    values, rest = structures_in(cell) if cell and cell.lstrip()[:1] in "[{`" else ([], "")
    return values[0] if values and not rest.strip("` \n") else cell
