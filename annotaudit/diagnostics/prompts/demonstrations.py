"""Choose labelled items to show before the query."""

from collections.abc import Sequence

import numpy as np

from annotaudit.diagnostics.case import Case, Demonstration, Skip
from annotaudit.errors import listed
from annotaudit.stats.arrays import Bools, Ints

MOST_LABELS = 8
_CANDIDATES = 40


def draw(case: Case, labels: Sequence[int], rng: np.random.Generator) -> list[Demonstration]:
    """An item of each of these labels in turn, none twice.

    The longer half of a label's items is a last resort, since a demonstration is never shortened.
    """
    case.need_template()
    if case.study.samples:
        raise Skip("With --samples, a demonstration would need a whole reply, which no item has.")
    case.need_reference()
    if case.n_labels > MOST_LABELS:
        raise Skip(f"Demonstrations of {case.n_labels} labels would make each prompt too long.")
    stock = {}
    for label in sorted(set(labels)):
        own = case.labelled[case.reference[case.labelled] == label]
        rows = rng.permutation(own)[:_CANDIDATES]
        lengths = case.texts.gather(rows).str.strip_chars().str.len_chars().to_numpy()
        rows, lengths = rows[lengths > 0], lengths[lengths > 0]
        if len(rows) < labels.count(label):
            raise Skip(
                f"Demonstrations need {labels.count(label)} items with text and the reference "
                f"label {listed([case.labels[label]])}, and there are {len(rows)}."
            )
        stock[label] = iter(rows[np.argsort(lengths > np.median(lengths), kind="stable")].tolist())
    return [(next(stock[label]), label) for label in labels]


def unrelated(case: Case, rows: Ints, shown: Sequence[Demonstration]) -> Bools:
    """Which rows share neither a group nor a text with a demonstration."""
    examples = np.array([row for row, _ in shown], dtype=np.intp)
    same_text = case.texts.gather(rows).is_in(case.texts.gather(examples).to_list()).to_numpy()
    return ~np.isin(case.related[rows], case.related[examples]) & ~same_text
