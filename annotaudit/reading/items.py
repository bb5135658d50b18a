"""The items to score. Unlike an audit, scoring needs no annotator."""

import logging
from collections.abc import Iterator

import polars as pl

from annotaudit.reading.columns.hub_splits import with_splits
from annotaudit.reading.columns.layout import Layout
from annotaudit.reading.columns.planning import column_guesses, guess_note, lay_out_items
from annotaudit.reading.columns.reshaping import reshaped
from annotaudit.reading.columns.text_column import TextGuess
from annotaudit.reading.grid import Grid, no_rows
from annotaudit.reading.inputs import Data, iter_grids, list_inputs, read_grids
from annotaudit.reading.rows.item_columns import ItemColumns
from annotaudit.reading.rows.joining import checked_ids, join
from annotaudit.reading.rows.runs import cut_runs
from annotaudit.spelling import in_order, tidy
from annotaudit.study import Study
from annotaudit.table import ITEM

TASK = "__task__"
"""In a frame of items, the column of each row's task, when the data has a task column."""

_FIRST_BATCH_ROWS = 10_000
_STREAMED = ("CSV", "TSV", "JSON Lines", "Parquet", "Hugging Face Parquet")


def read_items(data: Data, study: Study) -> pl.DataFrame:
    """`ITEM`, `TASK` if any, and every column as text. The text column is also `text`."""
    layouts = _lay_out(read_grids(list_inputs(data)), study)
    _tell_guesses(layouts, study)
    joined = join(layouts, study.missing, may_edit=study.allow_edited_text)
    columns = ItemColumns(layouts, joined, study)
    if not any(layout.task for layout in layouts):
        return _with_text(columns.of(None, {}).whole(), columns.text)
    tasks, frames = cut_runs(layouts, joined, study)[0], []
    for name in in_order(tasks):
        frame = columns.of(tasks[name].members(joined), tasks[name].rows).whole()
        frames.append(frame.with_columns(pl.lit(name).alias(TASK)))
    return _with_text(pl.concat(frames, how="diagonal"), columns.text)


def iter_items(data: Data, study: Study, batch_rows: int) -> Iterator[pl.DataFrame]:
    """The rows of `read_items` in batches. A wide table is streamed, so an id may come again."""
    inputs = list_inputs(data)
    # Columns are guessed from the first batch, which must therefore not be tiny.
    size = max(batch_rows, _FIRST_BATCH_ROWS)
    firsts = [next(iter_grids([part], size)) for part in inputs]
    is_one_table = all(set(grid.columns) == set(firsts[0].columns) for grid in firsts)
    # Whether ids come again in another split shows only once all are read.
    has_splits = any(grid.split for grid in with_splits(firsts, study))
    layout = None if has_splits else _lay_out(firsts[:1], study)[0]
    if not layout or layout.is_long or not is_one_table or firsts[0].format not in _STREAMED:
        yield from read_items(data, study).iter_slices(batch_rows)
        return
    _tell_guesses([layout], study)
    n_before = 0
    for grid in iter_grids(inputs, size):
        grid = reshaped(grid, study)
        absent = [column for column in layout.grid.columns if column not in grid.cells]
        grid.frame = grid.frame.with_columns(pl.lit(None, pl.String).alias(c) for c in absent)
        frame = grid.frame.cast(pl.String)
        if layout.id:
            ids = checked_ids(Layout(grid, layout.id), study.missing, n_before).whole()
        else:
            ids = pl.int_range(n_before, n_before + frame.height, dtype=pl.UInt32, eager=True)
        frame = frame.select(ids.alias(ITEM), pl.all())
        if layout.task:
            tidied = {task: tidy(task) for task in frame[layout.task].drop_nulls().unique()}
            frame = frame.with_columns(frame[layout.task].replace(tidied).alias(TASK))
        n_before += frame.height
        yield from _with_text(frame, layout.text).iter_slices(batch_rows)
    if not n_before:
        raise no_rows(layout.grid.name)


def _lay_out(grids: list[Grid], study: Study) -> list[Layout]:
    layouts = lay_out_items(grids, study)
    for layout in layouts:
        layout.text = layout.text or TextGuess([layout.grid], Study()).by_content(layout)
    return layouts


def _tell_guesses(layouts: list[Layout], study: Study) -> None:
    for note in guess_note(column_guesses(layouts, study)):
        logging.getLogger("annotaudit").info(note)


def _with_text(frame: pl.DataFrame, column: str | None) -> pl.DataFrame:
    return frame.with_columns(frame[column].alias("text")) if column else frame
