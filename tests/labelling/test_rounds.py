"""Rounds, their looks, and when the page says to stop."""

import json
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from statsmodels.stats.proportion import proportion_confint

from annotaudit import audit, sample
from annotaudit.stats import rules
from annotaudit.stats.intervals import wilson
from benchmarks.calibration import scenarios
from benchmarks.stopping import stopped_runs, until_stopped
from tests import simulation as sim
from tests.labelling.page.serving import Tab, write_corpus
from tests.labelling.people import read

pytestmark = pytest.mark.usefixtures("in_an_empty_folder")
FILES = ["data.csv", "to-label.csv"]
FROZEN = Path(__file__).parents[1] / "frozen/sample-2"


def looks(path="to-label.design.json"):
    return [(one["n_drawn"], one["level"]) for one in json.loads(Path(path).read_text())["looks"]]


@pytest.mark.parametrize("n_looks", [1, 2, 5, 30])
def test_the_looks_never_spend_more_than_one_audit_does(n_looks):
    levels = [rules.look_level(number) for number in range(1, n_looks)]
    assert sum(levels) + rules.look_level(n_looks) < rules.LEVEL
    assert sum(levels) + rules.look_level(n_looks, is_census=True) == pytest.approx(rules.LEVEL)


@pytest.mark.parametrize(("hits", "n"), [(0, 12), (3, 10), (45, 50), (20, 20), (300, 1000)])
@pytest.mark.parametrize("level", [0.01, 0.00125])
def test_an_interval_at_a_looks_level_is_statsmodels(hits, n, level):
    expected = proportion_confint(hits, n, level, "wilson")
    assert rules.at_level(wilson(hits, n), level)[1:] == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize(("recall", "verdict"), [(0.4, "fail"), (0.88, "pass")])
@pytest.mark.slow
def test_audit_gives_the_pages_verdict_at_every_look(recall, verdict):
    truth = write_corpus(recall=recall)
    tab = Tab(n=40)
    while tab.answer(truth) and (screen := tab.ending())["kind"] == "open":
        assert audit(FILES).verdict in ("unverified", "warn")
        assert not {"verdict", "report", "findings"} & set(screen) and tab.screens.report() is None
        n_before = len(tab.items)
        tab.another_round()
        assert len(tab.items) == n_before + screen["nRound"] == 2 * n_before
        assert tab.expected == n_before + screen["nNeeded"]
    result = audit(FILES)
    assert screen["verdict"][0] == result.verdict == verdict
    assert (
        json.loads(Path("to-label-report/result.json").read_text())["tasks"]
        == (result.to_dict()["tasks"])
    )
    assert len(looks()) > 1 and [n for n, _ in looks()] == [40, 80, 160, 320, 640][: len(looks())]
    assert read("to-label.csv")["id"].is_unique().all()
    assert not [note for note in result.provenance.notes if "no saved design" in note]


@pytest.mark.slow
def test_the_same_labels_prove_less_when_people_could_have_stopped_early():
    truth = write_corpus(seed=0, recall=0.5, prevalence=0.3)
    Tab(n=100).answer(truth)
    limit = audit(FILES).tasks[0].annotators[0].classes[1].miss_rate.low - 0.01
    with_looks = audit(FILES, trust_reference=True, max_miss=limit)
    design = json.loads(Path("to-label.design.json").read_text())
    del design["looks"]
    Path("to-label.design.json").write_text(json.dumps(design | {"format": 1}))
    without = audit(FILES, trust_reference=True, max_miss=limit)
    cells = [result.tasks[0].annotators[0].classes[1] for result in (with_looks, without)]
    assert cells[0].miss_rate == cells[1].miss_rate
    assert [cell.miss_verdict for cell in cells] == ["not-enough-data", "flag"]
    assert "rest on 99% intervals" in " ".join(with_looks.tasks[0].reference.caveats)


def test_errors_both_ways_stop_at_a_warning_with_the_command_that_settles_it(run):
    truth = write_corpus(prevalence=0.5, recall=0.4, false_flags=0.6)
    screen = Tab().label_to_the_end(truth)
    assert screen["verdict"][0] == "warn" and len(looks()) <= 2
    (command,) = (text for _, text in screen["commands"] if "--trust-reference" in text)
    assert run(*command.split()[1:], "--fail-on", "fail").exit_code == 1


def test_a_sheet_from_sample_has_no_looks():
    write_corpus()
    sample("data.csv", n=10, output="sheet.csv")
    design = json.loads(Path("sheet.design.json").read_text())
    assert (design["format"], list(design)) == (3, ["format", "id", "seed", "pools"])


@pytest.mark.slow
def test_after_five_looks_the_page_stops_asking_but_people_may_go_on():
    truth = write_corpus(recall=0.68)
    tab = Tab(n=2)
    screen = tab.label_to_the_end(truth)
    assert looks() == [(2, 0.01), (4, 0.01), (8, 0.01), (16, 0.01), (32, 0.005)]
    assert screen["verdict"][0] == "unverified" and screen["nRound"] == 32
    assert tab.screens.report()
    tab.another_round()
    assert looks()[-1] == (64, 0.0025) and tab.screens.report() is None


def test_a_round_that_takes_every_item_spends_what_is_left():
    truth = write_corpus(n_items=30, prevalence=0.3, recall=0.7)
    assert "nRound" not in Tab(n=20).label_to_the_end(truth)
    assert looks() == [(20, 0.01), (30, pytest.approx(0.04))]
    assert "rest on 96% intervals" in " ".join(audit(FILES).tasks[0].reference.caveats)


@pytest.mark.slow
def test_a_further_sheet_counts_on_from_the_earlier_looks():
    truth = write_corpus(recall=0.68)
    Tab(n=2).label_to_the_end(truth)
    later = Tab(FILES, n=10, output="more.csv")
    assert looks("more.design.json") == [(10, 0.0025)]
    assert not set(later.texts) & set(read("to-label.csv")["text"])


def test_a_round_is_added_once_whatever_tabs_and_kills_do():
    truth = write_corpus()
    tab = Tab(n=10)
    tab.answer(truth)
    stale, before = Tab(), Path("to-label.csv").read_bytes()
    tab.another_round()
    stale.another_round()
    assert stale.texts == tab.texts and len(tab.texts) == 20
    # As if killed between writing the design and writing the sheet.
    Path("to-label.csv").write_bytes(before)
    resumed = Tab()
    resumed.another_round()
    assert set(resumed.texts) == set(tab.texts) and len(looks()) == 2


def test_a_sheet_that_was_moved_away_keeps_its_design():
    truth = write_corpus()
    tab = Tab(n=10)
    tab.answer(truth)
    tab.another_round()
    tab.answer(truth)
    before = audit(FILES).tasks
    Path("to-label.csv").rename("first.csv")
    Tab(n=10)
    assert audit(["data.csv", "first.csv"]).tasks == before


def test_without_its_design_a_sheet_ends_with_the_reason():
    truth = write_corpus()
    tab = Tab(n=10)
    Path("to-label.design.json").unlink()
    assert "was not found, so the sheet cannot grow" in tab.label_to_the_end(truth)["remark"]


def test_the_order_of_items_says_nothing_of_the_models_labels():
    truth = write_corpus(recall=0.7, prevalence=0.3)
    tab = Tab(n=400)
    tab.answer(truth)
    tab.another_round()
    rows = read("to-label.csv").with_row_index().join(read("data.csv"), on="id")
    is_yes = pl.col("llm_0") == "Yes"
    for sign in (pl.col("index") % 400, pl.col("times") == "twice", pl.col("index") >= 400):
        assert abs(rows.select(pl.corr(is_yes.cast(float), sign.cast(float))).item()) < 0.1


def test_a_stored_sheet_with_looks_opens_whole():
    (task,) = audit([FROZEN / "labels.csv", FROZEN / "sheet.csv"]).tasks
    assert (task.reference.sampling, task.n_reference, task.reference.n_humans) == ("design", 7, 2)
    caveats = " ".join(task.reference.caveats)
    assert "rest on 99% intervals" in caveats and "People settled 1 item" in caveats


@pytest.mark.parametrize("recall", [0.5, 0.8])
@pytest.mark.slow
def test_the_simulation_stops_where_the_page_does(recall):
    corpus = scenarios.one_model(np.random.default_rng(1), 0, share=0.15, model=(recall, 0.01))
    sim.frame(corpus.llms).write_csv("data.csv")
    tab = Tab()
    screen = tab.label_to_the_end(
        {str(at): one for at, one in enumerate(sim.column(*corpus.raters))}
    )
    assert until_stopped(corpus, 0, as_gold=False) == (screen["verdict"][0], len(tab.items))
    assert len(tab.items) > 100


@pytest.mark.parametrize(("miss", "wrong"), [(0.3, "fail"), (0.4, "pass")])
@pytest.mark.slow
def test_stopping_at_the_limits_is_seldom_wrong(miss, wrong):
    scenario = partial(scenarios.one_model, share=0.2, model=(1 - miss, 0.02))
    assert stopped_runs("limit", scenario, 20)[0][wrong] <= 0.05
