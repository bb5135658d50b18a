"""What every check starts from: one task, its patterns, and how its reference was chosen."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from annotaudit.checks.fallback import Fallback, find_fallback
from annotaudit.checks.reference.comparison import Comparison, compare_with_reference
from annotaudit.checks.reference.evidence import Evidence
from annotaudit.checks.reference.gathering import gather
from annotaudit.checks.reference.patterns import Patterns
from annotaudit.errors import listed
from annotaudit.stats import rules
from annotaudit.stats.arrays import Bools, Floats, Ints, generator
from annotaudit.stats.rates import Units
from annotaudit.study import Study
from annotaudit.table import VOTE, TaskTable

if TYPE_CHECKING:
    from annotaudit.checks.repair.learning import Learnt


@dataclass(frozen=True)
class Context:
    task: TaskTable
    study: Study
    patterns: Patterns
    evidence: Evidence
    judged: dict[str, Ints]
    """The codes, per pattern, of each LLM, of their vote, and of any other to train on."""
    train_on: str | None
    n_tasks: int
    default: str | None
    """The only LLM, or the vote."""
    learnt: "Learnt | None" = None
    """Where `repaired` is among the judged."""

    @property
    def n_labels(self) -> int:
        return len(self.task.labels)

    @property
    def level(self) -> float:
        """What a verdict may spend: less than all, where people could stop after any round."""
        return self.task.looks[-1] if self.task.looks else rules.LEVEL

    @cached_property
    def before_settling(self) -> "Context | None":
        """With people's first answers as the reference, since only those show the ceiling."""
        patterns = self.patterns
        if self.task.settled is None or patterns.is_gold:
            return None
        first = replace(patterns, reference_votes=patterns.human_votes)
        return replace(self, task=replace(self.task, settled=None), patterns=first)

    @cached_property
    def comparisons(self) -> dict[str, Comparison]:
        return {name: compare_with_reference(self, name) for name in self.judged}

    @cached_property
    def fallback(self) -> Fallback | None:
        name = self.train_on if self.train_on in self.patterns.llm else self.default
        return find_fallback(self.task, self.comparisons.get(name or ""))

    @cached_property
    def safe_label(self) -> int:
        """For work that cannot do without a fallback: where none shows, the commonest label."""
        if self.fallback or self.train_on is None:
            return self.fallback.label if self.fallback else 0
        said = self.judged[self.train_on]
        return int(np.bincount(said[said >= 0], self.patterns.counts[said >= 0], 1).argmax())

    def rng(self, *purpose: str) -> np.random.Generator:
        return generator(self.study.seed, self.task.name, *purpose)

    def per_item(self, values: Ints) -> Ints:
        return values[self.patterns.of_item]

    def item_strata(self) -> Ints | None:
        """Each item's stratum, or -1 outside the frame. None for a plain random sample."""
        strata, frame = self.evidence.strata, self.evidence.coverage.frame
        return None if strata is None else self.per_item(np.where(frame, strata, -1))

    def is_derived(self, name: str) -> bool:
        return name not in self.patterns.llm


def make_context(task: TaskTable, study: Study, n_tasks: int) -> Context:
    """Without the derived annotators that `make_contexts` adds."""
    task, patterns, evidence = gather(task, study, n_tasks)
    judged = dict(patterns.llm)
    default = next(iter(patterns.voters or patterns.llm), None)
    if len(patterns.voters) >= 2:
        default = VOTE
        judged[VOTE] = patterns.vote
    train_on = study.train_on if study.train_on in judged else default
    return Context(task, study, patterns, evidence, judged, train_on, n_tasks, default)


def usable(context: Context) -> Bools:
    """The patterns that have a reference label and stand for a part of the dataset."""
    has_reference, weights = context.patterns.reference >= 0, context.evidence.weights
    return has_reference if weights is None else has_reference & (weights > 0)


def units_of(context: Context, patterns: Ints, counts: Floats | None = None) -> Units:
    """One unit per entry of `patterns`. Without `counts`, each is a single item."""
    weights, groups = context.evidence.weights, context.patterns.groups
    return Units(
        np.ones(len(patterns)) if counts is None else counts,
        None if weights is None else weights[patterns],
        None if groups is None else groups[patterns],
    )


def stand_in_notes(contexts: Sequence[Context]) -> Iterator[str]:
    """What the evidence guessed, and who stands in for --train-on where it did not label."""
    yield from dict.fromkeys(note for context in contexts for note in context.evidence.notes)
    tasks: dict[tuple[str, str], list[str]] = {}
    for context in contexts:
        wanted, name = context.study.train_on, context.train_on
        if wanted and name and wanted not in (name, VOTE):
            stand_in = "the vote" if name == VOTE else f"'{name}'"
            tasks.setdefault((wanted, stand_in), []).append(context.task.name)
    for (wanted, stand_in), names in tasks.items():
        yield (
            f"--train-on names '{wanted}', which did not label {listed(names, 5)}. "
            f"There, {stand_in} takes its place."
        )


def with_stated_rows(study: Study, contexts: Sequence[Context]) -> Study:
    """A saved study says how many rows --random-sample was stated for, as more may be added."""
    if study.random_sample is not True:
        return study
    return study.model_copy(update={"random_sample": max(one.task.n_items for one in contexts)})
