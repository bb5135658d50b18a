"""What the outputs say of repair, and when they recommend it."""

import shlex
from pathlib import Path

import numpy as np
import pytest

from annotaudit import export, load_result
from annotaudit.phrases import joined
from tests import simulation as sim
from tests.report.reading import Html, rendered

AUDIT = ("audit", "d.csv", "--llm", "llm_*", "--gold", "gold", "-o", "out")


def write(size=3000, n_llms=3):
    """Each model misses half of the class, so several can be repaired and one cannot."""
    rng = np.random.default_rng(1)
    truth = rng.random(size) < 0.2
    llms = sim.raters(rng, truth, 0.5, 0.005, n=n_llms)
    sim.frame(llms, gold=truth, checked=sim.random_subset(rng, size, 300)).write_csv("d.csv")


def follow(run, done):
    words = shlex.split(done.stdout.splitlines()[-1])[1:]
    return words, run(*words)


def text_of(folder, name):
    content = Path(folder, name).read_text(encoding="utf-8")
    return (Html if name.endswith("html") else rendered)(content).text


def test_a_repair_that_helps_is_exported_and_its_card_agrees(run):
    write()
    words, third = follow(run, run(*AUDIT))
    assert words[0] == "export" and "--train-on repaired" in " ".join(words)
    assert "riskiest rows should find" in text_of("out", "report.html")
    assert third.exit_code == run(*AUDIT, "--train-on", "repaired").exit_code == 0
    (stated,) = (line for line in third.stderr.splitlines() if line.startswith("Expected acc"))
    card = text_of("out", "card.md")
    assert "the 2,700 rows that nobody checked" in stated and stated in card
    assert "The verdict is about the repair" in card


def test_the_rows_that_a_repair_changes_are_those_that_the_export_changes(run):
    write()
    run(*AUDIT, "--train-on", "repaired")
    rows = export("d.csv", "out/study.toml").filter(source="corrected")
    kinds = rows.group_by("original_label", "label").len().sort("len", descending=True).rows()
    moves = joined([f"{n:,} from {old or 'no label'} to {new}" for old, new, n in kinds])
    said = f"The repair changes {rows.height} of the 2,700 rows that nobody checked: {moves}."
    assert rows.height > 100
    assert all(said in text_of("out", name) for name in ("report.html", "card.md", "methods.md"))
    assert said.partition(":")[0] in Path("out/tables.tex").read_text(encoding="utf-8")


def test_a_repair_that_was_tried_in_vain_is_not_suggested(run):
    write(n_llms=1)
    done = run(*AUDIT)
    assert not load_result("out").tasks[0].repair.is_recommended
    assert "is not shown to help" in " ".join(done.stdout.split())
    assert "--train-on repaired" not in done.stdout + text_of("out", "report.html")


def test_a_repair_too_slow_to_try_is_offered(run):
    write(size=31_000)
    done = run(*AUDIT)
    assert load_result("out").tasks[0].repair is None
    assert "--train-on repaired" in done.stdout.splitlines()[-1]


@pytest.mark.parametrize(
    ("name", "words"), [("any-flag", "the any-flag rule"), ("dawid-skene", "Dawid-Skene")]
)
def test_a_combination_is_not_called_the_vote(run, name, words):
    write()
    done = run(*AUDIT, "--train-on", name)
    card = text_of("out", "card.md")
    assert f"The audit judges the labels of {words}" in card
    assert f"{words} missed" in done.stdout and "the vote missed" not in done.stdout + card


def test_the_expected_accuracy_beside_a_repair_says_that_it_is_without_it(run):
    write()
    run(*AUDIT)
    assert "That is without the repair." in text_of("out", "methods.md")
    run(*AUDIT, "--train-on", "repaired")
    assert "without the repair" not in text_of("out", "methods.md")
