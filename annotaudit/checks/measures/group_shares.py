"""Each label's share in each slice: as labelled, corrected, and against other slices."""

from collections.abc import Iterator
from itertools import combinations
from typing import Literal

import numpy as np

from annotaudit.checks.context import Context
from annotaudit.checks.measures.dates import periods
from annotaudit.checks.measures.measured import Measured
from annotaudit.checks.measures.slice_values import slice_values
from annotaudit.schema.base import estimate
from annotaudit.schema.measures import BLANK, OTHERS, GroupContrast, GroupShare
from annotaudit.stats import rules
from annotaudit.stats.arrays import Bools, Floats, Ints
from annotaudit.stats.group_shares import Cells, Drawn, along_a_line, combined, share_draws
from annotaudit.stats.patterns import distinct_rows, totals
from annotaudit.stats.rates import Units

_MOST_PAIRED = 8
_FEWEST_PERIODS = 3


def group_shares(
    measured: Measured, name: str, column: str
) -> Iterator[GroupShare | GroupContrast]:
    context, patterns = measured.context, measured.context.patterns
    values, of_item = slice_values(context.task.items[column])
    dated = periods(context.task.items[column])
    starts = dated.starts if dated else []
    # From here on, an entry is a set of items that are alike.
    _, example, counts = distinct_rows([of_item, patterns.of_item], len(of_item))
    group, pattern = of_item[example], patterns.of_item[example]
    said = np.maximum(context.judged[name][pattern], -1)
    entries = Units(counts, None, None if patterns.groups is None else patterns.groups[pattern])
    covered = counts * context.evidence.share[pattern]
    n_items, sizes = (totals(group, one, len(values)) for one in (counts, covered))
    why_none = _why_none(measured, name)
    sample = None if why_none else _Sample(context, group, said, pattern, covered)
    own = [np.flatnonzero((group == at) & (said >= 0)) for at in range(len(values))]
    units = [*map(entries.at, own)]
    n_checked = totals(group, covered * patterns.checked[pattern], len(values))
    weights = sizes * (totals(sample.cells.group, None, len(values)) > 0 if sample else 0)
    is_known = ((n_checked >= rules.FEWEST_CLASS_ITEMS) | (n_checked == sizes)) & (weights > 0)
    contrasts = [*_contrasts(values, starts, is_known, n_checked)]
    why = why_none or "too few of the group's items are checked"
    for label, label_name in enumerate(context.task.labels):
        drawn = sample.draws(column, label, len(values)) if sample else None
        raw = [one.rate(said[at] == label).interval for one, at in zip(units, own, strict=True)]
        for at, value in enumerate(values):
            alone, others = np.arange(len(values)) == at, weights * (np.arange(len(values)) != at)
            corrected = difference = None
            if drawn and is_known[at]:
                corrected = drawn.of(1.0 * alone)
                if others.any() and n_checked[~alone].sum() >= rules.FEWEST_CLASS_ITEMS:
                    difference = drawn.of(alone - others / others.sum())
            yield GroupShare(
                column=column,
                value=value,
                label=label_name,
                raw=estimate(raw[at], "gave no labels"),
                corrected=estimate(corrected, why),
                difference=estimate(
                    difference, "too few other items are checked" if corrected else why
                ),
                n_items=round(n_items[at]),
                n_checked=round(n_checked[at]),
                start=starts[at] if at < len(starts) else None,
            )
        for kind, first, last, parts in contrasts:
            yield GroupContrast(
                column=column,
                label=label_name,
                kind=kind,
                value=values[last],
                other=values[first],
                raw=estimate(combined(raw, parts), "gave no labels"),
                corrected=estimate(drawn.of(parts) if drawn else None, why),
            )


def _contrasts(
    values: list[str], starts: list[float], is_known: Bools, n_checked: Floats
) -> Iterator[tuple[Literal["pair", "trend"], int, int, Floats]]:
    """Each with its two groups, and what each group's share is multiplied by."""
    groups = [at for at, value in enumerate(values) if value not in (BLANK, OTHERS)]
    known, alone = [at for at in groups if is_known[at]], np.eye(len(values))
    for first, last in combinations(known, 2) if len(known) <= _MOST_PAIRED else ():
        yield "pair", first, last, alone[last] - alone[first]
    if starts and len(known) >= _FEWEST_PERIODS:
        rise = along_a_line(np.array(starts)[known], n_checked[known])
        yield "trend", known[0], known[-1], rise @ alone[known]


def _why_none(measured: Measured, name: str) -> str | None:
    evidence = measured.context.evidence
    if evidence.kind == "none":
        return "no reference labels"
    if evidence.by_reference:
        return "the checked items look chosen by their reference label"
    if not (evidence.covers_dataset and measured.models[name].comparison.covers_dataset):
        return "a large part of the dataset has no reference labels"
    return None


class _Sample:
    """The items that the checked ones stand for, in cells."""

    def __init__(
        self, context: Context, group: Ints, said: Ints, pattern: Ints, counts: Floats
    ) -> None:
        self._context, patterns, evidence = context, context.patterns, context.evidence
        kept = (evidence.coverage.frame | patterns.checked)[pattern] & (counts > 0)
        group, said, pattern, counts = group[kept], said[kept], pattern[kept], counts[kept]
        keys = [said] if evidence.strata is None else [said, evidence.strata[pattern]]
        stratum = distinct_rows(keys, len(said)).of_row
        cell, example, sizes = distinct_rows([group, stratum], len(said), counts)
        checked = patterns.checked[pattern]
        self._cell, pattern, counts = cell[checked], pattern[checked], counts[checked]
        self._truth = patterns.reference_votes[:, pattern] / patterns.n_raters[pattern]
        hits = np.array([totals(self._cell, counts * row, len(sizes)) for row in self._truth])
        self.cells = Cells(group[example], stratum[example], sizes, hits)
        clusters = None if patterns.groups is None else patterns.groups[pattern]
        self._units = Units(counts, None, clusters)

    def draws(self, column: str, label: int, n_groups: int) -> Drawn:
        """Of two labels, one mirrors the other, so that one contrast has one interval."""
        if label == 1 and self._context.n_labels == 2:
            return Drawn(*(1 - one for one in self.draws(column, 0, n_groups)))
        rng = self._context.rng("group shares", column, self._context.task.labels[label])
        return share_draws(self.cells, label, n_groups, self._inflation(label), rng)

    def _inflation(self, label: int) -> float:
        """The design effect of --group, on the annotator's errors or on the label itself."""
        if self._units.groups is None:
            return 1
        truth, hits = self._truth[label], self.cells.hits
        rates = hits[label] / np.maximum(hits.sum(axis=0), 1e-9)
        residuals = (truth - rates[self._cell], truth - self._units.rate(truth).value)
        return max(map(self._units.design_effect, residuals))
