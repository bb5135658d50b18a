"""The responsible-AI fields of Croissant RAI 1.0, as JSON-LD to merge into a dataset's metadata."""

import json
from collections.abc import Iterable

from annotaudit.report.datasheet import Datasheet, ModelFacts
from annotaudit.report.sections import overview
from annotaudit.report.sections.provenance import NOT_RECORDED
from annotaudit.report.text import named, quoted

_CONTEXT = {
    "@language": "en",
    "@vocab": "https://schema.org/",
    "sc": "https://schema.org/",
    "dct": "http://purl.org/dc/terms/",
    "rai": "http://mlcommons.org/croissant/RAI/",
}


def _many(lines: Iterable[str]) -> list[str]:
    return [quoted(line) for line in lines]


def _one(lines: Iterable[str]) -> str:
    return " ".join(_many(lines))


def _tool(one: ModelFacts) -> str:
    model, revision = one.model or NOT_RECORDED, one.revision or NOT_RECORDED
    return f"{one.name} (model: {model}; revision: {revision}) {one.note}".strip()


def croissant(datasheet: Datasheet) -> str:
    """A field with nothing to say is left out."""
    audited = f"Audited with annotaudit {datasheet.result.provenance.version}."
    agreements = [
        f"Task {named(view.task.name)}: {said}"
        for view in datasheet.views
        for said in overview.agreement(view)
    ]
    fields = {
        "@context": _CONTEXT,
        "@type": "sc:Dataset",
        "dct:conformsTo": "http://mlcommons.org/croissant/RAI/1.0",
        "rai:dataAnnotationProtocol": _one(datasheet.protocol()),
        "rai:machineAnnotationTools": _many(map(_tool, datasheet.models())),
        "rai:annotationsPerItem": _one(datasheet.labels_per_item()),
        "rai:dataPreprocessingProtocol": _many(datasheet.post_processing()),
        "rai:dataCollectionMissingData": _one(datasheet.missing()),
        "rai:dataAnnotationAnalysis": _many(
            [audited, *datasheet.validation(), *datasheet.accuracy(), *agreements]
        ),
        "rai:dataBiases": _many(datasheet.biases()),
        "rai:dataLimitations": _many(datasheet.limitations()),
        "rai:dataUseCases": _many(datasheet.recommendations()),
    }
    kept = {name: value for name, value in fields.items() if value}
    return json.dumps(kept, indent=2, ensure_ascii=False) + "\n"
