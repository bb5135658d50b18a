"""Go through `sample --until-pass` as people would."""

from pathlib import Path

import numpy as np
import polars as pl
from scipy.special import log_expit

import annotaudit
from tests import simulation as sim

TARGET = {"llm": "llm_*", "min_accuracy": 0.9}


def write_corpus(seed=0, n=1500, first_id=0, noise=1.0, share=0.4, name="data.csv"):
    """Three models that are each right on about 77%. Returns the true label by id."""
    rng = np.random.default_rng(seed)
    truth = rng.random(n) < share
    evidence = 1.8 * truth - 0.9 + noise * rng.standard_normal(n)
    llms = [evidence + 0.7 * rng.standard_normal(n) > 0.3 for _ in range(3)]
    ids = [str(first_id + at) for at in range(n)]
    data = sim.frame(llms).with_columns(id=pl.Series(ids))
    if first_id:
        data = pl.concat([pl.read_csv(name, infer_schema=False), data])
    data.write_csv(name)
    return dict(zip(ids, sim.column(truth), strict=True))


def write_rare_class(seed=0, n=4000):
    """A 7% class that the model never gives, though its scores show it."""
    rng = np.random.default_rng(seed)
    truth = rng.random(n) < 0.07
    odds = 1.5 * (1.5 * truth + rng.standard_normal(n)) - 9
    sim.frame([odds > 0]).write_csv("data.csv")
    scores = {"id": range(n), "score_No": log_expit(-odds), "score_Yes": log_expit(odds)}
    pl.DataFrame(scores).write_csv("scores.csv")
    return dict(zip(map(str, range(n)), sim.column(truth), strict=True))


def one_round(inputs, truth, **options):
    """The sheet joins `inputs`. An id that `truth` lacks is skipped."""
    path = Path(f"round-{len(inputs)}.csv")
    sheet = annotaudit.sample(inputs, until_pass=True, output=path, **options)
    if sheet.height:
        answers = pl.col(sheet.columns[0]).replace_strict(truth, default=None)
        sheet.with_columns(human_1=answers).write_csv(path)
        inputs.append(path)
    return sheet


def until_pass(inputs, truth, **options):
    sheets = []
    while (sheet := one_round(inputs, truth, **options)).height:
        sheets.append(sheet)
        assert len(sheets) <= 12
    return sheets


def errors(rows, truth):
    """Of an export: the error rate, and the share of 'Yes' that is missed."""
    rows = rows.with_columns(true=pl.col("item").replace_strict(truth))
    wrong = rows["label"].ne_missing(rows["true"])
    return wrong.mean(), wrong.filter(rows["true"] == "Yes").mean()
