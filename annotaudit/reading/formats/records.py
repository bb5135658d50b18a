"""Plain JSON records as a table. Nested keys become dotted column names."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import chain, islice
from typing import Any

import polars as pl

from annotaudit.errors import AnnotauditError, listed
from annotaudit.reading.formats import json_text
from annotaudit.reading.formats.cells import cell_text
from annotaudit.reading.formats.file import File
from annotaudit.reading.formats.json_columns import Shape
from annotaudit.reading.grid import Grid, SparseColumns, filled_in, text_grid

_BATCH_ROWS = 20_000
# A column for every key takes rows times keys, however few cells are filled.
_FEW_KEYS = 100
_RARE_SHARE = 0.01
_MOST_EMPTY_CELLS = 5_000_000


class Table:
    """Gathers records. The cells of rare keys are kept apart, until a name asks for them."""

    def __init__(self, name: str) -> None:
        self._name, self._height = name, 0
        self._frames: list[pl.DataFrame] = []
        self._sparse: SparseColumns = {}

    def add_frame(self, frame: pl.DataFrame) -> None:
        self._frames.append(frame)
        self._height += frame.height

    def add(self, records: list[Any]) -> None:
        for at, record in enumerate(records):
            if not isinstance(record, dict):
                raise AnnotauditError(
                    f"{self._name}: record {self._height + at + 1:,} is not a JSON object. "
                    'Write one object per item, as in {"id": 1, "gpt": "Yes"}.'
                )
        records = [flat(own) if dict in map(type, own.values()) else own for own in records]
        counts = Counter(chain.from_iterable(records))
        least = _RARE_SHARE * len(records) + 1 if len(counts) > _FEW_KEYS else 0
        rare = {key for key, n in counts.items() if n < least}
        for row, record in enumerate(records if rare else (), self._height):
            for key in filter(rare.__contains__, record):
                self._sparse.setdefault(cell_text(key) or "", {})[row] = cell_text(record[key])
        usual = (key for key in counts if key not in rare)
        columns = {cell_text(key) or "": _texts([r.get(key) for r in records]) for key in usual}
        self.add_frame(pl.DataFrame(columns or None, height=len(records)))

    def finish(self) -> tuple[pl.DataFrame, SparseColumns]:
        frame = pl.concat(self._frames, how="diagonal", rechunk=False)
        is_small = len(self._sparse) * self._height <= _MOST_EMPTY_CELLS
        wanted = [key for key in self._sparse if is_small or key in frame]
        return filled_in(frame, self._sparse, wanted), self._sparse

    def grid(self, stem: str, format: str) -> Grid:
        frame, sparse = self.finish()
        if sparse and not frame.width:
            raise AnnotauditError(
                f"{self._name}: its records have no key in common, but {listed(sparse, 3)}. "
                'Write one object per item, as in {"id": 1, "gpt": "Yes"}.'
            )
        return text_grid(self._name, stem, format, frame.columns, frame, sparse)


def read(file: File, format: str, records: Iterator[Any], batch_rows: int | None) -> Iterator[Grid]:
    table = Table(file.name)
    while batch := list(islice(records, batch_rows or _BATCH_ROWS)):
        table.add(batch)
        if batch_rows:
            yield table.grid(file.stem, format)
            table = Table(file.name)
    if not batch_rows:
        yield table.grid(file.stem, format)


def read_lines(file: File, head: Iterable[Any]) -> Grid:
    """polars reads each block of lines that has the shape of the earlier ones; Python the rest."""
    table, shape = Table(file.name), Shape(head)
    for block in json_text.blocks(file):
        if (frame := shape.read(block.content)) is not None:
            table.add_frame(frame)
        elif records := block.records():
            table.add(records)
            shape.learn(records[:: max(1, len(records) // 200)])
    return table.grid(file.stem, json_text.LINES)


def flat(record: Mapping[Any, Any], prefix: str = "") -> dict[str, Any]:
    cells = {}
    for key, value in record.items():
        if isinstance(value, dict):
            cells.update(flat(value, f"{prefix}{key}."))
        else:
            cells[f"{prefix}{key}"] = value
    return cells


def _texts(values: list[Any]) -> pl.Series:
    kinds = set(map(type, values)) - {type(None)}
    if kinds <= {str}:
        with suppress(UnicodeError, TypeError, ValueError):  # half of a surrogate pair
            return pl.Series(values, dtype=pl.String)
    text = str if kinds == {int} else cell_text
    return pl.Series([None if value is None else text(value) for value in values], dtype=pl.String)
