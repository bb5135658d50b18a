"""The exported chance of having been drawn for checking."""

import numpy as np
import polars as pl
import pytest

from annotaudit import audit, export, sample
from tests import simulation as sim

pytestmark = pytest.mark.usefixtures("in_an_empty_folder")
RNG = np.random.default_rng(0)
TRUTH = RNG.random(2000) < 0.1
SAID = sim.raters(RNG, TRUTH, 0.8, 0.02, n=1)


def chances(data, **options):
    return export(data, llm="llm_0", **options)["inclusion_probability"]


def test_our_own_draw_gives_each_stratum_its_rate_and_added_rows_none():
    data = sim.frame(SAID)
    sheet = sample(data.head(1500), n=200, double=0, output="sheet.csv", llm="llm_0")
    drawn = sheet["id"].cast(pl.Int64).to_numpy()
    answers = sim.column(TRUTH[drawn]).scatter([0, 1], "skip")
    sheet.with_columns(human_1=answers).write_csv("sheet.csv")
    found, said = chances([data, "sheet.csv"]), SAID[0, :1500]
    rates = np.bincount(said[drawn]) / np.bincount(said)
    assert rates[1] > 2 * rates[0]
    assert found[:1500].to_list() == pytest.approx(rates[said.astype(int)])
    assert found[1500:].is_null().all()


def test_a_sample_of_the_users_has_one_only_when_it_is_stated_to_be_random():
    data = sim.frame(SAID, gold=TRUTH, checked=sim.random_subset(RNG, 2000, 300))
    assert chances(data, gold="gold").is_null().all()
    assert set(chances(data, gold="gold", random_sample=True)) == {0.15}
    assert set(chances(sim.frame(SAID, gold=TRUTH), gold="gold")) == {1}
    assert chances(sim.frame(SAID)).is_null().all()


def test_your_own_table_gets_it_beside_a_surveys_column_of_that_name():
    data = sim.frame(SAID, gold=TRUTH, checked=sim.random_subset(RNG, 2000, 300))
    data.with_columns(inclusion_probability=0.5).write_parquet("in/train.parquet", mkdir=True)
    options = {"llm": "llm_0", "gold": "gold", "random_sample": True, "keep_columns": True}
    for output, written in {"out.parquet": "out.parquet", "out": "out/train.parquet"}.items():
        export("in", output=output, **options)
        both = pl.read_parquet(written).select("^.*inclusion_probability$")
        assert both.unique().rows() == [(0.5, 0.15)]


def test_the_exported_columns_do_not_make_the_sample_look_chosen_unless_they_chose_it():
    data = sim.frame(SAID, gold=TRUTH, checked=sim.random_subset(RNG, 2000, 300))
    options = {"llm": "llm_0", "gold": "gold"}
    rows = export(data, keep_columns=True, **options)
    before, after = (audit(one, **options).tasks[0] for one in (data, rows))
    assert (after.verdict, after.reference.sampling) == (before.verdict, "random")
    assert not after.reference.n_uncovered
    doubted = (rows["final_source"] == "model") & pl.Series(RNG.random(2000) < 0.2)
    picked = rows.with_columns(
        final_needs_review=doubted, gold=pl.when(doubted).then(sim.column(TRUTH))
    )
    assert audit(picked, **options).tasks[0].reference.n_uncovered
