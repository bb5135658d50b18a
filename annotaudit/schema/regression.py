"""A regression on the true label, which is known for the checked items alone."""

from typing import Literal

from annotaudit.schema.base import Estimate, Section


class Term(Section):
    term: str
    """As statsmodels names it."""
    corrected: Estimate
    raw: Estimate
    """With the annotator's labels taken for true."""
    checked_only: Estimate


class Regression(Section):
    formula: str
    family: Literal["linear", "logistic"]
    positive: str
    """The label for which `truth` is 1."""
    annotator: str | None
    """Whose labels the raw estimates use."""
    n_rows: int
    n_checked: int
    """Of those rows. The next three are left out of them."""
    n_missing: int = 0
    """Rows that lack a variable."""
    n_uncovered: int = 0
    n_unlabellable: int = 0
    n_skipped: int = 0
    """They count as unchecked."""
    notes: tuple[str, ...] = ()
    """How a column was read, a sentence each."""
    terms: tuple[Term, ...]
