"""Write a table in the format that its file name asks for, so that text stays text."""

import json
import logging
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from io import BytesIO
from itertools import chain
from pathlib import Path
from typing import IO, Any, Literal

import polars as pl

from annotaudit import progress
from annotaudit.errors import AnnotauditError, listed
from annotaudit.files import with_receipt

SUFFIXES = (".csv", ".tsv", ".jsonl", ".json", ".parquet", ".xlsx")
KEPT_COLUMNS = (
    "label",
    "source",
    "confidence",
    "changed",
    "needs_review",
    "review_reason",
    "inclusion_probability",
)
"""What --keep-columns adds, each after a prefix."""
LONG_COLUMNS = ("item", "task", "annotator", "role", "label", "status", "raw")

# Apostrophes are part of the pattern, so that removing one always gives the original back.
_LIKE_A_FORMULA = r"^'*(\s*[=+@-]|[\t\r])"
_HARMLESS = r"^([+-]|[+-]([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?)$"

_log = logging.getLogger("annotaudit")
_MOST_ROWS = 1_048_575
_LONGEST_CELL = 32_767
_LONGEST_INLINE_LIST = 255
_WIDEST_COLUMN = 80


def export_layout(columns: Collection[str]) -> Literal["labels", "long", "extended"] | None:
    """Which of `export`'s tables has these columns: the usual, --long's or --keep-columns'."""
    names = set(columns)
    if {"task", "label", "source", "original_label"} <= names:
        return "labels"
    if names.issuperset(LONG_COLUMNS):
        return "long"
    added = (name.removesuffix("confidence") for name in names if name.endswith("_confidence"))
    return "extended" if any({f"{one}label", f"{one}source"} <= names for one in added) else None


def write_table(blocks: Iterable[pl.DataFrame], path: Path, guard: Callable[[], None]) -> int:
    """There is at least one block. Returns the number of rows."""
    suffix, n_rows, n_guarded = path.suffix.lower(), 0, 0

    def counted() -> Iterator[pl.DataFrame]:
        nonlocal n_rows, n_guarded
        for rows in blocks:
            if suffix != ".parquet":
                _refuse_bytes(rows, path)
            if suffix in (".csv", ".tsv", ".xlsx"):
                rows = rows.with_columns(map(_as_json, rows.select(pl.selectors.nested())))
            if suffix in (".csv", ".tsv"):
                rows, n_own = guard_formulas(rows)
                n_guarded += n_own
            n_rows += rows.height
            progress.advance(rows.height)
            yield rows

    with with_receipt(path, guard) as temporary, temporary.open("wb") as file:
        _write(counted(), suffix, file)
    if n_guarded:
        _log.info(
            f"{n_guarded:,} cells of {path} start with =, +, - or @, so each got a leading ' that "
            "keeps a spreadsheet from running it. To train on the exact text, export to .jsonl or "
            ".parquet."
        )
    return n_rows


def _refuse_bytes(rows: pl.DataFrame, path: Path) -> None:
    def has_bytes(kind: Any) -> bool:
        inner = [one.dtype for one in kind.fields] if isinstance(kind, pl.Struct) else []
        return kind == pl.Binary or any(
            map(has_bytes, [kind.inner] if hasattr(kind, "inner") else inner)
        )

    if names := [name for name, kind in rows.schema.items() if has_bytes(kind)]:
        raise AnnotauditError(
            f"{path} cannot hold the bytes in {listed(names)}, such as images or sound. "
            "Name a .parquet file with -o."
        )


def _write(blocks: Iterator[pl.DataFrame], suffix: str, file: IO[bytes]) -> None:
    if suffix == ".xlsx":
        # Built in memory, since its writer gives a full disk an error of its own.
        write_workbook(pl.concat(blocks), content := BytesIO())
        file.write(content.getbuffer())
    elif suffix == ".parquet":
        _write_parquet(next(blocks), blocks, file)
    elif suffix == ".json":
        file.write(b"[")
        for at, rows in enumerate(rows for rows in blocks if rows.height):
            file.write(b"," * bool(at) + rows.write_json()[1:-1].encode())
        file.write(b"]")
    else:
        for at, rows in enumerate(blocks):
            if suffix == ".jsonl":
                rows.write_ndjson(file)
            else:
                rows.write_csv(file, include_header=not at, separator=",\t"[suffix == ".tsv"])


def _write_parquet(first: pl.DataFrame, others: Iterator[pl.DataFrame], file: IO[bytes]) -> None:
    from polars.io.plugins import register_io_source

    source = register_io_source(lambda *_: chain([first], others), schema=first.schema)
    try:
        source.sink_parquet(file)
    except pl.exceptions.ComputeError as error:  # as it reports a full disk
        raise OSError(str(error)) from None


def _as_json(column: pl.Series) -> pl.Series:
    cells = (c and json.dumps(c, ensure_ascii=False, default=str) for c in column.to_list())
    return pl.Series(column.name, [cell or None for cell in cells], pl.String)


def guard_formulas(rows: pl.DataFrame) -> tuple[pl.DataFrame, int]:
    """Put an apostrophe before each cell that a spreadsheet would run, and count those cells."""
    columns, n_guarded = [], 0
    for column, name in zip(rows, _guarded(pl.Series(rows.columns))[0], strict=True):
        if isinstance(column.dtype, pl.String | pl.Categorical | pl.Enum):
            column, n = _guarded(column.cast(pl.String))
            n_guarded += n
        columns.append(column.alias(name))
    return pl.DataFrame(columns), n_guarded


def unguarded(cells: pl.Series) -> pl.Series:
    return cells.str.replace(r"^'('*(\s*[=+@-]|[\t\r]))", "${1}")


def _guarded(cells: pl.Series) -> tuple[pl.Series, int]:
    risky = cells.str.contains(_LIKE_A_FORMULA).fill_null(False)
    if not risky.any():
        return cells, 0
    risky &= ~cells.str.contains(_HARMLESS).fill_null(False)
    return ("'" + cells).zip_with(risky, cells), int(risky.sum())


def write_workbook(
    rows: pl.DataFrame, file: IO[bytes], choices: Mapping[str, Sequence[str]] | None = None
) -> None:
    """`choices` gives columns a drop-down list."""
    import xlsxwriter

    if rows.height > _MOST_ROWS:
        raise AnnotauditError(
            f"A workbook holds {_MOST_ROWS:,} rows, and there are {rows.height:,}. "
            "Choose another format with -o."
        )
    lengths = [int(c.cast(pl.String).str.len_chars().max() or 0) for c in rows]  # type: ignore[arg-type]
    for name, length in zip(rows.columns, lengths, strict=True):
        if length > _LONGEST_CELL:
            raise AnnotauditError(
                f"A workbook's cell holds {_LONGEST_CELL:,} characters, and one in '{name}' has "
                f"{length:,}. Choose another format with -o."
            )
    with xlsxwriter.Workbook(file, {"in_memory": True}) as book:
        sheet = book.add_worksheet("items")
        sheet.add_write_handler(str, type(sheet).write_string)  # never as a formula or a link
        # The text format also keeps what people type, such as 01, from becoming a number.
        text = book.add_format({"num_format": "@", "text_wrap": True, "valign": "top"})
        heading = book.add_format({"bold": True})
        sheet.freeze_panes(1, 0)
        for at, (column, length) in enumerate(zip(rows, lengths, strict=True)):
            width = min(max(length, len(column.name), 12) + 2, _WIDEST_COLUMN)
            sheet.set_column(at, at, width, text)
            sheet.write_string(0, at, column.name, heading)
            sheet.write_column(1, at, column)
            if labels := (choices or {}).get(column.name):
                rule = {"validate": "list", "error_type": "warning"}
                sheet.data_validation(1, at, rows.height, at, rule | _source(book, labels))


def _source(book: Any, labels: Sequence[str]) -> dict[str, Any]:
    """A list that cannot be written in place goes on a hidden worksheet."""
    is_simple = not any(char in label for label in labels for char in ',"=+@-')
    if is_simple and len(",".join(labels)) <= _LONGEST_INLINE_LIST:
        return {"source": list(labels)}
    sheet = book.add_worksheet(f"choices{len(book.worksheets())}")
    sheet.hide()
    for row, label in enumerate(labels):
        sheet.write_string(row, 0, label)
    return {"source": f"={sheet.name}!$A$1:$A${len(labels)}"}
