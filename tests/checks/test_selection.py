"""Estimates for the whole dataset from human labels that are not a random sample."""

import numpy as np
import polars as pl
import pytest

from annotaudit import audit, export
from tests import simulation as sim
from tests.lookup import annotator_of, class_of, covers, findings_of, task_of

GOLD = {"llm": "llm_*", "gold": "gold"}


def corpus(seed, n_llms=1, shared=0.0):
    rng = np.random.default_rng(seed)
    truth = rng.random(20_000) < 0.05
    return rng, truth, sim.raters(rng, truth, 0.4, 0.01, shared, n_llms)


def yes(result, name="llm_0"):
    return class_of(annotator_of(result, name), "Yes")


def test_checking_what_the_model_flagged_does_not_hide_its_misses():
    rng, truth, llms = corpus(0)
    checked = sim.subset_by_label(rng, llms[0], 600)
    result = audit(sim.frame(llms, gold=truth, checked=checked), **GOLD)
    assert yes(result).n_missed / yes(result).n_reference < 0.08
    assert covers(yes(result).miss_rate, 0.6)
    assert covers(class_of(task_of(result), "Yes").prevalence, 0.05)
    assert covers(class_of(task_of(result), "Yes").n_hidden, (truth & ~llms[0]).sum())
    assert covers(annotator_of(result, "llm_0").accuracy, (truth == llms[0]).mean())
    assert findings_of(result, "non-random-sample", severity="warn")
    assert result.verdict == "fail"


@pytest.mark.slow
@pytest.mark.parametrize("chosen_by", ["another model", "any model", "disagreement"])
def test_a_sample_drawn_on_other_models_is_corrected_for_each(chosen_by):
    covered = []
    for seed in range(20):
        rng, truth, llms = corpus(seed, n_llms=3, shared=0.7)
        criterion = {
            "another model": llms[0],
            "any model": llms.any(axis=0),
            "disagreement": llms.any(axis=0) & ~llms.all(axis=0),
        }[chosen_by]
        checked = sim.subset_by_label(rng, criterion, 500)
        result = audit(sim.frame(llms, gold=truth, checked=checked), **GOLD)
        covered.append(covers(yes(result, "llm_1").miss_rate, 1 - llms[1][truth].mean()))
    assert sum(covered) >= 17


def test_checking_only_flagged_items_gives_precision_alone():
    _, truth, llms = corpus(0)
    result = audit(sim.frame(llms, gold=truth, checked=llms[0]), **GOLD)
    assert yes(result).precision.value == pytest.approx(truth[llms[0]].mean())
    assert "cannot be estimated" in yes(result).miss_rate.reason
    assert annotator_of(result, "llm_0").accuracy.value is None
    assert {finding.id for finding in result.findings} == {"non-random-sample", "uncovered-items"}
    assert task_of(result).reference.n_uncovered == (~llms[0]).sum()


def test_a_model_that_flags_too_rarely_to_be_sampled_still_fails():
    rng, truth, _ = corpus(0)
    said = truth & (np.cumsum(truth) <= 8)
    checked = sim.random_subset(rng, len(truth), 500) & ~said
    result = audit(sim.frame([said], gold=truth, checked=checked), **GOLD)
    assert yes(result).miss_rate.low > 0.95
    assert result.verdict == "fail"


def test_a_partition_that_nobody_checked_is_not_vouched_for():
    rng = np.random.default_rng(0)
    truth = rng.random(4000) < 0.3
    first = np.arange(4000) < 2000
    data = pl.DataFrame(
        {
            "llm_good": sim.column(truth, keep=first),
            "llm_poor": sim.column(truth & (rng.random(4000) < 0.1), keep=~first),
            "gold": sim.column(truth, keep=sim.random_subset(rng, 4000, 800) & first),
        }
    )
    result = audit(data, **GOLD)
    assert result.verdict == "unverified"
    assert annotator_of(result, "llm_good").verdict == "pass"
    assert yes(result, "vote").miss_rate.value is None


def test_partitions_are_judged_by_their_own_model_not_by_a_sound_shared_vote():
    rng = np.random.default_rng(0)
    truth = rng.random(30_000) < 0.3
    llms = sim.raters(rng, truth, 0.64, 0.01, n=9)
    shared, owner = np.arange(30_000) < 3000, rng.integers(9, size=30_000)
    columns = {f"llm_{j}": sim.column(llms[j], keep=shared | (owner == j)) for j in range(9)}
    result = audit(pl.DataFrame(columns | {"gold": sim.column(truth, keep=shared)}), **GOLD)
    vote = yes(result, "vote")
    assert vote.n_missed / vote.n_reference < 0.22
    assert covers(vote.miss_rate, 0.9 * 0.36 + 0.1 * 0.19)


def test_groups_widen_the_interval_of_copied_items():
    rng = np.random.default_rng(0)
    truth = rng.random(200) < 0.3
    data = sim.frame(sim.raters(rng, truth, 0.6, 0.05, n=1), gold=truth).rename({"id": "family"})
    copies = pl.concat([data] * 6)
    alone, grouped, plain = (
        yes(audit(table, **GOLD, **more)).miss_rate
        for table, more in [(data, {}), (copies, {"group": "family"}), (copies, {})]
    )
    assert grouped.high - grouped.low == pytest.approx(alone.high - alone.low, rel=0.05)
    assert plain.high - plain.low < (alone.high - alone.low) / 2


@pytest.mark.parametrize(("on_the_class", "labels"), [(0.02, []), (0.3, ["Yes"])])
def test_checking_every_refusal_does_not_make_refusals_look_common(on_the_class, labels):
    rng, truth, _ = corpus(0)
    refused = rng.random(len(truth)) < np.where(truth, on_the_class, 0.02)
    checked = refused | sim.random_subset(rng, len(truth), 2000)
    data = sim.frame([truth], gold=truth, checked=checked)
    data = data.with_columns(data["llm_0"].set(pl.Series(refused), "I cannot help with that."))
    found = findings_of(audit(data, **GOLD), "unanswered")
    assert [finding.label for finding in found] == labels
    assert all("For the whole dataset, the rate is 3" in finding.message for finding in found)


def test_a_model_that_was_never_seen_to_miss_may_miss_nothing():
    rng, truth, _ = corpus(0)
    checked = sim.random_subset(rng, len(truth), 1000)
    result = audit(sim.frame([truth], gold=truth, checked=checked), **GOLD)
    assert yes(result).miss_rate.low == class_of(task_of(result), "Yes").n_hidden.low == 0


def test_no_fewer_items_are_hidden_than_were_seen():
    _, truth, llms = corpus(0)
    result = audit(sim.frame(llms, gold=truth, checked=np.arange(len(truth)) > 50), **GOLD)
    assert class_of(task_of(result), "Yes").n_hidden.low == yes(result).n_missed


@pytest.mark.parametrize(("recall", "verdict"), [(0.85, "warn"), (0.4, "fail")])
@pytest.mark.parametrize("with_others", [True, False])
def test_a_reference_chosen_by_its_own_label_fails_no_sound_model(recall, verdict, with_others):
    rng, truth, _ = corpus(0)
    checked = sim.subset_by_label(rng, truth, 400) & (truth | with_others)
    data = sim.frame(sim.raters(rng, truth, recall, 0.01, n=1), gold=truth, checked=checked)
    result = audit(data, **GOLD, labels="No,Yes")
    assert result.verdict == verdict
    assert "by their reference label" in findings_of(result, "non-random-sample")[0].message


def test_a_collapsed_partition_is_named_when_the_whole_is_within_the_limit():
    rng = np.random.default_rng(0)
    truth = rng.random(5000) < 0.2
    shared, owner = np.arange(5000) < 4000, np.arange(5000) % 3
    llms = [truth, truth, truth & (rng.random(5000) < 0.1)]
    columns = {f"llm_{j}": sim.column(llms[j], keep=shared | (owner == j)) for j in range(3)}
    gold = sim.column(truth, keep=sim.random_subset(rng, 5000, 60) & shared)
    result = audit(pl.DataFrame(columns | {"gold": gold}), **GOLD)
    assert covers(yes(result, "vote").miss_rate, 0.06)
    (found,) = findings_of(result, "poor-partition")
    assert (result.verdict, found.label) == ("warn", "Yes")
    assert "from llm_2 alone" in found.message
    rows = export(pl.DataFrame(columns | {"gold": gold}), **GOLD)
    at_risk = ~shared & (owner == 2) & ~llms[2]
    assert ((rows["review_reason"] == "may-hide-a-miss").fill_null(False) == at_risk).all()


@pytest.mark.parametrize(
    ("blank_rates", "others", "warns"),
    [((0.4, 0.4), 1, False), ((0.1, 0.9), 1, True), ((0.6, 0.6), 0.1, True)],
    ids=["shared out", "blank on one class", "left by every model"],
)
def test_blanks_are_excused_only_as_shared_work(blank_rates, others, warns):
    rng = np.random.default_rng(0)
    truth = rng.random(3000) < 0.3
    answered = rng.random(3000) >= np.take(blank_rates, truth)
    second = sim.column(truth, keep=rng.random(3000) < others)
    data = sim.frame([truth], gold=truth, llm_1=second)
    data = data.with_columns(llm_0=sim.column(truth, keep=answered))
    assert audit(data, train_on="llm_0", trust_reference=True, **GOLD).verdict == (
        "warn" if warns else "pass"
    )


@pytest.mark.slow
def test_whole_groups_checked_at_random_are_a_random_sample():
    family, kinds = np.arange(4000) // 10, []
    for seed in range(20):
        rng = np.random.default_rng(seed)
        truth = (rng.random(400) < 0.2)[family]
        by_chance = sim.random_subset(rng, 400, 100)[family]
        for checked in (by_chance, truth | by_chance):
            data = sim.frame([truth], gold=truth, checked=checked, family=family)
            kinds.append(task_of(audit(data, **GOLD, group="family")).reference.sampling)
    assert kinds[::2].count("random") >= 19
    assert set(kinds[1::2]) == {"non-random"}


def test_five_checked_flags_say_nothing_of_the_rest():
    truth = np.arange(20_000) < 20
    result = audit(
        sim.frame([truth], gold=truth, checked=np.arange(20_000) < 5), **GOLD, labels="No,Yes"
    )
    assert "cannot be estimated" in yes(result).miss_rate.reason
    assert annotator_of(result, "llm_0").accuracy.value is None
    assert not findings_of(result, "minority-miss")


@pytest.mark.parametrize("chosen_by", ["the column 'source'", "the scores of llm_0", None])
def test_a_choice_by_slice_or_by_score_is_not_called_random(chosen_by):
    rng = np.random.default_rng(0)
    truth, source = rng.random(3000) < 0.1, rng.integers(3, size=3000)
    flag = 1 / (1 + np.exp(8 - truth - rng.standard_normal(3000)))
    favoured = {"the column 'source'": source == 0, "the scores of llm_0": flag > 0.002}
    checked = rng.random(3000) < np.where(favoured.get(chosen_by, False), 0.5, 0.1)
    columns = {"source": source, "prob_Yes": flag, "prob_No": 1 - flag}
    data = sim.frame([flag > 0.5], gold=truth, checked=checked, **columns)
    found = findings_of(audit(data, **GOLD), "non-random-sample")
    named = {"the column 'source'": "'source'", "the scores of llm_0": "gap between the scores"}
    assert [named[chosen_by] in one.message for one in found] == [True] * bool(chosen_by)
