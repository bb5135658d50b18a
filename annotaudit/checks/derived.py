"""Every task's context, with the derived annotator that --train-on names."""

from dataclasses import replace

import numpy as np

from annotaudit.checks.context import Context, make_context
from annotaudit.checks.reference.patterns import find_patterns
from annotaudit.checks.repair.learning import Learnt, learn, why_no_repair
from annotaudit.errors import AnnotauditError, did_you_mean, listed
from annotaudit.schema.repair import REPAIRED
from annotaudit.stats.arrays import Ints
from annotaudit.stats.consensus import any_flag, dawid_skene
from annotaudit.table import VOTE, Dataset

COMBINATIONS = ("any-flag", "dawid-skene")
# With two annotators, the model has more unknowns than their labels can settle.
FEWEST_FOR_DAWID_SKENE = 3
_NEEDS = {
    VOTE: "It needs two or more LLMs.",
    "any-flag": "It needs two or more LLMs on the same items, and a --fallback.",
    "dawid-skene": "It needs three or more LLMs on the same items.",
}


def make_contexts(dataset: Dataset) -> list[Context]:
    study, n_tasks = dataset.study, len(dataset.tasks)
    contexts = [_with_wanted(make_context(task, study, n_tasks)) for task in dataset.tasks]
    wanted = study.train_on
    names = dict.fromkeys(name for context in contexts for name in context.judged)
    if wanted is None or wanted in names:
        return contexts
    if reason := why_no_repair(contexts[0]) if wanted == REPAIRED else _NEEDS.get(wanted):
        raise AnnotauditError(f"--train-on {wanted} cannot be used here. {reason}")
    choices = f"Choose one of {listed(names)}." if names else "Name the LLMs with --llm."
    raise AnnotauditError(
        f"--train-on names '{wanted}', which is no LLM in the data."
        f"{did_you_mean(wanted, [*names, REPAIRED, *COMBINATIONS])} {choices}"
    )


def combination(context: Context, name: str) -> Ints | None:
    """Codes per pattern. An item that fewer than two LLMs labelled keeps what it has."""
    patterns, shared = context.patterns, context.patterns.n_llm_votes >= 2
    if name == "any-flag" and shared.any() and context.fallback:
        codes = any_flag(patterns.llm_votes, patterns.counts, context.fallback.label)
    elif name == "dawid-skene" and shared.any() and len(patterns.voters) >= FEWEST_FOR_DAWID_SKENE:
        answers = [patterns.llm[voter] for voter in patterns.voters]
        codes = dawid_skene(answers, patterns.counts * shared, context.n_labels, context.rng(name))
    else:
        return None
    return np.where(shared, codes, patterns.vote)


def with_repair(context: Context, learnt: Learnt) -> Context:
    """Items of one pattern can get different repaired labels, so the patterns are found again."""
    trusts = context.study.trust_reference
    finer = find_patterns(context.task, trust_people=trusts, apart=learnt.labels)
    item = np.empty(len(finer.counts), np.intp)
    item[finer.of_item] = np.arange(len(finer.of_item))
    coarser = context.patterns.of_item[item]
    judged = {name: codes[coarser] for name, codes in context.judged.items()}
    return replace(
        context,
        patterns=finer,
        evidence=context.evidence.of_patterns(coarser),
        judged=judged | {REPAIRED: learnt.labels[item]},
        train_on=REPAIRED,
        learnt=learnt,
    )


def _with_wanted(context: Context) -> Context:
    wanted = context.study.train_on
    if wanted is None or wanted in context.judged:
        return context
    if wanted == REPAIRED and not why_no_repair(context):
        return with_repair(context, learn(context))
    if (codes := combination(context, wanted)) is not None:
        return replace(context, judged=context.judged | {wanted: codes}, train_on=wanted)
    return context
