"""Rank what can be done, by macro-F1 on held-out items. Nothing is listed on noise."""

from collections.abc import Sequence
from functools import partial
from typing import Literal, NamedTuple

import numpy as np

from annotaudit.checks.recovery.figures import meets_max_miss
from annotaudit.diagnostics.case import Audited, Case
from annotaudit.diagnostics.experiments.wording import Contest, Trial
from annotaudit.diagnostics.figures import more_items
from annotaudit.errors import listed
from annotaudit.interval import Interval
from annotaudit.phrases import Ranged, change, moved, percent
from annotaudit.report.commands import shell_line
from annotaudit.schema.base import Verdict, estimate
from annotaudit.schema.diagnosis import Diagnosis, Remedy
from annotaudit.schema.recovery import Quality
from annotaudit.stats import rules
from annotaudit.stats.arrays import Ints
from annotaudit.stats.recovery import assess_offsets
from annotaudit.stats.rules import VERIFIED, miss_verdict, precision_verdict
from annotaudit.study.judging import miss_limits

_APPLY = "Apply offsets to the scores, with `annotaudit export`"
_NO_SIGNAL = ("constant", "unrelated-to-label")
_UNMEASURED = estimate(None, "not tried")
_untried = partial(Remedy, macro_f1=_UNMEASURED, gain=_UNMEASURED)
_NO_GAIN = estimate((0, 0, 0))

Action = Literal["edit-prompt", "apply-offsets", "edit-prompt-and-offsets"]
MissRates = dict[str, Interval]


class _Tested(NamedTuple):
    remedy: Remedy
    misses: MissRates
    labels: Ints | None = None
    """On the held-out half, where there is one."""


def remedies(
    case: Case,
    audited: Audited,
    contest: Contest | None,
    diagnoses: Sequence[Diagnosis],
    *,
    verdict: Verdict | None,
    prompt_file: str | None,
) -> list[Remedy]:
    """Best first. `verdict` is the audit's on this model; `prompt_file` will hold the best edit."""
    if contest is None or not contest.is_enough:
        contest, tested = None, _offsets_alone(audited)
    else:
        tested = _on_held_out(case, audited, contest)
    ranked = [each.remedy for each in tested]
    if contest and len(tested) > 1:
        ranked[0] = _with(ranked[0], _lead(case, contest, *tested[:2]))
    edits = [at for at, each in enumerate(ranked) if each.prompt is not None]
    for at in edits:
        saved = prompt_file if ranked[at].prompt == ranked[edits[0]].prompt else None
        ranked[at] = _with(ranked[at], _how_to_rerun(case, ranked[at], saved))
        if ranked[at].prompt != case.own_setup().source:
            ranked[at] = ranked[at].model_copy(update={"prompt_file": saved})
    if last := _last_resort(case, audited, contest, tested, diagnoses, verdict):
        ranked.append(last)
    if (match := audited.recovery.stored_match.value) is not None and match < rules.SAME_ANNOTATOR:
        caution = f"These scores give only {percent(match)} of the stored labels, so this is "
        ranked[0] = _with(ranked[0], f"{caution}about the rerun and not about those.")
    return [each.model_copy(update={"annotator": audited.annotator}) for each in ranked]


def _offsets_alone(audited: Audited) -> list[_Tested]:
    recovery = audited.recovery
    if recovery.verdict not in VERIFIED:
        return []
    after, gain = recovery.corrected.macro_f1, recovery.gain
    figures = _figures(recovery.native.macro_f1, after, gain, recovery.n_reference)
    message = f"{_APPLY}: {figures}."
    remedy = Remedy(action="apply-offsets", message=message, macro_f1=after, gain=gain)
    return [_Tested(remedy, _stored_misses(recovery.corrected))]


def _on_held_out(case: Case, audited: Audited, contest: Contest) -> list[_Tested]:
    own, *finalists = contest.finalists
    n_tried, tested = len(finalists), []
    against = partial(contest.against, case)
    # The audit's test of offsets uses every item, so it is the one that admits them.
    has_offsets = audited.recovery.verdict in VERIFIED
    if has_offsets := has_offsets and against(own.native, own.corrected).gain.value > 0:
        tested.append(_tested(case, contest, "apply-offsets", own))
    edits = [each for each in finalists if against(own.native, each.native).is_better(n_tried)]
    if edits:
        tested.append(_tested(case, contest, "edit-prompt", edits[0]))
    # Both steps must earn their place: the edit alone or over offsets, and offsets on the edit.
    for trial in (contest.best_with_offsets, *edits[:1]):
        edit_helps = any(trial is each for each in edits) or (
            not has_offsets or against(own.corrected, trial.corrected).gain.low > 0
        )
        if (
            edit_helps
            and against(own.native, trial.corrected).is_better(n_tried)
            and _offsets_help(case, contest, trial)
        ):
            tested.append(_tested(case, contest, "edit-prompt-and-offsets", trial))
            break
    tested.sort(key=lambda each: -(each.remedy.macro_f1.value or 0))
    return tested or _offsets_alone(audited)


def _offsets_help(case: Case, contest: Contest, trial: Trial) -> bool:
    screened = next(each for each in contest.screened if each.variant == trial.variant)
    rows = np.concatenate([contest.choosing, contest.held_out])
    items = case.scored(rows, np.vstack([screened.scores, trial.scores]))
    return assess_offsets(items, case.rng("offsets on an edit")).verdict in VERIFIED


def _tested(case: Case, contest: Contest, action: Action, trial: Trial) -> _Tested:
    labels = trial.native if action == "edit-prompt" else trial.corrected
    result = contest.against(case, contest.finalists[0].native, labels)
    figures = _figures(result.before, result.after, result.gain, len(contest.held_out))
    step = {
        "apply-offsets": _APPLY,
        "edit-prompt": trial.variant.edit,
        "edit-prompt-and-offsets": f"{trial.variant.edit}, and apply offsets",
    }[action]
    setup, own = trial.variant.setup, case.own_setup()
    remedy = Remedy(
        action=action,
        message=f"{step}: {figures}.",
        macro_f1=estimate(result.after),
        gain=estimate(result.gain),
        prompt=None if action == "apply-offsets" else setup.source,
        system=None if setup.system == own.system else setup.system or "",
        label_words={}
        if setup.words == own.words
        else dict(zip(case.labels, setup.words, strict=True)),
    )
    truth, units = case.reference[contest.held_out], case.units(contest.held_out)
    rates = {
        case.labels[label]: units.rate(labels != truth, truth == label).interval
        for label in np.flatnonzero(contest.judged)
    }
    return _Tested(remedy, {label: rate for label, rate in rates.items() if rate}, labels)


def _figures(before: Ranged, after: Ranged, gain: Ranged, n_items: int) -> str:
    return f"macro-F1 goes {moved(before, after, gain)} on {n_items:,} held-out items"


def _lead(case: Case, contest: Contest, first: _Tested, second: _Tested) -> str:
    if first.labels is None or second.labels is None:
        return ""
    gain = contest.against(case, second.labels, first.labels).gain
    rival = {
        "apply-offsets": "offsets alone",
        "edit-prompt": "the edit alone",
        "edit-prompt-and-offsets": "an edit with offsets",
    }[second.remedy.action]
    return (
        f"Its lead over {rival} is {'clear' if gain.low > 0 else 'within noise'} ({change(gain)})."
    )


def _how_to_rerun(case: Case, remedy: Remedy, prompt_file: str | None) -> str:
    said, flags = [], []
    if remedy.prompt != case.own_setup().source:
        where = (
            f"{prompt_file}, beside the report" if prompt_file else "this remedy's field 'prompt'"
        )
        said.append(f"The new prompt is in {where}.")
    if remedy.system is not None:
        flags += ["--system", remedy.system]
    for label, word in remedy.label_words.items():
        flags += ["--label-word", f"{label}={word}"]
    return " ".join([*said, f"Rerun with `{shell_line(flags)}`."] if flags else said)


def _last_resort(
    case: Case,
    audited: Audited,
    contest: Contest | None,
    tested: list[_Tested],
    diagnoses: Sequence[Diagnosis],
    verdict: Verdict | None,
) -> Remedy | None:
    """Keep the labels, change the model or get more data: whichever the rest leaves to be said."""
    recovery = audited.recovery
    accepted = miss_limits(case.study, [one.label for one in recovery.native.classes])
    native = _stored_misses(recovery.native)
    # The audit's verdict is about the stored labels, which a rerun need not match.
    match = recovery.stored_match.value
    verdict = verdict if match is None or match >= rules.SAME_ANNOTATOR else None
    classes, least = recovery.native.classes, case.study.min_precision
    precisions = [precision_verdict(one.precision.interval, np.inf, least) for one in classes]
    imprecise = [one for one, said in zip(classes, precisions, strict=True) if said == "flag"]
    is_usable = meets_max_miss(recovery.native, accepted) and {*precisions} <= {"clear"}
    if verdict == "pass" or (verdict is None and is_usable):
        message = "Keep the model and the prompt as they are: they meet the accepted miss rate."
        return Remedy(
            action="keep", message=message, macro_f1=recovery.native.macro_f1, gain=_NO_GAIN
        )
    verdicts = {each.name: each.verdict for each in diagnoses}
    misses = tested[0].misses if tested else native
    worst = max(misses, key=lambda label: misses[label].low, default=None)
    # Only the audit knows whether people miss as much, so it must not have held back.
    fails = verdict in ("fail", None) and any(
        miss_verdict(rate, np.inf, accepted[label]) == "flag" for label, rate in misses.items()
    )
    is_settled = recovery.verdict != "not-enough-data" or verdicts.get("separation") in _NO_SIGNAL
    if worst is not None and fails and (tested or is_settled):
        missed = f"{percent(misses[worst].value)} of {listed([worst])}"
        message = _why_change(missed, bool(tested), contest is not None, verdicts)
        return _untried(action="change-model", message=message)
    if tested:
        return None
    if verdict == "fail" and imprecise and is_settled and not fails:
        lowest = min(imprecise, key=lambda one: one.precision.value or 0)
        message = (
            f"Change the model or the prompt: only {percent(lowest.precision.value)} of its "
            f"{listed([lowest.label])} labels are right, and no remedy is shown to help."
        )
        return _untried(action="change-model", message=message)
    more = more_items(case, recovery.n_reference)
    if not len(case.labelled):
        more = "Have people label some items (`annotaudit sample`)."
    message = f"No remedy is shown to help, and the labels are not cleared. {more}"
    return _untried(action="label-more", message=message)


def _why_change(missed: str, has_remedy: bool, reworded: bool, verdicts: dict[str, str]) -> str:
    if has_remedy:
        return f"Try another model too: the best remedy still misses {missed}."
    what, tried = "the model or the prompt", "offsets are not"
    if reworded:
        what, tried = "the model", "neither offsets nor any wording that was tried is"
    message = f"Change {what}: it misses {missed}, and {tried} shown to help."
    if verdicts.get("separation") == "reversed":
        return f"{message} First check the label words, since the scores run against the reference."
    if verdicts.get("probe") == "readout-gap":
        return f"{message} Its hidden state does hold the label, so fine-tuning it may work."
    return message


def _stored_misses(quality: Quality) -> MissRates:
    return {
        each.label: rate
        for each in quality.classes
        if each.n_reference >= rules.FEWEST_FITTED_ITEMS and (rate := each.miss_rate.interval)
    }


def _with(remedy: Remedy, sentence: str) -> Remedy:
    return remedy.model_copy(update={"message": f"{remedy.message} {sentence}".rstrip()})
