"""`annotaudit.sample`."""

import logging
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from numbers import Integral, Real
from pathlib import Path
from typing import Any, Unpack

import polars as pl

from annotaudit.api.loading import load
from annotaudit.api.outputs import output_file, protect_inputs
from annotaudit.api.pipeline import Output
from annotaudit.api.until_pass import draw_round, judging_final
from annotaudit.checks.candidates.contexts import context_notes
from annotaudit.checks.context import Context
from annotaudit.errors import AnnotauditError, listed
from annotaudit.files import write_files
from annotaudit.labelling import sheet_columns as layout
from annotaudit.labelling.again_sheet import second_look_sheet, skipped_sheet
from annotaudit.labelling.blank_sheet import (
    BlankSheet,
    interface_path,
    sheet_files,
    shown_columns,
    text_gives_labels_away,
)
from annotaudit.labelling.draw import Draw
from annotaudit.labelling.review_sheet import review_sheet
from annotaudit.labelling.sample_sheet import contexts_to_draw_on, drawn_sheet, fixed_sample
from annotaudit.reading.own_outputs import is_in_a_report
from annotaudit.schema.design import Design
from annotaudit.spelling import quoted
from annotaudit.stats import rules
from annotaudit.study.keywords import StudyKeywords, check_keywords
from annotaudit.study.study import for_task
from annotaudit.study.toml import StudySource, resolve_study
from annotaudit.table import Dataset

DOUBLE_SHARE = 0.2
_NO_DOUBLE = {
    layout.REVIEW: "serves the estimates, which leave reviewed items out",
    "again": "is for a new sample. This sheet is for one person",
}
DrawSample = Callable[[list[Context], int], tuple[list[Draw], Design]]

_log = logging.getLogger("annotaudit")


@dataclass(frozen=True)
class Request:
    """The sheet that the flags of `sample` or `label` ask for."""

    n: int | None
    double: float | None
    likely_misses: bool
    likely_errors: bool
    skipped: bool
    second_look: bool
    until_pass: bool

    def __post_init__(self) -> None:
        n, double = self.n, self.double
        kinds = (self.likely_misses, self.likely_errors, self.skipped, self.second_look)
        if sum(map(bool, (*kinds, self.until_pass))) > 1:
            raise AnnotauditError(
                "--until-pass, --skipped, --second-look and the --likely flags each make a sheet. "
                "Choose one."
            )
        if n is not None and self.until_pass:
            raise AnnotauditError("--until-pass chooses the size of each round. Drop -n.")
        if n is not None and (not isinstance(n, Integral) or n < 1):
            raise AnnotauditError(f"-n cannot be {n!r}. Give a whole number of items, such as 300.")
        if double is not None and not (isinstance(double, Real) and 0 <= double <= 1):
            raise AnnotauditError(f"--double cannot be {double!r}. Give a share from 0 to 1.")
        if double and self.purpose != "sample":
            raise AnnotauditError(f"--double {_NO_DOUBLE[self.purpose]}. Drop it.")

    @property
    def purpose(self) -> layout.Purpose:
        if self.skipped or self.second_look:
            return "again"
        return layout.REVIEW if self.likely_misses or self.likely_errors else "sample"

    @property
    def reader(self) -> str:
        """The command that the filled sheet is for."""
        if self.until_pass:
            return "sample --until-pass"
        return "export" if self.purpose == layout.REVIEW else "audit"

    def draw(
        self, dataset: Dataset, path: Path | None, shown: list[str], draw_sample: DrawSample
    ) -> tuple[BlankSheet, Design | None] | None:
        """None where nothing more is needed."""
        if self.until_pass and path:
            _require_choices(dataset)
            may_repeat = draw_sample is fixed_sample  # the page goes back to them instead
            return draw_round(dataset, path, shown, self.double or 0, may_repeat=may_repeat)
        contexts = contexts_to_draw_on(dataset, path, self.purpose == layout.REVIEW)
        for note in context_notes(contexts):
            _log.info(note)
        if self.purpose == "again":
            again_sheet = skipped_sheet if self.skipped else second_look_sheet
            return again_sheet(contexts, self.n, shown), None
        n = int(self.n or rules.FIRST_ROUND)
        if self.purpose == layout.REVIEW:
            return review_sheet(contexts, n, shown, self.likely_misses), None
        _require_choices(dataset)
        draws, design = draw_sample(contexts, n)
        share = DOUBLE_SHARE if self.double is None else self.double
        return drawn_sheet(draws, design.id, share, shown), design


def sample(
    data: Any,
    study: StudySource = None,
    *,
    n: int | None = None,
    output: Output = None,
    double: float | None = None,
    likely_misses: bool = False,
    likely_errors: bool = False,
    skipped: bool = False,
    second_look: bool = False,
    until_pass: bool = False,
    show: str | Sequence[str] | None = None,
    **options: Unpack[StudyKeywords],
) -> pl.DataFrame:
    """Choose the next items for people to label, as a sheet that shows no model's label.

    Parameters
    ----------
    data
        A path, a pandas or polars DataFrame, or a list of them, earlier sheets included.
    study
        A `Study`, or the path of a ``study.toml``.
    n
        How many items to choose. `until_pass`, `skipped` and `second_look` need none.
    output
        A .csv, .tsv or .xlsx sheet, or .json for Label Studio. The design is saved beside it.
        Without a saved design, `audit` weights the labels by the models' labels.
    double
        The share of the items for a second person to label too. Default: 0.2.
    likely_misses
        Choose the fallback-labelled items that are likeliest to be misses, likeliest first.
        `export` uses their labels, and no estimate does.
    likely_errors
        Likewise for the items of any class whose label is likeliest to be wrong.
    skipped
        Choose the items that people passed over in the sheets among `data`.
    second_look
        Choose up to 150 items that one person has labelled, agreed and disputed alike. Their
        second labels tell that person's slips from the model's errors.
    until_pass
        Choose the next round on the way to a final dataset that passes. Give it every earlier
        round's sheet, and an `output`. Once it passes, the sheet is empty and is not written.
    show
        Other columns for people to see, beside the id and the text.
    **options
        Any key of `Study`, such as ``llm``, ``train_on`` or ``seed``. They win over `study`.

    Returns
    -------
    The sheet, as a polars DataFrame. Once filled, it goes to `audit` beside the data.

    Examples
    --------
    >>> import polars as pl
    >>> data = pl.DataFrame({"id": range(1000), "gpt": ["Yes"] * 100 + ["No"] * 900})
    >>> sheet = sample(data, llm="gpt", n=100)
    >>> sheet.columns
    ['id', 'human_1', 'human_2', 'times', 'sheet']
    >>> sum(int(item) < 100 for item in sheet["id"])
    25
    """
    check_keywords(sample, options)
    request = Request(n, double, likely_misses, likely_errors, skipped, second_look, until_pass)
    if n is None and request.purpose != "again" and not until_pass:
        raise AnnotauditError("Say how many items to choose with -n, as in -n 300.")
    path = output_file(output, layout.SUFFIXES)
    if until_pass and not path:
        raise AnnotauditError("until_pass saves how each round was drawn, so it needs an output.")
    dataset = load(data, study, judging_final(options) if until_pass else options)
    show = [show] if isinstance(show, str) else show or ()
    shown = shown_columns(dataset.tasks, show, dataset.study)
    if dataset.study.examples and not names_text(study, options):
        refuse_telling_text(dataset)
    guard = partial(protect_inputs, [path, interface_path(path)] if path else [], dataset)
    if not until_pass:  # the last of those writes nothing, whatever its output
        guard()
    if (drawn := request.draw(dataset, path, shown, fixed_sample)) is None:
        return pl.DataFrame()
    sheet, design = drawn
    if n and sheet.rows.height < n:
        _log.info(f"Only {sheet.rows.height:,} items were left to choose, so the sheet has all.")
    if not shown and dataset.study.examples:
        _log.info("The sheet has no text to read. Name a column with --text or --show.")
    if path:
        guard()
        files = sheet_files(sheet, design, path)
        write_files(files)
        written = sorted(map(str, files), key=lambda name: name.endswith(layout.DESIGN_SUFFIX))
        _log.info(f"Wrote {' and '.join(written)}.")
        if path.suffix.lower() == ".json":
            _log.info(
                f"In Label Studio, import {path}, and paste {interface_path(path)} as the labeling "
                "interface. Export the project as JSON."
            )
        else:
            _log.info(_instructions(sheet))
        if request.purpose != layout.REVIEW:
            _log.info(_other_answers(dataset, may_type=path.suffix.lower() != ".json"))
        _log.info(f"Then pass it to `annotaudit {request.reader}`, after the same files as here.")
    return sheet.rows


def names_text(study: StudySource, options: Mapping[str, Any]) -> bool:
    """A report's study does not count, since it holds the audit's guesses."""
    is_saved = isinstance(study, str | os.PathLike) and is_in_a_report(Path(study).expanduser())
    return bool(resolve_study(None if is_saved else study, {"text": options.get("text")}).text)


def refuse_telling_text(dataset: Dataset) -> None:
    if task := next(filter(text_gives_labels_away, dataset.tasks), None):
        raise AnnotauditError(
            f"Column '{task.text_column}' names the LLM's label on nearly every row, as its "
            "reasoning would, and people must not see that. Name the item's text with --text COL. "
            f"If this column is the item's text, add --text {quoted(task.text_column or '')}."
        )


def _require_choices(dataset: Dataset) -> None:
    for task in dataset.tasks:
        if len(task.labels) < 2 and task.with_role("llm"):
            known = f"only the label {listed(task.labels)}" if task.labels else "no label"
            fix = (
                "with --labels, as in --labels No,Yes"
                if len(dataset.tasks) == 1
                else "with --labels if the tasks share them, or else as this task's `labels` under "
                "[[tasks]] in the study"
            )
            raise AnnotauditError(
                f"Task '{task.name}' has {known}, so people would have nothing to choose from. "
                f"List every class {fix}."
            )


def _other_answers(dataset: Dataset, may_type: bool) -> str:
    study = dataset.study
    are_fixed = any(task.scores or for_task(study, task.name).labels for task in dataset.tasks)
    missing = "they may type its name" if may_type else "add a choice to the interface"
    if are_fixed or study.multi_label:
        missing += ", and it counts once you list it in --labels"
    return (
        f"An item that is empty or off the subject gets '{layout.UNLABELLABLE}', and a hard one "
        f"their best answer. If a class is missing, {missing}."
    )


def _instructions(sheet: BlankSheet) -> str:
    people = list(sheet.columns)
    first, second = people[: len(sheet.questions)], people[len(sheet.questions) :]
    labels = (sheet.questions[sheet.columns[column]] for column in first[:5])
    asks = (
        f"{column} with {listed(one for one in own if one != layout.UNLABELLABLE)}"
        for column, own in zip(first, labels, strict=False)
    )
    text = f"Have people fill {'; '.join(asks)}{'; and so on' if first[5:] else ''}."
    if second:
        text += f" On the rows marked twice, a second person fills {second[0]} in a blank copy."
    return text
