from pathlib import Path

import numpy as np
import polars as pl
import pytest

import annotaudit
from annotaudit import AnnotauditError
from tests import simulation as sim
from tests.labelling.people import fill, read
from tests.labelling.until_pass.rounds import TARGET, errors, until_pass, write_corpus


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def checked_corpus(seed=0, n=3000, n_checked=400, **options):
    truth = write_corpus(seed, n, **options)
    is_checked = pl.Series(sim.random_subset(np.random.default_rng(seed), n, n_checked))
    gold = pl.when(is_checked).then(pl.col("id").replace_strict(truth))
    read("data.csv").with_columns(gold=gold).write_csv("data.csv")
    return truth


def final_of(task):
    return next(one for one in task.annotators if one.name == "final")


def with_errors(n_right, n_wrong, n_unchecked):
    truth = np.arange(n_right + n_wrong + n_unchecked) % 2 == 0
    at = np.arange(len(truth))
    said = truth ^ (at % (n_right + n_wrong) < n_wrong)
    return (
        sim.frame([said], gold=truth, checked=at < n_right + n_wrong)
        .drop("id")
        .sample(fraction=1, shuffle=True, seed=0)
    )


@pytest.mark.parametrize(
    ("n_wrong", "n_unchecked", "verdict", "finding"),
    [
        # Wilson's one-sided 95% bound is 0.9009 for 279 of 300, and 0.8972 for 278.
        (21, 6000, "pass", None),
        (22, 6000, "unverified", "unsure-accuracy"),
        (45, 6000, "fail", "low-accuracy"),
        (30, 0, "pass", None),
        (31, 0, "fail", "low-accuracy"),
    ],
)
def test_a_pass_needs_the_accuracys_bound(n_wrong, n_unchecked, verdict, finding):
    data = with_errors(300 - n_wrong, n_wrong, n_unchecked)
    assert annotaudit.audit(data).verdict == "pass"
    result = annotaudit.audit(data, min_accuracy=0.9)
    assert result.verdict == verdict
    assert [one.id for one in result.findings if one.severity != "info"] == [finding] * bool(
        finding
    )


def test_skips_count_against_the_accuracy():
    data = with_errors(582, 18, 6000)
    is_skipped = pl.col("gold").is_null() & (pl.col("gold").is_null().cum_sum() <= 25)
    skips = data.with_columns(gold=pl.when(is_skipped).then(pl.lit("skip")).otherwise("gold"))
    assert annotaudit.audit(data, min_accuracy=0.95).verdict == "pass"
    assert annotaudit.audit(skips, random_sample=True).verdict == "pass"
    result = annotaudit.audit(skips, min_accuracy=0.95, random_sample=True)
    assert (result.verdict, result.findings[0].id) == ("unverified", "skipped-items")


@pytest.mark.parametrize("max_miss", [{"Yes": 0.05}, ["yes=0.05", 0.4], ("0.05", "No=0.4")])
def test_a_label_may_have_its_own_limit(max_miss):
    data = with_errors(850, 150, 0)
    result = annotaudit.audit(data, max_miss=max_miss, output="report")
    verdicts = {one.label: one.miss_verdict for one in result.tasks[0].annotators[0].classes}
    assert verdicts == {"Yes": "flag", "No": "clear"}
    assert "over the accepted 5%" in result.findings[0].message
    assert annotaudit.audit(data, "report/study.toml").tasks[0].classes == result.tasks[0].classes


@pytest.mark.parametrize(
    ("max_miss", "message"),
    [
        ("Yess=0.1", "none of the labels.*Did you mean"),
        ("Yes=2", "between 0 and 1"),
        ("Yes", "0.2"),
    ],
)
def test_a_wrong_limit_is_refused(max_miss, message):
    with pytest.raises(AnnotauditError, match=message):
        annotaudit.audit(with_errors(90, 10, 0), max_miss=max_miss)


@pytest.mark.parametrize("train_on", [None, "repaired", "final"])
@pytest.mark.slow
def test_review_sheets_change_the_final_verdict(train_on):
    truth, options = checked_corpus(), {"gold": "gold", **TARGET}
    assert annotaudit.audit("data.csv", train_on="final", **options).verdict == "fail"
    annotaudit.sample("data.csv", likely_errors=True, n=1700, output="a.csv", train_on=train_on)
    fill("a.csv", truth, "repair")
    task = annotaudit.audit(["data.csv", "a.csv"], train_on="final", **options).tasks[0]
    rows = annotaudit.export(["data.csv", "a.csv"], train_on="final", **options)
    accuracy = final_of(task).accuracy
    assert task.verdict == "pass"
    assert accuracy.low <= 1 - errors(rows, truth)[0] <= accuracy.high
    plain = annotaudit.audit(["data.csv", "a.csv"], **options).tasks[0]
    assert (plain.verdict, plain.n_labels_to_pass.value) == ("fail", 0)


def test_a_review_of_the_easy_rows_clears_none_of_the_others():
    truth, options = checked_corpus(), {"gold": "gold", "train_on": "final", **TARGET}
    sheet = annotaudit.sample("data.csv", likely_errors=True, n=2600, output="a.csv")
    labels = annotaudit.export("data.csv", **options)
    said = pl.col("id").replace_strict(labels["item"], labels["label"])
    sheet.with_columns(repair=said).filter(said == pl.col("id").replace_strict(truth)).write_csv(
        "a.csv"
    )
    task = annotaudit.audit(["data.csv", "a.csv"], **options).tasks[0]
    assert task.verdict != "pass"


def test_with_no_sample_the_final_dataset_has_no_figures():
    write_corpus()
    result = annotaudit.audit("data.csv", train_on="final", output="report")
    assert result.verdict == "unverified"
    assert final_of(result.tasks[0]).accuracy.value is None
    assert result.tasks[0].n_labels_to_pass.value is None


@pytest.mark.parametrize("n", [3000, 40_000])
@pytest.mark.slow
def test_the_forecast_holds_the_cost(n):
    truth = checked_corpus(n=n, n_checked=300)
    task = annotaudit.audit("data.csv", output="report", gold="gold", **TARGET).tasks[0]
    need, inputs = task.n_labels_to_pass, ["data.csv"]
    assert (
        need.low
        <= sum(map(len, until_pass(inputs, truth, gold="gold", **TARGET)))
        <= need.high
        < 3 * need.low
    )
    accuracies = [one.accuracy.value for one in task.way_to_pass]
    assert accuracies == sorted(accuracies)
    assert accuracies[0] < 0.9 < accuracies[-1]
    page = Path("report/report.html").read_text()
    assert "should make it pass" in page
    assert "until-pass.csv" in page


def test_a_forecast_of_most_of_the_rows_points_to_a_better_model(run):
    checked_corpus(noise=4)
    said = " ".join(run("audit", "data.csv", "--min-accuracy", "0.95").stdout.split())
    assert "That is most of the dataset: try a better model or prompt first." in said
