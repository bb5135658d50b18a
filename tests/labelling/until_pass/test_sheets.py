import json
import shlex
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import annotaudit
from annotaudit import AnnotauditError
from tests import simulation as sim
from tests.labelling.people import fill, read
from tests.labelling.until_pass.rounds import (
    TARGET,
    errors,
    one_round,
    until_pass,
    write_corpus,
    write_rare_class,
)


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def is_check(sheet):
    pools = json.loads(sheet.with_suffix(".design.json").read_text())["pools"]
    return any("fixed" in pool for pool in pools)


def up_to_the_check(truth):
    inputs = ["data.csv"]
    while len(inputs) == 1 or not is_check(inputs[-1]):
        assert one_round(inputs, truth, **TARGET).height
    return inputs


@pytest.mark.slow
def test_the_pasted_commands_lead_from_no_labels_to_the_dataset_that_was_judged(run):
    truth, sheets = write_corpus(), []
    command = ["sample", "data.csv", "--llm", "llm_*", "--until-pass", "--min-accuracy", "0.9"]
    while command[0] == "sample":
        before = {*Path().glob("to-label*.csv")}
        said = run(*command).stderr
        for sheet in {*Path().glob("to-label*.csv")} - before:
            assert run(*command).stderr == said
            sheets.append(fill(sheet, truth))
        command = shlex.split(said.splitlines()[-1])[1:]
    assert "The final dataset passes" in said
    assert 3 <= len(sheets) <= 10
    asked = pl.concat(sheets)["id"]
    assert asked.is_unique().all()
    assert len(asked) < 0.7 * len(truth)
    assert len({tuple(sheet.columns) for sheet in sheets}) == 1

    run(*command)
    rows = read("train.csv")
    inputs = ["data.csv", *sorted(map(str, Path().glob("to-label*.csv")))]
    result = annotaudit.audit(inputs, output="report")
    task = result.tasks[0]
    assert (result.verdict, task.train_on, result.min_accuracy) == ("pass", "final", 0.9)
    assert annotaudit.export(inputs)["label"].equals(rows["label"])
    final = next(one for one in task.annotators if one.name == "final")
    assert 0.9 <= final.accuracy.low <= 1 - errors(rows, truth)[0] <= final.accuracy.high
    assert {one.label: one.n_labelled for one in final.classes} == dict(
        rows["label"].value_counts().rows()
    )
    sources = dict(rows["source"].value_counts().rows())
    counted = task.final.n_people, task.final.n_repair, task.final.n_model
    assert counted == (len(asked), sources.get("corrected", 0), sources["vote"])
    assert not rows["needs_review"].is_in(["true"]).any()
    assert (
        "With 95% confidence, and relative to these people's labels, accuracy is at least 90% and "
        f"each class has under 40% of its rows missed. The final dataset has 1,500 labels: "
        f"{len(asked) / 1500:.0%} from people"
    ) in Path("report/card.md").read_text()
    assert annotaudit.audit(inputs, train_on="vote").verdict != "pass"


@pytest.mark.slow
def test_a_rare_class_is_found_by_its_scores():
    truth, inputs = write_rare_class(), ["data.csv"]
    options = {"llm": "llm_0", "scores": "scores.csv", "labels": "No,Yes"}
    sheets = until_pass(inputs, truth, **options)
    assert sum(map(len, sheets)) < 0.45 * len(truth)
    assert errors(annotaudit.export(inputs, **options), truth)[1] < 0.4


@pytest.mark.slow
def test_a_label_with_a_limit_of_its_own_is_held_to_it():
    truth, inputs = write_corpus(), ["data.csv"]
    until_pass(inputs, truth, llm="llm_*", max_miss=["0.5", "Yes=0.06"])
    assert errors(annotaudit.export(inputs), truth)[1] < 0.08
    card = annotaudit.audit(inputs, output="report") and Path("report/card.md").read_text()
    assert "*No* has under 60% of its rows missed and *Yes* has under 8% of its rows" in card


def test_a_good_model_passes_on_a_plain_sample():
    rng = np.random.default_rng(0)
    is_yes = rng.random(8000) < 0.3
    sim.frame(sim.raters(rng, is_yes, 0.95, 0.01, n=1)).write_csv("data.csv")
    truth, inputs = dict(zip(map(str, range(8000)), sim.column(is_yes), strict=True)), ["data.csv"]
    assert [len(sheet) for sheet in until_pass(inputs, truth, llm="llm_0")] == [100]
    assert annotaudit.audit(inputs).tasks[0].final.n_repair == 0


@pytest.mark.slow
def test_a_check_that_is_half_done_or_skipped_gives_no_pass():
    truth = write_corpus()
    inputs = up_to_the_check(truth)
    check, labels = read(inputs[-1]), annotaudit.export(inputs[:-1])
    n_before = len(inputs)
    until_pass(inputs, truth, **TARGET)
    assert annotaudit.audit(inputs).verdict == "pass"

    # People pass over just the items that are wrong.
    is_wrong = pl.col("human_1") != pl.col("id").replace_strict(labels["item"], labels["label"])
    for is_blank in (is_wrong, pl.int_range(pl.len()) >= check.height // 2):
        check.with_columns(human_1=pl.when(~is_blank).then("human_1")).write_csv(
            inputs[n_before - 1]
        )
        assert annotaudit.audit(inputs).verdict == "unverified"
        again = one_round([*inputs], truth, **TARGET)
        assert {*again["id"]} == {*check.filter(is_blank)["id"]}
        assert annotaudit.audit([*inputs, f"round-{len(inputs)}.csv"]).verdict == "pass"
        Path(f"round-{len(inputs)}.csv").unlink()


@pytest.mark.slow
def test_items_that_are_always_skipped_count_as_errors():
    truth, inputs = write_corpus(), ["data.csv"]
    answered = {item: label for item, label in truth.items() if int(item) % 40}
    until_pass(inputs, answered, **TARGET)
    rows = annotaudit.export(inputs)
    at_worst = {item: answered.get(item, "neither") for item in truth}
    assert errors(rows, at_worst)[0] <= 0.1


def test_too_many_skips_end_the_rounds_with_the_reason():
    truth, inputs = write_corpus(), ["data.csv"]
    answered = {item: label for item, label in truth.items() if int(item) % 3}
    with pytest.raises(AnnotauditError, match="so many items that the dataset cannot pass"):
        until_pass(inputs, answered, **TARGET)
    assert len(inputs) <= 4
    assert annotaudit.audit(inputs).tasks[0].n_labels_to_pass.value is None


@pytest.mark.slow
def test_unlabellable_rows_leave_the_dataset():
    truth, inputs = write_corpus(), ["data.csv"]
    said = {item: label if int(item) % 5 else "unlabellable" for item, label in truth.items()}
    until_pass(inputs, said, **TARGET)
    rows = annotaudit.export(inputs)
    assert errors(rows.filter(pl.col("item").cast(int) % 5 > 0), truth)[0] <= 0.1
    n_known = (rows["review_reason"] == "unlabellable").sum()
    task = annotaudit.audit(inputs, output="report").tasks[0]
    assert n_known + task.final.n_unlabellable == pytest.approx(300, abs=70)
    assert "among the rows that can be labelled" in Path("report/card.md").read_text()


@pytest.mark.parametrize("n_added", [5, 1500])
@pytest.mark.slow
def test_added_rows_are_cleared_by_new_rounds_alone(n_added):
    truth, inputs = write_corpus(), ["data.csv"]
    until_pass(inputs, truth, **TARGET)
    before = annotaudit.export(inputs)
    truth |= write_corpus(1, n_added, first_id=1500, noise=3)
    assert annotaudit.export(inputs)["label"][:1500].equals(before["label"])
    if n_added > 5:
        result = annotaudit.audit(inputs)
        assert result.verdict == "unverified"
        assert ("uncovered-items", None) in [(one.id, one.annotator) for one in result.findings]
        assert result.tasks[0].final.n_uncovered == n_added
    until_pass(inputs, truth, **TARGET)
    assert errors(annotaudit.export(inputs), truth)[0] <= 0.1


@pytest.mark.slow
def test_a_new_prompt_or_a_lost_file_takes_the_pass_away():
    truth = write_corpus()
    inputs = up_to_the_check(truth)
    check = inputs[-1]
    until_pass(inputs, truth, **TARGET)
    assert annotaudit.audit([one for one in inputs if one != inputs[2]]).verdict != "pass"

    data = read("data.csv")
    data.with_columns(pl.col("^llm_.*$").shuffle(0)).write_csv("data.csv")
    task = annotaudit.audit(inputs).tasks[0]
    assert task.verdict != "pass"
    assert not task.final.is_fresh

    data.reverse().write_csv("data.csv")
    assert annotaudit.audit(inputs).verdict == "pass"
    check.with_suffix(".design.json").unlink()
    assert not annotaudit.audit(inputs).tasks[0].final.is_fresh


def test_a_damaged_check_is_named():
    path = up_to_the_check(write_corpus())[-1].with_suffix(".design.json")
    design = json.loads(path.read_text())
    design["pools"][0]["fixed"]["labels"] = design["pools"][0]["fixed"]["labels"][:40]
    path.write_text(json.dumps(design))
    with pytest.raises(AnnotauditError, match=f"{path} is damaged"):
        annotaudit.audit(["data.csv", *Path().glob("round-*.csv")])


@pytest.mark.slow
def test_labels_that_were_picked_by_hand_clear_nothing():
    truth, inputs = write_corpus(), ["data.csv"]
    data = read("data.csv").with_columns(gold=pl.col("id").replace_strict(truth))
    is_easy = (pl.col("llm_0") == pl.col("llm_1")) & (pl.col("llm_1") == pl.col("gold"))
    data.with_columns(gold=pl.when(is_easy & (is_easy.cum_sum() <= 200)).then("gold")).write_csv(
        "data.csv"
    )
    assert until_pass(inputs, truth, gold="gold", **TARGET)
    assert errors(annotaudit.export(inputs, gold="gold", **TARGET), truth)[0] <= 0.1


@pytest.mark.parametrize("shape", ["wide", "long"])
@pytest.mark.slow
def test_several_tasks_go_on_until_each_passes(shape):
    truths = {task: write_corpus(seed, 600, name=f"{task}.csv") for seed, task in enumerate("ab")}
    parts = [read(f"{task}.csv").with_columns(task=pl.lit(task)) for task in "ab"]
    pl.concat([parts[0], parts[1][: 600 if shape == "wide" else 500]]).write_csv("data.csv")
    inputs, options = ["data.csv"], {"task": "task", **TARGET}
    for at in range(11):
        sheet = annotaudit.sample(inputs, until_pass=True, output=f"{at}.csv", **options)
        if not sheet.height:
            break
        own = {task: pl.col("id").replace_strict(truth) for task, truth in truths.items()}
        answers = {f"human_1_{task}": labels for task, labels in own.items()}
        if shape == "long":
            answers = {"human_1": pl.when(task="a").then(own["a"]).otherwise(own["b"])}
        sheet.with_columns(**answers).write_csv(f"{at}.csv")
        inputs.append(f"{at}.csv")
    assert annotaudit.audit(inputs, task="task").verdict == "pass"
    rows = annotaudit.export(inputs, task="task")
    assert all(errors(rows.filter(task=task), truths[task])[0] <= 0.1 for task in "ab")


@pytest.mark.parametrize("n", [3, 40, 120])
def test_a_small_dataset_is_labelled_in_full_if_need_be(n):
    truth, inputs = write_corpus(n=n), ["data.csv"]
    until_pass(inputs, truth, labels="No,Yes", **TARGET)
    assert errors(annotaudit.export(inputs, labels="No,Yes"), truth)[0] <= 0.1


@pytest.mark.slow
def test_reviews_that_were_merged_into_the_data_are_no_reference():
    inputs = up_to_the_check(write_corpus())
    sheets = pl.concat(read(one) for one in inputs[1:])
    read("data.csv").join(sheets, on="id", how="left").write_csv("merged.csv")
    task = annotaudit.audit("merged.csv", llm="llm_*", human="human_1").tasks[0]
    assert task.n_reference == sheets["sheet"].str.starts_with("sample").sum()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"output": None}, "needs an output"),
        ({"n": 100}, "Drop -n"),
        ({"train_on": "llm_0"}, "Drop --train-on"),
        ({"skipped": True}, "Choose one"),
    ],
)
def test_flags_that_do_not_fit_are_refused(options, message):
    write_corpus()
    with pytest.raises(AnnotauditError, match=message):
        annotaudit.sample("data.csv", until_pass=True, **{"output": "a.csv", **options})


def test_a_blank_sheet_is_not_drawn_again():
    write_corpus()
    annotaudit.sample("data.csv", until_pass=True, output="a.csv")
    with pytest.raises(AnnotauditError, match=r"a\.csv is this round's sheet, and still blank"):
        annotaudit.sample(["data.csv", "a.csv"], until_pass=True, output="b.csv")


@pytest.mark.parametrize("n_copied", [900, 1500])
def test_a_copied_reference_is_not_taken_as_right(n_copied):
    write_corpus()
    is_copied = pl.int_range(pl.len()).shuffle(0) < n_copied
    read("data.csv").with_columns(gold=pl.when(is_copied).then("llm_0")).write_csv("data.csv")
    options = {"gold": "gold", **TARGET}
    assert annotaudit.audit("data.csv", train_on="final", **options).verdict != "pass"
    with pytest.raises(AnnotauditError, match="circular-reference"):
        one_round(["data.csv"], {}, **options)


@pytest.mark.parametrize("is_a_check", [True, False])
@pytest.mark.slow
def test_rows_may_be_removed_but_not_for_being_wrong(is_a_check):
    truth, inputs = write_corpus(), ["data.csv"]
    inputs = up_to_the_check(truth) if is_a_check else one_round(inputs, truth).height and inputs
    data, asked = read("data.csv"), pl.concat(map(read, inputs[1:]))["id"]
    data.filter(pl.col("id").cast(int) % 7 > 0).write_csv("data.csv")
    assert annotaudit.audit(inputs).tasks[0].n_items < 1300
    is_wrong = pl.col("id").is_in(asked.implode()) & (
        pl.col("llm_0") != pl.col("id").replace_strict(truth)
    )
    data.filter(~is_wrong).write_csv("data.csv")
    with pytest.raises(AnnotauditError, match="far more than of the other rows"):
        annotaudit.audit(inputs)


@pytest.mark.slow
def test_labels_that_were_tuned_on_clear_nothing_in_the_rounds_either():
    truth = write_corpus()
    is_checked = pl.int_range(pl.len()).shuffle(0) < 300
    gold = pl.when(is_checked).then(pl.col("id").replace_strict(truth))
    data, options = read("data.csv").select("id", "llm_0", gold=gold), {"gold": "gold", **TARGET}
    for version in (data, data.with_columns(llm_0=pl.coalesce("gold", "llm_0"))):
        version.write_csv("data.csv")
        result = annotaudit.audit("data.csv", output="annotaudit-report", **options)
    assert result.findings[0].id == "tuned-on-reference"
    assert result.tasks[0].n_labels_to_pass.value is None
    inputs = ["data.csv"]
    until_pass(inputs, truth, **options)
    assert errors(annotaudit.export(inputs, **options), truth)[0] <= 0.1


@pytest.mark.slow
def test_a_class_that_nobody_finds_is_named_as_the_cost(caplog):
    truth = write_corpus(n=300)
    with caplog.at_level("INFO", "annotaudit"):
        until_pass(["data.csv"], truth, labels="No,Yes,Maybe", llm="llm_*")
    assert "Nobody has found 'Maybe' yet" in caplog.text
    for path in Path().glob("round-*"):
        path.unlink()
    sheets = until_pass(
        ["data.csv"], truth, labels="No,Yes,Maybe", llm="llm_*", max_miss="Maybe=0.99"
    )
    assert sum(map(len, sheets)) < 250


def test_ties_with_every_other_row_reviewed_leave_no_forecast():
    truth = write_corpus(n=100)
    sheet = annotaudit.sample("data.csv", n=60, double=1, output="a.csv")
    first = pl.col("id").replace_strict(truth)
    second = pl.when(pl.int_range(60) < 12).then(first.replace({"No": "Yes", "Yes": "No"}))
    sheet.with_columns(human_1=first, human_2=second.otherwise(first)).write_csv("a.csv")
    annotaudit.sample(["data.csv", "a.csv"], n=40, likely_errors=True, output="b.csv")
    fill("b.csv", truth, "repair")
    task = annotaudit.audit(["data.csv", "a.csv", "b.csv"], min_accuracy=0.9).tasks[0]
    assert task.n_labels_to_pass.value is None
