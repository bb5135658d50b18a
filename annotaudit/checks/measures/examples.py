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
from annotaudit.columns.cells import copied
from annotaudit.schema.measures import Example
from annotaudit.schema.result import ERROR_COLUMNS, MOST_ERRORS, Task
from annotaudit.stats.arrays import Bools, Floats, Ints
from annotaudit.stats.patterns import totals
from annotaudit.stats.rules import VERIFIED
from annotaudit.table import ITEM, MISSING, TIE, item_ids, item_texts

# For the result: the judged candidate's errors, in a task and in all; then the other items.
_MOST_JUDGED, _MOST_JUDGED_IN_ALL = 2000, 6000
_MOST_BROKEN, _MOST_OF_OTHERS = 2000, 500
_FEWEST_IN_A_TASK = 10
# The examples' texts share this many characters, as do their raw answers, within these bounds.
_ROOM_IN_EXAMPLES = 1_500_000
_LONGEST_TEXT, _LONGEST_RAW = (200, 2000), (100, 500)
_LONGEST_VALUE = 100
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
    wanted = [min(own[0].counts.sum(), _MOST_JUDGED) if own else 0 for own in cells]
    n_judged = _shared_out(np.array(wanted, np.intp), min(_MOST_JUDGED_IN_ALL, MOST_ERRORS))
    quotas, end = _quotas(cells, n_judged), 1
    longest = int(np.clip(_MOST_CHARACTERS // max(quotas.sum(), 1), *_LONGEST_IN_A_CELL))
    listed, frames = [], [pl.DataFrame(schema=dict.fromkeys(ERROR_COLUMNS, pl.String))]
    for found, task, own, n_own in zip(measured, tasks, cells, n_judged, strict=True):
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
                fields["examples"] = _examples(found, _rows_to_show(found, rows, chosen, n_own))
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


def _quotas(cells: list[list[_Cells]], n_judged: Ints) -> Ints:
    """Each cell's rows in errors.csv, after a leading 0. Those that the result holds come first."""
    counts = np.concatenate([[0], *(one.counts for own in cells for one in own)])
    kept = (
        _shared_out(one.counts, 0 if at else n_own)
        for own, n_own in zip(cells, n_judged, strict=True)
        for at, one in enumerate(own)
    )
    firsts = np.concatenate([[0], *kept])
    return firsts + _shared_out(counts - firsts, MOST_ERRORS - firsts.sum())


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

    def among(self, is_kept: Bools) -> "_Chosen":
        """`is_kept` is by drawn row."""
        kept = is_kept[self.places]
        return _Chosen(self.annotator, self.places[kept], self.turns[kept])


def _lots(context: Context, ids: pl.Series) -> Ints:
    return ids.hash(context.study.seed % 2**32).to_numpy()


def _draw(context: Context, cells: list[_Cells], quotas: list[Ints]) -> tuple[Ints, list[_Chosen]]:
    """Rows in a random order that depends on the ids alone, and each annotator's first ones."""
    patterns = context.patterns
    # Only the rows that can be among a cell's first, with a wide margin, are sorted.
    reach = np.zeros(len(patterns.counts), dtype=np.float32)
    for one, quota in zip(cells, quotas, strict=True):
        enough = (quota + 4 * np.sqrt(quota) + 8) * (quota > 0) / np.maximum(one.counts, 1)
        np.maximum(reach, enough.astype(np.float32)[one.of_pattern], out=reach)
    limits = reach * 2.0**64

    def drawn(ids: pl.Series, rows: Ints) -> tuple[Ints, pl.Series]:
        is_drawn = _lots(context, ids) < limits[patterns.of_item[rows]]
        return rows[is_drawn], copied(ids.filter(is_drawn))

    column = item_ids(context.task)
    found = column.at_each((reach > 0)[patterns.of_item], drawn)
    rows, ids = np.concatenate([own for own, _ in found]), pl.concat(own for _, own in found)
    column.remember(rows, ids)
    rows = rows[np.argsort(_lots(context, ids))]
    chosen, pattern = [], patterns.of_item[rows]
    for one, quota in zip(cells, quotas, strict=True):
        cell = one.of_pattern[pattern]
        places = np.flatnonzero(quota[cell] > 0)
        places = places[np.argsort(cell[places], kind="stable")]
        cell = cell[places]
        sizes = np.bincount(cell, minlength=len(quota))
        turns = np.arange(len(cell)) - (np.cumsum(sizes) - sizes)[cell]
        kept, turns = turns < quota[cell], turns + 1 / (1 + one.counts[cell])
        chosen.append(_Chosen(one.annotator, places[kept], turns[kept]))
    return rows, chosen


def _rows_to_show(measured: Measured, drawn: Ints, chosen: list[_Chosen], n_judged: int) -> Ints:
    """In the order of their lots, so that the first few are a random sample."""
    context, (judged, *others) = measured.context, chosen
    n_broken, n_others = (
        max(most // context.n_tasks, _FEWEST_IN_A_TASK) for most in (_MOST_BROKEN, _MOST_OF_OTHERS)
    )

    def in_order(rows: Ints) -> Ints:
        rows = np.unique(rows)
        return rows[np.argsort(_lots(context, item_ids(context.task).gather(rows)))]

    is_spare = ~_is_wrong(context, judged.annotator, context.patterns.of_item[drawn])
    spare = [one.among(is_spare) for one in others]
    places = [*_first_places([judged], n_judged), *_first_places(spare, n_others)]
    return in_order(np.append(drawn[places], in_order(_broken(measured))[:n_broken]))


def _first_places(chosen: list[_Chosen], most: int) -> list[int]:
    if not chosen:
        return []
    places = np.concatenate([one.places for one in chosen])
    turns = np.concatenate([one.turns for one in chosen])
    return [*dict.fromkeys(places[np.argsort(turns, kind="stable")].tolist())][:most]


def _broken(measured: Measured) -> Ints:
    """The rows that an annotator got right, and its correction wrong."""
    context, found = measured.context, [np.zeros(0, np.intp)]
    for name, labels in (*_corrections(measured).items(), *measured.recommended.items()):
        reference = context.patterns.reference
        was_right = context.per_item((reference >= 0) & (context.judged[name] == reference))
        is_wrong = (labels >= 0) & (labels != context.per_item(reference))
        found.append(np.flatnonzero(was_right & is_wrong))
    return np.concatenate(found)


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
        texts = item_texts(table).gather(distinct)
        text = shortened(texts, longest).gather(places)
    columns = (
        pl.Series([table.name]).new_from_index(0, len(rows)),
        item_ids(table).gather(rows).cast(pl.String),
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


def _corrections(measured: Measured) -> dict[str, Ints]:
    """By annotator, held-out labels: of the repair that is trained on, or of offsets that help."""
    context = measured.context
    helping = (one for one in measured.offsets if one.recovery.verdict in VERIFIED)
    found = {one.recovery.annotator: one.labels for one in helping}
    found |= {context.default or "": context.learnt.labels} if context.learnt else {}
    return {name: labels for name, labels in found.items() if name in context.judged}


def _corrected(measured: Measured, name: str, rows: Ints) -> Ints:
    labels = _corrections(measured).get(name)
    return np.full(len(rows), MISSING) if labels is None else labels[rows]


def _examples(measured: Measured, rows: Ints) -> tuple[Example, ...]:
    context = measured.context
    pattern, labels = context.patterns.of_item[rows], context.task.labels
    fields = dict(zip(rows.tolist(), _about_items(context, rows), strict=True))
    for name, codes in context.judged.items():
        for one, code in zip(fields.values(), codes[pattern].tolist(), strict=True):
            if code != MISSING:
                one["answers"][name] = labels[code] if code >= 0 else None
    for name, corrected in _corrections(measured).items():
        for one, code in zip(fields.values(), corrected[rows].tolist(), strict=True):
            if code >= 0 and one["answers"].get(name) == one["reference"] != labels[code]:
                one["corrected"][name] = labels[code]
    for name, repaired in measured.recommended.items():
        for one, code in zip(fields.values(), repaired[rows].tolist(), strict=True):
            if code >= 0 and labels[code] != one["answers"].get(name):
                one["repaired"] = labels[code]
    wrong = {name: rows[_is_wrong(context, name, pattern)] for name in context.judged}
    wrong_rows = np.concatenate([*wrong.values()]).tolist()
    room = _ROOM_IN_EXAMPLES // context.n_tasks // max(len(wrong_rows), 1)
    errors = _frame(measured, wrong, int(np.clip(room, *_LONGEST_RAW)))
    for row, (name, label, corrected, raw) in zip(
        wrong_rows, errors.select("annotator", "label", "corrected", "raw").iter_rows(), strict=True
    ):
        one = fields[row]
        one["tied"] += [name] * (label is None)
        one["raw"] |= {name: raw} if raw else {}
        one["corrected"] |= {name: corrected} if corrected else {}
    return tuple(Example(**one) for one in fields.values())


def _about_items(context: Context, rows: Ints) -> Iterator[dict[str, Any]]:
    """The fields of each row's example, with no annotator's answer yet."""
    table = context.task

    def cells(column: str) -> pl.Series:
        return table.items.column(column).gather(rows).cast(pl.String)

    texts = cells(table.text_column) if table.text_column else _nulls(len(rows))
    lengths = texts.str.len_chars().fill_null(0).to_numpy().astype(np.intp)
    longest = _shared_out(lengths, _ROOM_IN_EXAMPLES // context.n_tasks).max(initial=0)
    by = {
        column: shortened(cells(column), _LONGEST_VALUE).to_list()
        for column in context.study.by
        if column in table.items and column != table.text_column
    }
    texts = shortened(texts, int(np.clip(longest, *_LONGEST_TEXT)))
    references = context.patterns.reference[context.patterns.of_item[rows]].tolist()
    for at, (item, text, code) in enumerate(zip(cells(ITEM), texts, references, strict=True)):
        yield {
            "item": item,
            "text": text,
            "reference": table.labels[code],
            "by": {column: values[at] for column, values in by.items() if values[at]},
            "answers": {},
            "raw": {},
            "corrected": {},
            "tied": [],
        }
