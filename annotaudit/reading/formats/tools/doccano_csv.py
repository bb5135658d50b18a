"""doccano's CSV export: one file per annotator, with several labels joined by #."""

from annotaudit.reading.formats.tools import doccano
from annotaudit.reading.grid import Grid
from annotaudit.reading.names import column_role
from annotaudit.study import Study
from annotaudit.study.study import variables


def recognises(grid: Grid) -> bool:
    """A table of the user's own may have such columns too, but hardly in this mix of cases."""
    is_alike = {"id", "text", "label", "Comments"} <= {*grid.columns} and grid.height > 0
    has_counter = is_alike and grid.text("id").str.contains(r"^\s*[0-9.]+\s*$").all()
    return has_counter and not any(map(column_role, grid.columns))


def read(grid: Grid) -> Grid:
    records = grid.frame.to_dicts()
    for record in records:
        parts = (record["label"] or "").split("#")
        record["label"] = parts if all(parts) else [record["label"]] if any(parts) else []  # C#
    export = doccano.read(grid, records)

    def settle(study: Study) -> Grid:
        named = (*study.llm, *study.human, study.gold, study.label, study.group, *variables(study))
        is_plain = any(grid.find(name) in ("label", "Comments") for name in named if name)
        return grid if is_plain else export

    export.settle = settle
    return export
