"""The label table: one answer per item, task and annotator, stored as integer codes."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
import polars as pl

from annotaudit.columns import Column, Columns
from annotaudit.schema.base import Finding
from annotaudit.schema.change import Try
from annotaudit.schema.provenance import LedgerEntry, ModelRun
from annotaudit.stats.arrays import Bools, Floats, Ints
from annotaudit.study import Study

# A code of 0 or more is a position in the task's labels. The others say why there is no label.
ABSENT = -1  # no record at all
MISSING = -2  # a record or cell that is empty
REFUSAL = -3
AMBIGUOUS = -4
UNPARSED = -5
ERROR = -6
SKIPPED = -7
TIE = -8  # only the vote has it
UNLABELLABLE = -9  # only people say it
STATUS_NAMES = {
    MISSING: "missing",
    REFUSAL: "refusal",
    AMBIGUOUS: "ambiguous",
    UNPARSED: "unparsed",
    ERROR: "error",
    SKIPPED: "skipped",
    TIE: "tie",
    UNLABELLABLE: "unlabellable",
}
UNCOVERED = -1  # as a stratum: no checked item can stand for the row
UNNAMED_TASK = "label"


@dataclass(frozen=True)
class Answers:
    """One annotator's answers on one task."""

    name: str
    role: Literal["llm", "human", "gold"]
    codes: Ints
    """A label or status code per record; int8 where the labels fit."""
    rows: Ints | None = None
    """Each record's position among the task's items, ascending. None: one record per item."""
    raw: pl.Series | None = None
    """Each record's answer as it was read (String or Categorical)."""
    votes: bool = True
    """False for a baseline, and for a model that was rerun on part of what other LLMs labelled."""

    def dense(self, n_items: int) -> Ints:
        """One code per item of the task."""
        if self.rows is None:
            return self.codes
        codes = np.full(n_items, ABSENT, dtype=self.codes.dtype)
        codes[self.rows] = self.codes
        return codes

    def without(self, items: Bools) -> "Answers":
        gone = items if self.rows is None else items[self.rows]
        return replace(self, codes=np.where(gone, MISSING, self.codes).astype(self.codes.dtype))


@dataclass(frozen=True)
class Scores:
    """One model's log-probabilities on some of a task's items."""

    annotator: str
    rows: Ints
    """Positions among the task's items, ascending."""
    values: Floats
    """Rows by labels, all finite. A censored score holds its upper bound."""
    censored: Bools | None = None
    has_stored_labels: bool = True
    """False when the annotator's labels are these scores' own argmax."""
    run: ModelRun | None = None


class Earlier(NamedTuple):
    """An earlier version of the labels."""

    name: str
    codes: Ints
    record: Try | None = None


class Batch(NamedTuple):
    is_new: Bools
    """Whether the baseline lacks the item."""
    counts_before: Ints
    """The baseline's items by label, and last those with none."""
    n_before: int


class Tuning(NamedTuple):
    rows: Ints
    """Checked before this version existed."""
    n_fixed: int
    n_expected: float
    """How many of them would have changed at the other items' rate."""


@dataclass(frozen=True)
class Past:
    """What is known of the labels' earlier versions. Arrays have an entry per item."""

    baseline: Earlier | None = None
    versions: tuple[Earlier, ...] = ()
    number: int = 1
    """This version's."""
    since: Ints | None = None
    """The number of the first version that the item judged. 0: none."""
    batch: Batch | None = None
    quoted: Ints | None = None
    """The checked rows whose text is in the prompt."""
    tuning: Tuning | None = None


class Check(NamedTuple):
    """A sample drawn after the labels and the order of review were fixed. An entry per item."""

    labels: Ints
    said: Ints
    """The LLMs' label at that time."""
    ranks: Ints
    """In the order. Negative: the row was added since."""
    bands: Ints
    """The strata. Negative: the row had a person's label, or was added since."""
    drawn: Bools
    level: float


class Rounds(NamedTuple):
    """What the review sheets say beside their labels, and the rounds of --until-pass."""

    asked: Ints = np.empty(0, np.intp)
    """The rows that are on a review sheet, once for each such sheet."""
    reached: Ints = np.empty(0, np.intp)
    """Those that people answered or passed over."""
    number: int = 0
    """Of the last round that people started."""
    n_reviews: int = 0
    """The rounds that were no plain sample."""
    n_since_check: int = 0
    check: Check | None = None


@dataclass(frozen=True)
class TaskTable:
    name: str
    labels: tuple[str, ...]
    items: Columns
    """A row per item: its id under `ITEM`, and its text and other columns under their own names."""
    annotators: tuple[Answers, ...]
    """LLMs, then humans, then gold; each role sorted by name."""
    text_column: str | None = None
    fallback: int | None = None
    """The user's fallback, as a position in `labels`. None leaves it to be guessed."""
    scale: tuple[float, ...] | None = None
    """Where each label lies, on an ordinal task."""
    scores: tuple[Scores, ...] = ()
    groups: Ints | None = None
    """A code per item, numbered in the order of the groups' names."""
    strata: Ints | None = None
    """A code per item, within which the checked ones are random. A saved design gives them."""
    inference: Finding | None = None
    """That some inferred labels are the LLMs' alone. A filled sheet can settle it."""
    looks: tuple[float, ...] = ()
    """The level of each look at the verdict that the saved designs record."""
    settled: Answers | None = None
    """People's final labels on items where their first answers differ."""
    skipped: Ints | None = None
    """The rows of a sample that people reached and gave no label, ascending."""
    unlabellable: Ints | None = None
    """The rows of a sample that people say have no right label, ascending."""
    reviews: tuple[Answers, ...] = ()
    """People's labels of items that were chosen for review. They are no sample."""
    rounds: Rounds = field(default_factory=Rounds)
    past: Past = Past()

    @property
    def n_items(self) -> int:
        return self.items.height

    def with_role(self, role: str) -> list[Answers]:
        return [answers for answers in self.annotators if answers.role == role]


# Not a name that a user's column has. Holds String, or an integer type when ids are row numbers.
ITEM = "__item__"


@dataclass(frozen=True)
class Dataset:
    """Everything that was read."""

    tasks: tuple[TaskTable, ...]
    study: Study
    """The user's study with the guesses filled in: reading with it gives the same tables."""
    paths: tuple[Path, ...] = ()
    ledger: tuple[LedgerEntry, ...] = ()
    notes: tuple[str, ...] = ()
    """Guesses and other things to tell the user, a sentence each."""
    findings: tuple[Finding, ...] = field(default=())
    own_tables: tuple["OwnTable", ...] = ()
    """The user's plain tables. Only `export --keep-columns` holds on to them."""
    study_file: Path | None = None
    blank_rounds: Mapping[str, str] = field(default_factory=dict)
    """The sheets of --until-pass that nobody has started, by their design's id."""


@dataclass(frozen=True)
class OwnTable:
    name: str
    format: str
    cells: Columns
    """As text."""
    ids: Column
    rows: Ints | None
    """Each row's position in `ids`. None: its own."""
    split: str | None = None
    blank_rows: list[int] = field(default_factory=list)
    """Where its file has rows that `cells` lacks."""


def has_ids(task: TaskTable) -> bool:
    return task.items.column(ITEM).dtype == pl.String


def item_ids(task: TaskTable) -> Column:
    return task.items.column(ITEM)


def item_texts(task: TaskTable) -> Column:
    """Of a task that has any."""
    return task.items.column(task.text_column or "")


def item_keys(task: TaskTable) -> Column:
    """The ids; without ids, the texts; without those, the row numbers."""
    return item_ids(task) if has_ids(task) else task.items.column(task.text_column or ITEM).filled


def key_order(task: TaskTable) -> Ints:
    return item_keys(task).order


def group_codes(items: Columns, column: str) -> Ints:
    """Numbered in the order of the groups' names. An item with no group is a group of its own."""
    group = items[column].str.strip_chars().replace("", None).alias("group")
    alone = pl.when(group.is_null()).then(pl.col(ITEM).cast(pl.String)).alias("alone")
    keys = pl.struct(alone, group) if group.has_nulls() else pl.lit(group)
    frame = items.whole([ITEM]) if group.has_nulls() else pl.DataFrame()
    return frame.select(keys.rank("dense") - 1).to_series().cast(pl.Int32).to_numpy()


def a_human_label(task: TaskTable) -> Ints:
    labels = np.full(task.n_items, MISSING, dtype=np.int16)
    for answers in task.with_role("gold") or task.with_role("human"):
        if answers.rows is None:
            np.copyto(labels, answers.codes, where=answers.codes >= 0)
        else:
            given = answers.codes >= 0
            labels[answers.rows[given]] = answers.codes[given]
    return labels
