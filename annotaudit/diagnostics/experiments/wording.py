"""Wording: do other label words, or a prompt with one sentence less, give better labels?"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from annotaudit.diagnostics.case import Case, Request, Skip
from annotaudit.diagnostics.figures import estimates, label_shares, left_out, more_items, outcome
from annotaudit.diagnostics.model import Model
from annotaudit.diagnostics.prompts.variants import Variant, variants
from annotaudit.errors import listed
from annotaudit.phrases import moved, percent
from annotaudit.schema.diagnosis import Diagnosis, DiagnosisRow
from annotaudit.stats import rules
from annotaudit.stats.arrays import Bools, Floats, Ints
from annotaudit.stats.contrast import contrast, halves, macro_f1
from annotaudit.stats.correction import Correction
from annotaudit.stats.crossfit import cross_fit, draw_folds, learn_offsets
from annotaudit.stats.offsets import apply_offsets

_MOST_FINALISTS = 3
_CLEAR_SHIFT = 0.2
_OVER_USED = 0.1
# A variant that loses more answers than this is of no use, and would cost the others their items.
_MOST_UNANSWERED = 0.25


class Trial(NamedTuple):
    """A variant's labels on some items, without offsets and with ones fitted on other items."""

    variant: Variant
    scores: Floats
    native: Ints
    corrected: Ints


@dataclass(frozen=True)
class Contest:
    """The variants that won on one half of the items, and how they do on the other."""

    choosing: Ints
    held_out: Ints
    judged: Bools
    is_enough: bool
    screened: list[Trial]
    """On the choosing half. The user's own prompt comes first, as it does among `finalists`."""
    finalists: list[Trial]
    """On the held-out half. The best variant without offsets comes second."""
    best_with_offsets: Trial
    unanswered: str
    """What to say of the items and variants that are left out."""

    def against(self, case: Case, before: Ints, after: Ints) -> Correction:
        items = case.scored(self.held_out, self.finalists[0].scores)
        return contrast(items, before, after, self.judged, case.rng("held out"))


def requests(case: Case, model: Model) -> list[Request]:
    others, choosing, held_out = _design(case, model)
    screening = [Request(variant.setup, choosing) for variant in others]
    if not len(held_out):
        return screening
    if any(map(model.unscored, [Request(case.own_setup(), choosing), *screening])):
        guessed = others[:_MOST_FINALISTS]
        return screening + [Request(each.setup, held_out, stands_in=True) for each in guessed]
    choosing, screened, _ = _screen(case, model, others, choosing)
    chosen = _finalists(case, screened[1:], choosing)[0]
    return screening + [Request(each.variant.setup, held_out) for each in chosen]


def contest(case: Case, model: Model) -> Contest | None:
    """None when there are no reference labels to choose by."""
    others, choosing, held_out = _design(case, model)
    if not len(held_out):
        return None
    choosing, screened, useless = _screen(case, model, others, choosing)
    chosen, best_with_offsets = _finalists(case, screened[1:], choosing)
    chosen = [screened[0], *chosen]
    held_out = held_out[model.answered([Request(each.variant.setup, held_out) for each in chosen])]
    rows = np.concatenate([choosing, held_out])
    unanswered = left_out(len(rows), len(case.sample)) + useless
    if not len(held_out):
        raise Skip("No held-out item got a label from every wording.")
    finalists = {}
    for variant, scores, *_ in chosen:
        [later] = model.scores([Request(variant.setup, held_out)])
        corrected = apply_offsets(later, learn_offsets(case.scored(choosing, scores)))
        finalists[variant] = Trial(variant, later, later.argmax(axis=1), corrected)
    return Contest(
        choosing,
        held_out,
        *case.judged(rows),
        screened,
        list(finalists.values()),
        finalists[best_with_offsets],
        unanswered,
    )


def diagnose(case: Case, model: Model) -> Diagnosis:
    found = contest(case, model)
    if found is None:
        return _shares_alone(case, model)
    own, best = found.finalists[:2]
    result = found.against(case, own.native, best.native)
    verdict = "not-enough-data"
    if found.is_enough and result.gain.low > 0:
        verdict = "prompt-sensitive"
    elif found.is_enough and result.gain.high < rules.WORTHWHILE_GAIN:
        verdict = "stable"
    rows = [_row(case, found, trial, found.choosing, "") for trial in found.screened]
    rows += [_row(case, found, trial, found.held_out, "Held out: ") for trial in found.finalists]
    n_untested, more = variants(case, model)[1], more_items(case, len(case.sample))
    said = [_cause(case, found), *_sentences(found, verdict, result, n_untested, more)]
    return outcome(
        verdict=verdict,
        message=" ".join(filter(None, said)) + found.unanswered,
        n_items=len(found.choosing) + len(found.held_out),
        charted=("macro_f1", "macro_f1_with_offsets"),
        rows=tuple(rows),
    )


def _design(case: Case, model: Model) -> tuple[list[Variant], Ints, Ints]:
    others, rows = variants(case, model)[0], case.sample
    if not others:
        case.need_template()
        raise Skip("The prompt has no sentence to leave out: give others with --try-prompt.")
    if case.reference[rows].max() < 0:
        return others, rows[: max(case.budget // 2, 1)], rows[:0]
    is_held_out = halves(case.reference[rows], case.related[rows], case.rng("halves"))
    if not is_held_out.any():
        raise Skip("The items are all of one group, so none can be held out.")
    return others, rows[~is_held_out], rows[is_held_out]


def _answering(
    case: Case, model: Model, others: list[Variant], rows: Ints
) -> tuple[Ints, dict[Variant, Floats], str]:
    """The rows that all usable variants answer, their scores there, and a sentence on the rest."""
    own = Variant("Your prompt", "Keep the prompt", case.own_setup())
    answered = {each: model.answered([Request(each.setup, rows)]) for each in (own, *others)}
    least = (1 - _MOST_UNANSWERED) * answered[own].sum()
    usable = [each for each, has_label in answered.items() if has_label.sum() >= least]
    names = listed(each.name for each in others if each not in usable)
    useless = f"Not compared, since over a quarter of their prompts got no label: {names}."
    if usable == [own]:
        raise Skip(useless)
    kept = np.all([answered[each] for each in usable], axis=0)
    left_out(kept.sum(), len(kept))  # it skips the experiment if most are
    scores = model.scores([Request(each.setup, rows[kept]) for each in usable])
    return rows[kept], dict(zip(usable, scores, strict=True)), f" {useless}" * bool(names)


def _screen(
    case: Case, model: Model, others: list[Variant], rows: Ints
) -> tuple[Ints, list[Trial], str]:
    rows, scores, useless = _answering(case, model, others, rows)
    folds = draw_folds(case.scored(rows, next(iter(scores.values()))), case.rng("folds"))
    trials = [
        Trial(variant, own, own.argmax(axis=1), cross_fit(case.scored(rows, own), folds))
        for variant, own in scores.items()
    ]
    return rows, trials, useless


def _finalists(case: Case, trials: list[Trial], rows: Ints) -> tuple[list[Trial], Variant]:
    """The best variant, the best sentence to leave out, and the best variant with offsets."""
    weights, judged = case.units(rows).mass, case.judged(case.sample)[0]

    def quality(said: Ints) -> float:
        return macro_f1(case.reference[rows], said, weights, judged)

    ranked = sorted(trials, key=lambda trial: -quality(trial.native))
    removal = next((trial for trial in ranked if trial.variant.sentence), ranked[0])
    with_offsets = max(ranked, key=lambda trial: quality(trial.corrected))
    chosen = {trial.variant: trial for trial in (ranked[0], removal, with_offsets)}
    return list(chosen.values()), with_offsets.variant


def _row(case: Case, found: Contest, trial: Trial, rows: Ints, prefix: str) -> DiagnosisRow:
    items = case.scored(rows, trial.scores)
    result = contrast(items, trial.native, trial.corrected, found.judged, case.rng("rows"))
    return DiagnosisRow(
        name=prefix + trial.variant.name,
        values=estimates(macro_f1=result.before, macro_f1_with_offsets=result.after),
        shares=label_shares(case, rows, trial.native),
        corrected_shares=label_shares(case, rows, trial.corrected),
    )


def _cause(case: Case, found: Contest) -> str | None:
    """Name a sentence only if, on held-out items, leaving it out undoes most of an over-use."""
    own, rows = found.finalists[0], found.held_out
    true = label_shares(case, rows, case.reference[rows])
    before = label_shares(case, rows, own.native)
    label = max(true, key=lambda label: before[label] - true[label])
    excess = before[label] - true[label]
    for trial in found.finalists[1:] if found.is_enough and excess > _OVER_USED else ():
        after = label_shares(case, rows, trial.native)[label]
        if (
            trial.variant.sentence
            and before[label] - after > excess / 2
            and found.against(case, own.native, trial.native).is_better(len(found.finalists) - 1)
        ):
            return (
                f'The sentence "{trial.variant.sentence}" causes the collapse: '
                f"{listed([label])} is {percent(before[label])} of the labels with it, "
                f"{percent(after)} without it, and {percent(true[label])} of the reference."
            )
    return None


def _sentences(
    found: Contest, verdict: str, result: Correction, n_untested: int, more: str
) -> list[str]:
    n_tried, name = len(found.screened) - 1, found.finalists[1].variant.name
    said = [
        f"The best of {n_tried} variant{'s' * (n_tried != 1)} on {len(found.choosing):,} items "
        f"({name[0].lower()}{name[1:]}) takes macro-F1 "
        f"{moved(result.before, result.after, result.gain)} on {len(found.held_out):,} held-out "
        "items."
    ]
    if verdict == "prompt-sensitive" and not result.is_better():
        said.append(
            f"Changing as many labels at random would gain as much (p = {result.p_value:.2g}), "
            "so that is no remedy."
        )
    elif verdict == "stable":
        said.append("No wording that was tried helps.")
    elif verdict == "not-enough-data":
        said.append(f"That does not settle whether wording helps. {more}")
    if n_untested:
        said.append(f"{n_untested} more sentences were not left out; test them with --try-prompt.")
    return said


def _shares_alone(case: Case, model: Model) -> Diagnosis:
    others, asked, _ = _design(case, model)
    rows, scores, useless = _answering(case, model, others, asked)
    names, said = [each.name for each in scores], [own.argmax(axis=1) for own in scores.values()]
    shares = [label_shares(case, rows, own) for own in said]
    top = max(shares[0], key=shares[0].__getitem__)
    lowest = int(np.argmin([each[top] for each in shares]))
    message = "Without reference labels, no wording can be called better."
    if shares[0][top] - shares[lowest][top] > _CLEAR_SHIFT:
        name = names[lowest]
        message += (
            f" {listed([top])} is {percent(shares[0][top])} of the labels with your prompt, and "
            f"{percent(shares[lowest][top])} with one variant ({name[0].lower()}{name[1:]})."
        )
    message += left_out(len(rows), len(asked)) + useless
    return outcome(
        verdict="not-enough-data",
        message=f"{message} Have people label some items (`annotaudit sample`).",
        n_items=len(rows),
        charted=("label_changes",),
        rows=tuple(
            DiagnosisRow(
                name=name,
                values=estimates(label_changes=case.units(rows).rate(own != said[0]).interval),
                shares=share,
            )
            for name, own, share in zip(names, said, shares, strict=True)
        ),
    )
