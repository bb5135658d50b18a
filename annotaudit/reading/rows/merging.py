"""One annotator's runs as one record per item, and a ledger of what became of each row."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from annotaudit.errors import AnnotauditError, listed
from annotaudit.reading.columns.layout import Layout
from annotaudit.reading.formats.providers.batch import is_batch
from annotaudit.reading.grid import RAW
from annotaudit.reading.names import annotator_rank, describes_an_answer, is_row_number
from annotaudit.reading.rows.id_checks import key_flags, task_hint
from annotaudit.reading.rows.joining import Join
from annotaudit.reading.rows.repeats import by_file_flags
from annotaudit.reading.rows.runs import Run
from annotaudit.schema.provenance import LedgerEntry
from annotaudit.spelling import quoted
from annotaudit.stats.arrays import Floats, Ints
from annotaudit.table import ERROR, MISSING, SKIPPED, Answers

# A row that plays several parts, as a wide row does, counts as the last of these that it is.
_UNUSED, DUPLICATED, MERGED, FIRST = range(4)


class Ledger:
    def __init__(self, layouts: list[Layout], joined: Join) -> None:
        self._layouts, self._joined = layouts, joined
        self._fates = [np.zeros(layout.grid.height, np.int8) for layout in layouts]

    def record(self, grid: int, rows: Ints | None, fates: Ints | int) -> None:
        where = slice(None) if rows is None else rows
        self._fates[grid][where] = np.maximum(self._fates[grid][where], fates)

    def entries(self) -> tuple[LedgerEntry, ...]:
        return tuple(self._entry(at) for at in range(len(self._layouts)))

    def _entry(self, at: int) -> LedgerEntry:
        layout, fates, items = self._layouts[at], self._fates[at], self._joined.items[at]
        grid, is_shared = layout.grid, self._joined.is_shared
        if not layout.annotators and not layout.task and items is not None:
            fates[:] = DUPLICATED
            fates[np.unique(items, return_index=True)[1]] = FIRST
        is_kept = (fates == FIRST) | (fates == _UNUSED)
        n_unmatched = 0 if is_shared is None else int((is_kept & ~is_shared[items]).sum())
        return LedgerEntry(
            file=grid.name,
            format=grid.format,
            n_read=len(fates) + grid.n_empty + grid.n_superseded,
            n_matched=int(is_kept.sum()) - n_unmatched,
            n_unmatched=n_unmatched,
            n_duplicated=int((fates == DUPLICATED).sum()),
            n_merged=int((fates == MERGED).sum()) + grid.n_superseded,
            n_empty=grid.n_empty,
        )


@dataclass(frozen=True)
class Merger:
    layouts: list[Layout]
    joined: Join
    ledger: Ledger
    members: Ints | None
    """The task's items, ascending. None: all."""

    @property
    def n_items(self) -> int:
        return len(self.joined.ids if self.members is None else self.members)

    def positions(self, grid: int, rows: Ints | None) -> Ints | None:
        """Where some rows' items are among the task's. None: all of them, in order."""
        items = self.joined.items_of(grid, rows)
        if items is None or self.members is None:
            return items
        return np.searchsorted(self.members, items)

    def by_item(self, runs: list[Run], values: list[Floats]) -> Floats:
        """NaN where there is none. Of repeated rows the highest, so that order does not matter."""
        by_item = np.full(self.n_items, np.nan)
        for run, own in zip(runs, values, strict=True):
            positions = self.positions(run.grid, run.rows)
            np.fmax.at(by_item, np.arange(len(own)) if positions is None else positions, own)
        return by_item

    def merge(self, runs: list[Run], codes: list[Ints]) -> Answers:
        name, role = runs[0].annotator, runs[0].role
        positions = [self.positions(run.grid, run.rows) for run in runs]
        rows, raw, code = positions[0], runs[0].raw, codes[0]
        if len(runs) > 1:
            rows = np.concatenate([np.arange(self.n_items) if p is None else p for p in positions])
            kinds = {run.raw.dtype for run in runs}
            kind = raw.dtype if len(kinds) == 1 else pl.String() if pl.String() in kinds else RAW
            raw = pl.concat([run.raw.cast(kind) for run in runs])
            code = np.concatenate(codes)
        fates: Sequence[Ints | int] = [FIRST] * len(runs)
        if rows is not None and not (rows[1:] > rows[:-1]).all():
            kept, every_fate = self._choose(runs, rows, code, raw)
            fates = np.split(every_fate, np.cumsum([len(part) for part in codes])[:-1])
            rows, raw, code = rows[kept], raw.gather(kept), code[kept]
        for run, fate in zip(runs, fates, strict=True):
            self.ledger.record(run.grid, run.rows, fate)
        is_dense = rows is None or len(rows) == self.n_items
        return Answers(name, role, code, None if is_dense else rows, raw)

    def _choose(
        self, runs: list[Run], rows: Ints, codes: Ints, raw: pl.Series
    ) -> tuple[Ints, Ints]:
        """The record to keep for each item, in the items' order; and each record's fate."""
        order = np.argsort(rows, kind="stable")
        is_first = np.r_[True, rows[order][1:] != rows[order][:-1]]
        fates = np.full(len(rows), FIRST, np.int8)
        if is_first.all():
            return order, fates
        # A label beats a reply with none, which beats a failed request, which beats a blank.
        worth = np.select(
            [codes == MISSING, np.isin(codes, (ERROR, SKIPPED))], [-99, codes - 20], codes
        )
        spelling = raw.cast(pl.String).rank("dense").fill_null(0).to_numpy()
        best = np.lexsort((spelling, -worth, rows))
        item = np.cumsum(is_first) - 1
        winner = best[is_first][item]
        clashes = np.flatnonzero((codes[best] >= 0) & (codes[best] != codes[winner]))
        if len(clashes):
            pair = [int(winner[clashes[0]]), int(best[clashes[0]])]
            raise self._clash(runs, sorted(pair), rows, raw, len(np.unique(item[clashes])))
        repeats = codes[order] == codes[order[is_first]][item]
        fates[order] = np.where(is_first, FIRST, np.where(repeats, DUPLICATED, MERGED))
        return best[is_first], fates

    def _clash(
        self, runs: list[Run], pair: list[int], rows: Ints, raw: pl.Series, n: int
    ) -> AnnotauditError:
        ends = np.cumsum([len(run.raw) for run in runs])
        first, second = (self.layouts[runs[at].grid] for at in np.searchsorted(ends, pair, "right"))
        row = int(rows[pair[0]])
        item = str(self.joined.ids[row if self.members is None else int(self.members[row])])
        files = " and ".join(dict.fromkeys([first.grid.name, second.grid.name]))
        return AnnotauditError(
            f"{files}: duplicate id {listed([item])} has different labels from "
            f"'{runs[0].annotator}': {listed(raw.gather(pair).cast(pl.String))}"
            + (f" (so do {n - 1:,} more ids). " if n > 1 else ". ")
            + self._fix(runs[0], first, second)
        )

    def _fix(self, run: Run, first: Layout, second: Layout) -> str:
        if hint := task_hint(first):
            return hint.strip()
        # A column called judge or rater may have been taken for that annotator's labels.
        who = [c for c in (*first.free_columns, run.annotator) if annotator_rank(c) is not None]
        if who and not first.is_long:
            return f"For one row per annotator, add --annotator {quoted(who[0])} --label COLUMN."
        usual = "Keep one of the rows, or name the right id column with --id."
        if first is second:
            flags = (column := _completing_the_key(first)) and key_flags(first, column)
            key = f"Keep one of the rows or, if they are different items, name their key: {flags}"
            return key if flags else usual
        if is_batch(first.grid) and is_batch(second.grid):
            flags = f"--llm {quoted(first.grid.stem)} --llm {quoted(second.grid.stem)}"
            return f"To compare two runs of one model, name them by their files: {flags}."
        alike = [own for own in self.layouts if set(own.answers) == set(first.answers)]
        if run.role == "llm" and len(alike) > 1 and (flags := by_file_flags(alike)):
            return f"If each file is a model's or a prompt's, name them: {flags}"
        return f"{usual} If these are two annotators or two runs, give them different names."


def _completing_the_key(layout: Layout) -> str | None:
    """A column that tells apart all the rows that share an id."""
    frame, key = layout.grid.cells, {layout.id, layout.task, layout.annotator} - {None}
    others = [
        c for c in layout.free_columns[:50] if not (describes_an_answer(c) or is_row_number(c))
    ]
    fitting = [c for c in others if not frame.whole(filter(None, {*key, c})).is_duplicated().any()]
    return min(fitting, key=lambda column: frame[column].n_unique(), default=None)
