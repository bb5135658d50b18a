"""The `annotaudit` command, and the one place where an error becomes a message."""

import atexit
import gc
import logging
import os
import sys
import unicodedata
from importlib import import_module
from pathlib import Path
from typing import Any

import click

from annotaudit import progress
from annotaudit.errors import AnnotauditError
from annotaudit.version import __version__

# Each is the module annotaudit.cli.<name>, which holds `command`.
COMMANDS = ("demo", "audit", "compare", "score", "diagnose", "label", "sample", "export", "report")


def _tell(message: str) -> None:
    """Write to standard error, with the control characters of the user's data made harmless."""
    shown = (
        repr(char)[1:-1] if unicodedata.category(char) in ("Cc", "Cs") and char != "\n" else char
        for char in message
    )
    try:
        click.echo(progress.wipe() + "".join(shown), err=True)
    except OSError:
        # Nobody reads the notes, which must not cost the report.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stderr.fileno())


class _Notes(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        _tell(record.getMessage())


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return import_module(f"annotaudit.cli.{cmd_name}").command if cmd_name in COMMANDS else None

    def invoke(self, ctx: click.Context) -> Any:
        # Searching the imported libraries for garbage took a tenth of an audit.
        gc.set_threshold(200_000)
        atexit.register(gc.freeze)
        # OpenBLAS's idle threads would keep a core busy for a tenth of a second after each product.
        os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "12")
        os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "1")  # it searches every package for some
        for stream in ("stdout", "stderr"):
            if getattr(sys, stream) is None:  # closed by the caller
                setattr(sys, stream, Path(os.devnull).open("w"))  # noqa: SIM115
        logger, notes = logging.getLogger("annotaudit"), _Notes()
        level = logger.level
        logger.addHandler(notes)
        logger.setLevel(logging.INFO)
        try:
            return super().invoke(ctx)
        except AnnotauditError as error:
            _tell(f"Error: {error}")
            sys.exit(2)
        except KeyboardInterrupt:
            # click would exit with 1, which means that the gate tripped.
            _tell("Interrupted.")
            sys.exit(130)
        finally:
            logger.removeHandler(notes)
            logger.setLevel(level)


@click.group("annotaudit", cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="annotaudit")
def main() -> None:
    """Audit a dataset labelled by LLMs.

    Can you trust the labels, what was missed, and can you get it back?
    Start with `annotaudit demo`.
    """
