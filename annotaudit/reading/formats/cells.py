"""Typed values as the text that a CSV file would hold."""

import json
import math
from enum import Enum
from typing import Any

import polars as pl

from annotaudit.reading.grid import RAW


def cell_text(value: Any) -> str | None:
    if isinstance(value, str):
        # Half of a surrogate pair, left by text that was cut, is valid JSON but not valid UTF-8.
        return (value if value.isascii() else value.encode(errors="replace").decode()) or None
    if hasattr(value, "tolist"):
        value = value.tolist()
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return None
    if isinstance(value, float) and value.is_integer() and abs(value) < 1e16:
        return str(int(value))
    if isinstance(value, Enum):
        return cell_text(value.value)
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    if isinstance(value, set | frozenset):
        value = sorted(value, key=str)
    if isinstance(value, list | tuple) and len(value) == 1:
        return cell_text(value[0])
    if isinstance(value, list | tuple | dict):
        return cell_text(json.dumps(value, ensure_ascii=False, default=str, skipkeys=True))
    return str(value)


def content_text(content: Any) -> str:
    """A message's text, which may come in parts."""
    parts = content if isinstance(content, list) else [{"text": content}]
    return "".join(part.get("text") or "" for part in parts)


def text_frame(frame: pl.DataFrame) -> pl.DataFrame:
    """Every column as text. A struct's fields become columns with dotted names."""
    columns: dict[str, pl.Series] = {}
    pending = frame.get_columns()[::-1]
    while pending:
        column = pending.pop()
        if isinstance(column.dtype, pl.Extension):
            pending.append(_stored(column))
        elif column.dtype == pl.Struct:
            fields = column.struct.unnest().get_columns()
            pending += [field.alias(f"{column.name}.{field.name}") for field in reversed(fields)]
        else:
            columns.setdefault(column.name, text_series(column))
    return pl.DataFrame(columns)


def _stored(column: pl.Series) -> pl.Series:
    """An Arrow extension type's values. Hugging Face keeps a column of mixed types as JSON."""
    values = column.ext.storage()
    if not isinstance(column.dtype, pl.Extension) or column.dtype.ext_name() != "arrow.json":
        return values
    return values.replace({cell: _from_json(cell) for cell in values.drop_nulls().unique()})


def _from_json(cell: str) -> str | None:
    try:
        return cell_text(json.loads(cell))
    except (ValueError, RecursionError):
        return cell


def text_series(column: pl.Series) -> pl.Series:
    kind = column.dtype
    if kind == pl.Boolean:
        return column.cast(pl.String).str.to_titlecase()
    if kind.is_float():
        return column.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    if kind == pl.Binary:  # images and audio
        return pl.Series(column.name, [None] * len(column), pl.String)
    if kind.is_nested() or kind in (pl.Object, pl.Duration):
        return pl.Series(column.name, [cell_text(value) for value in column.to_list()], pl.String)
    text = column.cast(pl.String)
    return text.cast(RAW) if kind in (pl.Categorical, pl.Enum) else text
