"""Read a score file."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any, BinaryIO

import polars as pl

from annotaudit.errors import AnnotauditError, listed
from annotaudit.schema.provenance import ModelRun
from annotaudit.spelling import fold
from annotaudit.store.layout import (
    READOUTS,
    RECORD,
    Record,
    kind_of,
    parse_record,
    readout_prefixes,
)
from annotaudit.store.readouts import Readouts, has_failed
from annotaudit.tabular import unguarded

_ROWS = 10_000
_TEXTS = ("item", "task", "label", "raw")
_NUMBER_PREFIXES = ("score_", *(f"{readout}_" for readout in READOUTS))


@dataclass(frozen=True)
class ScoreTable:
    source: str
    """For messages."""
    stem: str
    frame: pl.DataFrame
    """`item`, `task` where there is one, and the score, prob and censored columns.

    With several tasks, a row has no score for the labels of the other tasks.
    """
    runs: tuple[ModelRun, ...] = ()
    """One per task, as far as the file records them."""
    annotator: str | None = None
    paths: tuple[Path, ...] = ()
    neighbours: tuple[str, ...] | None = None
    """For columns in the data: the LLMs in the same file. None for a score file."""

    def for_task(self, task: str) -> pl.DataFrame:
        if "task" not in self.frame:
            return self.frame
        names = [
            name for name in self.frame["task"].drop_nulls().unique() if fold(name) == fold(task)
        ]
        return self.frame.filter(pl.col("task").is_in(names))

    @property
    def run(self) -> ModelRun | None:
        return self.runs[0] if self.runs else None


def load_scores(path: str | os.PathLike[str]) -> ScoreTable:
    path = Path(path)
    if not path.is_file():
        raise AnnotauditError(f"The score file {path} does not exist. Check the path.")
    with _reading(path):
        parts = [part for part in _batches(path) if part.height] if path.stat().st_size else []
    if not parts:
        raise AnnotauditError(f"The score file {path} has no rows. Make it with annotaudit score.")
    return score_file(pl.concat(parts, how="diagonal", rechunk=True), path)


def score_file(frame: pl.DataFrame, path: Path) -> ScoreTable:
    """Check the rows of a score file, and give each column its type."""
    records = _records_in(frame, path)
    if "item" not in frame.columns or not any(c.startswith("score_") for c in frame.columns):
        raise AnnotauditError(
            f"{path} is not a score file, which has an 'item' column and one 'score_<label>' "
            f"column per label. Its columns are {listed(frame.columns)}."
        )
    frame = _typed(frame.drop(RECORD, strict=False), path)
    runs = (_run(frame, task, record) for task, record in records.items())
    return ScoreTable("the scores", "model", frame, tuple(runs))


def keyed_scores(path: Path) -> Iterator[tuple[list[str], Readouts]]:
    """What a run can reuse, a few thousand rows at a time."""
    records: dict[str, Record] = {}
    with _reading(path):
        for batch in _batches(path):
            records |= _records_in(batch, path)
            frame = _typed(batch, path)
            for task, record in records.items():
                yield _keyed(frame.filter(pl.col("task") == task) if task else frame, record)


def _keyed(rows: pl.DataFrame, record: Record) -> tuple[list[str], Readouts]:
    labels = record.labels
    names = [prefix + label for prefix in readout_prefixes(record.readout) for label in labels]
    flags = [f"censored_{label}" for label in labels]
    rows = rows.drop_nulls([*names, "key", "shortened"])
    if "raw" in rows:  # the first release gave a failed call a key too
        rows = rows.filter(~pl.Series(map(has_failed, rows["raw"]), dtype=pl.Boolean))
    return rows["key"].to_list(), Readouts(
        rows[names].to_numpy().reshape(-1, 3, len(labels)),
        rows["shortened"].to_numpy(),
        rows[flags].fill_null(False).to_numpy() if set(flags) <= set(rows.columns) else None,
        raw=rows["raw"].to_numpy() if "raw" in rows else None,
    )


def _batches(path: Path) -> Iterator[pl.DataFrame]:
    """The file's rows. Text formats are read as text, so that the id 007 stays 007."""
    kind = kind_of(path)
    if kind == "jsonl":
        with path.open(encoding="utf-8-sig") as lines:
            objects = (json.loads(line) for line in lines if line.strip())
            while rows := list(islice(objects, _ROWS)):
                names = dict.fromkeys((name for row in rows for name in row), pl.String)
                yield pl.DataFrame(rows, schema=names, strict=False)
    elif kind == "parquet":
        yield from pl.scan_parquet(path, glob=False).collect_batches(chunk_size=_ROWS)
    else:
        separator = "\t" if kind == "tsv" else ","
        # polars would map the whole file into memory.
        with path.open("rb") as file:
            header = _whole_rows(file, 1)
            while content := _whole_rows(file, _ROWS):
                frame = pl.read_csv(header + content, separator=separator, infer_schema=False)
                # Ours have apostrophes that keep a spreadsheet from running a cell.
                guarded = [name for name in _TEXTS if name in frame and "key" in frame]
                yield frame.with_columns(unguarded(frame[name]) for name in guarded)


def _whole_rows(file: BinaryIO, n_lines: int) -> bytes:
    """That many lines, and then as many as it takes to close a quoted cell."""
    lines = [b"".join(islice(file, n_lines))]
    is_open = lines[0].count(b'"') % 2
    while is_open and (line := file.readline()):
        lines.append(line)
        is_open ^= line.count(b'"') % 2
    return b"".join(lines)


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, TypeError, pl.exceptions.PolarsError) as error:
        reason = str(error).partition("\n")[0].rstrip(".")
        raise AnnotauditError(
            f"Cannot read the score file {path} as {kind_of(path)}: {reason}. "
            "Make it again with annotaudit score."
        ) from None


def _records_in(rows: pl.DataFrame, path: Path) -> dict[str, Record]:
    """Each task's record. The only task of a file with no `task` column has the name ''."""
    columns = rows.columns
    if RECORD not in columns:
        return {}
    task = pl.col("task").cast(pl.String) if "task" in columns else pl.lit("")
    text = pl.col(RECORD).cast(pl.String)
    found = rows.filter(text != "").select(task.fill_null("").alias("task"), text)
    return {name: parse_record(text, path) for name, text in found.iter_rows()}


def _typed(frame: pl.DataFrame, path: Path) -> pl.DataFrame:
    ours = "key" in frame.columns
    columns = []
    for column in frame:
        name = column.name
        if name in ("item", "task", "label"):
            column = column.cast(pl.String)
        elif name.startswith("censored_") or name == "shortened":
            column = column.cast(pl.String).str.to_lowercase().is_in(["true", "1"])
        elif name.startswith("score_") or (
            ours and (name == "mass" or name.startswith(_NUMBER_PREFIXES))
        ):
            column = _numbers(column, path)
        columns.append(column)
    return pl.DataFrame(columns)


def _numbers(column: pl.Series, path: Path) -> pl.Series:
    if column.dtype == pl.String:
        column = column.str.strip_chars().replace("", None)
    numbers = column.cast(pl.Float64, strict=False)
    bad = (column.is_not_null() & ~numbers.is_finite().fill_null(False)).arg_true()
    if len(bad):
        raise AnnotauditError(
            f"{path}, row {bad[0] + 1}: '{column.name}' is {listed([column[bad[0]]])}, which is "
            "not a finite number. Put a log-probability there, or remove the row."
        )
    return numbers


def _run(frame: pl.DataFrame, task: str, record: Record) -> ModelRun:
    if "task" in frame.columns:
        frame = frame.filter(pl.col("task").fill_null("") == task)
    mass: Any = frame["mass"].mean() if {"key", "mass"} <= set(frame.columns) else None
    recorded = record.model_dump(include=set(ModelRun.model_fields))
    return ModelRun(
        **recorded | {"prompt": record.prompt or None, "from_requests": bool(record.from_requests)},
        task=task,
        n_shortened=int(frame["shortened"].sum()) if "shortened" in frame.columns else 0,
        label_mass=None if mass is None else min(round(mass, 10), 1.0),
        n_unlabelled=frame["label"].null_count() if "label" in frame.columns else 0,
    )
