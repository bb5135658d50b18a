"""A sheet of items that people have met before: those that they skipped, or a second look."""

import logging
from collections.abc import Callable, Sequence

import numpy as np
import polars as pl

from annotaudit.checks.context import Context
from annotaudit.errors import AnnotauditError
from annotaudit.labelling.blank_sheet import BlankSheet, blank_sheet, item_rows, name_by_items
from annotaudit.phrases import count
from annotaudit.stats.arrays import Bools, Ints, generator
from annotaudit.table import item_ids

SECOND_LOOK_ITEMS = 150
# The rest of a second look is filled up, so that being on the sheet says little about an item.
_TELLING_SHARE = 0.75

_log = logging.getLogger("annotaudit")


def skipped_sheet(contexts: Sequence[Context], n: int | None, shown: Sequence[str]) -> BlankSheet:
    skipped = _entries(contexts, _skipped)
    if not len(skipped):
        raise AnnotauditError(
            "No item was skipped, so there is none to go back to. If people did skip some, pass "
            "their sheet after the data."
        )
    return _sheet(contexts, _some(contexts, skipped, n or len(skipped)), shown)


def second_look_sheet(
    contexts: Sequence[Context], n: int | None, shown: Sequence[str]
) -> BlankSheet:
    """Disputed and agreed items have one chance: looking at disputes alone flatters the model."""
    once = _entries(contexts, _labelled_once)
    if not len(once):
        raise AnnotauditError(
            "No item has exactly one person's label, so none needs a second look. If people have "
            "labelled some, pass their sheet after the data."
        )
    n, telling = n or SECOND_LOOK_ITEMS, _entries(contexts, _is_telling)
    fillers = np.setdiff1d(once, telling)
    telling = _some(contexts, telling, max(round(_TELLING_SHARE * n), n - len(fillers)))
    chosen = np.concatenate([telling, _some(contexts, fillers, n - len(telling))])
    _log.info(
        f"Chose {len(chosen):,} of the {count(len(once), 'item')} with one person's label, agreed "
        "and disputed alike. Whoever labels them must not look up the first answers."
    )
    return _sheet(contexts, chosen, shown)


def _skipped(context: Context) -> Bools:
    skipped = context.task.skipped
    return np.isin(np.arange(context.task.n_items), [] if skipped is None else skipped)


def _labelled_once(context: Context) -> Bools:
    return (context.patterns.human_votes.sum(axis=0) == 1)[context.patterns.of_item]


def _is_telling(context: Context) -> Bools:
    patterns, fallback = context.patterns, context.safe_label
    said = context.judged.get(context.train_on or "", np.array(fallback))
    is_flagged = (patterns.human_votes[fallback] == 0) | ((said >= 0) & (said != fallback))
    return _labelled_once(context) & is_flagged[patterns.of_item]


def _share_items(contexts: Sequence[Context]) -> bool:
    ids = item_ids(contexts[0].task)
    return all(item_ids(context.task).equals(ids) for context in contexts[1:])


def _entries(contexts: Sequence[Context], is_wanted: Callable[[Context], Bools]) -> Ints:
    """Positions among the items that the tasks share, or else among each task's in turn."""
    wanted = [is_wanted(context) for context in contexts]
    return np.flatnonzero(np.any(wanted, axis=0) if _share_items(contexts) else np.hstack(wanted))


def _some(contexts: Sequence[Context], entries: Ints, n: int) -> Ints:
    return generator(contexts[0].study.seed, "again").permutation(entries)[:n]


def _sheet(contexts: Sequence[Context], entries: Ints, shown: Sequence[str]) -> BlankSheet:
    tasks, study = [context.task for context in contexts], contexts[0].study
    with_task, parts = not _share_items(contexts), []
    for task in tasks if with_task else tasks[:1]:
        own = np.sort(entries[(entries >= 0) & (entries < task.n_items)])
        parts.append(item_rows(task, own, shown, with_task))
        entries = entries - task.n_items
    chosen = pl.concat(parts)
    name = name_by_items(chosen)
    chosen = chosen[generator(study.seed, "sheet", name).permutation(chosen.height)]
    return blank_sheet(chosen, tasks, study, "again", name)
