"""The result's section on each class."""

from dataclasses import replace

import numpy as np

from annotaudit.checks.context import merged_units
from annotaudit.checks.measures.measured import Measured
from annotaudit.schema.base import estimate
from annotaudit.schema.measures import TaskClass
from annotaudit.stats.ceiling import human_miss_rate

_AGREEMENT_FIELDS = ("raw", "fleiss_kappa", "krippendorff_alpha", "gwet_ac1")


def class_sections(measured: Measured) -> tuple[TaskClass, ...]:
    context = measured.context
    patterns, evidence = context.patterns, context.evidence
    rows, weighted = merged_units(context, np.flatnonzero(patterns.checked), [patterns.profile])
    plain = replace(weighted, weights=None)
    votes, n_raters = patterns.reference_votes[:, rows], patterns.n_raters[rows]
    n_humans = patterns.human_votes.sum(axis=0, dtype=np.int32)
    doubled, double_units = merged_units(
        context, np.flatnonzero(n_humans >= 2), patterns.human_votes
    )
    model = measured.subject
    is_checked_only = model and len(model.comparison.plain.said) and not model.comparison.parts
    no_reference = "no reference labels"
    alone, no_llm = estimate(None, "needs two or more LLMs"), estimate(None, "no LLM labels")
    sections = []
    for label, name in enumerate(context.task.labels):
        shares = votes[label] / n_raters
        miss = model.misses[label] if model else None
        # The repair's figures leave the checked items out.
        whole = measured.models[context.default or ""].misses[label] if context.learnt else miss
        prevalence = whole.prevalence if whole else None
        if not (model and model.comparison.parts) and evidence.covers_dataset:
            prevalence = weighted.rate(shares).interval
        ceiling = human_miss_rate(
            patterns.human_votes[label, doubled], n_humans[doubled], double_units
        )
        agreement, panel = measured.llm_agreement[label], measured.panels[label]
        why = miss.why_undefined if miss else no_reference
        why_unknown = "the annotator labelled only the checked items" if is_checked_only else why
        sections.append(
            TaskClass(
                label=name,
                n_reference=round(plain.total(patterns.reference[rows] == label)),
                minority=bool(len(rows)) and weighted.rate(shares).value < 1 / context.n_labels,
                agreement_verdict=panel.verdict if panel else None,
                human_agreement=measured.human_agreement[label],
                human_share=estimate(plain.rate(shares).interval, no_reference),
                prevalence=estimate(prevalence, why),
                human_miss_rate=estimate(
                    ceiling.interval if ceiling else None,
                    "needs 10 items of the class that two or more people labelled",
                ),
                n_hidden=estimate(miss.n_hidden, why_unknown) if miss else no_llm,
                max_miss=context.max_miss[label],
                **{field: getattr(agreement, field, alone) for field in _AGREEMENT_FIELDS},
            )
        )
    return tuple(sections)
