"""A new version of the labels meets the page."""

import json
import shlex
from pathlib import Path

import httpx
import polars as pl
import pytest

from tests.labelling.page.serving import Tab, labels_by_text, running, write_corpus
from tests.labelling.people import read

pytestmark = pytest.mark.usefixtures("in_an_empty_folder")


@pytest.fixture
def truth(in_an_empty_folder):
    return write_corpus(n_items=2000, prevalence=0.4, recall=0.3)


def add_columns(truth, *names):
    right = pl.col("text").replace_strict(truth)
    read("data.csv").with_columns(**dict.fromkeys(names, right)).write_csv("data.csv")


def files():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def judged(run, screen):
    """The tasks of the first command's report."""
    before, words = files(), shlex.split(screen["commands"][0][1])
    outcome = run(*words[1:])
    assert outcome.exit_code == 0, outcome.output
    assert before.items() <= files().items()
    return json.loads(Path(words[-1], "result.json").read_text())["tasks"]


@pytest.mark.parametrize(
    ("options", "name", "is_restarted", "use"),
    [
        ({}, "llm_1", False, "with those of 'llm_0'."),
        ({}, "llm_1", True, "with those of 'llm_0'."),
        ({"llm": "llm_0"}, "llm_1", False, "is not on its labels"),
        ({"llm": "llm_0"}, "second try", True, "is not on its labels"),
        ({"train_on": "llm_0"}, "llm_1", False, "is not on its labels"),
    ],
)
def test_a_new_column_is_named_and_one_command_judges_it(
    run, truth, options, name, is_restarted, use
):
    tab = Tab(**options)
    tab.answer(truth)
    assert "news" not in tab.ending(stop=True)
    add_columns(truth, name)
    Path("change-report").mkdir()
    Path("change-report/report.html").write_text("mine")
    screen = (Tab(**options) if is_restarted else tab).ending(stop=True)
    assert screen["news"].startswith(f"'{name}' is new") and use in screen["news"]
    (task,) = judged(run, screen)
    assert (task["train_on"], task["verdict"]) == (name, "pass")
    assert (task["change"]["baseline"], task["change"]["verdict"]) == ("llm_0", "better")
    assert task["change"]["n_tries"] == 2


def test_other_columns_are_no_news(truth):
    add_columns(truth, "llm_earlier")
    tab = Tab(llm="llm_0")
    tab.answer(truth)
    add_columns(truth, "expert")
    read("data.csv").with_columns(source=pl.lit("forum"), llm_1=None).write_csv("data.csv")
    screen = tab.ending(stop=True)
    assert "news" not in screen and "--baseline" not in str(screen["commands"])


def test_a_third_version_is_judged_against_the_second_though_a_round_was_added(run, truth):
    add_columns(truth, "llm_1")
    tab = Tab(baseline="llm_0", n=10)
    tab.answer(truth)
    add_columns(truth, "llm_2")
    assert tab.ending()["kind"] == "open" and "'llm_2' is new" in tab.ending()["news"]
    tab.another_round()
    tab.answer(truth)
    (task,) = judged(run, tab.ending(stop=True))
    assert (task["train_on"], task["change"]["baseline"]) == ("llm_2", "llm_1")


def test_a_new_llm_on_several_tasks(run, truth):
    data = read("data.csv")
    data.select("id", "text", old_spam="llm_0", old_rude="llm_0").write_csv("data.csv")
    tab = Tab(llm="old", columns="{annotator}_{task}")
    tab.answer({text: [label, label] for text, label in truth.items()})
    add_columns(truth, "new_spam", "new_rude")
    tasks = judged(run, tab.ending(stop=True))
    assert [(task["train_on"], task["change"]["baseline"]) for task in tasks] == [
        ("new", "old")
    ] * 2


@pytest.mark.slow
def test_with_a_baseline_changed_items_are_drawn_blind_until_the_change_is_decided():
    truth = write_corpus(n_items=4000, prevalence=0.4, recall=0.99)
    right, at = pl.col("text").replace_strict(truth), pl.int_range(pl.len())
    wrong = right.replace({"Yes": "No", "No": "Yes"})
    data = read("data.csv").select(
        "id",
        "text",
        old=pl.when(at % 100 < 5).then(wrong).otherwise(right),
        new=pl.when(at % 100 > 96).then(wrong).otherwise(right),
    )
    data.write_csv("data.csv")
    changed = set(data.filter(pl.col("old") != pl.col("new"))["text"])
    with running("data.csv", "--llm", "old", "--llm", "new", "--baseline", "old") as server:
        base, token = server.address.split("/?token=")
        with httpx.Client(
            base_url=base, params={"token": token}, trust_env=False, timeout=120
        ) as client:

            def post(route, **body):
                return client.post(route, json=body).raise_for_status().json()

            looks = []
            while not looks or looks[-1][0] == "open":
                items = post("/answers", version="", changes=[])["items"]
                texts = [item["texts"][0][1] for item in items]
                assert 0.4 < len(changed.intersection(texts)) / len(texts) < 0.6
                assert 0.2 < len(changed.intersection(texts[:40])) / 40 < 0.8
                assert all(len(item["texts"]) == 1 for item in items)
                fresh = [one for one in items if not any(one["answer"]["values"])]
                assert len({str(one | {"key": "", "texts": ""}) for one in fresh}) == 1
                changes = [
                    {"key": one["key"], "was": was, "now": was | {"values": [truth[text]]}}
                    for one, text in zip(items, texts, strict=True)
                    if not any((was := one["answer"])["values"])
                ]
                post("/answers", version="", changes=changes)
                kind = post("/ending", stop=False)["kind"]
                post("/ending", stop=True)
                (task,) = json.loads(Path("to-label-report/result.json").read_text())["tasks"]
                looks.append((kind, task["verdict"], task["change"]["verdict"]))
                if kind == "open":
                    post("/round", n_items=len(items))
    assert looks[-2:] == [("open", "pass", "undecided"), ("verdict", "pass", "better")]
    assert read("to-label.csv").columns == ["id", "text", "human_1", "human_2", "times", "sheet"]


@pytest.mark.slow
def test_labels_that_were_tuned_on_the_sheet_do_not_pass_on_the_page():
    truth, tab = write_corpus(prevalence=0.3), Tab(n=300)
    tab.answer(truth)
    assert tab.ending()["verdict"][0] == "fail"
    tuned = pl.col("text").replace_strict(labels_by_text(), default=pl.col("llm_0"))
    read("data.csv").with_columns(llm_0=tuned).write_csv("data.csv")
    assert "tuned" in str(Tab().ending(stop=True)["findings"])
    assert tab.label_to_the_end(truth)["verdict"][0] == "fail"
