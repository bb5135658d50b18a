"""What the final dataset promises, and how many labels a pass should take."""

from annotaudit.phrases import as_typed, capital, count, joined, most_of_it, percent
from annotaudit.report.blocks import Block, Curve, Key, Paragraph, Table, point
from annotaudit.report.commands import Step, unused
from annotaudit.report.numbers import rate, roughly
from annotaudit.report.task_view import TaskView
from annotaudit.report.text import named
from annotaudit.schema.base import Estimate

_ACCURACY = Key("Accuracy", "square", "c2")


def promise(view: TaskView) -> str:
    """With where the rows' labels are from. Only a pass promises anything."""
    if (final := view.task.final) is None:
        return ""
    n_rows = max(final.n_people + final.n_repair + final.n_model, 1)
    sizes = {"people": final.n_people, "the repair": final.n_repair, "the model": final.n_model}
    shares = joined([f"{percent(n / n_rows)} from {whom}" for whom, n in sizes.items()])
    sources = f"The final dataset has {count(n_rows, 'label')}: {shares}."
    if final.n_unlabellable:
        sources = (
            f"About {roughly(final.n_unlabellable)} rows that nobody checked are unlabellable and "
            f"still have a label; the verdict is for the other rows. {sources}"
        )
    if view.task.verdict != "pass":
        return sources
    by_bound: dict[str, list[str]] = {}
    for label, bound in zip(view.task.labels, final.miss_bounds, strict=True):
        by_bound.setdefault(f"{100 * bound:.3g}%", []).append(named(label))
    parts = [f"accuracy is at least {as_typed(least)}" for least in [view.min_accuracy] if least]
    for share, labels in by_bound.items():
        whose = "each of " * bool(labels[1:]) + joined(labels, len(labels))
        whose = whose if len(by_bound) > 1 else "each class"
        parts.append(f"{whose} has under {share} of its rows missed")
    among = " among the rows that can be labelled" * bool(final.n_unlabellable)
    return (
        f"With 95% confidence, and relative to these people's labels{among}, "
        f"{joined(parts, len(parts))}. {sources}"
    )


def basis(view: TaskView) -> str:
    """What the final dataset's figures rest on."""
    final = view.task.final
    assert final is not None
    parts = [f"People labelled {final.n_people:,} of {count(view.task.n_items, 'row')}."]
    if final.n_standing:
        when = ", drawn after the other rows' labels were fixed," * final.is_fresh
        parts.append(f"A random {final.n_standing:,} of those{when} stand for the other rows.")
    if final.n_uncovered:
        parts.append(
            f"The figures leave out {count(final.n_uncovered, 'row')} that no sample covers."
        )
    if final.n_skipped:
        parts.append(f"A pass counts {count(final.n_skipped, 'skipped item')} as errors.")
    return " ".join(parts)


def forecast(view: TaskView) -> str:
    need = view.task.n_labels_to_pass
    if (
        need is None
        or need.value is None
        or view.task.verdict == "pass"
        or not view.task.n_unchecked
    ):
        return ""
    if not need.value:
        return "Corrected, it passes (--train-on final)."
    label = view.task.hardest_label
    unseen = [named(label)] if label and not view.classes[label].n_reference else []
    advice = most_of_it(need.value, view.task.n_items, unseen)
    return f"{capital(_needed(need))} should make it pass (--until-pass). {advice}".strip()


def _needed(need: Estimate) -> str:
    value, low, high = (roughly(n or 0) for n in (need.value, need.low, need.high))
    return f"about {value} more label{'s' * (value != '1')}" + f" ({low} to {high})" * (low != high)


def until_pass(view: TaskView) -> Step:
    if view.task.final and (sheet := view.place.open_sheet):
        return Step("Have people go on until it passes.", ("label", "--until-pass", "-o", sheet))
    return Step(
        "Have people review the riskiest rows, round by round, until the dataset passes.",
        ("label", "--until-pass", "-o", unused(view.place, "until-pass")),
        afterwards="For spreadsheets instead of a page, put `sample` in place of `label`.",
    )


def blocks(view: TaskView) -> list[Block]:
    said, need, way = forecast(view), view.task.n_labels_to_pass, view.task.way_to_pass
    if not said or need is None or len(way) < 2:
        return [Paragraph(said)] * bool(said)
    lines, label = [(_ACCURACY, [one.accuracy for one in way])], view.task.hardest_label
    if label is not None:
        key = Key(f"Recall of {named(label)}", "dot", "c1")
        lines.append((key, [one.recall for one in way if one.recall]))
    sizes = [one.n_labels for one in way]
    rows = [[f"{n:,}", *(rate(own[at]) for _, own in lines)] for at, n in enumerate(sizes)]
    hardest = "the accuracy" if label is None else f"the limit on {named(label)}"
    curve = Curve(
        capital(f"{_needed(need)} should make it pass"),
        f"The final dataset, by the number of further labels. The last target to be met is "
        f"{hardest}. Bands are the forecast's range.",
        sizes[-1],
        [
            (
                key,
                [(n, mark) for n, one in zip(sizes, own, strict=True) for mark in point(key, one)],
            )
            for key, own in lines
        ],
        Table("The way to a pass", ["More labels", *(key.name for key, _ in lines)], rows),
        floor=min(int(10 * min(one.low or 0 for _, own in lines for one in own)) / 10, 0.9),
    )
    return [curve, until_pass(view)]
