"""Everything that is measured about one task before any severity is decided."""

from dataclasses import dataclass, field
from itertools import compress
from typing import Any

import numpy as np

from annotaudit.checks.context import Context
from annotaudit.checks.measures.accuracy import Accuracy, measure_accuracy
from annotaudit.checks.measures.agreement import measure_agreement
from annotaudit.checks.measures.answers import asked
from annotaudit.checks.measures.collapse import Collapse, check_collapse
from annotaudit.checks.measures.doubts import Doubt, find_doubts
from annotaudit.checks.measures.misses import Miss, measure_misses, why_undefined
from annotaudit.checks.measures.panel import Panel, judge_panel
from annotaudit.checks.recovery.offsets import Offsets, check_recovery
from annotaudit.checks.reference.comparison import Comparison, Matched
from annotaudit.schema.base import estimate
from annotaudit.schema.measures import Agreement, Agreements
from annotaudit.stats import rules
from annotaudit.stats.arrays import Bools, Ints
from annotaudit.stats.quality import Overall, quality
from annotaudit.stats.significance import holm

_TOO_FEW = "too few items have both its label and a reference label"


@dataclass(frozen=True)
class Judged:
    """A candidate against the reference. Every one is measured alike."""

    name: str
    comparison: Comparison
    matched: Matched
    """The weighted items that the overall figures rest on."""
    why_no_figure: str
    accuracy: Accuracy
    quality: Overall
    misses: list[Miss]
    doubts: list[set[Doubt]]
    """By label, as are the misses."""
    collapse: Collapse | None
    asked: Bools
    """The patterns on which it should have answered."""


@dataclass(frozen=True)
class Measured:
    context: Context
    models: dict[str, Judged]
    offsets: list[Offsets]
    """One for each model that has scores."""
    agreement: Agreements
    llm_agreement: list[Agreement | None]
    """By label, as are the next two."""
    human_agreement: list[Agreement | None]
    panels: list[Panel | None]
    recommended: dict[str, Ints] = field(default_factory=dict)
    """By candidate, each item's label from a repair that a later check advises in its place."""

    @property
    def subject(self) -> Judged | None:
        """The annotator that the verdict is about."""
        return self.models.get(self.context.train_on or "")

    @property
    def own_offsets(self) -> Offsets | None:
        name = self.context.train_on
        return next((one for one in self.offsets if one.recovery.annotator == name), None)

    @property
    def fallback_label(self) -> int | None:
        return self.context.fallback.label if self.context.fallback else None


def judge(context: Context, name: str) -> Judged:
    comparison, misses = context.comparison(name), measure_misses(context, name)
    matched = comparison.weighted
    matched = matched.where((matched.reference >= 0) & comparison.covers_dataset)
    scale = None if context.task.scale is None else np.array(context.task.scale)
    rng, fallback = context.rng(name, "quality"), context.fallback
    accuracy, doubts = measure_accuracy(context, name, matched), find_doubts(context, name, misses)
    return Judged(
        name,
        comparison,
        matched,
        why_undefined(context, comparison.covers_dataset, _TOO_FEW),
        accuracy,
        quality(matched.reference, matched.said, matched.units, context.n_labels, rng, scale),
        misses,
        [own | {accuracy.doubt} if accuracy.doubt else own for own in doubts],
        check_collapse(context, comparison, fallback, misses) if fallback else None,
        asked(context, name),
    )


def measure(context: Context) -> Measured:
    fallback, models = context.fallback, {name: judge(context, name) for name in context.candidates}
    macro_f1 = {name: one.quality.macro_f1 for name, one in models.items()}
    offsets = [
        check_recovery(
            context.task,
            scores,
            reference=context.per_item(context.patterns.reference),
            strata=context.item_strata(),
            fallback=fallback.label if fallback else None,
            study=context.study,
            stored_macro_f1=estimate(macro_f1.get(scores.annotator)).value,
        )
        for scores in context.task.scores
    ]
    llm, llm_by_class = measure_agreement(context, "llm")
    human, human_by_class = measure_agreement(context, "human")
    panels = [
        judge_panel(context, label, agreement, bool(fallback and fallback.label == label))
        if agreement and agreement.n_items
        else None
        for label, agreement in enumerate(llm_by_class)
    ]
    agreements = Agreements(llm=llm, human=human)
    return Measured(context, models, offsets, agreements, llm_by_class, human_by_class, panels)


@dataclass(frozen=True)
class Survivors:
    misses: frozenset[tuple[str, str, int]]
    """Task, annotator and label, as is the next."""
    precisions: frozenset[tuple[str, str, int]]
    collapses: frozenset[tuple[str, str]]


def find_survivors(tasks: list[Measured]) -> Survivors:
    """Holm's correction over the run's tests of misses, of precision, and of the fallback."""
    models = [(task.context.task.name, model) for task in tasks for model in task.models.values()]
    classes = {
        (task, model.name, label): miss
        for task, model in models
        for label, miss in enumerate(model.misses)
    }
    level = min((task.context.level for task in tasks), default=rules.LEVEL)
    return Survivors(
        _surviving(
            {
                key: miss.p_value
                for key, miss in classes.items()
                if miss.n_class >= rules.FEWEST_CLASS_ITEMS
            },
            level,
        ),
        _surviving({key: miss.precision.p_value for key, miss in classes.items()}, level),
        _surviving(
            {(task, one.name): one.collapse.p_value for task, one in models if one.collapse}, level
        ),
    )


def _surviving(p_values: dict[Any, float | None], level: float) -> frozenset[Any]:
    tested = {key: p for key, p in p_values.items() if p is not None}
    return frozenset(compress(tested, holm([*tested.values()]) <= level))
