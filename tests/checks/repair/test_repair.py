"""Repair, on simulated data whose truth is known."""

import numpy as np
import polars as pl
import pytest
from sklearn.linear_model import LogisticRegression

from annotaudit import AnnotauditError, audit, compare, export, sample
from annotaudit.stats.logit import Features, Priors, fit_logit
from benchmarks import repair as benchmark
from tests import simulation as sim
from tests.lookup import annotator_of, class_of, covers, task_of

pytestmark = pytest.mark.usefixtures("in_an_empty_folder")
GOLD = {"llm": "llm_*", "gold": "gold"}
REPAIRED = GOLD | {"train_on": "repaired"}
SCRIPTS = {"latin": (0x61, " "), "bengali": (0x995, " "), "chinese": (0x4E00, "")}


def panel(seed=1, n_checked=300, size=3000):
    """Three models that each miss half of the class, and seldom flag anything else."""
    rng = np.random.default_rng(seed)
    truth = rng.random(size) < 0.2
    checked = sim.random_subset(rng, size, n_checked)
    data = sim.frame(sim.raters(rng, truth, 0.5, 0.005, n=3), gold=truth, checked=checked)
    return data, sim.column(truth), pl.Series(~checked)


def written(script="latin", size=1500):
    """One collapsed model, and texts whose words tell the class."""
    rng, (first, gap) = np.random.default_rng(0), SCRIPTS[script]
    truth = rng.random(size) < 0.3
    numbers = np.c_[
        rng.integers(16, size=(size, 6)), rng.integers(4, size=(size, 2)) + 16 + 4 * truth[:, None]
    ]
    texts = [gap.join(chr(first + k) * (1 + 2 * len(gap)) for k in row) for row in numbers]
    checked = sim.random_subset(rng, size, 200)
    llms = sim.raters(rng, truth, 0.3, 0.01, n=1)
    return sim.frame(llms, gold=truth, checked=checked, text=texts), sim.column(truth)


def test_the_logit_is_scikit_learns():
    rng = np.random.default_rng(0)
    own = rng.standard_normal((200, 4))
    truth = (own[:, :3] + rng.gumbel(size=(200, 3))).argmax(axis=1)
    features = Features(np.zeros((200, 3, 0)), own)
    ours = fit_logit(features, truth, Priors(np.zeros(0), np.zeros(0), np.full(4, 0.5)))
    theirs = LogisticRegression(C=0.25, fit_intercept=False, tol=1e-8).fit(own, truth)
    assert ours.chances(features) == pytest.approx(theirs.predict_proba(own), abs=1e-3)


def test_a_failing_audit_tries_repair_and_the_export_delivers_it(caplog):
    data, truth, unchecked = panel()
    failed = audit(data, **GOLD)
    repair = task_of(failed).repair
    assert failed.verdict == "fail" and repair.is_recommended
    result, rows = audit(data, **REPAIRED), export(data, **REPAIRED)
    repaired = annotator_of(result, "repaired")
    assert (result.verdict, task_of(result).train_on, repaired.role) == (
        "pass",
        "repaired",
        "derived",
    )
    assert class_of(repaired, "Yes").miss_rate == class_of(repair, "Yes").miss_rate_after
    is_right = (rows["label"] == truth).filter(unchecked)
    assert covers(repaired.accuracy, is_right.mean()) and is_right.mean() > 0.95
    assert repaired.accuracy == task_of(result).exported_accuracy
    assert f"2,700 rows that nobody checked: {repaired.accuracy.value:.0%}" in caplog.text
    own = rows.filter(unchecked)
    assert ((own["label"] != own["original_label"]) == (own["source"] == "corrected")).all()
    assert own["confidence"].mean() == pytest.approx(is_right.mean(), abs=0.04)
    assert 0 < own["needs_review"].mean() <= 0.1
    assert rows.filter(~unchecked)["confidence"].unique().to_list() == [1]


@pytest.mark.parametrize("script", SCRIPTS)
def test_texts_in_any_script_repair_one_model(script):
    data, truth = written(script)
    assert (export(data, **REPAIRED)["label"] == truth).mean() > 0.9


def test_a_passing_audit_does_not_try():
    task = task_of(audit(sim.panel(0, 0.3, 0.95, 0.02, 0.1), **GOLD))
    assert (task.verdict, task.repair) == ("pass", None)


def test_a_large_audit_leaves_it_to_the_user():
    task = task_of(audit(panel(size=40_000)[0], **GOLD))
    assert task.repair is None and task.can_repair
    assert "--train-on repaired" in task.skipped[-1].reason


def test_a_class_that_nothing_shows_stays_lost():
    repair = task_of(audit(written()[0].drop("text"), **GOLD)).repair
    assert not repair.is_recommended and "'Yes' stays lost" in repair.message


@pytest.mark.slow
def test_shuffled_gold_is_not_recommended():
    data = written()[0]
    shuffled = (data.with_columns(pl.col("gold").shuffle(seed)) for seed in range(8))
    assert not any(task_of(audit(one, **GOLD)).repair.is_recommended for one in shuffled)


@pytest.mark.parametrize("by_group", [True, False])
def test_copies_and_groups_stay_in_one_fold(by_group):
    rng = np.random.default_rng(2)
    kin = rng.integers(400, size=1600)
    truth, checked = (rng.random(400) < 0.5)[kin], sim.random_subset(rng, 400, 100)[kin]
    texts = [f"w{k} x{k} y{k}" + f" z{at}" * by_group for at, k in enumerate(kin)]
    data = sim.frame([rng.random(1600) < 0.5], gold=truth, checked=checked, text=texts, g=kin)
    result = audit(data, **REPAIRED, group="g" if by_group else None, no_group=True)
    accuracy = task_of(result).exported_accuracy
    assert covers(accuracy, 0.5) and accuracy.high - accuracy.low > 0.12


def test_the_order_of_the_rows_changes_nothing():
    data = written(size=600)[0]
    first, second = (export(one, **REPAIRED).sort("item") for one in (data, data.reverse()))
    assert first.equals(second)


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (pl.when(pl.col("id") < 100).then("gold"), "needs 30 items"),
        (pl.when(pl.col("gold") == "No").then("gold"), "two classes"),
        (pl.lit(None, pl.String), "there are 0"),
    ],
)
def test_what_cannot_be_repaired_gets_a_reason(change, reason):
    with pytest.raises(AnnotauditError, match=reason):
        audit(panel()[0].with_columns(gold=change), **REPAIRED)


def test_a_class_that_nobody_checked_keeps_its_items():
    data = panel()[0]
    is_rare = pl.col("gold").is_null() & (pl.col("id") < 6)
    data = data.with_columns(
        pl.when(is_rare).then(pl.lit("Odd")).otherwise(pl.col(name)).alias(name)
        for name in ("llm_0", "llm_1", "llm_2")
    )
    rows = export(data, **REPAIRED, labels="No,Yes,Odd")
    assert ((rows["label"] == "Odd") == (rows["original_label"] == "Odd")).all()
    assert (rows["label"] == "Odd").any()


def test_grades_that_are_one_too_low_are_put_right():
    rng = np.random.default_rng(0)
    truth = rng.integers(1, 5, 2000)
    checked = sim.random_subset(rng, 2000, 200)
    data = sim.frame([truth - 1], gold=truth, checked=checked, names=list("01234"))
    rows = export(data, **REPAIRED, ordinal=True, labels="0,1,2,3,4")
    assert rows["label"].cast(int).to_list() == truth.tolist()
    assert task_of(audit(data, **GOLD, labels="0,1,2,3,4")).repair.is_recommended


def test_a_stratum_that_is_checked_in_full_says_nothing_of_the_others(corpora):
    full = benchmark.corpora(corpora)["xstest"](None)
    assert benchmark.run(full, 0, by_design=True)["width"] < 0.2


def test_each_label_of_a_multi_label_task_is_repaired():
    data = panel()[0].with_columns(pl.exclude("id").replace({"Yes": "a;b", "No": "b"}))
    result = audit(data, **REPAIRED, multi_label=";")
    assert [task.train_on for task in result.tasks] == ["repaired", "vote"]
    assert "two classes" in task_of(result, "b").skipped[-1].reason


@pytest.mark.parametrize("name", ["any-flag", "dawid-skene"])
def test_a_combination_can_be_trained_on(name):
    data, truth, _ = panel()
    ranked = next(
        one for one in task_of(compare(data, **GOLD)).ranking.candidates if one.name == name
    )
    assert annotator_of(compare(data, **GOLD, train_on=name), name).macro_f1 == ranked.macro_f1
    assert (export(data, **GOLD, train_on=name)["label"] == truth).mean() > 0.95
    with pytest.raises(AnnotauditError, match="or more LLMs"):
        audit(data, llm="llm_0", gold="gold", train_on=name)


@pytest.mark.slow
def test_reviewed_errors_improve_the_export_and_enter_no_estimate(caplog):
    data, truth = written()
    before = audit(data, **GOLD)
    sheet = sample(data, n=130, likely_errors=True, output="queue.csv", **GOLD)
    rows = sheet["id"].cast(int)
    sheet.with_columns(repair=truth.gather(rows)).write_csv("queue.csv")
    is_wrong = (data["llm_0"] != truth) & data["gold"].is_null()
    point = next(one for one in task_of(before).review_curve if one.n_reviewed == 130)
    assert covers(point.errors_found, is_wrong.gather(rows).sum() / is_wrong.sum())
    assert is_wrong.gather(rows).mean() > 0.9 and "Reviewing the first 130" in caplog.text
    assert audit([data, "queue.csv"], **GOLD).tasks == before.tasks
    assert (export([data, "queue.csv"], **GOLD)["source"] == "human").sum() == 330
    again = sample([data, "queue.csv"], n=50, likely_errors=True, **GOLD)
    assert not set(again["id"]) & set(sheet["id"])


def test_tied_risks_promise_no_more_than_a_review_finds(caplog):
    data, truth = written(size=4000)
    data = data.drop("text")
    curve = task_of(audit(data, **GOLD)).review_curve
    rows = sample(data, n=380, likely_errors=True, **GOLD)["id"].cast(int)
    is_wrong = (data["llm_0"] != truth) & data["gold"].is_null()
    point = next(one for one in curve if one.n_reviewed == 380)
    assert covers(point.errors_found, is_wrong.gather(rows).sum() / is_wrong.sum())


def test_errors_are_ranked_before_anything_is_checked():
    data, truth = written()
    rows = sample(data.drop("gold"), n=50, likely_errors=True)["id"].cast(int)
    assert (data["llm_0"] != truth).gather(rows).mean() > 0.5
    with pytest.raises(AnnotauditError, match="something to rank by"):
        sample(data.drop("gold", "text"), n=50, likely_errors=True)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "least", "is_recommended"),
    [("media_bias, 13 models", 0.81, True), ("cebab_panel", 0.88, True), ("xstest", 0.59, False)],
)
def test_real_corpora(corpora, name, least, is_recommended):
    found = benchmark.run(benchmark.corpora(corpora)[name](None), 0)
    assert found["repaired"] > least and found["recommended"] == is_recommended


def test_a_lone_models_misses_are_not_held_against_its_repair():
    result = audit(written()[0], **REPAIRED)
    assert result.verdict == "pass"
    assert "poor-partition" not in {finding.id for finding in result.findings}


def test_one_text_on_every_row_is_as_good_as_none():
    data = panel()[0]
    without, filled = (
        task_of(audit(one, **REPAIRED)) for one in (data, data.with_columns(text=pl.lit("[gone]")))
    )
    assert filled.verdict == without.verdict
    assert filled.repair.gain.value == pytest.approx(without.repair.gain.value, abs=0.03)


def test_a_review_is_not_promised_more_errors_than_it_has_rows():
    data, truth = written(size=4000)
    n_errors = ((data["llm_0"] != truth) & data["gold"].is_null()).sum()
    point = task_of(audit(data.drop("text"), **GOLD)).review_curve[1]
    assert point.errors_found.high < 2 * point.n_reviewed / n_errors
