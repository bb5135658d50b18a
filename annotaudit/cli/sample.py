"""annotaudit sample"""

from pathlib import Path
from typing import Any

import click

from annotaudit.cli.options import PLAIN_RERUN, SHARED, all_of, given, study_command
from annotaudit.cli.outcome import print_rows

# How the items are chosen and shown, here and in `label`.
choice_options = all_of(
    [
        click.option(
            "--double",
            type=float,
            metavar="SHARE",
            help="The share of the items for a second person to label too. Default: 0.2.",
        ),
        click.option(
            "--likely-misses",
            is_flag=True,
            help="Choose the likeliest misses, for review. Their labels stay out of the estimates.",
        ),
        click.option(
            "--likely-errors", is_flag=True, help="Likewise for the likeliest errors in any class."
        ),
        click.option("--skipped", is_flag=True, help="Choose the items that people passed over."),
        click.option(
            "--second-look",
            is_flag=True,
            help="Choose up to 150 labelled items to label again, blind, to find a person's slips.",
        ),
        click.option(
            "--show", metavar="COL", multiple=True, help="Another column for people to see."
        ),
    ]
)


@study_command("sample", *SHARED, *PLAIN_RERUN)
@click.option(
    "-n",
    "n",
    type=int,
    metavar="N",
    help="How many items to choose. --skipped and --second-look need none.",
)
@click.option(
    "-o",
    "--output",
    type=Path,
    metavar="FILE",
    help="A .csv, .tsv or .xlsx sheet, or .json for Label Studio. Default: to-label.csv, "
    "skipped.csv or second-look.csv.",
)
@choice_options
@click.option("--json", "as_json", is_flag=True, help="Print the sheet's rows as JSON.")
def command(files: tuple[str, ...], output: Path | None, as_json: bool, **options: Any) -> None:
    """Write a blind sheet of the items that people should label next.

    Pass the filled sheet to `audit` or `export`, beside the same files.
    """
    from annotaudit.api.sample import sample
    from annotaudit.labelling import sheet_columns as layout

    if output is None and (options["skipped"] or options["second_look"]):
        usual = layout.SKIPPED_SHEET if options["skipped"] else layout.SHEETS["again"]
        inputs = {Path(file).resolve() for file in files}
        output = layout.unused(Path(usual), lambda path: path.resolve() in inputs)
    rows = sample(list(files), output=output or layout.SHEETS["sample"], **given(options))
    if as_json:
        print_rows(rows)
