import krippendorff
import numpy as np
import pytest
from statsmodels.stats.inter_rater import fleiss_kappa

from annotaudit.stats.agreement import coefficients
from annotaudit.stats.patterns import count_votes
from tests.simulation import raters


def measure(codes, n_labels, seed=0, **options):
    votes = count_votes(np.asarray(codes, dtype=int), n_labels, len(codes[0]))
    return coefficients(votes, np.ones(len(codes[0])), np.random.default_rng(seed), **options)


def random_table(seed, n_labels=None, n_items=None):
    rng = np.random.default_rng(seed)
    n_labels, n_items = n_labels or rng.integers(2, 9), n_items or rng.integers(20, 200)
    truth = rng.choice(n_labels, n_items, p=rng.dirichlet(np.full(n_labels, 2)))
    noise = rng.integers(n_labels, size=(rng.integers(2, 8), n_items))
    return np.where(rng.random(noise.shape) < rng.random(), truth, noise), n_labels, rng


@pytest.mark.parametrize("seed", range(15))
def test_kappa_matches_statsmodels(seed):
    codes, n_labels, _ = random_table(seed)
    theirs = fleiss_kappa(count_votes(codes, n_labels, codes.shape[1]).T.astype(float))
    assert measure(codes, n_labels).fleiss_kappa.value == pytest.approx(theirs, abs=1e-10)


@pytest.mark.parametrize("level", ["nominal", "ordinal"])
@pytest.mark.parametrize("seed", range(10))
def test_alpha_matches_krippendorff_with_gaps(seed, level):
    codes, n_labels, rng = random_table(seed)
    codes[rng.random(codes.shape) < 0.3] = -1
    theirs = krippendorff.alpha(np.where(codes < 0, np.nan, codes), level_of_measurement=level)
    ours = measure(codes, n_labels, ordinal=level == "ordinal").krippendorff_alpha
    assert ours.value == pytest.approx(theirs, abs=1e-10)
    assert ours.low < ours.value < ours.high


def test_high_agreement_on_a_common_label_has_low_kappa_and_high_ac1():
    codes = np.zeros((3, 20), dtype=int)
    codes[0, 18] = codes[2, 19] = 1
    values = [interval.value for interval in measure(codes, 2)[1:]]
    assert values == pytest.approx([0.9333, -0.0345, -0.0172, 0.9287], abs=5e-5)


def test_kappa_is_undefined_when_every_rating_is_one_label():
    found = measure(np.zeros((3, 5)), 2)
    assert (found.raw.value, found.fleiss_kappa, found.krippendorff_alpha) == (1, None, None)


def test_items_rated_once_do_not_count():
    assert measure([[0, 1, -1, -1], [-1, -1, 0, 1]], 2) == (0, None, None, None, None)


@pytest.mark.slow
@pytest.mark.parametrize("scenario", [(0.05, 0.2, 0.005, 0.1), (0.01, 0.9, 0.003, 0.3)])
def test_kappa_interval_covers_the_truth_where_labels_are_rare(scenario):
    rng = np.random.default_rng(1)

    def draw(n_items):
        return raters(rng, rng.random(n_items) < scenario[0], *scenario[1:])

    truth = measure(draw(1_000_000), 2).fleiss_kappa.value
    found = [measure(draw(500), 2, seed).fleiss_kappa for seed in range(200)]
    assert np.mean([k.low <= truth <= k.high for k in found if k]) >= 0.88


def test_the_sketch_for_many_patterns_has_the_true_spread():
    rng = np.random.default_rng(2)

    def draw():
        truth = rng.integers(30, size=4000)
        return np.where(rng.random((5, 4000)) < 0.6, truth, rng.integers(30, size=(5, 4000)))

    spread = np.std([fleiss_kappa(count_votes(draw(), 30, 4000).T * 1.0) for _ in range(300)])
    kappa = measure(draw(), 30).fleiss_kappa
    assert (kappa.high - kappa.low) / (2 * 1.96) == pytest.approx(spread, rel=0.15)


def test_copies_in_one_group_do_not_narrow_the_interval():
    codes, n_labels, _ = random_table(3, n_labels=3, n_items=200)
    alone = measure(codes, n_labels).fleiss_kappa
    copied = measure(np.tile(codes, 9), n_labels, groups=np.tile(np.arange(200), 9)).fleiss_kappa
    assert copied.high - copied.low == pytest.approx(alone.high - alone.low, rel=0.12)
