"""Scores from the log-probabilities in batch files. Python finds the place of each distinct reply's
answer, and polars gathers the lists there.
"""

from collections.abc import Iterator

import numpy as np
import polars as pl

from annotaudit import progress
from annotaudit.errors import listed
from annotaudit.reading.answers import AnswerParser
from annotaudit.reading.grid import TOKENS
from annotaudit.reading.rows.merging import Merger
from annotaudit.reading.rows.runs import Run
from annotaudit.reading.scores.tokens import (
    PLACEHOLDER,
    Place,
    answer_place,
    label_of,
    rivals,
    summed,
)
from annotaudit.schema.provenance import ModelRun
from annotaudit.stats.arrays import Bools, Floats, Ints
from annotaudit.table import Answers, Scores

_CHUNK = 20_000
_BETWEEN = "\x1f"

_Replies = tuple[Ints, pl.Series, list[Place | None]]
"""Some replies' items, their tokens, and where in each the answer is."""


def batch_scores(
    runs: list[Run], answers: Answers, merger: Merger, parser: AnswerParser, notes: list[str]
) -> Scores | None:
    """`runs` are those of `answers`."""
    runs = [run for run in runs if TOKENS in merger.layouts[run.grid].grid.cells]
    if not runs:
        return None
    name, codes = answers.name, answers.dense(merger.n_items)
    progress.step("Reading log-probabilities", 2 * sum(len(run.raw) for run in runs))
    places: dict[tuple[str, int], Place | None] = {}
    chunks = [chunk for run in runs for chunk in _placed(run, codes, merger, parser, places)]
    found = {(place._replace(at=0), code) for (_, code), place in places.items() if place}
    if shared := {
        own for p, code in found if (others := rivals(p, code)) for own in (code, *others)
    }:
        notes.append(
            f"The log-probabilities of {name} were not used: "
            f"{listed(sorted(parser.labels[code] for code in shared))} start with the same token, "
            "and a batch file scores only that token. Rerun with annotaudit score, which scores "
            "whole labels."
        )
        return None
    chosen = {place.token for place, _ in found}
    parts = [part for chunk in chunks for part in _scored(chunk, chosen, len(parser.labels))]
    if not parts:
        return None
    items, values, censored = map(np.concatenate, zip(*(part[:3] for part in parts), strict=True))
    # With two labels, what the chosen token leaves is the other's bound.
    if max(part[3] for part in parts) < 2 < len(parser.labels):
        notes.append(
            f"The log-probabilities of {name} were not used: they cover only the token that was "
            "chosen. Request top_logprobs=20 as well."
        )
        return None
    rows, kept = np.unique(items, return_index=True)
    values, censored = values[kept], censored[kept]
    notes.append(
        f"Read the log-probabilities of {name} on {len(rows):,} items. {censored.sum():,} of "
        f"{censored.size:,} label scores were outside the top list, and hold an upper bound."
    )
    provider = merger.layouts[runs[0].grid].grid.format.lower().replace(" ", "-")
    run = ModelRun(annotator=name, model=name, backend=provider)
    return Scores(name, rows, values, censored, run=run)


def _placed(
    run: Run,
    codes: Ints,
    merger: Merger,
    parser: AnswerParser,
    places: dict[tuple[str, int], Place | None],
) -> Iterator[_Replies]:
    column, rows = merger.layouts[run.grid].grid.cells[TOKENS], np.asarray(run.rows)
    items = np.asarray(merger.positions(run.grid, run.rows))
    for start in range(0, len(rows), _CHUNK):
        own, own_items = rows[start : start + _CHUNK], items[start : start + _CHUNK]
        tokens = column.slice(int(own[0]), int(own[-1] - own[0]) + 1)
        texts = tokens.list.eval(pl.element().struct["token"].cast(pl.String)).list.join(_BETWEEN)
        keys = list(
            zip(texts.gather(own - own[0]).fill_null(""), codes[own_items].tolist(), strict=True)
        )
        for text, code in set(keys) - places.keys():
            places[text, code] = answer_place(text.split(_BETWEEN) if text else [], code, parser)
        where: list[Place | None] = [None] * len(tokens)
        item_of = np.zeros(len(tokens), np.int64)
        item_of[own - own[0]] = own_items
        for at, key in zip((own - own[0]).tolist(), keys, strict=True):
            where[at] = places[key]
        progress.advance(len(own))
        yield item_of, tokens, where


def _scored(
    replies: _Replies, chosen: set[str], n_labels: int
) -> Iterator[tuple[Ints, Floats, Bools, int]]:
    """Items, scores, which are censored, and the length of the longest list."""
    items, tokens, places = replies
    at = pl.Series([place and place.at for place in places], dtype=pl.Int64)
    entries = tokens.list.get(at, null_on_oob=True).struct.unnest().with_row_index("row")
    tops = entries.select("row", "top_logprobs").explode("top_logprobs").unnest("top_logprobs")
    is_known = pl.col("logprob").is_between(PLACEHOLDER, 1, closed="none")
    tops, own = tops.filter(is_known), entries.drop("top_logprobs").filter(is_known)
    # The chosen token need not be among the likeliest.
    listed_tokens = pl.concat([tops, own.join(tops, on=["row", "token"], how="anti")]).sort("row")
    for spellings in {place.spellings for place in places if place}:
        is_alike = np.array([bool(place and place.spellings == spellings) for place in places])
        part = listed_tokens.filter(is_alike[listed_tokens["row"].to_numpy()])
        if not part.height:
            continue
        distinct = part["token"].unique()
        labels = np.zeros(int(distinct.to_physical().to_numpy().max()) + 1, np.int64)
        labels[distinct.to_physical().to_numpy()] = [
            label_of(t or "", dict(spellings), chosen) for t in distinct
        ]
        rows, numbers, lengths = np.unique(part["row"], return_inverse=True, return_counts=True)
        codes = labels[part["token"].to_physical().to_numpy()]
        yield (
            items[rows],
            *summed(numbers, codes, part["logprob"].to_numpy(), n_labels),
            lengths.max(),
        )
    progress.advance(len(items))
