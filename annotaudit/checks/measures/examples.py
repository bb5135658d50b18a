"""The checked items that annotators got wrong: rows for errors.csv, and fewer for the result.

Where there are too many, each cell of a confusion matrix gets an equal, random share of the room.
"""

from bisect import bisect
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from annotaudit.checks.context import Context
from annotaudit.checks.measures.error_table import shortened
from annotaudit.checks.measures.measured import Measured
from annotaudit.schema.measures import Example
from annotaudit.schema.result import ERROR_COLUMNS, MOST_ERRORS, Task
from annotaudit.stats.arrays import Bools, Floats, Ints
from annotaudit.stats.patterns import totals
from annotaudit.stats.rules import VERIFIED
from annotaudit.table import ITEM, MISSING, TIE

_MOST_EXAMPLES = 500
_FEWEST_IN_A_TASK = 10
_LONGEST_IN_AN_EXAMPLE = 500
# For errors.csv: a text gets an equal share of these, within the bounds that follow.
_MOST_CHARACTERS = 10_000_000
_LONGEST_IN_A_CELL = 200, 30_000


class _Cells(NamedTuple):
    """One annotator's errors, by reference label and then by the label given."""

    annotator: str
    of_pattern: Ints
    """The last cell holds the patterns that are no error, and counts none."""
    counts: Ints


def list_errors(
    measured: Sequence[Measured], tasks: Sequence[Task]
) -> tuple[list[Task], pl.DataFrame]:
    """The tasks with their examples, and the rows of errors.csv."""
    cells = [list(_cells(one.context)) for one in measured]
    counts = np.concatenate([[0], *(one.counts for own in cells for one in own)])
    quotas, end = _shared_out(counts, MOST_ERRORS), 1
    longest = int(np.clip(_MOST_CHARACTERS // max(quotas.sum(), 1), *_LONGEST_IN_A_CELL))
    n_examples = max(_MOST_EXAMPLES // max(len(tasks), 1), _FEWEST_IN_A_TASK)
    listed, frames = [], [pl.DataFrame(schema=dict.fromkeys(ERROR_COLUMNS, pl.String))]
    for found, task, own in zip(measured, tasks, cells, strict=True):
        context = found.context
        start, end = end, end + sum(len(one.counts) for one in own)
        fields: dict[str, Any] = {"n_listed_errors": 0}
        if quotas[start:end].any():
            rows, chosen = _draw(context, own, np.split(quotas[start:end], len(own)))
            frames.append(
                _frame(found, {one.annotator: rows[one.places] for one in chosen}, longest)
            )
            fields["n_listed_errors"] = frames[-1].height
            if context.study.examples:
                fields["examples"] = _examples(found, rows[_first_items(chosen, n_examples)])
        listed.append(task.model_copy(update=fields))
    return listed, pl.concat(frames)


def _is_wrong(context: Context, name: str, among: Ints | slice = slice(None)) -> Bools:
    codes, reference = context.judged[name][among], context.patterns.reference[among]
    return (reference >= 0) & (codes != reference) & ((codes >= 0) | (codes == TIE))


def _cells(context: Context) -> Iterator[_Cells]:
    """The train-on annotator's come first."""
    patterns, width = context.patterns, context.n_labels + 1
    first, last = patterns.reference.astype(np.int32) * width, context.n_labels * width
    for name in sorted(context.judged, key=lambda name: name != context.train_on):
        codes, wrong = context.judged[name], _is_wrong(context, name)
        given = np.where(codes == TIE, np.int16(context.n_labels), codes)
        cell = np.where(wrong, first + given, last)
        counts = totals(cell, patterns.counts * wrong, last + 1).astype(np.intp)
        yield _Cells(name, cell.astype(np.min_scalar_type(last)), counts)


def _shared_out(counts: Ints, room: int) -> Ints:
    """At most `room` in all, as evenly as the counts allow. Earlier cells get what is left over."""
    if counts.sum() <= room:
        return counts
    level = bisect(range(room + 1), room, key=lambda n: int(np.minimum(counts, n).sum())) - 1
    quotas = np.minimum(counts, level)
    quotas[np.flatnonzero(counts > level)[: room - quotas.sum()]] += 1
    return quotas


class _Chosen(NamedTuple):
    annotator: str
    places: Ints
    """Among the drawn rows, by cell."""
    turns: Floats
    """Its place within its cell; among equals, those of large cells have earlier turns."""


def _draw(context: Context, cells: list[_Cells], quotas: list[Ints]) -> tuple[Ints, list[_Chosen]]:
    """Rows in a random order that depends on the ids alone, and each annotator's first ones."""
    patterns = context.patterns
    # Only the rows that can be among a cell's first, with a wide margin, are sorted.
    reach = np.zeros(len(patterns.counts), dtype=np.float32)
    for one, quota in zip(cells, quotas, strict=True):
        enough = (quota + 4 * np.sqrt(quota) + 8) * (quota > 0) / np.maximum(one.counts, 1)
        np.maximum(reach, enough.astype(np.float32)[one.of_pattern], out=reach)
    lots = context.task.items[ITEM].hash(context.study.seed % 2**32).to_numpy()
    rows = np.flatnonzero(lots < (reach * 2.0**64)[patterns.of_item])
    rows = rows[np.argsort(lots[rows])]
    chosen, pattern = [], patterns.of_item[rows]
    for one, quota in zip(cells, quotas, strict=True):
        cell = one.of_pattern[pattern]
        places = np.flatnonzero(quota[cell] > 0)
        places = places[np.argsort(cell[places], kind="stable")]
        cell = cell[places]
        sizes = np.bincount(cell, minlength=len(quota))
        turns = np.arange(len(cell)) - (np.cumsum(sizes) - sizes)[cell]
        kept, is_other = turns < quota[cell], one.annotator != context.train_on
        turns = turns + (is_other + 1 / (1 + one.counts[cell])) / 2
        chosen.append(_Chosen(one.annotator, places[kept], turns[kept]))
    return rows, chosen


def _first_items(chosen: list[_Chosen], most: int) -> Ints:
    places = np.concatenate([one.places[one.turns < most] for one in chosen])
    turns = np.concatenate([one.turns[one.turns < most] for one in chosen])
    in_turn = dict.fromkeys(places[np.argsort(turns, kind="stable")].tolist())
    return np.sort(list(in_turn)[:most])


def _frame(measured: Measured, wrong: dict[str, Ints], longest: int) -> pl.DataFrame:
    """`wrong` has each annotator's rows."""
    context = measured.context
    table, of_item, rows = context.task, context.patterns.of_item, np.concatenate([*wrong.values()])
    labels = pl.Series([*table.labels, None], dtype=pl.String)

    def named(*codes: Ints) -> pl.Series:
        places = np.concatenate(codes).astype(np.int32)
        return labels.gather(np.where(places < 0, context.n_labels, places))

    label = named(*(context.judged[name][of_item[own]] for name, own in wrong.items()))
    text = raw = _nulls(len(rows))
    if context.study.examples:
        raw = pl.concat(_raw_answers(context, name, own) for name, own in wrong.items())
        raw = shortened(raw.str.strip_chars(), longest)
        raw = raw.zip_with(raw.ne_missing(label), text)
    if context.study.examples and table.text_column:
        distinct, places = np.unique(rows, return_inverse=True)
        texts = table.items[table.text_column].gather(distinct).cast(pl.String)
        text = shortened(texts, longest).gather(places)
    columns = (
        pl.Series([table.name]).new_from_index(0, len(rows)),
        table.items[ITEM].gather(rows).cast(pl.String),
        pl.Series([*wrong]).gather(np.repeat(range(len(wrong)), [*map(len, wrong.values())])),
        named(context.patterns.reference[of_item[rows]]),
        label,
        named(*(_corrected(measured, name, own) for name, own in wrong.items())),
        raw,
        text,
    )
    return pl.DataFrame(dict(zip(ERROR_COLUMNS, columns, strict=True)))


def _nulls(n: int) -> pl.Series:
    return pl.Series(dtype=pl.String).clear(n)


def _raw_answers(context: Context, name: str, rows: Ints) -> pl.Series:
    answers = next((one for one in context.task.with_role("llm") if one.name == name), None)
    if answers is None or answers.raw is None:
        return _nulls(len(rows))
    records = rows if answers.rows is None else np.searchsorted(answers.rows, rows)
    return answers.raw.gather(records).cast(pl.String)


def _corrected(measured: Measured, name: str, rows: Ints) -> Ints:
    """The held-out label of the repair that is trained on, or of offsets that help."""
    if (learnt := measured.context.learnt) and name == measured.context.default:
        return learnt.labels[rows]
    helping = (one for one in measured.offsets if one.recovery.verdict in VERIFIED)
    own = (one.labels[rows] for one in helping if one.recovery.annotator == name)
    return next(own, np.full(len(rows), MISSING))


def _examples(measured: Measured, rows: Ints) -> tuple[Example, ...]:
    context = measured.context
    pattern, labels = context.patterns.of_item[rows], context.task.labels
    fields: dict[int, dict[str, Any]] = {
        row: {"answers": {}, "raw": {}, "corrected": {}, "tied": []} for row in rows.tolist()
    }
    for name, codes in context.judged.items():
        for one, code in zip(fields.values(), codes[pattern].tolist(), strict=True):
            if code != MISSING:
                one["answers"][name] = labels[code] if code >= 0 else None
    wrong = {name: rows[_is_wrong(context, name, pattern)] for name in context.judged}
    errors = _frame(measured, wrong, _LONGEST_IN_AN_EXAMPLE).iter_rows()
    for row, error in zip(np.concatenate([*wrong.values()]).tolist(), errors, strict=True):
        one = fields[row]
        _, one["item"], name, one["reference"], label, corrected, raw, one["text"] = error
        one["tied"] += [name] * (label is None)
        one["raw"] |= {name: raw} if raw else {}
        one["corrected"] |= {name: corrected} if corrected else {}
    return tuple(Example(**one) for one in fields.values())
