"""annotaudit diagnose"""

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


@click.command("diagnose", cls=Command)
@click.argument("files", metavar="FILE...", nargs=-1, required=True)
@report_options()
@click.option("--dry-run", is_flag=True, help="Print what each experiment would cost, and stop.")
@study_options(*SHARED, *HEADINGS["Experiments"], *RERUN)
def command(
    files: tuple[str, ...],
    output: Path,
    as_json: bool,
    fail_on: str | None,
    dry_run: bool,
    **options: Any,
) -> None:
    """Find why a model's labels collapse, and rank the remedies.

    No experiment uses more than --limit items (default: 300). Scores are kept in the output
    folder, so the same command resumes and a later one reuses them.
    """
    from annotaudit.api.diagnose import diagnose

    result = diagnose(list(files), output=output, dry_run=dry_run, **given(options))
    if result is not None:
        show_outcome(result, output, as_json, fail_on, focus="diagnosis")
