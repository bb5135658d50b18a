"""The audit."""

from typing import Any, Unpack

from annotaudit.api.loading import load
from annotaudit.api.pipeline import Output, conclude, output_folder
from annotaudit.api.result import Result
from annotaudit.checks.measures.cross_check import require_libraries
from annotaudit.errors import AnnotauditError
from annotaudit.rerun.in_audit import with_rerun
from annotaudit.study.keywords import StudyKeywords, check_keywords
from annotaudit.study.toml import StudySource


def audit(
    data: Any,
    study: StudySource = None,
    *,
    output: Output = None,
    cross_check: bool = False,
    downstream: bool = False,
    **options: Unpack[StudyKeywords],
) -> Result:
    """Say whether LLM labels can be trusted, what they missed, and whether it can be recovered.

    Parameters
    ----------
    data
        A path, a pandas or polars DataFrame, or a list of them, which are joined by id. A
        filled sheet from `sample` may be among them.
    study
        A `Study`, or the path of a ``study.toml``.
    output
        A folder to save the report in. Nothing is written without it.
    cross_check
        Also compute kappa with statsmodels and alpha with krippendorff.
    downstream
        Also train a quick text classifier on each set of labels, and test what it inherits.
    **options
        Any key of `Study`, such as ``llm``, ``gold`` or ``fallback``. They win over `study`.

    Examples
    --------
    >>> import polars as pl
    >>> data = pl.DataFrame(
    ...     {"gold": ["Yes"] * 40 + ["No"] * 160, "gpt": ["Yes"] * 10 + ["No"] * 190}
    ... )
    >>> result = audit(data, llm="gpt", gold="gold")
    >>> result.verdict, result.findings[0].id
    ('fail', 'minority-miss')
    """
    check_keywords(audit, options)
    folder = output_folder(output, study)
    if cross_check:
        require_libraries()
    dataset = load(data, study, options)
    if not dataset.study.formula and (options.get("positive") is not None or options.get("family")):
        raise AnnotauditError("--positive and --family are for a regression. Add --formula.")
    asked = {
        "cross-check": cross_check,
        "downstream": downstream,
        "regression": dataset.study.formula,
    }
    return conclude(with_rerun(dataset, folder), folder, [name for name in asked if asked[name]])
