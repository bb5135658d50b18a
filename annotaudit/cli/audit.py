"""annotaudit audit"""

from pathlib import Path
from typing import Any

import click

from annotaudit.cli.options import HEADINGS, RERUN, SHARED, given, report_options, study_command
from annotaudit.cli.outcome import show_outcome


@study_command("audit", *SHARED, *HEADINGS["Regression"], "price", *RERUN)
@report_options()
@click.option(
    "--cross-check", is_flag=True, help="Show kappa and alpha from statsmodels and krippendorff."
)
@click.option(
    "--downstream", is_flag=True, help="Test what a classifier trained on the labels would miss."
)
def command(
    files: tuple[str, ...], output: Path, as_json: bool, fail_on: str | None, **options: Any
) -> None:
    """Audit LLM labels against human ones, and write the report.

    Several files are joined by id. A filled sheet from `sample` needs no options.
    """
    from annotaudit.api.audit import audit

    show_outcome(audit(list(files), output=output, **given(options)), output, as_json, fail_on)
