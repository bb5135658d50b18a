"""A set of labels that could be trained on: held out for the checked items, final for the rest."""

from dataclasses import dataclass

import numpy as np

from annotaudit.stats.arrays import Bools, Floats, Ints


@dataclass(frozen=True)
class Learnt:
    """Arrays have an entry per item. A checked item's come from a fit that never saw its fold."""

    chances: Floats
    """Items by labels."""
    labels: Ints
    checked: Ints
    """The rows that were learnt from."""
    related: Ints
    """Equal within a group, and among the copies of a text."""
    order: Ints
    """The rows, in a seeded random order that breaks ties."""
    signals: tuple[str, ...]

    def chance_of(self, labels: Ints) -> Floats:
        """0 where there is no label."""
        return self.chances[np.arange(len(labels)), np.maximum(labels, 0)] * (labels >= 0)

    def riskiest(self, labels: Ints, among: Bools) -> Ints:
        rows = self.order[among[self.order]]
        return rows[np.argsort(self.chance_of(labels)[rows].round(5), kind="stable")]


@dataclass(frozen=True)
class Candidate:
    name: str
    codes: Ints
    """Per pattern."""
    is_llm: bool = False
    learnt: Learnt | None = None
    """Its figures are then for the unchecked items, as the others are exported as checked."""
