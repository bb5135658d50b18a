"""Which annotator to train on."""

from annotaudit.schema.base import Estimate, Section


class AltTest(Section):
    """The alternative annotator test of Calderon, Reichart and Dror (ACL 2025)."""

    winning_rate: float
    advantage_probability: float
    n_humans: int
    epsilon: float


class Candidate(Section):
    name: str
    kind: str
    """`llm`, or the name of a candidate that is made from the LLMs' labels."""
    rank: int
    """Equal for an equal macro-F1."""
    macro_f1: Estimate
    worst_label: str | None
    worst_miss_rate: Estimate
    worst_false_flag_rate: Estimate | None = None
    """How often items of the other classes get `worst_label`."""
    false_flag_rate: Estimate
    """How often items that are truly the fallback get another label."""
    tied_with: tuple[str, ...] = ()
    """Candidates that it cannot be told apart from."""
    price: float | None = None
    """Of 1,000 labels. A combination costs what its LLMs do together."""


class PairedTest(Section):
    first: str
    second: str
    n_items: int
    difference: Estimate
    """First minus second, in macro-F1."""
    p_value: float | None
    """Corrected for the number of pairs."""
    differ: bool


class SharedErrors(Section):
    label: str
    n_reference: int
    n_missed_by_all: int
    n_expected: float
    """If the models erred independently."""


class Ranking(Section):
    message: str
    candidates: tuple[Candidate, ...]
    tests: tuple[PairedTest, ...] = ()
    shared_errors: tuple[SharedErrors, ...] = ()
    notes: tuple[str, ...] = ()
    cheapest: str | None = None
    """The cheapest LLM with a price that a test cannot tell from the best LLM."""
