"""The history that a report keeps: its trails, with the labels and verdicts of this audit."""

from pathlib import Path

import numpy as np

from annotaudit.history.file import History, Trail, history_text, read_history
from annotaudit.history.trails import followed, trail_of
from annotaudit.schema.result import Task
from annotaudit.stats.arrays import Ints


def recorded(trail: Trail, rows: Ints, task: Task, name: str, codes: Ints, is_tuned: bool) -> Trail:
    """`codes` are by row. A baseline column gets its figures too."""
    small = codes.astype(np.int8 if len(task.labels) < 127 else np.int32)[rows]
    last = trail.versions[-1].model_copy(
        update={"name": name, "codes": small, "was_tuned": is_tuned}
    )
    figures = {
        one.name: {"verdict": one.verdict, "macro_f1": one.macro_f1} for one in task.annotators
    }
    versions = (
        one.model_copy(update=figures.get(one.name) if one.verdict is None else None)
        for one in (*trail.versions[:-1], last)
    )
    return trail.model_copy(update={"versions": tuple(versions)})


def continued_in(folder: Path, history: History) -> bytes | None:
    """The file's text, for a result that is saved over a report which it has not seen."""
    earlier, is_only = read_history(folder), len(history.trails) == 1
    pairs = ((trail_of(earlier, one, is_only), one) for one in history.trails)
    trails = (
        followed(then, now) if then and len(then.versions) >= len(now.versions) else now
        for then, now in pairs
    )
    return history_text(History(trails=tuple(trails)))
