"""annotaudit compare"""

from pathlib import Path
from typing import Any

import click

from annotaudit.cli.options import (
    HEADINGS,
    RERUN,
    SHARED,
    Command,
    given,
    report_options,
    study_options,
)
from annotaudit.cli.outcome import show_outcome


@click.command("compare", cls=Command)
@click.argument("files", metavar="FILE...", nargs=-1, required=True)
@report_options()
@study_options(*SHARED, *HEADINGS["Comparing"], *RERUN)
def command(
    files: tuple[str, ...], output: Path, as_json: bool, fail_on: str | None, **options: Any
) -> None:
    """Rank the LLMs, test which differences are real, and judge the winner.

    This is the audit, plus paired tests, ways to combine the models, and the alternative
    annotator test.
    """
    from annotaudit.api.compare import compare

    result = compare(list(files), output=output, **given(options))
    show_outcome(result, output, as_json, fail_on, focus="ranking")
