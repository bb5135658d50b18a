"""Each label's share in each slice: as labelled, corrected, and against the other slices."""

from collections.abc import Iterator

import numpy as np

from annotaudit.checks.context import Context
from annotaudit.checks.measures.measured import Measured
from annotaudit.checks.measures.slice_values import slice_values
from annotaudit.schema.base import estimate
from annotaudit.schema.measures import GroupShare
from annotaudit.stats import rules
from annotaudit.stats.arrays import Floats, Ints
from annotaudit.stats.group_shares import Cells, share_draws
from annotaudit.stats.intervals import from_draws
from annotaudit.stats.patterns import distinct_rows, totals
from annotaudit.stats.rates import Units


def group_shares(measured: Measured, name: str, column: str) -> Iterator[GroupShare]:
    context, patterns = measured.context, measured.context.patterns
    values, of_item = slice_values(context.task.items[column])
    # From here on, an entry is a set of items that are alike.
    _, example, counts = distinct_rows([of_item, patterns.of_item], len(of_item))
    group, pattern = of_item[example], patterns.of_item[example]
    said = np.maximum(context.judged[name][pattern], -1)
    entries = Units(counts, None, None if patterns.groups is None else patterns.groups[pattern])
    covered = counts * context.evidence.share[pattern]
    sizes = totals(group, covered, len(values))
    why_none = _why_none(measured, name)
    sample = None if why_none else _Sample(context, group, said, pattern, covered)
    own = [np.flatnonzero((group == at) & (said >= 0)) for at in range(len(values))]
    units = [*map(entries.at, own)]
    n_checked = totals(group, covered * patterns.checked[pattern], len(values))
    is_known = (n_checked >= rules.FEWEST_CLASS_ITEMS) | (n_checked == sizes)
    for label, label_name in enumerate(context.task.labels):
        if sample:
            rng = context.rng("group shares", column, label_name)
            shares, draws = share_draws(
                sample.cells, label, len(values), sample.inflation(label), rng
            )
            weights = sizes * (totals(sample.cells.group, None, len(values)) > 0)
            total, total_draws = shares @ weights, draws @ weights
        for at, value in enumerate(values):
            corrected = difference = None
            if sample and is_known[at] and weights[at]:
                corrected = from_draws(draws[:, at], shares[at])
                n_others = weights.sum() - weights[at]
                if n_others and np.delete(n_checked, at).sum() >= rules.FEWEST_CLASS_ITEMS:
                    difference = from_draws(
                        (draws[:, at] * weights.sum() - total_draws) / n_others,
                        (shares[at] * weights.sum() - total) / n_others,
                    )
            why = why_none or "too few of the group's items are checked"
            yield GroupShare(
                column=column,
                value=value,
                label=label_name,
                raw=estimate(units[at].rate(said[own[at]] == label).interval, "gave no labels"),
                corrected=estimate(corrected, why),
                difference=estimate(
                    difference, "too few other items are checked" if corrected else why
                ),
            )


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
        patterns, evidence = context.patterns, context.evidence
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

    def inflation(self, label: int) -> float:
        """The design effect of --group, on the annotator's errors or on the label itself."""
        if self._units.groups is None:
            return 1
        truth, hits = self._truth[label], self.cells.hits
        rates = hits[label] / np.maximum(hits.sum(axis=0), 1e-9)
        residuals = (truth - rates[self._cell], truth - self._units.rate(truth).value)
        return max(map(self._units.design_effect, residuals))
