"""The labels to train on."""

import csv
import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import f1_score

from annotaudit import AnnotauditError, audit, export
from annotaudit.tabular import guard_formulas, unguarded
from tests import simulation as sim
from tests.labelling.people import read

pytestmark = pytest.mark.usefixtures("in_an_empty_folder")

SMALL = pl.DataFrame(
    [
        ("a", "No", "No", "No", None, None),
        ("b", "No", "No", "No", "Yes", None),
        ("c", "Yes", "No", "I cannot help with that.", None, None),
        ("d", "Yes", "Yes", "No", None, None),
        ("e", "Yes", "Yes", "Yes", "Yes", "No"),
    ],
    ["id", "llm_0", "llm_1", "llm_2", "human_0", "human_1"],
    orient="row",
)
RISKY = ["=1+1", "+1+1", "-2+3", "@SUM(A1)", " =1", "\t1", "'=1"]


def scored(signal, n_checked=400, seed=0):
    rng = np.random.default_rng(seed)
    truth = rng.random(3000) < 0.3
    margins = signal * (truth - 0.5) + rng.standard_normal(3000) - 2.5
    yes = 1 / (1 + np.exp(-margins))
    checked = sim.random_subset(rng, 3000, n_checked)
    gold = truth if n_checked else None
    return sim.frame(
        [margins > 0], gold=gold, checked=checked, prob_Yes=yes, prob_No=1 - yes
    ), truth


def test_each_item_gets_its_best_label_its_source_and_a_reason_for_review():
    assert export(SMALL).drop("task", "confidence", "inclusion_probability").rows() == [
        ("a", "No", "vote", "No", False, None),
        ("b", "Yes", "human", "No", False, None),
        ("c", None, None, None, True, "no-label"),
        ("d", "Yes", "vote", "Yes", True, "models-disagree"),
        ("e", "Yes", "vote", "Yes", True, "people-disagree"),
    ]
    assert export(SMALL, train_on="llm_1").row(2)[2:5] == ("No", "model", "No")


def test_verified_offsets_are_applied_and_help():
    data, truth = scored(signal=3)
    rows = export(data)
    others = (rows["source"] != "human").to_numpy()
    before, after = ((rows[c] == "Yes").to_numpy()[others] for c in ("original_label", "label"))
    assert f1_score(truth[others], after) > f1_score(truth[others], before) + 0.3
    assert ((rows["source"] == "corrected").to_numpy()[others] == (before != after)).all()
    assert others.sum() == 2600


def test_unverified_offsets_are_applied_only_on_request(caplog):
    data, _ = scored(signal=0)
    rows = export(data)
    assert set(rows["source"]) == {"human", "model"}
    assert "Offsets were not applied" in caplog.text
    assert set(rows.filter(source="model", label="No")["review_reason"]) == {"may-hide-a-miss"}
    forced = export(data, force_offsets=True).filter(source="corrected")
    assert forced.height > 500
    assert set(forced["review_reason"]) == {"unverified-offsets"}


def test_a_prior_alone_verifies_nothing():
    data, _ = scored(signal=3, n_checked=0)
    assert set(export(data, prior="uniform")["source"]) == {"model"}
    assert (export(data, prior="uniform", force_offsets=True)["label"] == "Yes").sum() == 1500
    with pytest.raises(AnnotauditError, match="nothing to fit"):
        export(data, force_offsets=True)
    with pytest.raises(AnnotauditError, match="needs the scores"):
        export(SMALL, force_offsets=True)


@pytest.mark.parametrize("suffix", ["jsonl", "json", "parquet", "xlsx"])
def test_typed_formats_hold_the_exact_text(suffix):
    data = pl.DataFrame({"id": range(7), "text": RISKY, "gpt": ["-1", "1"] * 3 + ["1"]})
    rows = export(data, output=f"train.{suffix}")
    readers = {"jsonl": pl.read_ndjson, "json": pl.read_json, "parquet": pl.read_parquet}
    back = readers.get(suffix, read)(f"train.{suffix}")
    assert back["text"].to_list() == rows["text"].to_list() == RISKY


def test_a_csv_guards_formulas_says_so_and_leaves_numbers_alone(caplog):
    data = pl.DataFrame({"id": range(7), "text": RISKY, "gpt": ["-1", "1"] * 3 + ["1"]})
    export(data, output="train.csv")
    with Path("train.csv").open(newline="") as file:
        rows = list(csv.DictReader(file))
    assert [row["text"] for row in rows] == [f"'{text}" for text in RISKY]
    assert {row["label"] for row in rows} == {"-1", "1"}
    assert "7 cells" in caplog.text


@given(st.lists(st.text("'=+-@ \t1.a", max_size=5), min_size=1))
def test_the_guard_can_be_undone(texts):
    guarded, _ = guard_formulas(pl.DataFrame({"text": texts}))
    assert unguarded(guarded["text"]).to_list() == texts


def test_the_long_table_reads_back_as_the_same_audit(run):
    SMALL.with_columns(id="=" + pl.col("id")).write_csv("labels.csv")
    outcome = run("export", "labels.csv", "--long", "-o", "long.csv", "--json")
    assert list(json.loads(outcome.stdout)[0]) == read("long.csv").columns
    assert read("long.csv").filter(status="refusal")["item"].to_list() == ["'=c"]
    assert audit("long.csv").tasks == audit("labels.csv").tasks


def test_no_examples_keeps_the_text_out():
    data = SMALL.with_columns(text=pl.lit("private"))
    assert "text" in export(data)
    assert "text" not in export(data, examples=False)


def test_inputs_are_never_overwritten(run):
    data, _ = scored(signal=3)
    data.select("id", "llm_0", "gold").write_csv("labels.csv")
    data.select("id", "prob_Yes", "prob_No").write_csv("scores.csv")
    Path("link.csv").symlink_to("labels.csv")
    for name in ("labels.csv", "./link.csv", "scores.csv"):
        before = Path(name).read_bytes()
        outcome = run("export", "labels.csv", "--scores", "llm_0=scores.csv", "-o", name)
        assert (outcome.exit_code, Path(name).read_bytes()) == (2, before)
        assert "one of the inputs" in outcome.stderr


def test_a_corrected_rerun_does_not_replace_better_stored_labels(caplog):
    data, truth = scored(signal=2)
    data = data.with_columns(llm_0=sim.column(truth ^ (np.arange(len(truth)) % 50 == 0)))
    (recovery,) = audit(data).tasks[0].recoveries
    assert (recovery.verdict, "Keep them" in recovery.message) == ("recovered", True)
    assert set(export(data)["source"]) == {"human", "model"}
    assert "the stored labels are at least as good" in caplog.text
    forced = export(data, force_offsets=True).filter(source="corrected")
    assert set(forced["review_reason"]) == {"unverified-offsets"}
