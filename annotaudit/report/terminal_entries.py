"""What the terminal could say about a task, and what to give up first."""

from dataclasses import dataclass, replace

from annotaudit.phrases import count, joined
from annotaudit.report import class_lines, numbers, summary
from annotaudit.report.findings import merged
from annotaudit.report.sections import (
    change,
    diagnoses,
    downstream,
    evidence,
    final,
    groups,
    overview,
    ranking,
    recovery,
    regression,
    repair,
    slices,
)
from annotaudit.report.task_view import TaskView
from annotaudit.report.text import closed, named, plain
from annotaudit.report.verdict_words import VERDICT_WORDS, tally
from annotaudit.schema.ranking import Ranking

_MOST_CLASSES = 12


@dataclass
class Entry:
    text: str
    tag: str = ""
    """A word in the margin. A verdict is coloured."""
    rank: int = 0
    """Entries of a low rank get room first. Those of rank 0 are always shown."""
    columns: str = ""
    """Aligned figures before the text. A row that has them is cut to fit, never wrapped."""


def heading(view: TaskView) -> str:
    task = view.task
    checked = f"{view.n_checked:,}" if view.has_reference else "none"
    checked = f"{task.final.n_people:,}" if task.final else checked
    size = f"{count(task.n_items, 'item')}, {checked} checked"
    if view.subject and len({one.task.train_on for one in view.every_task}) > 1:
        size = f"{view.who(task.train_on)}, {size}"
    return f"Task {named(task.name)}: {VERDICT_WORDS[task.verdict].lower()} ({size})"


def entries(view: TaskView, focus: str) -> list[Entry]:
    leading = {"ranking": _ranking, "diagnosis": _diagnoses}.get(focus, lambda _: [])(view)
    verdicts = _verdicts(view)
    if leading:
        verdicts = [replace(entry, rank=entry.rank + 40) for entry in verdicts]
    if focus == "ranking" and leading and view.task.verdict != "pass":
        verdicts[0].rank = 3  # the reason outranks the also-rans
    changed = [Entry(f"{change.headline(view)}. {change.outcome(view)}", "change")]
    return [*changed * change.is_news(view), *leading, *verdicts]


def gist(view: TaskView, focus: str) -> str:
    """The task in half a line, for when there are many."""
    task = view.task
    if focus == "ranking" and task.ranking and task.ranking.candidates:
        best = task.ranking.candidates[0]
        own = [test for test in task.ranking.tests if test.first == best.name]
        n_beaten = sum(test.differ and (test.difference.value or 0) > 0 for test in own)
        outcome = f"beats {n_beaten} of {len(own)} beyond chance" if own else "untested"
        verb = "ties" if sum(one.rank == 1 for one in task.ranking.candidates) > 1 else "leads"
        if task.ranking.cheapest:
            outcome = f"cheapest as good: {named(task.ranking.cheapest)}"
        return (
            f"{named(best.name)} {verb} (macro-F1 {numbers.short_index(best.macro_f1)}), {outcome}"
        )
    if (since := task.change) and since.n_changed:
        return f"change {since.verdict}: fixes {since.n_fixed:,} and breaks {since.n_broken:,}"
    if focus == "diagnosis" and task.remedies:
        return diagnoses.ACTIONS[task.remedies[0].action].lower()
    if not view.has_reference or not view.worst_first:
        return "no reference labels" if view.subject else "no LLM labels"
    if (failing := _failing(view))[1:]:
        return f"fails {joined(failing, _MOST_CLASSES)}"
    cell = view.worst_first[0]
    if view.deciding and cell.miss_verdict != "flag":
        return _finding_ids(view)
    missed = f"missed {numbers.missed(cell)} {named(cell.label)}"
    return f"{missed} (miss rate {numbers.short_miss(cell)})"


def _failing(view: TaskView) -> list[str]:
    return summary.troubled(view) if view.task.verdict == "fail" else []


def _finding_ids(view: TaskView) -> str:
    return joined(list(dict.fromkeys(one.lead.id for one in merged(view) if one.decides)))


def _verdicts(view: TaskView) -> list[Entry]:
    found, constant = [], summary.constant(view)
    if constant:
        found.append(Entry(constant, view.task.verdict))
    for at, line in enumerate(class_lines.lines(view)[:_MOST_CLASSES], bool(constant)):
        rank = at and at + (2 if line.verdict in ("fail", "warn") else 6)
        said = f"{line.sentence} {line.detail}".strip()
        if not at and (others := [name for name in _failing(view) if name not in said]):
            # Their own lines may not fit.
            said += f" Also not usable: {joined(others, _MOST_CLASSES)}."
        found.append(Entry(said, line.verdict, rank))
    if view.has_reference and len(view.worst_first) > 3:
        outcome = tally([cell.verdict for cell in view.worst_first])
        found.append(Entry(f"Of {len(view.worst_first)}: {outcome}.", "classes", 1))
    found += [Entry(text, "promise", 1) for text in [final.promise(view)] if text]
    found += [Entry(text, "to pass", 2) for text in [final.forecast(view)] if text]
    found += _rates(view)
    if view.deciding:
        found.append(Entry(f"{_finding_ids(view)}.", "found", 4))
    for at, one in enumerate(recovery.best_first(view)[:3]):
        text = f"{recovery.in_a_word(one)}. {recovery.outcome(view, one)}."
        found.append(Entry(text, "offsets", (1 if one.verdict == "recovered" else 3) + 20 * at))
    if repaired := repair.change(view):
        found.append(Entry(repaired[0].text, "repair", 3 if view.task.recoveries else 1))
    found += [Entry(text, "export", 5) for text in repair.expected_accuracy(view)]
    found += [Entry(closed(title), "groups", 1) for title in groups.widest_gaps(view)]
    found += [Entry(closed(title), "slices", 1) for title in slices.differences(view)]
    if view.task.downstream:
        found.append(Entry(closed(downstream.inherited(view)), "model", 1))
    return [*found, Entry(summary.basis(view, note=False), "basis", 6)]


def _rates(view: TaskView) -> list[Entry]:
    found = [Entry(text, "drift", 4) for text in [overview.drift(view)] if text]
    if among := view.task.agreement.llm or view.task.agreement.human:
        figures = next(overview.agreement(view), "Agreement is undefined.")
        found.append(Entry(f"{figures} {summary.illusion(view)}", "agree", 2))
        if why := among.note or among.fleiss_kappa.reason:
            found.append(Entry(closed(why), "", 8))
    return found


def _ranking(view: TaskView) -> list[Entry]:
    found = view.task.ranking
    if found is None:
        return []
    tests = {one.name: one.alt_test for one in view.models}
    rows = [["macro-F1", "worst miss", "win/advantage", "price"]]
    for one in found.candidates:
        test = tests.get(one.name)
        rows.append(
            [
                "undefined" if one.macro_f1.value is None else numbers.index(one.macro_f1),
                numbers.short_rate(one.worst_miss_rate) + ranking.worst_mark(view, one),
                f"{test.winning_rate:.2f}/{test.advantage_probability:.2f}" if test else "",
                ranking.price(one),
            ]
        )
    columns = [column for column in zip(*rows, strict=True) if any(column[1:])]
    heading, *cells = (
        "".join(column[at].ljust(max(map(len, column)) + 2) for column in columns)
        for at in range(len(rows))
    )
    return [
        Entry(f"annotator, of {len(cells)}", "rank", 0, heading),
        *(
            Entry(one.name, str(one.rank), at and at + 2, cells[at])
            for at, one in enumerate(found.candidates)
        ),
        *(Entry(text, rank=2) for text in [_worst_classes(found)] if text),
        *(Entry(text, "price", 1) for text in [ranking.cheapest(view, found)] if text),
        Entry(found.message, rank=1),
    ]


def _worst_classes(found: Ranking) -> str:
    """Which class each row's miss rate is about. A column of them would not fit."""
    ranks: dict[str, list[str]] = {}
    for one in (one for one in found.candidates if one.worst_label is not None):
        ranks.setdefault(named(one.worst_label or ""), []).append(str(one.rank))
    parts = [
        f"{label} at rank{'s' * bool(own[1:])} {joined([*dict.fromkeys(own)], 8)}"
        for label, own in ranks.items()
    ]
    said = "; ".join(parts[:_MOST_CLASSES]) if parts[1:] else f"{''.join(ranks)} in each row"
    return f"The worst miss is of {said}." * bool(parts)


def _diagnoses(view: TaskView) -> list[Entry]:
    found = [Entry(one.message, "remedy", at * 2) for at, one in enumerate(view.task.remedies[:3])]
    for one in diagnoses.leading(view):
        found.append(Entry(closed(diagnoses.conclusion(view, one)), "why", 1))
        found.append(Entry(one.message, "", 50))
    if skipped := dict.fromkeys(
        one.name for one in view.task.diagnoses if diagnoses.is_skipped(one)
    ):
        found.append(Entry(f"{joined(list(skipped), 7)}. The report says why.", "skipped", 3))
    return found


def cross_checks(view: TaskView) -> list[Entry]:
    found = []
    for check in view.task.cross_checks:
        ours, theirs = evidence.both_values(check)
        what = f"{evidence.STATISTICS[check.statistic]} among {evidence.AMONG[check.among]}"
        text = f"{what}: annotaudit {ours}, {check.library} {theirs}. {check.note or ''}"
        found.append(Entry(text))
    return found


def regression_entries(view: TaskView) -> list[Entry]:
    if not (fit := view.task.regression):
        return [Entry(reason, "refused") for reason in regression.refusals(view)]
    rows = [["corrected", "as labelled"]]
    for one in fit.terms:
        rows.append(
            [
                regression.shown(one, one.corrected),
                regression.shown(one, one.raw).split()[0].rstrip(":"),
            ]
        )
    widths = [max(map(len, column)) + 2 for column in zip(*rows, strict=True)]
    names = ["term", *(plain(one.term) for one in fit.terms)]
    return [
        Entry(" ".join(regression.setting(fit))),
        *(
            Entry(name, columns="".join(map(str.ljust, row, widths)))
            for name, row in zip(names, rows, strict=True)
        ),
        Entry(f"{closed(regression.headline(fit))} {regression.validity(view)}"),
    ]
