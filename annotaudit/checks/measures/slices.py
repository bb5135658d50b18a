"""The train-on annotator's miss and fallback rates in each slice of the dataset."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from annotaudit.checks.context import Context
from annotaudit.checks.measures.group_shares import group_shares
from annotaudit.checks.measures.measured import Measured
from annotaudit.checks.measures.misses import Miss, measure_misses
from annotaudit.checks.measures.slice_values import slice_values
from annotaudit.checks.reference.evidence import with_arrays
from annotaudit.findings import POOR_SLICE
from annotaudit.phrases import as_typed, count, span
from annotaudit.schema.base import Finding, Skipped, estimate
from annotaudit.schema.measures import GroupContrast, GroupShare, Slice, SliceClass
from annotaudit.stats import rules
from annotaudit.stats.arrays import Ints
from annotaudit.stats.outliers import as_rate, outliers
from annotaudit.stats.rates import Rate, Units


class _Part(NamedTuple):
    value: str
    n_items: int
    fallback_rate: Rate
    misses: list[Miss]

    def rates(self) -> list[Rate]:
        """The fallback rate, then each class's miss rate where it has enough items to test."""
        return [self.fallback_rate, *map(self._as_rate, self.misses)]

    def _as_rate(self, miss: Miss) -> Rate:
        rate = as_rate(miss.rate if miss.n_reference >= rules.FEWEST_CLASS_ITEMS else None)
        if miss.prevalence is None:
            return rate
        return rate.for_rows(max(miss.prevalence.value * self.n_items, miss.n_reference))


class Sliced(NamedTuple):
    slices: tuple[Slice, ...] = ()
    shares: tuple[GroupShare, ...] = ()
    skipped: tuple[Skipped, ...] = ()
    findings: tuple[Finding, ...] = ()
    contrasts: tuple[GroupContrast, ...] = ()


def sliced(measured: Measured) -> Sliced:
    context, name = measured.context, measured.context.train_on
    if not context.study.by:
        return Sliced()
    if name is None:
        return Sliced(skipped=(Skipped(check="slices", reason="There are no LLM labels."),))
    columns = [column for column in dict.fromkeys(context.study.by) if column in context.task.items]
    parts = {column: _parts(measured, name, column) for column in columns}
    rates = {column: [part.rates() for part in found] for column, found in parts.items()}
    n_tests = sum(rate.n > 0 for table in rates.values() for row in table for rate in row)
    level = rules.LEVEL / max(n_tests * context.n_tasks, 1)
    slices = []
    for column, found in parts.items():
        differs = np.column_stack([outliers(r, level) for r in zip(*rates[column], strict=True)])
        slices += [
            _section(measured, column, part, [bool(flag) for flag in flags])
            for part, flags in zip(found, differs, strict=True)
        ]
    skipped = [
        Skipped(check="slices", reason=f"This task's items have no column '{column}'.")
        for column in context.study.by
        if column not in columns
    ]
    by_group = [one for column in columns for one in group_shares(measured, name, column)]
    shares = tuple(one for one in by_group if isinstance(one, GroupShare))
    contrasts = tuple(one for one in by_group if isinstance(one, GroupContrast))
    poor = tuple(_poor(measured, name, parts))
    return Sliced(tuple(slices), shares, tuple(skipped), poor, contrasts)


def _poor(measured: Measured, name: str, parts: dict[str, list[_Part]]) -> Iterator[Finding]:
    """Slices that surely miss too much of a class, where the whole does not."""
    context, overall = measured.context, measured.models[name].misses
    tested = [
        (column, part, label, miss)
        for column, found in parts.items()
        for part in found
        for label, miss in enumerate(part.misses)
        if len(found) > 1 and miss.n_class >= rules.FEWEST_IN_A_SLICE
    ]
    for column, part, label, miss in tested:
        is_sure = miss.rate and (miss.p_value or 0) <= context.level / len(tested) / context.n_tasks
        is_excused = "at-human-level" in (miss.evidence, overall[label].evidence)
        if miss.rate and is_sure and not is_excused and overall[label].verdict != "flag":
            yield POOR_SLICE.on(
                context.task.name,
                annotator=name,
                label=context.task.labels[label],
                quotes=(f"'{part.value}'",),
                column=column,
                value=part.value,
                items=count(part.n_items, "item"),
                n_missed=miss.n_missed,
                n_reference=miss.n_reference,
                rate=span(miss.rate),
                limit=as_typed(context.max_miss[label]),
            )


def _parts(measured: Measured, name: str, column: str) -> list[_Part]:
    values, of_item = slice_values(measured.context.task.items[column])
    parts = []
    for at, value in enumerate(values):
        context = _narrowed(measured.context, np.flatnonzero(of_item == at))
        patterns, codes = context.patterns, context.judged[name]
        fallback_rate = Rate(0.0, 0.0)
        if measured.fallback_label is not None:
            units = Units(patterns.counts, groups=patterns.groups)
            fallback_rate = units.rate(codes == measured.fallback_label, codes >= 0)
        misses = measure_misses(context, name)
        parts.append(_Part(value, len(patterns.of_item), fallback_rate, misses))
    return parts


def _narrowed(context: Context, rows: Ints) -> Context:
    """The context of these items alone. They keep the strata that the sample was drawn in."""
    patterns = context.patterns
    kept, of_item, counts = np.unique(
        patterns.of_item[rows], return_inverse=True, return_counts=True
    )
    llm = {name: codes[kept] for name, codes in patterns.llm.items()}
    fewer = with_arrays(patterns, kept, of_item=of_item, counts=counts.astype(float), llm=llm)
    return context.on(fewer, kept)


def _section(measured: Measured, column: str, part: _Part, differs: list[bool]) -> Slice:
    context = measured.context
    no_rate = "gave no labels" if measured.context.fallback else "no fallback label"
    return Slice(
        column=column,
        value=part.value,
        annotator=context.train_on or "",
        n_items=part.n_items,
        fallback_rate=estimate(part.fallback_rate.interval, no_rate),
        fallback_differs=differs[0],
        classes=tuple(
            SliceClass(
                label=label,
                n_reference=miss.n_reference,
                n_missed=miss.n_missed,
                miss_rate=estimate(miss.rate, miss.why_undefined),
                differs=flag,
            )
            for label, miss, flag in zip(context.task.labels, part.misses, differs[1:], strict=True)
        ),
    )
