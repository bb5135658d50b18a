"""Guess which column is the items' text. No text is better than a model's reasoning."""

import re

from annotaudit.errors import listed
from annotaudit.reading import names
from annotaudit.reading.answers.names import EVERYDAY
from annotaudit.reading.columns.layout import Layout
from annotaudit.reading.columns.named_roles import NamedRoles
from annotaudit.reading.grid import ANSWER, Grid
from annotaudit.spelling import quoted
from annotaudit.study import Study

_SAMPLE = 200
_MOST_LABELS = 50
_MOST_ROWS = 2 / 3
_SHORTEST_TEXT = 20
_SPEAKS_OF_AN_ITEM = re.compile(
    r"\b(?:the|this) (?:\w+ )?(?:text|review|comment|author|writer|user|customer|speaker|sender"
    r"|reviewer|commenter|message|tweet|post|sentence|statement|passage|article|response|answer"
    r"|reply|email|ticket|tone|sentiment|label|wording|language)\b|\b(?:classif|categori[sz])"
    r"|^(?:it |this )?(?:mentions|expresses|contains|describes|indicates|suggests)\b"
)


class TextGuess:
    def __init__(self, grids: list[Grid], study: Study) -> None:
        self._named = NamedRoles(study)
        self._labels = {_spaced(label) for label in study.labels}
        for grid in grids[:10]:
            for column in [c for c in grid.cells.columns if self._is_answer(c, study)][:5]:
                values = {_spaced(cell) for cell in grid.sample(column, _SAMPLE) if len(cell) < 60}
                self._labels |= values if len(values) <= _MOST_LABELS else set()
        self._labels -= {""}
        self._telling = [f" {own} " for own in self._labels if not EVERYDAY.fullmatch(own)]

    def by_name(self, layout: Layout, columns: list[str]) -> str | None:
        named = [column for column in columns if names.text_rank(column) is not None]
        best = names.likeliest((c for c in named if self._fits(layout, c)), names.text_rank)
        if best and names.may_name_a_remark(best):
            # Beside another text, a comment is as likely a judge's comment on that text.
            others = [c for c in self._prose(layout) if c != best and c in columns]
            if any(c in named or best.casefold() == "comment" for c in others):
                return None
        return best

    def by_content(self, layout: Layout) -> str | None:
        """The only column of sentences. Of two, either could be about the other."""
        prose = self._prose(layout)
        return prose[0] if len(prose) == 1 else None

    def _prose(self, layout: Layout) -> list[str]:
        return [column for column in _prose_columns(layout) if self._fits(layout, column)]

    def _is_answer(self, column: str, study: Study) -> bool:
        if column in (ANSWER, study.label) or self._named.matching(column):
            return True
        is_named = names.column_role(column) == "llm" or names.answer_rank(column) is not None
        return is_named and not names.describes_an_answer(column)

    def _fits(self, layout: Layout, column: str) -> bool:
        parent = column[: column.rfind(".") + 1]
        if parent and any(llm.column.startswith(parent) for llm in layout.llms):
            return False  # a field of the model's reply
        cells = [_spaced(cell[-1000:]) for cell in layout.grid.sample(column, _SAMPLE)]
        # People write of "the text" and name a label, too; a column called `text` must do both.
        combine = all if names.is_surely_text(column) else any
        n_reasons = sum(
            combine([self._names_a_label(cell), _SPEAKS_OF_AN_ITEM.search(cell)]) for cell in cells
        )
        return n_reasons <= _MOST_ROWS * len(cells)

    def _names_a_label(self, cell: str) -> bool:
        ends = {cell.partition(" ")[0], cell.rpartition(" ")[2]}
        is_an_end = any(end in self._labels and end.isalpha() and len(end) > 1 for end in ends)
        return is_an_end or any(label in f" {cell} " for label in self._telling)


def surest_text_first(layouts: list[Layout], named: str | None) -> list[Layout]:
    """Where files have different texts for an item, a model's file may hold its remarks."""

    def doubt(layout: Layout) -> tuple[bool, bool, bool]:
        is_named = named and layout.text == layout.grid.find(named)
        is_a_models = set(layout.annotators.values()) == {"llm"}
        return not is_named, not names.is_surely_text(layout.text or ""), is_a_models

    return sorted(layouts, key=doubt)


def no_text_note(layouts: list[Layout]) -> list[str]:
    if any(layout.text for layout in layouts):
        return []
    columns = list(dict.fromkeys(c for layout in layouts[:10] for c in _prose_columns(layout)))
    if not columns:
        return []
    return [
        f"Took no column for the items' text, as {listed(columns, 5)} may hold a model's "
        f"reasoning. If one is the text, name it, as in --text {quoted(columns[0])}"
    ]


def _prose_columns(layout: Layout) -> list[str]:
    found = []
    for column in layout.free_columns:
        is_other = names.column_role(column) or names.describes_an_answer(column)
        if names.text_rank(column) is None and (is_other or names.names_reasoning(column)):
            continue
        cells = layout.grid.sample(column, _SAMPLE)
        is_prose = sum(" " in cell or not cell.isascii() for cell in cells) > len(cells) / 2
        is_varied = len(set(cells)) > min(20, len(cells) / 5)
        if is_prose and is_varied and sum(map(len, cells)) >= _SHORTEST_TEXT * len(cells):
            found.append(column)
    return found


def _spaced(text: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", text.casefold()))
