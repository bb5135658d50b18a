import numpy as np
import pytest

from tests.checks.recovery.scenarios import RARE, SCENARIOS, random_sample, verdict_rates


@pytest.mark.slow
@pytest.mark.parametrize("name", [name for name in SCENARIOS if name.startswith("noise")])
def test_noise_is_seldom_recovered(name):
    rates = verdict_rates(SCENARIOS[name], 300, 40 if "labels" in name else 60)
    assert rates["recovered"] + rates["improved"] <= 0.05


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "n", "verdict", "least"),
    [
        ("weak signal", 300, "recovered", 0.93),
        ("signal, flagged items oversampled", 300, "recovered", 0.75),
        ("signal, groups of five", 300, "recovered", 0.85),
        ("already fine", 1000, "nothing-to-gain", 0.9),
        ("noise, 90/10", 1000, "no-signal", 0.55),
    ],
)
def test_the_right_verdict_usually_comes(name, n, verdict, least):
    assert verdict_rates(SCENARIOS[name], n, 60)[verdict] >= least


def test_a_uniform_prior_harms_a_model_that_was_right_about_a_rare_class():
    rates = verdict_rates(random_sample(RARE, 2.1, 0), 1000, 30, prior=np.array([0.5, 0.5]))
    assert rates == {"harmful": 1}
