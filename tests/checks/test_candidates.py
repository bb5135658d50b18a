"""One kind of candidate, one rule to pick among them, and what picking costs."""

import re
import shlex
import tomllib
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy.stats import multivariate_normal, norm

from annotaudit import AnnotauditError, audit, compare, export
from annotaudit.candidates import KINDS
from annotaudit.resources import bundled
from annotaudit.stats.choices import effective_number
from benchmarks.calibration.choices import best_of, near_copies
from tests import simulation as sim
from tests.labelling.people import read
from tests.lookup import annotator_of, findings_of, task_of

pytestmark = pytest.mark.usefixtures("in_an_empty_folder")
GOLD = {"llm": "llm_*", "gold": "gold"}


def suggested(output):
    line = next(line for line in output.splitlines() if line.startswith("  annotaudit "))
    return shlex.split(line)[1:]


def models(*recalls, seed=0, n_items=4000, n_checked=500, shared=0.0):
    rng = np.random.default_rng(seed)
    truth = rng.random(n_items) < 0.2
    llms = [sim.raters(rng, truth, recall, 0.01, shared, 1)[0] for recall in recalls]
    return sim.frame(llms, gold=truth, checked=sim.random_subset(rng, n_items, n_checked)), truth


@pytest.mark.slow
def test_the_demo_exports_the_best_labels_on_offer(run):
    words = suggested(run("demo").output)
    assert words[0] == "export" and run(*words).exit_code == 0
    full = read(bundled("sample_data") / "comments.csv")
    rows = read("train.csv").filter(task="sentiment").join(full, left_on="item", right_on="id")
    rows = rows.filter(pl.col("source") != "human")
    right = {
        c: (rows[c] == rows["reference_sentiment"]).mean()
        for c in ("label", "flan-t5-base_sentiment")
    }
    assert right["label"] >= right["flan-t5-base_sentiment"] - 0.04 > 0.7


@pytest.mark.slow
def test_one_pasted_command_exports_each_tasks_best(run):
    first, second = models(0.95, 0.1, 0.1)[0], models(0.1, 0.95, 0.1, seed=1)[0]
    both = [one.with_columns(task=pl.lit(name)) for name, one in (("a", first), ("b", second))]
    pl.concat(both).write_csv("data.csv")
    flags = ["--llm", "llm_*", "--gold", "gold", "--task", "task"]
    assert run(*suggested(run("audit", "data.csv", *flags).output)).exit_code == 0
    said = run("audit", "data.csv", *flags, "--train-on", "a=llm_0", "-o", "own").output
    assert "'a': usable ('llm_0', " in said and "'b': not usable (the vote, " in said
    rows = read("train.csv").filter(pl.col("source") != "human")
    assert rows.group_by("task").agg((pl.col("label") == "Yes").mean())["label"].min() > 0.18


@pytest.mark.slow
def test_train_on_takes_a_candidate_for_each_task():
    data = pl.concat(models(0.9, 0.2)[0].with_columns(task=pl.lit(name)) for name in "abc")
    options = GOLD | {"task": "task"}
    result = audit(data, train_on=["llm_1", "b=llm_0", "c=any-flag"], **options)
    assert [task.train_on for task in result.tasks] == ["llm_1", "llm_0", "any-flag"]
    assert task_of(audit(data, train_on={"a": "llm_1"}, **options), "b").train_on == "vote"
    for wrong, message in [
        ("d=llm_0", "the tasks are"),
        (["llm_0", "llm_1"], "Give one"),
        ("a=llm_2", "Did you mean"),
    ]:
        with pytest.raises(AnnotauditError, match=message):
            audit(data, train_on=wrong, **options)


def test_compare_judges_its_winner_and_saves_its_name(corpora):
    data = corpora / "media_bias" / "labels.csv"
    result = compare(data, fallback="0", output="report", **GOLD)
    task = task_of(result)
    assert task.train_on == task.ranking.candidates[0].name == "llm_gpt_4"
    assert result.verdict == annotator_of(result, "llm_gpt_4").verdict
    assert tomllib.loads(Path("report/study.toml").read_text())["train_on"] == "llm_gpt_4"
    assert re.search("the labels of .{0,40}llm_gpt_4", Path("report/report.html").read_text())


def test_a_long_ranking_leaves_room_for_the_winners_fault(run):
    data = models(0.4)[0]
    data.with_columns(**{f"llm_{n}": "llm_0" for n in range(14)}).write_csv("data.csv")
    assert "Do not train on 'Yes' yet" in run("compare", "data.csv").output


@pytest.mark.parametrize("roles", [{"gold": "gold"}, {"llm": "llm_*"}])
def test_compare_has_no_winner_without_llms_or_a_reference(roles):
    assert compare(models(0.9, 0.5)[0], **roles).verdict == "unverified"


def test_compare_keeps_the_users_choice():
    data = models(0.95, 0.2, 0.2)[0].with_columns(llm_2=pl.col("llm_1"))
    assert (
        task_of(compare(data, **GOLD)).verdict,
        compare(data, train_on="vote", **GOLD).verdict,
    ) == ("pass", "fail")


@pytest.mark.slow
def test_the_best_of_many_unusable_prompts_rarely_passes():
    assert np.mean([best_of(seed) == "pass" for seed in range(30)]) <= 0.05


def test_near_copies_cost_little():
    assert task_of(near_copies(0)).reference.n_choices < 3


@pytest.mark.parametrize("shared", [0.0, 0.6, 0.95])
def test_the_effective_number_matches_the_normal_orthant(shared):
    rng, n = np.random.default_rng(0), 4
    errors = sim.raters(rng, np.ones(20_000, bool), 0.4, 0, shared, n)
    found = effective_number(list(errors), np.zeros(20_000, int), np.ones(20_000), rng)
    z = norm.isf(0.025 / n)
    any_lucky = 1 - multivariate_normal(cov=np.corrcoef(errors)).cdf(np.full(n, z))
    assert found == pytest.approx(any_lucky / norm.sf(z), abs=0.15)


def test_a_model_that_labelled_only_the_checked_items_is_no_way_out(run):
    data = models(0.3, 0.95)[0]
    data = data.with_columns(llm_1=pl.when(pl.col("gold").is_not_null()).then("llm_1"))
    repair = task_of(audit(data, **GOLD)).repair
    assert (repair.is_recommended, repair.n_changed) == (False, 0)
    data.write_csv("data.csv")
    assert "--train-on" not in suggested(
        run("audit", "data.csv", "--llm", "llm_*", "--gold", "gold").output
    )


def test_a_trial_run_is_not_exported_as_if_it_had_labelled_every_row(run):
    data = models(0.3, 0.95)[0]
    data = data.with_columns(llm_1=pl.when(pl.col("gold").is_not_null()).then("llm_1"))
    data.write_csv("data.csv")
    said = run("compare", "data.csv", "--llm", "llm_*", "--gold", "gold").output
    assert "Have 'llm_1' label all the items" in said and "Expected accuracy" not in said
    assert "llm_1 did not label 3,500" in run("export", *suggested(said)[1:4], "-o", "t.csv").output
    repaired = audit(data, train_on="repaired", **GOLD)
    assert repaired.verdict == "fail" and not findings_of(repaired, "uncovered-items")
    assert "macro-F1" not in task_of(repaired).repair.message


def test_a_class_that_has_gone_is_named(caplog):
    rng = np.random.default_rng(0)
    truth = rng.random(3000) < 0.05
    data = sim.frame(
        [rng.random(3000) < 0.3], gold=truth, checked=sim.random_subset(rng, 3000, 400)
    )
    rows = export(data, train_on="repaired", **GOLD).filter(pl.col("source") != "human")
    assert set(rows["label"]) == {"No"} and "The class 'Yes' has gone" in caplog.text
    repair = task_of(audit(data, **GOLD)).repair
    assert (repair.gone, repair.is_recommended) == (("Yes",), False)


def test_where_every_row_is_checked_the_export_is_called_the_reference(run, corpora):
    said = run("audit", corpora / "gpt2_scores" / "sst2.csv", "--gold", "gold").output
    assert "export the reference's labels" in " ".join(said.split())
    assert "corrected by offsets" not in said
    assert "orrected" not in run(*suggested(said)).output
    assert set(read("train.csv")["source"]) == {"human"}


def test_the_page_and_the_errors_count_the_same_recovered_items(run):
    said = " ".join(run("demo").output.split())
    errors = read("annotaudit-report/errors.csv").filter(task="sentiment", annotator="smollm2-360m")
    assert f"get back {(errors['corrected'] == errors['reference']).sum()} missed items" in said


@pytest.mark.slow
def test_the_judged_candidate_has_one_verdict_and_its_own_reason(run):
    run("demo")
    result = audit(
        "annotaudit-report/comments.csv", "annotaudit-report/study.toml", train_on="repaired"
    )
    for task in result.tasks:
        assert task.verdict == annotator_of(result, "repaired", task.name).verdict
    assert task_of(result, "sentiment").verdict == "unverified"
    assert {f.annotator for f in findings_of(result, "agreement-illusion", task="sentiment")} == {
        "vote"
    }


@pytest.mark.parametrize("name", KINDS)
def test_every_listed_candidate_can_be_judged_and_exported(name):
    data = models(0.7, 0.7, 0.7)[0]
    assert annotator_of(audit(data, train_on=name, **GOLD), name).macro_f1.value > 0.8
    assert export(data, train_on=name, **GOLD)["label"].count() == data.height
