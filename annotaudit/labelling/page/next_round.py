"""What the next round of a sample would hold, and adding it to the sheet and its design."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from annotaudit.checks.context import Context
from annotaudit.errors import AnnotauditError
from annotaudit.files import write_files
from annotaudit.labelling import rounds
from annotaudit.labelling import sheet_columns as layout
from annotaudit.labelling.design import as_draws, design_text, designs_near
from annotaudit.labelling.draw import Draw
from annotaudit.labelling.page.worklist import Worklist
from annotaudit.labelling.sample_sheet import drawn_sheet
from annotaudit.schema.design import Design
from annotaudit.table import Dataset


def find_design(design_id: str, near: Sequence[Path]) -> tuple[Path, Design] | None:
    """The one that `audit` would find."""
    found = (pair for pair in designs_near(near, [design_id]) if pair[1].id == design_id)
    return next(found, None)


@dataclass
class NextRound:
    """Each method needs `Worklist.current`. A `dataset` is the data with all its labels so far."""

    worklist: Worklist
    near: Sequence[Path]
    """The inputs and the sheet, beside one of which the design lies."""
    make_contexts: Callable[[Dataset], list[Context]]
    double: float | None
    _expected: dict[int, int | None] = field(default_factory=dict)
    _contexts: tuple[Dataset, list[Context]] | None = None

    def n_expected(self) -> int | None:
        """How many items the verdict was expected to need at the last look."""
        size = self.worklist.rows.height
        if size not in self._expected:
            found = find_design(self.worklist.design_id, self.near)
            self._expected[size] = (
                found[1].looks[-1].n_expected if found and found[1].looks else None
            )
        return self._expected[size]

    def outlook(self, dataset: Dataset, n_needed: int) -> dict[str, Any]:
        """For the page. `nRound` is 0 when no item is left."""
        _, design, draws = self._design(dataset)
        if n_lost := sum(int(draw.drawn.sum()) for draw in self._lost_round(design, draws)):
            return {"nRound": n_lost, "nNeeded": n_lost, "isPlanned": True}
        n_so_far, n_left = rounds.n_drawn(design), rounds.n_left(draws)
        return {
            "nRound": min(n_so_far, n_left),
            "nNeeded": rounds.in_whole_rounds(n_needed, n_so_far, n_left),
            "isPlanned": rounds.is_within_plan(design),
        }

    def add(self, dataset: Dataset, n_needed: int) -> None:
        path, design, draws = self._design(dataset)
        if not (new := self._lost_round(design, draws)):
            if not rounds.n_left(draws):
                return
            new, design = rounds.next_round(draws, design, n_needed)
            # First, so that no row is ever on the sheet that the design does not know.
            write_files({path: design_text(design)})
        worklist, rows = self.worklist, self.worklist.rows
        share = len(worklist.marked_twice()) / rows.height if self.double is None else self.double
        shown = worklist.items.columns(worklist.file.grid)
        sheet = drawn_sheet(new, design.id, share, shown)
        added = sheet.rows.drop(sheet.columns)
        spelled = {name: worklist.file.grid.find(name) or name for name in added.columns}
        # A sheet that was made without the text stays so.
        kept = [name for name in spelled.values() if name in rows or name == layout.TIMES]
        worklist.write(pl.concat([rows, added.rename(spelled).select(kept)], how="diagonal"))
        worklist.read_rows()

    def _design(self, dataset: Dataset) -> tuple[Path, Design, list[Draw]]:
        if self._contexts is None or self._contexts[0] is not dataset:
            self._contexts = dataset, self.make_contexts(dataset)
        found, sheet = find_design(self.worklist.design_id, self.near), self.worklist.file.path
        if found is None or (draws := as_draws(found[1], self._contexts[1])) is None:
            raise NoDesignError(
                f"The design of {sheet} "
                f"{'is for other items or tasks' if found else 'was not found'}, so the sheet "
                "cannot grow. For more labels, pass it to `annotaudit label` after the data, with "
                "another -o."
            )
        return *found, draws

    def _lost_round(self, design: Design, draws: list[Draw]) -> list[Draw]:
        """The drawn items that are not on the sheet, if it lacks the whole of the last round."""
        if len(design.looks) < 2 or len(self.worklist.on_sheet) > design.looks[-2].n_drawn:
            return []
        lost = []
        for draw in draws:
            name = draw.contexts[0].task.name
            there = [
                item.rows[name] for item in self.worklist.on_sheet.values() if name in item.rows
            ]
            lost.append(replace(draw, drawn=draw.drawn & ~np.isin(draw.rows[0], there)))
        return lost if any(draw.drawn.any() for draw in lost) else []


class NoDesignError(AnnotauditError):
    """The verdict stands without one."""
