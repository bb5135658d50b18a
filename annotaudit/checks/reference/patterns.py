"""A task's items, reduced to the distinct combinations of labels that they got."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from annotaudit.stats.arrays import Bools, Floats, Ints
from annotaudit.stats.patterns import count_votes, distinct_rows, strict_plurality
from annotaudit.table import ABSENT, MISSING, SKIPPED, TIE, UNLABELLABLE, Answers, TaskTable

# Merging whole groups keeps the merged ones independent, and bounds the cost of resampling.
_MOST_GROUPS = 1000


@dataclass(frozen=True)
class Patterns:
    """Every array has an entry per pattern, but for `of_item`."""

    of_item: Ints
    counts: Floats
    llm: dict[str, Ints]
    """Each LLM's codes. An empty cell and no record are both MISSING, as layouts differ there."""
    voters: tuple[str, ...]
    llm_votes: Ints
    """Labels by patterns, as are the next two."""
    human_votes: Ints
    reference_votes: Ints
    """The gold label as a single vote, or else the humans' votes, all for any settled label."""
    is_gold: bool
    groups: Ints | None
    strata: Ints | None
    skipped: Bools
    unlabellable: Bools

    @cached_property
    def n_raters(self) -> Ints:
        return self.reference_votes.sum(axis=0, dtype=np.int32)

    @cached_property
    def n_llm_votes(self) -> Ints:
        return self.llm_votes.sum(axis=0, dtype=np.int32)

    @cached_property
    def checked(self) -> Bools:
        return self.n_raters > 0

    @cached_property
    def reached(self) -> Bools:
        """Chosen for checking, whatever people then answered."""
        return self.checked | self.skipped | self.unlabellable

    @cached_property
    def reference(self) -> Ints:
        return strict_plurality(self.reference_votes, tie=TIE, nobody=MISSING)

    @cached_property
    def profile(self) -> Ints:
        """Equal for patterns with equal reference votes."""
        return distinct_rows(self.reference_votes, len(self.counts)).of_row

    @cached_property
    def vote(self) -> Ints:
        return self.vote_of(self.voters)

    def count(self, chosen: Bools) -> int:
        """How many items the chosen patterns stand for."""
        return round(float(self.counts[chosen].sum()))

    def vote_of(self, names: tuple[str, ...]) -> Ints:
        """These LLMs' strict plurality. Where none gave a label, one of their reasons."""
        codes = [self.llm[name] for name in names]
        votes = count_votes(codes, *self.llm_votes.shape)
        vote = strict_plurality(votes, tie=TIE, nobody=MISSING)
        for column in codes:
            vote = np.where((vote == MISSING) & (column < 0), column, vote)
        return vote


def find_patterns(
    task: TaskTable, *, trust_people: bool = False, apart: Ints | None = None
) -> Patterns:
    """Items that differ in `apart` get different patterns."""
    n_items, n_labels = task.n_items, max(len(task.labels), 1)
    llms, humans = task.with_role("llm"), task.with_role("human")
    llm_codes = [_codes(answers, n_items) for answers in llms]
    gold = next((_codes(answers, n_items) for answers in task.with_role("gold")), None)
    if gold is not None and gold.max(initial=MISSING) < 0:
        gold = None
    groups = None if task.groups is None else task.groups % _MOST_GROUPS
    settled = None if task.settled is None else _codes(task.settled, n_items)
    signatures = _human_signatures(humans, n_labels, n_items)
    others = [apart, gold, groups, task.strata, signatures, settled, _passed_over(task)]
    of_item, example, counts = distinct_rows(
        [*llm_codes, *(column for column in others if column is not None)], n_items
    )
    llm = {answers.name: codes[example] for answers, codes in zip(llms, llm_codes, strict=True)}
    voters = tuple(answers.name for answers in llms if answers.votes)
    human_votes = _human_votes(humans, n_labels, example, of_item)
    shape = n_labels, len(counts)
    final_votes = human_votes if settled is None else _settled_votes(human_votes, settled[example])
    if gold is not None:
        gold = gold[example]
    elif trust_people and human_votes.any():
        gold = strict_plurality(final_votes, tie=MISSING, nobody=MISSING)
    passed = np.zeros(len(counts)) if others[-1] is None else others[-1][example]
    final_votes = final_votes if gold is None else count_votes([gold], *shape)
    return Patterns(
        of_item=of_item,
        counts=counts,
        llm=llm,
        voters=voters,
        llm_votes=count_votes((llm[name] for name in voters), *shape),
        human_votes=human_votes,
        reference_votes=final_votes * (passed != UNLABELLABLE),
        is_gold=gold is not None,
        groups=None if groups is None else groups[example],
        strata=None if task.strata is None else task.strata[example],
        skipped=passed == SKIPPED,
        unlabellable=passed == UNLABELLABLE,
    )


def _passed_over(task: TaskTable) -> Ints | None:
    if task.skipped is None and task.unlabellable is None:
        return None
    codes = np.zeros(task.n_items, dtype=np.int8)
    for code, rows in ((SKIPPED, task.skipped), (UNLABELLABLE, task.unlabellable)):
        codes[[] if rows is None else rows] = code
    return codes


def _codes(answers: Answers, n_items: int) -> Ints:
    codes = answers.dense(n_items)
    absent = codes == ABSENT
    return np.where(absent, codes.dtype.type(MISSING), codes) if absent.any() else codes


def _settled_votes(votes: Ints, settled: Ints) -> Ints:
    unanimous = count_votes([settled], *votes.shape) * np.maximum(votes.sum(axis=0), 1)
    return np.where(settled >= 0, unanimous, votes).astype(votes.dtype)


def _given_labels(humans: list[Answers]) -> Iterator[tuple[Ints, Ints]]:
    for answers in humans:
        given = np.flatnonzero(answers.codes >= 0)
        yield given if answers.rows is None else answers.rows[given], answers.codes[given]


def _human_signatures(humans: list[Answers], n_labels: int, n_items: int) -> Ints | None:
    """A number per item that is equal where the humans' vote counts are, whoever voted."""
    if not humans:
        return None
    base = len(humans) + 1
    exact = base**n_labels < 1 << 30
    if exact:
        worth: Ints = base ** np.arange(n_labels, dtype=np.int32)
    else:
        worth = np.random.default_rng(0).integers(1 << 64, size=n_labels, dtype=np.uint64)
    signatures = np.zeros(n_items, dtype=worth.dtype)
    for rows, labels in _given_labels(humans):
        signatures[rows] += worth[labels]
    return signatures if exact else np.unique(signatures, return_inverse=True)[1]


def _human_votes(humans: list[Answers], n_labels: int, example: Ints, of_item: Ints) -> Ints:
    votes = np.zeros((n_labels, len(example)), dtype=np.uint16)
    is_example = np.zeros(len(of_item), dtype=bool)
    is_example[example] = True
    for rows, labels in _given_labels(humans):
        kept = is_example[rows]
        votes[labels[kept], of_item[rows[kept]]] += 1
    return votes
