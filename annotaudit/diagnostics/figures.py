"""The numbers and phrases that the experiments' results share."""

from functools import partial

import numpy as np

from annotaudit.diagnostics.case import Case, Skip
from annotaudit.findings import ALL_CHECKED
from annotaudit.interval import Interval
from annotaudit.phrases import bounds, count, percent
from annotaudit.schema.base import Estimate, estimate
from annotaudit.schema.diagnosis import Diagnosis
from annotaudit.stats.arrays import Ints

outcome = partial(Diagnosis, name="", annotator="")
"""An experiment's result. Whoever runs it fills in those two."""


def more_items(case: Case, n_used: int) -> str:
    """The ways to more evidence that are left, when this many checked items gave too little."""
    run_more = "Raise --limit" if case.setup else "Score more of the checked items"
    label_more = "people label more items (`annotaudit sample`)."
    is_all_checked = len(case.labelled) == case.task.n_items
    if n_used < len(case.labelled):
        return f"{run_more}." if is_all_checked else f"{run_more}, or have {label_more}"
    return ALL_CHECKED if is_all_checked else f"Have {label_more}"


def estimates(**measures: Interval | None) -> dict[str, Estimate]:
    return {name: estimate(value) for name, value in measures.items() if value}


def label_shares(case: Case, rows: Ints, said: Ints) -> dict[str, float]:
    mass = np.bincount(said, case.units(rows).mass, case.n_labels)
    return dict(zip(case.labels, (mass / mass.sum()).round(12).tolist(), strict=True))


def left_out(n_kept: int, n_asked: int, noun: str = "item") -> str:
    """A sentence, with its leading space, on what the model did not answer; or nothing."""
    lost = f"{n_asked - n_kept:,} of {count(n_asked, noun)}"
    if 2 * n_kept < n_asked:
        raise Skip(f"On {lost} a prompt got no label, so the rest may not be typical.")
    return f" Left out, since a prompt got no label: {lost}." if n_kept < n_asked else ""


def rate(interval: Interval) -> str:
    return f"{percent(interval.value)} (95% interval {bounds(interval)})"


def cut(text: str, most: int = 70) -> str:
    text = " ".join(text.split())
    return text if len(text) <= most else f"{text[: most - 3].rstrip()}..."
