"""What one pass of a model gives for some prompts."""

import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from annotaudit.stats.arrays import Bools, Floats

Token = tuple[str, Sequence[tuple[str, float]]]
"""A token of a reply, and the likeliest tokens in its place, with their log-probabilities."""
Texts = NDArray[np.object_]
FAILED = ""
"""In `raw`, in place of a reply: the call failed. Such a row is written, and never reused."""
_LEAST_REMAINDER = 1e-12  # probabilities can add up to 1 or more by rounding


@dataclass(frozen=True)
class Readouts:
    values: Floats
    """Prompts by readouts (sum, mean, first) by labels: log-probabilities."""
    shortened: Bools
    """Per prompt: the item's text was cut to fit the model."""
    censored: Bools | None = None
    """Prompts by labels: the value is an upper bound. Only lists of top tokens have it."""
    hidden: Floats | None = None
    """Prompts by width: what the output head was given at the answer position."""
    raw: Texts | None = None
    """Per prompt: the reply that was read, or a JSON list of several."""

    @property
    def mass(self) -> Floats:
        """The probability that the answer is one of the labels."""
        shares = np.exp(self.values[:, 0])
        return (shares if self.censored is None else shares * ~self.censored).sum(axis=1)


def has_failed(raw: str | None) -> bool:
    if raw and raw.startswith('["') and '""' in raw:
        with suppress(ValueError):
            return FAILED in json.loads(raw)
    return raw == FAILED


def from_tokens(labels: Sequence[Sequence[float]]) -> Floats:
    """Readouts by labels, from the log-probabilities of each label's tokens."""
    return np.array([[sum(each), sum(each) / len(each), each[0]] for each in labels]).T


def without_longer(values: Floats, labels: Sequence[Sequence[object]]) -> Floats:
    """Readouts by labels, where a label that begins others has their probability taken off.

    Inside JSON or a sentence, no one token shows that 'No' has ended and is not 'No opinion'.
    """

    def begins(a: int, b: int) -> bool:
        return len(labels[a]) < len(labels[b]) and labels[b][: len(labels[a])] == labels[a]

    found = values.copy()
    for k, tokens in enumerate(labels):
        longer = [j for j in range(len(labels)) if begins(k, j)]
        if nearest := [j for j in longer if not any(begins(i, j) for i in longer)]:
            left = 1 - np.exp(values[0, nearest] - values[0, k]).sum()
            found[0, k] += np.log(max(left, _LEAST_REMAINDER))
            found[1, k] = found[0, k] / len(tokens)
    return found


def unlisted_bound(least: Floats, total: Floats) -> Floats:
    """What is not listed is no likelier than the least listed, nor than what the list leaves."""
    return np.minimum(least, np.log(np.maximum(1 - total, _LEAST_REMAINDER)))
