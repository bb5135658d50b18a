"""A task's distinct raw answers with their counts, and the way back from those to each record."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
import polars as pl

from annotaudit.columns.threads import on_every_core
from annotaudit.reading.grid import RAW, Role
from annotaudit.reading.rows.runs import Run, dictionary_keys
from annotaudit.stats.arrays import Ints
from annotaudit.table import MISSING

_CHUNK = 1 << 18
_Found = TypeVar("_Found")


@dataclass(frozen=True)
class Tally:
    runs: list[Run]
    texts: list[str]
    """The distinct answers, but for those whose status the format states."""
    keys: Ints
    """Each one's number in the answers' shared dictionary, ascending."""
    per_run: list[Counter[str]]
    per_annotator: dict[tuple[str, Role], Counter[str]]
    dictionary: pl.Series
    """The keys hold for as long as any column of that dictionary lives."""

    def given(self, *roles: Role) -> list[Counter[str]]:
        """The answers of each annotator with one of these roles."""
        return [own for (_, role), own in self.per_annotator.items() if role in roles]

    def pooled(self, *roles: Role) -> Counter[str]:
        total: Counter[str] = Counter()
        for own in self.given(*roles):
            total.update(own)
        return total

    def lookup(self, codes: Sequence[int], n_labels: int) -> Ints:
        """A table for `code_run`, from a code per text."""
        table = np.full(self.keys.max(initial=0) + 1, MISSING, code_type(n_labels))
        table[self.keys] = codes
        return table


def code_type(n_labels: int) -> type[np.integer[Any]]:
    return np.int8 if n_labels <= 127 else np.int16


def tally(runs: list[Run]) -> Tally:
    dictionary = pl.Series(dtype=RAW)
    counted = each_run(_count, runs)
    keys = np.unique(np.concatenate([own for own, _ in counted])) if runs else np.zeros(0, np.int64)
    texts: list[str] = []
    if len(keys):
        texts = pl.Series(keys - 1, dtype=pl.UInt32).cat.to(RAW).cast(pl.String).to_list()
    found = Tally(runs, texts, keys, [], {}, dictionary)
    for run, (own, counts) in zip(runs, counted, strict=True):
        given = (texts[at] for at in np.searchsorted(keys, own).tolist())
        found.per_run.append(answers := Counter(dict(zip(given, counts.tolist(), strict=True))))
        found.per_annotator.setdefault((run.annotator, run.role), Counter()).update(answers)
    return found


def each_run(work: Callable[[Run], _Found], runs: list[Run]) -> list[_Found]:
    is_long = any(len(run.raw) > _CHUNK for run in runs[:1])
    return on_every_core(work, runs) if is_long else [*map(work, runs)]


def code_run(run: Run, lookup: Ints) -> Ints:
    codes = np.empty(len(run.raw), lookup.dtype)
    for start in range(0, len(codes), _CHUNK):
        lookup.take(_keys(run, start), out=codes[start : start + _CHUNK], mode="clip")
    return codes if run.status is None else np.where(run.status, run.status, codes)


def _keys(run: Run, start: int) -> Ints:
    """A chunk of the run's keys; 0 where there is nothing to parse."""
    cells, end = run.raw if run.answers is None else run.answers, start + _CHUNK
    keys = dictionary_keys(cells.slice(start, _CHUNK)) if run.keys is None else run.keys[start:end]
    return keys if run.status is None else np.where(run.status[start:end], 0, keys)


def _count(run: Run) -> tuple[Ints, Ints]:
    if len(run.raw) < 10_000:
        keys, counts = np.unique(_keys(run, 0), return_counts=True)
    else:
        parts = [np.bincount(_keys(run, start)) for start in range(0, len(run.raw), _CHUNK)]
        totals = np.zeros(max(map(len, parts)), np.int64)
        for part in parts:
            totals[: len(part)] += part
        keys = np.flatnonzero(totals)
        counts = totals[keys]
    return keys[keys > 0].astype(np.int64), counts[keys > 0]
