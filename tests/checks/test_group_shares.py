"""Each label's share by group."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest
from statsmodels.stats.proportion import confint_proportions_2indep

from annotaudit import audit
from annotaudit.report.sections.groups import widest_gaps
from annotaudit.report.task_view import task_views
from annotaudit.report.text import unmarked
from benchmarks.group_shares import FALSE_GAP, HIDDEN_GAP, measure, xstest
from tests import simulation as sim
from tests.lookup import covers
from tests.report.reading import Html

pytestmark = pytest.mark.usefixtures("in_an_empty_folder")
RNG = np.random.default_rng
DATA = FALSE_GAP(RNG(0))


def shares(data, **options):
    result = audit(
        data, llm="llm_0", gold="gold" if "gold" in data else None, by="group", **options
    )
    return {one.value: one for one in result.tasks[0].group_shares if one.label == "Yes"}


def checked_where(kept, data=DATA):
    return data.with_columns(gold=pl.when(kept).then("gold"))


@pytest.mark.parametrize(("make", "by_sheet"), [(FALSE_GAP, False), (HIDDEN_GAP, True)])
@pytest.mark.slow
def test_differences_cover_the_truth_more_narrowly_than_the_checked_items_alone(make, by_sheet):
    covered, width, alone = measure(make, 12, by_sheet=by_sheet)
    assert covered >= 0.9 and width < 0.85 * alone


@pytest.mark.slow
def test_so_they_do_on_xstest(corpora):
    covered, width, alone = measure(xstest(corpora), 6)
    assert covered >= 0.9 and width < 0.85 * alone


def test_a_false_gap_is_undone_and_shown():
    found = shares(checked_where(pl.Series(sim.random_subset(RNG(1), 5000, 600))), output="out")
    assert found["b"].raw.high < found["a"].raw.low - 0.05
    assert found["b"].difference.low < 0 < found["b"].difference.high
    assert found["b"].difference.value == pytest.approx(-found["a"].difference.value)
    text = Html(Path("out/report.html").read_text(encoding="utf-8")).text
    assert "Raw share Corrected share Difference from the rest" in text
    assert "The share of No differs" not in text


def test_with_every_item_checked_the_corrected_share_is_the_true_one():
    table = audit(DATA, llm="llm_0", gold="gold", by="group").table("group_shares", "polars")
    true = DATA.group_by("group").agg((pl.col("gold") == "Yes").mean()).sort("group")["gold"]
    assert table.filter(label="Yes")["corrected"].to_list() == pytest.approx(true.to_list())


def test_a_group_that_nobody_checked_borrows_no_error_rate():
    found = shares(checked_where((pl.col("group") == "a") & (pl.col("id") < 800)))
    assert found["a"].corrected.value and found["b"].raw.value
    assert found["b"].corrected.value is found["a"].difference.value is None


def test_without_a_reference_only_raw_shares_are_given():
    (one, _) = shares(DATA.drop("gold")).values()
    assert one.raw.value and one.corrected.reason == "no reference labels"


def test_copies_of_an_item_do_not_narrow_the_interval():
    once = checked_where(pl.col("id") < 300, DATA.head(2000)).rename({"id": "thread"})
    widths = [
        (one := shares(data, **options)["a"].difference).high - one.low
        for data, options in ((once, {}), (pl.concat([once] * 4), {"group": "thread"}))
    ]
    assert widths[1] == pytest.approx(widths[0], rel=0.15)


def by(column, data=DATA, **options):
    data = checked_where(pl.Series(sim.random_subset(RNG(1), 5000, 800)), data)
    return audit(data.with_columns(part=column), llm="llm_0", gold="gold", by="part", **options)


def gaps(result):
    return [unmarked(one) for one in widest_gaps(task_views(result._stored)[0])]


def test_one_contrast_has_one_interval():
    task = by(pl.col("group")).tasks[0]
    found = [one.difference for one in task.group_shares]
    found += [one.corrected for one in task.group_contrasts]
    assert len({tuple(sorted(round(abs(n), 9) for n in one.interval)) for one in found}) == 1


def test_each_pair_of_a_few_groups_is_compared_and_blanks_lead_nothing():
    is_yes, at = pl.col("gold") == "Yes", pl.col("id") % 10
    part = pl.when(is_yes & (at < 2)).then(None).when(is_yes & (at < 5)).then(2).otherwise(at % 3)
    data = DATA.with_columns(own=part)
    result = by(pl.col("own"), data, output="out")
    pairs = result.table("group_contrasts", "polars").filter(label="Yes")
    assert pairs.select("value", "other").rows() == [("1", "0"), ("2", "0"), ("2", "1")]
    two, one = (data.filter(own=n)["llm_0"] == "Yes" for n in (2, 1))
    newcombe = confint_proportions_2indep(two.sum(), len(two), one.sum(), len(one))
    assert pairs.select("raw_low", "raw_high").row(2) == pytest.approx(newcombe)
    assert gaps(result)[0].startswith("Where part is 2, the corrected share of Yes differs from wh")
    share = result.tasks[0].group_shares[2]
    size = f"2 ({share.n_checked} of {len(two):,} checked)"
    assert size in Html(Path("out/report.html").read_text(encoding="utf-8")).text


@pytest.mark.parametrize("n_values", [2, 5, 20])
@pytest.mark.slow
def test_a_coin_toss_shows_no_clear_difference(n_values):
    tosses = (pl.Series(RNG(seed).integers(n_values, size=5000)) for seed in range(8))
    said = [gaps(by(toss)) for toss in tosses]
    assert said.count(["The corrected share of Yes shows no clear difference by part"]) >= 7


def test_every_output_says_so():
    result = by(pl.col("id") % 3, output="out")
    files = (
        Path("out", name).read_text("utf-8") for name in ("report.html", "card.md", "methods.md")
    )
    for text in (repr(result), *files):
        assert "no clear difference by" in text and "differs most" not in text


@pytest.mark.slow
def test_a_trend_that_the_misses_invent_is_undone_and_a_true_one_is_found():
    rng = RNG(0)
    day = rng.integers(1460, size=5000)
    dates = pl.Series(np.datetime64("2018-01-01") + day)
    for rise, words in ((0, "shows no clear trend from 2018 Q1 to 2021 Q4"), (0.3, "rises from")):
        truth = rng.random(5000) < 0.3 + rise * day / 1460
        said = rng.random(5000) < np.where(truth, 0.95 - 0.5 * day / 1460, 0.02)
        result = by(dates, sim.frame([said], gold=truth), output=f"out-{rise}")
        trend = result.tasks[0].group_contrasts[-1]
        assert covers(trend.corrected, rise * 15 / 16) and trend.raw.high < rise - 0.08
        assert words in gaps(result)[0]
    tags = Html(Path("out-0/report.html").read_text(encoding="utf-8")).tags
    assert ("div", {"class": "curve trend"}) in tags
