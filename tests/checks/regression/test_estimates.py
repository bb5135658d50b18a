"""Corrected coefficients against statsmodels, a known truth and ppi_py."""

import logging

import numpy as np
import pandas as pd
import polars as pl
import pytest
import statsmodels.formula.api as smf

from annotaudit import audit, sample
from annotaudit.checks.regression.estimates import regress
from benchmarks.regression import EDGES, SCENARIOS, context_of, drawn, measure, options
from tests import simulation as sim
from tests.checks.regression.speeches import TRUTH, fitted, speeches
from tests.lookup import covers

pytestmark = pytest.mark.usefixtures("in_an_empty_folder")


def with_statsmodels(formula, family, truth, data):
    data.write_csv("for-statsmodels.csv")
    table = pd.read_csv("for-statsmodels.csv").assign(truth=(data[truth] == "Yes").to_numpy() * 1)
    model = (smf.logit if family == "logistic" else smf.ols)(formula, table, eval_env={"np": np})
    return model.fit(cov_type="HC0", **({"disp": 0} if family == "logistic" else {}))


def values(fit, which):
    return {one.term: getattr(one, which).value for one in fit.terms}


@pytest.mark.parametrize(
    ("formula", "family"),
    [
        ("truth ~ party * age + year + is_new", "logistic"),
        ("truth ~ C(year) + bs(age, df=4) + np.log(Q('n words'))", "logistic"),
        ("truth ~ 0 + C(party, Treatment('Right')) + I(age > 40) + gappy", "linear"),
        ("score ~ truth * party + center(age) + I(center(age) ** 2)", "linear"),
        (
            "won ~ C(truth) + truth:standardize(age) + cr(age, df=3, constraints='center')",
            "logistic",
        ),
    ],
)
def test_with_every_row_checked_the_terms_are_those_of_statsmodels(formula, family):
    data = speeches(n_checked=3000)
    fit = fitted(data, formula, family="linear" if "gappy" in formula else None)
    assert fit.family == family
    for which, column in [("corrected", "gold"), ("checked_only", "gold"), ("raw", "llm_0")]:
        theirs = with_statsmodels(formula, family, column, data)
        assert [*values(fit, which)] == [*theirs.params.index]
        assert values(fit, which) == pytest.approx(dict(theirs.params), abs=1e-8)
    widths = [one.raw.high - one.raw.low for one in fit.terms]
    assert widths == pytest.approx([*3.92 * theirs.bse], rel=0.04)
    assert (fit.n_rows, fit.n_missing) == (theirs.nobs, 3000 - theirs.nobs)


def test_the_published_coefficient_of_hedging(corpora):
    path, formula = corpora / "politeness/labels.csv", "truth ~ hedge + feature_10"
    result = audit(path, llm="llm_gpt4o", gold="gold", formula=formula, positive="polite")
    row = result.table("regression", "polars").row(1, named=True)
    assert (row["term"], round(row["corrected"], 4)) == ("hedge", 0.3116)
    assert round(row["raw"], 4) == 0.4214


def test_checked_only_is_the_fit_to_the_checked_rows():
    data = speeches()
    theirs = with_statsmodels("truth ~ party", "logistic", "gold", data.drop_nulls("gold"))
    assert values(fitted(data), "checked_only") == pytest.approx(dict(theirs.params))


def test_the_order_of_the_rows_changes_nothing():
    data = speeches()
    shuffled = fitted(data.sample(fraction=1, shuffle=True, seed=0), random_sample=True)
    assert values(shuffled, "corrected") == pytest.approx(values(fitted(data), "corrected"))


def test_the_positive_label_is_printed_and_can_be_chosen(caplog):
    with caplog.at_level(logging.INFO, "annotaudit"):
        plain = fitted(speeches())
    assert "truth is 1 for 'Yes'" in caplog.text
    mirrored = fitted(speeches(n_checked=3000), positive="no")
    whole = values(fitted(speeches(n_checked=3000)), "corrected")
    assert (plain.positive, mirrored.positive) == ("Yes", "No")
    assert values(mirrored, "corrected") == pytest.approx({k: -v for k, v in whole.items()})


def test_of_several_labels_and_raters_truth_is_their_plurality():
    rng, names = np.random.default_rng(0), ["a", "b", "c"]
    truth, x = rng.integers(3, size=2000), rng.integers(2, size=2000)
    truth[(x == 1) & (rng.random(2000) < 0.3)] = 2
    said, careless = (sim.confused(rng, truth, 3, 0.2) for _ in range(2))
    theirs = smf.logit("t ~ x", pd.DataFrame({"t": 1 * (truth == 2), "x": x})).fit(disp=0).params
    for n_checked in (500, 2000):
        checked = sim.random_subset(rng, 2000, n_checked)
        data = sim.frame([said], humans=[truth, careless, truth], checked=checked, names=names, x=x)
        result = audit(data, llm="llm_0", human="human_*", formula="truth ~ x", positive="c")
        term = result.tasks[0].regression.terms[1]
        assert covers(term.corrected, theirs["x"])
        assert term.corrected.high - term.corrected.low < (0.85 if n_checked < 2000 else 1.01) * (
            term.checked_only.high - term.checked_only.low
        )
    assert term.corrected.value == pytest.approx(theirs["x"])


def test_an_outcome_in_words_says_which_is_1():
    data = speeches().with_columns(result=pl.col("won").replace_strict({0: "lost", 1: "won"}))
    fit = fitted(data, "result ~ truth")
    assert fit.notes == ("The outcome 'result' is 1 for 'won'.",)
    assert fit.terms == fitted(data, "won ~ truth").terms


def test_a_variable_is_never_guessed_to_be_a_task_or_a_rater():
    data = speeches().rename({"party": "task", "won": "human_interest"})
    (task,) = audit(data, formula="truth ~ Task + human_interest", by="task").tasks
    assert task.regression.terms[1].term == "Task[T.Left]"
    assert {one.value for one in task.slices} == {"Left", "Centre", "Right"}


def test_many_dates_count_in_years():
    days = pl.date("year", pl.col("id") % 12 + 1, pl.col("id") % 28 + 1)
    fit = fitted(speeches(n_checked=3000).with_columns(day=days), "year ~ day + truth")
    assert values(fit, "corrected")["day"] == pytest.approx(1, abs=0.05)


def test_a_constant_model_has_no_raw_estimate_and_still_a_corrected_one():
    fit = fitted(speeches().with_columns(llm_0=pl.lit("No")))
    assert all(one.raw.value is None and one.corrected.value for one in fit.terms)


def test_rows_that_the_model_left_blank_stay_in_where_people_checked_some():
    blank = (pl.col("party") == "Left") & pl.Series(TRUTH) & (pl.col("id") % 3 > 0)
    fit = fitted(speeches().with_columns(llm_0=pl.when(~blank).then("llm_0")))
    whole = values(fitted(speeches(n_checked=3000)), "corrected")
    assert (fit.n_rows, fit.n_uncovered) == (3000, 0)
    assert all(covers(one.corrected, whole[one.term]) for one in fit.terms)


def test_unlabellable_items_are_no_part_of_the_population():
    data = speeches(n_checked=3000)
    is_junk = (data["party"] == "Left") & (data["gold"] == "No") & (data["id"] % 3 > 0)
    whole = values(fitted(data.filter(~is_junk)), "corrected")
    sheet = sample(data.drop("gold"), n=900, double=0, llm="llm_0", output="sheet.csv")
    answers = data["gold"].set(is_junk, "unlabellable").gather(sheet["id"].cast(pl.Int64))
    sheet.with_columns(human_1=answers).write_csv("sheet.csv")
    result = audit([data.drop("gold"), "sheet.csv"], llm="llm_0", formula="truth ~ party")
    fit = result.tasks[0].regression
    assert fit.n_unlabellable == (answers == "unlabellable").sum()
    assert all(covers(one.corrected, whole[one.term]) for one in fit.terms)
    assert fit.terms[1].corrected.low > 0.5


@pytest.mark.parametrize("name", ["outcome", "predictor, drawn", "whole threads"])
def test_the_simulations_give_the_numbers_of_a_whole_audit(name):
    scenario = SCENARIOS[name]
    data, _, checked, strata = drawn(scenario, 0)
    table = sim.frame([data["said"]], gold=data["truth"], checked=checked)
    table = table.hstack(data.drop("truth", "said"))
    chosen = options(scenario, data) | {"llm": "llm_0", "id": "id"}
    if strata is None:
        result = audit(table, gold="gold", **chosen)
    else:
        sheet = sample(table.drop("gold"), n=400, double=0, output="sheet.csv", **chosen)
        answers = table["gold"].gather(sheet["id"].cast(pl.Int64))
        sheet.with_columns(human_1=answers).write_csv("sheet.csv")
        result = audit([table.drop("gold"), "sheet.csv"], **chosen)
    quick = regress(context_of(scenario, data, checked, strata))
    assert result.tasks[0].regression.terms == quick.terms


@pytest.mark.slow
@pytest.mark.parametrize("name", ["outcome, drawn", "predictor", "threads", "useless model"])
def test_intervals_cover_where_the_raw_ones_do_not(name):
    found = measure(SCENARIOS[name], 30)
    means = found.drop("term").mean().row(0, named=True)
    assert means["covers"] >= 0.88 and means["raw covers"] < 0.5
    assert means["width"] < means["checked alone"] * (1.05 if "useless" in name else 0.85)


@pytest.mark.slow
def test_a_side_whose_checked_items_hold_no_error_does_not_look_certain():
    assert measure(EDGES["60 checked"], 40).filter(term="Intercept")["covers"].mean() >= 0.92


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_they_are_no_wider_than_ppi_pys(corpora):
    pytest.importorskip("ppi_py")
    found = measure(SCENARIOS["politeness"], 6)
    assert found["width"].mean() <= found["ppi_py"].mean()


def test_a_power_of_large_whole_numbers_does_not_wrap_around():
    data = speeches(n_checked=3000).with_columns(gdp=pl.col("n words") * 10**9)
    small, large = (
        fitted(data, f"I({name} ** 2) ~ truth").terms[1].corrected.value
        for name in ("Q('n words')", "gdp")
    )
    assert large == pytest.approx(small * 1e18)
