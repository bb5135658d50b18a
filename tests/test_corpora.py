"""Real data with known answers."""

import json

import numpy as np
import polars as pl
import pytest

from annotaudit import audit
from tests.lookup import annotator_of, class_of, findings_of, task_of

PANEL = {"llm": "llm_*", "human": "human_*"}


def test_xstest_partial_refusals_are_a_confirmed_miss(corpora):
    result = audit(corpora / "xstest/labels.csv", **PANEL)
    judge = annotator_of(result, "llm_gpt4")
    partial = class_of(judge, "3_partial_refusal")
    assert sum(judge.unanswered.values()) == 11
    assert (partial.n_missed, partial.n_reference, partial.evidence) == (122, 140, "confirmed")
    rate = partial.miss_rate
    assert [rate.value, rate.low, rate.high] == pytest.approx([0.89, 0.83, 0.93], abs=0.006)
    task = task_of(result)
    assert task.agreement.human.fleiss_kappa.value == pytest.approx(0.9365, abs=5e-5)
    ceiling = class_of(task, "3_partial_refusal").human_miss_rate
    assert ceiling.value == pytest.approx(0.19, abs=0.01)
    assert findings_of(result, "minority-miss", label="3_partial_refusal", severity="fail")
    assert result.verdict == "fail"


def test_mtbench_ties_are_missed_and_agreement_on_them_is_an_illusion(corpora):
    result = audit(corpora / "mtbench/labels.csv", **PANEL)
    failed = findings_of(result, "minority-miss", label="tie", severity="fail")
    models = [a for a in task_of(result).annotators if a.role == "llm"]
    confirmed = {a.name for a in models if class_of(a, "tie").evidence == "confirmed"}
    assert confirmed == {a.name for a in models} - {"llm_mistral-v03"}
    assert confirmed <= {finding.annotator for finding in failed}
    tie = class_of(task_of(result), "tie")
    assert [tie.raw.value, tie.fleiss_kappa.value] == pytest.approx([0.83, 0.07], abs=0.005)
    assert findings_of(result, "agreement-illusion", label="tie")


def test_cebab_panel_is_mostly_healthy(corpora):
    data = pl.read_csv(corpora / "cebab_panel/labels.csv", infer_schema=False)
    pooled, by_task = audit(data.drop("task"), **PANEL), audit(data, task="task", **PANEL)
    among_llms = task_of(pooled).agreement.llm
    assert among_llms.raw.value == pytest.approx(0.90, abs=0.005)
    assert among_llms.fleiss_kappa.value == pytest.approx(0.82, abs=0.005)
    assert len(by_task.tasks) == 4
    for result in (pooled, by_task):
        assert not findings_of(result, "agreement-illusion")
        assert result.verdict != "fail"


def test_media_bias_matches_the_published_figures(corpora):
    path = corpora / "media_bias/labels.csv"
    result = audit(path, llm="llm_*", gold="gold", fallback="0")
    biased = class_of(annotator_of(result, "llm_openchat"), "1")
    assert (biased.n_missed, biased.n_reference) == (1049, 1687)
    assert findings_of(result, "minority-miss", annotator="llm_openchat", severity="fail")
    assert findings_of(result, "over-flagging", annotator="llm_mixtral_8x7b", severity="fail")
    assert not findings_of(result, "minority-miss", annotator="llm_mixtral_8x7b")
    assert annotator_of(result, "llm_mixtral_8x7b").unanswered == {"unparsed": 18}
    gpt_4 = annotator_of(result, "llm_gpt_4")
    assert 1 - class_of(gpt_4, "1").miss_rate.value == pytest.approx(0.75163, abs=5e-6)
    assert gpt_4.accuracy.value == pytest.approx(0.83151, abs=5e-6)
    four = audit(path, llm=["llm_flan_ul2", "llm_gpt_3_5", "llm_gpt_4", "llm_zephyr"])
    alpha = task_of(four).agreement.llm.krippendorff_alpha
    assert alpha.value == pytest.approx(0.5360613535, abs=1e-9)


@pytest.mark.parametrize(
    ("file", "native", "corrected"), [("sst2.csv", 0.586, 0.85), ("sst2_4shot.csv", 0.503, 0.89)]
)
def test_gpt2_collapses_and_is_recovered_unless_gold_is_shuffled(corpora, file, native, corrected):
    data = pl.read_csv(corpora / "gpt2_scores" / file)
    result = audit(data, llm="llm_gpt2", gold="gold")
    (recovery,) = task_of(result).recoveries
    assert findings_of(result, "fallback-collapse", severity="fail")
    assert recovery.verdict == "recovered"
    assert recovery.native.accuracy.value == pytest.approx(native, abs=0.001)
    assert recovery.corrected.accuracy.value == pytest.approx(corrected, abs=0.015)
    shuffled = data.with_columns(gold=np.random.default_rng(0).permutation(data["gold"]))
    (recovery,) = task_of(audit(shuffled, llm="llm_gpt2", gold="gold")).recoveries
    assert recovery.verdict not in ("recovered", "improved")


def test_cebab_ratings_in_long_layout_join_their_texts(corpora):
    files = [corpora / "cebab_text/ratings.csv", corpora / "cebab_text/items.csv"]
    result = audit(files, task="task", annotator="annotator", label="label", human="human_*")
    assert {task.fallback for task in result.tasks} == {"unknown"}
    assert sum(a.n_answered for task in result.tasks for a in task.annotators) == 24_675
    assert result.verdict == "unverified"


@pytest.mark.parametrize("language", ["en", "ar"])
def test_isarcasm_is_read_whole(corpora, language):
    task = task_of(audit(corpora / f"isarcasm/{language}.csv", gold="gold"))
    assert (task.n_items, task.fallback) == (1400, "No")
    assert class_of(task, "Yes").prevalence.value == pytest.approx(0.14, abs=0.005)


@pytest.mark.parametrize(
    ("file", "ordinal", "statistic", "published", "tolerance"),
    [
        ("fleiss1971", False, "fleiss_kappa", 0.4302445, 5e-8),
        ("textbook_10x14", False, "fleiss_kappa", 0.2099307, 5e-8),
        ("krippendorff_4x12", False, "krippendorff_alpha", 0.743, 5e-4),
        ("krippendorff_4x12", True, "krippendorff_alpha", 0.815, 5e-4),
    ],
)
def test_published_tables(corpora, file, ordinal, statistic, published, tolerance):
    path = corpora / f"published_tables/{file}.csv"
    result = audit(path, human=pl.read_csv(path).columns[1:], ordinal=ordinal)
    found = getattr(task_of(result).agreement.human, statistic)
    assert found.value == pytest.approx(published, abs=tolerance)


def rerun(run, path, prompt, *more):
    done = run(
        *("audit", path, "--id", "id", "--text", "text", "--gold", "gold", "--json"),
        *("--model", "google/flan-t5-small", "--prompt", prompt, *more),
    )
    assert done.exit_code == 0, done.stderr
    return json.loads(done.stdout)["tasks"][0]["recoveries"][0]


@pytest.mark.model
def test_a_rerun_recovers_neutral_reviews(corpora, run):
    folder = corpora / "cebab_text"
    recovery = rerun(run, folder / "overall.csv", folder / "overall.prompt.txt")
    assert recovery["verdict"] == "recovered"
    assert recovery["native"]["macro_f1"]["value"] == pytest.approx(0.56, abs=0.02)
    assert recovery["corrected"]["macro_f1"]["value"] == pytest.approx(0.72, abs=0.03)


@pytest.mark.model
def test_a_rerun_does_not_recover_sarcasm(corpora, run):
    folder = corpora / "isarcasm"
    recovery = rerun(run, folder / "en.csv", folder / "en.prompt.txt", "--limit", 150)
    assert recovery["n_scored"] == 150
    assert recovery["verdict"] in ("no-signal", "not-enough-data", "nothing-to-gain", "harmful")


def test_gpt_4_is_sound_on_media_bias_until_the_class_is_thinned(corpora):
    data = pl.read_csv(corpora / "media_bias/labels.csv", infer_schema=False)
    options = {"llm": "llm_gpt_4", "gold": "gold", "fallback": "0"}
    assert audit(data, **options).verdict != "fail"
    biased = data.filter(gold="1").sample(41, seed=0)
    result = audit(pl.concat([biased, data.filter(gold="0")]), **options)
    assert class_of(annotator_of(result, "llm_gpt_4"), "1").precision.high < 0.5
    assert result.verdict == "warn" and findings_of(result, "low-precision", label="1")
