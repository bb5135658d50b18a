"""What every check starts from: one task, its patterns, and how its reference was chosen."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from annotaudit.candidates import FINAL
from annotaudit.checks.candidate import Candidate, Learnt
from annotaudit.checks.fallback import Fallback, find_fallback
from annotaudit.checks.reference.comparison import Comparison, compare_with_reference
from annotaudit.checks.reference.evidence import Evidence
from annotaudit.checks.reference.patterns import Patterns
from annotaudit.stats import rules
from annotaudit.stats.arrays import Bools, Floats, Ints, generator
from annotaudit.stats.patterns import distinct_rows, totals
from annotaudit.stats.rates import Units
from annotaudit.study import Study
from annotaudit.study.judging import miss_limits
from annotaudit.table import TaskTable

_Value = TypeVar("_Value", bound=np.generic)


@dataclass(frozen=True)
class Context:
    task: TaskTable
    study: Study
    patterns: Patterns
    evidence: Evidence
    candidates: dict[str, Candidate]
    """Each LLM, their vote, and any other to train on."""
    train_on: str | None
    n_tasks: int
    default: str | None
    """The only LLM, or the vote."""
    n_choices: float
    """How many independent candidates the checked items could have picked among."""
    wanted: str | None = None
    """What --train-on names, which this task may lack."""
    n_tries: int = 1
    """How many versions the checked items have judged."""
    fits: dict[str, Any] = field(default_factory=dict)
    """What was slow to learn. It is per item, so a context on other patterns shares it."""

    @property
    def judges_final(self) -> bool:
        """`train_on` is then the default: the final dataset is judged after all else."""
        return self.wanted == FINAL and FINAL not in self.candidates and bool(self.default)

    @property
    def n_labels(self) -> int:
        return len(self.task.labels)

    @cached_property
    def max_miss(self) -> list[float]:
        """By label."""
        return [*miss_limits(self.study, self.task.labels).values()]

    @cached_property
    def judged(self) -> dict[str, Ints]:
        return {name: one.codes for name, one in self.candidates.items()}

    @property
    def learnt(self) -> Learnt | None:
        return self.candidates[self.train_on].learnt if self.train_on else None

    @property
    def level(self) -> float:
        """What a verdict may spend: less than all, where people could stop after any round."""
        return self.task.looks[-1] if self.task.looks else rules.LEVEL

    def clearing_level(self, name: str) -> float:
        """Less again for a candidate that may have been picked for its luck on these items."""
        # Whoever tries until a version passes has every chance. The later ones add up to a half.
        n_chances = max(2 * self.n_tries * (self.n_tries - 1), 1)
        return self.level / n_chances / (1 if name == self.default else self.n_choices)

    @property
    def version(self) -> str | None:
        """Whose labels count as this version. Learnt ones change with every label."""
        return self.default if self.learnt else self.train_on

    @cached_property
    def lacks_fresh_labels(self) -> bool:
        """Whether all the checked items were tuned on."""
        past = self.task.past
        apart = [one for one in (past.tuning and past.tuning.rows, past.quoted) if one is not None]
        if not apart or self.evidence.kind == "all-items":
            return False
        checked = np.flatnonzero(self.per_item(self.patterns.checked))
        return not len(np.setdiff1d(checked, np.concatenate(apart)))

    def on(self, patterns: Patterns, ours: Ints) -> "Context":
        """For other patterns, each of which is a part of one of `ours`."""
        candidates = {n: replace(one, codes=one.codes[ours]) for n, one in self.candidates.items()}
        evidence = self.evidence.of_patterns(ours)
        return replace(self, patterns=patterns, evidence=evidence, candidates=candidates)

    @cached_property
    def before_settling(self) -> "Context | None":
        """With people's first answers as the reference, since only those show the ceiling."""
        patterns = self.patterns
        if self.task.settled is None or patterns.is_gold:
            return None
        first = replace(patterns, reference_votes=patterns.human_votes)
        return replace(self, task=replace(self.task, settled=None), patterns=first)

    @cached_property
    def _comparisons(self) -> dict[str, Comparison]:
        return {}

    def comparison(self, name: str) -> Comparison:
        if name not in self._comparisons:
            found = compare_with_reference(self.patterns, self.evidence, self.candidates[name])
            self._comparisons[name] = found
        return self._comparisons[name]

    @cached_property
    def fallback(self) -> Fallback | None:
        name = self.train_on if self.train_on in self.patterns.llm else self.default
        return find_fallback(self.task, self.comparison(name) if name else None)

    @cached_property
    def safe_label(self) -> int:
        """For work that cannot do without a fallback: where none shows, the commonest label."""
        if self.fallback or self.train_on is None:
            return self.fallback.label if self.fallback else 0
        said = self.judged[self.train_on]
        return int(np.bincount(said[said >= 0], self.patterns.counts[said >= 0], 1).argmax())

    def rng(self, *purpose: str) -> np.random.Generator:
        return generator(self.study.seed, self.task.name, *purpose)

    def per_item(self, values: NDArray[_Value]) -> NDArray[_Value]:
        return values[self.patterns.of_item]

    def item_strata(self) -> Ints | None:
        """Each item's stratum, or -1 outside the frame. None for a plain random sample."""
        strata, frame = self.evidence.strata, self.evidence.coverage.frame
        return None if strata is None else self.per_item(np.where(frame, strata, -1))

    def is_derived(self, name: str) -> bool:
        return name not in self.patterns.llm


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


def units_for(context: Context, counts: Floats, answered: Bools) -> Units:
    """The `answered` patterns, weighted within the evidence's strata to stand for `counts`."""
    own, strata, weights = counts * answered, context.evidence.strata, None
    if strata is not None:
        weights = (totals(strata, counts, 0) / np.maximum(totals(strata, own, 0), 1))[strata]
    return Units(own, weights, context.patterns.groups)


def merged_units(context: Context, rows: Ints, keys: Iterable[Ints]) -> tuple[Ints, Units]:
    """One of the patterns `rows` for each distinct value of the keys, and the units of those."""
    patterns, evidence = context.patterns, context.evidence
    is_weighed = None if evidence.weights is None else (evidence.weights > 0).astype(np.int8)
    apart = (
        k[rows] for k in (*keys, evidence.strata, patterns.groups, is_weighed) if k is not None
    )
    _, example, counts = distinct_rows(apart, len(rows), patterns.counts[rows])
    return rows[example], units_of(context, rows[example], counts)
