"""Everything that is known about an item without a person, as features for the logit."""

from typing import Any

import numpy as np
import polars as pl

from annotaudit.checks.context import Context
from annotaudit.checks.repair.text import TextModel
from annotaudit.columns import Column
from annotaudit.columns.repeats import numbered, repeated
from annotaudit.stats.arrays import Floats, Ints
from annotaudit.stats.logit import Features, Priors
from annotaudit.table import Scores, has_ids, item_keys, item_texts, key_order

_MOST_FITTED_TEXTS = 20_000
# An audit's rerun scores the checked items alone, and what it shows there holds nowhere else.
_LEAST_SCORED = 0.9
_FURTHEST = 5


class Signals:
    def __init__(self, context: Context, *, with_text: bool = True) -> None:
        task, patterns = context.task, context.patterns
        self._context, self.order = context, _canonical_order(context)
        self._shares = (patterns.llm_votes / np.maximum(patterns.n_llm_votes, 1)).T
        unchecked = ~patterns.checked[patterns.of_item]
        usable_scores = [
            one
            for one in task.scores
            if unchecked[one.rows].sum() >= _LEAST_SCORED * unchecked.sum() and len(one.rows)
        ]
        self._scores = [_standardised_scores(one, task.n_items) for one in usable_scores]
        self.texts = self.copies = None
        self._text_model: TextModel | None = None
        if task.text_column is not None:
            self.texts = item_texts(task).filled
            self.copies = _copies(self.texts, self.order)
        if with_text:
            self._learn_texts()
        n_voters = len(patterns.voters)
        self.names = (
            "the LLMs' votes" if n_voters > 1 else "the model's labels",
            *(f"the scores of {one.annotator}" for one in usable_scores),
            *["the texts"] * (self._text_model is not None),
        )

    def features(self, rows: Ints) -> tuple[Features, Priors]:
        """The priors are the same for any rows. Each entry is a feature, a mean and a spread."""
        patterns, labels = self._context.patterns, np.arange(self._context.n_labels)
        pattern = patterns.of_item[rows]
        votes = [patterns.llm[name][pattern, None] == labels for name in patterns.voters]
        scores = [values[rows] for values in self._scores]
        shared = [(self._shares[pattern], 2.0, 2.0), *((one, 0.0, 0.5) for one in votes)]
        shared += [(one, 0.0, 2.0) for one in scores]
        own = [(np.ones((len(rows), 1)), 2.0), *((one, 0.5) for one in (*votes, *scores))]
        if self._text_model:
            topics, forecast = self._described(rows)
            shared.append(((forecast - self._forecast_mean) / self._forecast_spread, 0.0, 0.5))
            own.append(((topics - self._topic_mean) / self._topic_spread, 0.05))
        blocks, means, spreads = zip(*shared, strict=True)
        own_spreads = np.concatenate([np.full(block.shape[1], spread) for block, spread in own])
        return (
            Features(np.stack(blocks, axis=2, dtype=float), np.hstack([one for one, _ in own])),
            Priors(np.array(means), np.array(spreads), own_spreads),
        )

    def _learn_texts(self) -> None:
        if self.texts is None or self.copies is None:
            return
        patterns, rng = self._context.patterns, self._context.rng("repair texts")
        voted = self.order[patterns.n_llm_votes[patterns.of_item[self.order]] > 0]
        rows = rng.permutation(voted)[:_MOST_FITTED_TEXTS]
        shares, seed = self._shares[patterns.of_item[rows]], int(rng.integers(1 << 31))
        model = TextModel(self.texts.gather(rows), shares, self.copies[rows], seed)
        if not model.is_empty:
            self._text_model = model
            topics, forecast = self._described(rows)
            self._topic_mean, self._topic_spread = topics.mean(axis=0), _spread(topics)
            self._forecast_mean, self._forecast_spread = forecast.mean(axis=0), _spread(forecast)

    def _described(self, rows: Ints) -> tuple[Floats, Floats]:
        assert self._text_model and self.texts is not None and self.copies is not None
        return self._text_model.describe(self.texts.gather(rows), self.copies[rows])


def _canonical_order(context: Context) -> Ints:
    """An order of the items in which that of the file's rows has no part."""
    task = context.task
    if has_ids(task):
        return key_order(task)
    keys: list[Any] = [context.patterns.of_item]
    for scores in task.scores:
        keys.append(np.zeros(task.n_items))
        keys[-1][scores.rows] = scores.values[:, -1] - scores.values[:, 0]
    if task.text_column is not None:
        keys.append(_ranks(item_keys(task)))
    return np.lexsort(keys)


def _ranks(texts: Column) -> Ints:
    ranks, start = np.empty(len(texts), np.uint32), 0
    for rows, cells in texts.in_order():
        ranks[rows] = cells.rle_id().to_numpy() + start
        start += len(rows)
    return ranks


def _copies(texts: Column, order: Ints) -> Ints:
    """A number per item, shared by those whose texts differ only in case and outer spaces."""

    def hashed(cells: pl.Series) -> pl.Series:
        return cells.str.strip_chars().str.to_lowercase().hash()

    hashes = texts.values(hashed, np.uint64)[order]
    again = pl.Series(np.setdiff1d(repeated(hashes.copy()), hashed(pl.Series([""]))))
    places = pl.Series(hashes).is_in(again.implode()).arg_true().to_numpy()
    copies = np.empty(len(order), np.int64)
    copies[order] = numbered(len(order), places, pl.Series(hashes[places]))[1]
    return copies


def _standardised_scores(scores: Scores, n_items: int) -> Floats:
    """Items by labels. An item with no scores is average."""
    centred = scores.values - scores.values.mean(axis=1, keepdims=True)
    values = np.zeros((n_items, centred.shape[1]), np.float32)
    standard = (centred - centred.mean(axis=0)) / _spread(centred)
    values[scores.rows] = standard.clip(-_FURTHEST, _FURTHEST)
    return values


def _spread(values: Floats) -> Floats:
    return np.maximum(values.std(axis=0), 1e-4)
