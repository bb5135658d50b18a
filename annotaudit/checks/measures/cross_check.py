"""Our kappa and alpha beside those of statsmodels and krippendorff, on the user's own data."""

import importlib.util
from typing import Any

import numpy as np

from annotaudit.checks.context import Context
from annotaudit.checks.measures.agreement import Among
from annotaudit.checks.measures.measured import Measured
from annotaudit.errors import missing_extra
from annotaudit.interval import Interval
from annotaudit.schema.measures import CrossCheck
from annotaudit.schema.result import Task
from annotaudit.stats.agreement import Coefficients, coefficients
from annotaudit.stats.arrays import Ints
from annotaudit.stats.patterns import totals

# krippendorff builds an array of items by labels by labels.
_MOST_CELLS = 50_000_000


def require_libraries() -> None:
    if importlib.util.find_spec("krippendorff") is None:
        raise missing_extra("verify", "--cross-check")


def with_cross_checks(measured: Measured, task: Task) -> Task:
    context, patterns, found = measured.context, measured.context.patterns, []
    panels: dict[Among, Ints] = {"llm": patterns.llm_votes, "human": patterns.human_votes}
    for among, votes in panels.items():
        paired = np.flatnonzero(votes.sum(axis=0) >= 2)
        if len(rows := np.repeat(paired, patterns.counts[paired].astype(int))):
            found += [_fleiss(context, among, votes, rows), _alpha(context, among, votes, rows)]
    return task.with_(cross_checks=tuple(found))


def _fleiss(context: Context, among: Among, votes: Ints, rows: Ints) -> CrossCheck:
    from statsmodels.stats.inter_rater import fleiss_kappa

    n_ratings = votes.sum(axis=0, dtype=np.int32)[rows]
    usual, note = np.bincount(n_ratings).argmax(), None
    if (n_ratings != usual).any():
        note = (
            "statsmodels needs the same number of ratings on every item, so both values are for "
            f"the items with {usual}."
        )
    rows = rows[n_ratings == usual]
    with np.errstate(all="ignore"):
        theirs = fleiss_kappa(votes.T[rows].astype(float))
    ours = _ours(context, votes, rows).fleiss_kappa
    return _beside(among, "fleiss_kappa", len(rows), ours, theirs, note)


def _alpha(context: Context, among: Among, votes: Ints, rows: Ints) -> CrossCheck:
    import krippendorff

    most, note = _MOST_CELLS // max(context.n_labels, 1) ** 2, None
    if len(rows) > most:
        rows = context.rng("cross-check").choice(rows, most, replace=False)
        note = f"To bound krippendorff's memory, both values are for {most:,} random items."
    ours = _ours(context, votes, rows).krippendorff_alpha
    theirs = np.nan
    if context.n_labels > 1:
        with np.errstate(all="ignore"):
            theirs = krippendorff.alpha(
                value_counts=votes.T[rows].astype(int),
                level_of_measurement="nominal" if context.task.scale is None else "ordinal",
            )
    return _beside(among, "krippendorff_alpha", len(rows), ours, theirs, note)


def _ours(context: Context, votes: Ints, rows: Ints) -> Coefficients:
    counts = totals(rows, None, votes.shape[1])
    ordinal = context.task.scale is not None
    used = counts > 0
    return coefficients(votes[:, used], counts[used], context.rng("cross-check"), ordinal=ordinal)


def _beside(
    among: Among, statistic: Any, n: int, ours: Interval | None, theirs: float, note: str | None
) -> CrossCheck:
    return CrossCheck(
        among=among,
        statistic=statistic,
        library="statsmodels" if statistic == "fleiss_kappa" else "krippendorff",
        n_items=n,
        ours=ours.value if ours else None,
        theirs=float(theirs) if np.isfinite(theirs) else None,
        note=note,
    )
