"""What --until-pass costs, and whether it keeps its promise: python -m benchmarks.until_pass

Each run goes through `annotaudit.sample` and its files, round by round, with the true labels
standing in for people. The real corpora need ANNOTAUDIT_CORPORA.
"""

import argparse
import itertools
import logging
import os
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy.special import log_expit, logit, ndtri

import annotaudit
from annotaudit.stats.rules import clearing_margin
from benchmarks.calibration.__main__ import header, row
from benchmarks.repair_speed import write as write_texts
from benchmarks.stopping import until_stopped
from tests.labelling.page.serving import Tab

MAX_MISS = 0.3
YES_NO = np.array(["No", "Yes"])


class Case(NamedTuple):
    data: pl.DataFrame
    """With `id` and `gold`."""
    options: dict


class Run(NamedTuple):
    share: float
    n_rounds: int
    is_broken: bool
    """Whether the finished dataset misses a target."""


def corpus(file, rng, **options):
    data = pl.read_csv(Path(os.environ["ANNOTAUDIT_CORPORA"]) / file, infer_schema=False)
    return Case(data, {"llm": "llm_*", "min_accuracy": 0.9, **options})


def scored(rng, share, auc, n=6000, sharpness=1.0, shift=0.0, group_size=1, **options):
    """A model whose log-odds are the true ones, times `sharpness`, plus `shift`."""
    truth, gap = rng.random(n) < share, np.sqrt(2) * ndtri(auc)
    groups, noise = np.arange(n) // group_size, rng.standard_normal(n)
    if group_size > 1:
        truth, noise = truth[groups], np.sqrt(0.8) * noise[groups] + np.sqrt(0.2) * noise[::-1]
    evidence = gap * truth + noise
    odds = sharpness * (max(gap, 1) * (evidence - gap / 2) + logit(share)) + shift
    columns = {"id": np.arange(n), "llm_a": YES_NO[(odds > 0) * 1], "gold": YES_NO[truth * 1]}
    columns |= {"score_No": log_expit(-odds), "score_Yes": log_expit(odds)}
    if group_size > 1:
        columns["thread"], options["group"] = groups, "thread"
    return Case(pl.DataFrame(columns).cast(pl.String), {"llm": "llm_a", **options})


def unscored(rng, share, miss, false_flags, n=6000, with_noise=False, **options):
    truth = rng.random(n) < share
    said = rng.random(n) < np.where(truth, 1 - miss, false_flags)
    columns = {"id": np.arange(n), "llm_a": YES_NO[said * 1], "gold": YES_NO[truth * 1]}
    if with_noise:
        odds = rng.exponential(2, n) * (2 * said - 1)
        columns |= {"score_No": log_expit(-odds), "score_Yes": log_expit(odds)}
    return Case(pl.DataFrame(columns).cast(pl.String), {"llm": "llm_a", **options})


CORPORA: dict[str, Callable] = {
    "stance": partial(corpus, "stance/labels.csv", confidence="confidence"),
    "media_bias": partial(corpus, "media_bias/labels.csv", missing="?"),
    "sst2": partial(corpus, "gpt2_scores/sst2.csv"),
}
SIMULATED: dict[str, Callable] = {
    "3% class": partial(scored, share=0.03, auc=0.9, shift=-1),
    "no signal": partial(
        unscored, share=0.4, miss=0.2, false_flags=0.12, with_noise=True, min_accuracy=0.9
    ),
    "overconfident": partial(scored, share=0.3, auc=0.88, sharpness=8, shift=-4, min_accuracy=0.9),
    "grouped errors": partial(scored, share=0.3, auc=0.88, group_size=20, min_accuracy=0.9),
    "7% class, AUC 0.85": partial(scored, share=0.07, auc=0.85, shift=-3),
    "just short": partial(unscored, share=0.4, miss=0.11, false_flags=0.105, min_accuracy=0.9),
}
GOOD: dict[str, Callable] = {
    "5% class, misses 10%": partial(unscored, share=0.05, miss=0.1, false_flags=0.005, n=20_000),
    "20% class, misses 10%": partial(unscored, share=0.2, miss=0.1, false_flags=0.005, n=20_000),
    "20% class, misses 20%": partial(unscored, share=0.2, miss=0.2, false_flags=0.02, n=20_000),
    "accuracy 0.94": partial(unscored, share=0.4, miss=0.06, false_flags=0.06, min_accuracy=0.9),
}


def prepared(case, folder, seed, n_checked=0):
    """The inputs and options, with the truth on a random `n_checked` items alone."""
    data, options = case.data, {**case.options, "seed": seed}
    if scores := [name for name in data.columns if name.startswith("score_")]:
        data.select("id", *scores).write_csv(folder / "scores.csv")
        options["scores"] = folder / "scores.csv"
    is_checked = np.random.default_rng([seed, 1]).permutation(data.height) < n_checked
    data = data.drop(scores).with_columns(pl.when(pl.Series(is_checked)).then("gold").alias("gold"))
    data.drop(["gold"] * (not n_checked)).write_csv(folder / "data.csv")
    options["labels"] = sorted(case.data["gold"].unique())
    return [folder / "data.csv"], options | ({"gold": "gold"} if n_checked else {})


def label_until_pass(case, inputs, options):
    """The sheets join `inputs`. Returns the number of labels."""
    truth, n_labels = dict(case.data.select("id", "gold").iter_rows()), 0
    while True:
        path = inputs[0].with_name(f"round-{len(inputs)}.csv")
        sheet = annotaudit.sample(inputs, until_pass=True, output=path, **options)
        if sheet.is_empty():
            return n_labels
        sheet.with_columns(human_1=pl.col("id").replace_strict(truth)).write_csv(path)
        inputs.append(path)
        n_labels += sheet.height


def misses_a_target(case, labels):
    wrong = case.data.select("gold", wrong=labels.ne_missing(case.data["gold"]))
    worst = wrong.group_by("gold").agg(pl.col("wrong").mean())["wrong"].max()
    is_inaccurate = 1 - wrong["wrong"].mean() < case.options.get("min_accuracy", 0)
    return is_inaccurate or worst >= MAX_MISS + clearing_margin(MAX_MISS)


def run(make, seed, folder):
    case = make(np.random.default_rng(seed))
    inputs, options = prepared(case, folder, seed)
    n_labels = label_until_pass(case, inputs, options)
    rows = annotaudit.export(inputs, **options)
    labels = case.data["id"].replace_strict(rows["item"], rows["label"])
    return Run(n_labels / case.data.height, len(inputs) - 1, misses_a_target(case, labels))


def forecast(make, seed, folder):
    """Whether its range holds the true cost, and how wide it is."""
    case = make(np.random.default_rng(seed))
    inputs, options = prepared(case, folder, seed, n_checked=300)
    need = annotaudit.audit(inputs, **options).tasks[0].n_labels_to_pass
    cost = label_until_pass(case, inputs, options)
    if need.value is None:  # a random sample that was doubted by chance
        return False, np.inf, cost
    return need.low <= cost <= need.high, max(need.high, 1) / max(need.low, 1), cost


def beside_plain(make, seed, folder):
    """The labels of --until-pass, and of plain `label`, which `stopping` simulates."""
    case = make(np.random.default_rng(seed))
    cost = label_until_pass(case, *prepared(case, folder, seed))
    said, truth = (case.data[name].to_numpy() == "Yes" for name in ("llm_a", "gold"))
    plain = SimpleNamespace(
        llms=[said], raters=[truth], checked=truth, names=("No", "Yes"), options=case.options
    )
    return cost, until_stopped(plain, seed, as_gold=False)[1]


def waits(n_items, folder):
    """The page's longest wait between two rounds in seconds, its rounds, and the result."""
    truth = YES_NO[write_texts(folder / "data.csv", n_items, n_checked=0) * 1]
    sheet, longest = folder / "to-label.csv", 0
    tab = Tab(folder / "data.csv", llm="llm_*", until_pass=True, min_accuracy=0.98, output=sheet)
    for n_rounds in itertools.count(1):
        rows = pl.read_csv(sheet, infer_schema=False)
        rows.with_columns(human_1=truth[rows["id"].cast(int)]).write_csv(sheet)
        tab.send([])
        start, screen = time.perf_counter(), tab.ending()
        if screen["kind"] == "open":
            tab.another_round()
        longest = max(longest, time.perf_counter() - start)
        if screen["kind"] != "open":
            return f"{longest:.1f} s", str(n_rounds), f"{rows.height:,}", screen["verdict"][0]


def each(function, make, seeds):
    for seed in seeds:
        with tempfile.TemporaryDirectory() as folder:
            yield function(make, seed, Path(folder))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--table", choices=["promise", "forecast", "good", "waits"], default="promise"
    )
    parser.add_argument("--runs", type=int, default=200)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--only", nargs="*", help="the start of each row's name")
    arguments = parser.parse_args()
    logging.getLogger("annotaudit").setLevel(logging.ERROR)
    seeds = range(arguments.first_seed, arguments.first_seed + arguments.runs)
    cases = GOOD if arguments.table == "good" else CORPORA | SIMULATED
    cases = {k: v for k, v in cases.items() if k.startswith(tuple(arguments.only or [""]))}
    if arguments.table == "promise":
        header("Data", "Labelled by people", "Most rounds", "Missed a target")
        for name, make in cases.items():
            shares, n_rounds, broken = np.array([*each(run, make, seeds)]).T
            row(
                name,
                f"{shares.mean():.1%}",
                f"{n_rounds.max():.0f}",
                f"{broken.sum():.0f} of {len(seeds)}",
            )
    elif arguments.table == "waits":
        header("Items", "Longest wait", "Rounds", "Labels", "Verdict")
        for n_items in map(int, arguments.only or [10_000, 1_000_000]):
            with tempfile.TemporaryDirectory() as folder:
                row(f"{n_items:,}", *waits(n_items, Path(folder)))
    elif arguments.table == "forecast":
        header("Data", "Covered", "Median high / low", "Mean cost")
        for name, make in cases.items():
            covered, widths, cost = np.array([*each(forecast, make, seeds)]).T
            row(
                name,
                f"{covered.mean():.0%}",
                f"{np.median(widths):.1f}",
                f"{cost.mean():.0f}",
            )
    else:
        header("Model", "Mean labels", "With plain `label`")
        for name, make in cases.items():
            row(name, *(f"{n:.0f}" for n in np.mean([*each(beside_plain, make, seeds)], axis=0)))


if __name__ == "__main__":
    main()
