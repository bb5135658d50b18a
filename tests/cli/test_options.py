"""Each command takes the options that it uses."""

import re

import pytest

from annotaudit import sample
from annotaudit.cli.options import SHARED
from tests.labelling.people import corpus


def flags_of(help):
    return set(re.findall(r"(?<![\w-])--[a-z][a-z-]*", help))


@pytest.mark.parametrize(
    "words",
    [
        "sample --price nobody=3",
        "label --epsilon 0.2",
        "export --price a=1",
        "sample --dtype float16",
    ],
)
def test_a_flag_that_would_be_ignored_is_refused(run, words):
    verb, flag, value = words.split()
    outcome = run(verb, "data.csv", flag, value)
    assert outcome.exit_code == 2 and f"{verb} takes no {flag}" in outcome.output


@pytest.mark.parametrize("verb", ["audit", "compare", "label", "sample", "export"])
def test_the_verb_can_be_swapped(run, verb):
    help = run(verb, "--help").output
    shared = {"--" + name.replace("examples", "no-examples").replace("_", "-") for name in SHARED}
    assert shared <= flags_of(help)
    assert len(re.findall(r"^[A-Z][a-z ]+:$", help, re.MULTILINE)) >= 5
    assert verb not in ("label", "sample") or len(flags_of(help)) <= 55


def test_python_takes_every_study_key():
    assert sample(corpus()[0], n=5, price={"llm_0": 3}, epsilon=0.2).height == 5
