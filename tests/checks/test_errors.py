"""Confusion matrices, errors.csv, and the items that the result holds."""

import shutil
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import confusion_matrix

from annotaudit import audit, load_result
from tests import simulation as sim
from tests.lookup import annotator_of, task_of

pytestmark = pytest.mark.usefixtures("in_an_empty_folder")
NAMES = ["Other", "Sports", "Politics"]
ROLES = {"llm": "llm_*", "gold": "gold", "labels": NAMES}


def data(size):
    rng = np.random.default_rng(0)
    truth = rng.integers(3, size=size)
    frame = sim.frame(
        [sim.confused(rng, truth, 3, 0.1, 0.3) for _ in "ab"], gold=truth, names=NAMES
    )
    return frame.with_columns(id=pl.format("i{}", "id"), text=pl.format("=secret({})", "id"))


def errors(folder="out"):
    return pl.read_csv(f"{folder}/errors.csv", infer_schema=False)


def test_the_confusion_is_scikit_learns_and_errors_csv_holds_its_items():
    frame = data(300)
    result = audit(frame.with_columns(llm_1=pl.format("Label: {}", "llm_1")), output="out", **ROLES)
    for name in ("llm_0", "llm_1"):
        counts = [[*row.values()] for row in annotator_of(result, name).confusion.values()]
        assert counts == confusion_matrix(frame["gold"], frame[name], labels=NAMES).tolist()
        wrong = frame.filter(pl.col(name) != pl.col("gold"))
        raw = pl.format("Label: {}", name) if name == "llm_1" else pl.lit(None)
        expected = wrong.select("id", "gold", name, raw=raw, text="'" + pl.col("text")).rows()
        listed = errors().filter(annotator=name).select("item", "reference", "label", "raw", "text")
        assert sorted(listed.rows()) == sorted(expected)
    ties = errors().filter(pl.col("label").is_null(), annotator="vote")
    assert ties.height == (frame["llm_0"] != frame["llm_1"]).sum()


@pytest.mark.slow
def test_too_many_errors_are_sampled_evenly_whatever_the_order_of_rows(monkeypatch):
    monkeypatch.setattr("annotaudit.checks.measures.examples.MOST_ERRORS", 3000)
    frame = data(20_000)
    task = task_of(audit(frame, output="out", **ROLES))
    assert task_of(audit(frame.reverse(), output="reversed", **ROLES)).examples == task.examples
    assert errors().equals(errors("reversed")) and errors().height == task.n_listed_errors == 3000
    sizes = errors().group_by("annotator", "reference", "label").len()["len"]
    assert sizes.filter(sizes > 100).std() < 1
    numbers = [int(one.item[1:]) for one in task.examples]
    assert len(numbers) == 2000 and np.mean(numbers) == pytest.approx(10_000, rel=0.1)
    page = Path("out/report.html").read_text(encoding="utf-8")
    assert "lists a random 2,000 of the " in page and "holds 3,000 of " in page


@pytest.mark.parametrize("size", [300, 6000])
@pytest.mark.slow
def test_a_stored_result_renders_its_errors_again(size, caplog):
    audit(data(size), output="out", **ROLES)
    load_result("out").save("beside")
    load_result(shutil.copy("out/result.json", ".")).save("alone")
    assert errors("beside").equals(errors())
    is_whole = errors("alone").equals(errors())
    assert is_whole == (size == 300) == ("holds only a part" not in caplog.text)
    assert {*errors("alone").rows()} <= {*errors().rows()}


@pytest.mark.parametrize("options", [{}, {"id": "text", "text": "text"}])
def test_without_examples_errors_csv_has_no_text(options):
    result = audit(data(300), output="out", **ROLES, **options)
    n_rows = errors().height
    load_result("out").without_examples().save("out")
    audit(data(300), output="direct", examples=False, **ROLES, **options)
    assert result.tasks[0].examples and errors().height == n_rows
    assert errors().equals(errors("direct"))
    assert not [path for path in Path().glob("*/*") if b"secret" in path.read_bytes()]
