"""`annotaudit.score`."""

import os
from pathlib import Path
from typing import Any, Unpack

import polars as pl

from annotaudit.api.loading import load
from annotaudit.api.outputs import protect_scores
from annotaudit.rerun.jobs import input_paths, jobs_for
from annotaudit.rerun.rescore import open_scorers
from annotaudit.scoring.run import run
from annotaudit.store.layout import kind_of
from annotaudit.study.keywords import StudyKeywords, check_keywords
from annotaudit.study.toml import StudySource, named_files, resolve_study


def score(
    data: Any = None,
    study: StudySource = None,
    *,
    output: str | os.PathLike[str] | None = None,
    dry_run: bool = False,
    **options: Unpack[StudyKeywords],
) -> pl.DataFrame | Path | None:
    """Rerun a model, and capture its log-probability of every label on every item.

    Parameters
    ----------
    data
        A path, a list of paths, or a pandas or polars DataFrame. With ``requests``, it may be
        left out: the requests are then the items.
    study
        A `Study`, or the path of a ``study.toml``.
    output
        A .csv, .tsv, .jsonl or .parquet file. Work is saved beside it as it goes, and the same
        call resumes.
    dry_run
        Log how many prompts, requests and tokens the run would take, and stop.
    **options
        The fields of `Study`, such as `model`, `prompt` and `labels`. They win over `study`.

    Returns
    -------
    A polars DataFrame with `item`, `label` and one `score_<label>` per label. With `output`, its
    path instead, so that memory stays flat. With `dry_run`, None.

    Examples
    --------
    >>> score("reviews.csv", model="google/flan-t5-small", prompt="prompt.txt",
    ...       labels="Positive,Negative")  # doctest: +SKIP
    """
    check_keywords(score, options)
    study = resolve_study(study, options)
    path = None if output is None else Path(os.path.expanduser(output))  # noqa: PTH111
    if path:
        kind_of(path)  # or it would fail after the whole run
        protect_scores(path, [*input_paths(data), *named_files(study)])
    jobs = jobs_for(data, study, lambda lighter: load(data, lighter, {}))
    with open_scorers(study, path, dry_run=dry_run) as scorers:
        frame = run(jobs, scorers(study.system), path, study, dry_run=dry_run)
    return None if dry_run else path or frame
