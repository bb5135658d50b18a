"""Drawing a sheet."""

import json
import re
import zipfile
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from annotaudit import AnnotauditError, audit, sample
from annotaudit.stats.poststratified import square_root_allocation
from tests.labelling.people import LLM, corpus, fill, filled, read
from tests.lookup import annotator_of, class_of

pytestmark = pytest.mark.usefixtures("in_an_empty_folder")


def n_flagged(sheet, data):
    return (data.join(sheet, on="id")["llm_0"] == "Yes").sum()


def test_totals_follow_the_square_roots_of_the_sizes():
    sizes = np.array([8100, 900, 100])
    assert square_root_allocation(sizes, np.zeros(3, int), 130).tolist() == [90, 30, 10]
    assert square_root_allocation(sizes, np.array([40, 0, 0]), 90).tolist() == [50, 30, 10]
    assert square_root_allocation(sizes, np.array([0, 0, 80]), 120).tolist() == [90, 30, 0]
    assert square_root_allocation(np.array([10_000, 4]), np.zeros(2, int), 504).tolist() == [500, 4]


@given(
    st.lists(st.tuples(st.integers(0, 500), st.integers(0, 50)), min_size=1), st.integers(1, 900)
)
def test_an_allocation_spends_what_it_can_and_overdraws_nothing(strata, n):
    room, done = np.array(strata).T
    counts = square_root_allocation(room + done, done, n)
    assert counts.sum() == min(n, room.sum())
    assert ((counts >= 0) & (counts <= room)).all()


def test_a_sheet_is_blind_and_shuffled():
    data, _ = corpus()
    data = data.with_columns(confidence=pl.col("llm_0").str.len_chars() / 4)
    sheet = sample(data, n=300, **LLM)
    assert sheet.columns == ["id", "text", "human_1", "human_2", "times", "sheet"]
    assert sheet["id"].n_unique() == sheet["sheet"].n_unique() == 300
    assert sheet["human_1"].null_count() == sheet["human_2"].null_count() == 300
    assert (sheet["times"] == "twice").sum() == 60
    flagged = (sheet.join(data, on="id", maintain_order="left")["llm_0"] == "Yes").to_numpy()
    assert abs(np.corrcoef(flagged, np.arange(300))[0, 1]) < 0.15
    assert not sheet["id"].cast(int).is_sorted()


def test_the_draw_depends_on_the_seed_and_not_on_the_order_of_rows():
    data, _ = corpus()
    first = sample(data, n=50, **LLM)
    assert first.equals(sample(data.sample(fraction=1, shuffle=True, seed=1), n=50, **LLM))
    assert set(first["id"]) != set(sample(data, n=50, seed=1, **LLM)["id"])


def test_after_only_flagged_items_were_checked_the_others_are_drawn():
    data, truth = corpus()
    checked = data.filter(llm_0="Yes").head(100).select("id")
    data = data.join(filled(checked, truth, "ana"), on="id", how="left")
    sheet = sample(data, n=200, human="ana", output="sheet.csv", **LLM)
    # The square roots of the 107 flagged and 3,793 other items that are left.
    assert n_flagged(sheet, data) == 29
    result = audit([data, filled(sheet, truth)], human="ana", **LLM)
    assert result.tasks[0].n_reference == 300
    assert class_of(annotator_of(result, "llm_0"), "Yes").miss_rate.low > 0.3


@pytest.mark.slow
def test_the_forecast_is_close_to_the_interval_that_follows(caplog):
    ratios = []
    for seed in range(8):
        data, truth = corpus(seed)
        first = filled(sample(data, n=150, output=f"a{seed}.csv", **LLM), truth)
        caplog.clear()
        second = filled(sample([data, first], n=450, output=f"b{seed}.csv", **LLM), truth)
        now, then = map(
            float, re.search(r"from (\S+) points wide to about (\S+)", caplog.text).groups()
        )
        assert then < now
        rate = class_of(annotator_of(audit([data, first, second], **LLM), "llm_0"), "Yes").miss_rate
        ratios.append(100 * (rate.high - rate.low) / then)
    assert 0.8 < np.mean(ratios) < 1.25


def test_text_that_starts_like_a_formula_stays_text():
    data, _ = corpus(n_items=40)
    data = data.with_columns(id="=" + pl.col("id"), text="@SUM(" + pl.col("text") + ")")
    sample(data, n=10, output="sheet.csv", **LLM)
    assert read("sheet.csv")["id"].str.starts_with("'=").all()
    assert read("sheet.csv")["text"].str.starts_with("'@").all()
    sheet = sample(data, n=10, output="sheet.xlsx", **LLM)
    cells = zipfile.ZipFile("sheet.xlsx").read("xl/worksheets/sheet1.xml").decode()
    assert "<f>" not in cells
    assert '"No,Yes,unlabellable"' in cells
    assert read("sheet.xlsx")["text"].equals(sheet["text"])


def test_excel_is_told_that_a_sheet_is_utf8():
    data, _ = corpus(n_items=40)
    sample(data.with_columns(text="মন্তব্য " + pl.col("id")), n=10, output="sheet.csv", **LLM)
    assert Path("sheet.csv").read_bytes().startswith(b"\xef\xbb\xbfid,")


def test_a_label_studio_import_has_the_fields_that_its_interface_names():
    data, _ = corpus(n_items=40)
    data = data.with_columns(pl.lit("Why?").alias("the question"))
    sample(data, n=10, show="the question", output="tasks.json", **LLM)
    tasks = json.loads(Path("tasks.json").read_text())
    view = ElementTree.parse("tasks.label-studio.xml").getroot()
    assert [list(task) for task in tasks] == [["data"]] * 10
    assert tasks[0]["data"][view.findall("Text")[1].get("value")[1:]] == "Why?"
    assert [choice.get("value") for choice in view.iter("Choice")] == ["No", "Yes", "unlabellable"]


def test_neither_an_input_nor_a_filled_sheet_is_overwritten(run):
    data, truth = corpus(n_items=200)
    data.write_csv("labels.csv")
    assert "one of the inputs" in run("sample", "labels.csv", "-n", 9, "-o", "labels.csv").stderr
    assert run("sample", "labels.csv", "-n", 9).exit_code == 0
    assert run("sample", "labels.csv", "-n", 20).exit_code == 0
    assert len(list(Path().glob("*.design.json"))) == 2
    sheet = fill("to-label.csv", truth)
    for command in (["sample", "-n", 9], ["export"]):
        outcome = run(*command, "labels.csv", "-o", "to-label.csv")
        assert (outcome.exit_code, "started to fill" in outcome.stderr) == (2, True)
    assert read("to-label.csv").equals(sheet)


def test_asking_for_more_than_there_is_gives_all(run):
    corpus(n_items=30)[0].write_csv("labels.csv")
    outcome = run("sample", "labels.csv", "-n", 300, "--json", "--double", 0, "--labels", "No,Yes")
    assert len(json.loads(outcome.stdout)) == 30
    assert "Only 30 items" in outcome.stderr
    assert read("to-label.csv").columns == ["id", "text", "human_1", "sheet"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n": 0}, "whole number"),
        ({"n": 2.5}, "whole number"),
        ({"double": 20}, "from 0 to 1"),
        ({"output": "sheet.doc"}, "ends in .csv"),
        ({"output": "."}, "is a folder"),
        ({"show": "llm_0"}, "blind"),
        ({"show": "txet"}, "Did you mean 'text'"),
        ({"likely_misses": True}, "something to rank by"),
        ({"gold": "llm_1", "llm": "llm_0"}, "nothing to sample"),
    ],
)
def test_a_wrong_request_says_how_to_fix_it(options, message):
    data, _ = corpus(n_items=200, n_llms=2)
    with pytest.raises(AnnotauditError, match=message):
        sample(data, **{"n": 10, "llm": "llm_0"} | options)


def test_a_label_that_the_model_never_gives_gets_a_forecast_of_its_prevalence(caplog):
    sample(corpus(recall=0, false_flags=0)[0], n=300, labels="No,Yes")
    width = re.search(r"No item is labelled 'Yes'.* about (\S+) points", caplog.text)[1]
    assert float(width) == pytest.approx(200 * 1.96 * (0.1 * 0.9 / 300) ** 0.5, rel=0.1)
