"""annotaudit compare"""

from pathlib import Path
from typing import Any

from annotaudit.cli.options import HEADINGS, RERUN, SHARED, given, report_options, study_command
from annotaudit.cli.outcome import show_outcome


@study_command("compare", *SHARED, *HEADINGS["Comparing"], *RERUN)
@report_options()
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
