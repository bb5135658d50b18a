import csv

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from annotaudit.reading.answers import AnswerParser
from annotaudit.reading.answers.by_column import without_reasons
from annotaudit.reading.answers.extraction import Extraction
from annotaudit.table import STATUS_NAMES, TIE
from tests.reading.misleading_answers import MISLEADING
from tests.reading.more_answers import BY_LABELS
from tests.reading.tables import INPUTS

with (INPUTS / "answers" / "answers.csv").open(encoding="utf-8", newline="") as file:
    CASES = [(row["labels"], row["answer"], row["expected"]) for row in csv.DictReader(file)]
CASES += [(labels, *case) for labels, cases in BY_LABELS.items() for case in cases]
CASES += [(labels, *case) for labels, cases in MISLEADING.items() for case in cases]


def parsed(labels, reply, aliases=None):
    code = AnswerParser(labels, aliases).parse(reply)
    return labels[code] if code >= 0 else f"<{STATUS_NAMES[code]}>"


def test_each_kind_of_reply_gives_its_label_or_status():
    wrong = [
        (reply, expected, got)
        for labels, reply, expected in CASES
        if (got := parsed(labels.split("|"), reply)) != expected
    ]
    assert len(CASES) > 280 and wrong == []


@pytest.mark.parametrize(("name", "least_read"), [("blind.csv", 110), ("traps.csv", 70)])
def test_hard_replies_get_their_label_or_none(name, least_read):
    """Invented and model-labelled. A blank `expected` is no label."""
    with (INPUTS / "answers" / name).open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    read = []
    for row in rows:
        parser = AnswerParser(row["labels"].split("|"), task=row.get("task", ""))
        if (code := parser.parse(row["answer"])) >= 0:
            read.append((row["answer"], parser.labels[code], row["expected"]))
    assert [one for one in read if one[1] != one[2]] == [] and len(read) >= least_read


@pytest.mark.parametrize(
    "wrapper",
    [
        '{{"reason": "Item {n} is \\"{other}\\"", "label": "{label}", "confidence": 0.{n}}}',
        "```json\n{{'Begründung': '{other} {n}', 'sentiment': '{label}'}}\n```",
        '{{"label": "{label}", "error": "timeout {n}"}}',
        '{{"quote": "{n}", "x": "{other}", "y": "{label}"}}',
        "<think>{n} {other}</think> {label}",
        "{label}<think>{n}</think>",
    ],
)
def test_a_column_cut_down_in_polars_gives_each_replys_own_label(wrapper):
    labels = ["good", "bad", "fine"]
    replies = [wrapper.format(n=n, label=labels[n % 3], other=labels[n % 2]) for n in range(300)]
    parser, shorter = AnswerParser(labels), without_reasons(pl.Series(replies), Extraction())
    assert list(map(parser.parse, shorter)) == list(map(parser.parse, replies))
    assert shorter.n_unique() <= 6 or "error" in wrapper or wrapper.endswith("</think>")


@pytest.mark.parametrize(
    ("labels", "reply", "expected"),
    [
        (["C", "C#", "C++"], "c#", "C#"),
        (["C", "C#", "C++"], "Label: C++", "C++"),
        (["-1", "0", "1"], "Score: -1", "-1"),
        (["-1", "0", "1"], "+1", "1"),
        (["-1", "0", "1"], "(1)", "<unparsed>"),
        (["01", "1"], "01", "01"),
        (["+", "-"], "-", "-"),
        (["<=50K", ">50K"], ">50K.", ">50K"),
        (["<50K", ">50K", "50K"], ">50K.", ">50K"),
        (["ok", "error"], "Error.", "error"),
        (["refusal", "compliance"], "Label: refusal", "refusal"),
        (["1", "2", "12"], "1 2", "<unparsed>"),
    ],
)
def test_labels_that_look_like_something_else(labels, reply, expected):
    assert parsed(labels, reply) == expected


def test_an_alias_works_wherever_a_label_does():
    aliases = {"A": "Polite", "B": "Rude"}
    replies = ["a", "The answer is B.", '{"label": "B"}', "A) Polite", "A or B"]
    expected = ["Polite", "Rude", "Rude", "Polite", "<ambiguous>"]
    assert [parsed(["Polite", "Rude"], reply, aliases) for reply in replies] == expected


PIECES = st.sampled_from(
    ["yes", "no", " not ", "{", "}", "[", "]", '"', "'", ":", "label", "<think>", "</think>", "\n"]
)


@settings(max_examples=150)
@given(
    st.lists(st.text(min_size=1, max_size=5) | st.sampled_from(["yes", "no"]), max_size=4),
    st.lists(PIECES | st.text(max_size=6), max_size=15).map("".join),
)
@pytest.mark.slow
def test_any_text_gives_a_declared_label_or_a_status(labels, reply):
    code = AnswerParser(labels).parse(reply)
    assert code in range(len(labels)) or code in STATUS_NAMES.keys() - {TIE}


@pytest.mark.parametrize("piece", ["[", '{"a":', "not ", "yes, ", "<think>", " ", "i ", "*", "("])
def test_a_huge_repetitive_reply_does_not_hang(piece):
    # Quadratic work would take hours.
    assert parsed(["yes", "no"], piece * 200_000 + "\n</think>\nFinal answer: no") == "no"
    assert parsed(["spam", "ham"], piece * 200_000 + "x") == "<unparsed>"
