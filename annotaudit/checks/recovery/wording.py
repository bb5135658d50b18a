"""A recovery verdict in plain sentences."""

from annotaudit.errors import listed
from annotaudit.phrases import as_typed, capital, percent, with_bounds
from annotaudit.schema.recovery import ClassQuality, Quality, Recovery
from annotaudit.stats import rules
from annotaudit.stats.recovery import Assessment
from annotaudit.stats.rules import VERIFIED
from annotaudit.table import TaskTable

_MANY_OFF_TARGET = 0.01
_CHANGE_MODEL = "Try another prompt or model."


def explain(
    recovery: Recovery, found: Assessment, task: TaskTable, limits: dict[str, float], n_checked: int
) -> tuple[str, str]:
    """What was found, and the next step. `n_checked` counts the task's items with a reference."""
    next_step = _for_more_evidence(recovery, task, n_checked)
    if recovery.verdict == "unverified":
        outcome = _unverified(recovery)
    elif recovery.verdict == "not-enough-data":
        outcome = _undecided(recovery, found, task)
    elif recovery.verdict in VERIFIED:
        outcome, next_step = _helps(recovery, limits)
        if n_checked == task.n_items:
            next_step = (
                "Every item is checked, so `annotaudit export` writes the reference's labels. "
                "Keep the offsets for new items."
            )
    else:
        outcome, next_step = _does_not_help(recovery, limits)
    return " ".join([outcome, *_cautions(recovery)]), next_step


def _for_more_evidence(recovery: Recovery, task: TaskTable, n_checked: int) -> str:
    if n_unscored := n_checked - recovery.n_reference:
        return (
            f"Score the items with a reference label that have no scores ({n_unscored:,}), "
            "and audit again."
        )
    if n_checked == task.n_items:
        return "Treat the offsets as unproven until there are more items with a reference label."
    if recovery.fitted_to is None:
        return (
            "Have people label some items (`annotaudit sample`), or give the shares that you "
            "expect with --prior."
        )
    amount = "more" if n_checked else "some"
    return f"Have people label {amount} items (`annotaudit sample`), and audit again."


def _unverified(recovery: Recovery) -> str:
    if recovery.fitted_to == "prior":
        return (
            f"Offsets fitted to your prior change {recovery.n_changed:,} of {recovery.annotator}'s "
            f"{recovery.n_scored:,} labels. None of those items has a reference label, so nothing "
            "shows that the new labels are better."
        )
    return (
        f"No offsets were fitted for {recovery.annotator}: none of its {recovery.n_scored:,} "
        "scored items has a reference label."
    )


def _undecided(recovery: Recovery, found: Assessment, task: TaskTable) -> str:
    opening = f"There is not enough data to tell whether offsets help {recovery.annotator}"
    if found.shortage == "class-items":
        if len(task.labels) < 2:
            return f"{opening}: the task has only one label."
        unit = "scored items" if task.groups is None else "groups of scored items"
        return (
            f"{opening}: each label needs {rules.FEWEST_FITTED_ITEMS} {unit} with that reference "
            "label, and there are fewer for "
            f"{listed((task.labels[code] for code in found.scarce), 5)}."
        )
    if found.shortage == "unchecked-strata":
        return (
            f"{opening}: the items with a reference label were not drawn at random, and part of "
            "the dataset has none that were scored."
        )
    if found.shortage == "splits-disagree":
        return (
            f"{opening}: fewer than {rules.N_AGREEING} of {rules.N_SPLITS} splits into folds give "
            f"the same verdict. In a typical one, {_change(recovery)}."
        )
    if (recovery.gain.low or 0) > 0:
        return (
            f"{opening}: {_change(recovery)}, but changing as many labels at random could gain "
            f"as much (p = {recovery.p_value:.2g})."
        )
    return f"{opening}: {_change(recovery)}."


def _helps(recovery: Recovery, limits: dict[str, float]) -> tuple[str, str]:
    after = _focus(recovery, recovery.corrected)
    if recovery.verdict == "recovered":
        precision = after.precision.value or 0
        outcome = f"Offsets on {recovery.annotator}'s scores {_trade(recovery)}"
        outcome += f" (precision {percent(precision)})."
    else:
        outcome = (
            f"Offsets improve {recovery.annotator}'s labels, but not on '{recovery.label}', the "
            f"label that it misses most: they miss {after.n_missed:,} of {after.n_reference:,}."
        )
    outcome += f" {capital(_change(recovery))}. {_against_max_miss(recovery, limits)}"
    if recovery.meets_max_miss is False:
        return outcome, "Run `annotaudit export` for the corrected labels, and review them first."
    return outcome, "Run `annotaudit export` to write the corrected labels."


def _does_not_help(recovery: Recovery, limits: dict[str, float]) -> tuple[str, str]:
    name, change = recovery.annotator, _change(recovery)
    if recovery.verdict == "harmful":
        advice = "Check the prior, or leave it out to fit to the reference labels."
        return (
            f"Offsets make {name}'s labels worse: {change}.",
            f"Do not apply them. {advice if recovery.fitted_to == 'prior' else _CHANGE_MODEL}",
        )
    if recovery.verdict == "no-signal":
        return (
            f"Offsets cannot repair {name}'s labels: they {_trade(recovery)}, no better than "
            f"changing as many labels at random (p = {recovery.p_value:.2g}).",
            f"Do not apply them. {_CHANGE_MODEL}",
        )
    outcome = f"Offsets gain nothing for {name}: {change}."
    if recovery.meets_max_miss is False:
        return f"{outcome} {_against_max_miss(recovery, limits)}", _CHANGE_MODEL
    return outcome, "There is no need to apply them."


def _trade(recovery: Recovery) -> str:
    n_missed, n_added = _focus(recovery, recovery.native).n_missed, recovery.n_false_flags_added
    return (
        f"get back {recovery.n_recovered:,} of the {n_missed:,} missed '{recovery.label}' "
        f"item{'s' * (n_missed != 1)} and add {n_added:,} false flag{'s' * (n_added != 1)}"
    )


def _change(recovery: Recovery) -> str:
    tested = "against the reference" if recovery.fitted_to == "prior" else "on held-out items"
    return (
        f"macro-F1 goes from {recovery.native.macro_f1.value:.2f} to "
        f"{recovery.corrected.macro_f1.value:.2f} {tested} (95% interval of the change: "
        f"{recovery.gain.low:+.2f} to {recovery.gain.high:+.2f})"
    )


def _against_max_miss(recovery: Recovery, limits: dict[str, float]) -> str:
    rate, *others = set(limits.values())
    accepted = "the accepted miss rate" + ("s" if others else f" of {as_typed(rate)}")
    if recovery.meets_max_miss:
        return f"The corrected labels meet {accepted}."
    classes = recovery.corrected.classes
    if recovery.meets_max_miss is False:
        worst = max(classes, key=lambda each: (each.miss_rate.low or 0) - limits[each.label])
        opening = f"The corrected labels still do not meet {accepted}"
    else:
        worst = max(classes, key=lambda each: (each.miss_rate.high or 0) - limits[each.label])
        opening = f"It is not certain that the corrected labels meet {accepted}"
        rarest = min(classes, key=lambda each: each.n_reference)
        if rarest.label in recovery.left_out:
            return f"{opening}: too few items have the reference label '{rarest.label}'."
    return f"{opening}: they miss {with_bounds(worst.miss_rate)} of '{worst.label}'."


def _cautions(recovery: Recovery) -> list[str]:
    sentences = []
    if recovery.fitted_to == "prevalence" and recovery.verdict in VERIFIED:
        sentences.append(
            "Counts are of the checked items; rates are weighted to the whole dataset."
        )
    if recovery.left_out:
        sentences.append(
            f"Macro-F1 leaves out {listed(recovery.left_out, 5)}, for want of "
            f"{rules.FEWEST_FITTED_ITEMS} reference items each."
        )
    if (match := recovery.stored_match.value) is not None:
        sentence = f"The scores' top label matches the stored one on {percent(match)} of items"
        if match < rules.SAME_ANNOTATOR:
            sentence += ", so this describes the rerun and not the stored labels"
        sentences.append(f"{sentence}.")
    if (mass := recovery.label_mass) is not None and mass < rules.LOWEST_MASS:
        sentences.append(
            f"The model puts {percent(mass)} of its probability on the labels, so it is not "
            "answering in this format: check the prompt and the label words."
        )
    if recovery.censored_rate:
        share = capital(percent(recovery.censored_rate))
        sentences.append(f"{share} of the scores fell outside the top-k list and are upper bounds.")
    n_fitted = recovery.n_reference if recovery.fitted_to == "human-shares" else recovery.n_scored
    if recovery.n_off_target > _MANY_OFF_TARGET * n_fitted and recovery.fitted_to != "prevalence":
        sentences.append(
            f"Tied scores kept {recovery.n_off_target:,} of the items from the label that the "
            "target shares called for."
        )
    return sentences


def _focus(recovery: Recovery, quality: Quality) -> ClassQuality:
    return next(each for each in quality.classes if each.label == recovery.label)
