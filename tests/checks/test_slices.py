"""Rates by slice."""

import numpy as np
import polars as pl
import pytest

from annotaudit import audit
from annotaudit.checks.measures.slice_values import slice_values
from annotaudit.stats.intervals import wilson
from annotaudit.stats.outliers import as_rate
from tests import simulation as sim
from tests.lookup import class_of, covers, task_of

pytestmark = pytest.mark.usefixtures("in_an_empty_folder")

LANGUAGES = np.array(["ar", "bn", "de", "en", "fr"])


def sliced(seed, recall_in_bn, n_items=5000, n_checked=None):
    rng = np.random.default_rng(seed)
    language, truth = rng.choice(LANGUAGES, n_items), rng.random(n_items) < 0.2
    said = rng.random(n_items) < np.where(
        truth, np.where(language == "bn", recall_in_bn, 0.8), 0.01
    )
    checked = None if n_checked is None else sim.subset_by_label(rng, said, n_checked)
    return sim.frame([said], gold=truth, checked=checked, language=language)


def slices(data, **options):
    return {one.value: one for one in task_of(audit(data, by="language", **options)).slices}


def flagged(found):
    return {
        value
        for value, one in found.items()
        if one.fallback_differs or any(cell.differs for cell in one.classes)
    }


def test_only_the_odd_slice_is_flagged():
    data = sliced(0, 0.2)
    found, bengali = slices(data), data.filter(language="bn")
    assert flagged(found) == {"bn"}
    cell = class_of(found["bn"], "Yes")
    assert cell.differs
    assert cell.n_missed == bengali.filter(gold="Yes", llm_0="No").height
    assert cell.miss_rate.low == pytest.approx(wilson(cell.n_missed, cell.n_reference).low)
    assert found["bn"].fallback_rate.value == pytest.approx((bengali["llm_0"] == "No").mean())


def test_slices_are_weighted_for_a_biased_sample():
    found = slices(sliced(0, 0.2, 20_000, 2000))
    assert covers(class_of(found["bn"], "Yes").miss_rate, 0.8)
    assert covers(class_of(found["en"], "Yes").miss_rate, 0.2)
    assert class_of(found["bn"], "Yes").differs


@pytest.mark.parametrize("n_checked", [None, 400])
@pytest.mark.slow
def test_equal_slices_are_rarely_flagged(n_checked):
    assert sum(bool(flagged(slices(sliced(s, 0.8, 3000, n_checked)))) for s in range(40)) <= 3


def test_copies_within_groups_do_not_make_slices_differ():
    copies = pl.concat([sliced(0, 0.8, 500).rename({"id": "thread"})] * 30).with_row_index("id")
    assert flagged(slices(copies))
    assert not flagged(slices(copies, group="thread"))


def test_a_slice_that_nobody_checked_has_no_miss_rate():
    data = sliced(0, 0.2).with_columns(gold=pl.when(pl.col("language") != "bn").then("gold"))
    bengali = slices(data)["bn"]
    assert class_of(bengali, "Yes").miss_rate.value is None
    assert bengali.fallback_differs
    assert flagged(slices(data.drop("gold"))) == {"bn"}


def test_numbers_blanks_and_rare_values_are_gathered():
    names, codes = slice_values(pl.Series([*map(str, range(100)), None, " "]))
    assert names == ["0 to 19", "20 to 39", "40 to 59", "60 to 79", "80 to 99", "(blank)"]
    assert np.bincount(codes).tolist() == [20] * 5 + [2]
    names, codes = slice_values(pl.Series([f"user {at}" for at in range(80)]))
    assert (names[-1], (codes == 50).sum()) == ("(other values)", 30)
    assert slice_values(pl.Series(["10", "9", "9"]))[0] == ["9", "10"]
    assert slice_values(pl.Series([None], dtype=pl.String))[0] == ["(blank)"]


@pytest.mark.parametrize(("hits", "n"), [(0, 12), (3, 40), (25, 25)])
def test_wilsons_interval_gives_its_sample_size_back(hits, n):
    assert as_rate(wilson(hits, n)).n == pytest.approx(n)
