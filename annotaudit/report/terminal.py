"""The summary for a terminal: the page's first screen, in one screen."""

import textwrap
from collections.abc import Sequence
from dataclasses import dataclass

from annotaudit.report import summary
from annotaudit.report.next_step import next_step
from annotaudit.report.sections.diagnoses import ACTIONS
from annotaudit.report.task_view import TaskView, task_views
from annotaudit.report.terminal_entries import (
    Entry,
    cross_checks,
    entries,
    gist,
    heading,
    regression_entries,
)
from annotaudit.report.text import closed, named, plain, quoted, shortened
from annotaudit.report.verdict_words import tally
from annotaudit.schema.provenance import Place
from annotaudit.schema.result import StoredResult

# Of a 24-line screen, one line is left for the report's path.
MOST_LINES = 23
_MARGIN = 8
_STYLES = {"fail": "1;31", "warn": "1;33", "unverified": "1;36", "pass": "1;32", "bold": "1"}


@dataclass
class Screen:
    width: int = 80
    colour: bool = False

    def paint(self, text: str, style: str) -> str:
        return f"\x1b[{_STYLES[style]}m{text}\x1b[0m" if self.colour and style in _STYLES else text

    def wrapped(self, sentence: str, style: str = "", indent: int = 0) -> list[str]:
        room = max(self.width - indent, 20)
        lines = textwrap.wrap(quoted(sentence), room, break_on_hyphens=False)
        return [self.paint(line, style) for line in lines]

    def entry(self, entry: Entry) -> list[str]:
        if entry.columns:
            room = max(self.width - _MARGIN - len(entry.columns), 20)
            lines = [entry.columns + shortened(quoted(entry.text), room)]
        else:
            lines = self.wrapped(entry.text, indent=_MARGIN)
        tag = "unsure" if entry.tag == "unverified" else entry.tag
        margin = self.paint(tag, entry.tag) + " " * (_MARGIN - len(tag))
        return [(" " * _MARGIN if at else margin) + line for at, line in enumerate(lines)]


def terminal(
    result: StoredResult, screen: Screen, place: Place | None = None, focus: str = "verdict"
) -> str:
    """Only cross-checks and a regression, which are asked for by name, may run past the screen."""
    views = task_views(result, place)
    title = f"{result.verdict.upper()}: {summary.headline(result.verdict, views)}."
    top = screen.wrapped(title, result.verdict)
    note = next(filter(None, (view.task.reference.note for view in views)), None)
    if note:
        top += screen.wrapped(f"About the reference: {closed(shortened(note, 200))}")
    if low := next((one for one in result.findings if one.id == "low-mass"), None):
        top += screen.wrapped(f"{low.id}: {low.message}", "warn")
    bottom, n_folds = [], 0
    if views:
        step = next_step(views[0])
        about = f" for {named(views[0].task.name)}" if len(views) > 1 else ""
        # The command is never wrapped, so that it can be pasted.
        command = f"  {step.command(views[0].place)}"
        remedies = views[0].task.remedies
        said_above = focus == "diagnosis" and remedies and step.sentence == remedies[0].message
        sentence = f"{ACTIONS[remedies[0].action]}." if said_above else step.sentence
        said = screen.wrapped(f"Next{about}: {sentence} {step.hint(views[0].place)}")
        bottom = ["", *said, screen.paint(command, "bold")]
        n_folds = len(command) // max(screen.width, 20)
    room = MOST_LINES - len(top) - len(bottom) - n_folds
    body = _in_full(views, screen, focus, room) or _one_line_each(views, screen, focus, room)
    for view in views:
        asked = {"Cross-check of": cross_checks(view), "Regression on": regression_entries(view)}
        for title in filter(asked.get, asked):
            body += ["", *screen.wrapped(f"{title} {named(view.task.name)}", "bold")]
            body += [line for entry in asked[title] for line in screen.entry(entry)]
    return "\n".join([*top, *body, *bottom]) + "\n"


def _in_full(views: Sequence[TaskView], screen: Screen, focus: str, room: int) -> list[str]:
    """As many entries as fit, or nothing when there are too many tasks."""
    if len(views) > max(room // 4, 1):
        return []
    ranked: list[tuple[int, list[str]]] = []
    for view in views:
        ranked.append((0, ["", *screen.wrapped(heading(view), "bold")]))
        ranked += [(entry.rank, screen.entry(entry)) for entry in entries(view, focus)]
    kept = set()
    for at, (rank, lines) in sorted(enumerate(ranked), key=lambda pair: pair[1][0]):
        if len(lines) > room and rank > 0:
            # A leader without its test says less than one line a task does.
            if focus == "ranking" and rank == 1 and len(views) > 1:
                return []
            break
        kept.add(at)
        room -= len(lines)
    return [] if room < 0 else [line for at in sorted(kept) for line in ranked[at][1]]


def _one_line_each(views: Sequence[TaskView], screen: Screen, focus: str, room: int) -> list[str]:
    shown = views if len(views) < room else views[: max(room - 3, 1)]
    lines = [""]
    names = [shortened(plain(view.task.name), 24) for view in shown]
    for view, name in zip(shown, names, strict=True):
        column = name.ljust(max(map(len, names)) + 2)
        lines += screen.entry(Entry(gist(view, focus), view.task.verdict, columns=column))
    if rest := views[len(shown) :]:
        outcome = tally([view.task.verdict for view in rest])
        lines += screen.wrapped(f"And {len(rest)} more: {outcome}.")
    return lines
