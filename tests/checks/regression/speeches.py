"""A small corpus with variables of every type, and a model that misses more on one side."""

import numpy as np
import polars as pl

from annotaudit import audit
from tests import simulation as sim

N_ROWS = 3000
TRUTH = np.random.default_rng(0).random(N_ROWS) < 0.3


def speeches(n_checked=600):
    rng = np.random.default_rng(1)
    party = rng.integers(3, size=N_ROWS)
    said = rng.random(N_ROWS) < np.where(TRUTH, np.where(party == 2, 0.4, 0.95), 0.03)
    columns = {
        "party": sim.column(party, ["Left", "Centre", "Right"]),
        "year": rng.integers(2015, 2021, N_ROWS),
        "age": rng.uniform(18, 80, N_ROWS),
        "n words": rng.integers(3, 900, N_ROWS),
        "is_new": rng.random(N_ROWS) < 0.4,
        "gappy": pl.Series(rng.normal(size=N_ROWS)).cast(pl.String).scatter(range(7), "NA"),
        "score": rng.normal(TRUTH),
        "won": 1 * (rng.random(N_ROWS) < 0.3 + 0.3 * TRUTH),
    }
    checked = sim.random_subset(rng, N_ROWS, n_checked)
    return sim.frame([said], gold=TRUTH, checked=checked, **columns)


def fitted(data, formula="truth ~ party", **options):
    return audit(data, llm="llm_0", gold="gold", formula=formula, **options).tasks[0].regression


AWKWARD = {"llm": "llm_0", "gold": "gold", "by": ["party", "day"]}
AWKWARD["formula"] = "truth ~ party * is_new + bs(age, df=3) + Q('n words')"


def awkward():
    """Markup in a value, and weeks of which some have too few rows to correct."""
    offset = pl.when(pl.col("id") % 40 == 0).then(pl.col("id") // 400 * 7 + 70)
    day = offset.otherwise((pl.col("id") % 11).replace(10, 19) * 7)
    return speeches().with_columns(
        pl.col("party").replace("Right", "Z<script>window.broken=1</script> 50% & \\right_{"),
        day=pl.date(2020, 1, 6) + pl.duration(days=day),
    )
