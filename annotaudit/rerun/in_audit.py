"""Rerun a model inside a command that audits, if its study names one."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from annotaudit.table import Dataset


def with_rerun(dataset: Dataset, folder: Path | None) -> Dataset:
    """The dataset with the scores of `study.model`. They are kept in `folder`, to resume from."""
    study = dataset.study
    if study.model is None:
        return dataset
    # Most audits rerun nothing, and should not pay for importing this.
    from annotaudit.rerun.rescore import SCORES, open_scorers, reruns_of, rescored

    reruns = reruns_of(dataset, folder)
    with open_scorers(study, folder and folder / SCORES) as scorers:
        return rescored(dataset, reruns, scorers(study.system))


@contextmanager
def scores_folder(output: Path | None) -> Iterator[Path]:
    """Where a rerun keeps its scores: beside the output, so that it can resume."""
    if output is not None:
        yield output.with_name(f"{output.stem}-scores")
        return
    with TemporaryDirectory(prefix="annotaudit-") as folder:
        yield Path(folder)


def rerun_all(
    dataset: Dataset, folder: Path, is_worth_it: Callable[[Dataset], bool] | None = None
) -> Dataset:
    """`is_worth_it` sees the dataset after an audit's short rerun, and may stop the long one."""
    study = dataset.study
    if study.model is None or study.limit is not None:
        return with_rerun(dataset, folder)
    has_stored_labels = all(task.with_role("llm") for task in dataset.tasks)
    if is_worth_it and has_stored_labels:
        part = with_rerun(dataset, folder)
        is_new_model = any(not s.has_stored_labels for task in part.tasks for s in task.scores)
        if not (is_new_model and study.train_on) and not is_worth_it(part):
            return part
    every = study.model_copy(update={"limit": max(task.n_items for task in dataset.tasks)})
    return replace(with_rerun(replace(dataset, study=every), folder), study=study)
