"""annotaudit label"""

from pathlib import Path
from typing import Any, cast

import click

from annotaudit.cli.options import PLAIN_RERUN, SHARED, given, study_command
from annotaudit.cli.sample import choice_options


@study_command("label", *SHARED, *PLAIN_RERUN)
@click.option("-n", "n", type=int, metavar="N", help="The items in the first round. Default: 100.")
@click.option(
    "-o",
    "--output",
    type=Path,
    metavar="SHEET",
    help="The .csv, .tsv or .xlsx sheet to start or to go on with. Default: to-label.csv, or by "
    "its kind to-repair.csv, skipped.csv or second-look.csv.",
)
@click.option(
    "--as",
    "name",
    metavar="NAME",
    help="Who is labelling. Anyone but the sheet's first person gets the items marked twice.",
)
@click.option("--guideline", type=Path, metavar="FILE", help="Text to show beside every item.")
@click.option(
    "--disagreements",
    is_flag=True,
    help="Settle the items on which people differ, or correct that.",
)
@choice_options
@click.option("--port", type=int, metavar="N", help="The page's port. Default: any free one.")
@click.option("--no-browser", "browser", flag_value=False, default=True, help="Open no browser.")
def command(files: tuple[str, ...], **options: Any) -> None:
    """Label items in your browser, blind, until there is a verdict.

    Every answer is saved at once. Stop with Ctrl+C; the same command resumes.
    """
    from annotaudit.api.label import label

    label(list(files), **given(options))


# Only a rerun's own error asks for these, and the list is long enough without them.
for option in cast(click.Command, command).params:
    if isinstance(option, click.Option) and option.name in PLAIN_RERUN[2:]:
        option.hidden = True
