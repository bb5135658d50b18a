"""Labels learnt from all the evidence, and what reviewing the riskiest would achieve."""

from annotaudit.schema.base import Estimate, Section


class RepairClass(Section):
    label: str
    miss_rate_before: Estimate
    miss_rate_after: Estimate
    precision_before: Estimate
    precision_after: Estimate
    is_lost: bool
    """Whether the repaired labels surely miss too much of it."""


class Relabelled(Section):
    """Rows that the repair moves from one label to another. None: no label."""

    original_label: str | None
    label: str | None
    n: int


class Repair(Section):
    """The figures after repair are out of fold, and for the rows that nobody checked."""

    name: str = "repaired"
    """For --train-on."""
    annotator: str
    """Whose labels it is compared with."""
    is_recommended: bool
    message: str
    signals: tuple[str, ...]
    """What it was learnt from, in words."""
    n_reference: int
    n_changed: int
    """Of the rows that nobody checked."""
    relabelled: tuple[Relabelled, ...] = ()
    """The commonest 20 kinds of those changes, commonest first."""
    macro_f1_before: Estimate
    macro_f1_after: Estimate
    gain: Estimate
    classes: tuple[RepairClass, ...]
    meets_max_miss: bool | None = None
    gone: tuple[str, ...] = ()
    """Classes that checked items have, and that it gives to no other row."""


class ReviewPoint(Section):
    """After people review this many of the train-on annotator's riskiest unchecked rows."""

    n_reviewed: int
    errors_found: Estimate
    """The share of the unchecked rows' errors."""
    accuracy: Estimate
    """Of the unchecked rows, the reviewed ones included."""
