"""What a task's verdict rests on, and which checks could not run."""

from collections.abc import Iterator
from typing import Literal

import numpy as np

from annotaudit.checks.context import Context, units_for
from annotaudit.checks.measures.doubts import n_uncovered
from annotaudit.checks.measures.measured import Measured
from annotaudit.phrases import as_typed, count
from annotaudit.schema.base import Estimate, Skipped, estimate
from annotaudit.schema.measures import Reference
from annotaudit.stats import rules
from annotaudit.table import TIE


def reference_section(measured: Measured) -> Reference:
    context, patterns = measured.context, measured.context.patterns
    n_checked = patterns.count(patterns.checked)
    kind: Literal["gold", "several-humans", "one-human", "none"] = "none"
    if n_checked:
        mostly_double = patterns.count(patterns.n_raters >= 2) >= n_checked / 2
        kind = "gold" if patterns.is_gold else "several-humans" if mostly_double else "one-human"
    partitioned = any(len(model.comparison.parts) > 1 for model in measured.models.values())
    return Reference(
        kind=kind,
        n_humans=len(context.task.with_role("human")),
        n_ties=patterns.count(patterns.reference == TIE),
        sampling=context.evidence.kind,
        is_stated=context.evidence.is_stated,
        n_uncovered=n_uncovered(context, measured.subject.comparison if measured.subject else None),
        n_skipped=patterns.count(patterns.skipped),
        n_unlabellable=patterns.count(patterns.unlabellable),
        unlabellable_share=_unlabellable_share(context),
        group=context.evidence.group,
        n_choices=_n_choices(context),
        partitioned=partitioned,
        note=context.study.reference_note,
        caveats=tuple(_caveats(measured, kind, partitioned)) if n_checked else (),
    )


def skipped_checks(measured: Measured) -> Iterator[Skipped]:
    context, agreement = measured.context, measured.agreement
    for check, among, section in [
        ("llm-agreement", "LLMs", agreement.llm),
        ("human-agreement", "people", agreement.human),
    ]:
        if section is None:
            yield Skipped(check=check, reason=f"It needs two or more {among}.")
        elif not section.n_items:
            yield Skipped(check=check, reason=f"No item has labels from two {among}.")
    if not context.judged:
        yield Skipped(check="misses", reason="There are no LLM labels: name them with --llm.")
    elif context.evidence.kind == "none":
        reason = (
            "There are no reference labels. Name them with --gold or --human, or label some items "
            "with `annotaudit label`."
        )
        yield Skipped(check="misses", reason=reason)
        yield Skipped(check="fallback-collapse", reason=reason)
    elif model := measured.subject:
        if not model.comparison.covers_dataset:
            reason = (
                "A large part of the dataset has no reference labels at all. Draw items from "
                "every part with `annotaudit sample`."
            )
            yield Skipped(check="misses", reason=reason)
        elif not len(model.comparison.plain.said):
            reason = f"No item has both a reference label and a label from {model.name}."
            yield Skipped(check="misses", reason=reason)
    if not context.task.scores:
        reason = "There are no scores. Pass --scores, or rerun a model with --model and --prompt."
        yield Skipped(check="recovery", reason=reason)


def _caveats(measured: Measured, kind: str, partitioned: bool) -> Iterator[str]:
    context, patterns = measured.context, measured.context.patterns
    if kind == "one-human":
        yield (
            "Most items have one human label, so every finding is relative to these labels: a "
            "person's errors count against the model. Have some items labelled twice."
        )
    if kind == "several-humans":
        yield (
            "Findings are relative to these human labels. People's disagreements are allowed for, "
            "but an error that they share counts against the model."
        )
    n_unused = patterns.count(patterns.human_votes.any(axis=0) & ~patterns.checked)
    if n_unused and not context.task.with_role("gold"):
        yield f"People were tied on {count(n_unused, 'item')}, which the reference leaves out."
    elif n_unused:
        yield (
            f"{count(n_unused, 'item')} with human labels but no gold label are not part of the "
            "reference. Leave out --gold to use them."
        )
    if context.level < rules.LEVEL and not context.judges_final:
        yield (
            "People labelled in rounds and could stop after each, so the verdicts rest on "
            f"{as_typed(1 - context.level)} intervals, which are wider than those shown."
        )
    if (n_choices := _n_choices(context)) > 1:
        yield (
            "The same checked items could have picked another candidate, so clearing this one "
            f"allows for a choice among {n_choices:g} independent ones."
        )
    if (settled := context.task.settled) is not None:
        yield (
            f"People settled {count((settled.codes >= 0).sum(), 'item')} on which they differed. "
            "Those labels are final; their agreement and the ceiling come from their first answers."
        )
    if partitioned:
        yield (
            "Parts of the dataset were labelled by fewer models than the checked items. Each part "
            "is judged by its own models' errors on the checked items, which assumes that the "
            "parts hold the same kind of text."
        )
    if patterns.groups is not None:
        n_groups = len(np.unique(patterns.groups[patterns.checked]))
        if n_groups < rules.FEWEST_GROUPS:
            yield f"The checked items fall in only {n_groups} groups, so the intervals are rough."


def _n_choices(context: Context) -> float:
    return 1 if context.train_on == context.default else context.n_choices


def _unlabellable_share(context: Context) -> Estimate | None:
    patterns, evidence = context.patterns, context.evidence
    if not patterns.unlabellable.any():
        return None
    counts = patterns.counts * evidence.coverage.frame
    units = units_for(context, counts, patterns.checked | patterns.unlabellable)
    return estimate(units.rate(patterns.unlabellable).interval)
