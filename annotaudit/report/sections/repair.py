"""Labels learnt from all the evidence."""

from collections.abc import Iterator

from annotaudit import phrases
from annotaudit.report.blocks import Block, Paragraph, Table
from annotaudit.report.numbers import rate, short_rate
from annotaudit.report.sections.recovery import before_and_after
from annotaudit.report.task_view import TaskView
from annotaudit.report.text import named
from annotaudit.schema.base import Estimate
from annotaudit.schema.repair import Repair

_NO_GAIN = ("info", "No clear gain")
_MOST_LOST = 4
_MOST_KINDS = 4


def blocks(view: TaskView) -> list[Block]:
    if not (repair := view.task.repair):
        return []
    rows = [[named(label), *map(_rate, figures)] for label, figures in _figures(repair).items()]
    columns = ["Class", "Weighted miss rate before", "After", "Precision before", "After"]
    title = f"The labels of {view.who(repair.annotator)}, and the repaired ones"
    tables = [Table(title, columns, rows), _relabelled(repair)] if repair.n_changed else []
    said = " ".join([repair.message, *changed_rows(view)])
    return [Paragraph(said), *(table for table in tables if table.rows)]


def _relabelled(repair: Repair) -> Table:
    rows = [
        [_label(one.original_label), _label(one.label), f"{one.n:,}"] for one in repair.relabelled
    ]
    return Table("The rows that the repair changes", ["From", "To", "Rows"], rows, folded=True)


def _label(label: str | None) -> str:
    return "no label" if label is None else named(label)


def _is_shown(view: TaskView, repair: Repair) -> bool:
    return repair.is_recommended or view.task.train_on == repair.name


def changed_rows(view: TaskView) -> Iterator[str]:
    """How many rows a repair changes and in which direction, if it helps or is trained on."""
    if not (repair := view.task.repair) or not repair.n_changed or not _is_shown(view, repair):
        return
    commonest = repair.relabelled[:_MOST_KINDS]
    kinds = [
        f"{one.n:,} from {_label(one.original_label)} to {_label(one.label)}" for one in commonest
    ]
    if kinds and (n_others := repair.n_changed - sum(one.n for one in commonest)):
        kinds.append(f"{n_others:,} in other ways")
    rows = phrases.count(view.task.n_unchecked, "row")
    said = f"The repair changes {repair.n_changed:,} of the {rows} that nobody checked"
    yield said + f": {phrases.joined(kinds)}" * bool(kinds) + "."


def change(view: TaskView) -> tuple[Paragraph, Table | None] | None:
    """What repair does, with a table if it helps or is trained on."""
    if not (repair := view.task.repair):
        return None
    if not repair.n_changed:
        said = "Repair is not shown to help: it changes no row that nobody checked."
        return Paragraph(said, _NO_GAIN), None
    lost = [one for one in repair.classes if one.is_lost]
    badge = ("pass", "Repaired" + " in part" * bool(lost)) if repair.is_recommended else _NO_GAIN
    verb = "helps" if repair.is_recommended else "is not shown to help"
    beside = f" beside {view.who(repair.annotator)}" * (view.task.train_on == repair.name)
    said = (
        f"Repair, learnt from the checked items, {verb}{beside}: on held-out items, macro-F1 goes "
        f"{phrases.moved(repair.macro_f1_before, repair.macro_f1_after, repair.gain)}."
    )
    for one in lost[:_MOST_LOST]:
        was_lost = (one.miss_rate_before.value or 0) > view.max_miss[one.label]
        said += (
            f" {named(one.label)} {'stays' if was_lost else 'is now'} lost, with a weighted miss "
            f"rate of {short_rate(one.miss_rate_after)}."
        )
    said += f" {phrases.gone_sentence([*map(named, repair.gone)])}" if repair.gone else ""
    table = before_and_after(view, "repair", _figures(repair), is_weighted=True)
    table.footer = [*changed_rows(view)]
    return Paragraph(said, badge), table if _is_shown(view, repair) else None


def _rate(estimate: Estimate) -> str:
    return "none" if estimate.value is None else rate(estimate)


def _figures(repair: Repair) -> dict[str, tuple[Estimate, ...]]:
    return {
        one.label: (
            one.miss_rate_before,
            one.miss_rate_after,
            one.precision_before,
            one.precision_after,
        )
        for one in repair.classes
    }


def expected_accuracy(view: TaskView) -> Iterator[str]:
    """In the words of `export`."""
    task, accuracy = view.task, view.task.exported_accuracy
    if accuracy and accuracy.value is not None:
        unknown = task.reference.n_uncovered, task.reference.n_skipped
        after = " That is after the export's offsets." * task.exports_offsets
        if task.repair and task.repair.is_recommended and not task.final:
            after += " That is without the repair." * (task.train_on != task.repair.name)
        yield phrases.expected_accuracy(accuracy, task.n_unchecked, *unknown) + after
