"""Which items the page lists, and that it stays small."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from annotaudit import audit, compare
from tests import simulation as sim
from tests.lookup import task_of
from tests.report.reading import Html

pytestmark = pytest.mark.usefixtures("in_an_empty_folder")
ROLES = {"llm": "llm_*", "gold": "gold", "output": "out"}


def listed():
    """The page, and the errors of each item that it lists."""
    html = Html(Path("out/report.html").read_text(encoding="utf-8"))
    return html, [json.loads(one["data-errors"]) for tag, one in html.tags if "data-errors" in one]


def n_judged(items):
    return sum(errors[0][0] == 0 and errors[0][3] != 2 for errors in items)


def data(size, n_llms, text, seed=0):
    """llm_0 is wrong on a quarter of the items, and the others on more."""
    rng = np.random.default_rng(seed)
    truth = rng.random(size) < 0.4
    others = [truth ^ (rng.random(size) < 0.4) for _ in range(n_llms - 1)]
    frame = sim.frame([truth ^ (np.arange(size) % 4 == 0), *others], gold=truth)
    return frame.with_columns(text=pl.format("{} {}", "id", pl.lit(text)))


@pytest.mark.slow
def test_every_miss_of_the_winner_is_listed(corpora):
    file = corpora / "media_bias/labels.csv"
    compare(file, **ROLES)
    html, items = listed()
    assert sum(errors[0][:3] == [0, 1, 0] for errors in items) == 419
    missed = pl.read_csv(file, infer_schema=False).filter(gold="1", llm_gpt_4="0")["text"]
    assert all(" ".join(text.split()) in html.text for text in missed)
    assert ("a", {"href": "errors.csv"}) in html.tags


@pytest.mark.parametrize(("size", "said"), [(7600, "all 1,900"), (9000, "a random 2,000 of the")])
def test_the_judged_errors_are_listed_whatever_room_the_others_need(size, said, monkeypatch):
    monkeypatch.setattr("annotaudit.checks.measures.examples.MOST_ERRORS", 3000)
    audit(data(size, 3, "short"), train_on="llm_0", **ROLES)
    html, items = listed()
    assert n_judged(items) == min(size // 4, 2000) and f"This page lists {said}" in html.text
    assert len(items) > n_judged(items) and "Long texts are cut" not in html.text


@pytest.mark.slow
@pytest.mark.parametrize(("n_tasks", "n_llms"), [(1, 12), (4, 3)])
@pytest.mark.parametrize("text", ["এটি একটি দীর্ঘ লেখা। " * 150, "<'&'> " * 500], ids=["bn", "html"])
def test_long_texts_give_way_before_items_do_and_the_page_stays_small(n_tasks, n_llms, text):
    tasks = (data(8400, n_llms, text, n).with_columns(task=pl.lit(f"t{n}")) for n in range(n_tasks))
    audit(pl.concat(tasks), task="task", train_on="llm_0", **ROLES)
    html, items = listed()
    assert Path("out/report.html").stat().st_size < 1_500_000
    assert n_judged(items) >= 2000
    assert html.text.count("Long texts are cut") == n_tasks


@pytest.mark.slow
def test_large_tables_do_not_crowd_out_the_items():
    rng, names = np.random.default_rng(0), [f"class-{n}" for n in range(10)]
    truth = rng.integers(10, size=9000)
    frame = sim.frame(
        [sim.confused(rng, truth, 10, 0.3) for _ in range(20)], gold=truth, names=names
    )
    audit(frame.with_columns(text=pl.lit("word " * 300)), train_on="llm_0", **ROLES)
    assert Path("out/report.html").stat().st_size < 1_500_000
    assert n_judged(listed()[1]) == 2000


@pytest.mark.parametrize("train_on", [None, "repaired"])
def test_the_items_that_a_repair_broke_are_listed(train_on):
    rng = np.random.default_rng(0)
    truth = rng.random(1200) < 0.4
    llms = sim.raters(rng, truth, recall=0.4, false_flags=0.03, n=3)
    frame = sim.frame(llms, gold=truth, checked=sim.random_subset(rng, 1200, 600))
    # The held-out labels, from an audit that judges them.
    audit(frame, train_on="repaired", **ROLES | {"output": "judged"})
    errors = pl.read_csv("judged/errors.csv", infer_schema=False)
    wrong = {name: {*errors.filter(annotator=name)["item"]} for name in ("vote", "repaired")}
    broken = wrong["repaired"] - wrong["vote"]
    task = task_of(audit(frame, train_on=train_on, **ROLES))
    html, items = listed()
    assert len(broken) > 5 and broken <= {one.item for one in task.examples}
    assert sum(any(error[3] == 2 for error in one) for one in items) == len(broken)
    assert html.text.count("The repair broke it") == len(broken)
