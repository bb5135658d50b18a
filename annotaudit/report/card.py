"""card.md: sections for a Hugging Face dataset card, with their charts."""

import logging
from collections.abc import Collection

from annotaudit.report import markdown, png, summary
from annotaudit.report.blocks import Table
from annotaudit.report.card_charts import card_charts
from annotaudit.report.card_update import END, START, heading_key
from annotaudit.report.datasheet import Datasheet
from annotaudit.report.glossary import WEIGHTED
from annotaudit.report.sections import accuracy, overview
from annotaudit.report.sections.provenance import NOT_RECORDED, prompts
from annotaudit.report.templating import plain_text
from annotaudit.report.text import named

_MOST_TASKS = 10
# The Hub's own headings, and what to say instead where a card has them already.
_HEADINGS = {
    "Annotations": "Label audit",
    "Annotation process": "How the labels were made and checked",
    "Who are the annotators?": "Who made the labels",
    "Bias, Risks, and Limitations": "What the audit found",
    "Recommendations": "What the audit advises",
}


def card(
    datasheet: Datasheet, folder: str = "", taken: Collection[str] = ()
) -> tuple[str, dict[str, bytes]]:
    """The Markdown, and its pictures by their path in `folder`. No `taken` heading is used."""
    charts = {folder + name: chart for name, chart in card_charts(datasheet.views).items()}
    if charts and not png.has_fonts():
        logging.getLogger("annotaudit").info(
            "This machine has no font to draw with, so the card has tables but no charts. "
            "Install one, such as DejaVu Sans, and run annotaudit report."
        )
    pictures = {name: png.png(chart) for name, chart in charts.items() if png.has_fonts()}

    def heading(level: int, usual: str) -> str:
        free = [one for one in (usual, _HEADINGS[usual]) if heading_key(one) not in taken]
        return f"{'#' * level} {free[0]}" if free else ""

    models = [
        [named(one.name), one.model, one.revision, one.backend, one.note]
        for one in datasheet.models()
    ]
    columns = ["LLM annotator", "Model", "Version", "Back end", "Note"]
    text = (
        plain_text()
        .get_template("card/card.md")
        .render(
            datasheet=datasheet,
            summary=summary,
            heading=heading,
            tables=[
                (named(view.task.name), of(view))
                for view in datasheet.views[:_MOST_TASKS]
                for of in (overview.table, accuracy.annotators, accuracy.classes)
            ],
            charts=charts,
            pictures=pictures,
            models=Table("", columns, models).without_empty_columns(),
            prompts=prompts(datasheet.result.provenance),
            not_recorded=NOT_RECORDED,
            weighted=WEIGHTED,
            md=markdown.inline,
            table=markdown.table,
            indented=markdown.indented,
        )
    )
    return f"{START}\n\n{text.strip()}\n\n{END}\n", pictures
