"""Skips, added rows and one person's slips each have a way out on the page."""

import shlex

import numpy as np
import polars as pl
import pytest

from annotaudit import audit
from tests.labelling.page.serving import Tab, labels_by_text, write_corpus, write_tones
from tests.labelling.people import read

pytestmark = pytest.mark.usefixtures("in_an_empty_folder")
FILES = ["data.csv", "to-label.csv"]


@pytest.fixture
def paste(run, monkeypatch):
    served = []
    monkeypatch.setattr("annotaudit.api.label.serve", lambda *given, browser: served.append(given))

    def first_command(screen, flag):
        words = shlex.split(screen["commands"][0][1])
        assert flag in words
        outcome = run(*words[1:])
        assert outcome.exit_code == 0, outcome.output
        return Tab(served=served.pop())

    return first_command


def test_skips_that_stand_in_the_way_are_reopened(paste):
    truth = write_corpus(n_items=2000, prevalence=0.4, recall=0.99)
    tab = Tab(n=300, double=0)
    hard = tab.texts[::4]
    tab.answer({text: truth[text] for text in tab.texts if text not in hard})
    tab.answer({text: [None] for text in hard}, skipped=True)
    screen = tab.ending()
    assert screen["verdict"][0] == "unverified" and screen["skipsMatter"]
    again = paste(screen, "--skipped")
    assert sorted(again.texts) == sorted(hard)
    assert again.label_to_the_end(truth)["verdict"][0] == "pass"
    assert audit([*FILES, "skipped.csv"]).tasks[0].n_reference == 300


def test_the_class_that_was_skipped_for_want_of_a_button_fails_the_model():
    truth, tab = write_tones(), Tab()
    tab.answer({text: [None] for text in truth if truth[text] == "Neutral"}, skipped=True)
    tab.answer({text: tone for text, tone in truth.items() if tone != "Neutral"})
    assert tab.ending(stop=True)["verdict"][0] == "unverified"
    assert Tab(FILES, skipped=True).label_to_the_end(truth)["verdict"][0] == "fail"


@pytest.mark.parametrize("is_restarted", [False, True])
def test_added_rows_take_the_pass_away_and_are_drawn_next(is_restarted):
    truth = write_corpus(n_items=4000, prevalence=0.4, recall=0.99)
    data = read("data.csv")
    data.head(2000).write_csv("data.csv")
    tab = Tab(n=200)
    assert tab.label_to_the_end(truth)["verdict"][0] == "pass"
    first = labels_by_text()
    data.with_columns(data["llm_0"].scatter(range(2000, 3800), "No")).write_csv("data.csv")
    tab = Tab() if is_restarted else tab
    screen = tab.ending()
    assert screen["kind"] == "open" and screen["hasUncovered"]
    tab.another_round()
    added = set(tab.texts) - first.keys()
    assert added and added <= set(data["text"][2000:])
    assert tab.label_to_the_end(truth)["verdict"][0] == "fail"
    assert labels_by_text().items() >= first.items()


def test_a_sheet_grows_after_rows_were_removed():
    truth = write_corpus(prevalence=0.3, recall=0.75)
    tab = Tab(n=20)
    tab.answer(truth)
    read("data.csv").filter(~pl.col("text").is_in(tab.texts[:3])).write_csv("data.csv")
    tab.send([])
    assert tab.ending()["kind"] == "open"
    tab.another_round()
    assert len(tab.texts) > 30 and len(labels_by_text()) == 20


@pytest.mark.slow
def test_a_second_look_comes_first_is_blind_and_can_be_settled(paste):
    truth = write_corpus(n_items=20_000, prevalence=0.05, recall=1, false_flags=0)
    slips = np.random.default_rng(1).random(len(truth)) < 0.05
    other = {"Yes": "No", "No": "Yes"}
    said = {t: other[x] if slip else x for (t, x), slip in zip(truth.items(), slips, strict=True)}
    screen = Tab(n=600, double=0).label_to_the_end(said)
    assert screen["verdict"][0] == "fail"
    again = paste(screen, "--second-look")
    assert [item["answer"]["values"] for item in again.items] == [[None]] * 150
    screen = again.label_to_the_end(truth)
    assert screen["verdict"][0] != "fail"
    settler = paste(screen, "--disagreements")
    assert set(settler.texts) == {text for text in again.texts if said[text] != truth[text]}
    assert settler.label_to_the_end(truth)["nDiffer"] == 0
