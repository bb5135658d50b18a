"""The evidence: which items each checked item stands for, with what weight, and which have none.

Estimates, verdicts, repair, export, the next draw and every sentence on the sample read this.
"""

from dataclasses import dataclass, fields, replace
from typing import Any, Literal, TypeVar

import numpy as np

from annotaudit.checks.reference.by_labels import Excess, choice_by_labels
from annotaudit.checks.reference.partitions import FEWEST_EXPECTED, Coverage, find_coverage
from annotaudit.checks.reference.patterns import Patterns
from annotaudit.checks.reference.regions import Which
from annotaudit.stats import rules
from annotaudit.stats.arrays import Bools, Floats, Ints
from annotaudit.stats.patterns import distinct_rows, totals
from annotaudit.table import UNCOVERED

_Holder = TypeVar("_Holder")


@dataclass(frozen=True)
class Evidence:
    """Every array has an entry per pattern."""

    kind: Literal["none", "all-items", "random", "non-random", "design"]
    coverage: Coverage
    uncovered: Bools
    """No checked item can stand for these, so they are in no estimate."""
    share: Floats
    """The part of a pattern's items that the estimates are for: covered, and labellable."""
    strata: Ints | None = None
    """Within each stratum the checked items count as random. None: one stratum."""
    weights: Floats | None = None
    """How many items a checked one stands for."""
    covers_dataset: bool = True
    """False when most of what the models gave some label has no checked item."""
    excess: Excess | None = None
    """The models' label that the items look chosen by."""
    by_reference: bool = False
    """Whether they look chosen by their reference label, which the weights cannot undo."""
    favoured: Which | None = None
    """The rows that were checked more often than others, for which the strata allow."""
    left_out: Which | None = None
    """Which rows are uncovered."""
    is_stated: bool = False
    """Whether the user says that the checked items were drawn at random from these rows."""
    group: str | None = None
    """The column whose values are not independent."""
    notes: tuple[str, ...] = ()
    """What was guessed, a sentence each."""

    def of_patterns(self, kept: Ints) -> "Evidence":
        """For patterns that are each a part of one of ours. They keep the sample's strata."""
        partitions = (with_arrays(one, kept) for one in self.coverage.unchecked)
        unchecked = tuple(one for one in partitions if one.patterns.any())
        coverage = with_arrays(self.coverage, kept, unchecked=unchecked)
        return with_arrays(self, kept, coverage=coverage)


def with_arrays(holder: _Holder, kept: Ints, **others: Any) -> _Holder:
    """A dataclass with these entries of each array that it has per pattern."""
    untyped: Any = holder
    values = {one.name: getattr(holder, one.name) for one in fields(untyped)}
    arrays = (n for n, value in values.items() if isinstance(value, np.ndarray) and n not in others)
    return replace(untyped, **{name: values[name][..., kept] for name in arrays}, **others)


def weigh(patterns: Patterns, level: float, *, is_design: bool) -> Evidence:
    """From the patterns' strata, which a design or the test of the rows gave, and the labels."""
    coverage, given = find_coverage(patterns), patterns.strata
    uncovered, share = np.zeros_like(patterns.checked), 1.0 - patterns.unlabellable
    is_labelled = coverage.n_voters > 0
    if not patterns.checked.any():
        return Evidence("none", coverage, uncovered, share)
    if (patterns.checked | patterns.unlabellable)[is_labelled].all():
        return Evidence("all-items", coverage, uncovered, share)

    if given is not None:
        uncovered = is_labelled & (
            (given == UNCOVERED) | (is_design and _unreached(patterns, coverage, given))
        )
        coverage = replace(coverage, frame=coverage.frame & ~uncovered)
    evidence = Evidence("design", coverage, uncovered, share * ~uncovered, given)
    if not is_design:
        strata, excess, by_reference = choice_by_labels(patterns, coverage, level)
        kind: Any = "random" if excess is None else "non-random"
        evidence = replace(
            evidence, kind=kind, strata=strata, excess=excess, by_reference=by_reference
        )
    if patterns.unlabellable.any():
        evidence = _without_unlabellable(evidence, patterns)
    return reweighed(evidence, patterns)


def reweighed(evidence: Evidence, patterns: Patterns) -> Evidence:
    """With the weights that the strata give these checked items."""
    if evidence.strata is None:
        return evidence
    frame = evidence.coverage.frame
    strata, _, sizes = distinct_rows(
        [evidence.strata], len(frame), patterns.counts * evidence.share * frame
    )
    drawn = totals(strata, patterns.counts * frame * patterns.checked, len(sizes))
    weights = (sizes / np.maximum(drawn, 1))[strata] * frame
    is_blind = is_blind_spot(
        sizes[drawn == 0].sum(), sizes.sum(), drawn.sum() / max(sizes.sum(), 1)
    )
    return replace(evidence, strata=strata, weights=weights, covers_dataset=not is_blind)


def is_blind_spot(unchecked_size: float, size: float, checked_rate: float) -> bool:
    """Whether unchecked strata are too large a part of `size`, and empty by more than chance."""
    return (
        unchecked_size > rules.MOST_UNCHECKED_SHARE * size
        and unchecked_size * checked_rate >= FEWEST_EXPECTED
    )


def _unreached(patterns: Patterns, coverage: Coverage, strata: Ints) -> Bools:
    """Strata of a draw that people have not come to yet.

    Where those are all that got some label, to leave them out would distort every rate.
    """

    def is_seen(codes: Ints) -> Bools:
        own = codes - codes.min()
        return (totals(own, patterns.counts * patterns.reached, 0) > 0)[own]

    return coverage.frame & ~is_seen(strata) & is_seen(patterns.vote)


def _without_unlabellable(evidence: Evidence, patterns: Patterns) -> Evidence:
    """Unchecked items lose the share that has no right label among the answered ones like them."""
    keys = [key for key in (patterns.vote, evidence.strata) if key is not None]
    cell = distinct_rows(keys, len(patterns.counts)).of_row
    n_without, n_with = (
        totals(cell, patterns.counts * one, 0)[cell]
        for one in (patterns.unlabellable, patterns.checked)
    )
    # A cell keeps half an item's worth, or it would vanish on one answer.
    kept = 1 - n_without / np.maximum(n_without + n_with, n_without + 0.5)
    strata = np.zeros_like(cell) if evidence.strata is None else evidence.strata
    return replace(
        evidence, share=evidence.share * np.where(patterns.checked, 1, kept), strata=strata
    )
