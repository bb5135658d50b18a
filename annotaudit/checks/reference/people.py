"""People's word on each item, from samples and reviews alike."""

import numpy as np

from annotaudit.checks.context import Context
from annotaudit.stats.arrays import Ints
from annotaudit.stats.patterns import count_votes, strict_plurality
from annotaudit.table import MISSING, TIE, UNLABELLABLE


def peoples_labels(context: Context) -> Ints:
    """The gold label, else a settled one, else the strict plurality of all who labelled it."""
    patterns, n_items = context.patterns, context.task.n_items
    people = context.per_item(strict_plurality(patterns.human_votes, tie=TIE, nobody=MISSING))
    if reviews := context.task.reviews:
        codes = np.array([answers.dense(n_items) for answers in reviews])
        rows = np.flatnonzero(np.max(codes, axis=0) >= 0)
        votes = count_votes((column[rows] for column in codes), context.n_labels, len(rows))
        votes += patterns.human_votes[:, patterns.of_item[rows]]
        people[rows] = strict_plurality(votes, tie=TIE, nobody=MISSING)
        people[(codes == UNLABELLABLE).any(axis=0) & (people == MISSING)] = UNLABELLABLE
    if patterns.unlabellable.any():
        people[patterns.unlabellable[patterns.of_item]] = UNLABELLABLE
    if context.task.settled is not None:
        settled = context.task.settled.dense(n_items)
        people = np.where(settled >= 0, settled, people)
    if not patterns.is_gold:
        return people
    gold = context.per_item(patterns.reference)
    return np.where(gold >= 0, gold, people)
