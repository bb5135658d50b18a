"""Whether a version was tuned on the checked items, which then stand for themselves alone."""

from dataclasses import replace

import numpy as np

from annotaudit.checks.reference.evidence import weigh
from annotaudit.checks.reference.gathering import Gathered, gather
from annotaudit.checks.reference.patterns import find_patterns
from annotaudit.checks.reference.regions import Which
from annotaudit.checks.versions.change import is_changed, is_shared
from annotaudit.stats import rules
from annotaudit.stats.arrays import Bools, Ints
from annotaudit.stats.patterns import distinct_rows, totals
from annotaudit.stats.significance import binomial_tail
from annotaudit.study import Study
from annotaudit.table import UNCOVERED, TaskTable, Tuning

_BY_CHANCE = 3


def gather_untuned(task: TaskTable, study: Study, n_tasks: int, wanted: str | None) -> Gathered:
    found = gather(task, study, n_tasks)
    if found.evidence.kind in ("none", "all-items"):
        return found
    tuning, apart = _tuning(found, wanted, n_tasks), np.zeros(task.n_items, dtype=bool)
    if tuning is None and task.past.quoted is None:
        return found
    for rows in (tuning and tuning.rows, task.past.quoted):
        apart[[] if rows is None else rows] = True
    people = tuple(one if one.role == "llm" else one.without(apart) for one in task.annotators)
    settled = task.settled and task.settled.without(apart)
    others = gather(replace(task, annotators=people, settled=settled), study, n_tasks)
    evidence, of_item = others.evidence, others.patterns.of_item
    strata = np.zeros(task.n_items, int) if evidence.strata is None else evidence.strata[of_item]
    is_alone = evidence.kind == "none"
    strata = np.where(evidence.uncovered[of_item] | is_alone, UNCOVERED, strata)
    table = replace(
        found.task,
        strata=np.where(apart, strata.max() + 2, strata),
        past=replace(task.past, tuning=tuning),
    )
    patterns = find_patterns(table, trust_people=study.trust_reference)
    told = ("excess", "by_reference", "favoured", "left_out", "is_stated", "group", "notes")
    words = {name: getattr(evidence, name) for name in ("kind", *told)}
    if is_alone:
        words |= {"kind": "non-random", "left_out": Which("all but those that it was tuned on")}
    return Gathered(table, patterns, replace(weigh(patterns, 0, is_design=True), **words))


def _tuning(found: Gathered, wanted: str | None, n_tasks: int) -> Tuning | None:
    """Against every earlier version, as the errors may have been mended a few at a time."""
    task, patterns, evidence = found
    versions = [one for one in reversed(task.past.versions) if one.record]
    # An honest change shows more in items that were chosen by their true label, too.
    if not versions or task.past.since is None or evidence.by_reference:
        return None
    new = patterns.llm.get(wanted or "", patterns.vote)[patterns.of_item]
    truth, covered = patterns.reference[patterns.of_item], ~evidence.uncovered[patterns.of_item]
    level, ratio = rules.TUNING_LEVEL / len(versions) / n_tasks, rules.TUNED_RATIO
    if versions[0].record and versions[0].record.was_tuned:
        level, ratio = rules.STILL_TUNED_LEVEL, 1
    for old in versions:
        is_earlier = (task.past.since > 0) & (
            task.past.since <= (old.record.number if old.record else 0)
        )
        shared = covered & is_shared(old.codes, new)
        tuning, p_value = _excess(task, old.codes, new, truth, shared, is_earlier & (truth >= 0))
        if p_value < level and tuning.n_fixed > ratio * tuning.n_expected:
            return tuning._replace(rows=np.flatnonzero(is_earlier))
    return None


def _excess(
    task: TaskTable, old: Ints, new: Ints, truth: Ints, shared: Bools, tested: Bools
) -> tuple[Tuning, float]:
    """The tested items that were fixed, against as many as would change at their strata's rates."""
    keys = [old] if task.strata is None else [old, task.strata]
    cell, _, sizes = distinct_rows(keys, len(old), shared.astype(float))
    rates = totals(cell, (shared & is_changed(old, new)).astype(float), 0) / np.maximum(sizes, 1)
    rows = np.flatnonzero(shared & tested)
    fixed = rows[(new[rows] == truth[rows]) & (old[rows] != truth[rows])]
    found = Tuning(rows, len(fixed), float(rates[cell[rows]].sum()))
    n_others = int(is_changed(old[rows], new[rows]).sum()) - len(fixed)
    # Tuning breaks none of them. Where many are, the items were chosen for having changed.
    is_chosen = n_others > found.n_expected + _BY_CHANCE * np.sqrt(found.n_expected) + 1
    if is_chosen or not 0 < found.n_expected < len(fixed):
        return found, 1.0
    together = np.ones(len(fixed)) if task.groups is None else np.bincount(task.groups[fixed])
    inflation, rate = (together**2).sum() / len(fixed), found.n_expected / len(rows)
    return found, binomial_tail(len(fixed) / inflation, len(rows) / inflation, rate)
