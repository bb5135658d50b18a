"""Linear and logistic regression where a yes/no label is known for a sample of the rows.

This is design-based supervised learning (Egami, Hinck, Stewart and Wei, NeurIPS 2023). Each row
counts twice, as it would be with the label and without. Its weights in the two are a forecast of
the label, plus on a checked row the forecast's error over the chance of being checked. So the
weighted estimating equations are unbiased whatever the forecast, which only sets the width.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import numpy as np

from annotaudit.interval import Interval
from annotaudit.stats.arrays import Floats, Ints
from annotaudit.stats.intervals import Z

_BLOCK = 50_000
_MOST_STEPS, _LONGEST_STEP = 50, 3
_SETTLED = 1e-7
_AS_GOOD_AS_NORMAL = 100
_REPEATED = 1e-10
# Set by simulation: all of it makes a rare class's intervals cover over 98% of the time.
_OF_THE_FORECAST = 0.9


@dataclass(frozen=True)
class Model:
    """Each pair is without the label and with it. The same array twice saves work."""

    terms: tuple[Floats, Floats]
    """Rows by terms."""
    outcomes: tuple[Floats, Floats]
    is_logistic: bool

    def at(self, rows: Ints | slice) -> "Model":
        without, with_it = self.terms
        kept = without[rows]
        terms = kept, kept if with_it is without else with_it[rows]
        return Model(terms, (self.outcomes[0][rows], self.outcomes[1][rows]), self.is_logistic)

    def parts(self, weights: Floats, coefficients: Floats) -> Iterator[tuple[Floats, ...]]:
        """The terms, the weighted residuals, and the weighted slopes of the fitted values."""
        pairs = [*zip(self.terms, weights, weights * self.outcomes, strict=True)]
        if self.terms[0] is self.terms[1]:
            pairs = [(self.terms[0], weights[0] + weights[1], pairs[0][2] + pairs[1][2])]
        for terms, weight, outcome in pairs:
            fitted = logistic(terms @ coefficients) if self.is_logistic else terms @ coefficients
            slopes = weight * fitted * (1 - fitted) if self.is_logistic else weight
            yield terms, outcome - weight * fitted, slopes


class Risks(NamedTuple):
    """The checked rows, how many other rows each stands for, and their forecasts."""

    rows: Ints
    others: Floats
    chances: Floats


class Unsolved(Exception):
    """No finite estimate exists: a term repeats the others, or else it separates the outcomes."""

    def __init__(self, term: int, *, is_repeated: bool) -> None:
        self.term, self.is_repeated = term, is_repeated


def logistic(logits: Floats) -> Floats:
    return (1 + np.tanh(logits / 2)) / 2


def blocks(n_rows: int) -> Iterator[slice]:
    return (slice(start, start + _BLOCK) for start in range(0, n_rows, _BLOCK))


def both_ways(shares: Floats) -> Floats:
    """The weights of rows that have the label by these shares."""
    return np.array([1 - shares, shares])


def straighten(model: Model) -> Floats:
    """Make the terms orthonormal, in place, since a year and its square are nearly one term.

    Returns the matrix that takes their coefficients back to those of the terms as they were.
    """
    n_rows, n_terms = model.terms[0].shape
    matrices = model.terms[: 1 if model.terms[0] is model.terms[1] else 2]
    triangle = np.zeros((n_terms, n_terms))
    for block in blocks(n_rows):
        triangle[:] = np.linalg.qr(np.vstack([triangle, *(one[block] for one in matrices)]), "r")
    is_repeated = np.abs(np.diag(triangle)) <= _REPEATED * np.linalg.norm(triangle, axis=0)
    if is_repeated.any():
        raise Unsolved(int(is_repeated.argmax()), is_repeated=True)
    back = np.linalg.inv(triangle) * np.sqrt(n_rows)
    for matrix, block in product(matrices, blocks(n_rows)):
        matrix[block] = matrix[block] @ back
    return back


def fit(
    model: Model, weights: Floats, groups: Ints | None, back: Floats, risks: Risks | None = None
) -> list[Interval]:
    """Each coefficient of a straightened model, by the sandwich variance with sums by group.

    Where a few rows or groups carry that variance, as the errors on a rare class do, it is
    itself unsure. Student's t allows for that. Its degrees of freedom are the number of normal
    parts that would be as uneven: 3 over the sum of their squared shares of the variance.
    A group's checked rows may hold no error at all, so the errors that the forecast expects of
    them set a floor.
    """
    from scipy.special import stdtrit

    coefficients, inverse = _solve(model, weights, back)
    parts = [(terms, residuals) for terms, residuals, _ in model.parts(weights, coefficients)]
    used, found = weights.any(axis=0), []
    n = int(np.count_nonzero(used if groups is None else np.bincount(groups, used)))
    levers = back @ inverse
    floors = _expected_spread(model, coefficients, levers, risks) if risks else 0 * coefficients
    for value, lever, floor in zip(back @ coefficients, levers, floors, strict=True):
        pulls = np.sum([terms @ lever * residuals for terms, residuals in parts], axis=0)
        squares = (pulls if groups is None else np.bincount(groups, pulls)) ** 2
        variance = max(float(squares.sum()), 1e-300)
        unevenness = max(float(((squares / variance) ** 2).sum()), 1e-12)
        freedom = max(min(3 / unevenness, n - 1), 1)
        quantile = Z if freedom > _AS_GOOD_AS_NORMAL else stdtrit(freedom, 0.975)
        margin = float(quantile * np.sqrt(variance * n / max(n - 1, 1)))
        margin = max(margin, _OF_THE_FORECAST * Z * float(floor))
        found.append(Interval(float(value), float(value - margin), float(value + margin)))
    return found


def _expected_spread(model: Model, coefficients: Floats, levers: Floats, risks: Risks) -> Floats:
    """Each coefficient's standard deviation, if the checked labels fell as forecast."""
    switch = np.array([-risks.others, risks.others])
    parts = model.at(risks.rows).parts(switch, coefficients)
    moves = np.sum([levers @ terms.T * residuals for terms, residuals, _ in parts], axis=0)
    return np.sqrt(moves**2 @ (risks.chances * (1 - risks.chances)))


def _solve(model: Model, weights: Floats, back: Floats) -> tuple[Floats, Floats]:
    """By Newton's method, as statsmodels takes no negative weights. Also the inverse slope."""
    coefficients = np.zeros(len(back))
    for _ in range(_MOST_STEPS):
        total, slope = np.zeros(len(back)), np.zeros_like(back)
        for block in blocks(weights.shape[1]):
            for terms, residuals, slopes in model.at(block).parts(weights[:, block], coefficients):
                total += residuals @ terms
                slope += (terms.T * slopes) @ terms
        sizes, directions = np.linalg.eigh(slope)
        if not sizes[0] > _REPEATED * sizes[-1]:
            break
        inverse = directions / sizes @ directions.T
        step = inverse @ total
        if not model.is_logistic or np.abs(step).max() < _SETTLED:
            return coefficients + step, inverse
        coefficients = coefficients + step / max(np.linalg.norm(step) / _LONGEST_STEP, 1)
    # The term that moves most along the flat direction, and the intercept only if alone.
    moves = np.abs(back @ directions[:, 0]) / np.linalg.norm(back, axis=1)
    moves[0] /= 100
    raise Unsolved(int(moves.argmax()), is_repeated=not coefficients.any())
