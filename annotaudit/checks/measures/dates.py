"""Dates in a column of text, and the periods that they fall in."""

from typing import NamedTuple

import polars as pl

_MOST_PERIODS = 24
_LEAST_DATED = 0.95
_YEARS = (1500, 2100)
_YEAR_FIRST = r"^(\d{4})(?:[-/](\d\d?)(?:[-/](\d\d?)(?:[T ]\d.*)?)?|[- ]?[Qq]([1-4])|\.0)?$"
_YEAR_LAST = r"^(\d\d?)[-/.](\d\d?)[-/.](\d{4})(?: \d.*)?$"
_NAMES = {"1d": "%Y-%m-%d", "1w": "week of %Y-%m-%d", "1mo": "%Y-%m", "1q": "%Y Q%q", "1y": "%Y"}


class Periods(NamedTuple):
    names: list[str]
    """In order of time."""
    starts: list[float]
    """In years."""
    of_item: pl.Series
    """Null for a value that is no date."""


def as_dates(text: pl.Series) -> pl.Series | None:
    """A year, a quarter or a month is its first day. None unless nearly all values are dates."""
    if _parsed(text.drop_nulls().head(1000), may_be_either=True) is None:
        return None
    return _parsed(text, may_be_either=False)


def _parsed(text: pl.Series, *, may_be_either: bool) -> pl.Series | None:
    def parts(pattern: str) -> list[pl.Series]:
        return text.str.extract_groups(pattern).struct.unnest().cast(pl.Int32).get_columns()

    def dated(year: pl.Series, month: pl.Series, day: pl.Series) -> pl.Series:
        written = pl.select(pl.format("{}-{}-{}", year, month, day)).to_series()
        return written.str.to_date("%Y-%m-%d", strict=False).set(~year.is_between(*_YEARS), None)

    year, month, day, quarter = parts(_YEAR_FIRST)
    found = dated(year, month.fill_null(3 * quarter - 2).fill_null(1), day.fill_null(1))
    if not found.count():
        first, second, year = parts(_YEAR_LAST)
        found, other = sorted(
            [dated(year, first, second), dated(year, second, first)], key=pl.Series.null_count
        )
        # 03/04/2020 needs another value to tell the month from the day.
        if found.count() == other.count() and not may_be_either:
            return None
    return found if found.count() >= max(_LEAST_DATED * text.count(), 1) else None


def as_years(dates: pl.Series) -> pl.Series:
    """1 July 2020 is about 2020.5."""
    return dates.dt.year() + (dates.dt.ordinal_day() - 1) / (
        dates.dt.is_leap_year().cast(pl.Int16) + 365
    )


def periods(text: pl.Series) -> Periods | None:
    """The values themselves if they are few dates, or else the finest periods that are few."""
    if (dates := as_dates(text)) is None:
        return None
    dated = pl.DataFrame({"text": text, "date": dates})
    date, year = pl.col("date"), pl.col("date").dt.year()
    options = [(date.dt.truncate(unit), date.dt.to_string(name)) for unit, name in _NAMES.items()]
    first, last = year.min().cast(pl.String), year.max().cast(pl.String)
    span = pl.when(first == last).then(first).otherwise(first + " to " + last)
    options += [(pl.date(year // n * n, 1, 1), span) for n in (2, 5, 10, 25, 50)]
    if text.filter(dates.is_not_null()).n_unique() == dates.drop_nulls().n_unique():
        options.insert(0, (date, pl.col("text")))
    start, name = next(
        (start, name)
        for start, name in options
        if dated.select(start.drop_nulls().n_unique()).item() <= _MOST_PERIODS
    )
    dated = dated.with_columns(start=start)
    dated = dated.with_columns(date="start") if name is not span else dated
    found = dated.drop_nulls().group_by("start").agg(name.first().alias("name")).sort("start")
    of_item = dated["start"].rank("dense").cast(pl.Int16) - 1
    return Periods(found["name"].to_list(), as_years(found["start"]).to_list(), of_item)
