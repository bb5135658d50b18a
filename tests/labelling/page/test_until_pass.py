"""The rounds of --until-pass on the page."""

import shlex

import polars as pl
import pytest

from annotaudit import audit, export
from tests.labelling.page.serving import Tab, labels_by_text, write_corpus
from tests.labelling.people import read

pytestmark = pytest.mark.usefixtures("in_an_empty_folder")
FILES = ["data.csv", "to-label.csv"]
CORPUS = {"n_items": 800, "prevalence": 0.4, "recall": 0.6, "n_llms": 3, "false_flags": 0.1}


@pytest.mark.slow
def test_the_page_goes_on_to_a_pass_and_shows_every_item_alike(run):
    truth = write_corpus(**CORPUS)
    tab = Tab(until_pass=True, min_accuracy=0.92)
    settings = tab.screens.content()
    tab.answer(truth)
    assert set(tab.ending()) == {
        "kind",
        "nDiffer",
        "nRound",
        "nNeeded",
        "isPlanned",
        "for",
        "advice",
    }
    tab.another_round()
    assert tab.expected > len(tab.items)

    # The sheet alone tells a later command what it is for.
    tab = Tab()
    assert tab.screens.content() == settings
    screen = tab.label_to_the_end(truth)
    assert screen["verdict"][0] == audit(FILES).verdict == "pass"
    assert "accuracy is at least 92%" in screen["promises"][0]
    assert {(*item,) for item in tab.items} == {("key", "texts", "tasks", "answer")}
    assert read("to-label.csv")["sheet"].str.head(6).n_unique() == 2
    assert run(*shlex.split(screen["commands"][-1][1])[1:]).exit_code == 0
    rows = read("train.csv")
    assert rows["label"].equals(export(FILES)["label"])
    assert (rows["label"] == rows["text"].replace_strict(truth)).mean() >= 0.92
    assert (rows["source"] == "human").sum() == len(labels_by_text())


@pytest.mark.slow
def test_a_failed_sample_goes_on_with_the_command_that_its_page_offers():
    truth = write_corpus(**CORPUS | {"recall": 0.3})
    screen = Tab().label_to_the_end(truth)
    assert screen["verdict"][0] == "fail"
    assert any("--until-pass -o until-pass.csv" in command for _, command in screen["commands"])
    tab = Tab(FILES, until_pass=True, output="until-pass.csv")
    assert tab.screens.content()["settings"]["mode"] == "sample"
    assert tab.label_to_the_end(truth)["verdict"][0] == "pass"
    assert not labels_by_text().keys() & labels_by_text("until-pass.csv").keys()


def test_a_class_that_first_shows_in_a_review_counts():
    truth = write_corpus(**CORPUS)
    tab = Tab(until_pass=True, min_accuracy=0.92)
    tab.answer(truth)
    tab.ending()
    tab.another_round()
    assert read("to-label.csv")["sheet"][-1].startswith("repair")
    assert tab.screens.new_class("label", "Spam") == {"label": "Spam"}
    tab.answer({tab.texts[-1]: "Spam"})
    assert export(FILES).filter(pl.col("text") == tab.texts[-1])["label"].item() == "Spam"
