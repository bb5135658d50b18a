"""Whether corrected coefficients cover the truth, and how wide they are beside ppi_py's.

python -m benchmarks.regression [RUNS] [SCENARIO ...]

A run builds the label table in memory and calls the audit's own check on it. The tests hold that
a whole audit of the same data gives the same numbers.
"""

import os
import sys
import warnings
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
import statsmodels.formula.api as smf
from patsy import dmatrix
from scipy.special import expit

from annotaudit import Study
from annotaudit.checks.candidates.contexts import make_context
from annotaudit.checks.regression.estimates import regress
from annotaudit.checks.regression.limits import Refusal
from annotaudit.checks.repair.signals import Signals
from annotaudit.columns import Columns
from annotaudit.interval import Interval
from annotaudit.labelling.draw import draw_sample
from annotaudit.table import ITEM, MISSING, Answers, Dataset, TaskTable, group_codes
from tests import simulation as sim
from tests.lookup import covers

N_ROWS = 8000


class Scenario(NamedTuple):
    formula: str
    make: Callable
    """From a generator: a frame with `truth`, `said` and the variables, and true coefficients."""
    n_checked: int = 400
    draw: str = "at random"
    """Or 'by sample', or 'whole threads'."""
    has_peer: bool = False


def labelled(rng, truth, side, recalls=(0.95, 0.6), false_flags=0.05, noise=None, **others):
    """The model misses more on one side."""
    noise = rng.random(len(truth)) if noise is None else noise
    said = noise < np.where(truth, np.array(recalls)[side], false_flags)
    return pl.DataFrame({"truth": truth * 1, "said": said * 1, "side": side} | others)


def outcome(intercept=-1.0, slope=0.5, age_slope=0.0, **errors):
    def make(rng):
        side, age = rng.integers(2, size=N_ROWS), rng.standard_normal(N_ROWS).round(3)
        truth = rng.random(N_ROWS) < expit(intercept + slope * side + age_slope * age)
        true = {"Intercept": intercept, "side": slope, "age": age_slope}
        return labelled(rng, truth, side, age=age, **errors), true

    return make


def predictor(share=0.3, *, is_logistic=False, **errors):
    def make(rng):
        side, truth = rng.integers(2, size=N_ROWS), rng.random(N_ROWS) < share
        mean = truth + 0.5 * side - 0.5
        y = rng.random(N_ROWS) < expit(mean) if is_logistic else rng.normal(mean).round(3)
        true = {"Intercept": -0.5, "truth": 1.0, "side": 0.5, "truth:side": 0.0}
        return labelled(rng, truth, side, y=y * 1, **errors), true

    return make


def threads(size):
    """A thread has one side, and most of its items share their true label and the model's slip."""

    def make(rng):
        thread = np.arange(N_ROWS) // size
        side = rng.integers(2, size=thread[-1] + 1)[thread]
        own, slips = (
            np.where(rng.random(N_ROWS) < 0.6, rng.random(N_ROWS)[thread], rng.random(N_ROWS))
            for _ in range(2)
        )
        data = labelled(rng, own < expit(0.5 * side - 1), side, noise=slips, thread=thread)
        return data, {"Intercept": -1.0, "side": 0.5}

    return make


def politeness(*columns):
    @cache
    def read():
        data = pl.read_csv(Path(os.environ["ANNOTAUDIT_CORPORA"], "politeness/labels.csv"))
        truth, said = (1 * (pl.col(name) == "polite") for name in ("gold", "llm_gpt4o"))
        data = data.select("hedge", *columns, truth=truth, said=said)
        return data, dict(smf.logit("truth ~ hedge", data.to_pandas()).fit(disp=0).params)

    return lambda _: read()


_RARE = {"intercept": -3.2, "false_flags": 0.02}
_USELESS = {"recalls": (0.3, 0.3), "false_flags": 0.3}
SCENARIOS = {
    "outcome": Scenario("truth ~ side", outcome(), has_peer=True),
    "outcome, drawn": Scenario("truth ~ side + age", outcome(age_slope=0.5), draw="by sample"),
    "predictor": Scenario("y ~ truth * side", predictor()),
    "predictor, drawn": Scenario("y ~ truth + side", predictor(is_logistic=True), draw="by sample"),
    "threads": Scenario("truth ~ side", threads(20)),
    "whole threads": Scenario("truth ~ side", threads(10), draw="whole threads"),
    "5% class": Scenario("truth ~ side", outcome(**_RARE)),
    "5% class, drawn": Scenario("truth ~ side", outcome(**_RARE), draw="by sample"),
    "5% predictor": Scenario("y ~ truth + side", predictor(0.05, false_flags=0.02)),
    "useless model": Scenario("truth ~ side + age", outcome(age_slope=0.5, **_USELESS)),
    "politeness": Scenario("truth ~ hedge", politeness(), has_peer=True),
    "politeness, with texts": Scenario("truth ~ hedge", politeness("text")),
}
# About the fewest checked items that are not refused.
EDGES = {
    "60 checked": Scenario("truth ~ side", outcome(), 60),
    "10 of a class": Scenario("truth ~ side", outcome(**_RARE), 220),
    "10 of a predictor": Scenario("y ~ truth + side", predictor(0.05, false_flags=0.02), 220),
    "few errors": Scenario("truth ~ side", outcome(-3.2, recalls=(1, 0.9), false_flags=0.002)),
    "hardly any errors": Scenario("truth ~ side", outcome(recalls=(1, 0.96), false_flags=0.002)),
    "20 threads": Scenario("truth ~ side", threads(20), draw="whole threads"),
}


def options(scenario, data):
    chosen = {"formula": scenario.formula, "positive": "Yes", "labels": "No,Yes"}
    chosen |= {"group": "thread"} if "thread" in data else {"no_group": True}
    return chosen | {"random_sample": scenario.draw != "by sample"}


def context_of(scenario, data, checked, strata=None):
    columns = pl.exclude("truth", "said").cast(pl.String)
    items = data.select(pl.int_range(data.height).cast(pl.String).alias(ITEM), columns)
    gold = np.where(checked, data["truth"], MISSING).astype(np.int8)
    task = TaskTable(
        "label",
        ("No", "Yes"),
        Columns(items),
        (Answers("llm_0", "llm", data["said"].to_numpy().astype(np.int8)),)
        + (Answers("gold", "gold", gold),) * bool(checked.any()),
        text_column="text" if "text" in data else None,
        groups=group_codes(items, "thread") if "thread" in data else None,
        strata=strata,
    )
    return make_context(task, Dataset((task,), Study(**options(scenario, data))))


def drawn(scenario, seed):
    """The data, its true coefficients, the checked rows, and the strata of our own draw."""
    rng = np.random.default_rng(seed)
    data, true = scenario.make(rng)
    checked, strata = sim.random_subset(rng, data.height, scenario.n_checked), None
    if scenario.draw == "whole threads":
        n = data["thread"].n_unique()
        checked = sim.random_subset(rng, n, n * scenario.n_checked // N_ROWS)[data["thread"]]
    if scenario.draw == "by sample":
        (draw,) = draw_sample([context_of(scenario, data, checked & False)], scenario.n_checked)
        order = np.argsort(draw.rows[0])
        checked, strata = draw.drawn[order], draw.strata[order]
    return data, true, checked, strata


def peer_intervals(scenario, data, checked):
    """With its weight on the model tuned for power, as by default."""
    from ppi_py import ppi_logistic_ci

    terms = np.asarray(dmatrix(scenario.formula.partition("~")[2], data.to_dict()))
    truth, said = (data[name].to_numpy() * 1.0 for name in ("truth", "said"))
    parts = terms[checked], truth[checked], said[checked], terms[~checked], said[~checked]
    return [Interval(0, *one) for one in zip(*ppi_logistic_ci(*parts, alpha=0.05), strict=True)]


def measure(scenario, n_runs):
    """A row per run that was not refused, and per term."""
    rows, signals = [], None
    for seed in range(n_runs):
        data, true, checked, strata = drawn(scenario, seed)
        context = context_of(scenario, data, checked, strata)
        if "text" in data:  # what the texts say does not depend on which items are checked
            signals = signals or Signals(context)
        try:
            terms = regress(context, signals).terms
        except Refusal:
            continue
        peer = peer_intervals(scenario, data, checked) if scenario.has_peer else None
        rows += [
            {
                "term": one.term,
                "covers": covers(one.corrected, true[one.term]),
                "raw covers": covers(one.raw, true[one.term]),
                "width": one.corrected.high - one.corrected.low,
                "ppi_py": peer and peer[at].high - peer[at].low,
                "ppi_py covers": peer and covers(peer[at], true[one.term]),
                "checked alone": one.checked_only.high - one.checked_only.low,
            }
            for at, one in enumerate(terms)
        ]
    return pl.DataFrame(rows)


def main(n_runs, names):
    every = SCENARIOS | EDGES
    has_corpora = "ANNOTAUDIT_CORPORA" in os.environ
    names = names or [name for name in every if has_corpora or "politeness" not in name]
    for name in names:
        by_term = measure(every[name], n_runs).group_by("term", maintain_order=True)
        for row in by_term.agg(
            pl.len().alias("runs"), pl.all().cast(pl.Float64).mean().round(3)
        ).to_dicts():
            print(
                f"{name}:",
                ", ".join(f"{k} {v}" for k, v in row.items() if v is not None),
                flush=True,
            )


if __name__ == "__main__":
    warnings.simplefilter("ignore", FutureWarning)  # ppi_py's, on every call
    main(int(sys.argv[1]) if sys.argv[1:] else 1000, sys.argv[2:])
