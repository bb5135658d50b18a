"""From each run's raw answers to the texts that are parsed, by the user's field, pattern or cut."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from annotaudit import progress
from annotaudit.errors import AnnotauditError, listed
from annotaudit.reading.answers import AnswerParser
from annotaudit.reading.answers.by_column import spread, without_reasons
from annotaudit.reading.answers.endings import with_only_endings
from annotaudit.reading.answers.extraction import Extraction
from annotaudit.reading.answers.names import Rank, rank
from annotaudit.reading.answers.structured import structures_in
from annotaudit.reading.answers.wrapping import without_thinking
from annotaudit.reading.formats.records import flat
from annotaudit.reading.grid import RAW, is_coded
from annotaudit.reading.rows.runs import Run, dictionary_keys
from annotaudit.spelling import quoted
from annotaudit.stats.arrays import Floats

_FEWEST_ALIKE = 3


def prepared(run: Run, extraction: Extraction, parser: AnswerParser | None) -> Run:
    """`parser` knows the labels so far. None where a cell may hold several."""
    if run.role != "llm":
        return run if is_coded(run.raw) else replace(run, raw=run.raw.cast(RAW))
    answers, status, is_cut = without_reasons(run.raw, extraction), run.status, None
    answers = with_only_endings(answers, extraction, parser) if parser else answers
    if extraction.threshold is not None:
        is_high = pl.Series(numbers_in(run, extraction)).fill_nan(None) >= extraction.threshold
        cut = pl.Series(extraction.labels, dtype=pl.String).gather(is_high.cast(pl.UInt32))
        answers = cut.fill_null(answers.cast(pl.String))
        extraction = replace(extraction, threshold=None)
        is_cut = is_high.is_not_null()
    answers = answers if is_coded(answers) else answers.cast(RAW)
    if extraction.field or extraction.pattern or extraction.missing:
        answers = answers.cast(RAW)
        pending = answers if is_cut is None else answers.filter(~is_cut)
        distinct = pending.drop_nulls().unique()
        replies = progress.through("Reading answers", distinct.to_list())
        # The last one stands for the answers that stay as they are.
        found = [*map(extraction.answer_in, replies), 0]
        at = np.full(dictionary_keys(answers).max(initial=0) + 1, len(distinct))
        at[dictionary_keys(distinct)] = range(len(distinct))
        at = at[dictionary_keys(answers)]
        at = at if is_cut is None else np.where(is_cut, len(distinct), at)
        texts = pl.Series([own if isinstance(own, str) else None for own in found], dtype=RAW)
        statuses = np.array([own if isinstance(own, int) else 0 for own in found], np.int8)[at]
        answers = texts.gather(at).fill_null(answers)
        status = statuses if status is None else np.where(status, status, statuses)
    return run if answers is run.raw else replace(run, answers=answers, status=status, keys=None)


def numbers_in(run: Run, extraction: Extraction) -> Floats:
    """Each answer's number, or NaN."""
    texts = without_reasons(run.raw, extraction).cast(pl.String)
    numbers = texts.cast(pl.Float64, strict=False)
    if extraction.pattern or extraction.is_shared:
        numbers = numbers.clear(len(numbers))
    others = texts.filter(numbers.is_null()).drop_nulls().unique().to_list()
    found = {raw: extraction.score_in(raw) for raw in progress.through("Reading numbers", others)}
    if found:
        in_texts = texts.replace_strict(found, default=None, return_dtype=pl.Float64)
        numbers = numbers.fill_null(in_texts)
    values, is_answered = numbers.to_numpy(), run.status is None or run.status == 0
    return np.where(np.isfinite(values) & is_answered, values, np.nan)


def label_fields(replies: Sequence[str], parser: AnswerParser) -> Counter[str]:
    """The dotted names under which JSON answers hold labels."""
    return Counter(
        name
        for reply in replies
        for name, value in _fields(reply).items()
        if value is not None and rank(name.rpartition(".")[2]) != Rank.ASIDE
        if parser.match(str(value)) is not None
    )


def own_field(files: str, run: Run, task: str, parser: AnswerParser) -> str | None:
    """Where an LLM's JSON answers name no field as the answer: the only one that holds labels."""
    replies = [reply for reply in spread(run.raw) if reply.strip()]
    objects = [fields for reply in replies if (fields := _fields(reply))]
    if len(objects) < max(_FEWEST_ALIKE, len(replies) / 2):
        return None
    usual = Counter(name for fields in objects for name in fields)
    names = [name for name, n in usual.items() if n > len(objects) / 2]
    n_read = sum(parser.parse(reply) >= 0 for reply in replies)
    is_named = any(rank(part, task) <= Rank.SURE for name in usual for part in name.split("."))
    if is_named or n_read >= len(objects):
        return None
    holders = {name: n for name, n in label_fields(replies, parser).most_common() if name in names}
    if any(rank(name, task) < Rank.SCORE or parser.match(name) is not None for name in holders):
        return None
    if len(holders) > 1:
        first = next(name for name in names if name in holders)
        raise AnnotauditError(
            f"{files}: the JSON answers of '{run.annotator}' have labels in the fields "
            f"{listed(holders)}. Name the one that answers the task, as in --answer-field "
            f"{quoted(first)}"
        )
    return next((name for name, n in holders.items() if n > max(n_read, len(objects) / 2)), None)


def _fields(reply: str) -> dict[str, object]:
    values = structures_in(without_thinking(reply) or "")[0] if "{" in reply else []
    objects = [value for value in values if isinstance(value, dict)]
    return flat(objects[-1]) if objects else {}
