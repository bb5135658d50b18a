"""A sheet on its way back into the audit, as people really return it."""

import json
import shutil
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from annotaudit import AnnotauditError, audit, export, load_result, sample
from tests import simulation as sim
from tests.labelling.people import LLM, corpus, fill, filled, read, true_miss_rate
from tests.lookup import annotator_of, class_of, covers, findings_of, task_of

pytestmark = pytest.mark.usefixtures("in_an_empty_folder")


def miss_rate(result, name="llm_0", task=None, label="Yes"):
    return class_of(annotator_of(result, name, task), label).miss_rate


def summary(result):
    task = task_of(result)
    return task.reference.sampling, task.n_reference, miss_rate(result)


@pytest.fixture
def drawn():
    data, truth = corpus()
    data.write_csv("labels.csv")
    sample("labels.csv", n=300, output="sheet.csv")
    sheet = fill("sheet.csv", truth)
    return data, truth, sheet, summary(audit(["labels.csv", "sheet.csv"]))


@pytest.mark.parametrize(
    "options",
    [[], ["--llm", "llm_0"], ["--human", "human_*"], ["--llm", "llm_0", "--gold", "human_1"]],
)
@pytest.mark.slow
def test_the_audit_finds_the_design_whatever_is_named(drawn, run, options):
    data, truth, *_ = drawn
    assert run("audit", "labels.csv", "sheet.csv", *options).exit_code == 0
    result = load_result("annotaudit-report")
    assert summary(result)[:2] == ("design", 300)
    assert covers(miss_rate(result), true_miss_rate(data, truth))
    assert not findings_of(result, "non-random-sample")
    again = audit(["labels.csv", "sheet.csv"], "annotaudit-report/study.toml")
    assert again.tasks == result.tasks


@pytest.mark.slow
def test_renaming_sorting_and_converting_a_sheet_changes_nothing(drawn):
    _, _, sheet, expected = drawn
    Path("back").mkdir()
    untidy = sheet.sort("text").with_columns(" " + pl.col("human_1").str.to_lowercase())
    untidy.rename({"human_1": "Ana"}).with_columns(notes=pl.lit("No")).write_excel("back/done.xlsx")
    sheet.write_csv("semicolons.csv", separator=";", include_bom=True, line_terminator="\r\n")
    assert summary(audit(["back/done.xlsx", "labels.csv"])) == expected
    assert summary(audit(["labels.csv", "semicolons.csv"])) == expected
    assert summary(audit(["labels.csv", "sheet.csv", "semicolons.csv"])) == expected
    assert summary(audit([read("labels.csv"), sheet])) == expected


@pytest.mark.slow
def test_a_column_that_may_be_no_person_is_left_out_or_must_be_named(drawn, caplog):
    data, _, sheet, expected = drawn
    assert summary(audit([data, sheet.with_columns(done=pl.lit("yes"))])) == expected
    assert "left out 'done'" in caplog.text
    two = sheet.rename({"human_1": "Ana"}).with_columns(Ben=pl.col("Ana").shuffle(0))
    with pytest.raises(AnnotauditError, match="--human Ana --human Ben"):
        audit([data, two])
    assert task_of(audit([data, two], human=["Ana", "Ben"])).agreement.human.n_items == 300


@pytest.mark.slow
def test_labels_copied_out_of_a_sheet_still_follow_its_design(drawn):
    data, _, sheet, expected = drawn
    assert summary(audit(["labels.csv", sheet.select("id", "human_1")])) == expected
    assert summary(audit(data.join(sheet.drop("text"), on="id", how="left"))) == expected


def test_a_design_is_not_applied_to_other_peoples_labels(drawn):
    data, truth, *_ = drawn
    result = audit([data, filled(data.select("id").sample(300, seed=0), truth)])
    assert task_of(result).reference.sampling == "random"


def test_a_design_outlasts_removed_rows(drawn):
    data, truth, sheet, _ = drawn
    result = audit([data.head(3900), sheet])
    assert task_of(result).reference.sampling == "design"
    assert covers(miss_rate(result), true_miss_rate(data, truth))


def test_without_its_design_a_sheet_is_post_stratified(drawn, caplog):
    data, truth, sheet, _ = drawn
    Path("sheet.design.json").unlink()
    result = audit([data, sheet])
    assert task_of(result).reference.sampling == "non-random"
    assert covers(miss_rate(result), true_miss_rate(data, truth))
    assert "weighted by the models' labels instead" in caplog.text


def test_a_design_elsewhere_can_be_passed_as_an_input(drawn):
    Path("away").mkdir()
    shutil.move("sheet.design.json", "away")
    assert summary(audit(["labels.csv", "sheet.csv", "away/sheet.design.json"])) == drawn[3]


def test_a_newer_or_damaged_design_is_refused_only_by_its_own_sheet(drawn):
    design = Path("sheet.design.json")
    text = design.read_text()
    for content, message in [
        (text.replace('"format": 3', '"format": 4'), "newer annotaudit"),
        (text[:-40], "damaged"),
    ]:
        design.write_text(content)
        with pytest.raises(AnnotauditError, match=message):
            audit(["labels.csv", "sheet.csv"])
        assert audit("labels.csv").verdict == "unverified"


def test_blank_rows_and_remarks_are_counted_and_not_used(drawn, caplog):
    sheet = drawn[2]
    labels = sheet["human_1"].clone().scatter(range(50), None).scatter([50, 51], "?")
    result = audit(["labels.csv", sheet.with_columns(labels)])
    assert summary(result)[:2] == ("design", 248)
    assert task_of(result).labels == ("No", "Yes")
    assert "50 are still blank" in caplog.text
    assert "2 cells of the sheet, such as '?'" in caplog.text
    assert audit(["labels.csv", sheet.with_columns(human_1=None)]).verdict == "unverified"


@pytest.mark.parametrize(
    ("value", "n"), [("N/A", 1), ("unsure", 30), ("no idea", 9), ("yse", 1), ("Noo", 8), ("Y", 9)]
)
@pytest.mark.slow
def test_a_skip_word_or_typo_is_no_class(drawn, caplog, value, n):
    data, _, sheet, _ = drawn
    blank, odd = (
        [data, sheet.with_columns(sheet["human_1"].clone().scatter(range(n), cell))]
        for cell in (None, value)
    )
    result = audit(odd)
    assert (task_of(result).labels, task_of(result).fallback) == (("No", "Yes"), "No")
    assert summary(result) == summary(audit(blank))
    note = next(note for note in result.provenance.notes if "not used" in note)
    assert all(part in note for part in (f"'{value}'", "--labels", "--alias"))
    assert set(export(odd)["label"]) == {"No", "Yes"}


@pytest.mark.parametrize(("label", "n_second"), [("Spam", 0), ("Not", 1)])
def test_a_rare_third_class_enters_and_a_near_typo_needs_two_people(drawn, label, n_second):
    data, _, sheet, _ = drawn
    sheet = sheet.with_columns(
        sheet["human_1"].clone().scatter(0, label),
        human_2=pl.when(pl.int_range(pl.len()) < n_second).then(pl.lit(label)),
    )
    assert task_of(audit([data, sheet])).labels == ("No", label, "Yes")


def test_a_collapsed_models_second_class_enters_from_one_cell():
    data, _ = corpus(recall=0, false_flags=0)
    sheet = sample(data, n=100, labels="No,Yes")
    cells = pl.Series(["Yes", "skip", "skip", "Noo", "Noo", *["No"] * 95])
    assert task_of(audit([data, sheet.with_columns(human_1=cells)])).labels == ("No", "Yes")


def test_a_second_person_may_fill_a_copy(drawn):
    _, truth, sheet, _ = drawn
    copy = filled(sheet.filter(times="twice").with_columns(human_1=None), truth, "human_2")
    assert task_of(audit(["labels.csv", "sheet.csv", copy])).agreement.human.n_items == 60
    with pytest.raises(AnnotauditError, match="two labels"):
        audit(["labels.csv", "sheet.csv", sheet.with_columns(human_1=pl.lit("No"))])


def test_a_second_round_adds_new_items(drawn):
    data, truth, first, (_, _, before) = drawn
    sample(["labels.csv", "sheet.csv"], n=600, output="more.csv")
    assert not set(fill("more.csv", truth)["id"]) & set(first["id"])
    sampling, n_reference, after = summary(audit(["labels.csv", "sheet.csv", "more.csv"]))
    assert (sampling, n_reference) == ("design", 900)
    assert after.high - after.low < 0.75 * (before.high - before.low)
    assert covers(after, true_miss_rate(data, truth))


def test_items_checked_outside_the_design_do_not_bias_it(drawn):
    _, truth, sheet, (_, _, expected) = drawn
    known = [item for item, label in truth.items() if label == "Yes" and item not in sheet["id"]]
    found = filled(pl.DataFrame({"id": known[:60]}), truth, "expert")
    result = audit(["labels.csv", "sheet.csv", found])
    assert summary(result)[:2] == ("design", 360)
    assert covers(class_of(task_of(result), "Yes").prevalence, 0.1)
    assert abs(miss_rate(result).value - expected.value) < 0.06


def test_a_sheet_extends_partial_gold_labels():
    data, truth = corpus()
    data = data.join(filled(data.select("id").head(100), truth, "gold"), on="id", how="left")
    sheet = filled(sample(data, n=200, output="sheet.csv"), truth)
    assert summary(audit([data, sheet]))[:2] == ("design", 300)
    assert export([data, sheet], long=True).filter(role="gold", status="answered").height == 300


@pytest.mark.parametrize("form", ["00{}", "={}+1", "1234567890123456{}"])
def test_ids_that_a_spreadsheet_changed_still_join(form):
    data, truth = corpus(n_items=500)
    truth = dict(zip(data["text"], truth.values(), strict=True))
    data = data.with_columns(id=pl.format(form, "id"))
    sample(data, n=100, output="sheet.csv")
    sheet = fill("sheet.csv", truth, by="text")
    as_numbers = sheet["id"].cast(float, strict=False).round_sig_figs(6).cast(str)
    for returned in (sheet, sheet.with_columns(as_numbers)):
        rows = export([data, returned]).filter(source="human")
        assert dict(rows.select("text", "label").rows()) == {t: truth[t] for t in sheet["text"]}


def test_without_ids_a_sheet_joins_even_after_the_data_is_sorted():
    data, truth = corpus()
    truth = dict(zip(data["text"], truth.values(), strict=True))
    data = data.drop("id")
    sheet = filled(sample(data, n=300, output="sheet.csv"), truth, by="text")
    expected = summary(audit([data, sheet]))
    assert expected[:2] == ("design", 300)
    assert summary(audit([data.reverse(), sheet])) == expected


def test_repeated_texts_are_not_merged_when_data_without_ids_is_sorted(caplog):
    data = corpus(n_items=1000)[0].drop("id")
    at = pl.int_range(pl.len())
    many, few = (
        data.with_columns(text=pl.when(at % step == 0).then(pl.lit("thanks")).otherwise("text"))
        for step in (3, 50)
    )
    sheet = sample(many, n=200, text="text").with_columns(human_1=pl.lit("No"))
    assert task_of(audit([many, sheet], text="text")).n_reference == 200
    for changed in (many.reverse(), many.unique("text", maintain_order=True)):
        with pytest.raises(AnnotauditError, match="no ids, several items have the same text"):
            audit([changed, sheet], text="text")
    sheet = sample(few, n=200).with_columns(human_1=pl.lit("No"))
    n_repeated = (sheet["text"] == "thanks").sum()
    assert task_of(audit([few.reverse(), sheet])).n_reference == 200 - n_repeated
    assert f"{n_repeated} more were left out, as several items have their text" in caplog.text


def test_a_row_given_twice_in_one_sheet_is_named_as_such(drawn):
    data, _, sheet, _ = drawn
    again = sheet.filter(human_1="No").head(1).with_columns(human_1=pl.lit("Yes"))
    with pytest.raises(AnnotauditError, match="row twice"):
        audit([data, pl.concat([sheet, again])])


def test_people_can_name_a_label_that_the_model_never_gave():
    data, truth = corpus(recall=0, false_flags=0)
    sheet = sample(data, n=300, labels="No,Yes", output="sheet.csv")
    result = audit([data, filled(sheet, truth)])
    assert task_of(result).labels == ("No", "Yes")
    assert (result.verdict, miss_rate(result).value) == ("fail", 1)


def test_a_sheet_alone_or_for_other_data_is_an_error(drawn):
    with pytest.raises(AnnotauditError, match="Pass the whole dataset too"):
        audit("sheet.csv")
    with pytest.raises(AnnotauditError, match="No labelled row"):
        audit([drawn[0].with_columns(id="x" + pl.col("id")), "sheet.csv"])


@pytest.mark.slow
def test_tasks_that_share_items_share_a_row():
    options = {"llm": ["alpha", "beta", "gamma", "delta"], "columns": "{annotator}_{task}"}
    full = sim.partitioned(0, 6000, checked_share=1, check_shared_only=False).cast(pl.String)
    data = full.drop("human_sarcasm", "human_sentiment")
    sheet = sample(data, n=600, output="sheet.csv", **options)
    for task in ("sarcasm", "sentiment"):
        sheet = filled(sheet, dict(full.select("id", f"human_{task}").rows()), f"human_1_{task}")
    result, whole = audit([data, sheet], **options), audit(full, human="human", **options)
    assert [(t.reference.sampling, t.n_reference) for t in result.tasks] == [("design", 600)] * 2
    assert [task.verdict for task in result.tasks] == ["fail", "pass"]
    where = {"name": "vote", "task": "sarcasm", "label": "হ্যাঁ"}
    assert covers(miss_rate(result, **where), miss_rate(whole, **where).value)


def test_tasks_with_their_own_items_get_a_row_each():
    parts = {name: corpus(seed, 1000) for seed, name in enumerate(["spam", "hate"])}
    data = pl.concat(
        part.with_columns(task=pl.lit(name), text=name + pl.col("text"))
        for name, (part, _) in parts.items()
    )
    sheet = sample(data, n=200, task="task", output="sheet.csv", **LLM)
    labels = [parts[task][1][item] for item, task in sheet.select("id", "task").rows()]
    rows = export([data, sheet.with_columns(human_1=pl.Series(labels))], task="task", **LLM)
    people = rows.filter(source="human").select("item", "task", "label").rows()
    assert len(people) == 200
    assert all(parts[task][1][item] == label for item, task, label in people)


def test_a_long_file_and_a_multi_label_file_take_sheets():
    data, truth = corpus(n_items=1000, n_llms=2)
    long = data.unpivot(index=["id", "text"], variable_name="annotator", value_name="label")
    sheet = filled(sample(long, n=100, output="long.csv"), truth)
    assert summary(audit([long, sheet]))[:2] == ("design", 100)
    tags = np.random.default_rng(0).choice(["a", "b", "a;b"], 1000)
    data, options = data.select("id", llm_0=pl.Series(tags)), {"multi_label": ";", **LLM}
    sheet = sample(data, n=50, output="tags.csv", **options)
    sheet = sheet.with_columns(human_1_a=pl.lit("yes"), human_1_b=pl.lit("no"))
    assert [task.n_reference for task in audit([data, sheet], **options).tasks] == [50, 50]


@pytest.mark.slow
def test_label_studios_export_of_a_sheet_goes_straight_back(drawn):
    _, truth, _, expected = drawn
    sample("labels.csv", n=300, output="tasks.json")
    tasks = json.loads(Path("tasks.json").read_text())
    for number, task in enumerate(tasks, 1):
        value = {"choices": [truth[task["data"]["id"]]]}
        result = [{"from_name": "label", "to_name": "shown_1", "type": "choices", "value": value}]
        task |= {"id": number, "annotations": [{"id": number, "completed_by": 1, "result": result}]}
    Path("project-1.json").write_text(json.dumps(tasks))
    assert summary(audit(["labels.csv", "project-1.json"])) == expected
    rows = [
        task["data"]
        | {
            "annotation_id": at,
            "annotator": 1,
            "lead_time": 2.5,
            "label": truth[task["data"]["id"]],
        }
        for at, task in enumerate(tasks)
    ]
    pl.DataFrame(rows).write_csv("project-1.csv")
    assert summary(audit(["labels.csv", "project-1.csv"])) == expected
