"""A blind sheet: what people need to see, empty columns for their labels, and its files."""

import re
from collections.abc import Mapping, Sequence
from hashlib import sha256
from io import BytesIO
from pathlib import Path
from typing import NamedTuple
from xml.etree.ElementTree import Element, SubElement, indent, tostring

import polars as pl

from annotaudit.errors import AnnotauditError, did_you_mean, listed
from annotaudit.labelling import sheet_columns as layout
from annotaudit.labelling.design import design_path, design_text
from annotaudit.reading.names import column_role
from annotaudit.schema.design import Design
from annotaudit.spelling import name_key, words
from annotaudit.stats.arrays import Ints
from annotaudit.study import Study
from annotaudit.study.study import id_name
from annotaudit.table import ITEM, TaskTable, has_ids, item_keys, item_texts
from annotaudit.tabular import guard_formulas, write_workbook

KEY = "__key__"
_N_READ, _FEWEST_READ, _NEARLY_ALL = 200, 20, 0.9


class BlankSheet(NamedTuple):
    rows: pl.DataFrame
    shown: tuple[str, ...]
    """The columns to read, the text first."""
    questions: dict[str, tuple[str, ...]]
    """The answers to choose from, by task; under "" when each row has one question."""
    columns: dict[str, str]
    """The question that each empty column is for."""


def shown_columns(tasks: Sequence[TaskTable], show: Sequence[str], study: Study) -> list[str]:
    """Other columns stay out unless they are asked for: any of them may give a label away."""
    known = [name for name in tasks[0].items.columns if name != ITEM]
    annotators = {name_key(answers.name) for task in tasks for answers in task.annotators}
    text = [tasks[0].text_column] if tasks[0].text_column and study.examples else []
    for name in show:
        if name_key(name) in annotators or (name in known and column_role(name) == "llm"):
            raise AnnotauditError(f"--show {name} would show people a label. A sheet is blind.")
        if name not in known:
            raise AnnotauditError(
                f"--show names '{name}', which is no column of the items."
                f"{did_you_mean(name, known)} They have {listed(known) or 'no other columns'}."
            )
    return list(dict.fromkeys([*text, *show]))


def item_rows(task: TaskTable, rows: Ints, shown: Sequence[str], with_task: bool) -> pl.DataFrame:
    items = task.items.gather(rows, [ITEM, *shown])
    return items.select(
        pl.col(ITEM).cast(pl.String),
        *([pl.lit(task.name).alias(layout.TASK)] if with_task else []),
        *(pl.col(name).cast(pl.String).alias(heading(name)) for name in shown),
        item_keys(task).gather(rows).alias(KEY),
    )


def blank_sheet(
    items: pl.DataFrame,
    tasks: Sequence[TaskTable],
    study: Study,
    purpose: layout.Purpose,
    design_id: str,
    n_double: int = 0,
    *,
    counts_as: layout.Purpose | None = None,
) -> BlankSheet:
    """`items` are from `item_rows`, in their final order. The first `n_double` get two people.

    A sheet looks like one of its `purpose`, though its labels may count as another's.
    """
    people = (layout.REVIEW,) if purpose == layout.REVIEW else layout.PEOPLE[: 1 + bool(n_double)]
    if len(tasks) > 1 and layout.TASK not in items:
        questions = {task.name: layout.answers_to(task.labels, purpose) for task in tasks}
    else:
        questions = {"": layout.answers_to((one for task in tasks for one in task.labels), purpose)}
    columns = {f"{who}_{task}" if task else who: task for who in people for task in questions}
    times = ["twice"] * n_double + ["once"] * (items.height - n_double)
    codes = [f"{counts_as or purpose}-{design_id}-{one}" for one in layout.fingerprints(items[KEY])]
    rows = items.drop(KEY).with_columns(
        *(pl.lit(None, pl.String).alias(name) for name in columns),
        *([pl.Series(layout.TIMES, times)] if n_double else []),
        pl.Series(layout.CODE, codes),
    )
    id_column = heading(id_name(study) or "id") if has_ids(tasks[0]) else layout.ROW
    while id_column in rows:
        id_column = f"item_{id_column}"
    shown = tuple(name for name in items.columns if name not in (ITEM, KEY))
    return BlankSheet(rows.rename({ITEM: id_column}), shown, questions, columns)


def name_by_items(items: pl.DataFrame) -> str:
    """In place of a design's id, for a sheet that has none."""
    return sha256("\0".join(items[KEY]).encode()).hexdigest()[:8]


def heading(column: str) -> str:
    """A name that none of the sheet's own columns has."""
    key = name_key(column)
    is_own = key in layout.OWN_COLUMNS or key.startswith(layout.LABEL_PREFIXES)
    return f"item_{column}" if is_own else column


def interface_path(path: Path) -> Path:
    return path.with_suffix(".label-studio.xml")


def sheet_files(sheet: BlankSheet, design: Design | None, path: Path) -> dict[Path, str | bytes]:
    """The design comes first, so that no sheet is ever without it."""
    files = {design_path(path, design): design_text(design)} if design else {}
    if path.suffix.lower() == ".json":
        return files | _label_studio(sheet, path)
    choices = {column: sheet.questions[task] for column, task in sheet.columns.items()}
    return files | {path: spreadsheet(sheet.rows, choices, path)}


def spreadsheet(rows: pl.DataFrame, choices: Mapping[str, Sequence[str]], path: Path) -> bytes:
    """`choices` are a workbook's drop-down lists, by column."""
    suffix = path.suffix.lower()
    if suffix == ".xlsx":
        file = BytesIO()
        write_workbook(rows, file, choices)
        return file.getvalue()
    text = guard_formulas(rows)[0].write_csv(separator="," if suffix == ".csv" else "\t")
    # Without a byte order mark, Excel reads UTF-8 as the local code page.
    return text.encode("ascii" if text.isascii() else "utf-8-sig")


def _label_studio(sheet: BlankSheet, path: Path) -> dict[Path, str | bytes]:
    # Label Studio refuses the whole import if one text is null.
    data = sheet.rows.drop(sheet.columns).fill_null("")
    # The interface refers to a field as $name, and only to a plain name.
    keys = {
        name: name if re.fullmatch(r"[A-Za-z]\w*", name, re.ASCII) else f"field_{at}"
        for at, name in enumerate(sheet.shown or data.columns[:1], 1)
    }
    view = Element("View")
    for at, key in enumerate(keys.values(), 1):
        SubElement(view, "Text", name=f"shown_{at}", value=f"${key}")
    for task, labels in sheet.questions.items():
        if task:
            SubElement(view, "Header", value=task)
        choices = SubElement(
            view, "Choices", name=task or "label", toName="shown_1", choice="single"
        )
        for label in labels:
            SubElement(choices, "Choice", value=label)
    indent(view)
    tasks = data.rename(keys).select(data=pl.struct(pl.all())).write_json()
    return {path: tasks + "\n", interface_path(path): tostring(view, "unicode") + "\n"}


def text_gives_labels_away(task: TaskTable) -> bool:
    """A column called comment or review may be a model's reasons, and no item's text."""
    if task.text_column is None:
        return False
    texts = item_texts(task).head(_N_READ).fill_null("")
    found, names = [_words(text[-1000:]) for text in texts], [*map(_words, task.labels)]
    for answers in task.with_role("llm"):
        pairs = zip(found, answers.dense(task.n_items), strict=False)
        named = [names[code] <= own for own, code in pairs if code >= 0]
        if len(named) >= _FEWEST_READ and sum(named) > _NEARLY_ALL * len(named):
            return True
    return False


def _words(text: str) -> set[str]:
    return {word.strip(",;!?*'\"`") for word in words(text)}
