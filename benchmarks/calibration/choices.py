"""Many prompts, judged on the same checked items."""

import numpy as np

from annotaudit import audit
from tests import simulation as sim

OPTIONS = {"llm": "llm_*", "gold": "gold", "labels": "No,Yes", "examples": False}


def _picked(rng, truth, llms):
    """The audit of the prompt that makes the fewest errors on 300 items."""
    checked = sim.random_subset(rng, len(truth), 300)
    best = (llms != truth)[:, checked].sum(axis=1).argmin()
    data = sim.frame(llms, gold=truth, checked=checked)
    return audit(data, train_on=f"llm_{best}", **OPTIONS)


def best_of(seed, miss=0.41):
    """The verdict on the best of 25 prompts whose errors are unrelated."""
    rng = np.random.default_rng(seed)
    truth = rng.random(3000) < 0.2
    return _picked(rng, truth, sim.raters(rng, truth, 1 - miss, 0.005, n=25)).verdict


def near_copies(seed, miss=0.15):
    """The audit of the best of 25 prompts that differ on one item in a thousand."""
    rng = np.random.default_rng(seed)
    truth = rng.random(3000) < 0.2
    llms = sim.raters(rng, truth, 1 - miss, 0.005, n=1) ^ (rng.random((25, 3000)) < 0.001)
    return _picked(rng, truth, llms)
