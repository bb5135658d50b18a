"""Tables of scores: score files, a user's own tables, and score columns in the data."""

import re
from contextlib import suppress
from pathlib import Path, PurePath

import numpy as np
import polars as pl

from annotaudit.errors import AnnotauditError, listed
from annotaudit.reading.columns.id_columns import choose_ids
from annotaudit.reading.columns.layout import Layout
from annotaudit.reading.columns.planning import SCORE_COLUMN
from annotaudit.reading.columns.reshaping import add_key
from annotaudit.reading.inputs import list_inputs, read_grids
from annotaudit.reading.scores.tokens import PLACEHOLDER
from annotaudit.stats.arrays import Bools, Floats
from annotaudit.store.layout import RECORD
from annotaudit.store.read import ScoreTable, score_file
from annotaudit.store.readouts import unlisted_bound
from annotaudit.study import Study
from annotaudit.study.study import id_name
from annotaudit.study.toml import split_score_source

# What a probability of 0 is held at when nothing in its row is smaller.
_SMALLEST_PROBABILITY = 1e-12
_MOST_TOTAL = 1.05


def read_score_table(source: str, study: Study) -> ScoreTable:
    name, file = split_score_source(source)
    paths = list_inputs(file)
    frames, runs = [], ()
    for grid in read_grids(paths):
        if not grid.find("item"):
            add_key(grid, study)
        layout = Layout(
            grid, task=grid.find("task") or (grid.find(study.task) if study.task else None)
        )
        layout.scores = [column for column in grid.columns if SCORE_COLUMN.fullmatch(column)]
        layout.id = grid.find("item") or grid.find(id_name(study) or "item")
        if RECORD in grid.cells:
            runs = score_file(grid.frame.cast(pl.String), Path(grid.name)).runs  # type: ignore[assignment]
        choose_ids([layout], Study())
        if not layout.id or not layout.scores:
            lacks = "score_<label> or prob_<label> columns" if layout.id else "id column"
            raise AnnotauditError(
                f"--scores: {grid.name} has no {lacks}. A score file has an id and a column "
                f"per label; this one has {listed(grid.columns)}. "
                "A provider's batch file is passed as data instead."
            )
        frames.append(score_frame(layout, grid.text(layout.id)))
    stem = PurePath(file).name.partition(".")[0] or "scores"
    return ScoreTable(file, stem, pl.concat(frames, how="diagonal"), runs, name, tuple(paths))


def score_name(column: str) -> str | None:
    """A column of scores by its usual name: 'Prob Yes' is prob_Yes."""
    name = re.sub(r"(?i)^prob(?:a|ability)?[ ._-]", "prob_", column)
    return name if SCORE_COLUMN.fullmatch(name) else None


def score_frame(layout: Layout, ids: pl.Series) -> pl.DataFrame:
    columns = {"item": ids} | {score_name(c) or c: layout.grid.text(c) for c in layout.scores}
    return pl.DataFrame(columns | ({"task": layout.grid.text(layout.task)} if layout.task else {}))


def score_columns(frame: pl.DataFrame) -> dict[str, str]:
    """By label, the column that holds its scores on these rows. Log-probabilities come first."""
    found: dict[str, dict[str, str]] = {"score": {}, "prob": {}, "censored": {}}
    for column in frame.iter_columns():
        if (parts := SCORE_COLUMN.fullmatch(column.name)) and column.null_count() < len(column):
            found[parts[1].lower()][parts[2]] = column.name
    return max(found["score"], found["prob"], key=len)


def log_probabilities(source: str, frame: pl.DataFrame, columns: list[str]) -> tuple[Floats, Bools]:
    """Rows by columns, and which are censored. A blank or a zero probability is censored."""
    values = np.column_stack([_numbers(source, frame, column) for column in columns])
    is_probability = columns[0].lower().startswith("prob_")
    if is_probability:
        if ((values < 0) | (values > 1.001)).any():
            raise AnnotauditError(
                f"{source}: the columns {listed(columns)} must hold probabilities between 0 and 1. "
                "Name columns of log-probabilities or logits score_<label>."
            )
        with np.errstate(divide="ignore"):
            values = np.log(values)
    unknown = ~np.isfinite(values) | (values <= PLACEHOLDER)
    blank = unknown & ~np.isneginf(values)
    for at, column in enumerate(columns):
        flag = f"censored_{column.partition('_')[2]}"
        if flag in frame:
            flags = frame[flag].cast(pl.String).str.to_lowercase().is_in(["true", "1"])
            unknown[:, at] |= flags.fill_null(False).to_numpy()
    if not unknown.any():
        return values, unknown
    known = np.where(unknown, np.inf, values)
    bounds, total = (
        known.min(axis=1),
        np.where(unknown, 0, np.exp(np.minimum(known, 1))).sum(axis=1),
    )
    # Logits leave no remainder to go by, but a blank one was lower than any that was kept.
    are_logits = (total > _MOST_TOTAL).any()
    bounds = np.minimum(bounds, known.min() - 1) if are_logits else unlisted_bound(bounds, total)
    floor = np.minimum(bounds, known.min(initial=np.log(_SMALLEST_PROBABILITY)))
    stated = np.where(np.isfinite(values) & (values > PLACEHOLDER), values, floor[:, None])
    bounded = stated if are_logits else np.minimum(stated, bounds[:, None])
    return np.where(blank, bounds[:, None], np.where(unknown, bounded, values)), unknown


def with_complement(source: str, frame: pl.DataFrame, other: str) -> pl.DataFrame:
    """Where one of two labels has a column of probabilities, the `other` has the rest."""
    column = next(iter(score_columns(frame).values()))
    is_log = column.lower().startswith("score_")
    with suppress(AnnotauditError):
        numbers = _numbers(source, frame, column)
        shares = np.exp(np.minimum(numbers, 1)) if is_log else numbers
        if not ((shares < 0) | (shares > 1.001)).any():
            own = pl.Series(f"prob_{column.partition('_')[2]}", np.minimum(shares, 1)).fill_nan(
                None
            )
            return frame.drop(column).with_columns(own, (1 - own).alias(f"prob_{other}"))
    return frame


def _numbers(source: str, frame: pl.DataFrame, name: str) -> Floats:
    column = frame[name]
    numbers = column.cast(pl.Float64, strict=False)
    if numbers.null_count() > column.null_count():
        text = column.str.normalize("NFKC").str.strip_chars().str.to_lowercase()
        text = text.str.replace(",", ".").str.replace("\u2212", "-")
        text = text.replace(["", "na", "n/a", "null", "none"], None)
        numbers = text.str.strip_suffix("%").cast(pl.Float64, strict=False)
        numbers = numbers / (1 + 99 * text.str.ends_with("%").cast(pl.Int8))
        column = text
    bad = (column.is_not_null() & (numbers.is_null() | (numbers == np.inf))).arg_true()
    if len(bad):
        raise AnnotauditError(
            f"{source}: column '{name}' holds {listed([frame[name][bad[0]]])} for the id "
            f"'{frame['item'][bad[0]]}', which is not a number. Fix it, or leave the cell blank."
        )
    return numbers.to_numpy()
