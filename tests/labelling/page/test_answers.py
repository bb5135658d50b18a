"""Answers beyond the model's labels, and what the page does where people differ."""

import shlex
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from annotaudit import AnnotauditError, audit, sample
from tests.labelling.page.serving import Tab, labels_by_text, write_corpus, write_tones
from tests.labelling.people import read
from tests.lookup import annotator_of, class_of

pytestmark = pytest.mark.usefixtures("in_an_empty_folder")
FILES = ["data.csv", "to-label.csv"]


@pytest.mark.slow
def test_an_added_class_is_offered_to_everyone_survives_a_restart_and_fails_the_model():
    truth = write_tones()
    ana, ben = Tab(), Tab(name="ben")
    assert ana.labels == [("Negative", "Positive")]
    assert ana.screens.new_class("label", " Neutral ") == {"label": "Neutral"}
    ana.answer({next(text for text in ana.texts if truth[text] == "Neutral"): "Neutral"})
    ben.send([])
    assert ana.labels == ben.labels == Tab().labels == [("Negative", "Neutral", "Positive")]
    screen = ana.label_to_the_end(truth)
    assert screen["tasks"] == [("label", "fail", "Not usable", "'gpt'")]
    assert class_of(annotator_of(audit(FILES), "gpt"), "Neutral").miss_verdict == "flag"


@pytest.mark.parametrize("typed", ["positive", " POSITIVE.", "Postive", "Positvie", "p"])
def test_a_near_spelling_is_the_known_label(typed):
    write_tones()
    assert Tab().screens.new_class("label", typed) == {"label": "Positive"}


@pytest.mark.parametrize(
    ("typed", "options", "message"),
    [
        ("not sure", {}, "reads as no answer"),
        ("this one is hard to say in just a few words", {}, "whole name"),
        ("Neutral", {"labels": "Negative,Positive"}, "--labels Negative,Positive,Neutral"),
    ],
)
def test_a_class_that_would_not_count_is_refused_with_the_way_out(typed, options, message):
    write_tones()
    with pytest.raises(AnnotauditError, match=message):
        Tab(**options).screens.new_class("label", typed)


def test_a_review_takes_no_new_class():
    truth = write_tones()
    Tab().answer({text: tone for text, tone in truth.items() if tone != "Neutral"})
    with pytest.raises(AnnotauditError, match="--labels Negative,Positive,Neutral"):
        Tab(FILES, likely_errors=True).screens.new_class("label", "Neutral")


def test_the_way_out_of_fixed_labels_keeps_the_answers():
    truth = write_tones()
    tab = Tab(labels="Negative,Positive")
    tab.answer({text: label for text, label in truth.items() if label != "Neutral"})
    assert Tab(labels="Negative,Positive,Neutral").label_to_the_end(truth)["verdict"][0] == "fail"


def test_scores_fix_the_classes():
    write_tones()
    data = read("data.csv")
    sure = pl.Series(np.where(data["gpt"] == "Positive", 0.9, 0.1))
    data.with_columns(prob_Positive=sure, prob_Negative=1 - sure).write_csv("data.csv")
    with pytest.raises(AnnotauditError, match="without the scores"):
        Tab().screens.new_class("label", "Neutral")


def test_unlabellable_is_an_answer():
    truth = write_corpus()
    tab = Tab(n=20)
    odd = dict.fromkeys(tab.texts[:3], "unlabellable")
    tab.answer(truth | odd)
    assert labels_by_text().items() >= odd.items() and tab.ending()["kind"] == "open"


def test_every_kind_of_blank_sample_offers_unlabellable(caplog):
    write_corpus()
    caplog.set_level("INFO")
    sample("data.csv", n=5, output="sheet.json")
    assert '<Choice value="unlabellable"' in Path("sheet.label-studio.xml").read_text()
    sample("data.csv", n=5, output="other.csv")
    assert "gets 'unlabellable'" in caplog.text and "may type its name" in caplog.text


@pytest.mark.slow
def test_both_people_hear_that_they_differ_and_settling_comes_first():
    truth = write_corpus(prevalence=0.3, recall=0.1)
    ana, ben = Tab(), Tab(name="ben")
    flipped = {text: "No" if truth[text] == "Yes" else "Yes" for text in ben.texts[:2]}
    ana.answer({text: truth[text] for text in ben.texts})
    ben.answer(truth | flipped)
    assert (ben.ending()["kind"], ben.ending()["nDiffer"]) == ("waiting", 2)
    ana.answer(truth)
    for screen in (ana.ending(), ben.ending()):
        assert screen["nDiffer"] == 2 and "--disagreements" in screen["commands"][0][1]
    Tab(served=(None, ben.screens.settling)).answer(truth)
    assert ana.ending()["nDiffer"] == 0
    assert any("correct the 2 settled" in purpose for purpose, _ in ana.ending()["commands"])


def test_a_settled_label_stays_in_sight_once_people_agree_and_can_be_corrected():
    write_corpus()
    ana, ben = Tab(n=5, double=1), Tab(name="ben")
    text = ana.texts[0]
    ana.answer({text: "Yes"})
    ben.answer({text: "No"})
    Tab(disagreements=True).answer({text: "No"})
    ben.answer({text: "Yes"})
    settler = Tab(disagreements=True)
    assert [item["answer"]["values"] for item in settler.items] == [["No"]]
    settler.answer({text: "Yes"})
    assert labels_by_text(column="human_settled") == {text: "Yes"}


@pytest.mark.slow
def test_commands_name_every_filled_sheet_of_this_data_and_no_other(run):
    truth = write_corpus(n_items=1000, prevalence=0.3, recall=0.1)
    first = Tab()
    first.label_to_the_end(truth)
    Tab(FILES, likely_errors=True, n=10).answer(truth)
    Tab([*FILES, "to-repair.csv"], likely_errors=True, n=10, output="to-repair-2.xlsx").answer(
        truth
    )
    Tab(FILES, second_look=True, n=10).answer(truth)
    sample(FILES, n=5, output="blank.csv")
    read("data.csv").with_columns(text="review " + pl.col("id")).write_csv("reviews.csv")
    other = Tab("reviews.csv", n=10, output="to-repair-3.csv")
    other.answer(dict.fromkeys(other.texts, "Yes"))
    commands = [shlex.split(command) for _, command in first.ending()["commands"]]
    sheets = ["to-label.csv", "second-look.csv", "to-repair-2.xlsx", "to-repair.csv"]
    assert commands[-1][1 : commands[-1].index("--study")] == ["export", "data.csv", *sheets]
    assert all(set(sheets) <= set(command) for command in commands)
    assert run(*commands[-1][1:]).exit_code == 0
    assert read("train.csv").filter(source="human").height == 120


@pytest.mark.parametrize(
    "reason", ["It is rude, so {}.", "**{}**, I think", "'{}', since it is so"]
)
def test_a_guessed_text_that_gives_the_label_away_is_never_shown(run, reason):
    said = ["Yes", "No", "No"] * 20
    texts = [f"{reason.format(label)} ({at})" for at, label in enumerate(said)]
    pl.DataFrame({"id": range(60), "text": texts, "gpt": said}).write_csv("data.csv")
    run("audit", "data.csv", "--text", "text")
    for study in (None, "annotaudit-report/study.toml"):
        for start in (Tab, sample):
            with pytest.raises(AnnotauditError, match="add --text text"):
                start("data.csv", study=study, n=5)
    assert not Path("to-label.csv").exists()
    assert sample("data.csv", n=5, text="text").height == 5
    tab = Tab(n=5, text="text")
    tab.answer(dict.fromkeys(texts, "No"))
    commands = [text for _, text in tab.ending(stop=True)["commands"] if " label " in text]
    assert commands and all("--text text" in command for command in commands)
