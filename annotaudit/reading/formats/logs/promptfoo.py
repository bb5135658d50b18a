"""promptfoo's results. The annotator is the assertion that a model graded."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from annotaudit.errors import AnnotauditError
from annotaudit.reading.formats.file import File
from annotaudit.reading.formats.tools.gathering import Gathering, Response
from annotaudit.reading.grid import Grid
from annotaudit.table import ERROR

FORMAT = "promptfoo results"
_RUBRIC = "llm-rubric"
_OTHER_GRADERS = ("g-eval", "factuality", "model-graded-closedqa", "model-graded-factuality")
# Most graders' failures are saved as a plain fail, with promptfoo's or the provider's words.
_GRADER_FAILED = re.compile(
    r"(?:[\w ]{,30} )?API (?:call |response )?error(?::| \d| \()|No output$|Error parsing output"
    r"|Could not (?:extract JSON|perform remote grading)|Invalid category value"
    r"|(?:Model grader|[\w-]+) produced (?:a )?malformed response|LLM-proposed evaluation"
    r"|Factuality checker output did not match|[\w ]{,30}API key is not set|Error calling "
    r"|Rate limit(?:ed:| exceeded| reached)|(?:Error: )?Request (?:failed (?:after|with)|timed out)"
    r"|Malformed response data|Bedrock API invoke model error|\w+Error: |Error: (?:[45]\d\d|fetch) "
)


def recognises(record: dict[str, Any]) -> bool:
    """The whole document, or one line of the JSON Lines output."""
    inner = record.get("results")
    rows = inner.get("results") if isinstance(inner, dict) else inner
    first = rows[0] if isinstance(rows, list) and rows else record
    keys = set(first) if isinstance(first, dict) else set()
    return "vars" in keys and bool(keys & {"gradingResult", "testIdx"})


def read(file: File, records: Iterable[Any]) -> Grid:
    results = [(result, list(_grades(result.get("gradingResult")))) for result in _results(records)]
    types = [[grade["assertion"]["type"] for grade in grades] for _, grades in results]
    found = set().union(*types)
    kinds = [_RUBRIC] if _RUBRIC in found else [kind for kind in _OTHER_GRADERS if kind in found]
    if not kinds:
        raise AnnotauditError(
            f"{file.name} holds promptfoo's results, but no model graded them. "
            "Add an llm-rubric assertion, and run the evaluation again."
        )
    export = Gathering(file, FORMAT)
    # With one rubric to a test, its wording may be the test's own.
    are_tasks = any(own.count(kind) > 1 for own in types for kind in kinds)
    for result, every in results:
        responses = [_response(g, are_tasks) for g in every if g["assertion"]["type"] in kinds]
        if not every and result.get("error"):  # the graded model's own call failed
            responses = [Response(kind, "llm", status=ERROR) for kind in kinds]
        export.add(_columns(result), responses, result.get("testIdx"))
    return export.finish()


def _results(records: Iterable[Any]) -> Iterator[dict[str, Any]]:
    for record in records:
        inner = record.get("results", [record])
        yield from inner["results"] if isinstance(inner, dict) else inner


def _grades(grading: Any) -> Iterator[dict[str, Any]]:
    """promptfoo lists an assertion set's members again beside the set."""
    parts = (grading or {}).get("componentResults") or ([grading] if grading else [])
    return (part for part in parts if (part.get("assertion") or {}).get("type"))


def _response(grade: dict[str, Any], are_tasks: bool) -> Response:
    assertion = grade["assertion"]
    task = str(assertion.get("metric") or assertion.get("value")) if are_tasks else ""
    has_failed = (grade.get("metadata") or {}).get("graderError") or grade.get("pass") is None
    if not grade.get("pass") and _GRADER_FAILED.match(str(grade.get("reason"))):
        has_failed = True
    answer = grade.get("reason") if has_failed else "pass" if grade["pass"] else "fail"
    status = ERROR if has_failed else 0
    return Response(assertion["type"], "llm", {task: answer}, status, is_partial=True)


def _columns(result: dict[str, Any]) -> dict[str, Any]:
    provider = result.get("provider") or {}
    own = {
        "output": (result.get("response") or {}).get("output"),
        "provider": provider.get("label") or provider.get("id"),
        "promptIdx": result.get("promptIdx"),
        "testIdx": result.get("testIdx"),
    }
    return own | (result.get("vars") or {})
