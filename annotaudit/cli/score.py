"""`annotaudit score`."""

from pathlib import Path
from typing import Any

import click

from annotaudit.cli.options import given, output_option, study_command
from annotaudit.study.data import DataOptions
from annotaudit.study.model import ModelOptions


@study_command(
    "score",
    *(name for name in DataOptions.model_fields if name not in ("by", "group")),
    *ModelOptions.model_fields,
    "examples",
    needs_files=False,
)
@output_option("scores.csv", "A .csv, .tsv, .jsonl or .parquet file")
@click.option("--dry-run", is_flag=True, help="Count the prompts, requests and tokens, and stop.")
def command(files: tuple[str, ...], output: Path, **options: Any) -> None:
    """Rerun a model and save a score for every label.

    Work is saved as it goes: run the same command again to resume. With --requests, FILE may be
    left out.
    """
    from annotaudit.api.score import score

    if score(list(files), output=output, **given(options)) is not None:
        click.echo(f"Wrote {click.format_filename(output)}", err=True)
