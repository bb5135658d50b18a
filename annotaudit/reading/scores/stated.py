"""Scores for models that give no log-probabilities: --threshold, --confidence and --runs."""

from collections.abc import Sequence

import numpy as np

from annotaudit.columns import Columns
from annotaudit.errors import AnnotauditError
from annotaudit.reading.answers.extraction import Extraction
from annotaudit.reading.columns.named_roles import model_of_run
from annotaudit.reading.labels.replies import numbers_in
from annotaudit.reading.rows.merging import Merger
from annotaudit.reading.rows.runs import Run
from annotaudit.spelling import name_key, quoted
from annotaudit.stats.arrays import Floats
from annotaudit.stats.patterns import count_votes, strict_plurality
from annotaudit.study import Study
from annotaudit.table import ABSENT, AMBIGUOUS, MISSING, Answers, Scores

_JUST_ABOVE = 1e-6
_LEAST_DOUBT = 1e-4
_PRIOR_VOTES = 0.5


def threshold_scores(
    runs: list[Run], answers: Answers, merger: Merger, extraction: Extraction
) -> Scores | None:
    """The distance from the threshold, in units of its usual size, is taken as the log-odds."""
    numbers = merger.by_item(runs, [numbers_in(run, extraction) for run in runs])
    rows = np.flatnonzero(np.isfinite(numbers) & (answers.dense(merger.n_items) >= 0))
    if not len(rows):
        return None
    distances = numbers[rows] - (extraction.threshold or 0)
    sizes = np.abs(distances[distances != 0])
    odds = distances / (np.median(sizes) if len(sizes) else 1)
    odds = np.where(distances >= 0, odds + _JUST_ABOVE, odds - _JUST_ABOVE)
    return Scores(answers.name, rows, -np.logaddexp(0, np.column_stack([odds, -odds])))


def stated_confidences(
    runs: list[Run], merger: Merger, items: Columns, source: str, *, is_own: bool
) -> Floats:
    """By item, from 0 to 1, or NaN."""
    found, column = [], None
    for run in runs:
        layout = merger.layouts[run.grid]
        beside = layout.grid.find(f"{run.annotator}.{source}")
        has_one = is_own or layout.is_long or [*layout.annotators.values()].count("llm") == 1
        if not beside and layout.grid.find(source) and not has_one:
            raise AnnotauditError(
                f"--confidence: there are several LLMs, so say whose column '{source}' is, as in "
                f"--confidence {quoted(f'{run.annotator}={source}')}."
            )
        if column := beside or layout.grid.find(source):
            cells = layout.grid.text(column)
            own = Run(
                run.grid, "", "llm", None, cells if run.rows is None else cells.gather(run.rows)
            )
            found.append(numbers_in(own, Extraction(threshold=0.5)))
        else:
            found.append(numbers_in(run, Extraction(field=source, threshold=0.5, is_shared=True)))
    numbers = merger.by_item(runs, found)
    elsewhere = [name for name in items.columns if name_key(name) == name_key(source)]
    if not column and elsewhere and is_own and np.isnan(numbers).all():
        column = elsewhere[0]
        numbers = numbers_in(Run(0, "", "llm", None, items[column]), Extraction(threshold=0.5))
    is_outside = (numbers < 0) | (numbers > 100)
    if column and is_outside.any():
        raise AnnotauditError(
            f"--confidence: column '{column}' holds {numbers[is_outside][0]:g}, and a confidence "
            "is from 0 to 1 or to 100. Name log-probabilities score_<label>."
        )
    numbers = np.where(is_outside, np.nan, numbers)
    # A model may write 0.9 in one reply and 90 in the next. Only 1 could be either.
    is_of_100 = (numbers > 1).sum() > ((numbers > 0) & (numbers < 1)).sum()
    return np.where((numbers > 1) | ((numbers == 1) & is_of_100), numbers / 100, numbers)


def confidence_scores(answers: Answers, confidences: Floats, n_labels: int) -> Scores | None:
    """No confidence at all leaves the labels level, so that the argmax stays the stated label."""
    codes = answers.dense(len(confidences))
    rows = np.flatnonzero(np.isfinite(confidences) & (codes >= 0))
    if not len(rows):
        return None
    doubt = np.clip(1 - confidences[rows], _LEAST_DOUBT, 1 - _LEAST_DOUBT) / n_labels
    shares = np.repeat(doubt[:, None], n_labels, axis=1)
    shares[np.arange(len(rows)), codes[rows]] = 1 - doubt * (n_labels - 1)
    return Scores(answers.name, rows, np.log(shares))


def with_runs_joined(
    annotators: Sequence[Answers], study: Study, n_items: int, labels: Sequence[str]
) -> tuple[list[Answers], list[Scores]]:
    """A model's runs become one annotator, with their plurality and, as scores, their shares."""
    groups: dict[str | None, list[Answers]] = {}
    for answers in annotators:
        model = model_of_run(study, answers.name) if answers.role == "llm" else None
        groups.setdefault(model, []).append(answers)
    kept, scores = groups.pop(None, []), []
    for name, runs in sorted(groups.items(), key=lambda group: str(group[0])):
        if any(name_key(other.name) == name_key(name or "") for other in kept):
            raise AnnotauditError(
                f"--runs: '{name}' is another annotator's name. Choose a new one."
            )
        every = np.array([run.dense(n_items) for run in runs])
        votes = count_votes(every, len(labels), n_items)
        # With no label in any run, a reply says more than a blank or no record does.
        status = np.where(every == ABSENT, 0, every).min(axis=0)
        codes = strict_plurality(votes, tie=AMBIGUOUS, nobody=MISSING).astype(every.dtype)
        codes = np.where(codes == MISSING, status, codes)
        rows, voted = (
            np.flatnonzero((every != ABSENT).any(axis=0)),
            np.flatnonzero(votes.sum(axis=0)),
        )
        is_whole = len(rows) == n_items
        kept.append(Answers(name or "", "llm", codes[rows], None if is_whole else rows))
        shares = votes.T[voted] + _PRIOR_VOTES
        if len(voted):
            scores.append(
                Scores(name or "", voted, np.log(shares / shares.sum(axis=1, keepdims=True)))
            )
    return kept, scores
