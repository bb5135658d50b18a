"""Files that people work in keep opening, whole. Never regenerate those in tests/frozen."""

import json
import shutil
from pathlib import Path

import polars as pl
import pytest

from annotaudit import audit, export, load_result
from tests.labelling.page.serving import Tab
from tests.labelling.people import read
from tests.test_frozen import FROZEN, holds

pytestmark = pytest.mark.usefixtures("in_an_empty_folder")


def test_errors_are_carried_over_whole_and_without_text():
    shutil.copytree(FROZEN / "errors-1", "old")
    result = load_result("old")
    assert holds(result.to_dict(), json.loads(Path("old/result.json").read_bytes()))
    result.save("again")
    assert Path("again/errors.csv").read_bytes() == Path("old/errors.csv").read_bytes()
    result.without_examples().save("old")
    assert read("old/errors.csv").equals(read("again/errors.csv").drop("raw", "text"))
    assert read("old/errors.csv")["item"].to_list() == ["003", "024", "000", "032", "016", "008"]


def test_a_pages_sheet_gives_its_labels_and_is_resumed():
    shutil.copytree(FROZEN / "page-1", ".", dirs_exist_ok=True)
    files, before = ["data.csv", "to-label.csv"], read("to-label.csv")
    (task,) = audit(files).tasks
    assert (task.reference.sampling, task.n_reference) == ("design", 11)
    assert [one.n_answered for one in task.annotators if one.role == "human"] == [11, 6]
    final = before.select("id", pl.coalesce("human_settled", "human_first")).drop_nulls()
    exported = export(files).filter(source="human")["item", "label"]
    assert sorted(exported.rows()) == sorted(final.rows()) and ("028", "No") in final.rows()
    answers = [item["answer"] for item in Tab(name="first").items]
    assert answers[0]["note"] == 'Hard to say, "maybe"' and answers[-1]["skipped"]
    second = Tab(name="second")
    second.answer({before["text"][6]: "No"})
    assert read("to-label.csv")[before.columns].equals(
        before.with_columns(before["human_second"].clone().scatter(6, "No"))
    )


def test_the_rounds_of_a_review_still_give_their_dataset_and_its_pass():
    shutil.copytree(FROZEN / "rounds-3", ".", dirs_exist_ok=True)
    files = ["data.csv", "round-1.csv", "round-2.csv", "round-3.csv"]
    result = audit(files)
    final = result.tasks[0].final
    assert (result.verdict, result.min_accuracy) == ("pass", 0.9)
    assert (final.n_people, final.n_model, final.n_standing, final.is_fresh) == (237, 163, 33, True)
    assert (export(files)["label"] == "Yes").sum() == 127
