"""Prose that polars cuts down to its last words must read as the whole of it does."""

import csv
from unittest import mock

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from annotaudit.reading.answers import AnswerParser
from annotaudit.reading.answers.endings import with_only_endings
from annotaudit.reading.answers.extraction import Extraction
from tests.reading.tables import INPUTS, read
from tests.reading.test_answers import CASES

LABEL_SETS = [["Yes", "No"], ["-1", "0", "1"], ["toxic", "not toxic", "error"], ["A", "B", "tie"]]
HEADS = [
    *("It is calm.", "I can't help with that.", "Answer: no", "If so, e.g.", "Output format:"),
    *(
        "Error: 429.",
        "ValueError",
        "ｅｒｒｏｒ:",
        "Err\u200bor:",
        "Error –5.",
        "Step - 1",
        "A > B.",
    ),
    *("Text: next", "Step 2: think", "Case 2:", "Is this one of them?", "Q\u00a01:", "Case ২:"),
    *('{"label": "no"}', "<think>", "[[A]]", "\\boxed{B}", "assistantfinal", "｛'a': 1｝"),
    *('He said "', "It’s “fine” — très.", "মন্তব্যটি ভালো।", "Not", "but no", "Label", "yes", "1"),
]
GAPS = [" ", "\n", "\n\n", ". ", "\r\n", "", "? ", ":\n"]
MARKS = ["Final answer: ", "**Label:** ", "ANSWER:\n", "The final verdict is ", "### Result**: **"]
STOPS = ["", "", ".", "**", "\n", "?", '"', ", but no", " or no"]


def both_ways(replies, labels, task=""):
    parser = AnswerParser(labels, task=task)
    with mock.patch("annotaudit.reading.answers.endings.is_varied"):
        cut = with_only_endings(pl.Series(replies), Extraction(task), parser)
    changed = [pair for pair in zip(replies, cut, strict=True) if pair[0] != pair[1]]
    assert [one for one, short in changed if parser.parse(one) != parser.parse(short)] == []
    return len(changed)


@given(
    st.randoms(use_true_random=True), st.sampled_from(LABEL_SETS), st.sampled_from(["", "toxic"])
)
def test_polars_and_the_parser_give_the_same_label(rng, labels, task):
    def reply():
        head = "".join(rng.choice(HEADS) + rng.choice(GAPS) for _ in range(rng.randint(0, 3)))
        return head + rng.choice(MARKS) + rng.choice([*labels, "maybe"]) + rng.choice(STOPS)

    assert both_ways([reply() for _ in range(300)], labels, task)


def test_hard_replies_read_the_same_alone_and_as_reasons():
    by_labels = {}
    for labels, reply, _ in CASES:
        by_labels.setdefault(labels, []).append(reply)
    for name in ("blind.csv", "traps.csv"):
        with (INPUTS / "answers" / name).open(encoding="utf-8", newline="") as file:
            for row in csv.DictReader(file):
                by_labels.setdefault(row["labels"], []).append(row["answer"])
    n_cut = 0
    for names, replies in by_labels.items():
        labels = names.split("|")
        endings = ["", f"\nAnswer: {labels[0]}", f" Final answer: {labels[-1]}."]
        n_cut += both_ways([one + ending for one in replies for ending in endings], labels)
    assert n_cut > 500


def test_an_earlier_answer_is_no_pair_with_the_last_wherever_its_line_is_cut():
    replies = [f"Answer: No. {'x' * n}. Final answer: Yes" for n in range(370, 400)]
    assert set(map(AnswerParser(["Yes", "No"]).parse, replies)) == {0}


@pytest.mark.parametrize(
    "options",
    [{}, {"missing": ["class_1"]}, {"alias": ["Item 0 is so.\nFinal answer: class_0=class_5"]}],
)
def test_a_column_of_prose_is_read_as_by_the_parser_alone(options):
    labels = [f"class_{n % 12}" for n in range(3000)]
    endings = [f"Final answer: {one}" if n % 5 < 3 else "Hm" for n, one in enumerate(labels)]
    replies = [f"Item {n} is so.\n{ending}" for n, ending in enumerate(endings)]
    data = pl.DataFrame({"gpt": replies, "gold": labels})
    quick = read(data, llm="gpt", gold="gold", **options).tasks[0].annotators[0]
    with mock.patch("annotaudit.reading.answers.endings.is_varied", return_value=False):
        slow = read(data, llm="gpt", gold="gold", **options).tasks[0].annotators[0]
    assert quick.codes.tolist() == slow.codes.tolist() and (quick.codes >= 0).sum() > 1500
    assert quick.raw.to_list() == replies
