"""One run: list the prompts, score those that are not saved yet, and write the file."""

import logging
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from pathlib import Path

import numpy as np
import polars as pl

from annotaudit.errors import AnnotauditError, listed
from annotaudit.findings import LOW_MASS
from annotaudit.phrases import count, percent
from annotaudit.scoring.plan import Job, Plan, make_plan
from annotaudit.scoring.progress import progress
from annotaudit.scoring.scorer import Scorer
from annotaudit.stats.rules import LOWEST_MASS
from annotaudit.store.journal import Journal, displaced_path, journal_path, open_journal
from annotaudit.store.readouts import Readouts
from annotaudit.store.write import frames, write_scores

_log = logging.getLogger("annotaudit")


def describe_run(jobs: Iterable[Job], scorer: Scorer, output: Path | None) -> None:
    """Say what `run` would do, and write nothing."""
    with open_journal(output, dry_run=True) as journal:
        _announce(make_plan(jobs, scorer, journal, "sum"), scorer)


def run(
    jobs: Iterable[Job], scorer: Scorer, output: Path | None, readout: str, *, examples: bool = True
) -> pl.DataFrame | None:
    """The rows, with their record; or None, when they went to `output`.

    Without `examples`, the scores that `output` no longer holds are kept without their replies.
    """
    with open_journal(output) as journal:
        n_earlier = journal.n_saved()
        plan = make_plan(jobs, scorer, journal, readout)
        if output and (n_stale := journal.n_unlisted()):
            _log.info(
                f"{n_stale:,} of the scores in {output} are for another model, prompt, label words "
                f"or text. They will be replaced there, and kept in {displaced_path(output)}: "
                "going back to them costs nothing."
            )
        _announce(plan, scorer)
        summary = Summary(bool(scorer.identity.samples))
        try:
            if plan.n_prompts:
                with progress(plan.n_prompts) as advance:
                    for job in plan.jobs.values():
                        _score_pending(job, plan.scorers[job.task], journal, advance)
            if output:
                journal.set_aside(output, with_replies=examples)
            with closing(frames(journal, plan.records)) as parts:
                if output:
                    write_scores(map(summary.add, parts), output)
                frame = None if output else pl.concat(map(summary.add, parts), rechunk=True)
        except (KeyboardInterrupt, AnnotauditError):
            if output and (n_new := journal.n_saved() - n_earlier):
                _log.info(
                    f"The scores of {n_new:,} more prompts are saved in {journal_path(output)}. "
                    "Run the same command again to resume."
                )
            raise
    for note in summary.notes():
        _log.info(note)
    return frame


def _announce(plan: Plan, scorer: Scorer) -> None:
    if plan.n_repeated:
        _log.info(f"Rows that repeat an earlier id and text are written once: {plan.n_repeated:,}.")
    if plan.n_reused:
        _log.info(f"Resuming: {plan.n_reused:,} of {plan.n_rows:,} items are already scored.")
    if plan.n_prompts and not plan.n_requests:
        _log.info(f"The replies to {plan.n_prompts:,} prompts are saved, and are only read again.")
    elif plan.n_prompts:
        n_labels = max(len(job.labels) for job in plan.jobs.values())
        cost = scorer.cost(plan.n_requests, plan.n_tokens, n_labels)
        _log.info(f"To score with {scorer.identity.model}: {cost}.")


def _score_pending(
    job: Job, scorer: Scorer, journal: Journal, advance: Callable[[int], None]
) -> None:
    for pending in journal.pending(job.task, scorer.window):
        prompts = [job.render(values) for _, values in pending]
        for positions, readouts in scorer.stream(prompts, job.words):
            check_finite(readouts, scorer)
            journal.save([pending[position][0] for position in positions], readouts)
            advance(len(positions))


def check_finite(readouts: Readouts, scorer: Scorer) -> None:
    if not np.isfinite(readouts.values).all():
        raise AnnotauditError(
            f"{scorer.identity.model} gave a score that is not a finite number. "
            "Half precision can overflow: try --dtype float32."
        )


class Summary:
    def __init__(self, is_sampled: bool) -> None:
        self._is_sampled = is_sampled
        self._labels: Counter[str | None] = Counter()
        self._mass = 0.0
        self._n_shortened = 0
        self._n_censored = 0
        self._n_failed = 0

    def add(self, rows: pl.DataFrame) -> pl.DataFrame:
        self._n_failed += rows["key"].null_count()
        scored = rows.drop_nulls("mass")
        self._labels.update(scored["label"])
        self._mass += float(scored["mass"].sum())
        self._n_shortened += int(scored["shortened"].sum())
        if flags := [name for name in rows.columns if name.startswith("censored_")]:
            counted = scored.drop_nulls("label") if self._is_sampled else scored
            self._n_censored += int(counted.select(pl.any_horizontal(flags).sum()).item())
        return rows

    def notes(self) -> Iterator[str]:
        if self._n_failed:
            yield (
                f"A call failed on {count(self._n_failed, 'item')}, and gave no label. "
                "Run the same command again to repeat only those calls."
            )
        if not (n_items := self._labels.total()):
            return
        mass = self._mass / n_items
        counts = [(label, n) for label, n in self._labels.most_common() if label is not None]
        shown = [f"{listed([label])} {n:,}" for label, n in counts[:8]] + ["..."] * (
            len(counts) > 8
        )
        yield (
            f"Scored {n_items:,} item{'s' * (n_items != 1)}: {', '.join(shown) or 'no labels'}. "
            f"Mean probability mass on the labels: {mass:.3g}."
        )
        if mass < LOWEST_MASS:
            step = LOW_MASS.cases["replies"][1] if self._is_sampled else LOW_MASS.next_step
            yield f"That mass is low, so the model is not answering in this format. {step}"
        if self._n_shortened:
            yield (
                f"The text of {self._n_shortened:,} of {n_items:,} items was shortened to fit the "
                "model; the column 'shortened' says which."
            )
        if self._n_censored:
            yield (
                f"On {self._n_censored:,} of {n_items:,} items "
                f"({percent(self._n_censored / n_items)}), a label was outside the list of "
                "likeliest tokens. Its score is censored: an upper bound."
            )
        if self._labels[None] and self._is_sampled:
            yield f"On {self._labels[None]:,} of {n_items:,} items no reply gave a label."
        elif self._labels[None]:
            yield f"On {self._labels[None]:,} of them every label was, so they have no label."
