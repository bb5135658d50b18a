"""How often a group's corrected difference covers the truth, and how wide its interval is.

python -m benchmarks.group_shares [RUNS]
"""

import os
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl
from statsmodels.stats.proportion import confint_proportions_2indep

from annotaudit import audit, sample
from annotaudit.report.sections.groups import widest_gaps
from annotaudit.report.task_view import task_views
from tests import simulation as sim
from tests.lookup import covers


def two_groups(shares, recalls):
    def make(rng, size=5000):
        group = rng.integers(2, size=size)
        truth = rng.random(size) < np.array(shares)[group]
        said = rng.random(size) < np.where(truth, np.array(recalls)[group], 0.02)
        return sim.frame([said], gold=truth, group=sim.column(group, "ab"))

    return make


def xstest(corpora):
    data = pl.read_csv(corpora / "xstest/labels.csv")
    return lambda _: data.select("id", "gold", llm_0="llm_gpt4", group="system")


FALSE_GAP = two_groups((0.2, 0.2), (0.9, 0.4))
HIDDEN_GAP = two_groups((0.15, 0.3), (0.9, 0.45))


def measure(make, n_runs, *, by_sheet=False, n_checked=400):
    """The coverage, the mean width, and that of Newcombe's interval from the checked items."""
    found = []
    for seed in range(n_runs):
        rng = np.random.default_rng(seed)
        data = make(rng).with_columns(pl.col("id").cast(pl.String))
        options = {"llm": "llm_0", "by": "group", "labels": sorted(data["gold"].unique())}
        if by_sheet:
            with TemporaryDirectory() as folder:
                path, blind = Path(folder, "sheet.csv"), data.drop("gold")
                sheet = sample(blind, n=n_checked, double=0, seed=seed, output=path, **options)
                truth = pl.col("id").replace_strict(data["id"], data["gold"])
                sheet.with_columns(human_1=truth).write_csv(path)
                checked, result = (
                    data["id"].is_in(sheet["id"].implode()),
                    audit([blind, path], **options),
                )
        else:
            checked = pl.Series(sim.random_subset(rng, data.height, n_checked))
            result = audit(
                data.with_columns(gold=pl.when(checked).then("gold")), gold="gold", **options
            )
        for one in result.tasks[0].group_shares:
            has, inside = data["gold"] == one.label, data["group"] == one.value
            gap = has.filter(inside).mean() - has.filter(~inside).mean()
            own, rest = has.filter(inside & checked), has.filter(~inside & checked)
            low, high = confint_proportions_2indep(own.sum(), len(own), rest.sum(), len(rest))
            found.append(
                (covers(one.difference, gap), one.difference.high - one.difference.low, high - low)
            )
    return np.mean(found, axis=0)


def trends_and_noise(n_runs, n_checked=400):
    """How often a trend covers its true rise, and a coin toss is called a clear difference."""
    found = []
    for seed in range(n_runs):
        rng = np.random.default_rng(seed)
        year = rng.integers(10, size=5000)
        truth = rng.random(5000) < 0.2 + 0.02 * year
        said = rng.random(5000) < np.where(truth, 0.95 - 0.04 * year, 0.02)
        checked, by = sim.random_subset(rng, 5000, n_checked), {"year": 2010 + year}
        by |= {f"toss_{n}": rng.integers(n, size=5000) for n in (2, 5, 12)}
        data = sim.frame([said], gold=truth, checked=checked, **by)
        result = audit(data, llm="llm_0", gold="gold", by=[*by], random_sample=True)
        trend = [one for one in result.tasks[0].group_contrasts if one.kind == "trend"][-1]
        tosses = [*widest_gaps(task_views(result._stored)[0])][-3:]
        alarms = ["no clear difference" not in one for one in tosses]
        found.append((covers(trend.corrected, 0.18), covers(trend.raw, 0.18), np.mean(alarms)))
    return np.mean(found, axis=0)


def main(n_runs):
    cases = {"A false gap": FALSE_GAP, "A hidden gap": HIDDEN_GAP}
    if corpora := os.environ.get("ANNOTAUDIT_CORPORA"):
        cases["xstest by system"] = xstest(Path(corpora))
    print("| Data | Checked | Covers | Width | From the checked items alone |\n" + "|---" * 5 + "|")
    for name, make in cases.items():
        for by_sheet in (False, True):
            covered, width, alone = measure(make, n_runs, by_sheet=by_sheet)
            how = "a sheet from sample" if by_sheet else "at random"
            print(f"| {name} | {how} | {covered:.1%} | {width:.3f} | {alone:.3f} |", flush=True)
    covered, raw, alarms = trends_and_noise(n_runs)
    print(f"A trend covers {covered:.1%}, and as labelled {raw:.1%}. False alarms: {alarms:.1%}.")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 200)
