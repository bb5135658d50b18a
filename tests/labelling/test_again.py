"""Sheets of items that people have met before: skipped ones, and a second look."""

from pathlib import Path

import polars as pl
import pytest

from annotaudit import AnnotauditError, audit, sample
from benchmarks.second_look import verdicts
from tests.labelling.people import corpus, fill, filled, read

pytestmark = pytest.mark.usefixtures("in_an_empty_folder")
FILES = ["data.csv", "to-label.csv"]


@pytest.mark.slow
def test_skipped_items_come_back_blind_until_none_is_left(run):
    data, truth = corpus()
    data.write_csv("data.csv")
    sheet = filled(sample("data.csv", n=60, output="to-label.csv"), truth)
    # The last ten rows are not reached yet.
    answers = (
        sheet["human_1"]
        .scatter([3, 4, *range(50, 60)], None)
        .scatter([5, 6], ["?", "unlabellable"])
    )
    sheet.with_columns(answers).write_csv("to-label.csv")
    assert run("sample", *FILES, "--skipped").exit_code == 0
    again = read("skipped.csv")
    assert again.columns == ["id", "text", "human_1", "sheet"] and not again["human_1"].count()
    assert set(again["id"]) == set(sheet["id"][3:6]) and not Path("skipped.design.json").exists()
    filled(again, truth | {again["id"][0]: None}).write_csv("skipped.csv")
    assert run("sample", *FILES, "skipped.csv", "--skipped").exit_code == 0
    assert fill("skipped-2.csv", truth)["id"].to_list() == [again["id"][0]]
    inputs = [*FILES, "skipped.csv", "skipped-2.csv"]
    (task,) = audit(inputs).tasks
    assert (task.n_reference, task.reference.n_humans) == (49, 1)
    with pytest.raises(AnnotauditError, match="No item was skipped"):
        sample(inputs, skipped=True)


def test_a_second_look_takes_disputed_and_agreed_items_at_one_rate():
    kinds = {("Yes", "Yes"): 300, ("No", "Yes"): 200, ("Yes", "No"): 100, ("No", "No"): 2000}
    rows = [(*kind, None) for kind, n in kinds.items() for _ in range(n)]
    rows += [("Yes", "No", "Yes")] * 100 + [("Yes", None, None)] * 100
    data = pl.DataFrame(rows, ["gpt", "human_a", "human_b"], orient="row", infer_schema_length=None)
    data = data.with_row_index("id").cast(pl.String)
    sheets = [sample(data, second_look=True, fallback="No", seed=seed) for seed in range(10)]
    assert all(one.columns == ["id", "human_1", "sheet"] and one.height == 150 for one in sheets)
    chosen = pl.concat(sheets).join(data, on="id", maintain_order="left")
    assert not chosen["human_b"].count() and not chosen["human_a"].null_count()
    for (model, person), n in kinds.items():
        expected = 380 if model == person == "No" else 1120 * n / 600
        assert chosen.filter(gpt=model, human_a=person).height == pytest.approx(expected, rel=0.15)
    assert set(chosen.head(20)["human_a"]) == set(chosen.tail(20)["human_a"]) == {"Yes", "No"}
    assert sample(data, second_look=True, n=40).height == 40


@pytest.mark.parametrize("are_shared", [True, False])
def test_several_tasks_share_a_second_look(are_shared):
    rows = [
        (f"{task * (not are_shared)}{at}", task, label, label if at % 3 else None)
        for task in ("tone", "spam")
        for at, label in enumerate(["No", "Yes"] * 15)
    ]
    data = pl.DataFrame(rows, ["id", "task", "gpt", "human"], orient="row")
    sheet = sample(data, task="task", second_look=True)
    assert sheet.height == (20 if are_shared else 40)
    sheet = sheet.with_columns(pl.col("^human_1.*$").fill_null("No"))
    tasks = audit([data, sheet], task="task").tasks
    assert [task.agreement.human.n_items for task in tasks] == [20, 20]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "with -n"),
        ({"second_look": True}, "No item has exactly one"),
        ({"skipped": True}, "pass their sheet after the data"),
        ({"skipped": True, "second_look": True}, "Choose one"),
        ({"skipped": True, "likely_errors": True}, "Choose one"),
        ({"second_look": True, "double": 0.5}, "for one person"),
    ],
)
def test_bad_requests_are_named(options, message):
    with pytest.raises(AnnotauditError, match=message):
        sample(corpus()[0], **options)


def test_a_frozen_second_look_is_one_more_raters():
    names = ("sample-1/labels.csv", "sample-1/sheet.csv", "again-1/second-look.csv")
    (task,) = audit([Path(__file__).parents[1] / "frozen" / name for name in names]).tasks
    assert (task.reference.sampling, task.reference.n_ties) == ("design", 1)
    assert task.agreement.human.n_items == 4


@pytest.mark.slow
def test_a_second_look_clears_a_perfect_model_of_a_persons_slips():
    before, after = zip(*(verdicts(seed, 0) for seed in range(10)), strict=True)
    assert before.count("fail") >= 7 and after.count("fail") <= 1


@pytest.mark.slow
def test_a_second_look_does_not_flatter_a_model_that_misses_half():
    assert "pass" not in [verdicts(seed, 0.5)[1] for seed in range(10)]
