"""Whether the checked items were chosen by what the models said, and the strata that undo it."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from annotaudit.checks.reference.partitions import Coverage
from annotaudit.checks.reference.patterns import Patterns
from annotaudit.stats import rules
from annotaudit.stats.arrays import Bools, Floats, Ints
from annotaudit.stats.patterns import distinct_rows
from annotaudit.stats.rates import Units
from annotaudit.stats.significance import hypergeometric_p

DISPUTED = "the models"  # its values are 0 for agreed and 1 for disagreed
_MOST_CRITERIA = 3


class Criterion(NamedTuple):
    """Something that people could have chosen items by."""

    subject: str
    """Goes between "items that" and the value."""
    values: Ints
    """Per pattern, usually a label; negative where it does not apply."""


class Excess(NamedTuple):
    subject: str
    value: int
    n_checked: int
    n_all_checked: int
    dataset_share: float
    p_value: float


def choice_by_labels(
    patterns: Patterns, coverage: Coverage, level: float
) -> tuple[Ints | None, Excess | None, bool]:
    """Strata, if any are needed; the sign of a choice; and whether it looks made by the truth."""
    counts = patterns.counts * coverage.frame
    n_checked = counts * patterns.reached
    checked, strata = Units(n_checked, groups=patterns.groups), patterns.strata
    # How many models answered is weighted for, but is no sign of a choice.
    if _largest_excess([Criterion("", coverage.n_voters)], counts, checked, rules.SELECTION_LEVEL):
        keys = [key for key in (coverage.n_voters, strata) if key is not None]
        strata = distinct_rows(keys, len(counts)).of_row
    criteria = list(_criteria(patterns, coverage.n_voters, n_checked))
    if (excess := _largest_excess(criteria, counts, checked, level)) is None:
        return strata, None, False
    strata = np.zeros_like(coverage.n_voters) if strata is None else strata
    strata = _best_strata(strata, criteria, counts, n_checked)
    return strata, excess, _by_reference(patterns, criteria, n_checked)


def _by_reference(patterns: Patterns, criteria: list[Criterion], n_checked: Floats) -> bool:
    """One class, or about equally many of each, and the models' labels are no more even."""
    own = unevenness(patterns.reference, n_checked)
    models = min(unevenness(values, n_checked) for _, values in criteria)
    return own <= min(rules.ABOUT_EVEN, models + rules.AS_EVEN)


def unevenness(values: Ints, counts: Floats) -> float:
    """How far the values' counts stray from their mean, as a share of it, beyond one item."""
    drawn = np.bincount(values[values >= 0], counts[values >= 0], 1)
    drawn = drawn[drawn > rules.STRAY_CLASS * drawn.max()]
    return float(max(np.abs(drawn - drawn.mean()).max() - 1, 0) / drawn.mean()) if len(drawn) else 1


def _criteria(patterns: Patterns, n_voters: Ints, n_checked: Floats) -> Iterator[Criterion]:
    for name in patterns.voters:
        yield Criterion(f"{name} labelled", patterns.llm[name])
    # What a panel says depends on its size, so only items with the usual number are compared.
    usual = int(np.bincount(n_voters, n_checked).argmax())
    if usual < 2:
        return
    votes = patterns.llm_votes
    comparable: Bools = (n_voters == usual) & votes.any(axis=0)
    rarest = np.zeros_like(patterns.vote)
    for label in np.argsort([-(row @ patterns.counts) for row in votes], kind="stable"):
        rarest[votes[label] > 0] = label
    disputed = (np.count_nonzero(votes, axis=0) > 1).astype(np.int16)
    yield Criterion("the vote labelled", np.where(comparable, patterns.vote, -1))
    yield Criterion("some model labelled", np.where(comparable, rarest, -1))
    yield Criterion(DISPUTED, np.where(comparable, disputed, -1))


def _largest_excess(
    criteria: list[Criterion], counts: Floats, checked: Units, level: float
) -> Excess | None:
    """The most over-checked value, if any value is checked more or less often than by chance."""
    tests: list[Excess] = []
    n_tests = 0
    for subject, values in criteria:
        applies = values >= 0
        sizes = np.bincount(values[applies], counts[applies]).astype(int)
        drawn = np.bincount(values[applies], checked.counts[applies]).astype(int)
        n_total, n_drawn, used = int(sizes.sum()), int(drawn.sum()), np.flatnonzero(sizes)
        if n_drawn == 0 or len(used) < 2:
            continue
        n_tests += 1 if len(used) == 2 else len(used)
        for label in used:
            hits, size = int(drawn[label]), int(sizes[label])
            inflation = 1.0
            if checked.groups is not None:
                # Whole groups that are checked at random stray further than single items do.
                among = (applies & (checked.counts > 0)).astype(float)
                residuals = among * ((values == label) - hits / n_drawn)
                inflation = checked.design_effect(residuals, among)
                # A draw with few groups of the label understates that, and all the rows show it.
                every = Units(counts * applies, groups=checked.groups)
                alike = every.design_effect((values == label) - size / n_total) - 1
                mates = [one.design_effect(1.0 * applies) - 1 for one in (checked, every)]
                inflation = max(inflation, 1 + alike * mates[0] / max(mates[1], 1e-9))
            p_value = hypergeometric_p(*_deflated(hits, n_drawn, size, n_total, inflation))
            tests.append(Excess(subject, int(label), hits, n_drawn, size / n_total, p_value))
    significant = [test for test in tests if test.p_value < level / n_tests]
    return min(
        significant,
        key=lambda test: (test.n_checked < test.dataset_share * test.n_all_checked, test.p_value),
        default=None,
    )


def _deflated(
    hits: int, n_drawn: int, size: int, n_total: int, by: float
) -> tuple[int, int, int, int]:
    """The same four counts for a table with fewer items in each cell."""
    cells = hits, n_drawn - hits, size - hits, n_total - size - n_drawn + hits
    both, drawn, marked, neither = (round(cell / by) for cell in cells)
    return both, both + drawn, both + marked, max(both + drawn + marked + neither, 1)


def _best_strata(
    strata: Ints, criteria: list[Criterion], counts: Floats, n_checked: Floats
) -> Ints:
    """Cross `strata` with the criteria that best predict being checked, by BIC; at least one."""
    best = np.inf
    for _ in range(_MOST_CRITERIA):
        crossed = [
            distinct_rows([strata, np.maximum(values, -1)], len(counts)).of_row
            for _, values in criteria
        ]
        fits = [_bic(candidate, counts, n_checked) for candidate in crossed]
        if min(fits) >= best:
            break
        strata, best = crossed[int(np.argmin(fits))], min(fits)
    return strata


def _bic(strata: Ints, counts: Floats, n_checked: Floats) -> float:
    sizes, drawn = np.bincount(strata, counts), np.bincount(strata, n_checked)
    sizes, drawn = sizes[sizes > 0], drawn[sizes > 0]
    outcomes = np.stack([drawn, sizes - drawn])
    fit = outcomes * np.log(np.maximum(outcomes, 1) / sizes)
    return float(len(sizes) * np.log(max(drawn.sum(), 3)) - 2 * fit.sum())
