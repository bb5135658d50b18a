"""Turn a journal into a score file, a few thousand rows at a time."""

import tempfile
from collections.abc import Generator, Iterable, Mapping
from pathlib import Path

import numpy as np
import polars as pl

from annotaudit.files import replacing
from annotaudit.store.journal import Journal
from annotaudit.store.layout import READOUTS, RECORD, Record, kind_of, readout_prefixes
from annotaudit.store.readouts import Readouts, has_failed
from annotaudit.tabular import guard_formulas

_ROWS = 10_000


def frames(journal: Journal, records: Mapping[str, Record]) -> Generator[pl.DataFrame, None, None]:
    """The rows of the file. `records` is by task; the name '' stands for no task column."""
    top_k = journal.any_censored()
    schema = _schema(records, top_k)
    first_token_only = top_k and not journal.any_whole_label()
    for task, record in records.items():
        stamp = record.model_copy(update={"first_token_only": first_token_only})
        text: str | None = stamp.model_dump_json(exclude_none=True)
        for items, keys, readouts in journal.scored(task, _ROWS):
            gap = [None] * len(items)
            columns = _columns(readouts, keys, record) | {
                "item": items,
                "task": [task] * len(items),
                RECORD: [text, *gap[1:]],
            }
            yield pl.DataFrame({name: columns.get(name, gap) for name in schema}, schema=schema)
            text = None


def write_scores(parts: Iterable[pl.DataFrame], path: Path) -> None:
    kind = kind_of(path)
    with replacing(path) as temporary:
        if kind == "parquet":
            _write_parquet(parts, temporary)
            return
        with temporary.open("wb") as file:
            for number, part in enumerate(parts):
                if kind == "jsonl":
                    text = part.write_ndjson()
                else:
                    separator = "\t" if kind == "tsv" else ","
                    text = guard_formulas(part)[0].write_csv(
                        include_header=number == 0, separator=separator
                    )
                file.write(text.encode())


def _write_parquet(parts: Iterable[pl.DataFrame], path: Path) -> None:
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=path.name) as folder:
        try:
            pieces = []
            for number, part in enumerate(parts):
                pieces.append(Path(folder) / f"{number}.parquet")
                part.write_parquet(pieces[-1])
            pl.scan_parquet(pieces, glob=False).sink_parquet(path)
        except pl.exceptions.ComputeError as error:  # how polars reports a full disk
            raise OSError(str(error)) from None


def _schema(records: Mapping[str, Record], top_k: bool) -> pl.Schema:
    labels = dict.fromkeys(label for record in records.values() for label in record.labels)
    first = next(iter(records.values()))
    chosen = first.readout
    others = [prefix for prefix in readout_prefixes(chosen) if prefix != "score_"]
    names = ["item", "label"] if "" in records else ["item", "task", "label"]
    return pl.Schema(
        [(name, pl.String()) for name in names]
        + [(f"score_{label}", pl.Float64()) for label in labels]
        + [(f"censored_{label}", pl.Boolean()) for label in labels if top_k]
        + [(prefix + label, pl.Float64()) for prefix in others for label in labels]
        + [("mass", pl.Float64()), ("shortened", pl.Boolean())]
        + [("raw", pl.String())] * bool(first.samples)
        + [("key", pl.String()), (RECORD, pl.String())]
    )


def _columns(readouts: Readouts, keys: list[str], record: Record) -> dict[str, object]:
    scores = readouts.values[:, READOUTS.index(record.readout)]
    censored = np.zeros(scores.shape, bool) if readouts.censored is None else readouts.censored
    # An upper bound is no answer: with every label censored, the item has no label.
    best = np.where(censored, -np.inf, scores).argmax(axis=1)
    labels = [None if censored[row, k] else record.labels[k] for row, k in enumerate(best)]
    failed = [False] * len(keys) if readouts.raw is None else list(map(has_failed, readouts.raw))
    columns: dict[str, object] = {
        "label": labels,
        # With no key, the next run asks again. And a failed call says nothing of the mass.
        "key": [None if lost else key for key, lost in zip(keys, failed, strict=True)],
        "mass": [
            None if lost and label is None else float(f"{mass:.6g}")
            for mass, label, lost in zip(readouts.mass, labels, failed, strict=True)
        ],
        "shortened": readouts.shortened,
    }
    if readouts.raw is not None:
        columns["raw"] = readouts.raw.tolist()
    for k, label in enumerate(record.labels):
        columns[f"censored_{label}"] = censored[:, k]
        for r, prefix in enumerate(readout_prefixes(record.readout)):
            columns[prefix + label] = readouts.values[:, r, k]
    return columns
