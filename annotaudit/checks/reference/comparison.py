"""One annotator's labels, matched with the reference on the checked items."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from annotaudit.checks.candidate import Candidate
from annotaudit.checks.reference.evidence import Evidence, is_blind_spot
from annotaudit.checks.reference.patterns import Patterns
from annotaudit.stats.arrays import Bools, Floats, Ints
from annotaudit.stats.patterns import count_votes, distinct_rows, totals
from annotaudit.stats.poststratified import FEWEST_IN_A_STRATUM
from annotaudit.stats.rates import Units
from annotaudit.table import MISSING, TIE

_NEGLIGIBLE_PARTITION = 0.02
_LEAST_SHARE = 0.5


@dataclass(frozen=True)
class Matched:
    """Checked items, in sets that are alike. `said` is a label, K for a tie or K + 1 for none."""

    units: Units
    said: Ints
    reference: Ints
    votes: Ints
    """The reference's votes: labels by units."""

    @cached_property
    def n_raters(self) -> Ints:
        return self.votes.sum(axis=0)

    def shares(self, label: int) -> Floats:
        return self.votes[label] / self.n_raters

    def by_plurality(self) -> "Matched":
        """With the reference label as the only vote, and without the items that have none."""
        kept = self.where(self.reference >= 0)
        return replace(kept, votes=count_votes([kept.reference], *kept.votes.shape))

    def thinned(self, share: float) -> "Matched":
        """As informative as this share of the items."""
        weights = None if self.units.weights is None else self.units.weights / share
        return replace(self, units=Units(self.units.counts * share, weights, self.units.groups))

    def labelled(self) -> "Matched":
        return self.where(self.said < len(self.votes))

    def where(self, kept: Bools) -> "Matched":
        units = self.units.at(kept)
        return Matched(units, self.said[kept], self.reference[kept], self.votes[:, kept])


@dataclass(frozen=True)
class Strata:
    """A part of the dataset, split by the evidence's strata and by the annotator's label."""

    said: Ints
    drawn_on: Ints
    """The evidence's stratum. Strata that share it were checked at the same rate."""
    sizes: Floats
    sample: Matched
    of_unit: Ints
    """The stratum of each of the sample's units."""

    @cached_property
    def n_checked(self) -> Floats:
        return totals(self.of_unit, self.sample.units.counts, len(self.sizes))

    def merged(self, chosen: Bools) -> Ints:
        """A new stratum for each of the chosen ones, with the thinly checked merged.

        One or two checked items make a stratum's rate look certain. Such a stratum joins the
        best-checked one that was drawn at the same rate.
        """
        drawn_on, n_checked = self.drawn_on[chosen], self.n_checked[chosen]
        order = np.lexsort((-n_checked, drawn_on))
        best = order[np.searchsorted(drawn_on[order], drawn_on)]
        target = np.where(n_checked < FEWEST_IN_A_STRATUM, best, np.arange(len(best)))
        return np.unique(target, return_inverse=True)[1]

    def is_blind(self, chosen: Bools) -> bool:
        """Whether much of these strata has no checked item, and not by chance.

        When one outcome is most of the part and has none, the cause makes no difference.
        """
        sizes, rate = self.sizes[chosen], self.n_checked.sum() / self.sizes.sum()
        said, n_checked = self.said[chosen], self.n_checked[chosen]
        unseen = totals(said, sizes, 1)[totals(said, n_checked, 1) == 0]
        if rate == 0 or (unseen > self.sizes.sum() / 2).any():
            return True
        return is_blind_spot(sizes[n_checked == 0].sum(), sizes.sum(), rate)


@dataclass(frozen=True)
class Comparison:
    plain: Matched
    """Every checked item that the annotator labelled or tied on, unweighted."""
    weighted: Matched
    """The same, made to stand for the dataset. It is `plain` when that needs no weights."""
    parts: tuple[Strata, ...]
    """Empty when there is nothing to extrapolate to."""
    covers_dataset: bool
    shares: Floats
    """Of each label among all that the annotator gave."""
    is_for_unchecked: bool = False
    """Whether the figures are about the unchecked items alone."""


def compare_with_reference(
    patterns: Patterns, evidence: Evidence, candidate: Candidate
) -> Comparison:
    n_labels = len(patterns.reference_votes)
    said = _outcomes(candidate.codes, n_labels)
    labelled = (said >= 0) & (said <= n_labels)
    plain, _ = _match(patterns, said, labelled & patterns.checked)
    given = totals(said[labelled], patterns.counts[labelled], n_labels)
    shares = given / max(given.sum(), 1)
    is_partial_rerun = candidate.is_llm and candidate.name not in patterns.voters
    if (
        is_partial_rerun
        or (patterns.checked | patterns.unlabellable)[labelled].all()
        or not len(plain.said)
    ):
        if evidence.weights is None:
            return Comparison(plain, plain, (), True, shares)
        kept = labelled & patterns.checked & (evidence.weights > 0)
        weighted, _ = _match(patterns, said, kept, evidence.strata, evidence.weights)
        return Comparison(plain, weighted, (), evidence.covers_dataset, shares)

    counts = patterns.counts * evidence.share
    is_learnt = candidate.learnt is not None and bool(counts[~patterns.checked].any())
    counts = counts * ~patterns.checked if is_learnt else counts
    pieces = list(_pieces(patterns, evidence, candidate, said, counts))
    parts = tuple(_stratify(patterns, evidence.strata, *piece) for piece in pieces)
    sample = plain
    if is_learnt:
        # Their own rates vary by chance too, which counts as a smaller sample.
        share = max(counts.sum() / (patterns.counts @ evidence.share), _LEAST_SHARE)
        sample = plain.thinned(share)
        parts = tuple(replace(part, sample=part.sample.thinned(share)) for part in parts)
    covered = not any(part.is_blind(part.said <= n_labels) for part in parts)
    if evidence.strata is None and len(parts) == 1:
        return Comparison(plain, sample, parts, covered, shares, is_learnt)
    n_used = patterns.counts[np.any([frame for _, frame, *_ in pieces], axis=0) & patterns.checked]
    stacked = _stack([part.sample for part in parts], n_used.sum())
    return Comparison(
        plain, stacked.where(stacked.said <= n_labels), parts, covered, shares, is_learnt
    )


def _outcomes(codes: Ints, n_labels: int) -> Ints:
    said = codes.astype(np.int16)
    said[codes < 0] = n_labels + 1
    said[codes == TIE] = n_labels
    said[codes == MISSING] = -1
    return said


def _pieces(
    patterns: Patterns, evidence: Evidence, candidate: Candidate, said: Ints, counts: Floats
) -> Iterator[tuple[Ints, Bools, Floats, Floats]]:
    """Per part: the labels to learn from, the patterns that have them, its outcomes, and counts.

    The vote of several models on the shared items says little about items that one model
    labelled. So an unchecked partition learns from its own models' vote on the checked items.
    """
    n_labels, coverage = len(patterns.reference_votes), evidence.coverage

    def outcome_counts(part: Bools) -> Floats:
        return totals(said[part], counts[part], n_labels + 2)

    rest = said >= 0
    for partition in () if candidate.is_llm else coverage.unchecked:
        asked = np.all([patterns.llm[voter] != MISSING for voter in partition.voters], axis=0)
        share = counts[partition.patterns].sum() / patterns.counts.sum()
        frame = coverage.frame & asked
        if not share or (share < _NEGLIGIBLE_PARTITION and not (frame & patterns.checked).any()):
            continue
        own_vote = _outcomes(patterns.vote_of(partition.voters), n_labels)
        yield own_vote, frame, outcome_counts(partition.patterns), patterns.counts * evidence.share
        rest = rest & ~partition.patterns
    if counts[rest].any() or (rest == (said >= 0)).all():
        yield said, coverage.frame & (said >= 0), outcome_counts(rest), counts


def _stratify(
    patterns: Patterns,
    drawn_on: Ints | None,
    said: Ints,
    frame: Bools,
    outcome_counts: Floats,
    counts: Floats,
) -> Strata:
    keys = [said[frame]] if drawn_on is None else [said[frame], drawn_on[frame]]
    in_frame, example, sizes = distinct_rows(keys, len(keys[0]), counts[frame])
    stratum = np.zeros(len(said), dtype=np.int32)
    stratum[frame] = in_frame
    outcome = keys[0][example]
    frame_counts = totals(outcome, sizes, len(outcome_counts))
    sizes = sizes * outcome_counts[outcome] / np.maximum(frame_counts[outcome], 1)
    kept = frame & patterns.checked & (outcome_counts[said] > 0)
    n_checked = totals(stratum[kept], patterns.counts[kept], len(sizes))
    weights = np.append(sizes / np.maximum(n_checked, 1), 0)[stratum]
    sample, rows = _match(patterns, said, kept, stratum, weights)
    unseen = np.flatnonzero((frame_counts == 0) & (outcome_counts > 0))
    selected = np.zeros(len(outcome), dtype=int) if drawn_on is None else keys[1][example]
    return Strata(
        said=np.append(outcome, unseen),
        drawn_on=np.append(selected, np.full(len(unseen), -1)),
        sizes=np.append(sizes, outcome_counts[unseen]),
        sample=sample,
        of_unit=stratum[rows],
    )


def _match(
    patterns: Patterns,
    said: Ints,
    kept: Bools,
    strata: Ints | None = None,
    weights: Floats | None = None,
) -> tuple[Matched, Ints]:
    """The kept patterns merged into units, and one pattern of each unit."""
    rows = np.flatnonzero(kept)
    keys = [
        key[rows] for key in (said, patterns.profile, strata, patterns.groups) if key is not None
    ]
    _, example, counts = distinct_rows(keys, len(rows), patterns.counts[rows])
    rows = rows[example]
    units = replace(Units(patterns.counts, weights, patterns.groups).at(rows), counts=counts)
    votes = patterns.reference_votes[:, rows]
    return Matched(units, said[rows], patterns.reference[rows], votes), rows


def _stack(samples: list[Matched], n_items: float) -> Matched:
    """Parts share checked items, so counts shrink, and weights grow, to the real sample size."""
    counts = np.concatenate([sample.units.counts for sample in samples])
    mass = np.concatenate([sample.units.mass for sample in samples])
    counts = counts * min(1.0, n_items / max(counts.sum(), 1))
    groups = [sample.units.groups for sample in samples if sample.units.groups is not None]
    return Matched(
        Units(counts, mass / counts, np.concatenate(groups) if groups else None),
        np.concatenate([sample.said for sample in samples]),
        np.concatenate([sample.reference for sample in samples]),
        np.hstack([sample.votes for sample in samples]),
    )


def log_odds_ratio(matched: Matched, label: int) -> tuple[float, float]:
    """ln(the annotator's odds of the label / the reference's), and its paired standard error."""
    units, said, shares = matched.units, matched.said == label, matched.shares(label)
    mean_weight = units.mass.sum() / units.counts.sum()
    weights = 1 if units.weights is None else units.weights / mean_weight
    # Both, annotator only, reference only, neither; with half an item added to each.
    cells = [said * shares, said * (1 - shares), ~said * shares, ~said * (1 - shares)]
    sizes = np.array([units.total(cell) for cell in cells]) / mean_weight + 0.5
    squares = np.array([units.total(cell * weights) for cell in cells]) / mean_weight + 0.5
    total = sizes.sum()
    own, human = (sizes[0] + sizes[1]) / total, (sizes[0] + sizes[2]) / total
    influence = (np.array([1, 1, 0, 0]) - own) / (own * (1 - own))
    influence -= (np.array([1, 0, 1, 0]) - human) / (human * (1 - human))
    inflation = units.design_effect(influence @ np.array(cells))
    error = np.sqrt(inflation * (squares @ influence**2)) / total
    return float(np.log(own / (1 - own)) - np.log(human / (1 - human))), float(error)
