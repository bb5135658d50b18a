"""`annotaudit.export`."""

import logging
from collections.abc import Iterable, Mapping
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

import polars as pl

from annotaudit import progress
from annotaudit.api.loading import load
from annotaudit.api.outputs import named_folder, output_file, protect_inputs
from annotaudit.api.pipeline import Output
from annotaudit.errors import AnnotauditError, missing_extra
from annotaudit.exporting.long_table import long_table
from annotaudit.exporting.own_table import chosen_tables, tell_of_absent, with_own_columns
from annotaudit.exporting.rows import row_blocks, training_rows
from annotaudit.study.keywords import StudyKeywords, check_keywords
from annotaudit.study.toml import StudySource
from annotaudit.table import Dataset, OwnTable
from annotaudit.tabular import SUFFIXES, write_table

if TYPE_CHECKING:
    from annotaudit.exporting.hub_folder import HubFolder

_log = logging.getLogger("annotaudit")


def export(
    data: Any,
    study: StudySource = None,
    *,
    output: Output = None,
    long: bool = False,
    force_offsets: bool = False,
    keep_columns: bool = False,
    **options: Unpack[StudyKeywords],
) -> pl.DataFrame:
    """The labels to train on: people's first, then corrected ones, then the model's or the vote's.

    Parameters
    ----------
    data
        A path, a pandas or polars DataFrame, or a list of them, filled sheets included.
    study
        A `Study`, or the path of a ``study.toml``.
    output
        A .csv, .tsv, .jsonl, .json, .parquet or .xlsx file. Nothing is written without it.
        It replaces an earlier export only if nobody has changed that. With `keep_columns`, a
        folder gets a dataset's Parquet files and its card.
    long
        Give the label table as it was read instead, with a row per item, task and annotator.
    force_offsets
        Apply the offsets even though recovery was not verified.
    keep_columns
        Give your own table back instead, plus ``final_label`` and further columns that start
        alike; with several tasks, ``<task>_label`` and so on.
    **options
        Any key of `Study`, such as ``train_on`` or ``scores``. They win over `study`.

    Returns
    -------
    A polars DataFrame with a row per item and task: ``item``, ``task``, ``label``, ``source``,
    ``original_label``, ``needs_review``, ``review_reason``, ``confidence``,
    ``inclusion_probability`` and any ``text``.

    Examples
    --------
    >>> import polars as pl
    >>> data = pl.DataFrame({"gpt": ["No", "No", "Yes"], "ana": ["Yes", None, None]})
    >>> export(data, llm="gpt", human="ana", labels="Yes,No").select("label", "source").rows()
    [('Yes', 'human'), ('No', 'model'), ('Yes', 'model')]
    """
    check_keywords(export, options)
    return pl.concat(
        write_export(data, study, output, long, force_offsets, keep_columns, options, holds=True)
    )


def write_export(
    data: Any,
    study: StudySource,
    output: Output,
    long: bool,
    force_offsets: bool,
    keep_columns: bool,
    options: Mapping[str, Any],
    *,
    holds: bool,
) -> list[pl.DataFrame]:
    """The rows pass through a block at a time, and are given back only with `holds`."""
    if long and (force_offsets or keep_columns):
        flag = "--force-offsets" if force_offsets else "--keep-columns"
        raise AnnotauditError(f"--long writes the labels as they were read. Drop {flag}.")
    top = named_folder(output) if keep_columns else None
    path = top or output_file(output, SUFFIXES)
    dataset = load(data, study, options, keep_tables=keep_columns)
    tables = chosen_tables(dataset) if keep_columns else []
    folder = _hub_folder(top, dataset, tables, data) if top else None
    guard = partial(protect_inputs, [path] if path and not folder else [], dataset)
    guard()
    if long and any(task.reviews for task in dataset.tasks):
        _log.info("The reviewed labels are left out: in this table they would pass for a sample.")
    with progress.shown():
        progress.step("Choosing the labels")
        rows = [] if long else training_rows(dataset, path, force_offsets)
        blocks: Iterable[pl.DataFrame] = long_table(dataset) if long else row_blocks(rows)
        if folder:
            progress.step("Writing")
            folder.write(rows)
        if tables:
            tell_of_absent(dataset, tables)
            blocks = with_own_columns(rows, dataset, tables, data)
        held = [*blocks] if holds else []
        if path and not folder:
            n_items = sum(task.n_items for task in dataset.tasks)
            progress.step("Writing", None if long or tables else n_items)
            _log.info(f"Wrote {write_table(held or blocks, path, guard):,} rows to {path}.")
    return held


def _hub_folder(path: Path, dataset: Dataset, tables: list[OwnTable], data: Any) -> "HubFolder":
    if not all(map(find_spec, ("pyarrow", "yaml"))):
        raise missing_extra("hub", "Exporting a folder")
    from annotaudit.exporting.hub_folder import HubFolder

    return HubFolder(path, dataset, tables, data if isinstance(data, list | tuple) else [data])
