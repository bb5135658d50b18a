"""`annotaudit.diagnose`."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal, Unpack, overload

from annotaudit import progress
from annotaudit.api.loading import load
from annotaudit.api.pipeline import Output, conclude, output_folder
from annotaudit.api.result import Result
from annotaudit.api.result_files import place_for_prompt
from annotaudit.checks.measures.measured import Measured
from annotaudit.diagnostics.case import Case
from annotaudit.diagnostics.model import Model
from annotaudit.diagnostics.running import schedule
from annotaudit.diagnostics.running.session import cases_of, model_of, open_saved
from annotaudit.files import write_files
from annotaudit.rerun.rescore import SCORES, open_scorers, reruns_of, rescored
from annotaudit.schema.result import Task
from annotaudit.study.keywords import CommonKeywords, check_keywords
from annotaudit.study.toml import StudySource, named_files
from annotaudit.table import Dataset

_log = logging.getLogger("annotaudit")


@overload
def diagnose(
    data: Any,
    study: StudySource = None,
    *,
    output: Output = None,
    only: str | Sequence[str] | None = None,
    dry_run: Literal[False] = False,
    **options: Unpack[CommonKeywords],
) -> Result: ...
@overload
def diagnose(
    data: Any,
    study: StudySource = None,
    *,
    output: Output = None,
    only: str | Sequence[str] | None = None,
    dry_run: bool,
    **options: Unpack[CommonKeywords],
) -> Result | None: ...
def diagnose(
    data: Any,
    study: StudySource = None,
    *,
    output: Output = None,
    only: str | Sequence[str] | None = None,
    dry_run: bool = False,
    **options: Unpack[CommonKeywords],
) -> Result | None:
    """Audit the labels, run experiments on why they collapse, and rank the remedies.

    Parameters
    ----------
    data
        A path, a pandas or polars DataFrame, or a list of them, which are joined by id.
    study
        A `Study`, or the path of a ``study.toml``.
    output
        A folder for the report and the scores. A later call with the same folder reuses them.
    only
        Some of separation, wording, order, pairs, anchors, readout and probe. Default: all.
    dry_run
        Log the cost, and stop.
    **options
        Any key of `Study`, such as ``model``, ``prompt`` or ``limit``, the budget of items.

    Returns
    -------
    The audit's result, with each task's `diagnoses` and `remedies`. With `dry_run`, None.

    Examples
    --------
    >>> import polars as pl
    >>> data = pl.DataFrame(
    ...     {
    ...         "gold": ["Yes"] * 40 + ["No"] * 160,
    ...         "score_Yes": [-3 - i / 100 for i in range(200)],
    ...         "score_No": [-0.1] * 200,
    ...     }
    ... )
    >>> task = diagnose(data, gold="gold", only="separation").tasks[0]
    >>> task.diagnoses[0].verdict, task.remedies[0].action
    ('input-dependent-but-collapsed', 'apply-offsets')
    """
    check_keywords(diagnose, options)
    folder = output_folder(output, study)
    dataset = load(data, study, {**options, "only": only})
    study = dataset.study
    reruns = [] if study.model is None else reruns_of(dataset, folder, dry_run=dry_run)
    cases = cases_of(dataset, reruns)
    if study.model is None:
        _log.info("Cost: nothing to score. Without --model, only stored scores are used.")
        return None if dry_run else _conclude(dataset, folder, cases, {})
    with (
        open_scorers(study, folder and folder / SCORES, dry_run=dry_run) as scorers,
        open_saved(folder, dry_run=dry_run) as saved,
    ):
        models = {r.task.name: model_of(cases[r.task.name], r, scorers, saved) for r in reruns}
        n_prompts = schedule.announce([*models.values()], scorers(study.system))
        if dry_run:
            return None
        rerun = rescored(dataset, reruns, scorers(study.system), saved)
        with progress.shown(n_prompts):
            for model in models.values():
                schedule.score_experiments(model)
        return _conclude(rerun, folder, cases, models)


def _conclude(
    dataset: Dataset, folder: Path | None, cases: dict[str, Case], models: dict[str, Model]
) -> Result:
    inputs = [*dataset.paths, *named_files(dataset.study)]

    def extend(measured: Measured, task: Task) -> Task:
        case = cases[task.name]
        name = schedule.prompt_file_name(case, len(cases))
        path = folder and place_for_prompt(folder / name, inputs)
        model = models.get(task.name)
        task = schedule.diagnosed(case, model, measured, task, path.name if path else None)
        edits = (each.prompt for each in task.remedies if each.prompt is not None)
        if path and (edit := next(edits, None)) is not None:
            write_files({path: f"{edit}\n"})
        return task

    return conclude(dataset, folder, [extend])
