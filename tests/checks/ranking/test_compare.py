"""The ranking, its tests, and the alternative annotator test."""

import json
import subprocess
import sys

import numpy as np
import polars as pl
import pytest
from scipy.stats import ttest_1samp
from sklearn.metrics import f1_score

from annotaudit import audit, compare
from annotaudit.checks.ranking.alt_test import _p_below
from annotaudit.stats.paired import macro_f1_difference
from annotaudit.stats.rates import Units
from tests import simulation as sim
from tests.lookup import annotator_of, covers, task_of

pytestmark = pytest.mark.usefixtures("in_an_empty_folder")

MODELS = ["gemini_flash", "gemini_pro", "gpt-4o", "llama-31", "gpt-4o-mini", "mistral-v03"]
# Calderon, Reichart and Dror (ACL 2025): epsilon, winning rates, advantage probabilities.
PUBLISHED = {
    "cebab_panel": (0.1, [0.7, 0.9, 0.9, 0.6, 0.5, 0.1], [0.91, 0.94, 0.93, 0.89, 0.90, 0.81]),
    "mtbench": (0.2, [0] * 6, [0.72, 0.76, 0.77, 0.69, 0.74, 0.68]),
}


def panel(recalls, shared=0.0, n_items=3000, seed=0, **columns):
    rng = np.random.default_rng(seed)
    truth = rng.random(n_items) < 0.2
    common = np.sqrt(shared) * rng.standard_normal(n_items)
    llms = [
        common + np.sqrt(1 - shared) * rng.standard_normal(n_items)
        < sim.ndtri(np.where(truth, recall, 0.03))
        for recall in recalls
    ]
    return sim.frame(llms, gold=truth, **columns), truth, np.array(llms)


def ranked(result):
    return {one.name: one for one in task_of(result).ranking.candidates}


@pytest.mark.parametrize("name", PUBLISHED)
def test_the_published_alternative_annotator_tests(corpora, name):
    epsilon, winning_rates, advantages = PUBLISHED[name]
    result = compare(corpora / name / "labels.csv", llm="llm_*", human="human_*", epsilon=epsilon)
    tests = [annotator_of(result, f"llm_{model}").alt_test for model in MODELS]
    assert [test.winning_rate for test in tests] == winning_rates
    assert [round(test.advantage_probability, 2) for test in tests] == advantages


def test_the_t_test_is_scipys():
    leads = np.random.default_rng(0).choice([-1.0, 0, 0, 1], 40)
    expected = ttest_1samp(leads, 0.1, alternative="less").pvalue
    assert _p_below(leads, 0.1, Units(np.ones(40))) == pytest.approx(expected)


def test_a_good_model_can_replace_a_rater_and_a_collapsed_one_cannot():
    _, truth, llms = panel([0.95, 0.05], n_items=600)
    humans = sim.raters(np.random.default_rng(1), truth, 0.9, 0.03, n=3)
    result = compare(sim.frame(llms, humans=humans))
    assert [annotator_of(result, f"llm_{j}").alt_test.winning_rate for j in (0, 1)] == [1, 0]


@pytest.mark.slow
def test_a_difference_and_its_interval_match_a_bootstrap_of_sklearns_macro_f1():
    rng = np.random.default_rng(0)
    truth = rng.choice(3, 600, p=[0.6, 0.3, 0.1])
    first, second = sim.confused(rng, truth, 3, 0.15), sim.confused(rng, truth, 3, 0.1, 0.3)

    def difference(rows):
        return np.subtract(
            *(f1_score(truth[rows], s[rows], average="macro") for s in (first, second))
        )

    found = macro_f1_difference(truth, first, second, Units(np.ones(600)), 3).interval
    spread = np.std([difference(rng.integers(600, size=600)) for _ in range(200)])
    assert found.value == pytest.approx(difference(np.arange(600)))
    assert found.high - found.value == pytest.approx(1.96 * spread, rel=0.15)


def test_the_ranking_tells_real_gaps_from_ties():
    data, truth, llms = panel([0.85, 0.85, 0.3])
    result = compare(data)
    found = ranked(result)
    assert "llm_1" in found["llm_0"].tied_with
    assert (found["llm_2"].rank, found["llm_2"].tied_with, found["llm_2"].worst_label) == (
        6,
        (),
        "Yes",
    )
    assert "cannot be told apart from llm_" in task_of(result).ranking.message
    union = llms.any(axis=0)
    missed, added = 1 - union[truth].mean(), union[~truth].mean()
    note = f"misses {missed:.0%} of 'Yes', and wrongly flags {added:.0%}"
    assert any(note in one for one in task_of(result).ranking.notes)
    for name, said in [("vote", llms.sum(axis=0) >= 2), ("any-flag", llms.any(axis=0))]:
        assert found[name].macro_f1.value == pytest.approx(f1_score(truth, said, average="macro"))
        assert found[name].false_flag_rate.value == pytest.approx(said[~truth].mean())
    assert found["vote"].worst_miss_rate.value == pytest.approx(
        (llms.sum(axis=0) < 2)[truth].mean()
    )


@pytest.mark.parametrize("command", [audit, compare])
@pytest.mark.parametrize("no_label", ["I cannot help with that.", None])
def test_skipping_the_hard_items_does_not_win_the_ranking(command, no_label):
    rng = np.random.default_rng(0)
    truth, hard, slip = rng.random((3, 2000)) < [[0.3], [0.4], [0.01]]
    data = sim.frame([truth ^ (hard & (rng.random(2000) < 0.2)), truth ^ slip], gold=truth)
    data = data.with_columns(
        llm_1=pl.when(pl.Series(hard)).then(pl.lit(no_label)).otherwise("llm_1")
    )
    result = command(data)
    found, message = ranked(result), task_of(result).ranking.message
    assert found["llm_1"].macro_f1.value > found["llm_0"].macro_f1.value
    assert found["llm_0"].rank == 1
    assert message.startswith("llm_0 leads") and "lowest worst-class" not in message
    assert f"llm_1 gave no label on {hard.mean():.0%} of the items, and is no better" in message


def test_a_model_that_is_better_where_it_answers_leads_with_a_warning():
    data, *_ = panel([0.5, 0.95])
    data = data.with_columns(llm_1=pl.when(pl.int_range(pl.len()) % 5 > 0).then("llm_1"))
    ranking = task_of(audit(data)).ranking
    assert ranking.candidates[0].name == "llm_1"
    assert "llm_1 gave no label on 20% of the items, which its figures leave out" in ranking.message


def test_dawid_skene_beats_the_vote_of_independent_collapsed_models_without_a_warning():
    ranking = task_of(result := compare(panel([0.9, 0.45, 0.45, 0.45, 0.45])[0])).ranking
    assert ranked(result)["dawid-skene"].macro_f1.low > ranked(result)["vote"].macro_f1.high
    assert not any("share errors" in note for note in ranking.notes)


def test_shared_errors_are_counted_and_warned_of():
    data, truth, llms = panel([0.5] * 4, shared=0.8)
    ranking = task_of(compare(data)).ranking
    errors = next(one for one in ranking.shared_errors if one.label == "Yes")
    assert errors.n_missed_by_all == (truth & ~llms.any(axis=0)).sum()
    assert errors.n_expected == pytest.approx(truth.sum() * (~llms[:, truth]).mean(axis=1).prod())
    assert any("Dawid-Skene assumes independent errors" in note for note in ranking.notes)


def test_combinations_are_weighted_when_people_checked_what_one_model_flagged():
    _, truth, llms = panel([0.4, 0.7, 0.7], n_items=20_000)
    checked = sim.subset_by_label(np.random.default_rng(1), llms[0], 1000)
    found = ranked(compare(sim.frame(llms, gold=truth, checked=checked)))
    assert found["llm_0"].rank == 6
    assert covers(found["any-flag"].macro_f1, f1_score(truth, llms.any(axis=0), average="macro"))


def test_copies_within_groups_are_no_new_evidence():
    data, *_ = panel([0.85, 0.65], n_items=150)
    copies = pl.concat([data.rename({"id": "thread"})] * 20)
    pair = {"llm_0", "llm_1"}

    def differ(**options):
        tests = task_of(compare(copies.with_row_index("id"), **options)).ranking.tests
        return next(test.differ for test in tests if {test.first, test.second} == pair)

    assert (differ(), differ(group="thread")) == (True, False)


@pytest.mark.slow
def test_in_a_partitioned_corpus_only_single_models_are_tested():
    models = ["alpha", "beta", "gamma", "delta"]
    data = sim.partitioned(0, 20_000)
    result = compare(data, llm=models, human="human", columns="{annotator}_{task}")
    tests = task_of(result, "sentiment").ranking.tests
    assert {name for test in tests for name in (test.first, test.second)} == set(models)


def test_what_cannot_run_is_listed(run):
    data, *_ = panel([0.8, 0.7], n_items=200)
    data.drop("gold").write_csv("labels.csv")
    (task,) = json.loads(run("compare", "labels.csv", "--json").stdout)["tasks"]
    assert task["ranking"] is None
    assert {"ranking", "alt-test"} <= {one["check"] for one in task["skipped"]}
    assert "paired-tests" in {one.check for one in task_of(compare(data.drop("llm_1"))).skipped}


@pytest.mark.slow
def test_a_plain_audit_ranks_without_tests_or_heavy_imports():
    data, *_ = panel([0.3, 0.85, 0.6])
    ranking = task_of(audit(data)).ranking
    assert [one.name for one in ranking.candidates] == ["llm_1", "vote", "llm_2", "llm_0"]
    assert not ranking.tests
    data.write_csv("labels.csv")
    script = (
        "import annotaudit, sys; annotaudit.audit('labels.csv');"
        "print({'statsmodels', 'sklearn', 'pandas', 'scipy.stats'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"


def test_several_tasks_each_keep_their_test_result_in_the_terminal(run):
    data, *_ = panel([0.5, 0.95])
    pl.concat(data.with_columns(task=pl.lit(name)) for name in "abcd").write_csv("labels.csv")
    assert run("compare", "labels.csv", "--task", "task").stdout.count("beyond chance") == 4
