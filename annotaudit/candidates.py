"""The list of the candidates that are made from the LLMs' labels, and all that is said of each.

Each is made by `make`, in the module of `checks.candidates` that has its name. The final dataset
is made of the others, by `checks.final`.
"""

from typing import NamedTuple


class Kind(NamedTuple):
    name: str
    spoken: str
    meaning: str
    method: str = ""
    """A sentence for a paper's methods."""
    caution: str = ""
    """For when the LLMs share their errors."""
    is_learnt: bool = False
    """Whether it is fitted to the checked items, and so changes with every label."""


# Labels for a smaller share of the rows are a trial run, and nothing to export.
NEARLY_ALL_ROWS = 0.9
VOTE, REPAIR, FINAL = "vote", "repaired", "final"
KINDS = {
    kind.name: kind
    for kind in (
        Kind(VOTE, "the vote", "each item's commonest label"),
        Kind("any-flag", "the any-flag rule", "any one LLM can overrule the fallback"),
        Kind(
            "dawid-skene",
            "Dawid-Skene",
            "a vote that weighs each LLM by how reliable it seems",
            "One candidate weighs the LLMs by their error rates (Dawid and Skene, 1979).",
            "Dawid-Skene assumes independent errors, so it mistakes a shared error for the truth, "
            "as a vote does. Judge it by its measured misses alone.",
        ),
        Kind(
            REPAIR,
            "the repair",
            "labels learnt from the checked items, and judged on held-out ones",
            "The repair is a multinomial logit on the checked items, tested out of fold.",
            is_learnt=True,
        ),
        Kind(
            FINAL,
            "the final dataset",
            "people's label wherever there is one, and the best candidate's elsewhere",
            is_learnt=True,
        ),
    )
}


def spoken(name: str) -> str:
    return KINDS[name].spoken if name in KINDS else name


def opening(name: str) -> str:
    """At the start of a sentence. An LLM's name keeps its case."""
    return spoken(name)[:1].upper() + spoken(name)[1:] if name in KINDS else name


def is_learnt(name: str | None) -> bool:
    return name in KINDS and KINDS[name].is_learnt
