"""The labels under audit against an earlier version of them."""

from typing import Literal

from annotaudit.schema.base import Estimate, Section, Verdict

ChangeVerdict = Literal["worse", "mixed", "better", "same", "undecided"]


class ClassChange(Section):
    label: str
    miss_rate: Estimate
    """New minus old, as is the next."""
    precision: Estimate
    miss_rate_before: Estimate
    miss_rate_after: Estimate
    precision_before: Estimate
    precision_after: Estimate


class ChangedItem(Section):
    item: str
    text: str | None
    reference: str
    before: str | None
    """None: no label."""
    after: str | None


class Try(Section):
    """A version, as it was last audited."""

    number: int
    name: str
    verdict: Verdict | None = None
    macro_f1: Estimate | None = None
    was_tuned: bool = False


class Change(Section):
    baseline: str
    verdict: ChangeVerdict
    macro_f1: Estimate
    """New minus old."""
    macro_f1_before: Estimate
    macro_f1_after: Estimate
    classes: tuple[ClassChange, ...]
    n_shared: int
    """The items that both versions were given."""
    n_changed: int
    n_fixed: int
    """Among the checked items, as is the next."""
    n_broken: int
    n_tries: int
    """How many versions these checked items have judged."""
    examples: tuple[ChangedItem, ...] = ()
    """The first few of the broken and of the fixed items."""
    tries: tuple[Try, ...] = ()
    """Those before this one."""
