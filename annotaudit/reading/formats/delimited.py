"""CSV and TSV. polars reads regular files; Python's csv module reads the rest and names faults."""

import csv
import io
import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from statistics import mode
from typing import Any

import numpy as np
import polars as pl

from annotaudit.columns import Columns
from annotaudit.errors import AnnotauditError, listed
from annotaudit.reading import limits
from annotaudit.reading.formats import large
from annotaudit.reading.formats.file import File
from annotaudit.reading.grid import Grid, header_position, no_rows, text_grid

_SEPARATORS = "\t,;|"
_SEPARATOR_LINE = re.compile(r'"?sep=(.)"?[,;\t]*\r?\n', re.I)
_HEAD_BYTES = 1 << 20
_BATCH_ROWS = 100_000
_CHUNK_BYTES = 1 << 23


@dataclass(frozen=True)
class _Dialect:
    separator: str
    is_quoted: bool
    header: list[str]
    n_lines_above: int
    """Lines above the first row of data, the header's included."""
    rows: list[list[str]]
    """The first rows of data."""

    @property
    def schema(self) -> dict[str, type[pl.String]]:
        return {f"c{at}": pl.String for at in range(len(self.header))}

    @property
    def row_bytes(self) -> float:
        rows = self.rows or [self.header]
        return sum(len(",".join(row).encode()) + 1 for row in rows) / len(rows)

    @property
    def fit(self) -> tuple[float, int, int]:
        """How well the separator explains the file. Rows may all lack the header's last cells.

        csv.Sniffer finds no separator under a title or among ragged rows, nor CleverCSV in some
        Arabic text, so the csv module reads with each one and this picks the best.
        """
        lengths = [len(row) for row in self.rows if any(row)]
        width = len(self.header)
        usual = {width, mode(lengths or [width])}
        regular = sum(1 if n in usual else 0.6 for n in lengths if 1 < n <= width)
        share = round((regular + 1) / (len(lengths) + 1), 1) if width > 1 else 0
        return share, -self.n_lines_above, width


def read(file: File, batch_rows: int | None) -> Iterator[Grid]:
    # The module's default of 128 KB is below what a document or a long answer needs.
    csv.field_size_limit(max(csv.field_size_limit(), limits.MAX_CELL_BYTES))
    limits.check_gaps(file.name, file.path, b"\n")
    dialect = _sniff(file)
    limits.check_column_count(file.name, len(dialect.header))
    by_row = _read_by_row(file, dialect, batch_rows or _BATCH_ROWS)
    bodies: Iterable[Columns] = map(Columns, by_row)
    if batch_rows is None:
        is_large = _is_large(file, dialect)
        body = _read_at_once(file, dialect, is_large)
        if body is None:
            body = (
                _coded(file, dialect, by_row, is_large) if is_large else Columns(pl.concat(by_row))
            )
        bodies = [body]
    for body in bodies:
        _refuse_swallowed_rows(file, dialect, body)
        format = "TSV" if dialect.separator == "\t" else "CSV"
        yield text_grid(file.name, file.stem, format, dialect.header, body)


def _sniff(file: File) -> _Dialect:
    with file.path.open("rb") as source:
        head = source.read(_HEAD_BYTES) + source.readline()
    text = head.decode("utf-8-sig")
    if re.match(r"\s*<(!doctype|html|\?xml)|version https://git-lfs", text, re.I):
        what = "a Git LFS pointer" if text.startswith("version") else "a web page or XML"
        raise AnnotauditError(f"{file.name} is {what}, not a table. Download the data itself.")
    stated = _SEPARATOR_LINE.match(text)
    if stated and stated[1] != '"':
        text = "\n" + text[stated.end() :]
    separators = stated[1] if stated and stated[1] != '"' else _SEPARATORS
    dialects = [dialect for mark in separators if (dialect := _try_separator(text, mark))]
    if not dialects and len(head) > limits.MAX_CELL_BYTES:
        raise limits.cell_too_large(file.name, "a value in its first rows")
    if not dialects:
        raise no_rows(file.name)
    best = max(dialects, key=lambda dialect: dialect.fit)
    if best.header[0].startswith('{"'):
        raise AnnotauditError(f"{file.name} has text above its JSON. Delete those lines.")
    if len(best.header) == 1 and len(dialects) > 1:
        return next((dialect for dialect in dialects if dialect.separator == ","), best)
    return best


def _try_separator(text: str, separator: str) -> _Dialect | None:
    is_quoted = separator != "\t" or not _has_stray_quotes(text)
    reader = _reader(io.StringIO(text, newline=""), separator, is_quoted)
    try:
        numbered = [(row, reader.line_num) for row in islice(reader, large.HEAD_ROWS)]
    except csv.Error:
        return None
    rows = [row for row, _ in numbered]
    at = header_position(rows)
    if at is None:
        return None
    return _Dialect(separator, is_quoted, rows[at], numbered[at][1], rows[at + 1 :])


def _has_stray_quotes(text: str) -> bool:
    """Tab-separated files are often written with no quoting, so a quote is just a character."""
    lines = [line for line in text.split("\n") if line.strip()]
    if '"' not in text or len({line.count("\t") for line in lines}) > 1:
        return False
    opened = (cell for line in lines for cell in line.rstrip("\r").split("\t") if cell[:1] == '"')
    return any(len(cell) < 2 or cell[-1] != '"' or cell.count('"') % 2 for cell in opened)


def _reader(lines: Any, mark: str, is_quoted: bool, *, strict: bool = False) -> Any:
    quoting: Any = csv.QUOTE_MINIMAL if is_quoted else csv.QUOTE_NONE
    is_padded = mark != " "
    return csv.reader(
        lines, delimiter=mark, quoting=quoting, strict=strict, skipinitialspace=is_padded
    )


def _read_at_once(file: File, dialect: _Dialect, is_large: bool) -> Columns | None:
    """None when polars cannot be trusted with the file."""
    rows = [row for row in dialect.rows if row]
    is_ragged = any(len(row) != len(dialect.header) for row in rows)
    # polars keeps the quotes of a cell that has a space before it.
    padded = f"{dialect.separator} ".encode()
    is_padded = any(
        padded + quote + name.encode() in file.head(1 << 12)
        for name in dialect.header[1:2]
        for quote in (b"", b'"')
    )
    if not rows or is_ragged or is_padded or not dialect.separator.isascii():
        return None
    scan = pl.scan_csv(
        file.path,
        has_header=False,
        skip_lines=dialect.n_lines_above,
        separator=dialect.separator,
        quote_char='"' if dialect.is_quoted else None,
        schema=dialect.schema,
        glob=False,
    )
    # polars otherwise reads 250 MB ahead.
    os.environ.setdefault("POLARS_CSV_CHUNK_SIZE", str(_CHUNK_BYTES))
    try:
        is_small = file.path.stat().st_size <= _HEAD_BYTES * max(1, len(dialect.header) // 10)
        if is_small and not is_large:
            return Columns(scan.collect())
        # Texts that are held anyway need no small blocks.
        n_bytes = 8 * len(dialect.header) + dialect.row_bytes * is_large
        blocks = scan.collect_batches(chunk_size=large.part_rows(n_bytes))
        return _coded(file, dialect, blocks, is_large)
    except pl.exceptions.PolarsError:
        return None


def _is_large(file: File, dialect: _Dialect) -> bool:
    size = file.path.stat().st_size
    return bool(dialect.rows) and large.is_large(file, size / dialect.row_bytes, size)


def _coded(
    file: File, dialect: _Dialect, blocks: Iterable[pl.DataFrame], is_large: bool
) -> Columns:
    width = len(dialect.header)
    rows = [[cell or None for cell in (row + [""] * width)[:width]] for row in dialect.rows]
    head = pl.DataFrame(rows, dialect.schema, orient="row")
    return large.from_blocks(file, blocks, head, is_large=is_large)


def _read_by_row(file: File, dialect: _Dialect, batch_rows: int) -> Iterator[pl.DataFrame]:
    rows = _rows(file, dialect)
    batch = list(islice(rows, batch_rows))
    while True:
        frame = pl.DataFrame(batch, schema=dialect.schema, orient="row")
        yield frame.select(pl.all().replace("", None))
        if not (batch := list(islice(rows, batch_rows))):
            return


def _rows(file: File, dialect: _Dialect) -> Iterator[list[str]]:
    width, line = len(dialect.header), dialect.n_lines_above + 1
    taken: list[str] = []  # the current row's lines

    def lines() -> Iterator[str]:
        with file.path.open(encoding="utf-8-sig", newline="") as source:
            for text in islice(source, dialect.n_lines_above, None):
                taken.append(text)
                yield text
        if taken:
            raise _unclosed_quote(file, line)

    try:
        for row in _reader(lines(), dialect.separator, dialect.is_quoted):
            if len(row) > width and any(cell.strip() for cell in row[width:]):
                raise AnnotauditError(
                    f"{file.name}, line {line:,}: {len(row)} cells, but the header has "
                    f"{width}. Put double quotes around text with {dialect.separator!r} in it."
                )
            if len(taken) > 1:
                _check_quotes(file, dialect.separator, taken, line)
            yield row if len(row) == width else (row + [""] * width)[:width]
            line += len(taken)
            taken.clear()
    except csv.Error:
        raise limits.cell_too_large(file.name, f"a value on line {line:,}") from None


def _check_quotes(file: File, mark: str, lines: list[str], line: int) -> None:
    """A row may span lines, but not because a stray quote swallowed the rows after it."""
    padding = re.compile(f'" +(?={re.escape(mark)}|\r?$)')
    try:
        list(_reader([padding.sub('"', text) for text in lines], mark, True, strict=True))
    except csv.Error:
        raise _unclosed_quote(file, line) from None


def _refuse_swallowed_rows(file: File, dialect: _Dialect, body: Columns) -> None:
    """Two stray quotes make a valid cell of the rows between them, whose labels then show in it."""
    mark, width = dialect.separator, len(body.columns)
    if not dialect.is_quoted or width < 2 or (body.lazy and not file.has(b'"')):
        return

    def may_be_rows(cells: pl.Series) -> pl.Series:
        if "\n" not in cells.str.join("").item():  # one long search is faster than many
            return pl.Series([False])
        found = cells.str.contains("\n", literal=True).fill_null(False)
        text = cells.filter(found).str
        n_marks, n_lines = text.count_matches(mark, literal=True), text.count_matches(r"\n[^\r\n]")
        return found.scatter(found.arg_true(), n_marks >= n_lines * (width - 1))

    has_break = body.held.select(pl.col(pl.String).str.contains("\n", literal=True).any())
    names = {*body.lazy, *(own.name for own in has_break if own.item())}
    for at, name in enumerate(body.columns):
        if name not in names or not len(rows := body.column(name).where(may_be_rows)):
            continue
        suspects = body.gather(rows).cast(pl.String).fill_null("")
        head = body.gather(np.arange(min(body.height, 1000))).cast(pl.String)
        usual = [set(cells.drop_nulls()) for cells in head]
        for row in suspects.iter_rows():
            lines = [line.split(mark) for line in mark.join(row).splitlines() if line]
            if len(lines) < 2 or any(len(cells) < width for cells in lines):
                continue
            for other in set(range(width)) - {at}:
                # The text may hold separators, so later columns are counted from the right.
                inner = lines[1:] if other < at else lines[:-1]
                values = [cells[other if other < at else other - width] for cells in inner]
                if sum(value in usual[other] for value in values) > len(values) / 2:
                    raise AnnotauditError(
                        f"{file.name}: a stray double quote before {listed([lines[0][at][:30]])} "
                        f"makes one cell of {len(lines):,} rows. Put the whole cell in double "
                        'quotes, and write each quote inside it twice ("").'
                    )


def _unclosed_quote(file: File, line: int) -> AnnotauditError:
    return AnnotauditError(
        f"{file.name}, line {line:,}: a double quote is never closed, or the file is cut short. "
        'Put the whole cell in double quotes, and write each quote inside it twice ("").'
    )
