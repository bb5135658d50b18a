"""Fit the checked items, and give every item its chance of each label without its own."""

from collections.abc import Iterator

import numpy as np

from annotaudit.checks.candidate import Learnt
from annotaudit.checks.context import Context, units_of, usable
from annotaudit.checks.repair.signals import Signals
from annotaudit.stats import rules
from annotaudit.stats.arrays import Bools, Floats, Ints
from annotaudit.stats.contrast import stratified_folds
from annotaudit.stats.crossfit import N_FOLDS
from annotaudit.stats.logit import Features, fit_logit
from annotaudit.stats.patterns import totals

_MOST_FITTED = 20_000
MOST_LABELS = 100
_BLOCK_CELLS = 4_000_000
_PSEUDO_COUNT = 0.5


def why_no_repair(context: Context) -> str | None:
    patterns, evidence = context.patterns, context.evidence
    kept = usable(context) & (patterns.n_llm_votes > 0)
    sizes = np.bincount(patterns.reference[kept], patterns.counts[kept])
    more = "Have people label some with `annotaudit sample`."
    if not patterns.voters:
        return "There are no LLM labels to repair: name them with --llm."
    if context.n_labels > MOST_LABELS:
        return f"Repair takes up to {MOST_LABELS} labels, and there are {context.n_labels:,}."
    if sizes.sum() < rules.FEWEST_TO_REPAIR:
        return (
            f"Repair needs {rules.FEWEST_TO_REPAIR} items with both an LLM's label and a "
            f"reference, and there are {sizes.sum():.0f}. {more}"
        )
    if (sizes >= rules.FEWEST_CLASS_ITEMS).sum() < 2:
        return (
            f"Repair needs two classes with {rules.FEWEST_CLASS_ITEMS} checked items each. {more}"
        )
    if not evidence.covers_dataset or evidence.by_reference or context.lacks_fresh_labels:
        return f"The checked items cannot stand for the others, so repair would mislearn. {more}"
    if patterns.groups is not None and len(np.unique(patterns.groups[kept])) < N_FOLDS:
        return f"Repair needs checked items from {N_FOLDS} groups or more. {more}"
    return None


def learn(context: Context, *, with_text: bool = True) -> Learnt:
    """From the sample. Needs `why_no_repair` to be None."""
    key, patterns = "repair" if with_text else "repair without texts", context.patterns
    if key not in context.fits:
        truth = context.per_item(np.where(usable(context), patterns.reference, -1))
        mass = context.per_item(units_of(context, np.arange(len(patterns.counts))).mass)
        context.fits[key] = learn_from(context, truth, mass, with_text=with_text)
    found: Learnt = context.fits[key]
    return found


def learn_from(
    context: Context, reference: Ints, weights: Floats | None = None, *, with_text: bool = True
) -> Learnt:
    """From the items that have a label here. The weights only say how common each class is."""
    patterns, key = context.patterns, "signals" if with_text else "signals without texts"
    signals = context.fits[key] = context.fits.get(key) or Signals(context, with_text=with_text)
    related, order = (
        related_items(context, signals),
        context.rng("repair").permutation(signals.order),
    )
    is_checked = (reference >= 0) & context.per_item(patterns.n_llm_votes > 0)
    checked = order[is_checked[order]]
    fold = np.full(len(related), N_FOLDS)
    fold[checked] = stratified_folds(
        reference[checked], related[checked], N_FOLDS, context.rng("folds")
    )

    rows = checked[:_MOST_FITTED]
    (features, priors), truth = signals.features(rows), reference[rows]
    mass = np.ones(len(rows)) if weights is None else weights[rows] / weights[rows].mean()
    fits = []
    for held_out in range(N_FOLDS + 1):
        train = fold[rows] != held_out
        sizes = totals(truth[train], mass[train], context.n_labels)
        # The plain argmax would miss most of a rare class.
        boost = 1 / np.sqrt(sizes + _PSEUDO_COUNT) * (sizes > 0)
        fits.append((fit_logit(features.of_rows(train), truth[train], priors), boost))

    chances = np.empty((len(related), context.n_labels), np.float32)
    labels = np.empty_like(reference)
    for block, described in _blocks(signals, features):
        for at, (fit, boost) in enumerate(fits):
            own = fold[block] == at
            chances[block[own]] = found = fit.chances(described.of_rows(own))
            labels[block[own]] = (found * boost).argmax(axis=1)
    said = context.per_item(context.judged[context.default or ""])
    labels = np.where(_is_beyond_the_sample(context, said, reference, checked), said, labels)
    return Learnt(chances, labels, checked, related, order, signals.names)


def _blocks(signals: Signals, example: Features) -> Iterator[tuple[Ints, Features]]:
    n_cells = len(signals.order) * (example.shared[0].size + example.own[0].size)
    for block in np.array_split(np.arange(len(signals.order)), n_cells // _BLOCK_CELLS + 1):
        yield block, signals.features(block)[0]


def related_items(context: Context, signals: Signals) -> Ints:
    groups, copies = context.task.groups, signals.copies
    alone = np.empty(len(signals.order), np.intp)
    alone[signals.order] = np.arange(len(alone))
    if copies is not None:
        # A text that would fill a fold alone, such as "[removed]", is a placeholder and no item.
        is_filler = (np.bincount(copies) * N_FOLDS > len(copies))[copies]
        if is_filler.any():
            apart = np.where(is_filler, len(copies) + alone, copies)
            copies = np.unique(apart, return_inverse=True)[1]
    if groups is None or copies is None:
        return next(codes for codes in (groups, copies, alone) if codes is not None)
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    n = len(groups)
    links = coo_array((np.ones(n), (groups, n + copies)), (2 * n, 2 * n))
    return connected_components(links, directed=False)[1][groups]


def _is_beyond_the_sample(context: Context, said: Ints, truth: Ints, checked: Ints) -> Bools:
    """Items of a partition or a class that nobody checked, which keep the label that they have."""
    patterns = context.patterns
    n_true = np.bincount(truth[checked], minlength=context.n_labels)
    n_given = np.bincount(said[checked][said[checked] >= 0], minlength=context.n_labels)
    unseen = np.flatnonzero((n_true == 0) & (n_given < rules.FEWEST_CLASS_ITEMS))
    return np.isin(said, unseen) | ~context.evidence.coverage.frame[patterns.of_item]
