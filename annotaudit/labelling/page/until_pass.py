"""The rounds of --until-pass on the page. They all go on its one sheet."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from annotaudit.files import write_files
from annotaudit.labelling import sheet_columns as layout
from annotaudit.labelling.design import design_path, design_text, designs_near
from annotaudit.labelling.page.commands import Audited
from annotaudit.labelling.page.people import short_name
from annotaudit.labelling.page.rounds import NextRound
from annotaudit.labelling.page.sheet_file import SheetFile
from annotaudit.labelling.until_pass.sheet import advice, round_sheet, why_stuck
from annotaudit.schema.design import Goal


def _goals(file: SheetFile, near: Sequence[Path]) -> list[Goal]:
    names = {*layout.code_parts(file.grid).to_series(1).drop_nulls()}
    return [one.goal for _, one in designs_near(near, names) if one.id in names and one.goal]


def has_rounds(file: SheetFile, near: Sequence[Path]) -> bool:
    return bool(_goals(file, near))


class UntilPass(NextRound):
    def n_expected(self) -> int | None:
        size = self.worklist.rows.height
        if size not in self._expected:
            last = max(_goals(self.worklist.file, self.near), key=lambda g: g.number, default=None)
            self._expected[size] = size + last.n_later if last and last.number > 1 else None
        return self._expected[size]

    def outlook(self, audited: Audited) -> dict[str, Any]:
        if not audited.planned or (reason := why_stuck(audited.planned)):
            return {"remark": reason} if audited.planned else {}
        sheet = round_sheet(audited.contexts, audited.planned, *self._layout())[0]
        return {
            "nRound": sheet.rows.height,
            "nNeeded": max(audited.n_needed, sheet.rows.height),
            "isPlanned": True,
            "for": short_name(self.worklist.first),
            "advice": advice(audited.planned),
        }

    def add(self, audited: Audited) -> None:
        if audited.planned and not why_stuck(audited.planned):
            sheet, design = round_sheet(audited.contexts, audited.planned, *self._layout())
            # First, so that no row is ever on the sheet that no design knows.
            write_files({design_path(self.worklist.file.path, design): design_text(design)})
            self._append(sheet)
