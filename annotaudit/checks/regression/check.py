"""The check that `audit --formula` asks for."""

from annotaudit.checks.measures.measured import Measured
from annotaudit.schema.base import Skipped
from annotaudit.schema.result import Task


def with_regression(measured: Measured, task: Task) -> Task:
    """A refusal is an error, unless other tasks may do better."""
    # Only a formula pays for importing patsy and pandas.
    from annotaudit.checks.regression.estimates import regress
    from annotaudit.checks.regression.limits import Refusal

    try:
        return task.with_(regression=regress(measured.context))
    except Refusal as refusal:
        if measured.context.n_tasks == 1:
            raise
        return task.with_(Skipped(check="regression", reason=refusal.reason))
