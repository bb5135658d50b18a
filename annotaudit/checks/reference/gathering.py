"""Build a task's evidence: from its design, or else from what tells its checked rows apart."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl

from annotaudit.checks.reference.circular import exported_since
from annotaudit.checks.reference.evidence import Evidence, weigh
from annotaudit.checks.reference.patterns import Patterns, find_patterns
from annotaudit.checks.reference.pool import Rows, filled_by_checking, pool_of, prefetch
from annotaudit.checks.reference.regions import Regions, Which, clustered_by, find_regions
from annotaudit.checks.reference.splits import CONFIDENCE, POSITION
from annotaudit.columns import Column
from annotaudit.errors import listed
from annotaudit.stats import rules
from annotaudit.stats.arrays import Bools, Ints, generator
from annotaudit.study import Study
from annotaudit.table import ITEM, MISSING, UNCOVERED, TaskTable, group_codes, has_ids, key_order

_FEW_PARTS = 3


class Gathered(NamedTuple):
    task: TaskTable
    """With the skips, groups and strata that were found."""
    patterns: Patterns
    evidence: Evidence


def gather(task: TaskTable, study: Study, n_tasks: int) -> Gathered:
    is_design = task.strata is not None
    # Half is for the models' labels, and half for everything else.
    level = (rules.STATED_LEVEL if study.random_sample else rules.SELECTION_LEVEL) / n_tasks / 2

    def weighed(table: TaskTable) -> Gathered:
        patterns = find_patterns(table, trust_people=study.trust_reference)
        return Gathered(table, patterns, weigh(patterns, level, is_design=is_design))

    found = weighed(_with_skips(task))
    if found.evidence.kind in ("none", "all-items"):
        return found._replace(evidence=replace(found.evidence, group=study.group))
    rng, group, notes = generator(study.seed, task.name, "evidence"), study.group, list[str]()
    is_stated, added = (False, None) if is_design else _statement(found, study, notes)
    why = "those added since the sample was stated to be random"
    if not is_design and (batch := _unchecked_batch(found)) is not None:
        added, why = batch if added is None else batch | added, "those that the baseline lacks"
    rows, among = _rows(found, is_stated)
    among = among if added is None else among & ~added
    prefetch(rows, among, rng, n_pools=1 if is_design else 2)
    pool = pool_of(rows, among, rng)
    own = filled_by_checking(pool, int(rows.checked.sum()), int(among.sum()), is_stated)
    own = [name for name in own if name not in (ITEM, task.text_column, group)]
    if own and not is_design:
        notes.append(f"Took {listed(own)} for a record of the checking, and no sign of a choice.")

    rows = rows._replace(columns=[one for one in rows.columns if one.name not in own])
    names = [group] if group else task.items.columns * (not study.no_group)
    clustered = clustered_by(pool, [name for name in names if name not in own], level)
    grouped = found
    if clustered and not group:
        grouped = weighed(replace(found.task, groups=group_codes(task.items, clustered)))
    regions = None
    if not is_design and grouped.evidence.covers_dataset:
        groups = grouped.task.groups if clustered else None
        regions = find_regions(rows._replace(strata=_strata(grouped)), among, level, rng, groups)
    if regions and clustered and not group:
        # The checked items of one month share their dates too, and are no sample of days.
        plain = find_regions(rows, among, level, rng)
        if plain and plain.codes.max() < _FEW_PARTS:
            within = pool_of(rows, among & (plain.codes != UNCOVERED), rng)
            if not clustered_by(within, [clustered], level):
                regions, clustered = plain, None
    if clustered and not group:
        found, group = grouped, clustered
        notes.append(
            f"Guessed --group {listed([group])}, as the checked items share its values more than "
            "chance would have it. Turn that off with --no-group."
        )
    looks_chosen = regions is not None and bool(regions.uncovered or regions.favoured)
    if added is not None:
        codes = np.where(added, UNCOVERED, 0 if regions is None else regions.codes)
        regions = Regions(codes, Which(why), regions.favoured if regions else None)
    evidence = found.evidence
    split = weighed(replace(found.task, strata=regions.codes)) if regions else found
    # The first items of each label reach unequally far. That is a choice by the labels, and the
    # parts would only leave some label with no checked item.
    if regions and (split.evidence.covers_dataset or not evidence.excess):
        found = split
        # The true label shows in texts and ids too, and such a choice stays what it is. But one
        # month of evenly mixed classes looks the same, when the other rows are worse.
        stays = evidence.by_reference and (not regions.uncovered or _comes_in_runs(found))
        chosen = evidence if stays else found.evidence
        evidence = replace(found.evidence, excess=chosen.excess, by_reference=chosen.by_reference)
        kind = "non-random" if looks_chosen else evidence.kind
        evidence = replace(
            evidence, kind=kind, left_out=regions.uncovered, favoured=regions.favoured
        )
    elif evidence.uncovered.any():
        evidence = replace(evidence, left_out=_outside_the_draw(found))
    return found._replace(
        evidence=replace(evidence, is_stated=is_stated, group=group, notes=tuple(notes))
    )


def _comes_in_runs(found: Gathered) -> bool:
    """Whether the reference seldom changes from one checked item to the next, by row or by id."""
    labels = found.patterns.reference[found.patterns.of_item]
    orders = [labels, labels[key_order(found.task)]] if has_ids(found.task) else [labels]
    return any((np.diff(one[one >= 0]) != 0).mean() <= 2 * rules.STRAY_CLASS for one in orders)


def _with_skips(task: TaskTable) -> TaskTable:
    """An answer that is no label is a skip too, unless somebody else gave the item one."""
    people = [one for one in task.annotators if one.role != "llm"]
    passed = [np.empty(0, np.intp) if task.skipped is None else task.skipped]
    for one in people:
        at = np.flatnonzero(one.codes < MISSING)
        passed.append(at if one.rows is None else one.rows[at])
    rows = np.setdiff1d(
        np.concatenate(passed), () if task.unlabellable is None else task.unlabellable
    )
    for one in people if len(rows) else ():
        rows = rows[one.dense(task.n_items)[rows] < 0]
    return replace(task, skipped=rows.astype(np.intp) if len(rows) else None)


def _statement(found: Gathered, study: Study, notes: list[str]) -> tuple[bool, Bools | None]:
    """Whether --random-sample holds, and the rows that were added after it was stated."""
    n_stated, n_items = study.random_sample, found.task.n_items
    if isinstance(n_stated, bool) or n_items <= n_stated:
        return bool(n_stated), None
    if not found.patterns.reached[found.patterns.of_item[n_stated:]].any():
        return True, np.arange(n_items) >= n_stated
    notes.append(
        f"--random-sample was stated for {n_stated:,} rows, and there are {n_items:,} now, so "
        "it was not used. Pass it again if it holds for them all."
    )
    return False, None


def _unchecked_batch(found: Gathered) -> Bools | None:
    """The baseline's labels clear no new row, however like the old ones it looks."""
    if (batch := found.task.past.batch) is None:
        return None
    reached = found.patterns.reached[found.patterns.of_item]
    own = reached[batch.is_new]
    is_neglected = own.mean() < rules.NEGLECTED_SHARE * reached.mean()
    return batch.is_new if is_neglected and own.sum() < rules.FEWEST_TO_COVER else None


def _rows(found: Gathered, is_stated: bool) -> tuple[Rows, Bools]:
    """All that could tell checked rows apart, and the rows that they were drawn from."""
    task, patterns, evidence = found
    ours = exported_since(task, patterns.checked[patterns.of_item])
    columns = [one for one in task.items if one.name != ITEM or has_ids(task)]
    columns = [one for one in columns if one.name not in ours]
    if is_stated:
        columns = [one for one in columns if one.name != ITEM and not _counts_rows(one)]
    else:
        columns.append(Column.counting(POSITION, task.n_items))
    # A partial rerun takes the checked items first, so it has no fair set to compare them with.
    for scores in [one for one in task.scores if len(one.rows) == task.n_items][:1]:
        columns.append(Column.of(pl.Series(CONFIDENCE, np.ptp(scores.values, axis=1))))
    checked, frame = patterns.reached[patterns.of_item], evidence.coverage.frame[patterns.of_item]
    return Rows(columns, checked, _strata(found)), frame


def _strata(found: Gathered) -> Ints:
    strata = found.evidence.strata
    return (
        np.zeros(found.task.n_items, np.int8) if strata is None else strata[found.patterns.of_item]
    )


def _counts_rows(column: Column) -> bool:
    """A saved index is the position under another name."""
    steps = column.head(1000).cast(pl.Int64, strict=False).diff().tail(-1)
    return bool((steps == 1).fill_null(False).all())


def _outside_the_draw(found: Gathered) -> Which:
    is_added = found.patterns.strata == UNCOVERED
    kinds = {
        "those added since the draw": is_added,
        "those in a part of the draw that people have not reached": ~is_added,
    }
    return Which("; ".join(k for k, own in kinds.items() if (own & found.evidence.uncovered).any()))
