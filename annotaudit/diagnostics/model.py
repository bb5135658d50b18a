"""What an experiment may ask of a model."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from annotaudit.stats.arrays import Bools, Floats, Ints

Demonstration = tuple[int, int]
"""An item's row, and the label to show with it."""


@dataclass(frozen=True)
class Setup:
    """One way to ask. Scores always come back in the order of the task's labels."""

    source: str
    """The prompt's template. Empty when each item has its own request."""
    words: tuple[str, ...]
    system: str | None = None
    listed: tuple[int, ...] | None = None
    """The order in which `{{ labels }}` lists the words. Default: the labels' own."""
    demonstrations: tuple[Demonstration, ...] = ()


@dataclass(frozen=True, eq=False)
class Request:
    setup: Setup
    rows: Ints
    hidden: bool = False
    """Hidden states are wanted too."""
    stands_in: bool = False
    """It only counts towards the cost of a request that depends on scores still to come."""


class Model(Protocol):
    has_hidden_states: bool
    can_vary_system: bool

    def scores(self, requests: Sequence[Request]) -> list[Floats]:
        """For each request, rows by labels."""

    def hidden_states(self, request: Request) -> Floats:
        """Rows by width, at the answer position."""

    def answered(self, requests: Sequence[Request]) -> Bools:
        """Of the rows that these requests share, those that got a label from all of them."""

    def has_scored(self, request: Request) -> bool:
        """Whether its scores would cost nothing."""

    def fits(self, request: Request) -> bool:
        """Whether the prompts fit the model's context, bar the odd long item."""

    def word_lengths(self, words: Sequence[str]) -> list[int]:
        """Each word's tokens as an answer."""
