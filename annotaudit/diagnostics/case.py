"""What the experiments know about one task: before the model runs, and after the audit."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from annotaudit.schema.recovery import Recovery
from annotaudit.stats.arrays import Bools, Floats, Ints, generator
from annotaudit.stats.crossfit import ScoredItems, scored_rows
from annotaudit.stats.rates import Units
from annotaudit.stats.recovery import judged_labels
from annotaudit.study import Study
from annotaudit.study.model import EXPERIMENTS
from annotaudit.table import ITEM, Scores, TaskTable

DEFAULT_BUDGET = 300
# Fewer than 35 items cannot show that under a tenth of the labels change.
_FEWEST_COSTLY_ITEMS = 40
_COSTLY_SHARE = 5

Demonstration = tuple[int, int]
"""An item's row, and the label to show with it."""


@dataclass(frozen=True)
class Setup:
    """One way to ask. Scores always come back in the order of the task's labels."""

    source: str
    """The prompt's template. Empty when each item has its own request."""
    words: tuple[str, ...]
    system: str | None = None
    listed: tuple[int, ...] | None = None
    """The order in which `{{ labels }}` lists the words. Default: the labels' own."""
    demonstrations: tuple[Demonstration, ...] = ()


@dataclass(frozen=True, eq=False)
class Request:
    setup: Setup
    rows: Ints
    hidden: bool = False
    """Hidden states are wanted too."""
    stands_in: bool = False
    """It only counts towards the cost of a request that depends on scores still to come."""


class Skip(Exception):
    """An experiment cannot run. The message says why, and what it would take."""


@dataclass(frozen=True)
class Case:
    task: TaskTable
    study: Study
    reference: Ints
    """A label per item; negative where there is none."""
    strata: Ints | None
    """A code per item, when the items with a reference are random only within each code."""
    rerun_rows: Ints
    """The items that the audit scores with the user's own prompt."""
    setup: Setup | None
    """The user's own prompt. None when no model is rerun."""
    text_columns: tuple[str, ...]
    word_sets: tuple[dict[str, str], ...] = ()
    """Other label words that the user wants tried, by label."""

    @property
    def labels(self) -> tuple[str, ...]:
        return self.task.labels

    @property
    def n_labels(self) -> int:
        return len(self.task.labels)

    @property
    def experiments(self) -> tuple[str, ...]:
        return self.study.only or EXPERIMENTS

    @property
    def budget(self) -> int:
        return self.study.limit or DEFAULT_BUDGET

    @property
    def costly_budget(self) -> int:
        """Items for an experiment that scores each of them many times."""
        return min(self.budget, max(self.budget // _COSTLY_SHARE, _FEWEST_COSTLY_ITEMS))

    def rng(self, *purpose: str) -> np.random.Generator:
        return generator(self.study.seed, "diagnose", self.task.name, *purpose)

    @cached_property
    def texts(self) -> pl.Series:
        if not self.text_columns:
            return pl.repeat("", self.task.n_items, eager=True)
        cells = (pl.nth(self.task.items.columns.index(name)) for name in self.text_columns)
        joined = pl.concat_str(
            (cell.cast(pl.String).fill_null("") for cell in cells), separator="\n"
        )
        return self.task.items.whole().select(joined).to_series()

    @cached_property
    def related(self) -> Ints:
        """A code per item. A group shares one; without groups, the copies of a text do."""
        if self.task.groups is not None:
            return self.task.groups
        if not self.text_columns:
            return np.argsort(self.shuffled)
        return self.texts.rank("dense").to_numpy().astype(np.intp)

    @cached_property
    def shuffled(self) -> Ints:
        """Every row, in a seeded order that the file's own has no part in."""
        ids = self.task.items[ITEM]
        if ids.dtype == pl.String:
            order = ids.arg_sort().to_numpy()
        else:
            keys: list[Ints | Floats] = [each.dense(len(ids)) for each in self.task.annotators]
            for scores in self.task.scores:
                keys.append(np.zeros(len(ids)))
                keys[-1][scores.rows] = scores.values[:, -1] - scores.values[:, 0]
            order = np.lexsort([*keys, self.reference, self.texts.rank("dense").to_numpy()])
        return self.rng("order").permutation(order).astype(np.intp)

    def in_order(self, rows: Ints) -> Ints:
        return self.shuffled[np.isin(self.shuffled, rows)]

    @cached_property
    def labelled(self) -> Ints:
        """The rows with a reference, those that the audit scores first."""
        rows = self.shuffled[self.reference[self.shuffled] >= 0]
        return rows[np.argsort(~np.isin(rows, self.rerun_rows), kind="stable")]

    @cached_property
    def sample(self) -> Ints:
        """The budget's items: rerun ones with a reference, or any if none has one."""
        rows = self.in_order(self.rerun_rows)
        checked = rows[self.reference[rows] >= 0]
        return (checked if len(checked) else rows)[: self.budget]

    def own_setup(self) -> Setup:
        if self.setup is None:
            raise Skip("It has to run the model: give --model and --prompt.")
        return self.setup

    @property
    def has_requests(self) -> bool:
        """Each item is rerun with its own messages, so there is no template to vary."""
        return self.setup is not None and not self.setup.source

    def need_template(self) -> None:
        if self.has_requests:
            raise Skip("It varies a template, and --requests has none: give one with --prompt.")

    def need_reference(self) -> None:
        if not len(self.labelled):
            raise Skip("It needs reference labels: give --gold or --human.")

    def showing(self, shown: Iterable[Demonstration], rows: Ints) -> Request:
        """The user's own prompt, after these demonstrations."""
        return Request(replace(self.own_setup(), demonstrations=tuple(shown)), rows)

    def scored(self, rows: Ints, scores: Floats) -> ScoredItems:
        groups = self.related if len(np.unique(self.related[rows])) < len(rows) else None
        return scored_rows(scores, rows, self.reference, self.strata, groups)

    def units(self, rows: Ints) -> Units:
        return self.scored(rows, np.zeros((len(rows), 0))).units(np.arange(len(rows)))

    def judged(self, rows: Ints) -> tuple[Bools, bool]:
        truth = self.reference[rows]
        return judged_labels(np.bincount(truth[truth >= 0], minlength=self.n_labels))


@dataclass(frozen=True, kw_only=True)
class Audited(Scores):
    """One model's scores under the user's own prompt, and what the audit made of them."""

    fallback: int | None
    prior: Floats | None
    recovery: Recovery

    def scores(self, rows: Ints) -> Floats:
        """Of some of `self.rows`, which lack any item that a server gave no label for."""
        return self.values[np.searchsorted(self.rows, rows)]
