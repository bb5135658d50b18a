"""`annotaudit.export`."""

import logging
from functools import partial
from typing import Any, Unpack

import polars as pl

from annotaudit.api.loading import load
from annotaudit.api.outputs import output_file, protect_inputs
from annotaudit.api.pipeline import Output
from annotaudit.errors import AnnotauditError
from annotaudit.exporting.long_table import long_table
from annotaudit.exporting.own_table import chosen_tables, with_own_columns
from annotaudit.exporting.rows import training_rows
from annotaudit.study.keywords import StudyKeywords, check_keywords
from annotaudit.study.toml import StudySource
from annotaudit.tabular import SUFFIXES, write_table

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
        It replaces an earlier export only if nobody has changed that.
    long
        Give the label table as it was read instead, with a row per item, task and annotator.
    force_offsets
        Apply the offsets even though recovery was not verified.
    keep_columns
        Give your own table back instead, plus ``final_label``, ``final_source`` and
        ``final_confidence``; with several tasks, ``<task>_label`` and so on.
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
    if long and (force_offsets or keep_columns):
        flag = "--force-offsets" if force_offsets else "--keep-columns"
        raise AnnotauditError(f"--long writes the labels as they were read. Drop {flag}.")
    path = output_file(output, SUFFIXES)
    dataset = load(data, study, options, keep_tables=keep_columns)
    tables = chosen_tables(dataset) if keep_columns else []
    guard = partial(protect_inputs, [path] if path else [], dataset)
    guard()
    if long and any(task.reviews for task in dataset.tasks):
        _log.info("The reviewed labels are left out: in this table they would pass for a sample.")
    rows = long_table(dataset) if long else training_rows(dataset, path, force_offsets)
    if tables:
        rows = with_own_columns(rows, dataset, tables, data)
    if path:
        write_table(rows, path, guard)
        _log.info(f"Wrote {rows.height:,} rows to {path}.")
    return rows
