"""One round of `--until-pass`, for `sample` and for the first of `label`."""

import logging
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from annotaudit.candidates import FINAL
from annotaudit.checks.assessment import assess
from annotaudit.checks.candidates.contexts import context_notes
from annotaudit.errors import AnnotauditError
from annotaudit.labelling.blank_sheet import BlankSheet
from annotaudit.labelling.sample_sheet import contexts_to_draw_on
from annotaudit.labelling.sheet_columns import DESIGN_SUFFIX
from annotaudit.labelling.until_pass.sheet import (
    Planned,
    advice,
    n_still_needed,
    noting_rounds,
    round_sheet,
    why_stuck,
)
from annotaudit.phrases import count
from annotaudit.schema.design import Design
from annotaudit.table import Dataset

_log = logging.getLogger("annotaudit")


def judging_final(options: Mapping[str, Any]) -> dict[str, Any]:
    if options.get("train_on") not in (None, FINAL, (FINAL,), [FINAL]):
        raise AnnotauditError(
            "--until-pass picks the best labels itself, and judges the final dataset. Drop "
            "--train-on. To use one LLM alone, name only that with --llm."
        )
    return {**options, "train_on": FINAL}


def draw_round(
    dataset: Dataset, path: Path, shown: Sequence[str], double: float, *, may_repeat: bool
) -> tuple[BlankSheet, Design] | None:
    """None once the final dataset passes."""
    contexts, planned = contexts_to_draw_on(dataset, path, is_review=False), list[Planned]()
    for note in context_notes(contexts):
        _log.info(note)
    assess(contexts, dataset.findings, [noting_rounds(planned, may_repeat=may_repeat)])
    if not planned:
        _log.info("The final dataset passes, so there is nothing more to label.")
        return None
    if reason := why_stuck(planned):
        raise AnnotauditError(reason)
    sheet, design = round_sheet(contexts, planned, double, shown)
    if blank := dataset.blank_rounds.get(design.id):
        raise AnnotauditError(f"{blank} is this round's sheet, and still blank. Have it filled.")
    assert design.goal is not None
    kinds, n_needed = {one.round.kind for one in planned}, n_still_needed(planned)
    about = f"Round {design.goal.number} has {count(sheet.rows.height, 'item')}."
    if kinds == {"skipped"}:
        about += " People skipped them or were tied, and a pass counts each as an error."
    elif "sample" not in kinds:
        about += f" A pass should take about {count(n_needed, 'more label')}, these included."
        about += f" {advice(planned)}"
    _log.info(f"{about.rstrip()} Keep every sheet, and each {DESIGN_SUFFIX} file.")
    return sheet, design
