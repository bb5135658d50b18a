"""Whether a second look tells one person's slips from a model's misses.

    python benchmarks/second_look.py [RUNS]

A 5% class in 20,000 rows. One person labels 600 at random and flips 5% of their labels, and does
so again, independently, on the sheet of `sample --second-look`.
"""

import logging
import sys
from collections import Counter

import numpy as np
import polars as pl

import annotaudit

N_ROWS, N_CHECKED, PREVALENCE, SLIPS = 20_000, 600, 0.05, 0.05
MODELS = {"is perfect": 0.0, "misses half of the class": 0.5}


def verdicts(seed: int, miss_rate: float) -> tuple[str, str]:
    """Before and after the second look."""
    rng = np.random.default_rng(seed)
    truth = rng.random(N_ROWS) < PREVALENCE

    def by_person(rows: np.ndarray) -> np.ndarray:
        return np.where(truth[rows] ^ (rng.random(len(rows)) < SLIPS), "Yes", "No")

    checked = np.sort(rng.choice(N_ROWS, N_CHECKED, replace=False))
    said = np.where(truth & (rng.random(N_ROWS) >= miss_rate), "Yes", "No")
    person = pl.repeat(None, N_ROWS, dtype=pl.String, eager=True)
    person.scatter(checked, pl.Series(by_person(checked)))
    data = pl.DataFrame({"id": range(N_ROWS), "llm": said, "human": person})
    sheet = annotaudit.sample(data, second_look=True)
    sheet = sheet.with_columns(human_1=pl.Series(by_person(sheet["id"].cast(int).to_numpy())))
    return annotaudit.audit(data).verdict, annotaudit.audit([data, sheet]).verdict


def main(n_runs: int) -> None:
    logging.getLogger("annotaudit").setLevel(logging.ERROR)
    names = ("fail", "warn", "unverified", "pass")
    print(f"| The model | Second look | {' | '.join(names)} |\n{'|---' * 6}|")
    for model, miss_rate in MODELS.items():
        runs = zip(*(verdicts(seed, miss_rate) for seed in range(n_runs)), strict=True)
        for when, found in zip(("before", "after"), map(Counter, runs), strict=True):
            shares = " | ".join(f"{found[name] / n_runs:.1%}" for name in names)
            print(f"| {model} | {when} | {shares} |", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 200)
