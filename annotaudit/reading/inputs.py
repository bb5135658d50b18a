"""Paths, globs, folders and DataFrames, opened as grids."""

import glob
import logging
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from annotaudit import progress
from annotaudit.errors import AnnotauditError, did_you_mean, listed
from annotaudit.reading.formats import read_file
from annotaudit.reading.formats.archives import is_data_name
from annotaudit.reading.formats.dataframe import is_dataframe, read_dataframe
from annotaudit.reading.formats.providers.batch import name_failed_requests
from annotaudit.reading.formats.spill import Spill
from annotaudit.reading.grid import Grid, no_rows
from annotaudit.reading.own_outputs import is_derived, is_in_a_report, is_only_a_report

Data = Any
"""A path, glob, folder, pandas or polars DataFrame, or a list of those."""


def list_inputs(data: Data) -> list[Any]:
    """Each file (once) and each DataFrame."""
    inputs: dict[object, Any] = {}
    parts = data if isinstance(data, list | tuple) else [data]
    for part in parts:
        if is_dataframe(part):
            inputs[id(part)] = part
        elif isinstance(part, str | os.PathLike):
            if len(parts) > 1 and is_only_a_report(Path(part)):  # as a shell's * lists it
                continue
            for path in _expand(os.fspath(part)):
                _check_name(path)
                inputs.setdefault(path.resolve(), path)
        else:
            raise AnnotauditError(
                f"Cannot read data of type {type(part).__name__}. "
                "Pass a path, a pandas or polars DataFrame, or a list of those."
            )
    if len(inputs) > 1:  # Bedrock writes its counts beside its results
        inputs = {k: v for k, v in inputs.items() if getattr(k, "name", "") != "manifest.json.out"}
    if not inputs:
        raise AnnotauditError("No data was given. Pass at least one file or DataFrame.")
    return list(inputs.values())


def iter_grids(inputs: list[Any], batch_rows: int | None = None) -> Iterator[Grid]:
    """With `batch_rows`, a file that can be streamed comes as several grids of that many rows."""
    sizes = [1, *(os.path.getsize(one) for one in inputs if _is_a_file(one))]  # noqa: PTH202
    n_alike, spill = 0 if batch_rows else sum(sizes) / max(sizes), Spill()
    for number, part in enumerate(inputs, 1):
        if isinstance(part, Path):
            if not batch_rows:
                progress.step(
                    f"Reading {part.name}", len(inputs) if inputs[1:] else None, number - 1
                )
            yield from read_file(part, batch_rows, n_alike, spill)
        else:
            yield read_dataframe(part, dataframe_name(number, inputs))


def _is_a_file(part: Any) -> bool:
    return isinstance(part, Path) and os.path.isfile(part)  # noqa: PTH113 - never raises


def dataframe_name(number: int, inputs: list[Any]) -> str:
    return f"DataFrame {number}" if len(inputs) > 1 else "The DataFrame"


@progress.shown()
def read_grids(inputs: list[Any]) -> list[Grid]:
    grids = list(iter_grids(inputs))
    for grid in grids:
        # An empty shard is harmless. Any other empty file was meant to hold something.
        alike = (one for one in grids if one.height and one.cells.columns == grid.cells.columns)
        if not grid.height and (grid.is_export or not any(alike)):
            raise no_rows(grid.name)
    name_failed_requests(grids)
    return [grid for grid in grids if grid.height]


def _expand(name: str) -> list[Path]:
    try:
        path = Path(os.path.expanduser(name))  # noqa: PTH111 - leaves an unknown ~user as it is
        if name and path.is_dir():
            return _files_in(path)
        if name and path.exists():
            return [path]
        matches = sorted(map(Path, glob.glob(str(path), recursive=True)))  # noqa: PTH207
        files = [match for match in matches if match.is_file() and not is_in_a_report(match)]
        files = _without_derived(files)
        if name and (matches := files or [m for m in matches if m.is_dir()]):
            return [file for match in matches for file in _expand(str(match))]
        neighbours = [file.name for file in path.parent.iterdir()] if path.parent.is_dir() else []
    except (OSError, ValueError) as error:
        raise AnnotauditError(f"Cannot read {name[:200]}: {error}. Check the path.") from None
    if "://" in name:
        raise AnnotauditError(f"{name} is an address, not a file. Download it and pass the file.")
    if any(char in name for char in "*?"):
        raise AnnotauditError(f"No file matches {name}. Check the pattern and the folder.")
    hint = did_you_mean(path.name, neighbours) or " Check the path."
    raise AnnotauditError(f"The file {name} does not exist.{hint}")


def _check_name(path: Path) -> None:
    shown = str(path).encode(errors="replace").decode()
    if shown != str(path):
        raise AnnotauditError(f"The name of {shown} is not valid Unicode. Rename the file.")


def _files_in(folder: Path) -> list[Path]:
    files = [
        file
        for file in sorted(folder.rglob("*"))
        if is_data_name(file.relative_to(folder)) and file.is_file() and not is_in_a_report(file)
    ]
    if not files:
        raise AnnotauditError(
            f"The folder {folder} holds no CSV, TSV, JSON, Parquet or Excel file. "
            "Name the files themselves if they have other suffixes."
        )
    return _without_derived(files)


def _without_derived(files: list[Path]) -> list[Path]:
    """What was made from the data is not more data, unless there is nothing else."""
    derived = [file for file in files if len(files) > 1 and is_derived(file)]
    if len(derived) in (0, len(files)):
        return files
    logging.getLogger("annotaudit").info(
        f"Left out {listed(derived, 5)}, which annotaudit wrote. To use a score file, pass it with "
        "--scores; to read another, name it."
    )
    return [file for file in files if file not in derived]
