"""A grid: one input as a table of text, whatever its format."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Literal

import numpy as np
import polars as pl

from annotaudit.columns import Column, Columns
from annotaudit.columns.cells import possible_texts
from annotaudit.errors import AnnotauditError
from annotaudit.reading import limits
from annotaudit.spelling import as_number, fold, name_key, tidy_name
from annotaudit.stats.arrays import Ints
from annotaudit.study import Study

Role = Literal["llm", "human", "gold"]

# Answers share one dictionary, so that each distinct answer is parsed once for all annotators.
RAW = pl.Categorical(pl.Categories("annotaudit"))
# A quarter of the room, for a large table's columns of labels.
FEW = pl.Categorical(pl.Categories("annotaudit, few", physical=pl.UInt8))

# A tool's export becomes one row per answer, with these columns beside the user's own.
ANNOTATOR = "__annotator__"
ROLE = "__role__"
QUESTION = "__question__"
ANSWER = "__answer__"
STATUS = "__status__"  # a status code where the format states one, else 0
COUNTER = "__counter__"  # the tool's own number for the item
TOKENS = "__tokens__"  # the reply's tokens, each with the likeliest ones in its place
INTERNAL = (ANNOTATOR, ROLE, QUESTION, ANSWER, STATUS, COUNTER, TOKENS)
_MOST_ROWS_ABOVE = 30

SparseColumns = dict[str, dict[int, str | None]]
"""By column, its few filled cells by row."""


@dataclass(eq=False)
class Grid:
    name: str
    """For messages: the path, or which DataFrame."""
    stem: str
    format: str
    cells: Columns
    own_id: str | None = None
    """The column that the format keeps the user's id in."""
    path: str | None = None
    """The file as the user gave it, for commands. `name` may be of a part of it."""
    split: str | None = None
    """By the file's name, where it is one of a dataset's several."""
    n_empty: int = 0
    blank_rows: list[int] = field(default_factory=list)
    """Where the file had the empty rows."""
    n_superseded: int = 0
    """Answers that the same person later replaced."""
    n_prefilled: int = 0
    """People's answers that started from a model's suggestion."""
    had_keys: bool = False
    """Whether API keys were taken out of its cells."""
    repeated_columns: set[str] = field(default_factory=set)
    notes: list[str] = field(default_factory=list)
    sparse: SparseColumns = field(default_factory=dict)
    """Keys of JSON records that are too many and too rare to be columns unless they are named."""
    settle: "Callable[[Study], Grid] | None" = None
    """For a table that could be read in several ways: the grid that the options ask for."""

    @property
    def frame(self) -> pl.DataFrame:
        """All of it, read into memory."""
        return self.cells.whole()

    @frame.setter
    def frame(self, frame: pl.DataFrame) -> None:
        self.cells = Columns(frame)

    @property
    def height(self) -> int:
        return self.cells.height

    @property
    def is_export(self) -> bool:
        return ANNOTATOR in self.cells

    @property
    def columns(self) -> list[str]:
        """The user's own columns."""
        return [column for column in self.cells.columns if column not in INTERNAL]

    def text(self, column: str) -> pl.Series:
        return self.cells[column].cast(pl.String)

    def lazy_text(self, column: str) -> Column:
        return self.cells.column(column).as_text()

    def sample(self, column: str, size: int = 1000) -> list[str]:
        """Filled cells from all over a column."""
        filled = self.cells.column(column).spread()
        spread = filled.gather_every(max(1, len(filled) // size)).cast(pl.String)
        return [cell for cell in spread.to_list() if cell.strip()]

    def add(self, *columns: pl.Series) -> None:
        self.cells = self.cells.with_columns(map(Column.of, columns))

    def respell(self, names: Iterable[str]) -> None:
        """Give a format's own columns the spelling that the format has for them."""
        self.frame = self.frame.rename({own: name for name in names if (own := self.find(name))})

    def find(self, name: str) -> str | None:
        """The column that the user means, whatever its case and spacing."""
        if name in self.cells:
            return name
        key = name_key(name)
        matches = [column for column in self.columns if name_key(column) == key]
        return min(matches, default=None)


def text_grid(
    name: str,
    stem: str,
    format: str,
    header: Sequence[str | None],
    body: pl.DataFrame | Columns,
    sparse: SparseColumns | None = None,
) -> Grid:
    """A grid from a header and rows of text: names tidied, empty rows counted and removed."""
    limits.check_column_count(name, len(header))
    names: dict[str, None] = {}
    repeated = set()
    for position, cell in enumerate(header, 1):
        column = tidy_name(cell or "") or f"column {position}"
        if column in names:
            repeated.add(column)
        while column in names or column in INTERNAL:
            column = f"{column} ({position})"
        names[column] = None
    cells = (body if isinstance(body, Columns) else Columns(body)).renamed([*names])
    check_cell_sizes(name, cells.held)
    cells = cells.with_columns(
        one.map(partial(_checked, name, one.name)) for one in cells.lazy.values()
    )
    blank = [] if sparse else _empty_rows(cells, header).tolist()
    if blank:
        cells = cells.at(np.delete(np.arange(cells.height, dtype=np.int32), blank))
    grid = Grid(name, stem, format, cells, n_empty=len(blank), repeated_columns=repeated)
    grid.sparse, grid.blank_rows = sparse or {}, blank
    if format in ("CSV", "TSV", "Excel") and _ends_in_totals(cells):
        grid.cells = cells.at(np.arange(cells.height - 1, dtype=np.int32))
        grid.n_empty += 1
        grid.notes.append(f"{name}: the last row holds totals, and was left out.")
    return grid


def filled_in(frame: pl.DataFrame, sparse: SparseColumns, names: Sequence[str]) -> pl.DataFrame:
    """The frame with these columns, which are taken out of `sparse`."""
    columns = []
    for name in names:
        cells = sparse.pop(name)
        rows = np.full(frame.height, len(cells))
        rows[list(cells)] = range(len(cells))
        column = pl.Series(name, [*cells.values(), None], RAW).gather(rows)
        columns.append(frame[name].fill_null(column.cast(pl.String)) if name in frame else column)
    return frame.with_columns(columns)


def check_cell_sizes(name: str, frame: pl.DataFrame) -> None:
    longest = frame.select(pl.col(pl.String).str.len_bytes().max())
    suspects = {own.name for own in longest if (own.item() or 0) > limits.MAX_CELL_BYTES}
    for cells in frame:
        if cells.name in suspects or (is_coded(cells) and _is_too_long(possible_texts(cells))):
            _checked(name, cells.name, cells.cast(pl.String))


def _checked(name: str, column: str, cells: pl.Series) -> pl.Series:
    if _is_too_long(cells):
        raise limits.cell_too_large(name, f"a value of column '{column}'")
    return cells


def _is_too_long(cells: pl.Series) -> bool:
    return bool((cells.str.len_bytes() > limits.MAX_CELL_BYTES).any())


def is_coded(cells: pl.Series | Column) -> bool:
    return cells.dtype in (RAW, FEW)


def file_names(grids: Iterable[Grid]) -> str:
    """The inputs' names for a message, uncut."""
    names = list(dict.fromkeys(grid.name for grid in grids))
    return ", ".join(names[:3]) + (f" and {len(names) - 3:,} more" if len(names) > 3 else "")


def no_rows(name: str) -> AnnotauditError:
    return AnnotauditError(f"{name} is empty: it has no rows of data. Check how it was saved.")


def _ends_in_totals(cells: Columns) -> bool:
    if cells.height < 2 or len(cells.columns) < 2:
        return False
    first, *others = (cell or "" for cell in cells.gather(np.array([cells.height - 1])).row(0))
    is_titled = fold(first).rstrip(":") in ("total", "totals", "grand total")
    return is_titled and all(not cell.strip() or as_number(cell) is not None for cell in others)


def _empty_rows(body: Columns, header: Sequence[str | None]) -> Ints:
    """Blank rows, and the header again where files were pasted together."""
    if not body.columns:
        return np.zeros(0, np.intp)
    titles = {name: (title or "").strip() for name, title in zip(body.columns, header, strict=True)}

    def is_suspect(cells: pl.Series) -> pl.Series:
        text = pl.first().cast(pl.String).fill_null("")
        is_odd = (text < "!") | (text >= "\x7f") | (text == titles[cells.name])
        return cells.to_frame().select(is_odd).to_series()

    # A look at one cell rules out nearly every row.
    filled = (one.name for one in body.held if not one.has_nulls())
    first = body.column(next(filled, body.columns[0]) if body.lazy else body.columns[0])
    if is_coded(first) and not (
        first.whole().has_nulls() or is_suspect(possible_texts(first.whole())).any()
    ):
        return np.zeros(0, np.intp)
    rows = first.where(is_suspect)
    is_blank, is_header = np.ones(len(rows), bool), np.full(len(rows), len(titles) > 1)
    for column in sorted(body, key=lambda one: one.held is None) if len(rows) else ():
        texts = column.gather(rows).cast(pl.String).str.strip_chars().fill_null("")
        is_blank &= (texts == "").to_numpy()
        is_header &= (texts == titles[column.name]).to_numpy()
        kept = is_blank | is_header
        rows, is_blank, is_header = rows[kept], is_blank[kept], is_header[kept]
    return rows


def header_position(rows: Sequence[Sequence[str | None]]) -> int | None:
    """The first row that names the columns which the table's rows usually fill."""
    filled = [{at for at, cell in enumerate(row) if cell and cell.strip()} for row in rows]
    used = [at for at, columns in enumerate(filled) if columns]
    if not used:
        return None
    counts = Counter(column for columns in filled for column in columns)
    usual = {column for column, count in counts.items() if count >= max(2, 0.3 * len(used))}
    candidates = used[:_MOST_ROWS_ABOVE]
    widest = max(len(filled[at]) for at in candidates)
    for at in candidates:
        unnamed = usual - filled[at]
        # pandas leaves its index unnamed, and people leave a column of notes so.
        names_usual = unnamed <= {min(counts)} or (len(unnamed) == 1 and len(filled[at]) > 2)
        is_comment = (rows[at][0] or "").startswith("# ") and len(filled[at]) != widest
        is_wide = len(filled[at]) >= max(min(2, len(usual)), widest / 2)
        if names_usual and is_wide and not is_comment:
            return at
    return max(candidates, key=lambda at: (len(filled[at]), -at))
