"""annotaudit sample"""

import re
from pathlib import Path
from typing import Any

import click

from annotaudit.cli.options import PLAIN_RERUN, SHARED, all_of, as_flags, given, study_command
from annotaudit.cli.outcome import print_rows

# How the items are chosen and shown, here and in `label`.
choice_options = all_of(
    [
        click.option(
            "--double",
            type=float,
            metavar="SHARE",
            help="The share of the items for a second person to label too. Default: 0.2; with "
            "--until-pass, 0, and for its plain samples alone.",
        ),
        click.option(
            "--until-pass",
            is_flag=True,
            help="Sample, review and check, round by round, until the final dataset passes.",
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
    help="How many items to choose. --until-pass, --skipped and --second-look need none.",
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

    is_later = options["skipped"] or options["second_look"] or options["until_pass"]
    usual = layout.SHEETS["again" if options["second_look"] else "sample"]
    inputs = {Path(file).resolve() for file in files if is_later}
    usual = layout.SKIPPED_SHEET if options["skipped"] else usual
    sheet = output or layout.unused(Path(usual), lambda path: path.resolve() in inputs)
    rows = sample(list(files), output=sheet, **given(options))
    if options["until_pass"]:
        _suggest(files, sheet if rows.height else None, given(options))
    if as_json:
        print_rows(rows)


def _suggest(files: tuple[str, ...], sheet: Path | None, options: dict[str, Any]) -> None:
    """The next round's command or, after the last, the export's."""
    from annotaudit.labelling.sheet_columns import unused
    from annotaudit.report.commands import no_flag, shell_line

    inputs = [*files, str(sheet)] if sheet else [*files]
    taken = {Path(file).resolve() for file in inputs}
    first = sheet.with_stem(re.sub(r"-\d+$", "", sheet.stem)) if sheet else Path("train.csv")
    flags = [
        "-o",
        str(unused(first, lambda path: path.resolve() in taken or bool(sheet and path.exists()))),
    ]
    if sheet and sheet.suffix.lower() == ".json":
        inputs[-1] = "EXPORT.json"
    if not sheet:
        options = {name: one for name, one in options.items() if name in ("study", *SHARED)}
        options["train_on"] = "final"
    inputs = [*map(no_flag, inputs)]
    line = shell_line(
        ["annotaudit", "sample" if sheet else "export", *inputs, *as_flags(options), *flags]
    )
    click.echo(f"{'Once it is filled' if sheet else 'Export it'}:\n  {line}", err=True)
