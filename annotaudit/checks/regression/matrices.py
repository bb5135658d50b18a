"""From a formula and its columns to the model's arrays, by patsy, as statsmodels does."""

from collections.abc import Iterator
from types import SimpleNamespace
from typing import Any

import numpy as np
import pandas as pd
import patsy
import polars as pl

from annotaudit.checks.regression.limits import Cells, Refusal
from annotaudit.stats.arrays import Floats, Ints
from annotaudit.stats.regression import Model
from annotaudit.study.formula import MOST_TERMS, PLAIN_FUNCTIONS, TRUTH, factor_columns

# Rows with a missing value are gone by now, and patsy looks for them one at a time.
_KEEP_ALL = patsy.NAAction(NA_types=[])
# Up to here a whole number may also be a category, as a year is, and is named without a .0.
_LARGEST_WHOLE = 10_000


class Matrices:
    """`formula` must have passed `formula_columns`."""

    def __init__(self, formula: str, columns: list[pl.Series], n_rows: int) -> None:
        columns = [*_safe_to_multiply(formula, columns)]
        self._data = pd.DataFrame(
            {one.name: _for_pandas(one) for one in columns} | {TRUTH: np.arange(n_rows) % 2},
            copy=False,
        )
        functions = {name: getattr(np, name) for name in PLAIN_FUNCTIONS}
        names = patsy.EvalEnvironment(
            [functions | {"np": SimpleNamespace(**functions), "C": _categories}]
        )
        self._outcome, self._terms = _or_refuse(
            patsy.incr_dbuilders, formula, lambda: [self._data], names, _KEEP_ALL
        )
        self.names: list[str] = self._terms.column_names

    def model(self, family: str | None, notes: list[str]) -> Model:
        if len(self.names) > MOST_TERMS:
            raise Refusal(
                f"The formula has {len(self.names):,} terms, and {MOST_TERMS} is the most."
            )
        terms, outcomes = self._both_ways(self._terms), self._both_ways(self._outcome)
        ((factor, about),) = self._outcome.factor_infos.items()
        values = about.categories or np.unique([one[:, 0] for one in outcomes])
        if len(values) != 2 and (about.categories or family == "logistic" or len(values) < 2):
            fix = (
                "Use --family linear"
                if len(values) > 2 and not about.categories
                else "Choose another"
            )
            raise Refusal(
                f"The outcome '{factor.name()}' has {len(values):,} distinct "
                f"value{'s' * (len(values) > 1)}, and needs two. {fix}."
            )
        is_logistic = len(values) == 2 and family != "linear"
        if (is_logistic or about.categories) and list(values) != [0, 1]:
            higher = values[1] if about.categories else f"{values[1]:g}"
            notes.append(f"The outcome '{factor.name()}' is 1 for '{higher}'.")
        without, with_it = (one[:, -1] for one in outcomes)
        if is_logistic and not about.categories:
            without, with_it = (1.0 * (one == values[1]) for one in (without, with_it))
        return Model(terms, (without, with_it), is_logistic)

    def cells(self, rows: Ints, truth: Floats) -> Iterator[Cells]:
        """For each term, these rows by the values of its factors that have few."""
        data = self._data.iloc[rows].assign(**{TRUTH: (truth > 0.5).astype(int)})
        discrete = {}
        for factor, about in self._terms.factor_infos.items():
            found = factor.eval(about.state, data)
            values = found.data if hasattr(found, "contrast") else found
            if about.categories or (about.num_columns == 1 and len(np.unique(values)) <= 2):
                discrete[factor] = pd.Categorical(np.ravel(values), about.categories)
        for term in self._terms.terms:
            if own := {one.name(): discrete[one] for one in term.factors if one in discrete}:
                grouped = pd.DataFrame(own).groupby(list(own), observed=False)
                keys = grouped.size().index.to_frame().astype(str).agg(" and ".join, axis=1)
                is_whole = len(own) == len(term.factors)
                yield Cells(term.name(), keys.tolist(), grouped.ngroup().to_numpy(), is_whole)

    def term_of(self, column: int) -> str:
        slices = self._terms.term_name_slices
        return next(name for name, own in slices.items() if column < own.stop)

    def _both_ways(self, info: Any) -> tuple[Floats, Floats]:
        def built(truth: int) -> Floats:
            data = self._data.assign(**{TRUTH: truth})
            matrix = np.asarray(_or_refuse(patsy.build_design_matrices, [info], data, _KEEP_ALL)[0])
            n_wrong = (~np.isfinite(matrix)).sum(axis=0)
            if n_wrong.any():
                name = next(n for n, own in info.term_name_slices.items() if n_wrong[own].any())
                raise Refusal(
                    f"'{name}' is infinite or undefined on {n_wrong.max():,} of the rows, as the "
                    "logarithm of 0 is. Change it; np.log1p() takes 0."
                )
            return matrix

        without = built(0)
        has_truth = any(TRUTH in factor_columns(one.code) for one in info.factor_infos)
        return without, built(1) if has_truth else without


def _safe_to_multiply(formula: str, columns: list[pl.Series]) -> Iterator[pl.Series]:
    """Large whole numbers become floats, since their products would wrap around in silence."""
    model = patsy.ModelDesc.from_formula(formula)
    codes = (one.code for term in model.lhs_termlist + model.rhs_termlist for one in term.factors)
    multiplied = {name for code in codes if "*" in code for name in factor_columns(code)}
    for one in columns:
        is_whole = one.name in multiplied and one.dtype == pl.Int64
        yield one.cast(pl.Float64) if is_whole and (one.abs() > _LARGEST_WHOLE).any() else one


def _for_pandas(column: pl.Series) -> Any:
    if column.dtype != pl.String:
        return column.to_numpy()
    values = column.unique().sort()
    _refuse_many(len(values), column.name)
    return pd.Categorical.from_codes(column.cast(pl.Enum(values)).to_physical(), values.to_list())


def _categories(values: Any, contrast: Any = None, levels: Any = None) -> Any:
    """patsy's C, which takes seconds a million rows unless it is given categories."""
    if isinstance(values, pd.Series) and values.name == TRUTH:
        levels = levels or [0, 1]
    found = pd.Categorical(values)
    _refuse_many(len(found.categories), getattr(values, "name", None) or "C()")
    return patsy.builtins.C(found.set_categories(levels) if levels else found, contrast)


def _refuse_many(n_values: int, name: str) -> None:
    """Before patsy makes a square matrix of them."""
    if n_values > 3 * MOST_TERMS:
        raise Refusal(f"'{name}' has {n_values:,} values, too many for categories. Merge them.")


def _or_refuse(function: Any, *arguments: Any) -> Any:
    try:
        with np.errstate(all="ignore"):
            return function(*arguments)
    except (patsy.PatsyError, ValueError, TypeError, NotImplementedError) as error:
        if isinstance(error.__cause__, Refusal):
            raise error.__cause__ from None
        place = getattr(error, "origin", None)
        raise Refusal(
            f"'{place.relevant_code() if place else 'The formula'}' does not fit its columns. "
            "Arithmetic and splines need numbers, and C() the column's own values.",
            f"patsy says: {getattr(error, 'message', error)}",
        ) from None
