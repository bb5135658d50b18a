"""What saved designs say of a task's labels: their strata, the looks, and which were skipped."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from annotaudit.errors import AnnotauditError
from annotaudit.labelling.design import (
    ADDED,
    DRAWN,
    LABELLED,
    designs_near,
    load_design,
    states_in,
    text_checksums,
)
from annotaudit.labelling.sheet_columns import fingerprints
from annotaudit.phrases import count
from annotaudit.schema.design import Design, Pool
from annotaudit.spelling import quoted
from annotaudit.stats import rules
from annotaudit.stats.arrays import Bools, Ints
from annotaudit.stats.patterns import distinct_rows
from annotaudit.stats.significance import homogeneity_p
from annotaudit.study import Study
from annotaudit.table import (
    ITEM,
    UNCOVERED,
    Dataset,
    TaskTable,
    a_human_label,
    item_keys,
)

# Labels with no sheet's code follow a design if nearly all of the new ones are its items.
_DRAWN_SHARE = 0.9
Designs = Mapping[str, tuple[Path, Design]]
"""By their ids."""


class Filled(NamedTuple):
    """The sheets of one draw, for one task."""

    name: str
    answered: Ints
    """The rows that people wrote anything for."""
    in_sheet_order: Callable[[], Ints]
    """All its rows, for when no design has their order."""


class _Used(NamedTuple):
    path: Path
    design: Design
    pool: Pool
    states: Ints


def find_designs(dataset: Dataset, wanted: Collection[str], named: Sequence[Path]) -> Designs:
    """`named` designs were inputs."""
    found = [*((path, load_design(path)) for path in named), *designs_near(dataset.paths, wanted)]
    return {design.id: (path, design) for path, design in reversed(found)}


def with_designs(
    dataset: Dataset, filled: Mapping[tuple[str, str], Filled], designs: Designs
) -> Dataset:
    """`filled` is by task and design id."""
    if not designs and not filled:
        return dataset
    tasks, notes = [], []
    for task in dataset.tasks:
        sheets = {name: one for (of_task, name), one in filled.items() if of_task == task.name}
        labels = a_human_label(task)
        used = {one.design.id: one for one in _used(task, labels >= 0, designs, sheets)}
        task = _with_skips(task, labels >= 0, used, sheets, dataset.study)
        if used:
            strata, n_stray = _strata([one.states for one in used.values()], labels, dataset.study)
            task = replace(task, strata=strata)
            paths = sorted(str(one.path) for one in used.values())
            notes.append(f"Weighted the labels by {' and '.join(paths)}.")
            if n_stray:
                notes.append(
                    f"{n_stray:,} labelled items were drawn by no saved design, so in the "
                    "estimates they stand for themselves alone."
                )
        elif not (labels >= 0).all():
            notes += [_not_used(one.name, name in designs) for name, one in sheets.items()]
        # Another sheet's design can hold the same items, but its looks were not at these labels.
        own = [design for name, (_, design) in designs.items() if name in (sheets or used)]
        looks = sorted((look.number, -look.level) for design in own for look in design.looks)
        tasks.append(replace(task, looks=tuple(-level for _, level in looks)))
    return replace(dataset, tasks=tuple(tasks), notes=(*dataset.notes, *dict.fromkeys(notes)))


def _used(
    task: TaskTable,
    checked: Bools,
    designs: Designs,
    sheets: Mapping[str, Filled],
) -> Iterator[_Used]:
    if not designs or not 0 < checked.mean() < 1:
        return
    for name, (path, design) in designs.items():
        for pool in (pool for pool in design.pools if task.name in pool.tasks and not pool.fixed):
            states = states_in(pool, task)
            if states is None:
                continue
            # Labels that followed their texts to other row numbers are not the drawn rows'.
            is_own = name in sheets and (states[sheets[name].answered] % 3 == DRAWN).mean() > 0.5
            if is_own or (name not in sheets and _explains(states, checked)):
                yield _Used(path, design, pool, states)


def _explains(states: Ints, checked: Bools) -> bool:
    new = states[checked] % 3
    return bool((new == DRAWN).sum() >= max(_DRAWN_SHARE * (new != LABELLED).sum(), 1))


def _with_skips(
    task: TaskTable,
    checked: Bools,
    used: Mapping[str, _Used],
    sheets: Mapping[str, Filled],
    study: Study,
) -> TaskTable:
    """Every item up to the last one that was answered has been reached."""
    reached = [np.empty(0, np.intp) if task.skipped is None else task.skipped]
    # A design that only happens to hold the labelled items says nothing of what people reached.
    for name in sheets or used:
        answered = sheets[name].answered if sheets else np.flatnonzero(checked)
        if name in used and used[name].pool.order:
            rows = _in_order(task, used[name], answered, study)
        else:
            rows = sheets[name].in_sheet_order() if sheets else answered[:0]
        reached.append(rows[: np.flatnonzero(np.isin(rows, answered)).max(initial=-1) + 1])
    rows = np.unique(np.concatenate(reached))
    return replace(task, skipped=rows[~checked[rows]])


def _in_order(task: TaskTable, used: _Used, answered: Ints, study: Study) -> Ints:
    pool, rows = used.pool, np.flatnonzero(used.states % 3 == DRAWN)
    turn_of = {one: turn for turn, one in enumerate(pool.order)}
    turns = np.array([turn_of.get(one, -1) for one in fingerprints(item_keys(task).gather(rows))])
    rows, turns = rows[turns >= 0], turns[turns >= 0]
    now = text_checksums(task, pool.text_column, rows)
    if now and len(pool.texts) == len(pool.order) and not study.allow_edited_text:
        changed = rows[(np.take(pool.texts, turns) != now) & np.isin(rows, answered)]
        if len(changed):
            raise AnnotauditError(
                f"The text of {count(len(changed), 'labelled item')}, such as "
                f"'{task.items[ITEM][int(changed[0])]}', has changed since the draw in "
                f"{used.path}, so people's labels may be for other items. Pass the data as it was "
                "or, if the texts were only edited, as by redaction, add --allow-edited-text. If "
                "the ids were numbered again, join on the text with "
                f"--id {quoted(pool.text_column or '')}."
            )
    return rows[np.argsort(turns, kind="stable")]


def _strata(all_states: Sequence[Ints], labels: Ints, study: Study) -> tuple[Ints, int]:
    """The designs' strata, crossed; and how many checked items no design accounts for.

    Nobody knows how those were chosen, so they get a stratum in which they stand for themselves.
    Labels from before a design join them if the drawn items show that they were not random.
    """
    checked = labels >= 0
    strata = distinct_rows([states // 3 for states in all_states], len(checked)).of_row
    stray = checked & ~np.any([states % 3 > 0 for states in all_states], axis=0)
    earlier = ~np.any([states % 3 == DRAWN for states in all_states], axis=0)
    pooled = checked & ~stray
    level = rules.STATED_LEVEL if study.random_sample else rules.SELECTION_LEVEL
    if pooled.any() and homogeneity_p(labels[pooled], strata[pooled], earlier[pooled]) < level:
        stray |= checked & earlier
    is_added = np.all([states == ADDED for states in all_states], axis=0)
    covered = np.where(is_added, UNCOVERED, strata)
    return np.where(stray, strata.max() + 1, covered), int(stray.sum())


def _not_used(sheet: str, is_found: bool) -> str:
    why = (
        "is for another set of items"
        if is_found
        else "was not found (keep the .design.json file beside the sheet or the data)"
    )
    return f"The design of {sheet} {why}. The estimates are weighted by the models' labels instead."
