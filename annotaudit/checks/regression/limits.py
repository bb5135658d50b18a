"""Where a corrected regression's intervals would not hold, and what to do then."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np

from annotaudit.checks.context import Context
from annotaudit.checks.measures.doubts import has_many_skips, is_telling
from annotaudit.errors import AnnotauditError, listed
from annotaudit.phrases import count
from annotaudit.stats import rules
from annotaudit.stats.arrays import Bools, Floats, Ints
from annotaudit.stats.forecast import Checked

LABEL_MORE = "Have people label more with `annotaudit label` or `annotaudit sample`"


class Refusal(AnnotauditError):
    """Only `detail` may quote the data, and it is never stored."""

    def __init__(self, reason: str, detail: str = "") -> None:
        super().__init__(f"--formula: {reason} {detail}".strip())
        self.reason = reason


class Cells(NamedTuple):
    term: str
    names: list[str]
    of_row: Ints
    is_whole: bool
    """Whether the term has no other factor, so that each cell has a coefficient."""


def refuse_unfit_sample(context: Context, uncovered: Bools) -> None:
    """`uncovered` has an entry per pattern."""
    evidence, patterns = context.evidence, context.patterns
    is_blank = evidence.coverage.n_voters == 0
    if evidence.kind == "none":
        raise Refusal(
            "There are no checked items to correct by. Name people's labels with --gold or "
            "--human, or make some with `annotaudit label`."
        )
    if evidence.by_reference:
        raise Refusal(
            "The checked items look chosen by their true label, so their chances of being "
            f"checked are not known. {LABEL_MORE}, which draw at random."
        )
    n_uncovered, n_blank = patterns.count(uncovered), patterns.count(uncovered & is_blank)
    if is_telling(n_uncovered, context.task.n_items):
        fix = f"{LABEL_MORE}, which draw from those rows."
        if n_blank > n_uncovered / 2:
            fix = f"No LLM labelled {n_blank:,} of them. Have one label those, or remove them."
        raise Refusal(
            f"{count(n_uncovered, 'row')} are uncovered: no checked item can stand for them. {fix}",
            f"They are {evidence.left_out.words}." if evidence.left_out else "",
        )
    if has_many_skips(context):
        raise Refusal(
            f"People skipped {count(patterns.count(patterns.skipped), 'item')}, which could have "
            "any label. Settle them with `annotaudit label --skipped`."
        )


def refuse_too_few(
    checked: Checked, groups: Ints | None, n_terms: int, classes: Mapping[str, Floats]
) -> None:
    """`classes` are 0 or 1 for each checked row, by the words for 1.

    Of unequal weights, the largest count; an item that stands for itself tells of no other.
    """
    others = checked.weights - 1 if (checked.weights > 1).any() else checked.weights

    def worth(shares: Floats) -> float:
        return float(shares @ others) ** 2 / max(float(shares @ others**2), 1e-12)

    n_each = max(rules.FEWEST_PER_TERM, n_terms)
    n_needed = max(rules.FEWEST_TO_REGRESS, rules.FEWEST_PER_TERM * n_terms)
    needs: list[tuple[str, Floats, int]] = [("", np.ones(len(others)), n_needed)]
    for words, shares in classes.items():
        needs += [(f" with {words}", shares, n_each), (f" without {words}", 1 - shares, n_each)]
    for which, shares, needed in needs:
        if (found := round(worth(shares))) < needed:
            terms = f" for {n_terms} terms" * (n_terms > 1)
            weighed = f", worth {found:,} by their weights" * (found < round(shares.sum()))
            raise Refusal(
                f"Too few checked items{terms}: it takes {needed:,}{which}, "
                f"and there are {shares.sum():,.0f}{weighed}. {LABEL_MORE}."
            )
    if groups is not None and (n := len(np.unique(groups))) < rules.FEWEST_GROUPS_TO_REGRESS:
        raise Refusal(
            f"Too few groups: the checked items fall in {n}, and intervals take "
            f"{rules.FEWEST_GROUPS_TO_REGRESS}. Check items of more groups, or make that column "
            "a term, with --no-group in place of --group."
        )


def refuse_thin_cells(terms: Iterable[Cells], outcomes: Floats | None) -> None:
    """`outcomes` are the checked rows', for a logistic regression."""
    for term, names, of_row, is_whole in terms:
        sizes = np.bincount(of_row, minlength=len(names))
        if thin := np.flatnonzero(sizes < rules.FEWEST_CLASS_ITEMS).tolist():
            raise Refusal(
                f"Too few checked items for the term '{term}': each of its values takes "
                f"{rules.FEWEST_CLASS_ITEMS}. {LABEL_MORE}, or merge rare values.",
                f"There are fewer of {listed((names[at] for at in thin), 5)}.",
            )
        if outcomes is not None and is_whole:
            hits = np.bincount(of_row, outcomes)
            if alike := np.flatnonzero((hits == 0) | (hits == sizes)).tolist():
                values = listed((names[at] for at in alike), 5)
                raise separation(term, f"The checked items of {values} all have one outcome.")


def separation(term: str, detail: str = "") -> Refusal:
    return Refusal(
        f"Separation: '{term}' tells the outcome too well, so its coefficient has no finite "
        f"estimate. {LABEL_MORE}, simplify the formula, or use --family linear.",
        detail,
    )
