"""A bar on standard error, once the work has taken two seconds."""

import logging
import sys
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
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


_work: ContextVar[_Work | None] = ContextVar("work", default=None)


@contextmanager
def shown(n_prompts: int | None = None) -> Iterator[None]:
    """Reading or, with `n_prompts`, scoring. Stages that follow at once count as one wait.

    Scoring can take hours, so it also shows in a notebook, and in a log as a line now and then.
    """
    now, last = time.monotonic(), _work.get()
    began = last.began if last and last.ended and now - last.ended < 0.5 else now
    work = _Work(began, "Scoring" if n_prompts else "Reading", n_prompts)
    is_outermost = not last or last.ended is not None
    is_terminal = sys.stderr and not sys.stderr.closed and sys.stderr.isatty()
    if not (is_outermost and (is_terminal or n_prompts)):
        yield
        return
    _work.set(work)
    stop = threading.Event()
    drawing = threading.Thread(target=_draw, args=(work, stop, bool(n_prompts)), daemon=True)
    drawing.start()
    try:
        yield
    finally:
        stop.set()
        drawing.join()
        work.ended = time.monotonic()


def step(what: str, total: int | None = None) -> None:
    if work := _work.get():
        work.what, work.total, work.done = what, total, 0


def advance(amount: int) -> None:
    if work := _work.get():
        work.done += amount


def through(what: str, parts: Sequence[_Part]) -> Iterator[_Part]:
    step(what, len(parts))
    for start in range(0, len(parts), 1000):
        yield from parts[start : start + 1000]
        advance(1000)


def _draw(work: _Work, stop: threading.Event, is_scoring: bool) -> None:
    if stop.wait(work.began + _DELAY - time.monotonic()):
        return
    from rich import progress as bars
    from rich.console import Console

    console = Console(stderr=True)
    if not (console.is_terminal or console.is_jupyter):
        while not stop.wait(_SECONDS_BETWEEN_LINES):
            logging.getLogger("annotaudit").info(f"Scored {work.done:,} of {work.total:,} prompts.")
        return
    what = bars.TextColumn("{task.description:.40}", markup=False)
    counts = (bars.MofNCompleteColumn(), bars.TimeRemainingColumn()) if is_scoring else ()
    columns = (what, bars.BarColumn(30), bars.TimeElapsedColumn(), *counts)
    with bars.Progress(*columns, console=console, transient=True, redirect_stdout=False) as bar:
        number = bar.add_task("")
        [task] = bar.tasks
        task.start_time = work.began
        while not stop.wait(0.1):
            task.total, task.finished_time = work.total, None  # `update` cannot unset them
            text = "".join(filter(str.isprintable, work.what))
            bar.update(number, description=text, completed=work.done)
