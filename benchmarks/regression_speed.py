"""What ten terms on a million rows add to an audit, beside statsmodels' uncorrected fit.

python -m benchmarks.regression_speed [ROWS]
"""

import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

from tests import simulation as sim

TERMS = "party + C(year) + bs(age, df=3) + np.log(words)"
FORMULAS = (f"truth ~ {TERMS}", f"score ~ truth + {TERMS.removeprefix('party + ')} + truth:words")
PEER = f"""
import pandas, statsmodels.formula.api as smf, numpy as np
data = pandas.read_csv("data.csv").assign(truth=lambda data: 1 * (data.llm_0 == "Yes"))
smf.logit({FORMULAS[0]!r}, data).fit(disp=0)
"""


def write(path, n_rows):
    rng = np.random.default_rng(0)
    truth = rng.random(n_rows) < 0.3
    sim.frame(
        sim.raters(rng, truth, 0.85, 0.05, n=3),
        gold=truth,
        checked=sim.random_subset(rng, n_rows, 2000),
        party=sim.column(rng.integers(3, size=n_rows), ["Left", "Centre", "Right"]),
        year=rng.integers(2018, 2022, n_rows),
        age=rng.uniform(18, 90, n_rows),
        words=rng.integers(5, 500, n_rows),
        score=rng.normal(truth),
    ).with_columns(text=pl.format("The text of item {}, in some words", "id")).write_csv(path)


def run(folder, *arguments):
    """Seconds on the clock and of CPU, and peak megabytes."""
    start, quiet = time.perf_counter(), {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    process = subprocess.Popen([sys.executable, *arguments], cwd=folder, **quiet)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, arguments
    used = usage.ru_utime + usage.ru_stime
    return np.array([time.perf_counter() - start, used, usage.ru_maxrss / 1024])


def main(n_rows):
    audit = ["-m", "annotaudit", "audit", "data.csv", "--llm", "llm_*", "--gold", "gold"]
    line = "{:.1f} s, {:.1f} s of CPU, {:.0f} MB".format
    with TemporaryDirectory() as folder:
        write(Path(folder, "data.csv"), n_rows)
        plain, peer = run(folder, *audit), run(folder, "-c", PEER)
        print(f"A plain audit: {line(*plain)}\nstatsmodels, uncorrected: {line(*peer)}")
        for formula in FORMULAS:
            added = run(folder, *audit, "--formula", formula) - plain
            print(f"{formula}: adds {line(*added)}; {added[1] / peer[1]:.2f} of statsmodels' CPU")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 1_000_000)
