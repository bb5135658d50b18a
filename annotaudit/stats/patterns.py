"""Reduce rows to their distinct patterns, so that statistics run on counts."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from annotaudit.stats.arrays import Floats, Ints

_MOST_BINS = 1 << 22
_BLOCK = 1 << 18


class Distinct(NamedTuple):
    of_row: Ints
    """Each row's pattern. Patterns are numbered in sorted order, whatever the order of rows."""
    example: Ints
    """One row of each pattern."""
    counts: Floats


def distinct_rows(columns: Iterable[Ints], n_rows: int, counts: Floats | None = None) -> Distinct:
    """Group rows that are equal in every integer column. `counts` gives each row a weight."""
    key: Ints = np.zeros(n_rows, dtype=np.int32)
    span = 1
    for column in columns if n_rows else ():
        low = int(column.min())
        radix = int(column.max()) - low + 1
        if radix == 1:
            continue
        if span * radix >= 1 << 62:
            key, span = renumber(key), n_rows
        span *= radix
        key = key.astype(np.int64 if span >= 1 << 30 else np.int32, copy=False)
        key *= radix
        np.add(key, column, out=key, casting="unsafe")
        key -= low
    key = renumber(key)
    example = np.zeros(key.max(initial=-1) + 1, dtype=np.int32)
    sizes = np.zeros(len(example)) if counts is None else totals(key, counts, len(example))
    # In blocks, since numpy copies the keys to 64 bits.
    step = max(_BLOCK, len(example))
    for start in range(0, n_rows, step):
        own = key[start : start + step].astype(np.intp)
        example[own] = np.arange(start, start + len(own), dtype=np.int32)
        sizes += np.bincount(own, minlength=len(sizes)) if counts is None else 0
    return Distinct(key, example, sizes)


def totals(codes: Ints, weights: Floats | None, size: int) -> Floats:
    """The sum of the weights of each code from 0 to `size` - 1."""
    return np.bincount(codes, weights, minlength=size).astype(float, copy=False)


def count_votes(codes: Iterable[Ints], n_labels: int, n_rows: int) -> Ints:
    """Labels by rows: how many of these annotators gave each label. Negative codes are no vote."""
    votes = np.zeros((n_labels, n_rows), dtype=np.uint16)
    for column in codes:
        rows = np.flatnonzero(column >= 0)
        votes[column[rows], rows] += 1
    return votes


def strict_plurality(votes: Ints, *, tie: int, nobody: int) -> Ints:
    """The label with the most votes in each column, or one of the two given codes."""
    most = votes.max(axis=0)
    winner = np.zeros(votes.shape[1], dtype=np.int16)
    n_winners = np.zeros(votes.shape[1], dtype=np.int16)
    for label, row in enumerate(votes):
        wins = row == most
        winner[wins] = label
        n_winners += wins
    winner[n_winners > 1] = tie
    winner[most == 0] = nobody
    return winner


def renumber(codes: Ints) -> Ints:
    """The same order of codes, without gaps."""
    span = int(codes.max(initial=0)) + 1
    if span > min(_MOST_BINS, 16 * len(codes) + 1024):
        return np.unique(codes, return_inverse=True)[1].astype(np.int32)
    seen = np.zeros(span, dtype=bool)
    seen[codes] = True
    return (np.cumsum(seen, dtype=np.int32) - 1)[codes]
