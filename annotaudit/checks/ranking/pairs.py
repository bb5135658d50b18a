"""Paired tests between every two candidates."""

from collections.abc import Mapping
from itertools import combinations

import numpy as np

from annotaudit.checks.context import Context, merged_units, usable
from annotaudit.schema.base import estimate
from annotaudit.schema.ranking import PairedTest
from annotaudit.stats import rules
from annotaudit.stats.arrays import Ints
from annotaudit.stats.paired import Difference, macro_f1_difference
from annotaudit.stats.significance import holm
from annotaudit.table import TIE

FEWEST_COMMON_ITEMS = 10
# A stratum with a smaller part of two candidates' disagreements cannot change which one leads.
_NEGLIGIBLE_SHARE = 0.02


def paired_tests(context: Context, codes: Mapping[str, Ints]) -> tuple[PairedTest, ...]:
    """`codes` are per pattern, best candidate first. Holm's correction spans all the pairs."""
    said = {name: np.where(c == TIE, context.n_labels, c) for name, c in codes.items()}
    rows = np.flatnonzero(usable(context))
    found = {
        (first, second): _test(context, said[first], said[second], rows)
        for first, second in combinations(said, 2)
    }
    raw = {pair: result.p_value for pair, (_, result) in found.items() if result}
    p_values = {
        pair: float(f"{p:.10g}") for pair, p in zip(raw, holm([*raw.values()]), strict=True)
    }
    too_few = f"fewer than {FEWEST_COMMON_ITEMS} checked items have a label from both"
    return tuple(
        PairedTest(
            first=pair[0],
            second=pair[1],
            n_items=n_items,
            difference=estimate(result.interval if result else None, too_few),
            p_value=p_values.get(pair),
            differ=p_values.get(pair, 1) <= rules.LEVEL,
        )
        for pair, (n_items, result) in found.items()
    )


def _test(context: Context, first: Ints, second: Ints, rows: Ints) -> tuple[int, Difference | None]:
    patterns = context.patterns
    both = (first >= 0) & (second >= 0)
    rows = rows[both[rows]]
    rows, units = merged_units(context, rows, [patterns.reference, first, second])
    n_items, heaviest = round(units.counts.sum()), 1.0
    if n_items < FEWEST_COMMON_ITEMS:
        return n_items, None
    if (weights := context.evidence.weights) is not None:
        disputed = both & (first != second) & (weights > 0)
        disputed = disputed if disputed.any() else both & (weights > 0)
        order = np.argsort(weights[disputed])
        ends = np.cumsum(patterns.counts[disputed][order])
        at = np.searchsorted(ends, (1 - _NEGLIGIBLE_SHARE) * ends[-1])
        heaviest = float(weights[disputed][order[at]])
    truth = patterns.reference[rows]
    return n_items, macro_f1_difference(
        truth, first[rows], second[rows], units, context.n_labels, heaviest
    )
