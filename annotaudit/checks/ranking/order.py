"""The annotators in order of macro-F1, from figures that the audit already has."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from annotaudit.candidates import opening, spoken
from annotaudit.checks.context import Context, units_of, usable
from annotaudit.checks.measures.annotators import NO_FALLBACK
from annotaudit.checks.measures.measured import Judged, Measured
from annotaudit.phrases import joined, percent
from annotaudit.schema.base import estimate
from annotaudit.schema.ranking import Candidate, Ranking
from annotaudit.schema.result import Task
from annotaudit.stats import rules
from annotaudit.stats.contrast import macro_f1
from annotaudit.study.judging import prices
from annotaudit.table import TIE

_MOST_HELD_BACK = 2
_NEGLIGIBLE_GAP = 0.01
_LEAST_SHARED = 0.5


class Gap(NamedTuple):
    share: float
    """Of the checked items that any candidate labelled, weighted to stand for the dataset."""
    no_better_than: tuple[str, ...]
    """Candidates that labelled more, and do as well on the items that both labelled."""


def with_ranking(measured: Measured, task: Task) -> Task:
    """The ranking of a plain audit, which tests nothing."""
    if len(measured.models) < 2 or not any(m.quality.macro_f1 for m in measured.models.values()):
        return task
    candidates, gaps = ranked(measured.context, measured.models.values())
    message = (
        f"{lead_in_words(candidates, gaps)} The differences are untested: `annotaudit compare` "
        "says which are real."
    )
    notes = tuple(unanswered_notes(task))
    return task.with_(ranking=Ranking(message=message, candidates=candidates, notes=notes))


def ranked(
    context: Context, models: Iterable[Judged]
) -> tuple[tuple[Candidate, ...], dict[str, Gap]]:
    gaps = _find_gaps(context)
    return _in_order((_standing(context, model) for model in models), gaps), gaps


def _standing(context: Context, model: Judged) -> Candidate:
    name, misses, matched = model.name, model.misses, model.comparison.weighted
    fallback = context.fallback.label if context.fallback else None
    rates = {label: miss.rate for label, miss in enumerate(misses) if miss.rate}
    worst = max(
        rates,
        key=lambda k: (misses[k].n_reference >= rules.FEWEST_CLASS_ITEMS, rates[k].value),
        default=None,
    )
    false_flags = NO_FALLBACK
    if fallback is not None:
        flagged = (matched.said != fallback) & (matched.said < context.n_labels)
        rate = matched.units.rate(flagged, matched.shares(fallback)).interval
        false_flags = estimate(rate if fallback in rates else None, misses[fallback].why_undefined)
    return Candidate(
        name=name,
        kind=name if context.is_derived(name) else "llm",
        rank=0,
        macro_f1=estimate(model.quality.macro_f1, model.why_no_figure),
        worst_label=None if worst is None else context.task.labels[worst],
        worst_miss_rate=estimate(
            None if worst is None else rates[worst],
            misses[0].why_undefined if misses else "no labels",
        ),
        worst_false_flag_rate=None
        if worst is None
        else estimate(misses[worst].false_flag_rate, model.why_no_figure),
        false_flag_rate=false_flags,
        price=_price(context, name),
    )


def _price(context: Context, name: str) -> float | None:
    costs = prices(context.study.price)
    names = context.patterns.voters if context.is_derived(name) else [name]
    return round(sum(costs[one] for one in names), 9) if costs.keys() >= set(names) else None


def _in_order(candidates: Iterable[Candidate], gaps: Mapping[str, Gap]) -> tuple[Candidate, ...]:
    """By macro-F1, then by the worst miss rate. A single model goes before a combination.

    Skipping hard items raises macro-F1, so a candidate waits for those that it is no better than.
    """

    def place(one: Candidate) -> tuple[float, float, bool, str]:
        macro_f1 = -1 if one.macro_f1.value is None else one.macro_f1.value
        return -macro_f1, one.worst_miss_rate.value or 0, one.kind != "llm", one.name

    waiting, ordered = sorted(candidates, key=place), list[Candidate]()
    while waiting:
        rivals = {one.name for one in waiting if one.macro_f1.value is not None}
        free = (
            c
            for c in waiting
            if c.name not in gaps or rivals.isdisjoint(gaps[c.name].no_better_than)
        )
        ordered.append(next(free))
        waiting.remove(ordered[-1])
    ranks = [1]
    for at, (above, one) in enumerate(pairwise(ordered), 2):
        is_level = one.macro_f1.value == above.macro_f1.value and one.name not in gaps
        ranks.append(ranks[-1] if is_level else at)
    return tuple(
        one.model_copy(update={"rank": at}) for at, one in zip(ranks, ordered, strict=True)
    )


def lead_in_words(candidates: Sequence[Candidate], gaps: Mapping[str, Gap]) -> str:
    """Who leads, and whose figures are flattered by the items that they left out."""
    scores = [one.macro_f1.value or 0 for one in candidates]
    held_back = [
        one for at, one in enumerate(candidates) if scores[at] > min(scores[:at], default=1)
    ]
    partial = {name for name, gap in gaps.items() if gap.share > rules.MOST_UNANSWERED}
    best, *others = candidates
    comparable = [one for one in others if one not in held_back and one.name not in partial]
    sentences = [_leader_sentence([best, *comparable], scores)]
    if best.name in partial:
        sentences.append(f"{_gap_clause(best, gaps)}, which its figures leave out.")
    for one in sorted(held_back, key=lambda one: -(one.macro_f1.value or 0))[:_MOST_HELD_BACK]:
        rivals = [c for c in candidates if c.name in gaps[one.name].no_better_than]
        sentences.append(
            f"{_gap_clause(one, gaps)}, and is no better than {spoken(rivals[0].name)} on the "
            f"items that both labelled, so it ranks lower despite its {one.macro_f1.value:.2f}."
        )
    return " ".join(sentences)


def _gap_clause(one: Candidate, gaps: Mapping[str, Gap]) -> str:
    share = percent(gaps[one.name].share)
    return f"{opening(one.name)} gave no label on {share} of the items"


def _leader_sentence(candidates: Sequence[Candidate], scores: Sequence[float]) -> str:
    best = candidates[0]
    if len(level := [spoken(one.name) for one in candidates if one.rank == 1]) > 1:
        names = joined([opening(best.name), *level[1:]], 5)
        return f"{names} tie for first, with a macro-F1 of {best.macro_f1.value:.2f}."
    claim = "has the highest macro-F1," if scores[0] == max(scores) else "leads with a macro-F1 of"
    sentence = f"{opening(best.name)} {claim} {best.macro_f1.value:.2f}"
    if (worst := best.worst_miss_rate.value) is None:
        return f"{sentence}."
    sentence += f", and misses {percent(worst)} of its worst class, '{best.worst_label}'."
    rates = [
        (c.worst_miss_rate.value, c) for c in candidates if c.worst_miss_rate.value is not None
    ]
    lowest, safest = min(rates, key=lambda pair: pair[0])
    if percent(lowest) != percent(worst):
        sentence += (
            f" The lowest worst-class miss rate is {percent(lowest)}, by {spoken(safest.name)}."
        )
    return sentence


def unanswered_notes(task: Task) -> Iterable[str]:
    for one in task.annotators:
        n_failed = sum(n for why, n in one.unanswered.items() if why not in ("missing", "tie"))
        if one.role == "llm" and n_failed > rules.MOST_UNANSWERED * (n_failed + one.n_answered):
            yield (
                f"{one.name} gave no label on {percent(n_failed / (n_failed + one.n_answered))} of "
                "its items. Its figures are for the others, which may be the easier ones."
            )


def _find_gaps(context: Context) -> dict[str, Gap]:
    """Candidates with no gap to speak of are left out."""
    rows, n_labels = np.flatnonzero(usable(context)), context.n_labels
    said = {name: np.where(c[rows] == TIE, n_labels, c[rows]) for name, c in context.judged.items()}
    mass = units_of(context, rows, context.patterns.counts[rows]).mass
    total = mass[np.any([own >= 0 for own in said.values()], axis=0)].sum()
    if not total:
        return {}
    covered = {name: float(mass[own >= 0].sum() / total) for name, own in said.items()}
    truth, outcomes = context.patterns.reference[rows], np.ones(n_labels + 1, dtype=bool)

    def is_no_better(name: str, rival: str) -> bool:
        both = (said[name] >= 0) & (said[rival] >= 0)
        if mass[both].sum() <= _LEAST_SHARED * covered[name] * total:
            return False
        own, other = (
            round(macro_f1(truth[both], said[one][both], mass[both], outcomes), 9)
            for one in (name, rival)
        )
        return own <= other

    return {
        name: Gap(
            1 - share,
            tuple(
                r for r in said if covered[r] > share + _NEGLIGIBLE_GAP and is_no_better(name, r)
            ),
        )
        for name, share in covered.items()
        if 0 < share < 1 - _NEGLIGIBLE_GAP
    }
