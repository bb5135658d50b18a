"""A small, seeded slice of benchmarks/calibration. The bounds allow for its few runs."""

from functools import partial

import numpy as np
import pytest

from benchmarks.calibration import scenarios
from benchmarks.calibration.rates import rates

COVERED = ("miss rate", "prevalence", "precision", "accuracy", "macro-F1", "Cohen's kappa")


def across(group, n, n_runs, **options):
    return {name: rates(name, scenario, n, n_runs, **options) for name, scenario in group.items()}


@pytest.mark.slow
def test_sound_annotators_rarely_fail_and_intervals_cover():
    found = across(scenarios.SOUND, 300, 14, coverage=True)
    assert np.mean([outcome["fail"] for outcome in found.values()]) <= 0.03
    assert max(outcome["fail"] for outcome in found.values()) <= 0.15
    for measure in COVERED:
        assert np.mean([outcome[measure] for outcome in found.values()]) >= 0.9, measure


@pytest.mark.slow
def test_unsound_annotators_fail_and_never_pass():
    found = across(scenarios.UNSOUND, 1000, 3)
    assert {name for name, outcome in found.items() if outcome["fail"] < 1} == set()


@pytest.mark.slow
def test_thirty_items_catch_a_three_quarter_miss():
    assert np.mean([o["fail"] for o in across(scenarios.THIRTY, 300, 12).values()]) >= 0.95


@pytest.mark.slow
def test_noise_is_rarely_recovered_and_signal_usually_is():
    assert np.mean([o["recovered"] for o in across(scenarios.NOISE, 300, 15).values()]) <= 0.05
    assert np.mean([o["recovered"] for o in across(scenarios.SIGNAL, 1000, 5).values()]) >= 0.9


@pytest.mark.parametrize("name", scenarios.BIASED_REFERENCE)
def test_a_reference_that_may_be_biased_is_named_as_the_basis(name):
    result = scenarios.BIASED_REFERENCE[name](np.random.default_rng(0), 1000).audit(0)
    assert "relative to these" in " ".join(result.tasks[0].reference.caveats)


@pytest.mark.slow
@pytest.mark.parametrize(("miss", "precision"), [(0.4, 0.9), (0.1, 0.25)])
def test_unusable_labels_rarely_pass(miss, precision):
    scenario = partial(scenarios.unusable, share=0.05, miss=miss, precision=precision)
    assert rates("unusable", scenario, 300, 40)["pass"] <= 0.075
