"""The alternative annotator test (Calderon, Reichart and Dror, ACL 2025).

Each person is left out in turn. On every item, that person and the model are scored by how many
of the other people agree with them, and a tie is a win for both.
"""

from collections.abc import Iterator

import numpy as np

from annotaudit.checks.context import Context, units_of
from annotaudit.schema.ranking import AltTest
from annotaudit.stats import rules
from annotaudit.stats.arrays import Floats, Ints
from annotaudit.stats.rates import Units
from annotaudit.table import TIE

FEWEST_ITEMS = 30


def alt_tests(context: Context) -> dict[str, AltTest]:
    """For each LLM, and the vote, that shares enough items with some person."""
    people = list(_people(context))
    tests = {name: _alt_test(context, codes, people) for name, codes in context.judged.items()}
    return {name: test for name, test in tests.items() if test}


def _people(context: Context) -> Iterator[tuple[Ints, Ints]]:
    """Each person's patterns and labels, on the items that somebody else labelled too."""
    patterns, weights = context.patterns, context.evidence.weights
    doubled = patterns.human_votes.sum(axis=0, dtype=np.int32) >= 2
    if weights is not None:
        doubled &= weights > 0
    for answers in context.task.with_role("human"):
        of_record = patterns.of_item if answers.rows is None else patterns.of_item[answers.rows]
        kept = (answers.codes >= 0) & doubled[of_record]
        if kept.sum() >= FEWEST_ITEMS:
            yield of_record[kept], answers.codes[kept]


def _alt_test(context: Context, codes: Ints, people: list[tuple[Ints, Ints]]) -> AltTest | None:
    from statsmodels.stats.multitest import multipletests

    votes, epsilon = context.patterns.human_votes, context.study.epsilon
    p_values, advantages = [], []
    for patterns, labels in people:
        said = codes[patterns]
        kept = (said >= 0) | (said == TIE)
        if kept.sum() < FEWEST_ITEMS:
            continue
        rows, own, said = patterns[kept], labels[kept], said[kept]
        persons = votes[own, rows] - 1.0
        models = np.where(said >= 0, votes[np.maximum(said, 0), rows] - 1.0 * (said == own), 0)
        units = units_of(context, rows)
        p_values.append(_p_below(np.sign(persons - models), epsilon, units))
        advantages.append(units.rate(models >= persons).value)
    if not p_values:
        return None
    return AltTest(
        winning_rate=float(multipletests(p_values, rules.LEVEL, "fdr_by")[0].mean()),
        advantage_probability=round(float(np.mean(advantages)), 12),
        n_humans=len(p_values),
        epsilon=epsilon,
    )


def _p_below(leads: Floats, epsilon: float, units: Units) -> float:
    """A one-sided t-test that the mean is under `epsilon`: Student's, for a plain sample."""
    from scipy.special import stdtr

    n, mass = len(leads), units.mass.sum()
    mean = units.total(leads) / mass
    if np.ptp(leads) == 0:
        return float(leads[0] >= epsilon)
    error = np.sqrt(units.variance(leads - mean) * n / (n - 1)) / mass
    n_independent = n if units.groups is None else len(np.unique(units.groups))
    return float(stdtr(max(n_independent - 1, 1), (mean - epsilon) / error))
