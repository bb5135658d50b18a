"""pandas and polars DataFrames."""

import sys
from typing import Any

import polars as pl

from annotaudit.reading.formats.cells import cell_text, text_frame, text_series
from annotaudit.reading.grid import RAW, Grid, text_grid


def is_dataframe(data: Any) -> bool:
    pandas = sys.modules.get("pandas")  # whoever has a pandas frame has imported pandas
    is_pandas = isinstance(data, getattr(pandas, "DataFrame", ()))  # another thread may be at it
    return is_pandas or isinstance(data, pl.DataFrame | pl.LazyFrame)


def read_dataframe(data: Any, name: str) -> Grid:
    if isinstance(data, pl.DataFrame | pl.LazyFrame):
        frame = text_frame(data.lazy().collect())
        return text_grid(name, name, "DataFrame", frame.columns, frame)
    columns = [*_index_columns(data), *data.items()]
    header = [
        "_".join(filter(None, map(str, key))) if isinstance(key, tuple) else str(key)
        for key, _ in columns
    ]
    frame = pl.DataFrame({f"c{at}": _from_pandas(values) for at, (_, values) in enumerate(columns)})
    return text_grid(name, name, "DataFrame", header, frame)


def _index_columns(data: Any) -> list[tuple[Any, Any]]:
    """The index, where it may hold ids: it has a name, or is made of text."""
    index = data.index
    if index.nlevels == 1 and index.name is None and index.dtype.kind == "O" and index.is_unique:
        index = index.rename("index")
    names = [name for name in index.names if name is not None and name not in data.columns]
    return [(name, index.get_level_values(name)) for name in names]


def _from_pandas(values: Any) -> pl.Series:
    """Without pyarrow, which polars' own conversion needs."""
    if type(values.dtype).__module__.startswith("numpy") and values.dtype.kind in "biuf":
        return text_series(pl.Series(values.to_numpy()))
    try:
        codes, distinct = values.factorize()
    except (TypeError, NotImplementedError):  # lists and dicts cannot be hashed
        cells = zip(values.tolist(), values.isna().tolist(), strict=True)
        return pl.Series([None if gap else cell_text(cell) for cell, gap in cells], dtype=pl.String)
    texts = pl.Series([*map(cell_text, distinct.tolist()), None], dtype=pl.String)
    return (texts.cast(RAW) if len(texts) < len(codes) / 2 else texts).gather(codes)
