"""Three estimates of each term: corrected, from the LLMs' labels, and from the checked items."""

from typing import NamedTuple

import numpy as np
import polars as pl

from annotaudit.checks.context import Context
from annotaudit.checks.reference.inclusion import chance_of_being
from annotaudit.checks.regression import limits
from annotaudit.checks.regression.columns import typed
from annotaudit.checks.regression.limits import Refusal
from annotaudit.checks.regression.matrices import Matrices
from annotaudit.checks.repair.advice import is_quick
from annotaudit.checks.repair.learning import related_items
from annotaudit.checks.repair.signals import Signals
from annotaudit.errors import did_you_mean, listed
from annotaudit.interval import Interval
from annotaudit.schema.base import estimate
from annotaudit.schema.regression import Regression, Term
from annotaudit.spelling import fold
from annotaudit.stats.arrays import Floats, Ints
from annotaudit.stats.forecast import Checked, forecast
from annotaudit.stats.regression import Model, Risks, Unsolved, both_ways, fit, straighten
from annotaudit.study.formula import formula_columns


class _Rows(NamedTuple):
    """Those that the regression is for."""

    items: Ints
    columns: list[pl.Series]
    answered: Checked
    """By their place among `items`, with those that people found unlabellable."""
    is_labellable: Floats
    n_missing: int
    n_uncovered: int


def regress(context: Context, signals: Signals | None = None) -> Regression:
    """Raises a Refusal where the intervals would not hold."""
    study, patterns, notes = context.study, context.patterns, list[str]()
    label = _positive(context)
    signals = signals or Signals(context, with_text=_needs_forecast(context) and is_quick(context))
    rows = _rows(context, label, signals, notes)
    groups = None if context.task.groups is None else context.task.groups[rows.items]
    checked = Checked._make(one[rows.is_labellable > 0] for one in rows.answered)
    own_groups = None if groups is None else groups[checked.rows]
    positive = context.task.labels[label]
    classes = {f"the label '{positive}'": checked.truth}
    limits.refuse_too_few(checked, own_groups, 1, classes)  # before patsy trips over a few rows
    matrices = Matrices(study.formula or "", rows.columns, len(rows.items))
    model = matrices.model(study.family, notes)
    outcomes = (both_ways(checked.truth) * model.at(checked.rows).outcomes).sum(axis=0)
    if np.isin(model.outcomes[0], (0, 1)).all():
        classes["an outcome of 1"] = outcomes
    limits.refuse_too_few(checked, own_groups, len(matrices.names), classes)
    cells = matrices.cells(checked.rows, checked.truth)
    limits.refuse_thin_cells(cells, outcomes if model.is_logistic else None)
    weights, risks = _corrected_weights(context, model, signals, label, rows)
    try:
        back = straighten(model)
        sample_weights = both_ways(checked.truth) * checked.weights
        alone = fit(model.at(checked.rows), sample_weights, own_groups, back)
        corrected = fit(model, weights, groups, back, risks)
    except Unsolved as error:
        raise _refusal(matrices.term_of(error.term), error.is_repeated) from None
    raw, why_no_raw = _raw(context, model, label, rows.items, groups, back)
    n_unlabellable = len(rows.is_labellable) - len(checked.rows)
    return Regression(
        formula=study.formula or "",
        family="logistic" if model.is_logistic else "linear",
        positive=positive,
        annotator=context.version,
        n_rows=len(rows.items) - n_unlabellable,
        n_checked=len(checked.rows),
        n_missing=rows.n_missing,
        n_uncovered=rows.n_uncovered,
        n_unlabellable=n_unlabellable,
        n_skipped=int(patterns.skipped[patterns.of_item[rows.items]].sum()),
        notes=tuple(notes),
        terms=tuple(
            Term(
                term=name,
                corrected=estimate(corrected[at]),
                raw=estimate(raw[at] if raw else None, why_no_raw),
                checked_only=estimate(alone[at]),
            )
            for at, name in enumerate(matrices.names)
        ),
    )


def _positive(context: Context) -> int:
    labels, given = context.task.labels, context.study.positive
    if given is None and len(labels) == 2:
        return 1 - context.safe_label
    if given is None:
        raise Refusal("Say with --positive which label `truth` stands for.", _choices(labels))
    for label in (one for one in (given, *labels) if one in labels and fold(one) == fold(given)):
        return labels.index(label)
    hint = f"{did_you_mean(given, labels)} {_choices(labels)}".strip()
    raise Refusal(f"--positive names '{given}', which is none of this task's labels.", hint)


def _choices(labels: tuple[str, ...]) -> str:
    return f"The labels are {listed(labels)}."


def _needs_forecast(context: Context) -> bool:
    return context.evidence.kind not in ("none", "all-items")


def _rows(context: Context, label: int, signals: Signals, notes: list[str]) -> _Rows:
    task, patterns, study = context.task, context.patterns, context.study
    is_answered = patterns.checked | patterns.unlabellable
    chances = chance_of_being(context, is_answered)
    is_kept = context.per_item(chances > 0)
    n_uncovered = int((~is_kept).sum())
    limits.refuse_unfit_sample(context, ~(chances > 0))
    names = formula_columns(study.formula)
    if task.text_column in names:
        raise Refusal(f"Column '{task.text_column}' is the items' text, and can be no variable.")
    columns = [typed(task.items[name], study.missing, notes) for name in names]
    for column in columns:
        is_kept &= column.is_not_null().to_numpy()
        if not is_kept.any():
            raise Refusal(f"No row has a value in '{column.name}' and every other column.")
    # In an order of their own, so that the folds do not depend on that of the file.
    items = signals.order[is_kept[signals.order]]
    at = np.flatnonzero(is_answered[patterns.of_item[items]])
    pattern = patterns.of_item[items[at]]
    votes = patterns.reference_votes[:, pattern]
    is_top = (votes == votes.max(axis=0)) & (votes > 0)
    truth = is_top[label] / np.maximum(is_top.sum(axis=0), 1)
    related = related_items(context, signals)[items[at]]
    return _Rows(
        items,
        [column.gather(items) for column in columns],
        Checked(at, truth, 1 / chances[pattern], related),
        1.0 * patterns.checked[pattern],
        task.n_items - n_uncovered - len(items),
        n_uncovered,
    )


def _corrected_weights(
    context: Context, model: Model, signals: Signals, label: int, rows: _Rows
) -> tuple[Floats, Risks | None]:
    answered, is_labellable = rows.answered, rows.is_labellable
    if len(answered.rows) == len(rows.items):
        return np.array([is_labellable - answered.truth, answered.truth]), None

    def corrected(known: Floats) -> tuple[Floats, Risks]:
        """A row's forecast, plus its error over its chance of being checked."""
        own, rng = answered._replace(truth=known), context.rng("regression folds")
        found = forecast(model, lambda at: signals.features(rows.items[at]), label, own, rng)
        risks = Risks(answered.rows, answered.weights - 1, found[answered.rows])
        found[answered.rows] += answered.weights * (known - risks.chances)
        return found, risks

    with_it, risks = corrected(answered.truth)
    either = 1 if is_labellable.all() else corrected(is_labellable)[0]
    return np.array([either - with_it, with_it]), risks


def _raw(
    context: Context, model: Model, label: int, items: Ints, groups: Ints | None, back: Floats
) -> tuple[list[Interval] | None, str]:
    if context.version is None:
        return None, "there are no LLM labels"
    said = context.per_item(context.judged[context.version])[items]
    try:
        return fit(model, both_ways(1.0 * (said == label)) * (said >= 0), groups, back), ""
    except Unsolved:
        return None, "these labels vary too little"


def _refusal(term: str, is_repeated: bool) -> Refusal:
    if not is_repeated:
        return limits.separation(term)
    return Refusal(
        f"The term '{term}' is constant, or follows from the others, in the data or among the "
        "checked items. Drop it. Beside an intercept, cr() and cc() need constraints='center'."
    )
