"""The data changes under a running page."""

import json
from pathlib import Path

import polars as pl
import pytest

from annotaudit import AnnotauditError
from tests.labelling.page.serving import Tab, labels_by_text, write_corpus
from tests.labelling.people import read

pytestmark = pytest.mark.usefixtures("in_an_empty_folder")


@pytest.fixture
def truth(in_an_empty_folder):
    return write_corpus(n_items=2000, prevalence=0.4, recall=0.99)


def test_the_old_verdict_does_not_stay(truth):
    tab = Tab()
    assert tab.label_to_the_end(truth)["verdict"][0] == "pass" and tab.screens.report()
    worse = pl.when(pl.int_range(pl.len()) % 5 > 0).then(pl.lit("No")).otherwise("llm_0")
    read("data.csv").with_columns(llm_0=worse).write_csv("data.csv")
    assert tab.screens.report() is None
    assert tab.ending()["verdict"][0] == "fail"
    assert json.loads(Path("to-label-report/result.json").read_text())["verdict"] == "fail"


def test_rows_may_move_and_labels_may_change_while_an_answer_is_on_its_way(truth):
    tab = Tab(n=10)
    keys, data = [item["key"] for item in tab.items], read("data.csv").reverse()
    data.with_columns(data["llm_0"].scatter(range(100), "Partly")).write_csv("data.csv")
    Tab(served=(None, tab.screens))
    assert tab.answer(truth)["refused"] == [] and len(labels_by_text()) == 10
    assert [item["key"] for item in tab.items] == keys and tab.labels == [("No", "Partly", "Yes")]


@pytest.mark.parametrize("harm", ["emptied", "deleted", "other columns", "cut short"])
def test_a_half_written_file_gives_a_message_and_loses_no_answer(truth, harm):
    tab, path = Tab(n=20), Path("data.csv")
    whole = path.read_text()
    path.write_text(
        {"cut short": whole[: len(whole) // 2], "other columns": "a\n1\n"}.get(harm, "")
    )
    if harm == "deleted":
        path.unlink()
    # Another tab's request makes the server read it first.
    Tab(served=(None, tab.screens))
    reply = tab.answer(truth)
    assert reply["refused"] == [] and len(labels_by_text()) == 20
    if harm == "cut short":
        assert len(tab.items) < 20
    else:
        assert "cannot be used" in reply["problem"]
        with pytest.raises(AnnotauditError, match="data has changed"):
            tab.ending()
    path.write_text(whole)
    assert tab.send([])["problem"] == ""
    assert [item["answer"]["values"] for item in tab.items] == [[truth[text]] for text in tab.texts]
    assert len(tab.items) == 20 and tab.ending(stop=True)["kind"] == "verdict"


def test_spacing_and_letter_case_are_no_change(truth):
    tab = Tab(n=10)
    tab.answer(truth)
    texts = pl.col("text").str.to_uppercase().str.replace(" ", "  ")
    read("data.csv").with_columns(texts).write_csv("data.csv")
    assert tab.send([])["problem"] == "" and all("COMMENT" in text for text in tab.texts)


def test_edited_texts_are_shown_where_they_are_allowed(truth):
    tab = Tab(n=10)
    tab.answer({text: truth[text] for text in tab.texts[:5]})
    read("data.csv").with_columns(text="[redacted] " + pl.col("id")).write_csv("data.csv")
    assert "cannot be used" in tab.send([])["problem"]
    again = Tab(allow_edited_text=True)
    assert all(text.startswith("[redacted]") for text in again.texts)
    assert [item["answer"] for item in again.items] == [item["answer"] for item in tab.items]
