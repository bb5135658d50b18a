"""A figure says which class it is about, is the same everywhere, and asks for what can be had."""

import re
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from annotaudit import audit, compare
from annotaudit.api.demo import demo
from annotaudit.report.terminal import Screen, terminal
from tests import simulation as sim
from tests.lookup import annotator_of, task_of
from tests.report.reading import Html

pytestmark = pytest.mark.usefixtures("in_an_empty_folder")
ROLES = {"llm": "llm_*", "gold": "gold", "output": "out"}


def shown():
    return Html(Path("out/report.html").read_text(encoding="utf-8")).text


def everything(result):
    files = (Path("out", name) for name in ("card.md", "methods.md", "tables.tex", "result.json"))
    texts = [str(result), shown(), *(one.read_text(encoding="utf-8") for one in files)]
    return " ".join(" ".join(texts).split())


@pytest.mark.parametrize("fallback", ["No", "Yes"])
def test_the_rankings_rates_are_about_its_worst_class(fallback):
    truth = np.arange(400) < 200
    said = truth ^ np.isin(np.arange(400), [*range(50), *range(200, 214)])
    result = compare(sim.frame([said, ~truth], gold=truth), fallback=fallback, **ROLES)
    best = task_of(result).ranking.candidates[0]
    assert (best.worst_label, best.worst_false_flag_rate.value) == ("Yes", 0.07)
    assert re.search(r"1\. llm_0 [^Y]* Yes 25% \(\d+ to \d+%\) 7% \(", shown())
    said = terminal(result._stored, Screen(200), focus="ranking")
    assert re.search(r"The worst miss is of 'Yes' at ranks? 1", said)


def test_answers_with_no_label_are_counted_alike_on_the_terminal_and_the_page(caplog):
    answers = ["Yes", "No"] * 20 + ["I'm sorry, but I cannot help with that."] * 9 + ["Hm"] * 2
    audit(pl.DataFrame({"llm_0": answers, "gold": ["Yes", "No"] * 25 + ["No"]}), **ROLES)
    assert "from 11 of 51 answers of 'llm_0' (9 refusal, 2 unparsed)" in caplog.text
    assert "llm_0 40 9 refusal, 2 unparsed" in shown()


@pytest.mark.slow
def test_labels_before_offsets_have_the_figures_of_the_audit():
    result = demo(output="out")
    for task in result.tasks:
        for recovery in task.recoveries:
            own = annotator_of(result, recovery.annotator, task.name)
            assert recovery.native.macro_f1 == own.macro_f1
            for one, cell in zip(recovery.native.classes, own.classes, strict=True):
                assert (one.miss_rate, one.precision) == (cell.miss_rate, cell.precision)
    said = everything(result)
    assert "85 of 85" in said and not re.search("(96|100)%? to 100%", said)


@pytest.mark.parametrize("n_unchecked", [0, 7, 130])
def test_no_output_asks_for_more_labels_than_there_are_items_left(n_unchecked):
    rng, size = np.random.default_rng(3), 120 + n_unchecked
    truth = rng.random(size) < 0.4
    said = truth & (np.cumsum(truth) % 3 > 0)
    frame = sim.frame([said], gold=truth, checked=sim.random_subset(rng, size, 120))
    result = audit(frame, **ROLES)
    assert task_of(result).n_more_labels == (n_unchecked or None)
    asked = re.findall(r"([\d,]+) more (?:label|like)|-n (\d+)", everything(result))
    sizes = [int("".join(one).replace(",", "")) for one in asked]
    assert max(sizes, default=0) <= n_unchecked


def test_a_first_sample_is_no_larger_than_the_dataset():
    result = audit(sim.frame([np.arange(40) % 2]), llm="llm_*", output="out")
    assert "sample -n 40" in shown() and "-n 300" not in everything(result)


def test_where_every_item_is_checked_no_finding_asks_for_a_sample(corpora):
    result = audit(corpora / "mtbench/labels.csv", output="out")
    assert "only more data can settle it" in shown()
    assert not re.search("more label|label more", everything(result))
