"""The design that `sample` or `label` saves beside a sheet: how its items were drawn."""

from typing import Literal

from pydantic import Field

from annotaudit.schema.base import Section

FORMAT = 3


class Stratum(Section):
    name: str
    n_items: int
    n_labelled: int
    """By people, before this draw."""
    n_drawn: int


class Fixed(Section):
    """What a check fixed before it was drawn. Its strata are runs of the order of review."""

    level: float = Field(gt=0, lt=1)
    """The one-sided level that it spends."""
    names: tuple[str, ...]
    labels: str
    """Base64 of zlib of little-endian int16 positions in `names`, in the order of review: the
    repair's labels, and then the LLMs'."""


class Pool(Section):
    """Items that were drawn together, for one task or for several that share them."""

    tasks: tuple[str, ...]
    digest: str
    """SHA-256 of the items' sorted keys: their ids or, where they have none, their texts."""
    strata: tuple[Stratum, ...]
    items: str
    """Base64 of zlib of a little-endian uint32 per item, in the order of the keys: three times
    its stratum (for a check, its rank), plus 1 if it was labelled before or 2 if it was drawn."""
    keys: str | None = None
    """Base64 of a little-endian CRC-32 of each key, by which items are found among other rows."""
    order: tuple[str, ...] = ()
    """The drawn items as people get them, each by the last part of its code on the sheet."""
    text_column: str | None = None
    texts: tuple[int, ...] = ()
    """A CRC-32 of each drawn item's text, without its spacing and letter case."""
    sources: tuple[str, ...] = ()
    """The LLMs and the unused columns of labels at the first draw, by which a new one is known."""
    drawn_on: str | None = None
    """The one that was to be judged then."""
    fixed: Fixed | None = Field(None, exclude_if=lambda fixed: fixed is None)


class Look(Section):
    """A round of labels, after which the verdict is looked at."""

    number: int = Field(ge=1, le=100)
    """From 1, counting on from the looks of earlier sheets."""
    n_drawn: int = Field(ge=1)
    """In this round and those before it."""
    level: float = Field(gt=1e-12, lt=1)
    """The part of the 5% that this look spends."""
    n_expected: int | None = None
    """How many items the look before this one expected the verdict to need in all."""


class Goal(Section):
    """What a round of --until-pass was drawn for."""

    max_miss: float | tuple[str, ...]
    min_precision: float
    min_accuracy: float | None
    number: int
    n_later: int = 0
    """About how many items the later rounds should have."""


class Design(Section):
    format: Literal[1, 2, 3] = 1
    """2 has looks, and 3 the keys, the order, the texts, the sources and the goal."""
    id: str
    """Also in each row of the sheet, which is how the two find each other."""
    seed: int
    pools: tuple[Pool, ...]
    looks: tuple[Look, ...] = Field((), exclude_if=lambda looks: not looks)
    goal: Goal | None = Field(None, exclude_if=lambda goal: goal is None)
