"""One run: list the prompts, score those that are not saved yet, and write the file."""

import logging
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from pathlib import Path

import numpy as np
import polars as pl

from annotaudit import progress
from annotaudit.errors import AnnotauditError, listed
from annotaudit.findings import LOW_MASS
from annotaudit.phrases import count, percent
from annotaudit.scoring.plan import Job, Plan, make_plan
from annotaudit.scoring.prompts import Prompt
from annotaudit.scoring.scorer import Scorer
from annotaudit.stats.rules import LOWEST_MASS
from annotaudit.store.cache import ScoreCache
from annotaudit.store.journal import Journal, displaced_path, journal_path, open_journal
from annotaudit.store.write import frames, write_scores
from annotaudit.study import Study

_log = logging.getLogger("annotaudit")


def run(
    jobs: Iterable[Job],
    scorer: Scorer,
    output: Path | None,
    study: Study,
    *,
    shared: ScoreCache | None = None,
    dry_run: bool = False,
) -> pl.DataFrame | None:
    """The rows, with their record; or None, when they went to `output` or this is a dry run.

    The run also draws on the scores in `shared`, and adds its own to them.
    """
    with open_journal(output, dry_run=dry_run) as journal:
        n_earlier = journal.n_saved()
        plan = make_plan(jobs, scorer, journal, study.readout)
        if output and not dry_run and (n_stale := journal.n_unlisted()):
            _log.info(
                f"{n_stale:,} of the scores in {output} are for another model, prompt, label words "
                f"or text. They will be replaced there, and kept in {displaced_path(output)}: "
                "going back to them costs nothing."
            )
        _announce(plan, scorer)
        if dry_run:
            return None
        summary = Summary(bool(scorer.identity.samples))
        try:
            with progress.shown(plan.n_prompts):
                for task, job in plan.jobs.items():
                    _score_pending(job, plan.scorers[task], journal, shared)
            if output:
                journal.set_aside(output, with_replies=study.examples)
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
    if plan.n_prompts and not plan.work.n_requests:
        _log.info(f"The replies to {plan.n_prompts:,} prompts are saved, and are only read again.")
    elif plan.n_prompts:
        n_labels = max(len(job.labels) for job in plan.jobs.values())
        cost = scorer.cost(plan.work.n_requests, plan.work.n_tokens, n_labels)
        _log.info(f"To score with {scorer.identity.model}: {cost}.")
    scorer.advise(plan.work.n_unshared, plan.n_reused / plan.n_rows)


def _score_pending(job: Job, scorer: Scorer, journal: Journal, shared: ScoreCache | None) -> None:
    for pending in journal.pending(job.task, scorer.window):
        prompts = {key: job.render(values) for key, values in pending}
        if shared and (known := [key for key in prompts if shared.has(key)]):
            journal.save(known, shared.load(known))
            progress.advance(len(known))
            prompts = {key: each for key, each in prompts.items() if not shared.has(key)}
        score_into([journal, shared] if shared else [journal], scorer, prompts, job.words)


def score_into(
    caches: list[ScoreCache], scorer: Scorer, prompts: dict[str, Prompt], words: Sequence[str]
) -> None:
    """Score the prompts, which are by key, and save each batch as it comes."""
    with_hidden = set().union(*(cache.wants_hidden for cache in caches))
    for hidden in (True, False):
        every = [key for key in prompts if (key in with_hidden) == hidden]
        for keys in (every[at : at + scorer.window] for at in range(0, len(every), scorer.window)):
            batches = scorer.stream([prompts[key] for key in keys], words, hidden=hidden)
            for positions, readouts in batches:
                if not np.isfinite(readouts.values).all():
                    raise AnnotauditError(
                        f"{scorer.identity.model} gave a score that is not a finite number. "
                        "Half precision can overflow: try --dtype float32."
                    )
                for cache in caches:
                    cache.save([keys[at] for at in positions], readouts)
                progress.advance(len(positions))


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
        shown = [f"{listed([label])} {n:,}" for label, n in counts[:8]]
        shown += ["..."] * (len(counts) > 8)
        yield (
            f"Scored {count(n_items, 'item')}: {', '.join(shown) or 'no labels'}. "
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
