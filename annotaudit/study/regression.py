"""Options of a corrected regression."""

from typing import Annotated, Literal

from pydantic import AfterValidator

from annotaudit.study.fields import Options, Text, option
from annotaudit.study.formula import checked_formula


class RegressionOptions(Options):
    formula: Annotated[str, AfterValidator(checked_formula)] | None = option(
        None,
        "FORMULA",
        "A regression to correct for the LLMs' errors, as in 'truth ~ party + year'.",
    )
    positive: Text | None = option(
        None,
        "LABEL",
        "The label for which truth is 1. Default: of two, the one that is not the fallback.",
    )
    family: Literal["linear", "logistic"] | None = option(
        None, "linear|logistic", "Default: logistic for an outcome of two values."
    )
