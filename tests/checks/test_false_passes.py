"""Labels that are unusable never pass, and sound ones are not accused in their place."""

import numpy as np
import polars as pl
import pytest

from annotaudit import audit, compare, diagnose, export, sample
from tests import simulation as sim
from tests.lookup import annotator_of, class_of, findings_of, task_of

pytestmark = pytest.mark.usefixtures("in_an_empty_folder")
GOLD = {"llm": "llm_*", "gold": "gold"}


def table(found, missed, false_flags, rest):
    sizes = [found, missed, false_flags, rest]
    return sim.frame([np.repeat([1, 0, 1, 0], sizes)], gold=np.repeat([1, 1, 0, 0], sizes))


@pytest.mark.parametrize(
    ("counts", "verdict", "is_imprecise"),
    [
        ((45, 5, 450, 4500), "fail", True),
        ((11, 1, 363, 5000), "fail", True),
        ((200, 20, 300, 9000), "warn", True),
        ((80, 20, 20, 4880), "pass", False),
        ((264, 136, 40, 3560), "unverified", False),
        ((360, 40, 40, 3560), "pass", False),
        ((312, 88, 40, 3560), "pass", False),
        ((14, 1, 16, 900), "unverified", False),
    ],
)
def test_misses_and_precision_both_decide(counts, verdict, is_imprecise):
    result = audit(table(*counts), **GOLD)
    assert (result.verdict, bool(findings_of(result, "low-precision"))) == (verdict, is_imprecise)
    assert class_of(annotator_of(result, "llm_0"), "Yes").verdict == verdict


def test_the_limit_on_precision_is_the_users():
    assert audit(table(45, 5, 450, 4500), **GOLD, min_precision=0).verdict == "pass"
    assert audit(table(400, 40, 170, 4000), **GOLD, min_precision=0.9).verdict == "warn"
    assert "only 9% (7 to 12%) truly have it" in " ".join(
        repr(audit(table(45, 5, 450, 4500), **GOLD)).split()
    )


def test_precision_is_weighted_by_how_the_items_were_chosen():
    rng = np.random.default_rng(0)
    truth = rng.random(20_000) < 0.01
    llms = sim.raters(rng, truth, 0.95, 0.06, n=1)
    data = sim.frame(llms, gold=truth, checked=sim.subset_by_label(rng, llms[0], 600))
    assert findings_of(audit(data, **GOLD), "low-precision", severity="fail")


@pytest.mark.parametrize(
    ("humans", "severity"), [((0.95, 0.002), "fail"), ((0.9, 0.09), "info")], ids=str
)
def test_people_who_flag_as_loosely_excuse_a_low_precision(humans, severity):
    rng = np.random.default_rng(0)
    truth = rng.random(8000) < 0.02
    llms, people = sim.raters(rng, truth, 0.9, 0.09, n=1), sim.raters(rng, truth, *humans, n=3)
    result = audit(sim.frame(llms, humans=people), llm="llm_*", human="human_*")
    assert [one.severity for one in findings_of(result, "low-precision")] == [severity]


@pytest.mark.slow
def test_short_evidence_says_how_many_labels_settle_it():
    n_settled = 0
    for seed in range(10):
        rng = np.random.default_rng(seed)
        truth = rng.random(8000) < 0.1
        llms, order = sim.raters(rng, truth, 0.85, 0.01, n=1), rng.permutation(8000)
        first = audit(sim.frame(llms, gold=truth, checked=order < 60), **GOLD)
        n_more = task_of(first).n_more_labels or 0
        assert bool(n_more) == (first.verdict == "unverified")
        assert not n_more or f"-n {n_more} " in repr(first)
        then = audit(sim.frame(llms, gold=truth, checked=order < 60 + n_more), **GOLD)
        n_settled += then.verdict == "pass"
    assert n_settled >= 8


def panel(rows):
    """Each row: the truth, the models' labels, and how many such items."""
    columns = np.repeat([row[:-1] for row in rows], [row[-1] for row in rows], axis=0).T
    return audit(sim.frame(columns[1:], gold=columns[0]), **GOLD, labels="No,Yes")


@pytest.mark.parametrize(
    ("rows", "is_illusion"),
    [
        ([(1, 0, 0, 0, 200), (0, 0, 0, 0, 1800)], True),
        (
            [
                (1, 1, 0, 60),
                (1, 0, 1, 60),
                (1, 0, 0, 130),
                (0, 1, 0, 50),
                (0, 0, 1, 50),
                (0, 0, 0, 650),
            ],
            True,
        ),
        ([(1, 1, 1, 10), (1, 1, 0, 17), (1, 0, 1, 17), (1, 0, 0, 40), (0, 0, 0, 116)], True),
        ([(0, 0, 0, 0, 2000)], False),
        ([(1, 1, 1, 20), (0, 1, 0, 40), (0, 0, 1, 40), (0, 0, 0, 1900)], False),
    ],
    ids=["constant", "kappa -0.13", "kappa 0.27", "nothing to find", "people agree"],
)
def test_agreement_is_an_illusion_when_the_class_is_missed(rows, is_illusion):
    assert bool(findings_of(panel(rows), "agreement-illusion")) == is_illusion


@pytest.mark.parametrize("n_others", [200, 199, 201, 185, 230])
@pytest.mark.parametrize("false_flags", [0.02, 0.1])
def test_one_item_more_or_less_changes_no_verdict(n_others, false_flags):
    rng = np.random.default_rng(n_others)
    truth = np.arange(10_000) < 1000
    said = np.where(truth, np.arange(10_000) % 10 > 0, np.arange(10_000) % (1 / false_flags) == 0)
    checked = (np.arange(10_000) < 200) | (np.arange(10_000) >= 10_000 - n_others)
    data = sim.frame([said], gold=truth, checked=checked)[rng.permutation(10_000)]
    assert audit(data, **GOLD).verdict == "warn"


def exported(n_checked=300):
    rng = np.random.default_rng(0)
    truth = rng.random(3000) < 0.15
    llms = sim.raters(rng, truth, 0.2, 0.005, n=1)
    data = sim.frame(llms, gold=truth, checked=sim.random_subset(rng, 3000, n_checked))
    return data, export(data, **GOLD)


@pytest.mark.parametrize(
    ("rename", "options", "verdict"),
    [
        ({}, {"llm": "original_label", "gold": "label"}, "fail"),
        ({}, {"llm": "original_label", "human": "label"}, "fail"),
        ({}, {"llm": "label", "gold": "original_label"}, "unverified"),
        ({"label": "gold", "original_label": "gpt"}, {"llm": "gpt", "gold": "gold"}, "fail"),
        ({"source": "origin"}, {"llm": "original_label", "gold": "label"}, "unverified"),
    ],
)
def test_an_export_is_no_reference(rename, options, verdict):
    result = audit(exported()[1].rename(rename), **options)
    assert result.verdict == verdict and findings_of(result, "circular-reference")
    assert task_of(result).n_reference == (300 if verdict == "fail" else 0)


def test_an_export_is_no_reference_when_its_columns_are_guessed():
    result = audit(exported()[1])
    assert result.verdict == "fail" and findings_of(result, "circular-reference")


def test_exported_labels_are_not_judged_by_the_people_who_are_in_them():
    data, rows = exported()
    gold = data.select(item=pl.col("id").cast(pl.String), gold="gold")
    result = audit(rows.join(gold, on="item"), llm="label", gold="gold")
    assert result.verdict == "unverified" and findings_of(result, "circular-reference")


def test_a_nearly_perfect_model_is_no_copy():
    data = table(495, 5, 5, 1495).with_columns(source=pl.Series(["human", "model"] * 1000))
    result = audit(data, **GOLD)
    assert (result.verdict, result.findings) == ("pass", ())


def test_a_trusted_sheet_is_judged_as_gold_is():
    data = table(220, 180, 180, 1420)
    sheet = sample(data.drop("gold"), llm="llm_0", n=900, double=0, output="sheet.csv")
    gold = data["gold"].gather(sheet["id"].cast(int))
    sheet.with_columns(human_1=gold).write_csv("sheet.csv")
    doubted, trusted = (
        audit([data.drop("gold"), "sheet.csv"], llm="llm_0", trust_reference=trust)
        for trust in (False, True)
    )
    assert (doubted.verdict, trusted.verdict) == ("warn", "fail")
    assert "--trust-reference" in findings_of(doubted, "minority-miss")[0].message
    assert task_of(trusted).reference.kind == "gold"


@pytest.mark.parametrize("counts", [(1300, 700, 20, 4000), (45, 5, 450, 4500)])
def test_every_command_gives_one_verdict(counts, caplog):
    data = table(*counts)
    data = data.with_columns(score_Yes=(pl.col("llm_0") == "Yes") * 2.0 - 3, score_No=-2.0)
    results = [command(data, **GOLD) for command in (audit, compare, diagnose)]
    assert {result.verdict for result in results} == {"fail"}
    export(
        pl.concat([data, data[:1].with_columns(id=pl.lit(-1), gold=None)], how="vertical_relaxed"),
        **GOLD,
    )
    assert "verdict on these labels is fail" in caplog.text
    assert task_of(results[2]).remedies[0].action == "change-model"
    assert not any("diagnose" in finding.message for finding in results[2].findings)
    assert "annotaudit diagnose" not in repr(results[2])
