"""annotaudit export"""

from pathlib import Path
from typing import Any

import click

from annotaudit.cli.options import RERUN, SHARED, given, output_option, study_command
from annotaudit.cli.outcome import print_rows


@study_command("export", *SHARED, *RERUN)
@output_option(
    "exported.csv",
    "A .csv, .tsv, .jsonl, .json, .parquet or .xlsx file, or with --keep-columns a folder",
)
@click.option("--long", is_flag=True, help="Write every annotator's answers, as they were read.")
@click.option(
    "--force-offsets", is_flag=True, help="Apply the offsets even if recovery was not verified."
)
@click.option(
    "--keep-columns", is_flag=True, help="Write your own table, with the labels as new columns."
)
@click.option("--json", "as_json", is_flag=True, help="Print the rows as JSON too.")
def command(
    files: tuple[str, ...],
    output: Path,
    long: bool,
    force_offsets: bool,
    keep_columns: bool,
    as_json: bool,
    **options: Any,
) -> None:
    """Write the labels to train on, with the source of each.

    People's labels come first, then corrected ones, then the model's or the vote's.
    """
    import polars as pl

    from annotaudit.api.export import write_export

    keys, flags = given(options), (long, force_offsets, keep_columns)
    rows = write_export(list(files), keys.pop("study", None), output, *flags, keys, holds=as_json)
    if as_json:
        print_rows(pl.concat(rows))
