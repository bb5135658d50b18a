"""How a command ends: its summary, its JSON or its rows, and its exit status."""

import logging
import os
import shutil
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import click

from annotaudit.errors import AnnotauditError

if TYPE_CHECKING:
    import polars as pl

    from annotaudit.api.result import Result

_WIDEST = 100


def show_outcome(
    result: "Result",
    output: Path,
    as_json: bool,
    fail_on: str | None,
    *,
    focus: Literal["verdict", "ranking", "diagnosis"] = "verdict",
    saved: bool = True,
) -> None:
    """Print the summary or the JSON, say where the files are, and exit with 1 if the gate trips."""
    from annotaudit.schema.base import VERDICTS

    print_out(result.to_json().encode() if as_json else _summary(result, output, focus))
    logger = logging.getLogger("annotaudit")
    if saved:
        logger.info(
            "Report: %s, with card.md, methods.md and errors.csv beside it", output / "report.html"
        )
    if fail_on in VERDICTS[VERDICTS.index(result.verdict) :]:
        logger.info("The verdict is %s, so --fail-on %s exits with 1.", result.verdict, fail_on)
        sys.exit(1)


def _summary(result: "Result", output: Path, focus: str) -> str:
    from annotaudit.api.result_files import find_place
    from annotaudit.report.privacy import data_files
    from annotaudit.report.terminal import Screen, terminal

    wants_colour = not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
    width = min(shutil.get_terminal_size((_WIDEST, 0)).columns, _WIDEST)
    screen = Screen(width, wants_colour and sys.stdout.isatty())
    typed = result._typed  # with the paths as the user gave them
    place = find_place(data_files(typed), output.expanduser().as_posix(), typed.ledger)
    text = terminal(result._stored, screen, place, focus)
    encoding = sys.stdout.encoding or "utf-8"
    return text.encode(encoding, "backslashreplace").decode(encoding)


def print_rows(rows: "pl.DataFrame") -> None:
    print_out(f"{rows.write_json()}\n".encode())


def print_out(content: str | bytes) -> None:
    """A failure to print must not look like a tripped gate."""
    try:
        click.echo(content, nl=False)
    except OSError as error:
        # Python would otherwise try again as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        # A broken pipe means only that a reader such as `head` has seen enough.
        if not isinstance(error, BrokenPipeError):
            raise AnnotauditError(
                f"Cannot write to standard output: {error.strerror}. Redirect it elsewhere."
            ) from None
