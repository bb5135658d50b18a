"""Repair a million short texts, beside scikit-learn: python -m benchmarks.repair_speed"""

import tempfile
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.speed.__main__ import cost
from tests import simulation as sim

N_ITEMS = 1_000_000
VECTORISE = """
import sys, time, polars
from sklearn.feature_extraction.text import TfidfVectorizer
texts = polars.read_csv(sys.argv[1])["text"].to_list()
start = time.perf_counter()
TfidfVectorizer(ngram_range=(1, int(sys.argv[2]))).fit_transform(texts)
print(time.perf_counter() - start)
"""


def write(path, n_items=N_ITEMS, n_checked=300):
    """Five models, some gold labels, and texts of 15 words from a Zipf vocabulary of 50,000."""
    rng = np.random.default_rng(0)
    truth = rng.random(n_items) < 0.2
    numbers = (rng.zipf(1.2, (15, n_items)) + 7 * truth) % 50_000
    words = pl.DataFrame(list(numbers)).select(pl.all().cast(pl.String) + "w")
    texts = words.select(pl.concat_str(pl.all(), separator=" ")).to_series()
    llms, checked = (
        sim.raters(rng, truth, 0.5, 0.02, 0.3, 5),
        sim.random_subset(rng, n_items, n_checked),
    )
    sim.frame(llms, gold=truth, checked=checked, text=texts).write_csv(path)
    return truth


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        data, out = Path(folder) / "data.csv", Path(folder) / "out.csv"
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            pool.submit(write, data).result()
        command = ["-m", "annotaudit", "export", data, "--train-on", "repaired", "-o", out]
        ours = cost(*command, repeats=2)
        print(f"The whole export: {ours}")
        for most, name in [(1, "words"), (2, "words and pairs")]:
            seconds = float(cost("-c", VECTORISE, data, most, repeats=1).output)
            print(f"Vectorising {name}: {seconds:.1f} s, ratio {ours.seconds / seconds:.2f}")
