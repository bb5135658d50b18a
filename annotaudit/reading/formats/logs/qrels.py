"""TREC qrels: a topic, an iteration, a document and a grade to a line, and no header."""

import re

import polars as pl

from annotaudit.errors import AnnotauditError
from annotaudit.reading import names
from annotaudit.reading.formats.file import File
from annotaudit.reading.grid import Grid, text_grid

FORMAT = "TREC qrels"
_LINE = (
    r"^\s*(?P<topic>[^\s,;]+)\s+[Qq]?[0-9.]+\s+(?P<document>\S+)"
    r"\s+(?P<label>-?[0-9]+(?:\.[0-9]+)?)\s*$"
)


def recognises(file: File) -> bool:
    lines = file.head(1 << 12).decode("utf-8-sig", "ignore").splitlines()
    match = re.match(_LINE, next((line for line in lines if line.strip() and line[0] != "#"), ""))
    # A table's header may number its raters or its items: id 1 2 3.
    ranks = (names.id_rank, names.annotator_rank, names.text_rank)
    return match is not None and all(rank(match["topic"]) is None for rank in ranks)


def read(file: File) -> Grid:
    lines = pl.Series(file.path.read_text("utf-8-sig").split("\n"))
    is_data = ~lines.str.contains(r"^\s*(#|$)")
    rows = lines.str.extract_groups(_LINE).struct.unnest()
    if len(faults := (is_data & rows["label"].is_null()).arg_true()):
        raise AnnotauditError(
            f"{file.name}, line {faults[0] + 1:,}: TREC qrels have a topic, an iteration, a "
            "document and a grade on each line, and this one does not. Fix it, or delete it."
        )
    frame = rows.filter(is_data).select(
        pl.format("{}|{}", "topic", "document").alias("id"), pl.all()
    )
    grid = text_grid(file.name, file.stem, FORMAT, frame.columns, frame)
    grid.own_id = "id"
    return grid
