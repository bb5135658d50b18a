"""What a new version changed, and the versions so far."""

from collections.abc import Sequence

from annotaudit.phrases import capital, count
from annotaudit.report.blocks import Block, Chart, Key, Paragraph, Row, Table, point
from annotaudit.report.numbers import between, index, short_index, short_rate
from annotaudit.report.task_view import TaskView
from annotaudit.report.text import named
from annotaudit.report.verdict_words import VERDICT_WORDS
from annotaudit.schema.base import Estimate
from annotaudit.schema.change import Change, ChangeVerdict, Try

TONES = {
    "worse": "fail",
    "mixed": "warn",
    "better": "pass",
    "same": "info",
    "undecided": "unverified",
}
_HEADLINES: dict[ChangeVerdict, str] = {
    "worse": "{} worse than {}",
    "mixed": "{} mixed beside {}: one class is missed more",
    "undecided": "It is undecided whether {} better than {}",
    "better": "{} better than {}",
    "same": "{} about as good as {}",
}
_VERSION = Key("", "dot", "c1")


def leading(views: Sequence[TaskView]) -> TaskView | None:
    """The task whose change comes first on the page: the worst one."""
    changed = (view for view in views if is_news(view) and not view.is_comparison)
    return min(changed, key=lambda view: [*_HEADLINES].index(_verdict(view)), default=None)


def _verdict(view: TaskView) -> ChangeVerdict:
    return view.task.change.verdict if view.task.change else "same"


def is_news(view: TaskView) -> bool:
    """With a new batch, that the old rows are as they were is beside the point."""
    change = view.task.change
    return bool(change and (change.n_changed or change.n_shared == view.task.n_items))


def _baseline(view: TaskView, change: Change) -> str:
    name = view.provenance.study.get("baseline") or ""
    if any(one.name == name for one in view.models):
        return named(name)
    return (
        f"the one in {named(change.baseline)}"
        if name.endswith(change.baseline)
        else change.baseline
    )


def headline(view: TaskView) -> str:
    if not (change := view.task.change):
        return ""
    is_column = any(one.name == change.baseline for one in view.models)
    who = f"{view.who(view.of_llms.task.train_on)} is" if is_column else "this version is"
    where = f" on {named(view.task.name)}" * (view.n_tasks > 1)
    return capital(_HEADLINES[change.verdict].format(who, _baseline(view, change) + where))


def outcome(view: TaskView) -> str:
    if not (change := view.task.change):
        return ""
    said = f"It changes {change.n_changed:,} of {count(change.n_shared, 'label')}."
    if view.has_reference:
        said += (
            f" Of the checked items, it fixes {change.n_fixed:,} and breaks {change.n_broken:,}."
        )
    if change.macro_f1.value is None:
        said += f" The change in macro-F1 is not known: {change.macro_f1.reason}."
    else:
        rows = " on the covered rows" * bool(view.task.reference.n_uncovered)
        said += f" Macro-F1{rows} changes by {_gain(change.macro_f1)}."
    return said + f" These checked items have judged {change.n_tries} versions." * (
        change.n_tries > 2
    )


def _gain(gain: Estimate) -> str:
    return f"{gain.value:+z.3f} ({gain.low:+z.3f} to {gain.high:+z.3f})"


def table(view: TaskView) -> Table | None:
    change = view.task.change
    if not change or change.macro_f1.value is None or not change.n_changed:
        return None

    def cells(before: Estimate, after: Estimate, by: Estimate) -> list[str]:
        rates = ("none" if one.value is None else short_rate(one) for one in (before, after))
        difference = between(before, after, by, are_rates=True)
        return [" → ".join(rates), difference * (by.value is not None)]

    by_label = {one.label: one for one in change.classes}
    rows = [
        [
            named(one.label),
            *cells(one.miss_rate_before, one.miss_rate_after, one.miss_rate),
            *cells(one.precision_before, one.precision_after, one.precision),
        ]
        for one in (by_label[label] for label in view.labels)
    ]
    columns = ["Class", "Miss rate", "Change", "Precision", "Change"]
    return Table("Before → after, paired and weighted", columns, rows)


def first_blocks(view: TaskView) -> list[Block]:
    if not (change := view.task.change) or not is_news(view):
        return []
    badge = TONES[change.verdict], capital(change.verdict)
    said = [Paragraph(f"{headline(view)}. {outcome(view)}", badge)]
    found = [*said * (view is not leading(view.every_task)), table(view), _chart(view, change)]
    return [block for block in found if block]


def items(view: TaskView) -> list[Block]:
    if not (change := view.task.change):
        return []
    tables: list[Block] = []
    for word, n, is_fixed in (("Broken", change.n_broken, False), ("Fixed", change.n_fixed, True)):
        rows = [
            [*map(named, (one.item, one.text or "", one.reference))]
            + [named(label) if label else "no label" for label in (one.before, one.after)]
            for one in change.examples
            if (one.after == one.reference) == is_fixed
        ]
        title = (
            f"{word}: {count(n, 'checked item')}"
            + f", of which these are the first {len(rows)}" * (len(rows) < n)
        )
        columns = ["Item", "Text", "Reference", "Before", "Now"]
        tables += [Table(title, columns, rows).without_empty_columns()] if rows else []
    return tables


def _chart(view: TaskView, change: Change) -> Chart | None:
    if not ((own := view.of_llms.subject) and change.tries):
        return None
    number = change.tries[-1].number + 1
    tries = (
        *change.tries,
        Try(
            number=number,
            name=own.name,
            verdict=own.verdict,
            macro_f1=own.macro_f1,
            was_tuned=any(one.id == "tuned-on-reference" for one in view.deciding),
        ),
    )
    known = [
        (one, one.macro_f1) for one in tries if one.macro_f1 and one.macro_f1.value is not None
    ]
    if len(known) < 2:
        return None
    cells = [
        [
            f"{one.number}. {view.name(one.name)}",
            index(score),
            VERDICT_WORDS[one.verdict or "unverified"] + ", tuned" * one.was_tuned,
        ]
        for one, score in known
    ]
    rows = [
        Row(
            name,
            point(_VERSION, score),
            f"{short_index(score)}, {verdict.lower()}",
            strong=one is tries[-1],
        )
        for (one, score), (name, _, verdict) in zip(known, cells, strict=True)
    ]
    reading = "The macro-F1 of each version as it was last audited, on the items checked by then."
    numbers = Table("The versions", ["Version", "Macro-F1", "Verdict"], cells)
    return Chart(f"The {len(tries)} versions so far", reading, rows, numbers, "index")
