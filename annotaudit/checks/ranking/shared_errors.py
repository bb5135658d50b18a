"""The errors that the LLMs share."""

import numpy as np

from annotaudit.checks.context import Context, units_of, usable
from annotaudit.schema.ranking import SharedErrors
from annotaudit.stats import rules
from annotaudit.stats.consensus import error_overlap

_TELLING_CORRELATION = 0.1


def shared_errors(context: Context) -> tuple[list[SharedErrors], str]:
    """Per class, the items that every LLM missed; and a sentence on any where errors coincide."""
    patterns = context.patterns
    kept = usable(context) & (patterns.n_llm_votes >= 2)
    sections, dependent = [], []
    for label, name in enumerate(context.task.labels):
        rows = np.flatnonzero(kept & (patterns.reference == label))
        if not len(rows):
            continue
        units = units_of(context, rows, patterns.counts[rows])
        answers = [patterns.llm[voter][rows] for voter in patterns.voters]
        overlap = error_overlap([a != label for a in answers], [a >= 0 for a in answers], units)
        n_missed = units.counts[overlap.all_wrong].sum()
        # The expectation is for the dataset, so it is scaled as such items were sampled.
        like = overlap.all_wrong if n_missed else np.ones(len(rows), dtype=bool)
        n_expected = overlap.expected_all_wrong * units.counts[like].sum() / units.total(like)
        sections.append(
            SharedErrors(
                label=name,
                n_reference=round(units.counts.sum()),
                n_missed_by_all=round(n_missed),
                n_expected=round(float(n_expected), 6),
            )
        )
        is_real = overlap.p_value < rules.ONE_SIDED_LEVEL / context.n_labels
        if is_real and n_missed > n_expected and overlap.correlation >= _TELLING_CORRELATION:
            dependent.append((overlap.correlation, sections[-1]))
    if not dependent:
        return sections, ""
    correlation, most = max(dependent, key=lambda pair: pair[0])
    return sections, (
        f"The models share errors on '{most.label}' (correlation {correlation:.2f}): "
        f"all of them missed {most.n_missed_by_all:,} of {most.n_reference:,} items, against "
        f"{most.n_expected:,.1f} by chance."
    )
