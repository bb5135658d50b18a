"""Parquet, with the class names that Hugging Face datasets keep in its metadata."""

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from threading import Lock
from typing import Any

import polars as pl

from annotaudit.columns import Column, Columns, Part
from annotaudit.columns.threads import on_every_core
from annotaudit.errors import AnnotauditError
from annotaudit.reading.formats import large
from annotaudit.reading.formats.cells import text_frame
from annotaudit.reading.formats.file import File
from annotaudit.reading.grid import Grid, text_grid


def read(file: File, batch_rows: int | None) -> Iterator[Grid]:
    source = _Source(file)
    format = "Hugging Face Parquet" if source.features else "Parquet"
    if batch_rows:
        starts = range(0, max(source.n_rows, 1), batch_rows)
        bodies: Iterable[Columns] = (
            Columns(text_frame(source.rows(at, batch_rows))) for at in starts
        )
    else:
        bodies = [_left_in_place(source) or Columns(text_frame(source.rows()))]
    for body in bodies:
        yield text_grid(file.name, file.stem, format, body.columns, body)


def column_names(file: File) -> list[str]:
    with _damage_reported(file), file.path.open("rb") as source:
        return list(pl.read_parquet_schema(source))


def records(file: File) -> Iterator[dict[str, Any]]:
    return _Source(file).rows().iter_rows(named=True)


class _Source:
    def __init__(self, file: File) -> None:
        self.file = file
        with _damage_reported(file), file.path.open("rb") as source:
            self._scan = pl.scan_parquet(file.path.absolute(), glob=False, hive_partitioning=False)
            self.features = _features(pl.read_parquet_metadata(source).get("huggingface"))
            self.n_rows: int = self._scan.select(pl.len()).collect().item()
        self._path = file.path.absolute()
        self._version = _version(self._path)

    def rows(
        self, start: int = 0, n: int | None = None, names: Iterable[str] | None = None
    ) -> pl.DataFrame:
        if _version(self._path) != self._version:
            raise AnnotauditError(
                f"{self.file.name} has changed or moved since it was read. Run the command again."
            )
        chosen = pl.all() if names is None else pl.selectors.by_name(dict.fromkeys(names))
        with _damage_reported(self.file):
            frame = self._scan.slice(start, n).select(chosen).collect()
            features = {name: own for name, own in self.features.items() if name in frame}
            return frame.with_columns(_named(self.file, frame[c], features[c], c) for c in features)


def _version(path: Path) -> tuple[int, int] | None:
    with suppress(OSError):
        return (found := path.stat()).st_size, found.st_mtime_ns
    return None


def _left_in_place(source: _Source) -> Columns | None:
    """None for a table to hold, or one whose unpacked copy will be gone."""
    file, n_rows = source.file, source.n_rows
    if not file.n_alike or file.path.is_relative_to(file.scratch) or not n_rows:
        return None
    first = source.rows(0, large.HEAD_ROWS)
    head = text_frame(first)
    sizes = {
        own.name: int(own.cast(pl.String).str.len_bytes().sum()) / len(own) + 16 for own in head
    }
    if not large.is_large(file, n_rows, n_rows * sum(sizes.values())):
        return None
    roots = {
        name: own.name for own in first[:, ::-1] for name in text_frame(own.to_frame()).columns
    }
    usual, lock = large.coders(head, is_large=True), Lock()

    n_held = large.part_rows(1 + sum(sizes[name] for name in usual))

    def held(start: int) -> list[pl.Series | None]:
        block = text_frame(source.rows(start, n_held, map(roots.__getitem__, usual)))
        return [own.codes(block[name].cast(pl.String)) for name, own in usual.items()]

    def part(name: str, start: int, n: int) -> pl.Series:
        with lock:  # each read holds a whole row group of the column, which can be large
            frame = source.rows(start, n, [roots[name]])
        return text_frame(frame)[name].cast(pl.String)

    def lazy(name: str) -> Column:
        step = large.part_rows(sizes[name])
        ends = ((at, min(step, n_rows - at)) for at in range(0, n_rows, step))
        return Column(name, pl.String(), [Part(n, partial(part, name, at, n)) for at, n in ends])

    blocks = on_every_core(held, range(0, n_rows, n_held)) if usual else []
    found = {
        name: large.put_together(codes)
        for name, parts in zip(usual, zip(*blocks, strict=True), strict=True)
        if len(codes := [one for one in parts if one is not None]) == len(parts)
    }
    return Columns.of(found[name] if name in found else lazy(name) for name in head.columns)


@contextmanager
def _damage_reported(file: File) -> Iterator[None]:
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        raise AnnotauditError(
            f"{file.name} is a damaged or unfinished Parquet file ({str(error)[:80]}). "
            "Download or save it again."
        ) from None


def _features(metadata: str | None) -> dict[str, Any]:
    """Those of the columns with a ClassLabel somewhere in them."""
    try:
        features = json.loads(metadata or "")["info"]["features"]
        return {name: own for name, own in features.items() if '"ClassLabel"' in json.dumps(own)}
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
        return {}


def _named(file: File, column: pl.Series, feature: Any, path: str) -> pl.Series:
    # A list is written as [feature] or as {"feature": feature}, also around a struct of lists.
    if isinstance(feature, list) and feature:
        return _named(file, column, feature[0], path)
    if not isinstance(feature, dict):
        return column
    if "_type" in feature and "feature" in feature:
        return _named(file, column, feature["feature"], path)
    if column.dtype == pl.Struct:
        fields = [
            _named(file, own, feature.get(own.name), f"{path}.{own.name}")
            for own in column.struct.unnest()
        ]
        named = pl.when(column.is_not_null()).then(pl.struct(fields))
        return pl.select(named.alias(column.name)).to_series()
    if isinstance(column.dtype, pl.List | pl.Array):
        lists = column.arr.to_list() if column.dtype == pl.Array else column
        rows = lists.to_frame("element").with_row_index()
        each = rows.explode("element", empty_as_null=False, keep_nulls=False)
        each = each.with_columns(_named(file, each["element"], feature, path))
        rows = rows.join(each.group_by("index").agg(named="element"), on="index", how="left")
        # An empty list is an answer, and a missing one is not.
        named = pl.when(pl.col("element").is_not_null()).then(pl.col("named").fill_null([]))
        return rows.sort("index").select(named.alias(column.name)).to_series()
    names = feature.get("names") if feature.get("_type") == "ClassLabel" else None
    if not isinstance(names, list) or not column.dtype.is_integer():
        return column
    if (column >= len(names)).any():
        raise AnnotauditError(
            f"{file.name}: column '{path}' holds the class number {column.max()!s}, but "
            f"its metadata names only {len(names)} classes. Save the dataset again."
        )
    # -1, which means unlabelled, has no name.
    by_number = {at: str(name) for at, name in enumerate(names) if name is not None}
    return column.replace_strict(by_number, default=None, return_dtype=pl.String)
