"""What stopping when the labelling page says so gives: python -m benchmarks.stopping

It runs the page's own draws, designs, checks and stopping rule, but on tables in memory.
"""

import argparse
import tempfile
from collections import Counter
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from annotaudit import Study
from annotaudit.checks.assessment import assess
from annotaudit.checks.candidates.contexts import make_contexts
from annotaudit.checks.findings.settling import labels_to_verdict
from annotaudit.columns import Columns
from annotaudit.labelling import rounds
from annotaudit.labelling.design import as_draws, design_text
from annotaudit.labelling.filled.designs import find_designs, with_designs
from annotaudit.stats import rules
from annotaudit.table import ITEM, Answers, Dataset, TaskTable
from benchmarks.calibration import scenarios
from benchmarks.calibration.__main__ import header, row
from benchmarks.calibration.rates import generator

FIXED_SIZES = [round(50 * 2 ** (step / 4), -1) for step in range(27)]
# Equal power is sought up to here, since a few hundred runs cannot tell 99% from 100%.
MOST_POWER = 0.99


def dataset_of(corpus, checked, seed, *, as_gold):
    """With people's labels on the `checked` items. `as_gold` is --trust-reference."""
    rows = np.flatnonzero(checked)
    llms = np.asarray(corpus.llms, dtype=np.int8)
    annotators = [Answers(f"llm_{j}", "llm", codes) for j, codes in enumerate(llms)]
    annotators += [
        Answers(f"human_{j}", "human", np.asarray(codes, dtype=np.int8)[rows], rows)
        for j, codes in enumerate(corpus.raters if len(rows) else (), 1)
    ]
    options = corpus.options
    task = TaskTable(
        "label",
        corpus.names,
        Columns(pl.DataFrame({ITEM: np.arange(len(checked))})),
        tuple(annotators),
        scale=tuple(range(len(corpus.names))) if options.get("ordinal") else None,
        groups=corpus.columns["g"] if "group" in options else None,
    )
    targets = {name: options.get(name) for name in ("train_on", "min_accuracy")}
    study = Study(seed=seed, trust_reference=as_gold, **targets)
    return Dataset((task,), study)


def judged(dataset):
    (measured,), (task,), _ = assess(make_contexts(dataset), ())
    return task.verdict, labels_to_verdict(measured, task)


def until_stopped(corpus, seed, *, as_gold, level=None):
    """The verdict at which the page stops, and the labels that it took.

    With `level`, every look spends that much.
    """
    checked = np.zeros(len(corpus.checked), dtype=bool)
    contexts = make_contexts(dataset_of(corpus, checked, seed, as_gold=as_gold))
    new, design = rounds.first_round(contexts, rules.FIRST_ROUND)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "sheet.design.json"
        while True:
            checked[new[0].rows[0][new[0].drawn]] = True
            path.write_text(design_text(design))
            dataset = dataset_of(corpus, checked, seed, as_gold=as_gold)
            dataset = with_designs(dataset, {}, find_designs(dataset, (), [path]))
            if level:
                dataset = replace(dataset, tasks=(replace(dataset.tasks[0], looks=(level,)),))
            verdict, n_needed = judged(dataset)
            draws = as_draws(design, contexts)
            if not (n_needed and rounds.n_left(draws) and rounds.is_within_plan(design)):
                return verdict, int(checked.sum())
            new, design = rounds.next_round(draws, design, n_needed)


def stopped_runs(name, scenario, n_runs, *, one_person=False, level=None):
    """`one_person` gives the true labels as a person's, with no --trust-reference."""
    runs = []
    for run in range(n_runs):
        corpus = scenario(generator(name, 0, run), 0)
        runs.append(until_stopped(corpus, run, as_gold=corpus.gold and not one_person, level=level))
    verdicts, sizes = zip(*runs, strict=True)
    return Counter({verdict: n / n_runs for verdict, n in Counter(verdicts).items()}), sizes


def fixed_power(name, scenario, n, verdict, n_runs):
    found = []
    for run in range(n_runs):
        corpus = scenario(generator(name, int(n), run), n)
        found.append(judged(dataset_of(corpus, corpus.checked, run, as_gold=False))[0] == verdict)
    return np.mean(found)


def fixed_size(name, scenario, verdict, power, n_runs):
    """The smallest random sample with this power, by bisection, to within a fifth."""
    low, high = -1, len(FIXED_SIZES) - 1
    while high - low > 1:
        middle = (low + high) // 2
        is_enough = fixed_power(name, scenario, FIXED_SIZES[middle], verdict, n_runs) >= power
        low, high = (low, middle) if is_enough else (middle, high)
    return FIXED_SIZES[high]


def share(value):
    return f"{value:.1%}".replace(".0%", "%")


def wrong_verdicts(group, wrong, n_runs):
    verdicts = sorted(("fail", "warn", "pass"), key=lambda verdict: verdict != wrong)
    header("Scenario", *(f"`{verdict}`" for verdict in verdicts), "Median labels")
    for name, scenario in group.items():
        shares, sizes = stopped_runs(name, scenario, n_runs)
        cells = (share(shares[verdict]) for verdict in verdicts)
        row(name, *cells, f"{np.median(sizes):,.0f}")


UNUSABLE = {
    f"A {size:.1%} class, {miss:.0%} missed, precision {precision}": partial(
        scenarios.unusable, share=size, miss=miss, precision=precision
    )
    for miss, precision in [(0.4, 0.9), (0.1, 0.25)]
    for size in (0.01, 0.025, 0.05, 0.2)
}


def false_fails(n_runs):
    wrong_verdicts(scenarios.SOUND, "fail", n_runs)


def false_passes(n_runs):
    wrong_verdicts(UNUSABLE | scenarios.UNSOUND, "pass", n_runs)


def unspent(n_runs):
    """The same looks with 95% intervals at each, which is what spending the level prevents."""
    header("Scenario", "Wrong verdict", "With 95% intervals at every look")
    at_the_limit = {
        "fail": partial(scenarios.unusable, share=0.2, miss=0.3, precision=0.9),
        "pass": partial(scenarios.unusable, share=0.2, miss=0.4, precision=0.9),
    }
    for wrong, scenario in at_the_limit.items():
        name = f"A 20% class, {scenario.keywords['miss']:.0%} missed"
        runs = (stopped_runs(name, scenario, n_runs, level=one)[0] for one in (None, rules.LEVEL))
        row(name, *(f"{share(shares[wrong])} `{wrong}`" for shares in runs))


def labels_needed(n_runs):
    header(
        *("Class share", "Missed", "Right verdict", "Median labels", "Mean"),
        *("Random sample of equal power", "Of 80% power"),
    )
    for size in (0.05, 0.2):
        for miss, verdict in [(0.75, "fail"), (0.1, "pass")]:
            name, model = f"{size} {miss}", (1 - miss, 0.005)
            scenario = partial(scenarios.one_model, share=size, model=model, size=20_000)
            shares, sizes = stopped_runs(name, scenario, n_runs, one_person=True)
            powers = (min(shares[verdict], MOST_POWER), 0.8)
            fixed = (fixed_size(name, scenario, verdict, power, n_runs) for power in powers)
            figures = (f"{n:,.0f}" for n in (np.median(sizes), np.mean(sizes), *fixed))
            row(f"{size:.0%}", f"{miss:.0%}", f"{share(shares[verdict])} `{verdict}`", *figures)


TABLES = {table.__name__: table for table in (false_fails, false_passes, unspent, labels_needed)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=400)
    parser.add_argument("--table", choices=TABLES, action="append")
    arguments = parser.parse_args()
    for table in arguments.table or TABLES:
        TABLES[table](arguments.runs)
