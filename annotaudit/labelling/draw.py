"""Draw the next items for people to label, so that the estimates can be weighted exactly."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from hashlib import blake2b
from itertools import pairwise

import numpy as np
import polars as pl

from annotaudit.checks.context import Context
from annotaudit.checks.reference.by_labels import unevenness
from annotaudit.checks.versions.change import is_changed
from annotaudit.columns.repeats import hashes
from annotaudit.errors import AnnotauditError
from annotaudit.stats import rules
from annotaudit.stats.arrays import Bools, Ints, generator
from annotaudit.stats.patterns import distinct_rows
from annotaudit.stats.poststratified import square_root_allocation
from annotaudit.table import TIE, TaskTable, item_keys, item_texts, key_order

CHANGED = ", changed from the baseline"


@dataclass(frozen=True)
class Draw:
    """Tasks that share their items. Arrays of items are in the order of the items' keys."""

    contexts: tuple[Context, ...]
    rows: tuple[Ints, ...]
    """For each task, where the items lie in its table."""
    names: tuple[str, ...]
    """Of the strata."""
    strata: Ints
    labelled: Bools
    eligible: Bools
    """Whether some LLM saw the item."""
    drawn: Bools
    uncovered: Bools
    """No labelled item stands for these, so they are drawn first."""

    def count(self, chosen: Bools) -> Ints:
        return np.bincount(self.strata[chosen], minlength=len(self.names))


def draw_sample(contexts: list[Context], n: int) -> list[Draw]:
    """Up to `n` items that lack a human label, at random within strata."""
    open_tasks = [context for context in contexts if _open(context).any()]
    if not open_tasks:
        raise AnnotauditError(
            "Every item that an LLM labelled has a reference label already, so there is nothing "
            "to sample. Go on with `annotaudit audit`."
        )
    pools = [open_tasks] if share_items(open_tasks) else [[one] for one in open_tasks]
    return draw_more([stratify(pool) for pool in pools], n, contexts[0].study.seed)


def draw_more(draws: list[Draw], n: int, seed: int) -> list[Draw]:
    """Up to `n` further items from the same strata. Each result's `drawn` holds these alone."""
    pools = [replace(draw, labelled=draw.labelled | draw.drawn) for draw in draws]
    sizes = np.concatenate([pool.count(pool.eligible) for pool in pools])
    done = np.concatenate([pool.count(pool.eligible & pool.labelled) for pool in pools])
    is_first = np.concatenate([pool.count(pool.uncovered) > 0 for pool in pools])
    quotas = square_root_allocation(sizes * is_first, done * is_first, n)
    # Only items that changed tell two versions apart. Half of all labels keeps the verdict sound.
    changed = np.array([name.endswith(CHANGED) for pool in pools for name in pool.names])
    n_even = (done.sum() + n + 1) // 2 - (done + quotas) @ changed
    n_changed = int(np.clip(n_even, 0, n - quotas.sum()))
    quotas = quotas + square_root_allocation(
        sizes * changed, (done + quotas) * changed, n_changed, power=1
    )
    quotas = quotas + square_root_allocation(sizes, done + quotas, n - quotas.sum())
    ends = np.cumsum([len(pool.names) for pool in pools])[:-1]
    return [_draw(pool, own, seed) for pool, own in zip(pools, np.split(quotas, ends), strict=True)]


def is_hand_picked(context: Context) -> bool:
    """Whether the labels so far follow no design, and are not random or are evenly classed."""
    evidence, patterns = context.evidence, context.patterns
    if evidence.excess or evidence.favoured:
        return True
    if evidence.kind not in ("random", "non-random") or evidence.is_stated:
        return False
    # A random sample of a dataset with one common class is nearly all of that class.
    n_safe = patterns.count(patterns.reference == context.safe_label)
    is_mostly_safe = n_safe >= (1 - rules.STRAY_CLASS) * patterns.count(patterns.checked)
    return not is_mostly_safe and unevenness(patterns.reference, patterns.counts) <= rules.AS_EVEN


def _open(context: Context) -> Bools:
    return (context.evidence.coverage.n_voters > 0) & ~context.patterns.reached


def share_items(contexts: list[Context]) -> bool:
    tasks = [context.task for context in contexts]
    return all(a.items is b.items or _content(a).equals(_content(b)) for a, b in pairwise(tasks))


def _content(task: TaskTable) -> pl.Series:
    """The hashes of the keys and the texts, in the order of the keys."""
    columns = [item_keys(task), *([item_texts(task)] if task.text_column else [])]
    return pl.Series(hashes(columns)[key_order(task)])


def stratify(contexts: Sequence[Context]) -> Draw:
    """An item's stratum is the rarest label that it got on any task.

    Earlier human labels count towards the totals, so they must be random within the new strata.
    Those that may have been picked by hand get strata of their own, and stand for themselves.
    """
    orders, n_items = [key_order(context.task) for context in contexts], contexts[0].task.n_items
    rarest, smallest = np.zeros(n_items, dtype=np.int32), np.full(n_items, np.inf)
    labelled, eligible = np.ones(n_items, dtype=bool), np.zeros(n_items, dtype=bool)
    uncovered, changed = np.zeros((2, n_items), dtype=bool)
    cell_names: list[str] = []
    earlier: list[Ints] = []
    for context, order in zip(contexts, orders, strict=True):
        patterns, evidence = context.patterns, context.evidence
        pattern, names = patterns.of_item[order], _outcome_names(context, len(contexts))
        codes = context.judged.get(context.train_on or "", np.full(len(patterns.counts), -1))
        said = np.where(codes >= 0, codes, context.n_labels + (codes != TIE))
        size = np.bincount(said, patterns.counts)[said][pattern]
        rarer = size < smallest
        rarest[rarer], smallest[rarer] = said[pattern][rarer] + len(cell_names), size[rarer]
        cell_names += names
        labelled &= ~_open(context)[pattern]
        eligible |= evidence.coverage.n_voters[pattern] > 0
        if context.study.baseline and (old := context.task.past.baseline):
            changed |= is_changed(old.codes[order], codes[pattern])
        if evidence.kind != "none":
            earlier.append(evidence.coverage.frame[pattern].astype(np.int8))
            if is_hand_picked(context):
                earlier.append(patterns.reached[pattern].astype(np.int8))
            elif evidence.strata is not None:
                earlier.append(evidence.strata[pattern])
                uncovered |= evidence.uncovered[pattern]
    keys: list[Ints] = [rarest, eligible.astype(np.int8), *earlier, changed.astype(np.int8)]
    strata, example, _ = distinct_rows(keys, n_items)
    names = [
        cell_names[rarest[at]] + CHANGED * bool(changed[at]) if eligible[at] else "seen by no LLM"
        for at in example
    ]
    nothing = np.zeros(n_items, dtype=bool)
    labelled &= eligible
    return Draw((*contexts,), (*orders,), (*names,), strata, labelled, eligible, nothing, uncovered)


def _outcome_names(context: Context, n_tasks: int) -> list[str]:
    where = f" on {context.task.name}" if n_tasks > 1 else ""
    outcomes = [*(f"'{label}'" for label in context.task.labels), "a tie", "no label"]
    return [outcome + where for outcome in outcomes]


def _draw(pool: Draw, quotas: Ints, seed: int) -> Draw:
    # A later round has a stream of its own.
    rng = generator(seed, "sample", pool.contexts[0].task.name, str(pool.labelled.sum()))
    drawn = np.zeros_like(pool.drawn)
    for stratum in np.flatnonzero(quotas):
        members = np.flatnonzero((pool.strata == stratum) & pool.eligible & ~pool.labelled)
        drawn[rng.choice(members, quotas[stratum], replace=False)] = True
    return replace(pool, drawn=drawn)


def lots(fingerprints: Iterable[str], seed: int) -> list[bytes]:
    """Items go to people in the order of these, which says nothing of their labels."""
    return [blake2b(f"{seed}-{one}".encode(), digest_size=8).digest() for one in fingerprints]
