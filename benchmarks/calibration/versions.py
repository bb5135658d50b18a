"""New versions of a model's labels, and new batches: 12,000 items with a 15% class."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl
from sklearn.metrics import f1_score

from annotaudit import audit, sample
from tests import simulation as sim

N_ITEMS = 12_000
OPTIONS = {"id": "id", "labels": "No,Yes"}


@dataclass
class Items:
    rng: np.random.Generator
    n_checked: int
    first_id: int = 0
    n: int = N_ITEMS

    def __post_init__(self):
        self.truth = self.rng.random(self.n) < 0.15
        self.checked = sim.random_subset(self.rng, self.n, self.n_checked)

    def some(self, share):
        return self.rng.random(self.n) < share

    def labelled(self, miss):
        return np.where(self.truth, ~self.some(miss), self.some(0.01))

    def frame(self, **versions):
        gold = pl.when(pl.Series(self.checked)).then(sim.column(self.truth))
        columns = {name: sim.column(said) for name, said in versions.items()}
        return pl.DataFrame({"id": self.first_id + np.arange(self.n), **columns}).with_columns(
            gold=gold
        )

    def against(self, old, new, **options):
        data = self.frame(old=old, new=new)
        return audit(data, llm=["old", "new"], gold="gold", baseline="old", **OPTIONS | options)

    def into(self, folder, said, **options):
        return audit(
            self.frame(model=said), llm="model", gold="gold", output=folder, **OPTIONS | options
        )


def outcomes(result, items=None, old=None, new=None):
    (task,) = result.tasks
    seen = {task.verdict: True} | {finding.id: True for finding in result.findings}
    if task.change:
        seen[task.change.verdict] = True
    if items:
        truth, yes = items.truth, task.change.classes[1]
        differences = {
            "macro-F1": (task.change.macro_f1, lambda said: f1_score(truth, said, average="macro")),
            "miss rate": (yes.miss_rate, lambda said: 1 - said[truth].mean()),
            "precision": (yes.precision, lambda said: truth[said].mean()),
        }
        for name, (found, figure) in differences.items():
            seen[name] = found.low - 1e-9 <= figure(new) - figure(old) <= found.high + 1e-9
    return seen


def judged(items, old, new, folder=None):
    """With a `folder`, after 100 more labels that `sample` draws."""
    if folder is None:
        return outcomes(items.against(old, new), items, old, new)
    options = {"llm": ["old", "new"], "human": "gold", "baseline": "old", **OPTIONS}
    items.frame(old=old, new=new).write_csv(data := folder / "data.csv")
    sheet = sample(data, n=100, double=0, output=(path := folder / "sheet.csv"), **options)
    rows = sheet["id"].cast(int).to_numpy()
    sheet.with_columns(human_1=sim.column(items.truth[rows])).write_csv(path)
    return outcomes(audit([data, path], trust_reference=True, **options), items, old, new)


def equal(rng, folder, n_random=400, draws=False):
    items = Items(rng, n_random)
    return judged(items, items.labelled(0.25), items.labelled(0.25), folder if draws else None)


def loses_a_fifth(rng, folder):
    items = Items(rng, 600)
    old = items.labelled(0.2)
    return judged(items, old, old & ~(items.truth & items.some(0.2)))


def finds_more(rng, folder, n_random=200, draws=True, is_noise=False):
    """It finds 30% of the misses, and flips other items until 3% differ.

    Those are any items, which undoes most of the gain; as noise, they mend as often as they break.
    """
    items = Items(rng, n_random)
    old = items.labelled(0.35)
    found = items.truth & ~old & items.some(0.3)
    is_wrong, share = (old != items.truth) & ~found, 0.03 - found.mean()
    chances = share / 2 / np.where(is_wrong, is_wrong.mean(), 1 - is_wrong.mean())
    new = (old | found) ^ (~found & items.some(chances if is_noise else share))
    return judged(items, old, new, folder if draws else None)


def tuned(rng, folder, n_checked=400):
    items = Items(rng, n_checked)
    old = items.labelled(0.6)
    mended = items.checked & (old != items.truth) & items.some(0.85)
    items.into(folder, old)
    return outcomes(items.into(folder, old ^ (mended | (~items.checked & items.some(0.01)))))


def improved(rng, folder):
    items = Items(rng, 400)
    old = items.labelled(0.6)
    items.into(folder, old)
    return outcomes(items.into(folder, old | (items.truth & items.some(0.85))))


def ten_tries(rng, folder):
    """Whoever tries stops at the first pass."""
    items = Items(rng, 400)
    results = (outcomes(items.into(folder, items.labelled(0.4))) for _ in range(10))
    return next((one for one in results if "pass" in one), {})


def batch(rng, folder, miss=0.1, n=3000):
    first, second = Items(rng, 400), Items(rng, 0, N_ITEMS, n)
    first.into(folder, first.labelled(0.1))
    data = second.frame(model=second.labelled(miss)).drop("gold")
    return outcomes(audit(data, llm="model", baseline=folder, **OPTIONS))


COVERED = "macro-F1", "miss rate", "precision"
SCENARIOS = {
    "Two equal versions, 400 random labels": (equal, ("better", "worse", *COVERED)),
    "The same, 200 random labels and 100 drawn": (
        partial(equal, n_random=200, draws=True),
        ("better", "worse", *COVERED),
    ),
    "Loses a fifth of the finds, 600 random labels": (loses_a_fifth, ("worse", "fail", *COVERED)),
    "Finds 30% of the misses, 200 random labels and 100 drawn": (finds_more, ("better", *COVERED)),
    **{
        f"The same, {n:,} random labels": (
            partial(finds_more, n_random=n, draws=False),
            ("better",),
        )
        for n in (300, 4000)
    },
    "The same gain, where the other changes mend as many labels as they break": (
        partial(finds_more, is_noise=True),
        ("better", *COVERED),
    ),
    **{
        f"That, with {n:,} random labels": (
            partial(finds_more, n_random=n, draws=False, is_noise=True),
            ("better",),
        )
        for n in (300, 1000)
    },
    "Tuned on 300 labels": (partial(tuned, n_checked=300), ("tuned-on-reference", "pass")),
    "Tuned on 400 labels": (tuned, ("tuned-on-reference", "pass")),
    "Finds 85% of all its misses, 400 labels": (improved, ("tuned-on-reference", "pass")),
    "Ten tries that each miss 40%": (ten_tries, ("pass",)),
    "A batch of 3,000 whose misses rise from 10% to 50%": (
        partial(batch, miss=0.5),
        ("label-shift",),
    ),
    "An unchanged batch of 3,000": (batch, ("label-shift",)),
    "An unchanged batch of 200,000": (partial(batch, n=200_000), ("label-shift",)),
}
