"""How often the audit is wrong. Prints Markdown tables: python -m benchmarks.calibration"""

import argparse
from dataclasses import replace
from functools import partial

import numpy as np

from benchmarks.calibration import choices, samples, scenarios, versions
from benchmarks.calibration.rates import (
    agreement_coverage,
    generator,
    rates,
    sample_rates,
    version_outcomes,
)

OTHERS = ("prevalence", "accuracy", "macro-F1", "Cohen's kappa")
SIZES = (300, 1000)


def header(*cells):
    print("\n| " + " | ".join(cells) + " |\n" + "|---" * len(cells) + "|")


def row(*cells):
    print("| " + " | ".join(cells) + " |", flush=True)


def shares(runs, outcome):
    return " / ".join(
        f"{run[outcome]:.1%}".replace(".0%", "%") if outcome in run else "-" for run in runs
    )


def verdicts(n_runs):
    columns = {
        "fail": "`fail`",
        "pass": "`pass`",
        "collapse": "Collapse finding",
        "miss rate": "Miss rate covered",
        "precision": "Precision covered",
        "others": "Lowest other coverage",
    }
    header("Scenario", *columns.values())
    kinds = {
        "Sound annotators": scenarios.SOUND,
        "Unsound annotators": scenarios.UNSOUND,
        "A biased reference": scenarios.BIASED_REFERENCE,
    }
    for kind, group in kinds.items():
        row(f"**{kind}**", *[""] * len(columns))
        for name, scenario in group.items():
            runs = [rates(name, scenario, n, n_runs, coverage=True) for n in SIZES]
            runs = [run | {"others": min(run[key] for key in OTHERS)} for run in runs]
            row(name, *(shares(runs, key) for key in columns))


def real_samples(n_runs):
    columns = {
        "pass": "`pass`",
        "fail": "`fail`",
        "doubted": "Sample doubted",
        "miss rate": "Miss rate covered",
    }
    header("Scenario", *columns.values())
    for kind, group in {"Unusable": samples.UNUSABLE, "Sound": samples.SOUND}.items():
        row(f"**{kind} labels**", *[""] * len(columns))
        for name, scenario in group.items():
            found = [sample_rates(name, scenario, n_runs)]
            row(name, *(shares(found, key) for key in columns))


def choosing(n_runs):
    header("The best of 25 prompts", "`pass`")
    runs = {
        "Each misses 41%, on unrelated items": choices.best_of,
        "Near-copies that miss 41%": lambda seed: choices.near_copies(seed, 0.41).verdict,
        "Near-copies that miss 15%": lambda seed: choices.near_copies(seed).verdict,
    }
    for name, verdict in runs.items():
        passes = np.mean([verdict(seed) == "pass" for seed in range(n_runs)])
        row(name, shares([{"pass": passes}], "pass"))


def new_versions(n_runs):
    header("Scenario", "Share of the runs")
    for name, (scenario, outcomes) in versions.SCENARIOS.items():
        seen = [version_outcomes(name, scenario, run) for run in range(n_runs)]
        found = [{key: np.mean([key in one for one in seen]) for key in outcomes}]
        words = (f"{key} covered" if key in versions.COVERED else f"`{key}`" for key in outcomes)
        row(
            name,
            ", ".join(
                f"{word} {shares(found, key)}" for word, key in zip(words, outcomes, strict=True)
            ),
        )


def thirty(n_runs):
    header("Reference", "`fail`")
    for name, scenario in scenarios.THIRTY.items():
        row(name, shares([rates(name, scenario, 300, n_runs)], "fail"))


def recovery(n_runs):
    header("Scores", "`recovered`")
    for name, scenario in (scenarios.NOISE | scenarios.SIGNAL).items():
        row(name, shares([rates(name, scenario, n, n_runs) for n in SIZES], "recovered"))


def agreement(n_runs):
    header("Class share", "Recall, false flags, shared error", "Models", "Kappa", "Alpha")
    for share in (0.01, 0.05, 0.3):
        for model in [(0.9, 0.003, 0.3), (0.2, 0.005, 0.1)]:
            for n_llms in (2, 4):
                scenario = partial(scenarios.binary, share=share, model=model, n_llms=n_llms)
                name = f"{share} {model} {n_llms}"
                runs = [agreement_coverage(name, scenario, n, n_runs) for n in SIZES]
                cells = (f"{share:.0%}", ", ".join(map(str, model)), str(n_llms))
                row(*cells, shares(runs, "kappa"), shares(runs, "alpha"))


def labels_needed(n_runs):
    sizes = (100, 300, 1000, 3000)
    header("Class share", "True miss rate", "Verdict", *(f"{n:,} labels" for n in sizes))
    for share in (0.01, 0.05, 0.2):
        for miss, verdict in [(0.75, "fail"), (0.5, "fail"), (0.1, "pass")]:
            model = (1 - miss, 0.005)
            scenario = partial(scenarios.one_model, share=share, model=model, size=20_000)
            cells = [
                shares([rates(f"{share} {miss}", scenario, n, n_runs)], verdict) for n in sizes
            ]
            row(f"{share:.0%}", f"{miss:.0%}", f"`{verdict}`", *cells)


def false_passes(n_runs):
    sizes = (100, 300, 1000, 3000)
    header("Class share", "True miss rate", "True precision", *(f"{n:,} labels" for n in sizes))
    for miss, precision in [(0.4, 0.9), (0.1, 0.25)]:
        for share in (0.01, 0.025, 0.05, 0.2):
            scenario = partial(scenarios.unusable, share=share, miss=miss, precision=precision)
            runs = (rates(f"{share} {miss}", scenario, n, n_runs) for n in sizes)
            cells = (shares([run], "pass") for run in runs)
            row(f"{share:.1%}".replace(".0", ""), f"{miss:.0%}", str(precision), *cells)


def settling(n_runs):
    """Where 100 labels leave it open: the advice, and how often following it gives a verdict."""
    header("Class share", "True miss rate", "Median advice", "Settled by it")
    for share in (0.05, 0.2):
        for miss in (0.2, 0.5):
            advice, settled = [], []
            for run in range(n_runs):
                rng = generator(f"{share} {miss}", 100, run)
                corpus = scenarios.unusable(rng, 0, share=share, miss=miss, precision=0.9)
                order = rng.permutation(len(corpus.checked))
                if n := replace(corpus, checked=order < 100).audit(run).tasks[0].n_more_labels:
                    then = replace(corpus, checked=order < 100 + n).audit(run)
                    advice.append(n)
                    settled.append(then.tasks[0].n_more_labels is None)
            cells = f"{np.median(advice):,.0f}", f"{np.mean(settled):.0%}"
            row(f"{share:.0%}", f"{miss:.0%}", *cells)


TABLES = {
    table.__name__: table
    for table in (
        false_passes,
        real_samples,
        choosing,
        new_versions,
        settling,
        verdicts,
        thirty,
        recovery,
        agreement,
        labels_needed,
    )
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=400)
    parser.add_argument("--table", choices=TABLES, action="append")
    arguments = parser.parse_args()
    for table in arguments.table or TABLES:
        TABLES[table](arguments.runs)
