import math

import numpy as np
import polars as pl
import pytest

from annotaudit.reading.scores.attaching import attach
from annotaudit.schema.provenance import ModelRun
from annotaudit.store import ScoreTable
from tests.reading.tables import answers, read, refusal

ONE = "id,gpt,gold\n01,yes,yes\n02,no,yes\n03,no,no\n"
TWO = "id,llm_tiny_t5,gpt,gold\n01,yes,no,yes\n02,no,no,yes\n03,no,no,no\n"
SCORES = "id,score_No,score_Yes\n02,-2,-1\n01,-0.5,-3\n"


def test_a_score_file_goes_to_the_only_llm_by_id(write):
    dataset = read(write("a.csv", ONE), scores=write("s.csv", SCORES + "99,-1,-1\n02,-2,-1\n"))
    scores = dataset.tasks[0].scores[0]
    assert (scores.annotator, scores.has_stored_labels) == ("gpt", True)
    assert (scores.rows.tolist(), scores.values.tolist()) == ([0, 1], [[-0.5, -3], [-2, -1]])
    entry = dataset.ledger[1]
    assert (entry.n_matched, entry.n_unmatched, entry.n_duplicated) == (2, 1, 1)


def test_whose_scores_among_several_llms(write):
    data, file = write("a.csv", TWO), write("s.csv", SCORES)
    assert read(data, scores=f"gpt={file}").tasks[0].scores[0].annotator == "gpt"
    dataset = read(data, scores=file)
    new = dataset.tasks[0].annotators[2]
    assert (new.name, new.votes, dataset.tasks[0].scores[0].has_stored_labels) == (
        "s",
        False,
        False,
    )
    assert (answers(dataset)["01", "s"], answers(dataset)["02", "s"]) == ("no", "yes")
    frame = pl.DataFrame({"item": ["01"], "score_no": [-1.0], "score_yes": [-2.0]})
    rerun = ScoreTable("the scores", "model", frame, (ModelRun(model="org/tiny-t5"),))
    scores = attach(read(data), rerun).tasks[0].scores[0]
    assert (scores.annotator, scores.run.annotator) == ("llm_tiny_t5", "llm_tiny_t5")
    assert "not an LLM" in refusal(data, scores=f"gold={file}")


def test_probabilities_in_the_data_with_zeros_and_blanks_censored(write):
    text = "id;gold;prob_no;prob_yes\n1;no;0,75;0,25\n2;yes;0;1\n3;yes;;0,4\n4;no;;\n"
    task = read(write("a.csv", text)).tasks[0]
    scores = task.scores[0]
    assert scores.values[0] == pytest.approx([math.log(0.75), math.log(0.25)])
    assert np.isfinite(scores.values).all()
    assert scores.censored.tolist() == [[False, False], [True, False], [True, False]]
    assert task.annotators[0].dense(4).tolist() == [0, 1, 1, -1]


def test_columns_that_only_look_like_scores_are_left_alone(write):
    text = "id,gpt,gold,score_length,score_spam\n1,a,a,12,3\n"
    assert read(write("a.csv", text)).tasks[0].scores == ()


def test_scores_alone_give_the_labels(write):
    task = read(
        write("a.csv", "id,text,site\n01,x,web\n02,y,web\n"), scores=write("s.csv", SCORES)
    ).tasks[0]
    assert (task.labels, task.annotators[0].codes.tolist()) == (("No", "Yes"), [0, 1])


def test_scores_find_their_task(write):
    data = write(
        "a.csv", "id,gpt_spam,gold_spam,gpt_irony,gold_irony\n01,no,yes,no,yes\n02,no,no,no,no\n"
    )
    assert "fit the tasks 'irony', 'spam'" in refusal(data, scores=write("s.csv", SCORES))
    by_name = read(data, scores=write("spam.csv", SCORES))
    by_column = read(data, scores=write("s.csv", "item,task,score_no,score_yes\n01,spam,-1,-2\n"))
    for dataset in (by_name, by_column):
        assert [len(task.scores) for task in dataset.tasks] == [0, 1]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("id,score_no,score_maybe\n01,-1,-2\n", "no score for 'yes'"),
        (SCORES.replace("0", "x", 2), "no id in common"),
        (SCORES + "02,-9,-1\n", "duplicate id '02'"),
        (SCORES.replace("-2", "low"), "not a number"),
        (SCORES.replace("score", "prob"), "between 0 and 1"),
        ("id,label\n01,no\n", "no score_<label>"),
    ],
)
def test_a_bad_score_file_gets_its_cause(write, content, cause):
    assert cause in refusal(write("a.csv", ONE), scores=write("s.csv", content))
