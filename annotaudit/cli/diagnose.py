"""annotaudit diagnose"""

from pathlib import Path
from typing import Any

import click

from annotaudit.cli.options import HEADINGS, RERUN, SHARED, given, report_options, study_command
from annotaudit.cli.outcome import show_outcome


@study_command("diagnose", *SHARED, *HEADINGS["Experiments"], *RERUN)
@report_options()
@click.option("--dry-run", is_flag=True, help="Print what each experiment would cost, and stop.")
def command(
    files: tuple[str, ...], output: Path, as_json: bool, fail_on: str | None, **options: Any
) -> None:
    """Find why a model's labels collapse, and rank the remedies.

    No experiment uses more than --limit items (default: 300). Scores are kept in the output
    folder, so the same command resumes and a later one reuses them.
    """
    from annotaudit.api.diagnose import diagnose

    result = diagnose(list(files), output=output, **given(options))
    if result is not None:
        show_outcome(result, output, as_json, fail_on, focus="diagnosis")
