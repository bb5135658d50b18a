"""Order: do the labels change when the same demonstrations, or options, come in another order?"""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from annotaudit.diagnostics.case import Case, Demonstration, Request, Setup, Skip
from annotaudit.diagnostics.figures import estimates, label_shares, left_out, outcome, rate
from annotaudit.diagnostics.model import Model
from annotaudit.diagnostics.prompts.demonstrations import draw, unrelated
from annotaudit.diagnostics.prompts.mentions import option_order, with_option_order
from annotaudit.diagnostics.prompts.variants import letters
from annotaudit.interval import Interval
from annotaudit.phrases import percent
from annotaudit.schema.diagnosis import Diagnosis, DiagnosisRow
from annotaudit.stats import rules
from annotaudit.stats.arrays import Ints

_PER_LABEL = 2
_HABIT = 0.5


class _Series(NamedTuple):
    """Prompts that differ in order alone."""

    title: str
    cue: str
    """The measure of how often the answer is the label in the telling position."""
    rows: Ints
    setups: dict[str, Setup]
    cued: list[int]
    """For each setup, the last demonstration's label or the first option."""
    decides: bool = True


def requests(case: Case, model: Model) -> list[Request]:
    return [request for series in _design(case, model)[0] for request in _requests(series)]


def diagnose(case: Case, model: Model) -> Diagnosis:
    design, not_varied = _design(case, model)
    decisive, said, rows, n_items = [], [], [], 0
    for series in design:
        try:
            kept = model.answered(_requests(series))
            lost = left_out(kept.sum(), len(kept))
        except Skip as reason:
            if series.decides:
                raise
            not_varied.append(f"{series.title} are not shown. {reason}")
            continue
        changes, sentences, own = _run(case, series._replace(rows=series.rows[kept]), model)
        decisive += [changes] * series.decides
        said.append(sentences + lost)
        rows += own
        n_items = max(n_items, int(kept.sum()))
    if any(changes.low > rules.TOLERATED_CHANGES for changes in decisive):
        verdict = "order-sensitive"
        advice = "Labels from one order are partly that order's doing."
    elif all(changes.high < rules.TOLERATED_CHANGES for changes in decisive):
        verdict, advice = "stable", "Order is not the cause."
    else:
        verdict, advice = "not-enough-data", "Raise --limit to settle it."
        if case.costly_budget >= (len(case.labelled) or case.task.n_items):
            advice = "There are too few items to settle it."
    return outcome(
        verdict=verdict,
        message=" ".join([*said, advice, *not_varied]),
        n_items=n_items,
        charted=("label_changes", *dict.fromkeys(series.cue for series in design)),
        rows=tuple(rows),
    )


def _design(case: Case, model: Model) -> tuple[list[_Series], list[str]]:
    own = case.own_setup()
    case.need_template()
    design: list[_Series] = []
    not_varied = []
    for what, make in (("Demonstrations", _demonstration_series), ("Options", _option_series)):
        try:
            design += make(case, own, model)
        except Skip as reason:
            not_varied.append(f"{what} were not varied. {reason}")
    if not design:
        raise Skip(" ".join(not_varied))
    return design, not_varied


def _demonstration_series(case: Case, own: Setup, model: Model) -> Iterator[_Series]:
    rng = case.rng("order of demonstrations")
    shown = draw(case, list(range(case.n_labels)) * _PER_LABEL, rng)
    rows = case.sample[unrelated(case, case.sample, shown)][: case.costly_budget]
    if not len(rows):
        raise Skip("Every item shares a group or a text with one of them.")
    if not model.fits(case.showing(shown, rows)):
        shown = shown[: case.n_labels]
    if not model.fits(case.showing(shown, rows)):
        raise Skip("One of each label does not fit the model's context.")
    arrangements = _arrangements(shown, rng)

    def series(title: str, setup: Setup, rows: Ints) -> _Series:
        setups = {name: replace(setup, demonstrations=each) for name, each in arrangements.items()}
        last = [each[-1][1] for each in arrangements.values()]
        return _Series(title, "answers_last_demonstration", rows, setups, last, setup is own)

    yield series("Demonstrations", own, rows)
    # The same arrangements under other words show whether an effect belongs to the words.
    lettered = letters(own)
    if lettered and lettered.system == own.system:
        crossed = series("Demonstrations with letters", lettered, rows[: (len(rows) + 1) // 2])
        if model.fits(_requests(crossed)[0]):
            yield crossed


def _arrangements(
    alternating: list[Demonstration], rng: np.random.Generator
) -> dict[str, tuple[Demonstration, ...]]:
    found = {tuple(alternating): "alternating"}
    found.setdefault(tuple(sorted(alternating, key=lambda each: each[1])), "blocked")
    found.setdefault(tuple(reversed(alternating)), "reversed")
    shuffles = (tuple(alternating[i] for i in rng.permutation(len(alternating))) for _ in range(50))
    patterns = [[label for _, label in each] for each in found]
    if new := next((s for s in shuffles if [label for _, label in s] not in patterns), None):
        found[new] = "shuffled"
    return {name: arrangement for arrangement, name in found.items()}


def _option_series(case: Case, own: Setup, _: Model) -> Iterator[_Series]:
    order = option_order(own)
    if order is None:
        raise Skip("The prompt has no list of them; write it as {{ labels }}.")
    others = {order[1:] + order[:1]: "rotated", order[::-1]: "reversed"}
    setups = {"as listed": own} | {name: with_option_order(own, o) for o, name in others.items()}
    first = [each[0] for each in (order, *others)]
    rows = case.sample[: case.costly_budget]
    yield _Series("Options", "answers_first_option", rows, setups, first)


def _requests(series: _Series) -> list[Request]:
    return [Request(setup, series.rows) for setup in series.setups.values()]


def _run(case: Case, series: _Series, model: Model) -> tuple[Interval, str, list[DiagnosisRow]]:
    """The share of labels that change, and the series' sentences and rows."""
    said = np.array([scores.argmax(axis=1) for scores in model.scores(_requests(series))])
    is_cued, units = said == np.array(series.cued)[:, None], case.units(series.rows)
    changes, follows_cue, always_cued = (
        units.rate(hit).interval or Interval(0, 0, 1)
        for hit in ((said != said[0]).any(axis=0), is_cued.mean(axis=0), is_cued.all(axis=0))
    )
    values = estimates(label_changes=changes, **{series.cue: follows_cue})
    rows = [DiagnosisRow(name=f"{series.title}: any order", values=values)]
    truth = case.reference[series.rows]
    for name, own, cued in zip(series.setups, said, is_cued, strict=True):
        values = estimates(
            **{series.cue: units.rate(cued).interval},
            accuracy=units.rate(own == truth, truth >= 0).interval,
        )
        shares = label_shares(case, series.rows, own)
        rows.append(DiagnosisRow(name=f"{series.title}: {name}", values=values, shares=shares))
    return changes, _sentences(series, changes, always_cued), rows


def _sentences(series: _Series, changes: Interval, always_cued: Interval) -> str:
    if not series.decides:
        return f"With letters for label words, {percent(changes.value)} change."
    text = (
        f"The order of the {series.title.lower()} changes the label of {rate(changes)} "
        f"of {len(series.rows):,} items."
    )
    if always_cued.low > _HABIT:
        is_option = series.cue == "answers_first_option"
        habit = "prefers the first option" if is_option else "copies the last demonstration"
        text += f" The model {habit}, in every order, on {percent(always_cued.value)} of them."
    return text
