"""A bar on standard error, once the work has taken two seconds, or lines in a log."""

import logging
import sys
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import TypeVar

_DELAY = 2.0
_SECONDS_BETWEEN_LINES = 30
_Part = TypeVar("_Part")


@dataclass
class _Work:
    began: float
    what: str
    total: int | None
    done: int = 0
    ended: float | None = None
    is_scoring: bool = False
    is_drawn: bool = False
    stop: threading.Event = field(default_factory=threading.Event)
    drawing: threading.Thread | None = None

    def hide(self) -> None:
        self.stop.set()
        if self.drawing:
            self.drawing.join()


_work: ContextVar[_Work | None] = ContextVar("work", default=None)


@contextmanager
def shown(n_prompts: int | None = None) -> Iterator[None]:
    """A long stage or, with `n_prompts`, scoring. Stages that follow at once count as one wait.

    A log gets a line now and then. Scoring can take hours, so it also shows in a notebook.
    """
    now, last = time.monotonic(), _work.get()
    if last and last.ended is None:
        if last.is_scoring or not n_prompts:
            yield
            return
        last.hide()
    began = last.began if last and last.ended and now - last.ended < 0.5 else now
    work = _Work(
        began, "Scoring" if n_prompts else "Reading", n_prompts, is_scoring=bool(n_prompts)
    )
    _work.set(work)
    work.drawing = threading.Thread(target=_draw, args=(work,), daemon=True)
    work.drawing.start()
    try:
        yield
    finally:
        work.hide()
        work.ended = time.monotonic()


def step(what: str, total: int | None = None, done: int = 0) -> None:
    if work := _work.get():
        work.what, work.total, work.done = what, total, done


def wipe() -> str:
    """What to print before a message, so that it takes the bar's line. The bar is drawn again."""
    work = _work.get()
    return "\r\x1b[2K" if work and work.is_drawn and not work.stop.is_set() else ""


def advance(amount: int) -> None:
    if work := _work.get():
        work.done += amount


def through(what: str, parts: Sequence[_Part]) -> Iterator[_Part]:
    step(what, len(parts))
    size = len(parts) // 200 + 1
    for start in range(0, len(parts), size):
        yield from parts[start : start + size]
        advance(size)


def _draw(work: _Work) -> None:
    stop, is_scoring = work.stop, work.is_scoring
    if not (is_scoring or (sys.stderr and not sys.stderr.closed and sys.stderr.isatty())):
        return _log(work)
    if stop.wait(work.began + _DELAY - time.monotonic()):
        return
    from rich import progress as bars
    from rich.console import Console

    console = Console(stderr=True)
    if not (console.is_terminal or console.is_jupyter):
        return _log(work)
    what = bars.TextColumn("{task.description:.40}", markup=False)
    counts = (bars.MofNCompleteColumn(), bars.TimeRemainingColumn()) if is_scoring else ()
    columns = (what, bars.BarColumn(30), bars.TimeElapsedColumn(), *counts)
    with bars.Progress(*columns, console=console, transient=True, redirect_stdout=False) as bar:
        number = bar.add_task("")
        [task] = bar.tasks
        task.start_time, work.is_drawn = work.began, not console.is_dumb_terminal
        while True:
            task.total, task.finished_time = work.total, None  # `update` cannot unset them
            text = "".join(filter(str.isprintable, work.what))
            bar.update(number, description=text, completed=work.done)
            if stop.wait(0.1):
                return


def _log(work: _Work) -> None:
    while not work.stop.wait(_SECONDS_BETWEEN_LINES / (1 if work.is_scoring else 3)):
        share = f", {work.done / work.total:.0%}" if work.total else ""
        scored = f"Scored {work.done:,} of {work.total or 0:,} prompts."
        logging.getLogger("annotaudit").info(
            scored if work.is_scoring else f"{work.what}{share}..."
        )
