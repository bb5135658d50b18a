"""What users stored keeps opening, whole. Never regenerate the files in tests/frozen."""

import json
import shutil
import tomllib
from pathlib import Path

import jsonschema
import polars as pl
import pytest

from annotaudit import audit, load_result
from annotaudit.diagnostics.running.session import FILE_NAME, open_saved
from annotaudit.store import load_scores
from annotaudit.study.toml import load_study
from tests.report.reading import Html

FROZEN = Path(__file__).parent / "frozen"


def holds(loaded, stored):
    """Later formats may add fields, but keep every stored value."""
    if isinstance(stored, dict):
        return all(key in loaded and holds(loaded[key], value) for key, value in stored.items())
    if isinstance(stored, list):
        return len(loaded) == len(stored) and all(map(holds, loaded, stored))
    return loaded == stored


def test_result(run, tmp_path):
    path = FROZEN / "result-1.json"
    assert holds(load_result(path).to_dict(), json.loads(path.read_bytes()))
    outcome = run("report", path, "-o", "out")
    assert outcome.exit_code == 0 and "the vote missed 18 of 24" in outcome.stdout
    assert Html((tmp_path / "out" / "report.html").read_text(encoding="utf-8")).count("figure") > 8


def test_the_published_schema_accepts_the_result_but_no_wrong_verdict():
    schema = json.loads((FROZEN.parents[1] / "docs/result.schema.json").read_bytes())
    result = load_result(FROZEN / "result-1.json").to_dict()
    jsonschema.validate(result, schema)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(result | {"verdict": "fine"}, schema)


def test_study():
    path = FROZEN / "study-1.toml"
    assert holds(load_study(path).model_dump(), tomllib.loads(path.read_text()))


def test_scores():
    scores = load_scores(FROZEN / "scores-1.csv")
    assert scores.frame.row(0)[:5] == ("1980000004", "Neutral", -2.555599, -2.45179, -2.522572)
    assert scores.run.model == "HuggingFaceTB/SmolLM2-135M-Instruct"
    assert scores.run.label_words == ("Negative", "Neutral", "Positive")
    assert (scores.run.dtype, scores.run.n_shortened) == ("float32", 0)


def test_sheet_and_design():
    (task,) = audit([FROZEN / "sample-1/labels.csv", FROZEN / "sample-1/sheet.csv"]).tasks
    assert (task.reference.sampling, task.n_reference) == ("design", 8)


@pytest.mark.parametrize(("folder", "n_reference"), [("sample-1", 8), ("sample-3", 5)])
def test_a_design_still_holds_when_rows_are_appended(folder, n_reference):
    data = pl.read_csv(FROZEN / folder / "labels.csv", infer_schema=False)
    more = data.head(3).with_columns(pl.first() + "-new")
    (task,) = audit([pl.concat([data, more]), FROZEN / folder / "sheet.csv"]).tasks
    found = task.reference
    assert (found.sampling, task.n_reference, found.n_uncovered) == ("design", n_reference, 3)


def test_a_design_with_keys_and_an_order():
    data = pl.read_csv(FROZEN / "sample-3/labels.csv").reverse()[1:]
    found = audit([data, FROZEN / "sample-3/sheet.csv"]).tasks[0].reference
    assert (found.sampling, found.n_skipped, found.n_unlabellable) == ("design", 1, 1)


def test_scores_that_diagnose_saved(tmp_path):
    shutil.copy(FROZEN / "diagnose-scores-1.sqlite", tmp_path / FILE_NAME)
    with open_saved(tmp_path) as saved:
        found = saved.load(["first"], hidden=True)
        assert saved.has("second") and not saved.has("second", hidden=True)
        assert saved.load(["second"]).censored.tolist() == [[False, True]]
    assert found.values.tolist() == [[[-1, -2], [-3, -4], [-5, -6]]]
    assert found.hidden.tolist() == [[0.5, 1.5, 2.5]]
