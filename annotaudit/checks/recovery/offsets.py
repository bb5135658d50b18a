"""Can an offset on each label's score get the missed items back?"""

from typing import Literal, NamedTuple

import numpy as np
import polars as pl

from annotaudit.checks.recovery.figures import (
    label_mass,
    margin_histograms,
    meets_max_miss,
    quality,
)
from annotaudit.checks.recovery.likeness import rerun_advice, stored_match
from annotaudit.checks.recovery.wording import explain
from annotaudit.errors import AnnotauditError, did_you_mean, listed
from annotaudit.findings import LOW_MASS, RECOVERABLE
from annotaudit.phrases import count, percent
from annotaudit.schema.base import Finding, estimate
from annotaudit.schema.provenance import ModelRun
from annotaudit.schema.recovery import Recovery
from annotaudit.spelling import fold
from annotaudit.stats.arrays import Floats, Ints, generator
from annotaudit.stats.crossfit import ScoredItems, scored_rows
from annotaudit.stats.offsets import apply_offsets
from annotaudit.stats.recovery import assess_offsets
from annotaudit.stats.rules import LOWEST_MASS, VERIFIED
from annotaudit.study import Study
from annotaudit.study.judging import miss_limits, prior_shares
from annotaudit.study.study import for_task
from annotaudit.table import MISSING, Scores, TaskTable, item_ids

_ROWS_AT_ONCE = 8192


class Offsets(NamedTuple):
    recovery: Recovery
    findings: list[Finding]
    labels: Ints
    """Per item: held out where it is checked, and missing where it has no scores."""
    are_exported: bool


def check_recovery(
    task: TaskTable,
    scores: Scores,
    *,
    reference: Ints,
    strata: Ints | None,
    fallback: int | None,
    study: Study,
    stored_macro_f1: float | None = None,
) -> Offsets:
    """Fit offsets to one model's scores, and test them on items that they were not fitted to.

    `reference` and `strata` have a code per item of the task. A negative reference is none, and
    no strata means that the items with a reference are a random sample. A negative stratum marks
    items which that sample does not stand for, such as partitions that nobody checked.
    """
    prior = prior_for(task, study)
    items = scored_items(task, scores, reference, strata)
    rng = generator(study.seed, "recovery", task.name)
    found = assess_offsets(items, rng, prior=prior, fallback=fallback)
    comparison, missed = found.comparison, found.missed
    relabelled = apply_offsets(items.scores, found.offsets)

    truth, before = items.reference[items.checked], items.native[items.checked]
    after = comparison.labels if comparison else before
    labels = np.full(task.n_items, MISSING, dtype=np.int16)
    rows = np.asarray(items.rows)
    labels[rows], labels[rows[items.checked]] = relabelled, after
    own = (one.dense(task.n_items) for one in task.annotators if one.name == scores.annotator)
    stored = next(own, labels)
    is_mended = (reference >= 0) & (stored >= 0) & (stored != reference) & (labels == reference)
    gained = (after == missed) & (before != missed)
    corrected = quality(task.labels, items, found, relabelled, rng, corrected=True)
    is_covered = found.shortage != "unchecked-strata"
    left_out = () if found.shortage == "class-items" else found.scarce
    match = stored_match(task, scores)
    recovery = Recovery(
        annotator=scores.annotator,
        verdict=found.verdict,
        message="",
        offsets={
            label: round(float(offset), 12) + 0.0
            for label, offset in zip(task.labels, found.offsets, strict=True)
        },
        fitted_to=_fitted_to(items, prior),
        n_scored=len(items.scores),
        n_reference=len(truth),
        native=quality(task.labels, items, found, items.native, rng, corrected=False),
        corrected=corrected,
        gain=estimate(comparison.gain if comparison else None, "no reference labels"),
        lift=estimate(comparison.lift if comparison else None, "no reference labels"),
        p_value=comparison.p_value if comparison else None,
        label=None if missed is None else task.labels[missed],
        n_recovered=int((gained & (truth == missed)).sum()),
        n_mended=int(is_mended.sum()),
        n_false_flags_added=int((gained & (truth != missed)).sum()),
        meets_max_miss=meets_max_miss(corrected, miss_limits(study, task.labels))
        if is_covered
        else None,
        stored_match=match,
        closer=rerun_advice(task, scores, match),
        label_mass=label_mass(scores),
        censored_rate=0
        if scores.censored is None
        else scores.censored.sum() / max(scores.values.size, 1),
        margins=margin_histograms(task.labels, items, found),
        n_changed=int((relabelled != items.native).sum()),
        n_off_target=found.n_off_target,
        left_out=tuple(task.labels[label] for label in left_out),
        split_verdicts=found.split_verdicts,
    )
    n_checked = np.count_nonzero((reference >= 0) & (True if strata is None else strata >= 0))
    message, next_step = explain(
        recovery, found, task, miss_limits(study, task.labels), int(n_checked)
    )
    are_exported = recovery.is_exported(stored_macro_f1)
    if recovery.verdict in VERIFIED and not are_exported:
        message += f" The stored labels do as well or better, at {stored_macro_f1:.2f}."
        next_step = "Keep them, and check that the scores come from the same model and prompt."
    if scores.run and (n := scores.run.n_unlabelled):
        message += f" The rerun gave no label on {count(n, 'other item')}."
    next_step = recovery.closer.advice if recovery.closer else next_step
    recovery = recovery.model_copy(update={"message": f"{message} {next_step}"})
    findings = low_mass(task.name, scores.annotator, recovery.label_mass, scores.run)
    if recovery.verdict == "recovered":
        who, label = scores.annotator, recovery.label
        findings += [
            RECOVERABLE.on(task.name, annotator=who, label=label, outcome=message, advice=next_step)
        ]
    return Offsets(recovery, findings, labels, are_exported)


def low_mass(task: str, annotator: str, mass: float | None, run: ModelRun | None) -> list[Finding]:
    if mass is None or mass >= LOWEST_MASS:
        return []
    case = "replies" if run and run.samples else None
    return [LOW_MASS.on(task, case, annotator=annotator, mass=percent(mass))]


def scored_items(
    task: TaskTable, scores: Scores, reference: Ints, strata: Ints | None
) -> ScoredItems:
    """The scored items as the statistics take them, in an order that the file's has no part in."""
    ids = item_ids(task).gather(scores.rows)
    if ids.dtype == pl.String:
        order = ids.arg_sort().to_numpy()
    else:
        # Row numbers change when rows are shuffled. The items' own values do not.
        keys = [np.maximum(reference, -1), strata, task.groups]
        columns = [key[scores.rows] for key in keys if key is not None]
        order = np.lexsort([*columns, _fingerprints(scores)])
    return scored_rows(scores.values[order], scores.rows[order], reference, strata, task.groups)


def _fitted_to(
    items: ScoredItems, prior: Floats | None
) -> Literal["human-shares", "prevalence", "prior"] | None:
    if prior is not None:
        return "prior"
    if not len(items.checked):
        return None
    return "human-shares" if items.strata is None else "prevalence"


def _fingerprints(scores: Scores) -> Floats:
    """A number per row that differs between rows with different scores."""
    factors = np.sqrt(np.arange(scores.values.shape[1]) + np.pi)
    blocks = np.array_split(scores.values, len(scores.values) // _ROWS_AT_ONCE + 1)
    return np.concatenate([np.multiply(block, factors, order="C").sum(axis=1) for block in blocks])


def prior_for(task: TaskTable, study: Study) -> Floats | None:
    """A share per label, in the task's order. None when the user gave no prior."""
    prior = for_task(study, task.name).prior
    if prior is None:
        return None
    named = prior_shares(prior)
    if named is None:
        return np.full(len(task.labels), 1 / len(task.labels))
    shares = np.zeros(len(task.labels))
    for name, share in named.items():
        position = _position(name, task, study)
        if shares[position]:
            raise AnnotauditError(
                f"--prior names the label '{task.labels[position]}' twice. Give it one share."
            )
        shares[position] = share
    if absent := [label for label, share in zip(task.labels, shares, strict=True) if not share]:
        raise AnnotauditError(
            f"--prior gives no share to {listed(absent)} in the task '{task.name}'. "
            "Give every label a share, however small."
        )
    return shares


def _position(name: str, task: TaskTable, study: Study) -> int:
    if name in task.labels:
        return task.labels.index(name)
    positions = {_plain(label): position for position, label in enumerate(task.labels)}
    aliases = (alias.rpartition("=") for alias in study.alias)
    for spelling in (name, *(label for raw, _, label in aliases if _plain(raw) == _plain(name))):
        if _plain(spelling) in positions:
            return positions[_plain(spelling)]
    raise AnnotauditError(
        f"--prior names '{name}', which is not a label of the task '{task.name}'."
        f"{did_you_mean(name, task.labels)} Its labels are {listed(task.labels)}. "
        "To give each task a prior of its own, set `prior` under [[tasks]] in study.toml."
    )


def _plain(name: str) -> str:
    return fold(name.replace("_", " ").strip().strip("'\"‘’“”"))
