"""What an annotator answered, and what it left unanswered."""

import numpy as np
import polars as pl

from annotaudit.checks.context import Context
from annotaudit.columns.cells import possible_texts
from annotaudit.schema.measures import RawAnswer
from annotaudit.spelling import fold
from annotaudit.stats import rules
from annotaudit.stats.arrays import Bools, Floats, Ints
from annotaudit.stats.patterns import distinct_rows, totals
from annotaudit.stats.rates import Units
from annotaudit.table import ABSENT, MISSING, STATUS_NAMES, Answers

# Below this coverage, a model's empty cells are taken for items that it was never given.
_FULL_COVERAGE = 0.75
_FEWEST_TO_COMPARE = 10
_RAW_ANSWERS_PER_CODE = 3
_MANY_ANSWERS = 100_000
_MOST_RAW_ANSWERS = 40
_LONGEST_RAW_ANSWER = 160


def count_codes(codes: Ints, counts: Floats | None, n_labels: int) -> tuple[Ints, dict[str, int]]:
    """How many items got each label, and how many each status."""
    lowest = min(STATUS_NAMES)
    tally = totals(np.subtract(codes, lowest, dtype=np.intp), counts, n_labels - lowest).astype(int)
    statuses = {name: int(tally[code - lowest]) for code, name in STATUS_NAMES.items()}
    return tally[-lowest:], {name: n for name, n in statuses.items() if n}


def unanswered_by_class(context: Context, name: str, was_asked: Bools) -> list[dict[str, int]]:
    patterns, codes = context.patterns, context.judged[name]
    by_class: list[dict[str, int]] = [{} for _ in range(context.n_labels)]
    failed = np.flatnonzero(was_asked & (codes < 0) & (patterns.reference >= 0))
    for code, status in STATUS_NAMES.items():
        rows = failed[codes[failed] == code]
        tally = np.bincount(patterns.reference[rows], patterns.counts[rows])
        for label in np.flatnonzero(tally):
            by_class[label][status] = int(tally[label])
    return by_class


def commonest_raw_answers(context: Context, answers: Answers) -> tuple[RawAnswer, ...]:
    """Empty when every answer is simply a label, in whatever letter case or spacing."""
    if answers.raw is None or not context.study.examples:
        return ()
    labels = context.task.labels
    plain = {"", *map(fold, labels)}
    if isinstance(answers.raw.dtype, pl.Categorical) and plain.issuperset(
        map(fold, possible_texts(answers.raw))
    ):
        return ()
    frame = _likeliest(pl.DataFrame({"code": answers.codes, "raw": answers.raw}))
    spellings = frame["raw"].drop_nulls().unique().cast(pl.String).head(20 * len(labels) + 20)
    if {fold(raw) for raw in spellings} <= plain:
        return ()
    counted = (
        frame.filter(~pl.col("code").is_in([ABSENT, MISSING]))
        .group_by("code", "raw")
        .len()
        .group_by("code", pl.col("raw").cast(pl.String).fill_null("").str.strip_chars())
        .agg(pl.col("len").sum())
        .sort("len", "raw", "code", descending=[True, False, False])
        .filter(pl.int_range(pl.len()).over("code") < _RAW_ANSWERS_PER_CODE)
        .sort(pl.col("code") >= 0, maintain_order=True)
        .head(_MOST_RAW_ANSWERS)
        .sort(pl.col("code") < 0, pl.col("code").abs(), maintain_order=True)
    )
    return tuple(
        RawAnswer(
            raw=raw if len(raw) <= _LONGEST_RAW_ANSWER else raw[: _LONGEST_RAW_ANSWER - 1] + "…",
            n=n,
            label=labels[code] if code >= 0 else None,
            status=STATUS_NAMES.get(code, "answered"),
        )
        for code, raw, n in counted.iter_rows()
    )


def _likeliest(frame: pl.DataFrame) -> pl.DataFrame:
    """The rows of each code's commonest texts. Hashes are counted much faster than texts are."""
    if frame["raw"].dtype != pl.String or frame.height < _MANY_ANSWERS:
        return frame
    hashes, codes = frame["raw"].str.strip_chars().hash(), frame["code"].to_numpy()
    kept = []
    for code in frame["code"].unique():
        distinct, counts = np.unique(hashes.to_numpy()[codes == code], return_counts=True)
        kept.append(distinct[np.argsort(-counts, kind="stable")[:_MOST_RAW_ANSWERS]])
    return frame.filter(hashes.is_in(pl.Series(np.concatenate(kept)).implode()))


def asked(context: Context, name: str) -> Bools:
    """The patterns on which this annotator should have answered."""
    patterns, recorded = context.patterns, context.judged[name] != MISSING
    rerun = {scores.annotator for scores in context.task.scores if not scores.has_stored_labels}
    if set(patterns.voters if context.is_derived(name) else [name]) <= rerun:
        return recorded
    shares_the_work = not context.is_derived(name) and len(patterns.voters) > 1
    enough = _FULL_COVERAGE * patterns.counts.sum()
    if not shares_the_work or patterns.count(recorded) >= enough or _by_class(context, ~recorded):
        return np.ones_like(recorded)
    # Blanks that no other model fills are not shared work.
    nobody = context.evidence.coverage.n_voters == 0
    return recorded | nobody if patterns.count(~nobody) < enough else recorded


def _by_class(context: Context, blank: Bools) -> bool:
    """Whether blanks gather on a class, as those of items that were shared out do not."""
    patterns = context.patterns
    judged = patterns.reference >= 0
    if not (blank & judged).any():
        return False
    units = standing_for_all(context, np.ones_like(blank), blank)
    overall = units.rate(blank, judged).interval
    n_checked = totals(patterns.reference[judged], patterns.counts[judged], 1)
    rates = (
        units.rate(blank, patterns.reference == label).interval
        for label in np.flatnonzero(n_checked >= _FEWEST_TO_COMPARE)
    )
    return overall is not None and any(
        rate is not None and rate.low > overall.value + rules.MOST_UNANSWERED for rate in rates
    )


def standing_for_all(context: Context, asked: Bools, failed: Bools) -> Units:
    """The patterns, weighted to the dataset: people and designs both favour unanswered items."""
    patterns, evidence = context.patterns, context.evidence
    if evidence.kind == "all-items":
        return Units(patterns.counts)
    keys = [key for key in (failed.astype(np.int8), evidence.strata) if key is not None]
    seen_by_none = evidence.coverage.n_voters == 0
    counts = patterns.counts * (asked & (evidence.coverage.frame | seen_by_none))
    strata, _, sizes = distinct_rows(keys, len(counts), counts)
    n_checked = totals(strata, counts * patterns.checked, len(sizes))
    return Units(counts, (sizes / np.maximum(n_checked, 1))[strata])
