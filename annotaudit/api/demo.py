"""The audit of the bundled sample."""

import logging
from pathlib import Path

import polars as pl

from annotaudit.api.audit import audit
from annotaudit.api.pipeline import output_folder
from annotaudit.api.result import Result
from annotaudit.files import refuse_to_overwrite, write_files
from annotaudit.resources import bundled
from annotaudit.study import Study
from annotaudit.study.toml import load_study, named_files, split_score_source

# The sample's name for the model that --rerun runs again, and its name on the hub.
_RERUN_ANNOTATOR = "flan-t5-small"
_RERUN_MODEL = "google/flan-t5-small"

_log = logging.getLogger("annotaudit")


def demo(output: Path, *, rerun: bool = False) -> Result:
    """Audit the sample. With `rerun`, one model's stored scores give way to fresh ones."""
    folder = output_folder(output, None) or output
    data, study = folder / "comments.csv", _copy_sample(folder)
    _log.info(
        "Auditing the sample: short, model-written comments that three small open models labelled "
        f"for sentiment and sarcasm. Its files are in {folder}, with reference labels on half of "
        "them."
    )
    if not rerun:
        return audit(data, study, output=output)

    from annotaudit.api.score import score

    _log.info(f"Rerunning {_RERUN_MODEL}. The first run downloads it (about 300 MB).")
    fresh = folder / "scores.csv"
    score(data, study, model=_RERUN_MODEL, output=fresh)
    others = [source for source in study.scores if not source.startswith(f"{_RERUN_ANNOTATOR}=")]
    result = audit(data, study, output=output, scores=[*others, f"{_RERUN_ANNOTATOR}={fresh}"])
    for task in result.tasks:
        for recovery in task.recoveries:
            if recovery.annotator == _RERUN_ANNOTATOR:
                _log.info(f"From the rerun, on {task.name}: {recovery.message}")
    return result


def _copy_sample(folder: Path) -> Study:
    """As a user would have it: with every other item checked. Returns the study of the copy."""
    sample = bundled("sample_data")
    comments = pl.read_csv(sample / "comments.csv", infer_schema=False)
    checked = pl.when(pl.int_range(pl.len()) % 2 == 0).then(pl.col("^reference_.*$"))
    contents = {folder / "comments.csv": comments.with_columns(checked).write_csv().encode()}
    study = load_study(sample / "study.toml")
    copies = {str(path): folder / path.relative_to(sample) for path in named_files(study)}
    contents |= {copy: Path(path).read_bytes() for path, copy in copies.items()}

    def unless_the_same(path: Path) -> str | None:
        if path.read_bytes() == contents[path]:
            return None
        return f"The demo would replace {path}, which is not the sample's. Choose another -o."

    refuse_to_overwrite(contents, (), unless_the_same)
    write_files(contents)
    scores = [f"{name}={copies[file]}" for name, file in map(split_score_source, study.scores)]
    tasks = [
        one.model_copy(update={"prompt": str(copies[one.prompt or ""])}) for one in study.tasks
    ]
    return study.model_copy(update={"scores": tuple(scores), "tasks": tuple(tasks)})
