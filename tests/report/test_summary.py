"""The first screen's sentences and next step, on real audits of simulated data."""

import shutil
import subprocess

import numpy as np
import polars as pl
import pytest

import annotaudit
from annotaudit.report import class_lines, summary
from annotaudit.report.commands import Step
from annotaudit.report.next_step import next_step
from annotaudit.report.task_view import task_views
from annotaudit.report.text import plain, unmarked
from annotaudit.schema.provenance import Place
from tests import simulation
from tests.report.reading import Html, rendered
from tests.report.results import changed, stored
from tests.report.shapes import MARKUP


def view_of(data, **options):
    options = {"llm": "llm_*", "gold": "gold" if "gold" in data else None} | options
    return task_views(annotaudit.audit(data, **options)._stored)[0]


def sentences(view):
    return [unmarked(f"{line.sentence} {line.detail}".strip()) for line in class_lines.lines(view)]


def exact(*n_missed):
    """100 Yes and 300 No, all checked; each model misses so many of the Yes."""
    truth = np.arange(400) < 100
    return simulation.frame([truth & (np.arange(400) >= n) for n in n_missed], gold=truth)


def test_a_collapse_is_stated_with_its_count_and_does_not_bless_the_fallback():
    missed, fallback = sentences(view_of(exact(75)))
    assert missed.startswith(
        "Do not train on Yes yet: llm_0 missed 75 of 100, a miss rate of 75% (66 to 82%)."
    )
    assert fallback == (
        "Use No with care: llm_0 gives it to 94% of items and the reference to 75%, so it hides "
        "other classes' misses, and its precision is 80% (76 to 84%)."
    )


def test_a_rate_over_the_limit_but_not_surely_so_is_said_plainly():
    truth = np.arange(4000) < 100
    view = view_of(
        simulation.frame([truth & (np.arange(4000) >= 34) | (np.arange(4000) >= 3970)], gold=truth)
    )
    assert view.task.verdict == "unverified"
    assert unmarked(summary.reason(view)) == (
        "On Yes, llm_0 missed 34 of 100, a miss rate of 34% (25 to 44%). That is over the "
        "accepted 30%, but not surely so."
    )


def test_a_label_that_is_mostly_wrong_is_judged_by_its_precision():
    truth = np.arange(2000) < 40
    view = view_of(simulation.frame([np.arange(2000) < 200], gold=truth))
    assert "On Yes, of the items that llm_0 gave it, only 20% (15 to 26%) truly" in unmarked(
        summary.reason(view)
    )


def test_a_constant_answer_is_the_reason():
    said = "llm_0 answered No to all 400 items, so it misses all of Yes."
    assert unmarked(summary.reason(view_of(exact(100)))) == said


def test_tied_votes_are_counted_on_the_first_screen():
    assert "The vote gave no label to 40 items, where the LLMs were tied." in sentences(
        view_of(exact(0, 40))
    )


def test_the_first_screen_says_whose_labels_are_judged():
    assert "about the vote: each item's" in summary.scope([view_of(exact(2, 2, 2))])
    assert "about llm_1." in unmarked(summary.scope([view_of(exact(2, 2), train_on="llm_1")]))
    assert "about" not in summary.scope([view_of(exact(2))])


def test_a_reweighted_rate_is_not_passed_off_as_the_count():
    rng = np.random.default_rng(0)
    truth = rng.random(20_000) < 0.2
    said = simulation.raters(rng, truth, 0.3, 0.01, n=1)
    checked = simulation.subset_by_label(rng, said[0], 600)
    view = view_of(simulation.frame(said, gold=truth, checked=checked))
    assert "a weighted miss rate of" in sentences(view)[0] and "likely hidden" in sentences(view)[0]
    assert "do not look like a random sample" in summary.basis(view)


def test_without_a_reference_nothing_is_called_usable():
    view = view_of(simulation.panel(0, 0.3, 0.9, 0.05, 0.3, n_checked=0))
    assert {line.verdict for line in class_lines.lines(view)} == {"unverified"}
    assert next_step(view).words[0] == "label"


@pytest.mark.parametrize(
    ("n_missed", "train_on", "words"),
    [
        ((2,), "llm_0", ("export", "-o", "train.csv")),
        ((75,), "llm_0", ("export", "-o", "train.csv")),
        ((75, 2), "llm_0", ("audit", "--train-on", "llm_1")),
    ],
)
def test_the_next_step_follows_from_the_verdict(n_missed, train_on, words):
    assert next_step(view_of(exact(*n_missed), train_on=train_on)).words == words


@pytest.mark.skipif(not shutil.which("bash"), reason="needs bash")
def test_a_command_survives_the_shell():
    words = ("--train-on", "a'b $x", "--system", "it's\ntwo\\lines \x1b[2J \u202e ব")
    command = Step("", ("export", *words)).command(Place(files=["-my file.csv"], folder="o"))
    script = f"annotaudit() {{ printf '%s\\0' \"$@\"; }}; {command}"
    received = subprocess.check_output(["bash", "-c", script]).decode().split("\0")[:-1]
    assert command.isprintable()
    assert received == ["export", "./-my file.csv", "--study", "o/study.toml", *words]


def test_a_command_says_what_it_leaves_to_fill_in():
    unknown, known = Place(files=[], folder=None), Place(files=["labels.csv"], folder="o")
    hint = next_step(view_of(exact(75))).hint(unknown)
    assert all(part in hint for part in ("DATA is", "STUDY is", "audit with --model and --prompt"))
    assert next_step(view_of(exact(2))).hint(known) == ""


@pytest.mark.parametrize(
    ("columns", "roles"),
    [
        ({"a": ["x"]}, {"llm": "a"}),
        ({"a": ["x"] * 9, "b": ["x"] * 9}, {"llm": ["a", "b"]}),
        ({"a": ["x"] * 4, "b": ["x"] * 4}, {"llm": "a", "gold": "b"}),
        ({"a": list("xyxy"), "b": list("xyyx")}, {"human": ["a", "b"]}),
        ({"a": ["x", "y", None, None], "b": [None, None, "x", "y"]}, {"llm": "a", "gold": "b"}),
        ({"a": ["x", "y", None, None], "b": [None, None, "x", "y"]}, {"llm": ["a", "b"]}),
        ({"a": list("xy"), "b": list("yx"), "c": list("xy")}, {"llm": ["a", "b"], "gold": "c"}),
        ({"a": list("xy"), "b": list("yx"), "c": list("xy")}, {"llm": "a", "human": ["b", "c"]}),
        ({"a": ["I cannot help."] * 2, "b": list("xy")}, {"llm": "a", "gold": "b"}),
    ],
)
def test_the_thinnest_data_still_renders_in_full(tmp_path, columns, roles):
    result = annotaudit.audit(pl.DataFrame(columns), output=tmp_path, **roles)
    page = Html((tmp_path / "report.html").read_text(encoding="utf-8")).text
    for text in (page, (tmp_path / "card.md").read_text(encoding="utf-8"), repr(result)):
        assert "None" not in text and "nan" not in text.split() and "You can train" not in text


def test_an_edited_prompt_is_rerun_from_beside_the_study():
    result = stored()
    edit = {
        "action": "edit-prompt",
        "message": "Drop a sentence. The new prompt is in suggested_prompt.txt, beside the report.",
        "label_words": {"hateful": "A"},
    }
    remedy = result.tasks[0].remedies[0]
    # As the first release stored it.
    remedy = remedy.model_validate(remedy.model_dump(exclude={"prompt_file"}) | edit)
    command = next_step(task_views(changed(result, remedies=(remedy,)))[0]).command(
        Place(files=[], folder="o")
    )
    assert "--label-word hateful=A" in command
    assert "--prompt o/suggested_prompt.txt" in command


def test_a_sheet_for_a_constant_model_needs_its_labels():
    data = pl.DataFrame({"id": range(50), "gpt": ["No"] * 50})
    step = next_step(task_views(annotaudit.audit(data, llm="gpt")._stored)[0])
    assert step.words[-2:] == ("--labels", "LABELS") and "LABELS is" in step.hint(
        Place(files=["data.csv"], folder="o")
    )
    with pytest.raises(annotaudit.AnnotauditError, match=r"only the label 'No'.*--labels"):
        annotaudit.sample(data, llm="gpt", n=10)
    assert annotaudit.sample(data, llm="gpt", n=10, labels="No,Yes").height == 10


def test_a_tested_lead_sends_the_user_to_the_better_model():
    result = annotaudit.compare(exact(90, 50), llm="llm_*", gold="gold", train_on="llm_0")
    assert next_step(task_views(result._stored)[0]).words == ("audit", "--train-on", "llm_1")


def test_markup_stays_text_from_the_file_to_every_output(run, tmp_path):
    name, model = "<i>{{ 7*191 }}|\x1b[2J.csv", "<u>|\x1b]0;x\x07"
    truth = np.arange(400) < 100
    names, text = ["No", "<b>{{ 7*191 }}|*a*\x1b[5m"], pl.lit(MARKUP)
    data = simulation.frame([np.arange(400) < 20], gold=truth, names=names)
    data.rename({"llm_0": model}).with_columns(text=text).write_csv(tmp_path / name)
    outcome = run("audit", name, "--llm", model, "--gold", "gold", "-o", "out")
    page, card = ((tmp_path / "out" / one).read_text() for one in ("report.html", "card.md"))
    for shown in (outcome.stdout, Html(page).text, rendered(card).text):
        assert plain(names[1]) in shown and plain(model) in shown
    assert plain(name) in Html(page).text and plain(MARKUP) in Html(page).text
    assert Html(page).count("i") + Html(page).count("u") + rendered(card).count("b") == 0
    assert "\x1b" not in outcome.output + page + card
