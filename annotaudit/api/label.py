"""`annotaudit.label`."""

import logging
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any, Unpack, cast

import polars as pl

from annotaudit.api.loading import load
from annotaudit.api.outputs import output_file, protect_inputs
from annotaudit.api.pipeline import Output, conclude
from annotaudit.api.sample import Request, names_text, refuse_telling_text
from annotaudit.api.until_pass import judging_final
from annotaudit.checks.findings.settling import labels_to_verdict
from annotaudit.checks.measures.measured import Measured
from annotaudit.errors import AnnotauditError
from annotaudit.files import read_text
from annotaudit.labelling import sheet_columns as layout
from annotaudit.labelling.blank_sheet import text_gives_labels_away
from annotaudit.labelling.design import designs_near
from annotaudit.labelling.page.commands import Audited
from annotaudit.labelling.page.items import blind_columns
from annotaudit.labelling.page.people import person_called, short_name
from annotaudit.labelling.page.rounds import NextRound, looks_of
from annotaudit.labelling.page.screens import Screens
from annotaudit.labelling.page.server import listen, serve
from annotaudit.labelling.page.sheet_file import SheetFile, stamp_of
from annotaudit.labelling.page.until_pass import UntilPass, has_rounds
from annotaudit.labelling.page.worklist import Source, Worklist
from annotaudit.labelling.rounds import first_round
from annotaudit.labelling.until_pass.sheet import Planned, n_still_needed, noting_rounds
from annotaudit.phrases import count
from annotaudit.reading.inputs import list_inputs
from annotaudit.rerun.in_audit import with_rerun
from annotaudit.schema.result import Task
from annotaudit.study import Study
from annotaudit.study.keywords import StudyKeywords, check_keywords
from annotaudit.study.toml import StudySource, named_files, resolve_study
from annotaudit.table import Dataset

_HOW_TO_RESUME = {
    "sample": "is a sample, whose labels serve the estimates. Pass it after the data, and",
    layout.REVIEW: "holds likely errors. Add --likely-errors to go on with it, or",
    "again": "holds items that people have met before. Add --skipped or --second-look to go on "
    "with it, or",
}

_log = logging.getLogger("annotaudit")


def label(
    data: Any,
    study: StudySource = None,
    *,
    n: int | None = None,
    output: Output = None,
    name: str | None = None,
    guideline: str | os.PathLike[str] | None = None,
    disagreements: bool = False,
    double: float | None = None,
    likely_misses: bool = False,
    likely_errors: bool = False,
    skipped: bool = False,
    second_look: bool = False,
    until_pass: bool = False,
    show: str | Sequence[str] | None = None,
    port: int | None = None,
    browser: bool = True,
    **options: Unpack[StudyKeywords],
) -> pl.DataFrame:
    """Serve a page on which people label items, blind, until there is a verdict.

    It prints the page's address, and runs until it is interrupted. The same call resumes.

    Parameters
    ----------
    data
        A path, a pandas or polars DataFrame, or a list of them, earlier sheets included.
    study
        A `Study`, or the path of a ``study.toml``.
    n
        The items in the first round. Default: 100. Each further round doubles the sample.
    output
        The .csv, .tsv or .xlsx sheet to start or to go on with. Default: ``to-label.csv``, or by
        its kind ``to-repair.csv``, ``skipped.csv`` or ``second-look.csv``.
    name
        Who is labelling (``--as``). Anyone but the first person gets the items marked twice.
    guideline
        A text file to show beside every item.
    disagreements
        Settle the items on which people differ. Their first answers are kept.
    until_pass
        Go on, round by round, until the final dataset passes.
    double, likely_misses, likely_errors, skipped, second_look, show
        As in `sample`.
    port
        The page's port on loopback. Default: any free one.
    browser
        Whether to open the page.
    **options
        Any key of `Study`, such as ``llm``, ``train_on`` or ``seed``. They win over `study`.

    Returns
    -------
    The sheet as it was left, as a polars DataFrame. Its file goes to `audit` beside the data.
    """
    check_keywords(label, options)
    request = Request(n, double, likely_misses, likely_errors, skipped, second_look, until_pass)
    purpose = request.purpose
    if disagreements and purpose != "sample":
        raise AnnotauditError("--disagreements settles a sample. Drop the other flag.")
    show = [show] if isinstance(show, str) else list(show or ())
    guide = None if guideline is None else Path(guideline).expanduser()
    guidance = read_text(guide, "guideline") if guide else ""
    given = list(data) if isinstance(data, list | tuple) else [data]
    joins_in = disagreements or (
        name is not None and n is None and not until_pass and purpose != "again"
    )
    usual = Path(layout.SKIPPED_SHEET if skipped else layout.SHEETS[purpose])
    named = output_file(output, layout.SPREADSHEETS)
    file = SheetFile(named or _usual_sheet(usual, given, purpose, joins_in))
    inputs, is_new = [*_without(given, file.path), file.path], not file.path.exists()
    if not is_new and file.reload() and purpose == "sample":
        until_pass |= has_rounds(file, [Path(part) for part in inputs if _is_path(part)])
    file.has_rounds = until_pass
    if not is_new and (own := file.origin()[0]) != purpose:
        raise AnnotauditError(f"{file.path} {_HOW_TO_RESUME[own]} name another sheet with -o.")
    if is_new and disagreements:
        raise AnnotauditError(
            f"--disagreements needs the sheet that people filled, and {file.path} does not exist. "
            "Name it with -o."
        )
    if until_pass:
        options = cast(StudyKeywords, judging_final(options))
    # The report's own study may replace the file that this one came from.
    fixed, is_text_named = resolve_study(study, options), names_text(study, options)

    def read(parts: list[Any], source: StudySource, options: Mapping[str, Any]) -> Dataset:
        dataset = load(parts, source, options, keep_labels=True)
        if not is_text_named:
            refuse_telling_text(dataset)
        return dataset

    source = Source(lambda: read(inputs, fixed, {}), partial(_stamp, inputs, fixed))
    with listen(port) as listener, _each_note_once():
        stamp = source.stamp()
        dataset = read(inputs[: -1 if is_new else None] or given, study, options)
        tasks = [task.name for task in dataset.tasks]
        person = layout.SETTLED if disagreements else person_called(name, purpose, tasks)
        shown = blind_columns(dataset, show)
        near = [*(Path(part) for part in given if _is_path(part)), *dataset.paths, file.path]
        if is_new:
            protect_inputs([file.path], dataset)
            taken = {design.id for _, design in designs_near(near, ())}
            plan = partial(first_round, taken=taken)
            if (drawn := request.draw(dataset, file.path, shown, plan)) is None:
                _log.info("Export it with `annotaudit export --train-on final`, on the same files.")
                return pl.DataFrame()
            is_new = file.start(*drawn)
        elif n is not None and n > file.grid.height:
            _log.info(f"{file.path} is drawn already, so -n has no effect. Another -o starts anew.")
        # Whoever starts a sheet here is its first person, even before their first answer.
        may_lead = is_new or not looks_of(file, near)
        worklist = Worklist(dataset, stamp, source, file, person, show, may_lead=may_lead)
        _announce(worklist)
        folder = file.path.with_name(f"{file.path.stem}-report")
        flags = ["--guideline", str(guide)] if guide else []
        if is_text_named and any(map(text_gives_labels_away, dataset.tasks)):
            flags += ["--text", str(fixed.text)]
        audit = partial(_audit, inputs, fixed, folder, until_pass)
        next_round = (UntilPass if until_pass else NextRound)(worklist, near, double)
        screens = Screens(worklist, next_round, audit, folder, flags, guidance)
        serve(listener, screens, browser=browser)
    _log.info(
        f"Your answers are in {file.path}. The same command resumes, and `annotaudit "
        f"{'export' if until_pass else request.reader}` takes the sheet after the same files as "
        "here."
    )
    return file.grid.frame


def _is_path(part: Any) -> bool:
    return isinstance(part, str | os.PathLike)


def _without(given: list[Any], sheet: Path) -> list[Any]:
    """The sheet may be among the inputs, as in a command that an audit suggested."""
    return [p for p in given if not (_is_path(p) and Path(p).resolve() == sheet.resolve())]


def _stamp(inputs: list[Any], study: Study) -> str:
    try:
        # A folder or a glob may have gained a file.
        files = [one for one in _without(list_inputs(inputs[:-1]), inputs[-1]) if _is_path(one)]
    except AnnotauditError:
        return ""
    return stamp_of([*files, *named_files(study)])


def _usual_sheet(usual: Path, given: list[Any], purpose: str, joins_in: bool) -> Path:
    """Someone who joins in may name the sheet as `audit` takes it, after the data."""
    if joins_in and len(given) > 1 and _is_path(given[-1]) and not usual.exists():
        last = SheetFile(Path(given[-1]).expanduser())
        with suppress(AnnotauditError):
            is_sheet = last.path.suffix.lower() in layout.SPREADSHEETS and last.reload()
            return last.path if is_sheet and last.origin()[0] == purpose else usual
    return usual


def _announce(worklist: Worklist) -> None:
    sheet, n_items = worklist.file.path, len(worklist.queue)
    if not n_items and worklist.person != layout.SETTLED:
        raise AnnotauditError(
            f"{sheet} is for {short_name(worklist.first)}, and has no row for a second "
            "person. To add some, write 'twice' in a column named 'times'."
        )
    if not worklist.items.columns(worklist.file.grid):
        _log.info("The items have no text to read. Name a column with --text or --show.")
    _log.info(
        f"{sheet} has {count(n_items, 'item')} for you, and {worklist.n_open(worklist.person):,} "
        "left to label. Keep this running while you label, and stop it with Ctrl+C. The page is at:"
    )


def _audit(inputs: list[Any], study: StudySource, folder: Path, until_pass: bool) -> Audited:
    needs, contexts, planned = [], [], list[Planned]()

    def note_need(measured: Measured, task: Task) -> Task:
        contexts.append(measured.context)
        needs.append(0 if task.final else labels_to_verdict(measured, task))
        return task

    dataset = load(inputs, study, {})
    checks = [note_need, *[noting_rounds(planned, may_repeat=False)] * until_pass]
    result = conclude(with_rerun(dataset, folder), None, checks, past=folder)
    n_needed = n_still_needed(planned) if until_pass else max(needs)
    return Audited(result._stored, result._typed, n_needed, result.save, dataset, contexts, planned)


@contextmanager
def _each_note_once() -> Iterator[None]:
    """Each look reads the data again, and would repeat every guess."""
    told: set[str] = set()

    def is_new(record: logging.LogRecord) -> bool:
        n_before = len(told)
        told.add(record.getMessage())
        return len(told) > n_before

    _log.addFilter(is_new)
    try:
        yield
    finally:
        _log.removeFilter(is_new)
