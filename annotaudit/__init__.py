"""Audit datasets labelled by LLMs."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from annotaudit.version import __version__ as __version__

# Imported on first use, so that `annotaudit --help` loads no dataframe library.
_HOMES = {
    "AnnotauditError": "errors",
    "Result": "api.result",
    "Study": "study",
    "audit": "api.audit",
    "compare": "api.compare",
    "diagnose": "api.diagnose",
    "export": "api.export",
    "label": "api.label",
    "load_result": "api.result",
    "sample": "api.sample",
    "score": "api.score",
}

if TYPE_CHECKING:
    from annotaudit.api.audit import audit as audit
    from annotaudit.api.compare import compare as compare
    from annotaudit.api.diagnose import diagnose as diagnose
    from annotaudit.api.export import export as export
    from annotaudit.api.label import label as label
    from annotaudit.api.result import Result as Result
    from annotaudit.api.result import load_result as load_result
    from annotaudit.api.sample import sample as sample
    from annotaudit.api.score import score as score
    from annotaudit.errors import AnnotauditError as AnnotauditError
    from annotaudit.study import Study as Study
else:
    __all__ = [*_HOMES]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'annotaudit' has no attribute {name!r}")
    return getattr(import_module(f"annotaudit.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*_HOMES, "__version__"]
