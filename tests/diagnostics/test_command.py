"""`diagnose` as a user meets it: cost, budget, stored scores, options and odd data."""

import json
import re
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import annotaudit
from annotaudit import AnnotauditError
from annotaudit.diagnostics.running.session import FILE_NAME, open_saved
from annotaudit.study.model import EXPERIMENTS
from tests.diagnostics import planted
from tests.diagnostics.lookup import actions, diagnosis, row, value
from tests.diagnostics.planted import ESCAPE, PROMPT, reviews

RERUN = {"gold": "gold", "model": "planted", "prompt": "prompt.txt"}
COMMAND = ("diagnose", "data.csv", "--gold", "gold", "--model", "planted", "--prompt", "prompt.txt")


def verdicts(task):
    return {each.name: each.verdict for each in task.diagnoses}


@pytest.mark.slow
def test_the_command_prints_its_cost_then_the_remedy_and_charts_each_experiment(bench, run):
    reviews(group_size=3).write_csv("data.csv")
    bench.plant(planted.distracted, hidden=planted.knows)
    done = run(*COMMAND, "--group", "group", "-o", "out")
    assert done.exit_code == 0
    assert done.stderr.index("Cost with") < done.stderr.index("To score")
    assert ESCAPE in " ".join(done.stdout.split())
    (task,) = json.loads(Path("out/result.json").read_text())["tasks"]
    assert [each["name"] for each in task["diagnoses"]] == list(EXPERIMENTS)
    assert all(each["verdict"] != "skipped" and each["rows"] for each in task["diagnoses"])
    page = re.sub(r"</?bdi>", "", Path("out/report.html").read_text())
    assert all(f"{name.capitalize()} of distracted" in page for name in EXPERIMENTS)
    assert Path("out/suggested_prompt.txt").read_text() == PROMPT.replace(f" {ESCAPE}", "") + "\n"


def test_following_the_remedy_gives_labels_that_pass(bench):
    def needs_letters(seen):
        return planted.healthy(seen) if "A" in seen.words else planted.constant(seen)

    (remedy,) = bench(needs_letters, only="wording", output="out").remedies
    assert bench.result.verdict == "fail"
    assert "--label-word Positive=A" in remedy.message
    options = RERUN | {"prompt": "out/suggested_prompt.txt", "label_word": remedy.label_words}
    assert annotaudit.audit(reviews(), **options).verdict == "pass"


def test_a_run_on_the_suggested_prompt_does_not_write_over_it(bench):
    Path("out").mkdir()
    Path("out/suggested_prompt.txt").write_text(PROMPT)
    bench.plant(planted.distracted)
    options = RERUN | {"prompt": "out/suggested_prompt.txt", "only": "wording", "output": "out"}
    (remedy,) = annotaudit.diagnose(reviews(), **options).tasks[0].remedies
    assert Path("out/suggested_prompt.txt").read_text() == PROMPT
    assert (
        ESCAPE not in Path(re.search(r"is in (\S+),", remedy.message).expand(r"out/\1")).read_text()
    )


@pytest.mark.slow
def test_a_dry_run_scores_and_writes_nothing_and_its_cost_is_a_close_bound(bench, notes):
    assert bench(planted.steered, dry_run=True, output="out", hidden=planted.knows) is None
    assert not bench.seen
    assert not Path("out").exists()
    cost = int(re.search(r"Cost with .*? ([\d,]+) prompts", notes())[1].replace(",", ""))
    bench(planted.steered, hidden=planted.knows)
    assert cost - 300 <= len(bench.seen) <= cost
    assert len({(each.prompt, each.words) for each in bench.seen}) == len(bench.seen)


def test_no_experiment_uses_more_items_than_the_budget(bench):
    data = reviews(n=600, group_size=3)
    task = bench(planted.steered, data, group="group", limit=60, hidden=planted.knows)
    assert "skipped" not in verdicts(task).values()
    assert max(each.n_items for each in task.diagnoses) == 60
    assert len(bench.seen) < 20 * 60


@pytest.mark.slow
def test_a_second_run_scores_nothing_and_gives_the_same_result(bench, notes):
    first = bench(planted.steered, output="out", hidden=planted.knows)
    assert bench(planted.steered, output="out", hidden=planted.knows) == first
    assert not bench.seen
    assert "Cost: nothing to score" in notes()
    assert bench(planted.steered, hidden=planted.knows).diagnoses == first.diagnoses


@pytest.mark.parametrize("earlier", ["audit", "score", "diagnose"])
def test_the_scores_of_an_earlier_command_are_reused(bench, earlier):
    bench.plant(planted.steered)
    options = {"output": "out"}
    if earlier == "score":
        annotaudit.score(reviews(), output="mine.parquet", **RERUN)
        options["scores"] = "mine.parquet"
    else:
        more = {"only": "order"} if earlier == "diagnose" else {}
        getattr(annotaudit, earlier)(reviews(), output="out", **RERUN, **more)
    bench(planted.steered, only="anchors", **options)
    assert len(bench.seen) == 8 * 60
    assert all(each.shown for each in bench.seen)


@pytest.mark.slow
def test_another_prompt_or_model_reuses_nothing(bench):
    bench(planted.steered, only="readout", output="out")
    assert verdicts(bench(planted.healthy, only="readout", output="out"))["separation"] == "healthy"
    bench(planted.healthy, only="readout", output="out", prompt=f"Hello there. {PROMPT}")
    assert len(bench.seen) == 300


@pytest.mark.slow
def test_an_interrupted_run_resumes(bench):
    whole = bench(planted.steered, only="wording", output="whole")
    n_prompts, calls = len(bench.seen), iter(range(700))

    def steered(seen):
        if next(calls, None) is None:
            raise KeyboardInterrupt
        return planted.steered(seen)

    with pytest.raises(KeyboardInterrupt):
        bench(steered, only="wording", output="out")
    n_done = len(bench.seen)
    assert bench(planted.steered, only="wording", output="out") == whole
    assert len(bench.seen) == n_prompts - n_done < n_prompts - 600


@pytest.mark.slow
@pytest.mark.parametrize("columns", [("id", "text", "gold", "group"), ("text", "gold", "group")])
def test_the_order_of_the_rows_changes_nothing(bench, columns):
    data = reviews(group_size=2).select(columns)
    tasks = [
        bench(planted.steered, each, group="group", hidden=planted.knows)
        for each in (data, data.sample(fraction=1, shuffle=True, seed=1))
    ]
    assert tasks[0].diagnoses == tasks[1].diagnoses
    assert tasks[0].remedies == tasks[1].remedies


def test_stored_scores_alone_run_what_they_can_and_the_rest_is_skipped(bench):
    def readouts(seen):
        return np.array([planted.biased(seen), planted.healthy(seen), planted.constant(seen)])

    data = reviews(group_size=3)
    bench.plant(readouts)
    annotaudit.score(data, output="scores.csv", **RERUN)
    (task,) = annotaudit.diagnose(data, gold="gold", group="group", scores="scores.csv").tasks
    assert verdicts(task) == {
        "separation": "input-dependent-but-collapsed",
        "pairs": "follows-the-edit",
        "readout": "recovered",
        **dict.fromkeys(("wording", "order", "anchors", "probe"), "skipped"),
    }
    assert "--model" in diagnosis(task, "wording").message
    assert value(diagnosis(task, "readout"), "Mean per token", "macro_f1") > 0.95
    assert actions(task) == ["apply-offsets"]


def test_with_no_scores_at_all_every_experiment_is_skipped():
    (task,) = annotaudit.diagnose(reviews().with_columns(gpt="gold"), llm="gpt", gold="gold").tasks
    assert verdicts(task) == dict.fromkeys(EXPERIMENTS, "skipped")
    assert not task.remedies


def test_without_a_reference_it_shows_what_moves_the_labels_and_recommends_no_edit(bench):
    data = reviews().drop("gold")
    task = bench(planted.steered, data, gold=None, labels=planted.LABELS, hidden=planted.knows)
    assert verdicts(task)["wording"] == "not-enough-data"
    assert f'without "{ESCAPE}"' in diagnosis(task, "wording").message
    assert verdicts(task)["order"] == "stable"
    assert "Demonstrations were not varied" in diagnosis(task, "order").message
    assert all(
        "--gold" in diagnosis(task, name).message for name in ("anchors", "readout", "probe")
    )
    assert actions(task) == ["label-more"]


@pytest.mark.parametrize("n", [1, 2, 9, 25])
def test_a_handful_of_items_gives_no_verdict_and_no_remedy(bench, n):
    data = reviews(n=n, group_size=2)
    task = bench(planted.steered, data, group="group", labels=planted.LABELS, hidden=planted.knows)
    assert set(verdicts(task).values()) <= {"skipped", "not-enough-data", "no-evidence"}
    assert actions(task) == ["label-more"]


@pytest.mark.slow
def test_many_labels_skip_demonstrations_and_keep_the_rest(bench):
    labels = ["Negative", "Neutral", *(f"Topic{k}" for k in range(28))]
    data = reviews(n=600, shares=np.full(30, 1 / 30), labels=labels)
    prompt = f"Choose one of {{{{ labels }}}}. {ESCAPE}\n{{{{ text }}}}"

    def sharp(seen):
        return seen.towards(seen.truth, 6) + 20 * (ESCAPE in seen.prompt) * (np.arange(30) == 1)

    task = bench(sharp, data, prompt=prompt, labels=labels, limit=600)
    assert "30 labels" in diagnosis(task, "anchors").message
    assert (verdicts(task)["wording"], verdicts(task)["order"]) == ("prompt-sensitive", "stable")


@pytest.mark.slow
def test_a_reference_drawn_by_the_stored_label_is_weighted_to_the_dataset(bench):
    data = reviews(n=6000, shares=(0.1, 0.8, 0.1))
    is_kept = pl.Series(np.random.default_rng(0).random(6000) < 0.2)
    data = data.with_columns(planted=pl.when(is_kept).then("gold").otherwise(pl.lit("Neutral")))
    is_checked = pl.int_range(pl.len()).shuffle(0).over("planted") < 100
    data = data.with_columns(gold=pl.when(is_checked).then("gold"))
    task = bench(planted.distracted, data, llm="planted", only=["wording", "readout"])
    fixed = row(diagnosis(task, "wording"), f'Held out: Without "{ESCAPE}"')
    assert fixed.shares["Neutral"] == pytest.approx(0.8, abs=0.12)
    assert actions(task)[0].startswith("edit-prompt")
    assert "about the rerun and not about those" in task.remedies[0].message


def test_a_sentence_of_the_system_prompt_is_found_too(bench):
    prompt, system = PROMPT.replace(f" {ESCAPE}", ""), f"You are careful. {ESCAPE}"
    (remedy,) = bench(planted.distracted, prompt=prompt, system=system, only="wording").remedies
    assert remedy.system == "You are careful."
    assert f'Remove "{ESCAPE}" from the system prompt' in remedy.message
    assert "--system 'You are careful.'" in remedy.message


def test_a_long_instruction_has_its_likeliest_sentences_tested_and_says_so(bench):
    prompt = " ".join(f"This is rule number {n} of many." for n in range(30)) + f" {PROMPT}"
    task = bench(planted.distracted, prompt=prompt, only="wording", limit=120)
    assert ESCAPE in task.remedies[0].message
    assert "21 more sentences" in diagnosis(task, "wording").message


@pytest.mark.slow
def test_the_users_own_prompts_and_words_are_tried(bench):
    def picky(seen):
        is_fixed = "Be bold" in seen.prompt or "Good, Bad or Neutral" in seen.prompt
        return planted.healthy(seen) if is_fixed else planted.constant(seen)

    Path("bold.txt").write_bytes("Be bold.\r\n{{ text }}\r\n".encode("utf-8-sig"))
    (remedy,) = bench(picky, only="wording", try_prompt="bold.txt").remedies
    assert remedy.prompt == "Be bold.\n{{ text }}"
    (remedy,) = bench(picky, only="wording", try_words="positive=Good, Negative=Bad").remedies
    assert remedy.label_words == {"Negative": "Bad", "Neutral": "Neutral", "Positive": "Good"}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (("--only", "wordng"), "Did you mean 'wording'?"),
        (("--try-prompt", "gone.txt"), "gone.txt does not exist"),
        (("--try-prompt", "bad.txt"), "bad.txt uses {{ txet }}"),
        (("--try-words", "Positiv=Good"), "Did you mean 'Positive'?"),
        (("--try-words", "Positive=Neutral"), "the same word"),
        (("--prior", "a=0.5,b=0.5"), "--prior names 'a'"),
    ],
)
def test_a_wrong_option_is_refused_before_anything_is_scored(bench, run, options, message):
    reviews().write_csv("data.csv")
    Path("bad.txt").write_text("{{ txet }}")
    bench.plant(planted.healthy)
    done = run(*COMMAND, *options)
    assert (done.exit_code, bench.seen) == (2, [])
    assert message in done.stderr


def test_a_model_needs_a_prompt_even_for_a_dry_run(bench):
    with pytest.raises(AnnotauditError, match="--model needs --prompt"):
        annotaudit.diagnose(reviews(), gold="gold", model="planted", dry_run=True)


def test_demonstrations_that_do_not_fit_are_left_out(bench):
    task = bench(planted.follows_demonstrations, context_limit=150, only=["anchors", "order"])
    assert diagnosis(task, "anchors").rows[-1].name == "Inverted, k = 4"
    assert "do not fit" in diagnosis(task, "anchors").message
    assert max(len(each.prompt.split()) for each in bench.seen) <= 150
    task = bench(planted.healthy, context_limit=60, only="anchors")
    assert (verdicts(task)["anchors"], len(bench.seen)) == ("skipped", 300)


@pytest.mark.slow
def test_each_task_gets_its_own_diagnoses_and_prompt(bench):
    def by_task(seen):
        return planted.distracted(seen) if "food" in seen.prompt else planted.healthy(seen)

    data = pl.concat(
        reviews(s).with_columns(task=pl.lit(t)) for s, t in enumerate(("food", "noise"))
    )
    bench(by_task, data, task="task", prompt="{{ task }}\n" + PROMPT, only="wording", output="out")
    assert [actions(task) for task in bench.result.tasks] == [["edit-prompt"], ["keep"]]
    assert [path.name for path in Path("out").glob("sugg*")] == ["suggested_prompt-food.txt"]


def test_saved_scores_that_are_newer_are_refused_and_damaged_ones_redone(bench, notes):
    first = bench(planted.steered, only="order", output="out")
    with closing(sqlite3.connect(f"out/{FILE_NAME}")) as file:
        file.execute("PRAGMA user_version = 2")
    with pytest.raises(AnnotauditError, match="newer annotaudit"):
        bench(planted.steered, only="order", output="out")
    Path("out", FILE_NAME).write_text("not a database, but long enough to have a header " * 9)
    assert bench(planted.steered, only="order", output="out") == first
    assert "is damaged" in notes()


def test_two_runs_do_not_share_a_folder(bench):
    with open_saved(Path("out")), pytest.raises(AnnotauditError, match="Another run"):
        bench(planted.steered, output="out")


@pytest.mark.parametrize(
    ("n_unchecked", "limit", "ways"),
    [(0, None, set()), (0, 12, {"--limit"}), (5, None, {"people label"})],
)
def test_it_advises_only_the_ways_to_more_items_that_are_left(bench, n_unchecked, limit, ways):
    data = reviews(n=25)
    data = data.with_columns(data["gold"].scatter(range(0, 5 * n_unchecked, 5), None))
    task = bench(planted.steered, data, labels=planted.LABELS, hidden=planted.knows, limit=limit)
    said = " ".join(one.message for one in (*task.diagnoses, *task.remedies))
    assert {way for way in ("--limit", "people label") if way in said} == ways
