"""DeepEval's saved test run. Each metric is a task, and its model the annotator."""

from collections.abc import Iterable
from typing import Any

from annotaudit.errors import AnnotauditError
from annotaudit.reading.formats import records
from annotaudit.reading.formats.file import File
from annotaudit.reading.formats.tools.gathering import Gathering, Response
from annotaudit.reading.grid import Grid
from annotaudit.study import Study
from annotaudit.table import ERROR

FORMAT = "DeepEval test run"
_METRICS = "metricsData"
_KEPT = ("name", "input", "actualOutput", "expectedOutput", "metadata", "additionalMetadata")


def recognises(record: dict[str, Any]) -> bool:
    return any(isinstance(case, dict) and _METRICS in case for case in _cases(record))


def read(file: File, runs: Iterable[Any]) -> Grid:
    cases = [case for run in runs for case in _cases(run)]
    metrics = [metric for case in cases for metric in case.get(_METRICS) or []]
    if not metrics:
        raise AnnotauditError(f"{file.name} is a DeepEval test run in which no metric was scored.")
    # A metric that failed may name no model.
    models = {m["name"]: m["evaluationModel"] for m in metrics if m.get("evaluationModel")}
    export = Gathering(file, FORMAT, "name")
    for case in cases:
        responses = [_response(metric, models) for metric in case.get(_METRICS) or []]
        export.add({key: case[key] for key in _KEPT if key in case}, responses)
    grid = export.finish()

    def settle(study: Study) -> Grid:
        """Options that name a metric's field, such as its score, are about the plain records."""
        if any(name.startswith(_METRICS) for name in (*study.llm, study.label or "")):
            return next(records.read(file, "JSON", iter(cases), None))
        return grid

    grid.settle = settle
    return grid


def _cases(record: dict[str, Any]) -> list[Any]:
    run = record.get("testRunData", record)
    lists = map(run.get, ("testCases", "conversationalTestCases")) if isinstance(run, dict) else ()
    return [case for own in lists if isinstance(own, list) for case in own]


def _response(metric: dict[str, Any], models: dict[str, str]) -> Response:
    task, error = metric["name"], metric.get("error")
    model = metric.get("evaluationModel") or models.get(task, "deepeval")
    verdict = {True: "pass", False: "fail", None: None}[metric.get("success")]
    return Response(model, "llm", {task: error or verdict}, ERROR if error else 0, is_partial=True)
