"""`annotaudit.compare`."""

from dataclasses import replace
from typing import Any, Unpack

from annotaudit.api.loading import load
from annotaudit.api.pipeline import Output, conclude, output_folder
from annotaudit.api.result import Result
from annotaudit.checks.candidates.contexts import make_contexts
from annotaudit.checks.ranking.compare import winner
from annotaudit.history.recall import with_past
from annotaudit.rerun.in_audit import with_rerun
from annotaudit.study.keywords import StudyKeywords, check_keywords
from annotaudit.study.toml import StudySource
from annotaudit.table import Dataset


def compare(
    data: Any, study: StudySource = None, *, output: Output = None, **options: Unpack[StudyKeywords]
) -> Result:
    """Audit the data, rank its LLMs, test which differences are real, and judge the winner.

    Each task's `ranking` also holds the vote, the any-flag rule and Dawid-Skene consensus, and
    each LLM gets its `alt_test` where people labelled enough of the same items.

    Parameters
    ----------
    data
        A path, a pandas or polars DataFrame, or a list of them, which are joined by id.
    study
        A `Study`, or the path of a ``study.toml``.
    output
        A folder to save the report in. Nothing is written without it.
    **options
        Any key of `Study`, such as ``llm``, ``price`` or ``epsilon``. They win over `study`.

    Examples
    --------
    >>> import polars as pl
    >>> gold = ["Yes"] * 40 + ["No"] * 160
    >>> data = pl.DataFrame({"gold": gold, "big": gold, "small": ["Yes"] * 10 + ["No"] * 190})
    >>> best = compare(data, llm=["big", "small"], gold="gold").tasks[0].ranking.candidates[0]
    >>> best.name, "small" in best.tied_with
    ('big', False)
    """
    check_keywords(compare, options)
    folder = output_folder(output, study)
    dataset = with_rerun(load(data, study, options), folder)
    return conclude(_with_winners(dataset), folder, ["compare"])


def _with_winners(dataset: Dataset) -> Dataset:
    """The study names the winner of each task that --train-on leaves open."""
    contexts = make_contexts(with_past(dataset))
    picks = {one.task.name: one.wanted or winner(one) for one in contexts}
    if all(picks[one.task.name] == one.wanted or len(one.candidates) < 2 for one in contexts):
        return dataset
    names = {*picks.values()}
    train_on = names.pop() if len(names) == 1 else tuple(f"{t}={n}" for t, n in picks.items() if n)
    return replace(dataset, study=dataset.study.model_copy(update={"train_on": train_on}))
