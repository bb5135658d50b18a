"""Write speeches.csv: made-up speeches, in which both parties attack equally often."""

import numpy as np
import polars as pl

rng, n = np.random.default_rng(1), 8000
party, year = rng.choice(["Left", "Right"], n), rng.integers(2012, 2022, n)
attacks = rng.random(n) < 1 / (1 + np.exp(1.5 - 0.12 * (year - 2012)))
# The model misses more of one party's attacks.
said = rng.random(n) < np.where(attacks, np.where(party == "Left", 0.95, 0.6), 0.04)
names = np.array(["none", "attack"])
data = pl.DataFrame({"id": range(n), "party": party, "year": year, "gpt": names[said * 1]})
checked = pl.Series(rng.permutation(n) < 500)
data.with_columns(gold=pl.when(checked).then(pl.Series(names[attacks * 1]))).write_csv(
    "speeches.csv"
)
