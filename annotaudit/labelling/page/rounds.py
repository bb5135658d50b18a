"""The next round of a sample on the page."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from annotaudit.checks.context import Context
from annotaudit.errors import AnnotauditError
from annotaudit.files import write_files
from annotaudit.labelling import sheet_columns as layout
from annotaudit.labelling.blank_sheet import BlankSheet
from annotaudit.labelling.design import as_draws, design_text, designs_near
from annotaudit.labelling.draw import Draw
from annotaudit.labelling.page.commands import Audited
from annotaudit.labelling.page.people import short_name
from annotaudit.labelling.page.sheet_file import SheetFile
from annotaudit.labelling.page.worklist import Worklist
from annotaudit.labelling.rounds import in_whole_rounds, is_within_plan, n_drawn, n_left, next_round
from annotaudit.labelling.sample_sheet import contexts_to_draw_on, drawn_sheet
from annotaudit.schema.design import Design, Look
from annotaudit.table import Dataset


def _find_design(file: SheetFile, near: Sequence[Path]) -> tuple[Path, Design] | None:
    """The one that `audit` would find."""
    name = file.origin()[1]
    return next((pair for pair in designs_near(near, [name]) if pair[1].id == name), None)


def looks_of(file: SheetFile, near: Sequence[Path]) -> tuple[Look, ...]:
    return found[1].looks if (found := _find_design(file, near)) else ()


@dataclass
class NextRound:
    """Each method needs `Worklist.current`."""

    worklist: Worklist
    near: Sequence[Path]
    """The inputs and the sheet, beside one of which the design lies."""
    double: float | None
    _expected: dict[int, int | None] = field(default_factory=dict)
    _contexts: tuple[Dataset, list[Context]] | None = None

    def n_expected(self) -> int | None:
        """How many items the verdict was expected to need at the last look."""
        size = self.worklist.rows.height
        if size not in self._expected:
            looks = looks_of(self.worklist.file, self.near)
            self._expected[size] = looks[-1].n_expected if looks else None
        return self._expected[size]

    def outlook(self, audited: Audited) -> dict[str, Any]:
        """For the page. Empty where no round is to be had."""
        if not audited.n_needed or self.worklist.purpose != "sample":
            return {}
        try:
            _, design, draws = self._design(audited.dataset)
        except AnnotauditError as error:  # the verdict stands without a design
            return {"remark": str(error)}
        n_so_far, left = n_drawn(design), n_left(draws)
        n_lost = sum(int(draw.drawn.sum()) for draw in self._lost_round(design, draws))
        outlook = {
            "nRound": n_lost or min(n_so_far, left),
            "nNeeded": n_lost or in_whole_rounds(audited.n_needed, n_so_far, left),
            "isPlanned": n_lost > 0 or is_within_plan(design),
            "for": short_name(self.worklist.first),
            "hasUncovered": audited.has("uncovered-items"),
        }
        return outlook if outlook["nRound"] else {}

    def add(self, audited: Audited) -> None:
        path, design, draws = self._design(audited.dataset)
        if not (new := self._lost_round(design, draws)):
            if not n_left(draws):
                return
            new, design = next_round(draws, design, audited.n_needed)
            # First, so that no row is ever on the sheet that the design does not know.
            write_files({path: design_text(design)})
        self._append(drawn_sheet(new, design.id, *self._layout()))

    def _layout(self) -> tuple[float, list[str]]:
        """The share of a new round for a second person, and the columns to show."""
        worklist = self.worklist
        share = len(worklist.marked_twice()) / worklist.rows.height
        return share if self.double is None else self.double, worklist.items.columns(
            worklist.file.grid
        )

    def _append(self, sheet: BlankSheet) -> None:
        worklist, rows, grid = self.worklist, self.worklist.rows, self.worklist.file.grid
        added = sheet.rows.drop(sheet.columns).rename(lambda name: grid.find(name) or name)
        # A sheet that was made without the text stays so.
        kept = [name for name in added.columns if name in rows or name == layout.TIMES]
        worklist.write(pl.concat([rows, added.select(kept)], how="diagonal"))
        worklist.read_rows()

    def _design(self, dataset: Dataset) -> tuple[Path, Design, list[Draw]]:
        file = self.worklist.file
        if self._contexts is None or self._contexts[0] is not dataset:
            self._contexts = dataset, contexts_to_draw_on(dataset, file.path, is_review=False)
        found = _find_design(file, self.near)
        if found is None or (draws := as_draws(found[1], self._contexts[1])) is None:
            raise AnnotauditError(
                f"The design of {file.path} "
                f"{'is for other items or tasks' if found else 'was not found'}, so the sheet "
                "cannot grow. For more labels, pass it to `annotaudit label` after the data, with "
                "another -o."
            )
        return *found, draws

    def _lost_round(self, design: Design, draws: list[Draw]) -> list[Draw]:
        """The drawn items that are not on the sheet, if it lacks the whole of the last round."""
        items, lost = self.worklist.on_sheet.values(), []
        if len(design.looks) < 2 or len(items) > design.looks[-2].n_drawn:
            return []
        for draw in draws:
            there = [item.rows.get(draw.contexts[0].task.name, -1) for item in items]
            lost.append(replace(draw, drawn=draw.drawn & ~np.isin(draw.rows[0], there)))
        return lost if any(draw.drawn.any() for draw in lost) else []
