"""A column that is read in parts gives what polars gives for the whole of it."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from annotaudit.columns import Column, Part, stacked
from annotaudit.columns.cells import possible_texts

CELLS = st.lists(st.none() | st.text("abé ", max_size=14), min_size=1, max_size=60)


def in_parts(cells, size, reads=None):
    def part(own):
        return Part(len(own), lambda: (reads is None or reads.append(1), own.clone())[1])

    whole = pl.Series("c", cells, pl.String)
    parts = [part(whole[at : at + size]) for at in range(0, len(cells), size)]
    return Column("c", pl.String(), parts)


def listed(column):
    return [cell for block in column.blocks() for cell in block]


@given(CELLS, st.integers(1, 9), st.data())
def test_rows_are_fetched_filtered_and_filled_as_from_a_list(cells, size, data):
    column, n = in_parts(cells, size), len(cells)
    for _ in range(2):  # the second time, some are remembered
        rows = data.draw(st.lists(st.integers(0, n - 1), max_size=20))
        assert column.gather(rows).to_list() == [cells[row] for row in rows]
    start, end = sorted(data.draw(st.tuples(st.integers(0, n), st.integers(0, n + 3))))
    assert column.slice(start, end).to_list() == cells[start:end]
    kept = np.array(data.draw(st.lists(st.booleans(), min_size=n, max_size=n)))
    assert listed(column.filter(kept)) == [cells[row] for row in np.flatnonzero(kept)]
    assert column.where(pl.Series.is_null).tolist() == [at for at in range(n) if cells[at] is None]
    other = in_parts([str(row) for row in range(n)], size + 1)
    filled = [str(row) if cell is None else cell for row, cell in enumerate(cells)]
    assert listed(column.filled_from(other)) == filled
    assert listed(stacked([column, Column.of(other.whole())]))[:n] == cells
    assert column.equals(in_parts(cells, size + 2)) and not column.equals(other)
    rows = data.draw(st.lists(st.integers(-1, n - 1), min_size=1, max_size=20))
    assert listed(column.at(np.array(rows))) == [None if row < 0 else cells[row] for row in rows]


@given(CELLS, st.integers(1, 5))
def test_sorting_a_range_at_a_time_gives_the_stable_order(cells, size):
    keys = [cell or "" for cell in cells]
    expected = sorted(range(len(keys)), key=lambda row: keys[row].encode())
    assert in_parts(cells, size).filled.order.tolist() == expected
    assert Column.of(pl.Series(keys)).order.tolist() == expected


def test_only_the_parts_with_wanted_rows_are_read_and_only_once():
    column = in_parts(list(map(str, range(100))), 10, reads := [])
    assert column.gather([95, 3, 4]).to_list() == ["95", "3", "4"] and len(reads) == 2
    assert (column[4], column.alias("other")[95], len(reads)) == ("4", "95", 2)


def test_shuffled_rows_do_not_read_every_part_for_each_block(as_large):
    as_large(0)
    column = in_parts(list(map(str, range(3000))), 30, reads := [])
    rows = np.random.default_rng(0).permutation(3000)
    assert listed(column.at(rows)) == list(map(str, rows)) and len(reads) == 100


@pytest.mark.parametrize("cells", [[None], ["b"], ["c", None, "a"], list(map(str, range(2000)))])
def test_the_possible_texts_of_codes_include_the_actual_ones(cells):
    coded = pl.Series(["a", "b", *cells], dtype=pl.Categorical)[2:]
    assert {*cells} - {None} <= {*possible_texts(coded)}
