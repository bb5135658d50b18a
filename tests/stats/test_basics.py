import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import stats
from scipy.special import betainc
from sklearn.metrics import cohen_kappa_score, f1_score
from statsmodels.stats.multitest import multipletests
from statsmodels.stats.proportion import proportion_confint

from annotaudit.stats.intervals import wilson
from annotaudit.stats.patterns import distinct_rows
from annotaudit.stats.poststratified import class_size_draws
from annotaudit.stats.quality import quality
from annotaudit.stats.rates import Units
from annotaudit.stats.significance import binomial_tail, holm, hypergeometric_p, share_at_most


@pytest.mark.parametrize(("hits", "n"), [(0, 10), (18, 24), (122, 140), (7, 7)])
def test_wilson_matches_statsmodels(hits, n):
    assert wilson(hits, n)[1:] == pytest.approx(proportion_confint(hits, n, method="wilson"))


@pytest.mark.parametrize(("hits", "n"), [(0, 10), (18, 24), (7, 7)])
def test_binomial_tail_matches_scipy(hits, n):
    assert binomial_tail(hits, n, 0.3) == pytest.approx(stats.binom.sf(hits - 1, n, 0.3))


@given(st.floats(0.01, 0.99), st.floats(-4, 4), st.floats(0, 7))
def test_fractional_binomial_tails_match_scipy(rate, z, magnitude):
    n = 10**magnitude
    hits = np.clip(n * rate + z * np.sqrt(n * rate * (1 - rate)), 0.1, n)
    assert binomial_tail(hits, n, rate) == pytest.approx(
        betainc(hits, n - hits + 1, rate), rel=1e-6
    )


@pytest.mark.parametrize("hits", [0, 3, 15, 30, 150])
def test_hypergeometric_p_matches_scipy(hits):
    law = stats.hypergeom(20_000, 1000, 300)
    expected = min(1, 2 * min(law.cdf(hits), law.sf(hits - 1)))
    assert hypergeometric_p(hits, 300, 1000, 20_000) == pytest.approx(expected, rel=1e-6)


@pytest.mark.slow
@given(st.lists(st.floats(0, 0.1), min_size=1, max_size=12))
def test_holm_matches_statsmodels(p_values):
    p_values = [p * 0.999 for p in p_values]  # away from the exact thresholds
    assert holm(p_values) == pytest.approx(multipletests(p_values, method="holm")[1])


def test_a_tail_beyond_the_draws_is_still_estimated():
    law = stats.beta(30.5, 20.5)
    p_value = share_at_most(law.rvs(2000, random_state=0), 0.3)
    assert law.cdf(0.3) / 10 < p_value < law.cdf(0.3) * 10


@given(arrays(np.int8, st.tuples(st.integers(1, 15), st.integers(1, 30))))
def test_distinct_rows_matches_numpy(columns):
    patterns, inverse, counts = np.unique(columns, axis=1, return_inverse=True, return_counts=True)
    found = distinct_rows(columns, columns.shape[1])
    assert (found.of_row == inverse.ravel()).all()
    assert (found.counts == counts).all()
    assert (columns[:, found.example] == patterns).all()


@pytest.mark.parametrize("seed", range(5))
def test_quality_matches_scikit_learn(seed):
    rng = np.random.default_rng(seed)
    truth = rng.integers(5, size=120)
    said = np.where(rng.random(120) < 0.6, truth, rng.integers(4, size=120))
    weights = rng.choice([1.0, 4.0], 120)
    found = quality(truth, said, Units(np.ones(120), weights), 5, rng, np.arange(5.0))
    assert [interval.value for interval in found] == pytest.approx(
        [
            f1_score(truth, said, average="macro", sample_weight=weights),
            cohen_kappa_score(truth, said, sample_weight=weights),
            cohen_kappa_score(truth, said, weights="quadratic", sample_weight=weights),
        ]
    )


def test_a_flawless_small_sample_keeps_some_doubt():
    truth = np.arange(2)
    found = quality(truth, truth, Units(np.array([15.0, 5.0])), 2, np.random.default_rng(0))
    assert found.macro_f1.value == 1
    assert found.macro_f1.low < 0.9


def test_grouped_rates_cover_where_wilson_does_not():
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(40), 5)
    covered = []
    for _ in range(500):
        hit = rng.random(200) < rng.beta(0.3, 0.7, 40)[groups]
        found = [Units(np.ones(200), groups=g).rate(hit).interval for g in (groups, None)]
        covered.append([interval.low <= 0.3 <= interval.high for interval in found])
    grouped, plain = np.mean(covered, axis=0)
    assert grouped > 0.92 > 0.85 > plain


def test_unchecked_small_strata_do_not_invent_a_rare_class():
    sizes = np.array([9000.0, *[20.0] * 50])
    n_checked = np.array([300.0, *[0.0] * 50])
    draws = class_size_draws(sizes, n_checked, np.zeros(51), np.random.default_rng(0))
    assert np.quantile(draws, 0.975) < 0.015 * sizes.sum()


def test_many_strata_keep_the_mean_and_spread_of_exact_draws():
    rng = np.random.default_rng(0)
    sizes, n_checked, hits = rng.uniform(50, 900, 30), np.full(30, 20.0), rng.integers(4, size=30)
    prior = 0.5 * sizes / sizes.sum()
    exact = rng.beta(hits + prior, n_checked - hits + prior, (20_000, 30)) @ sizes
    found = class_size_draws(sizes, n_checked, hits * 1.0, rng)
    points = [0.025, 0.5, 0.975]
    assert np.quantile(found, points) == pytest.approx(np.quantile(exact, points), rel=0.03)
