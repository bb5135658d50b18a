import numpy as np
import pytest
from scipy import stats

from annotaudit.stats.reviewing.errors_left import Targets
from annotaudit.stats.reviewing.planning import expected_errors, priorities
from annotaudit.stats.reviewing.sampled import Answered, Basis, errors_left, passes, reviews_to_pass


def one_stratum(n_rows, n_checked, n_wrong):
    sampled, truth = np.arange(n_rows) < n_checked, np.full(n_rows, -1)
    truth[:n_checked] = np.arange(n_checked) < n_wrong
    zeros = np.zeros(n_rows, dtype=int)
    basis = Basis(2, zeros, np.arange(n_rows), zeros, sampled, 0.05)
    return errors_left(basis, Answered(truth, zeros > 0)).errors


@pytest.mark.parametrize("n_wrong", [0, 1, 3, 10, 60])
@pytest.mark.parametrize("n_rows", [1000, 100_000])
def test_the_bound_lies_between_jeffreys_and_the_exact_one(n_rows, n_wrong):
    bound, n_right = one_stratum(n_rows, 300, n_wrong).bound(0.05, 1)[0], 300 - n_wrong
    jeffreys = stats.betabinom.ppf(0.95, n_rows - 300, n_wrong + 0.5, n_right + 0.5)
    exact = stats.betabinom.ppf(0.95, n_rows - 300, n_wrong + 1, n_right)
    assert jeffreys - 1 <= bound <= 1.02 * exact + 1


def test_priorities_weigh_the_expected_errors():
    rng = np.random.default_rng(0)
    chances, labels, weights = rng.dirichlet([1] * 3, 50), rng.integers(0, 4, 50), rng.random(7)
    assert priorities(chances, labels, weights) == pytest.approx(
        expected_errors(chances, labels) @ weights
    )


@pytest.mark.parametrize("signal", [1, 0, -1])
@pytest.mark.slow
def test_stopping_at_the_first_pass_keeps_the_level_whatever_the_order(signal):
    rng, n = np.random.default_rng(0), 1500
    risks = rng.beta(1, 3, n)
    labels = rng.integers(0, 2, n)
    true = labels ^ (rng.random(n) < risks)
    order, bands = np.argsort(-signal * risks, kind="stable"), np.empty(n, dtype=int)
    bands[order] = np.arange(n) * 3 // n
    targets, nobody, rates = Targets.of(0.9, [0.3, 0.3], 0.5), np.zeros(n, dtype=bool), []
    for _ in range(150):
        drawn = np.zeros(n, dtype=bool)
        for band, size in enumerate([100, 70, 40]):
            drawn[rng.choice(np.flatnonzero(bands == band), size, replace=False)] = True
        basis, truth = Basis(2, labels, order, bands, drawn, 0.1), np.where(drawn, true, -1)
        while not passes(basis, Answered(truth, nobody), targets):
            rows = reviews_to_pass(basis, Answered(truth, nobody), targets)
            truth[rows] = true[rows]
        rates.append(((truth < 0) & (labels != true)).mean())
    assert np.mean(np.array(rates) > 0.1) <= 0.1
    assert np.median(rates) > 0.06
