"""Corrected labels against native ones: the gain in macro-F1, and whether it is more than luck."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from annotaudit.interval import Interval
from annotaudit.stats import rules
from annotaudit.stats.arrays import N_DRAWS, Bools, Floats, Ints
from annotaudit.stats.crossfit import ScoredItems
from annotaudit.stats.intervals import Z, from_draws, wilson
from annotaudit.stats.patterns import distinct_rows, renumber
from annotaudit.stats.shuffles import shuffle_test

# More units than this are pooled at random, which changes a standard error by about 3%.
_MOST_UNITS = 500
_FEWEST_POOLS = 20


class LabelCounts(NamedTuple):
    """Weighted counts by label. Row 0 is the sample's; the other rows are bootstrap draws."""

    true: Floats
    predicted: Floats
    correct: Floats

    def macro_f1(self, judged: Bools) -> Floats:
        size = (self.true + self.predicted)[:, judged]
        return (2 * self.correct[:, judged] / np.where(size > 0, size, 1)).mean(axis=1)


@dataclass(frozen=True)
class Correction:
    labels: Ints
    """The corrected label of each item with a reference."""
    judged: Bools
    """The labels that macro-F1 is the mean over."""
    native: LabelCounts
    corrected: LabelCounts
    before: Interval
    """Macro-F1, as is `after`."""
    after: Interval
    gain: Interval
    lift: Interval
    """Corrected macro-F1 minus its mean over shuffles among items with the same native label."""
    p_value: float

    def is_better(self, n_tried: int = 1) -> bool:
        """A gain alone is no proof, since random labels also gain on a constant answer."""
        return self.gain.low > 0 and self.p_value <= rules.ONE_SIDED_LEVEL / n_tried


def compare_correction(
    items: ScoredItems, corrected: Ints, judged: Bools, rng: np.random.Generator
) -> Correction:
    """Compare `corrected`, a label for each of `items.checked`, with the native labels.

    Macro-F1 is over the `judged` labels. The bootstrap is paired, and draws whole groups where
    there are any, or else items within strata. Needs at least one item with a reference.
    """
    rows, n_labels = items.checked, items.n_labels
    truth, native = items.reference[rows].astype(np.intp), items.native[rows]
    weights = items.weights(rows)
    blocks = renumber(items.strata_of(rows).astype(np.intp) * n_labels + native)
    truths, predictions = _table(blocks, truth, n_labels), _table(blocks, corrected, n_labels)
    units, copies, unit_strata = _units(
        items, (blocks * n_labels + truth) * n_labels + corrected, rng
    )

    # An item's part in the shuffles' mean count, truths * predictions / size, to first order.
    sizes = truths.sum(axis=1, keepdims=True)
    truth_rates, prediction_rates = truths / sizes, predictions / sizes
    by_chance = (
        _table(units, truth, n_labels, weights * prediction_rates[blocks, truth])
        + _table(units, corrected, n_labels, weights * truth_rates[blocks, corrected])
        - _sum_by_unit(truth_rates * prediction_rates, blocks, units, weights)
    )
    columns = [
        _table(units, truth, n_labels, weights),
        _table(units, native, n_labels, weights),
        _table(units, truth, n_labels, weights * (native == truth)),
        _table(units, corrected, n_labels, weights),
        _table(units, truth, n_labels, weights * (corrected == truth)),
        by_chance,
    ]
    true, *totals = np.hsplit(_bootstrap(np.hstack(columns), copies, unit_strata, rng), 6)
    before, after = LabelCounts(true, totals[0], totals[1]), LabelCounts(true, totals[2], totals[3])
    native_f1, macro_f1 = before.macro_f1(judged), after.macro_f1(judged)
    gain: Floats = macro_f1 - native_f1
    lift: Floats = macro_f1 - after._replace(correct=totals[4]).macro_f1(judged)

    size = true[0] + after.predicted[0]
    block_weights = np.bincount(blocks, weights)[:, None] / sizes
    credit = block_weights * 2 * judged / np.where(size > 0, size, 1) / judged.sum()
    p_value = shuffle_test(macro_f1[0], truths, predictions, credit, rng)
    if items.groups is not None:
        gain, lift = _widened(gain, len(copies)), _widened(lift, len(copies))
        # Shuffling items ignores their groups, so the resampled groups must show a lift too.
        p_value = max(p_value, (1 + np.count_nonzero(lift[1:] <= 1e-12)) / (1 + N_DRAWS))
    old, new, gained, lifted = map(interval_of, (native_f1, macro_f1, gain, lift))
    return Correction(corrected, judged, before, after, old, new, gained, lifted, float(p_value))


def interval_of(values: Floats) -> Interval:
    """The sample's value, which comes first, and the percentile interval of the draws after it."""
    value = float(values[0])
    return from_draws(values[1:], value) or Interval(value, value, value)


class Rates(NamedTuple):
    accuracy: Interval | None
    miss_rates: list[Interval | None]
    precisions: list[Interval | None]


def error_rates(
    items: ScoredItems, labels: Ints, tally: LabelCounts, rng: np.random.Generator
) -> Rates:
    """The rates behind a tally of `labels`: Wilson's intervals for a plain random sample.

    Otherwise they come from the draws, with half an item added to each outcome. That item weighs
    as much as one that could have had the outcome, so a thin stratum is not taken as clean.
    """
    weights = items.weights(items.checked)

    def rate(hits: Floats, n: Floats, hit_weight: float, other_weight: float) -> Interval | None:
        if (items.strata is None and items.groups is None) or not n[0] > 0:
            return wilson(hits[0], n[0])
        more_hits, more_others = rng.gamma(0.5, size=(2, N_DRAWS)) * [[hit_weight], [other_weight]]
        draws = (hits[1:] + more_hits) / (n[1:] + more_hits + more_others)
        return from_draws(np.clip(draws, 0, 1), float(np.clip(hits[0] / n[0], 0, 1)))

    sums = np.bincount(labels, weights, items.n_labels)
    squares = np.bincount(labels, weights**2, items.n_labels)
    inside = squares / np.maximum(sums, 1e-12)
    outside = (squares.sum() - squares) / np.maximum(sums.sum() - sums, 1e-9)
    overall = squares.sum() / sums.sum()
    true, predicted, correct = (counts.T for counts in tally)
    return Rates(
        rate(correct.sum(axis=0), true.sum(axis=0), overall, overall),
        list(map(rate, true - correct, true, outside, inside)),
        list(map(rate, correct, predicted, inside, inside)),
    )


def _table(rows: Ints, labels: Ints, n_labels: int, weights: Floats | None = None) -> Ints:
    n_cells = (int(rows.max()) + 1) * n_labels
    return np.bincount(rows * n_labels + labels, weights, n_cells).reshape(-1, n_labels)


def _sum_by_unit(table: Floats, blocks: Ints, units: Ints, weights: Floats) -> Floats:
    """Per unit, the weighted sum of its items' rows of a blocks by labels table."""
    _, example, mass = distinct_rows([units, blocks], len(units), weights)
    unit, block = units[example], blocks[example]
    return np.column_stack([np.bincount(unit, mass * column[block]) for column in table.T])


def _units(items: ScoredItems, cells: Ints, rng: np.random.Generator) -> tuple[Ints, Ints, Ints]:
    """What the bootstrap draws: each item's unit, and each unit's number of copies and stratum.

    Items in the same cell are copies of one unit. A group, or a random pool, is a single copy.
    """
    strata = renumber(items.strata_of(items.checked))
    if items.groups is not None:
        groups = renumber(items.groups[items.checked])
        units: Ints = (rng.permutation(int(groups.max()) + 1) % _MOST_UNITS)[groups]
        copies = np.ones(units.max() + 1, dtype=np.intp)
        return units, copies, np.zeros_like(copies)
    units = renumber(cells)
    copies = np.bincount(units)
    if len(copies) > _MOST_UNITS:
        sizes = np.bincount(strata)
        n_pools = np.minimum(sizes, np.maximum(_MOST_UNITS * sizes // len(cells), _FEWEST_POOLS))
        order = rng.permutation(len(cells))
        if len(sizes) > 1:
            order = order[np.argsort(strata[order], kind="stable")]
        units[order] = np.arange(len(cells)) % n_pools[strata[order]]
        units += (np.cumsum(n_pools) - n_pools)[strata]
        copies = np.ones(n_pools.sum(), dtype=np.intp)
    unit_strata = np.empty_like(copies)
    unit_strata[units] = strata
    return units, copies, unit_strata


def _bootstrap(sums: Floats, copies: Ints, strata: Ints, rng: np.random.Generator) -> Floats:
    """The column totals of a table with a row per unit, then those of each resample."""
    totals = np.zeros((1 + N_DRAWS, sums.shape[1]))
    totals[0] = sums.sum(axis=0)
    for stratum in range(strata.max() + 1):
        own = strata == stratum
        n = copies[own].sum()
        totals[1:] += (rng.multinomial(n, copies[own] / n, N_DRAWS) / copies[own]) @ sums[own]
    return totals


def _widened(values: Floats, n_groups: int) -> Floats:
    """Spread the draws as Student's t would: a bootstrap of few groups is too sure of itself."""
    freedom = max(n_groups - 1, 1)
    factor = np.sqrt(1 + 1 / freedom) * (1 + (Z**2 + 1) / (4 * freedom))
    return values[0] + factor * (values - values[0])
