"""Parquet, with the class names that Hugging Face datasets keep in its metadata."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import polars as pl

from annotaudit.errors import AnnotauditError
from annotaudit.reading.formats.cells import text_frame
from annotaudit.reading.formats.file import File
from annotaudit.reading.grid import Grid, text_grid


def read(file: File, batch_rows: int | None) -> Iterator[Grid]:
    for frame, has_names in _frames(file, batch_rows):
        frame, format = text_frame(frame), "Hugging Face Parquet" if has_names else "Parquet"
        yield text_grid(file.name, file.stem, format, frame.columns, frame)


def column_names(file: File) -> list[str]:
    with _damage_reported(file), file.path.open("rb") as source:
        return list(pl.read_parquet_schema(source))


def records(file: File) -> Iterator[dict[str, Any]]:
    return (row for frame, _ in _frames(file, None) for row in frame.iter_rows(named=True))


def _frames(file: File, batch_rows: int | None) -> Iterator[tuple[pl.DataFrame, bool]]:
    with _damage_reported(file):
        scan = pl.scan_parquet(file.path, glob=False, hive_partitioning=False)
        with file.path.open("rb") as source:
            features = _features(pl.read_parquet_metadata(source).get("huggingface"))
        parts = [scan]
        if batch_rows:
            n_rows = scan.select(pl.len()).collect().item()
            parts = [scan.slice(at, batch_rows) for at in range(0, max(n_rows, 1), batch_rows)]
        for part in parts:
            frame = part.collect()
            named = [_named(file, frame[c], features[c], c) for c in features if c in frame]
            yield frame.with_columns(named), bool(features)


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
