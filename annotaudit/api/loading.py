"""Read the data together with any filled sheets and their designs."""

import logging
import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from annotaudit.checks.reference.circular import without_copied_reference
from annotaudit.labelling.sheet_columns import (
    DESIGN_SUFFIX,
    design_files_near,
    drop_merged_review,
    is_ours,
)
from annotaudit.reading.dataset import build_dataset
from annotaudit.reading.inputs import list_inputs, read_grids
from annotaudit.study.toml import StudySource, resolve_study
from annotaudit.table import Dataset


def load(
    data: Any,
    source: StudySource,
    options: Mapping[str, Any],
    *,
    keep_tables: bool = False,
    keep_labels: bool = False,
) -> Dataset:
    """Read everything, and tell the user what was guessed.

    With `keep_labels`, a rare label of the LLMs stays a class though no sheet has it yet.
    """
    study = resolve_study(source, options)
    given = list(data) if isinstance(data, list | tuple) else [data]
    designs = [Path(part) for part in given if _is_design(part)]
    inputs = list_inputs([part for part in given if not _is_design(part)])
    paths, read = [path for path in inputs if isinstance(path, Path)], read_grids(inputs)
    others = [sheet for sheet in read if not is_ours(sheet)]
    for sheet in others:
        drop_merged_review(sheet)
    # Most audits have neither a sheet nor a design, and should not pay for importing their code.
    if sheets := [sheet for sheet in read if is_ours(sheet)]:
        from annotaudit.labelling.filled.joining import join_sheets

        dataset = join_sheets(others, sheets, study, paths, designs, keep_labels)
    else:
        dataset = without_copied_reference(build_dataset(others, study, paths))
        if designs or design_files_near(paths):
            from annotaudit.labelling.filled.designs import find_designs, with_designs

            dataset = with_designs(dataset, {}, find_designs(dataset, (), designs))
    if isinstance(source, str | os.PathLike):
        dataset = replace(dataset, study_file=Path(source).expanduser())
    for note in dataset.notes:
        logging.getLogger("annotaudit").info(note)
    return dataset if keep_tables else replace(dataset, own_tables=())


def _is_design(part: Any) -> bool:
    return isinstance(part, str | os.PathLike) and os.fspath(part).endswith(DESIGN_SUFFIX)
