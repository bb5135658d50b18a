"""A column of dates, as periods."""

import polars as pl
import pytest

from annotaudit.checks.measures.dates import periods
from annotaudit.checks.measures.slice_values import slice_values


def days(n, form="%Y-%m-%d", every=1):
    first = pl.date(2019, 12, 30) + pl.duration(days=pl.int_range(n) * every)
    return pl.select(first.cast(pl.Datetime).dt.to_string(form)).to_series()


@pytest.mark.parametrize(
    ("column", "first", "last"),
    [
        (["2021", "2019", "2020.0"], "2019", "2021"),
        (["2020-10", "2020-9", "2019-12"], "2019-12", "2020-10"),
        (["2020 Q1", "2019Q4"], "2019Q4", "2020 Q1"),
        (["2020-01-02T09:00:00Z", "2020-01-02 11:00", "2020/1/3"], "2020-01-02", "2020-01-03"),
        (days(60), "week of 2019-12-30", "week of 2020-02-24"),
        (days(400, "%d/%m/%Y"), "2019-12", "2021-02"),
        (days(400, "%m/%d/%Y %H:%M"), "2019-12", "2021-02"),
        (days(1500), "2019 Q4", "2024 Q1"),
        (days(400, every=10), "2019", "2030"),
        ([*map(str, range(1951, 2021))], "1951 to 1954", "2020"),
    ],
)
def test_dates_become_few_periods_in_order_of_time(column, first, last):
    found = periods(pl.Series(column))
    assert (found.names[0], found.names[-1]) == (first, last) and len(found.names) <= 24
    assert found.starts == sorted(set(found.starts)) and not found.of_item.has_nulls()


@pytest.mark.parametrize(
    "column", [["01/02/2020", "01/03/2020"], ["1", "2020"], ["2020.5", "2021.5"], ["May"], [None]]
)
def test_what_may_be_something_else_is_no_date(column):
    assert periods(pl.Series(column, dtype=pl.String)) is None


def test_a_stray_value_and_a_blank_are_slices_after_the_periods():
    names, codes = slice_values(days(400).extend(pl.Series(["unknown", None])))
    assert [names[at] for at in codes[-3:]] == ["2021-02", "(other values)", "(blank)"]
