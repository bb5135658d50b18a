"""The sheet of a stratified sample, and what labelling it should gain."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from annotaudit.candidates import FINAL, KINDS, is_learnt
from annotaudit.checks.candidates.contexts import make_contexts
from annotaudit.checks.context import Context
from annotaudit.history.recall import with_past
from annotaudit.labelling.blank_sheet import KEY, BlankSheet, blank_sheet, item_rows
from annotaudit.labelling.design import design_of
from annotaudit.labelling.draw import Draw, draw_sample, is_hand_picked, lots
from annotaudit.labelling.sheet_columns import fingerprints
from annotaudit.phrases import as_typed, count, percent
from annotaudit.rerun.in_audit import rerun_all, scores_folder
from annotaudit.schema.design import Design
from annotaudit.stats.arrays import Floats, Ints
from annotaudit.stats.patterns import totals
from annotaudit.stats.poststratified import Widths, interval_widths
from annotaudit.study.study import train_on_by_task
from annotaudit.table import Dataset

_MOST_LISTED = 8

_log = logging.getLogger("annotaudit")
ASSUMED_PREVALENCE = 0.1


class Forecast(NamedTuple):
    label: str
    now: Widths | None
    """None where the audit has no interval yet, or gets it by other strata."""
    then: Widths
    is_assumed: bool
    """Whether no human label so far speaks for the unchecked items."""
    is_given: bool
    """Whether the model ever gives the label. If not, its miss rate is certain."""


def contexts_to_draw_on(dataset: Dataset, path: Path | None, is_review: bool) -> list[Context]:
    stored = {answers.name for task in dataset.tasks for answers in task.with_role("llm")}
    wanted = train_on_by_task(dataset.study, [task.name for task in dataset.tasks])
    if not is_review and any(map(is_learnt, {*wanted.values()} - {FINAL, *stored})):
        # A learnt candidate changes with every label, and strata must not.
        dataset = replace(dataset, study=dataset.study.model_copy(update={"train_on": None}))
    if is_review or not stored or {*wanted.values()} - {None, *KINDS, *stored}:
        with scores_folder(path) as folder:
            dataset = rerun_all(dataset, folder)
    return make_contexts(with_past(dataset))


def fixed_sample(contexts: list[Context], n: int) -> tuple[list[Draw], Design]:
    """One that has a single look. It tells the user what was drawn, and what to expect of it."""
    study, draws = contexts[0].study, draw_sample(contexts, n)
    design = design_of(draws, study.seed)
    _log.info(_allocation(design, _names_tasks(draws)))
    if n_first := sum(int((draw.drawn & draw.uncovered).sum()) for draw in draws):
        _log.info(f"{n_first:,} of them are from the rows that no earlier label stands for.")
    if any(is_hand_picked(context) for draw in draws for context in draw.contexts):
        _log.info(
            "The earlier labels do not look like a random sample, so from now on they stand for "
            "their own items alone."
        )
    for outlook in [one for draw in draws for one in _outlooks(draw)][:_MOST_LISTED]:
        _log.info(outlook)
    return draws, design


def drawn_sheet(
    draws: Sequence[Draw], design_id: str, double: float, shown: Sequence[str]
) -> BlankSheet:
    """Shuffled, since the strata are the models' labels."""
    study = draws[0].contexts[0].study
    tasks = [context.task for draw in draws for context in draw.contexts]
    chosen = pl.concat(
        item_rows(draw.contexts[0].task, draw.rows[0][draw.drawn], shown, _names_tasks(draws))
        for draw in draws
    )
    chosen = shuffled(chosen, study.seed)
    n_double = int(np.round(double * chosen.height))
    return blank_sheet(chosen, tasks, study, "sample", design_id, n_double)


def shuffled(items: pl.DataFrame, seed: int) -> pl.DataFrame:
    turns = pl.Series(lots(fingerprints(items[KEY]), seed), dtype=pl.Binary)
    return items.sort(turns, maintain_order=True)


def _names_tasks(draws: Sequence[Draw]) -> bool:
    """Whether each row is for one of several tasks."""
    return draws[0].contexts[0].n_tasks > 1 and len(draws[0].contexts) == 1


def _allocation(design: Design, with_task: bool) -> str:
    counts: dict[str, np.ndarray] = {}
    for pool in design.pools:
        for stratum in pool.strata:
            name = f"{stratum.name} on {pool.tasks[0]}" if with_task else stratum.name
            counts[name] = counts.get(name, 0) + np.array([stratum.n_drawn, stratum.n_items])
    parts = [f"{n:,} of the {size:,} with {name}" for name, (n, size) in counts.items() if n]
    more = f", and from {len(parts) - _MOST_LISTED} more strata" if parts[_MOST_LISTED:] else ""
    total = sum(n for n, _ in counts.values())
    strata = ", ".join(parts[:_MOST_LISTED])
    return f"Drew {count(total, 'item')} at random by their label: {strata}{more}."


def _outlook(forecast: Forecast, context: Context) -> str:
    subject = f"'{forecast.label}'" + (f" on {context.task.name}" if context.n_tasks > 1 else "")
    now, then = forecast.now, forecast.then
    max_miss = context.max_miss[context.task.labels.index(forecast.label)]
    if not forecast.is_given:
        interval = "the 95% interval of its prevalence should"
        if forecast.is_assumed:
            interval = f"if it is {percent(ASSUMED_PREVALENCE)} of the items, {interval}"
        outlook = f"{interval} go from {_points(now.prevalence)} to" if now else f"{interval} span"
        return f"No item is labelled {subject}; {outlook} about {_points(then.prevalence)} points."
    if now is None:
        interval = (
            f"If {as_typed(max_miss)} of {subject} is missed, the 95% interval of that rate"
            if forecast.is_assumed
            else f"The 95% interval of the miss rate of {subject}"
        )
        return (
            f"{interval} should be about {_points(then.miss_rate)} points wide, and that of its "
            f"prevalence {_points(then.prevalence)}."
        )
    gain = percent(max(1 - then.miss_rate / now.miss_rate, 0)) if now.miss_rate else "0%"
    return (
        f"The 95% interval of the miss rate of {subject} should go from {_points(now.miss_rate)} "
        f"points wide to about {_points(then.miss_rate)} ({gain} narrower), and that of its "
        f"prevalence from {_points(now.prevalence)} to {_points(then.prevalence)}."
    )


def _points(width: float) -> str:
    return f"{100 * width:.{0 if width >= 0.0995 else 1}f}"


def _outlooks(draw: Draw) -> Iterator[str]:
    """For each task, the class other than the fallback whose miss rate will be least certain."""
    for context, rows in zip(draw.contexts, draw.rows, strict=True):
        if context.train_on is None:
            continue
        pattern = context.patterns.of_item[rows]
        said = context.judged[context.train_on][pattern]
        labels = [label for label in range(context.n_labels) if label != context.safe_label]
        found = [_forecast(context, draw, pattern, said, label) for label in labels]
        if found and (said >= 0).any():
            yield _outlook(max(found, key=lambda forecast: forecast.then), context)


def _forecast(context: Context, draw: Draw, pattern: Ints, said: Ints, label: int) -> Forecast:
    patterns = context.patterns
    cells, n_cells = draw.strata.astype(np.intp) * 2 + (said == label), 2 * len(draw.names)
    checked = patterns.checked[pattern] & draw.eligible
    shares = patterns.reference_votes[label] / np.maximum(patterns.n_raters, 1)
    sizes = totals(cells[draw.eligible], None, n_cells)
    n_checked = totals(cells[checked], None, n_cells)
    n_in_class = totals(cells[checked], shares[pattern[checked]], n_cells)
    n_new = totals(cells[draw.drawn & ~checked], None, n_cells)
    flagged = np.arange(n_cells) % 2 == 1

    # Until labels say otherwise: the accepted share is missed, and as many are falsely flagged.
    max_miss, n_flagged = context.max_miss[label], sizes[flagged].sum()
    hidden = min(max_miss * n_flagged / max(sizes[~flagged].sum(), 1), max_miss)
    rates: Floats = np.where(flagged, 1 - max_miss, hidden or ASSUMED_PREVALENCE)
    # A stratum that is checked in full may have been picked by hand.
    telling = n_checked < sizes
    for side in (flagged & telling, ~flagged & telling):
        rates[side] = (n_in_class[side].sum() + rates[side]) / (n_checked[side].sum() + 1)
    rates = (n_in_class + rates) / (n_checked + 1)

    rng = context.rng("forecast")
    is_assumed, now = not n_checked[telling].any(), None
    if not (is_assumed or context.evidence.coverage.unchecked or draw.uncovered.any()):
        now = interval_widths(sizes, flagged, n_checked, n_in_class, rng)
    then = interval_widths(sizes, flagged, n_checked + n_new, n_in_class + n_new * rates, rng)
    return Forecast(context.task.labels[label], now, then, is_assumed, bool(n_flagged))
