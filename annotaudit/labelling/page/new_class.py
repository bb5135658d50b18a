"""A class that a person adds on the page. It exists as soon as a cell of the sheet holds it."""

from annotaudit.errors import AnnotauditError
from annotaudit.labelling.filled.annotators import is_initial, is_skip, one_slip_apart
from annotaudit.labelling.sheet_columns import REVIEW, answers_to
from annotaudit.reading.answers import AnswerParser
from annotaudit.reading.answers.aliases import read_aliases
from annotaudit.reading.labels.vocabulary import short_answers
from annotaudit.spelling import as_number, fold, quoted
from annotaudit.study.study import Study, for_task
from annotaudit.table import TaskTable


def class_called(typed: str, task: TaskTable, study: Study, purpose: str) -> str:
    """The label that `typed` nearly spells, or else a new one that an audit will count."""
    aliases, key = read_aliases(study), fold(typed)
    known = answers_to(task.labels, purpose)
    if (code := AnswerParser(known, aliases).match(typed)) is not None:
        return known[code]
    if is_skip(typed) or key in map(fold, study.missing):
        raise AnnotauditError(
            f"“{typed}” reads as no answer. Give your best one, or skip the item."
        )
    near = [x for x in known if one_slip_apart(typed, x) or is_initial(key, x)]
    if len(near) == 1:
        return near[0]
    name = next(iter(short_answers({typed: 1}, aliases)), None)
    if near or name is None or not name.isprintable():
        raise AnnotauditError("Type the class's whole name, in a few words.")
    if task.scale and as_number(name) is None:
        raise AnnotauditError("The labels are a scale, so a new one must be a number.")
    flag = f"--labels {quoted(','.join([*task.labels, name]))}"
    if task.scores:
        raise AnnotauditError(
            f"The model's scores fix the classes, so “{name}” would not count. Stop the command, "
            f"and start it again without the scores, or score again with {flag}."
        )
    if study.multi_label or purpose == REVIEW or for_task(study, task.name).labels:
        where = "the class among --labels" if study.multi_label else flag
        if any(own.name == task.name and own.labels for own in study.tasks):
            where = "the class among this task's `labels` in the study"
        raise AnnotauditError(
            f"The classes are fixed here, so “{name}” would not count. Stop the command, and start "
            f"it again with {where}. Your answers are kept."
        )
    return name
