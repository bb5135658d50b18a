"""What a classifier would inherit from the LLM's labels, the corrected ones and the reference."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np
import polars as pl

from annotaudit.checks.context import Context, units_of, usable
from annotaudit.checks.measures.measured import Measured
from annotaudit.checks.recovery.offsets import prior_for, scored_items
from annotaudit.schema.base import Skipped, estimate
from annotaudit.schema.measures import Downstream, DownstreamClass
from annotaudit.schema.result import Task
from annotaudit.stats.arrays import Bools, Floats, Ints
from annotaudit.stats.crossfit import N_FOLDS, learn_offsets
from annotaudit.stats.offsets import apply_offsets, fit_offsets
from annotaudit.stats.quality import quality
from annotaudit.stats.text_classifier import text_features, train_and_predict
from annotaudit.table import ITEM, MISSING, Scores

FEWEST_TEST_ITEMS = 30
_MOST_ITEMS = 10_000
_MOST_CORRECTED_MODELS = 3


@dataclass(frozen=True)
class Source:
    """A set of labels to train on."""

    trained_on: Literal["llm", "corrected", "human"]
    annotator: str | None
    labelled: Bools
    labels: Callable[[Ints], Ints]
    """A code per item, given a reference in which the test items' labels are blanked."""
    weights: Floats | None = None


@dataclass(frozen=True)
class Predictions:
    source: Source
    n_train: int
    rows: Ints
    labels: Ints


def with_downstream(measured: Measured, task: Task) -> Task:
    context = measured.context
    reason = _obstacle(context)
    found = [] if reason else held_out_predictions(context)
    skipped = []
    if not found:
        reason = reason or (
            f"It needs {FEWEST_TEST_ITEMS} or more items with a text and a reference label, in "
            f"{N_FOLDS} or more groups. Get some with `annotaudit sample`."
        )
        skipped.append(Skipped(check="downstream", reason=reason))
    elif not context.task.scores:
        reason = "Corrected labels need scores. Pass --scores, or --model and --prompt."
        skipped.append(Skipped(check="downstream-corrected", reason=reason))
    sections = tuple(_section(context, predictions) for predictions in found)
    return task.with_(*skipped, downstream=sections)


def _obstacle(context: Context) -> str | None:
    if context.task.text_column is None:
        return "It needs the items' text. Name its column with --text."
    if context.train_on is None:
        return "There are no LLM labels: name them with --llm."
    if not context.evidence.covers_dataset:
        return "A large part of the dataset has no reference labels to test on."
    return None


def held_out_predictions(context: Context) -> list[Predictions]:
    """Cross-validate over the checked items.

    A fold's classifiers see neither its items, nor their groups, nor copies of their texts, and
    the offsets of its corrected labels are fitted without those items' reference labels.
    """
    task = context.task
    texts = task.items[task.text_column or ITEM].cast(pl.String).fill_null("").str.strip_chars()
    has_text = (texts != "").to_numpy()
    copies = texts.rank("dense").to_numpy()
    groups = copies if task.groups is None else task.groups
    by_id = task.items[ITEM].arg_sort().to_numpy()
    order = context.rng("downstream").permutation(by_id[np.argsort(copies[by_id], kind="stable")])
    order = order[has_text[order]]

    checked = usable(context)[context.patterns.of_item]
    reference = np.where(checked, context.per_item(context.patterns.reference), MISSING)
    test = order[checked[order]][:_MOST_ITEMS]
    names, unit = np.unique(groups[test], return_inverse=True)
    if len(test) < FEWEST_TEST_ITEMS or len(names) < N_FOLDS:
        return []
    folds = (context.rng("downstream folds").permutation(len(names)) % N_FOLDS)[unit]
    sources = list(_sources(context, checked))
    pools = [order[source.labelled[order]][:_MOST_ITEMS] for source in sources]
    used = order[np.isin(order, np.concatenate([test, *pools]))]
    features = text_features(texts.gather(used).to_list())
    position = np.zeros(task.n_items, dtype=np.intp)
    position[used] = np.arange(len(used))

    predicted = np.full((len(sources), len(test)), MISSING)
    n_train = np.zeros(len(sources))
    for fold in range(N_FOLDS):
        held = test[folds == fold]
        hidden = np.isin(groups, groups[held]) | np.isin(copies, copies[held])
        known = np.where(hidden, MISSING, reference)
        for at, (source, pool) in enumerate(zip(sources, pools, strict=True)):
            if len(train := pool[~hidden[pool]]):
                weights = None if source.weights is None else source.weights[train]
                predicted[at, folds == fold] = train_and_predict(
                    features[position[train]],
                    source.labels(known)[train],
                    weights,
                    features[position[held]],
                )
                n_train[at] += len(train) / N_FOLDS
    return [
        Predictions(source, round(n), test, labels)
        for source, n, labels in zip(sources, n_train, predicted, strict=True)
        if (labels >= 0).all()
    ]


def _sources(context: Context, checked: Bools) -> Iterator[Source]:
    def stored(name: str) -> Source:
        codes = context.per_item(context.judged[name])
        return Source("llm", name, codes >= 0, lambda _: codes)

    yield stored(context.train_on or "")
    own = [scores for scores in context.task.scores if scores.annotator == context.train_on]
    for scores in own or context.task.scores[:_MOST_CORRECTED_MODELS]:
        if not own and scores.annotator in context.judged:
            yield stored(scores.annotator)
        yield _corrected(context, scores)
    weights = context.evidence.weights
    by_item = None if weights is None else weights[context.patterns.of_item]
    yield Source("human", None, checked, lambda known: known, by_item)


def _corrected(context: Context, scores: Scores) -> Source:
    task, prior = context.task, prior_for(context.task, context.study)

    def labels(known: Ints) -> Ints:
        items = scored_items(task, scores, known, context.item_strata())
        offsets = (
            learn_offsets(items) if prior is None else fit_offsets(items.typical_scores, prior)
        )
        codes = np.full(task.n_items, MISSING)
        codes[scores.rows] = apply_offsets(scores.values, offsets)
        return codes

    return Source("corrected", scores.annotator, np.isin(range(task.n_items), scores.rows), labels)


def _section(context: Context, found: Predictions) -> Downstream:
    patterns = context.patterns.of_item[found.rows]
    truth, said = context.patterns.reference[patterns], found.labels
    units, source = units_of(context, patterns), found.source
    rng = context.rng("downstream", source.trained_on, source.annotator or "")
    return Downstream(
        trained_on=source.trained_on,
        annotator=source.annotator,
        n_train=found.n_train,
        n_test=len(truth),
        accuracy=estimate(units.rate(truth == said).interval),
        macro_f1=estimate(quality(truth, said, units, context.n_labels, rng).macro_f1),
        classes=tuple(
            DownstreamClass(
                label=name,
                n_reference=int((truth == label).sum()),
                n_missed=int(((truth == label) & (said != label)).sum()),
                miss_rate=estimate(
                    units.rate(said != label, truth == label).interval,
                    "no test item has this reference label",
                ),
                precision=estimate(
                    units.rate(truth == label, said == label).interval,
                    "the classifier never gave this label",
                ),
            )
            for label, name in enumerate(context.task.labels)
        ),
    )
