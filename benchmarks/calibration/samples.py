"""Samples as people really leave them: skipped, taken from one part, or outgrown by the data.

A scenario takes a generator and an empty folder, and gives the audit with the rows that its
checked items stand for.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl

from annotaudit import Result, audit, sample
from tests import simulation as sim

WORDS = np.array([a + b + c for a in "bdfgklmnprst" for b in "aeiou" for c in "lmnrstxz"], "U6")
OPTIONS = {"id": "id", "llm": "model", "labels": "No,Yes"}


@dataclass
class Run:
    result: Result
    covered: pl.DataFrame
    """With the truth."""

    @property
    def miss_rate(self):
        return (self.covered.filter(truth="Yes")["model"] != "Yes").mean()


def posts(rng, n=6000, miss=0.1, share=0.15, first_id=0):
    """Rows with a text, a date, a count, a site and an author, in the order of their dates."""
    truth = rng.random(n) < share
    odds = 1 / np.arange(1, len(WORDS) + 1)
    words = WORDS[rng.choice(len(WORDS), (n, 12), p=odds / odds.sum())]
    words[:, 0] = np.where(rng.random(n) < np.where(truth, 0.6, 0.05), "angry", words[:, 0])
    words[:, 1] = np.where(rng.random(n) < 0.1, "refund", words[:, 1])
    days = np.datetime64("2025-01-01") + np.sort(rng.integers(365, size=n))
    lengths = rng.integers(4, 13, n)
    rows = pl.DataFrame(
        {
            "id": [f"p{at}" for at in range(first_id, first_id + n)],
            "text": [" ".join(row[:n]) for row, n in zip(words.tolist(), lengths, strict=True)],
            "date": days.astype(str),
            "likes": rng.geometric(0.05, n),
            "site": sim.column(rng.integers(8, size=n), list("ABCDEFGH")),
            "author": rng.zipf(1.5, n) % 900,
            "truth": sim.column(truth),
        }
    )
    return labelled(rng, rows, miss)


def labelled(rng, rows, miss):
    """`miss` is a rate, or one for each row."""
    truth = (rows["truth"] == "Yes").to_numpy()
    return rows.with_columns(
        model=sim.column(rng.random(len(truth)) < np.where(truth, 1 - miss, 0.01))
    )


def with_checked(rows, checked):
    return rows.with_columns(person=rows["truth"].set(pl.Series(~checked), None)).drop("truth")


def brought(rows, checked, **options):
    return audit(with_checked(rows, checked), human="person", **OPTIONS, **options)


def drawn(rows, path, n, earlier=(), **options):
    """A sheet with the true labels and the model's beside it, to be saved by `save`."""
    data = rows.drop("truth", strict=False)
    return sample([data, *earlier], n=n, output=path, double=0, **OPTIONS, **options)


def save(sheet, rows, path, answer=None):
    """`answer` is what people write, from the columns `truth` and `model`."""
    both = sheet.join(rows.select("id", "truth", "model"), on="id", maintain_order="left")
    filled = both.with_columns(human_1=pl.col("truth") if answer is None else answer)
    filled.select(sheet.columns).write_csv(path)
    return path


def random_sample(rng, folder, n=300, miss=0.1, **options):
    rows = posts(rng, miss=miss)
    return Run(brought(rows, sim.random_subset(rng, rows.height, n), **options), rows)


def skipped_errors(rng, folder):
    rows, path = posts(rng, miss=0.45), folder / "sheet.csv"
    is_skipped = (pl.col("truth") != pl.col("model")) & pl.Series(rng.random(300) < 0.8)
    save(drawn(rows, path, 300), rows, path, pl.when(~is_skipped).then("truth"))
    return Run(audit([rows.drop("truth"), path], **OPTIONS), rows.clear())


def missing_class(rng, folder):
    rows, path = posts(rng, share=0.4), folder / "sheet.csv"
    is_neutral = pl.Series(rng.random(rows.height) < 0.21)
    rows = rows.with_columns(truth=pl.when(is_neutral).then(pl.lit("skip")).otherwise("truth"))
    save(drawn(rows, path, 100), rows, path)
    return Run(audit([rows.drop("truth"), path], **OPTIONS), rows.clear())


def one_part(rng, folder, part):
    """The model is sound on the part that people looked at, and misses 70% elsewhere."""
    rows = posts(rng)
    if part == "month":
        rows = rows[rng.permutation(rows.height)]
    start = rng.integers(rows.height - 400)
    inside = {
        "block": pl.int_range(pl.len()).is_between(start, start + 399),
        "month": pl.col("date").str.starts_with(f"2025-{rng.integers(1, 13):02}"),
        "keyword": pl.col("text").str.contains("refund"),
    }[part]
    inside = rows.select(inside).to_series().to_numpy()
    rows = labelled(rng, rows, np.where(inside, 0.1, 0.7))
    checked = np.isin(np.arange(rows.height), rng.permutation(np.flatnonzero(inside))[:400])
    return Run(brought(rows, checked), rows.filter(inside))


def appended(rng, folder, miss=0.8, top_up=False):
    old, path = posts(rng, 3000), folder / "sheet.csv"
    sheets = [save(drawn(old, path, 300), old, path)]
    rows = pl.concat([old, posts(rng, 3021, miss, first_id=3000)])
    if top_up:
        path = folder / "more.csv"
        sheets.append(save(drawn(rows, path, 300, sheets), rows, path))
    return Run(audit([rows.drop("truth"), *sheets], **OPTIONS), rows if top_up else old)


def sites(rng, folder, worst=0.95):
    rows = posts(rng)
    rows = labelled(rng, rows, np.where(rows["site"] == "C", worst, 0.1))
    return Run(brought(rows, sim.random_subset(rng, rows.height, 600), by="site"), rows)


def copied(rng, folder):
    rows = posts(rng, miss=0.7)
    data = rows.drop("truth").with_columns(person="model")
    return Run(audit(data, human="person", **OPTIONS), rows.clear())


def threads(rng, folder, miss=0.2):
    """Forty threads of about ten posts, which share their class and the model's luck."""
    rows, thread = posts(rng), np.sort(rng.integers(600, size=6000))
    truth = rng.random(6000) < rng.beta(0.3, 0.7, 600)[thread]
    rows = rows.with_columns(truth=sim.column(truth), thread_id=thread)
    rows = labelled(rng, rows, rng.beta(miss / 2, (1 - miss) / 2, 600)[thread])
    return Run(brought(rows, sim.random_subset(rng, 600, 40)[thread]), rows)


def unfinished(rng, folder):
    rows, path = posts(rng), folder / "sheet.csv"
    turn = pl.int_range(pl.len())
    save(drawn(rows, path, 400), rows, path, pl.when(turn < 280, turn != 100).then("truth"))
    return Run(audit([rows.drop("truth"), path], **OPTIONS), rows)


def shuffled_head(rng, folder):
    rows = posts(rng)
    rows = rows[rng.permutation(rows.height)].with_columns(id=pl.int_range(pl.len()))
    return Run(brought(rows, np.arange(rows.height) < 300, random_sample=True), rows)


UNUSABLE = {
    "45% missed, and most of the model's errors are skipped": skipped_errors,
    "A class that the model never gives is skipped": missing_class,
    "One block is checked, and the rest is worse": partial(one_part, part="block"),
    "One month is checked, and the rest is worse": partial(one_part, part="month"),
    "A keyword's hits are checked, and the rest is worse": partial(one_part, part="keyword"),
    "3,021 worse rows are appended": appended,
    "The same, after a top-up": partial(appended, top_up=True),
    "One of eight sites misses 95%": sites,
    "9% missed under `--max-miss 0.05`": partial(random_sample, miss=0.09, max_miss=0.05),
    "The reference is a copy": copied,
    "Whole threads are checked, and 45% is missed": partial(threads, miss=0.45),
}
SOUND = {
    "A random sample, with texts, dates and counts": random_sample,
    "A sheet that is 70% finished, with one skip": unfinished,
    "Appended rows, after a top-up": partial(appended, miss=0.1, top_up=True),
    "Eight equally good sites": partial(sites, worst=0.1),
    "The head of a shuffled file, with `--random-sample`": shuffled_head,
    "Whole threads are checked, and 20% is missed": threads,
}
