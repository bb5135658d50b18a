"""The review sheet of likely misses."""

import numpy as np
import polars as pl
import pytest

from annotaudit import audit, export, sample
from tests.labelling.people import corpus, filled, read

pytestmark = pytest.mark.usefixtures("in_an_empty_folder")

OPTIONS = {"train_on": "llm_0", "likely_misses": True}


@pytest.mark.slow
def test_dissent_finds_misses_and_their_labels_reach_the_export_alone():
    data, truth = corpus(n_llms=4)
    sheet = filled(sample(data, n=200, train_on="llm_0", output="sheet.csv"), truth)
    review = filled(sample([data, sheet], n=100, **OPTIONS), truth, "repair")
    assert not set(review["id"]) & set(sheet["id"])
    assert set(data.join(review, on="id")["llm_0"]) == {"No"}
    assert (review["repair"] == "Yes").mean() > 0.7

    alone = audit([data, sheet])
    for returned, options in [
        (review, {}),
        (review.rename({"repair": "human_1"}), {"human": "human_1"}),
    ]:
        assert audit([data, sheet, returned], **options).tasks == alone.tasks
    assert audit([data, review]).verdict == "unverified"
    assert audit(data.join(review.drop("text"), on="id", how="left")).verdict == "unverified"
    people = export([data, sheet, review], train_on="llm_0").filter(source="human")
    assert dict(people.select("item", "label").rows()) == {
        item: truth[item] for item in [*sheet["id"], *review["id"]]
    }
    assert not set(sample([data, sheet, review], n=100, **OPTIONS)["id"]) & set(review["id"])


def test_two_models_disputes_are_offered_though_their_vote_ties():
    data, truth = corpus(n_llms=2)
    disputed = data.filter(pl.col("llm_0") != pl.col("llm_1"))
    for part in (data, disputed.filter(llm_0="Yes")):
        review = sample(part, n=50, likely_misses=True)
        assert review.height == 50 and set(review["id"]) <= set(disputed["id"])
        rows = export([part, filled(review, truth, "repair")]).filter(source="human")
        assert dict(rows.select("item", "label").rows()) == {i: truth[i] for i in review["id"]}


def test_a_task_with_no_row_in_the_sheet_is_named(caplog):
    data = corpus(n_items=500, n_llms=2)[0]
    tasks = {
        "split": data,
        "agreed": data.with_columns(llm_1="llm_0"),
        "flagged": data.with_columns(llm_0=pl.lit("Yes"), llm_1=pl.lit("Yes")),
    }
    data = pl.concat(part.with_columns(task=pl.lit(name)) for name, part in tasks.items())
    sheet = sample(data, n=20, task="task", llm="llm_*", labels="No,Yes", likely_misses=True)
    assert set(sheet["task"]) == {"split"}
    assert "task 'agreed': it has no scores, and no LLM disputes" in caplog.text
    assert "task 'flagged': no unchecked item has its fallback" in caplog.text


def test_checked_items_teach_which_model_to_believe():
    data, truth = corpus(n_llms=2)
    noise = np.random.default_rng(1).choice(["Yes", "No"], data.height, p=[0.05, 0.95])
    data = data.with_columns(llm_2=noise)
    sheet = filled(sample(data, n=600, train_on="llm_0", output="sheet.csv"), truth)
    chosen = data.join(sample([data, sheet], n=40, **OPTIONS), on="id")
    assert set(chosen["llm_0"]) == {"No"} and set(chosen["llm_1"]) == {"Yes"}


def test_scores_give_the_order():
    margins = np.random.default_rng(0).normal(-2, 1, 300)
    yes = 1 / (1 + np.exp(-margins))
    data = pl.DataFrame(
        {
            "id": range(300),
            "gpt": np.where(yes > 0.5, "Yes", "No"),
            "prob_Yes": yes,
            "prob_No": 1 - yes,
        }
    )
    expected = data.filter(gpt="No").sort("prob_Yes", descending=True)["id"].head(20)
    assert sample(data, n=20, likely_misses=True)["id"].to_list() == expected.cast(str).to_list()


@pytest.mark.parametrize("name", ["sst2", "sst2_4shot"])
def test_gpt2s_scores_find_twice_the_misses_of_a_random_tenth(corpora, name):
    data = read(corpora / "gpt2_scores" / f"{name}.csv")
    fallback = data["llm_gpt2"].mode()[0]
    # Half of the fallback labels are misses, which leaves no room for twice as many.
    rare = data.filter(pl.col("gold") != fallback).sample(150, seed=0)
    data = pl.concat([data.filter(gold=fallback), rare])
    missed = dict(data.filter(llm_gpt2=fallback).select("id", pl.col("gold") != fallback).rows())
    sheet = sample(data.drop("gold"), n=len(missed) // 10, fallback=fallback, likely_misses=True)
    assert np.mean([missed[item] for item in sheet["id"]]) >= 2 * np.mean([*missed.values()])
