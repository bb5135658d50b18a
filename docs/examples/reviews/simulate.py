"""Write tickets.csv: made-up tickets, of which a model misses many urgent ones."""

import numpy as np
import polars as pl

rng, n = np.random.default_rng(0), 3000
is_urgent = rng.random(n) < 0.3
odds = 2.2 * is_urgent + rng.standard_normal(n) - 2.2
names = np.array(["routine", "urgent"])
tickets = {
    "id": range(n),
    "text": [f"Ticket {at}" for at in range(n)],
    "gpt": names[(odds > 0) * 1],
}
pl.DataFrame(tickets | {"confidence": 1 / (1 + np.exp(-2 * abs(odds)))}).write_csv("tickets.csv")
pl.DataFrame({"id": range(n), "truth": names[is_urgent * 1]}).write_csv("truth.csv")
