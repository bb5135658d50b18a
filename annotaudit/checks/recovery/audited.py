"""Labels that the audit has measured already keep those figures beside their offsets."""

from annotaudit.checks.measures.measured import Measured
from annotaudit.schema.measures import Annotator
from annotaudit.schema.recovery import Quality, Recovery
from annotaudit.schema.result import Task


def with_audited_figures(measured: Measured, task: Task) -> Task:
    """The test of offsets sees the checked items alone, so its own estimates differ a little."""
    models = {one.name: one for one in task.annotators if one.role == "llm"}
    return task.with_(
        recoveries=tuple(
            one.model_copy(update={"native": _as_audited(one.native, model)})
            if (model := models.get(one.annotator)) and _has_its_labels(one, model)
            else one
            for one in task.recoveries
        )
    )


def _has_its_labels(recovery: Recovery, model: Annotator) -> bool:
    native, own = (
        [(cell.n_reference, cell.n_missed) for cell in one.classes]
        for one in (recovery.native, model)
    )
    is_whole = recovery.n_scored == model.n_answered and model.macro_f1.value is not None
    return is_whole and native == own and recovery.stored_match.value in (None, 1)


def _as_audited(native: Quality, model: Annotator) -> Quality:
    classes = tuple(
        one.model_copy(update={"miss_rate": own.miss_rate, "precision": own.precision})
        for one, own in zip(native.classes, model.classes, strict=True)
    )
    # The gain is measured from this macro-F1, so only its interval may give way.
    is_same = f"{native.macro_f1.value or 0:.2f}" == f"{model.macro_f1.value:.2f}"
    macro_f1 = model.macro_f1 if is_same else native.macro_f1
    return Quality(accuracy=model.accuracy, macro_f1=macro_f1, classes=classes)
