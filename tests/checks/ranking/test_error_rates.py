"""How often intervals cover the truth, and how often equal models are told apart."""

import numpy as np
import pytest

from annotaudit.stats.paired import macro_f1_difference
from annotaudit.stats.rates import Units
from tests import simulation as sim
from tests.lookup import covers
from tests.scenarios import DESIGNS, EARLIER, openchat_miss_rates, rates

pytestmark = pytest.mark.usefixtures("in_an_empty_folder")


@pytest.mark.slow
@pytest.mark.parametrize("design", DESIGNS)
def test_intervals_cover_and_equal_models_tie(design):
    found = rates(design, 50)
    assert found.pop("told apart") <= 0.06
    assert min(found.values()) >= 0.88


@pytest.mark.slow
@pytest.mark.parametrize("design", EARLIER)
def test_hand_picked_labels_do_not_bias_a_later_design(design):
    found = rates(design, 20)
    assert min(found["miss rate"], found["prevalence"]) >= 0.8


@pytest.mark.parametrize("n_flagged", [20, 150])
@pytest.mark.parametrize("prevalence", [0.03, 0.2])
def test_a_single_paired_test_keeps_its_level_under_weights(prevalence, n_flagged):
    rng, p_values = np.random.default_rng(0), []
    for _ in range(400):
        truth = rng.random(10_000) < prevalence
        first, second = sim.raters(rng, truth, 0.4, 0.02, 0.3, 2).astype(int)
        quotas = np.array([300 - n_flagged, n_flagged])
        rows = np.concatenate([np.flatnonzero(first == k)[: quotas[k]] for k in (0, 1)])
        weights = np.bincount(first) / quotas
        units = Units(np.ones(300), weights[first[rows]])
        labels = truth[rows].astype(int), first[rows], second[rows]
        p_values.append(macro_f1_difference(*labels, units, 2, weights.max()).p_value)
    assert np.mean(np.array(p_values) <= 0.05) <= 0.06


@pytest.mark.slow
def test_the_loop_on_media_bias_covers_openchats_miss_rate(corpora):
    assert np.mean([covers(rate, 1049 / 1687) for rate in openchat_miss_rates(corpora, 20)]) >= 0.85
