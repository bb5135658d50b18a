"""`annotaudit score` and `annotaudit.score`, from the data to the file."""

import json
import shutil

import pandas as pd
import polars as pl
import pytest

import annotaudit
from annotaudit.scoring.plan import score_key
from annotaudit.scoring.prompts import Prompt
from annotaudit.scoring.scorer import Identity
from annotaudit.store import load_scores
from annotaudit.store.read import score_file
from tests.scoring.fake_server import listing, prompt_of

IDS = [f"{i:03}" for i in range(12)]


def sent(server):
    return sorted(map(prompt_of, server.bodies))


@pytest.mark.parametrize("suffix", ["csv", "tsv", "jsonl", "parquet"])
def test_every_format_keeps_its_record_and_resumes(run, score_args, server, files, suffix):
    output = files / f"out [1].{suffix}"
    result = run(*score_args, "-o", output)
    assert (result.exit_code, result.stdout) == (0, "")
    first = output.read_bytes()
    scores = load_scores(shutil.copy(output, files / f"copy.{suffix}"))
    assert scores.frame["item"].to_list() == IDS
    assert scores.frame.columns[:4] == ["item", "label", "score_Yes", "score_No"]
    best = ["Yes" if yes > no else "No" for yes, no in scores.frame[:, 2:4].iter_rows()]
    assert scores.frame["label"].to_list() == best
    assert (scores.run.model, scores.run.prompt) == ("m", "Good? {{ text }}")
    assert b"127.0.0.1" not in first
    assert run(*score_args, "-o", output).exit_code == 0
    assert len(server.bodies) == 12
    assert output.read_bytes() == first


def test_pandas_opens_the_file(run, score_args):
    run(*score_args)
    frame = pd.read_csv("scores.csv")
    assert frame["score_Yes"].dtype == float
    assert json.loads(frame["scored_with"][0])["format"] == 1


@pytest.mark.parametrize(
    "change",
    [
        ("--model", "other"),
        ("--revision", "v2"),
        ("--dtype", "float16"),
        ("--system", "Be fair."),
        ("--label-word", "Yes=yes"),
        ("--prompt", "other.txt"),
        ("--answer-prefix", "Answer:"),
        ("--extra-body", '{"top_k": 5}'),
        ("--samples", 1),
    ],
)
def test_stale_scores_are_never_reused(run, score_args, server, files, change):
    (files / "other.txt").write_text("Bad? {{ text }}")
    run(*score_args)
    assert "will be replaced" in run(*score_args, *change).stderr
    assert len(server.bodies) == 24


def test_only_changed_items_are_rerun_and_twins_once(run, score_args, server, files):
    run(*score_args)
    server.bodies = []
    rows = (files / "items.csv").read_text().replace("number 3", "edited")
    (files / "items.csv").write_text(
        f"{rows}100,new\n101,new\n102,review number 5\n102,review number 5\n"
    )
    result = run(*score_args, "--id", "id")
    assert sent(server) == ["Good? new", "Good? review edited"]
    assert "written once: 1." in result.stderr
    assert "12 of 15 items are already scored" in result.stderr
    assert load_scores("scores.csv").frame["item"].to_list() == [*IDS, "100", "101", "102"]


def test_limit_takes_references_first_and_loses_no_earlier_score(run, score_args, server, files):
    gold = {7: "Yes", 9: "No"}
    rows = "".join(f"{i},review number {i},{gold.get(i, '')}\n" for i in range(12))
    (files / "items.csv").write_text(f"id,text,gold\n{rows}")
    run(*score_args, "--gold", "gold", "--limit", 3)
    assert load_scores("scores.csv").frame["item"].to_list() == ["0", "7", "9"]
    run(*score_args)
    run(*score_args, "--gold", "gold", "--limit", 1)
    assert len(server.bodies) == load_scores("scores.csv").frame.height == 12


def test_limit_takes_the_items_of_a_filled_sheet_first(run, score_args, files):
    rows = "".join(f"{i},review number {i},{'Yes' if i % 2 else 'No'}\n" for i in range(40))
    (files / "items.csv").write_text(f"id,text,gpt\n{rows}")
    annotaudit.sample("items.csv", llm="gpt", n=4, output="sheet.csv")
    sheet = pl.read_csv("sheet.csv", infer_schema=False)
    blank = next(name for name in sheet.columns if name.startswith("human"))
    sheet.with_columns(pl.lit("Yes").alias(blank)).write_csv("sheet.csv")
    assert run("score", "sheet.csv", *score_args[1:], "--llm", "gpt", "--limit", 4).exit_code == 0
    assert sorted(load_scores("scores.csv").frame["item"]) == sorted(sheet["id"])


@pytest.mark.parametrize("labels", [(), ("--labels", "Yes,No")])
def test_the_text_column_is_text_in_the_prompt_whatever_its_name(run, server, files, labels):
    (files / "items.csv").write_text("id,review,gold\n1,good food,Yes\n2,bad food,No\n")
    args = ("score", "items.csv", "--text", "review", "--gold", "gold", "--prompt", "prompt.txt")
    assert run(*args, *labels, "--model", "m", "--base-url", server.url).exit_code == 0
    assert sent(server) == ["Good? bad food", "Good? good food"]


def test_limit_needs_no_annotator(run, score_args):
    assert run(*score_args, "--limit", 2).exit_code == 0
    assert load_scores("scores.csv").frame["item"].to_list() == IDS[:2]


def test_tasks_have_their_own_inferred_labels(run, server, files):
    (files / "items.csv").write_text(
        "id,task,text,gold\n1,spam,buy it now,Yes\n2,spam,hello there,No\n"
        "1,tone,buy it now,Rude\n2,tone,hello there,Kind\n"
    )
    (files / "prompt.txt").write_text("{{ task }} ({{ labels }}): {{ text }}")
    server.answer = lambda _: listing({"Yes": 0.4, "Kind": 0.3, "No": 0.2, "Rude": 0.1})
    args = ("score", "items.csv", "--task", "task", "--gold", "gold", "--prompt", "prompt.txt")
    for _ in range(2):
        assert run(*args, "--model", "m", "--base-url", server.url).exit_code == 0
    assert sent(server)[::2] == ["spam (No, Yes): buy it now", "tone (Kind, Rude): buy it now"]
    scores = load_scores("scores.csv")
    assert scores.frame["label"].to_list() == ["Yes", "Yes", "Kind", "Kind"]
    assert scores.frame["score_Kind"].is_null().to_list() == [True, True, False, False]
    assert [(r.task, r.label_words) for r in scores.runs][1] == ("tone", ("Kind", "Rude"))


def test_tasks_with_declared_labels_need_no_annotator(run, score_args, files):
    (files / "items.csv").write_text("id,task,text\n1,a,one\n1,b,one\n2,a,two\n")
    assert run(*score_args, "--task", "task").exit_code == 0
    assert load_scores("scores.csv").frame[:, :2].rows() == [("1", "a"), ("2", "a"), ("1", "b")]


@pytest.mark.parametrize("frame_type", [pd.DataFrame, pl.DataFrame])
def test_python_gives_a_frame_or_a_path(server, files, frame_type):
    data = frame_type({"id": [5, 6], "text": ["good food here", "bad food here"]})
    options = {"model": "m", "base_url": server.url, "prompt": "prompt.txt"}
    options |= {"labels": ["hateful", "fine"], "label_word": {"hateful": "Yes", "fine": "No"}}
    frame = annotaudit.score(data, **options)
    assert frame["item"].to_list() == ["5", "6"]
    assert not list(files.glob("scores*"))
    saved = load_scores(annotaudit.score(data, output="new/scores.csv", **options))
    assert saved.frame["score_hateful"].equals(frame["score_hateful"])
    assert saved.run.label_words == ("Yes", "No")


@pytest.mark.slow
def test_another_readout_costs_nothing(run, files, tiny, llama):
    args = ("score", "items.csv", "--model", llama, "--prompt", "prompt.txt")
    args += ("--labels", "Yes,Not sure at all")
    run(*args)
    summed = load_scores("scores.csv").frame
    assert "To score" not in run(*args, "--readout", "mean").stderr
    means = load_scores("scores.csv").frame
    label = "Not sure at all"
    assert means[f"score_{label}"].to_list() == summed[f"mean_{label}"].to_list()
    assert means[f"sum_{label}"].to_list() == summed[f"score_{label}"].to_list()
    wanted = tiny.causal_reference(llama, "Good? review number 0", [label])[:, 0]
    found = [summed[prefix + label][0] for prefix in ("score_", "mean_", "first_")]
    assert found == pytest.approx(wanted, abs=1e-4)
    assert str(files.parent) not in (files / "scores.csv").read_text()


def test_a_first_token_readout_needs_labels_that_start_differently(run, files, llama):
    args = ("score", "items.csv", "--model", llama, "--prompt", "prompt.txt", "--readout", "first")
    result = run(*args, "--labels", "Yes,Not sure at all,Not sure really")
    assert result.exit_code == 2
    assert "'Not sure at all', 'Not sure really' share their first token" in result.stderr


def test_the_scores_are_the_same_with_and_without_a_file(server, files):
    items = pl.DataFrame({"text": ["a", None], "n": [3, 3]})
    study = annotaudit.Study(model="m", base_url=server.url, prompt="prompt.txt", labels="Yes,No")
    held = score_file(annotaudit.score(items, study, text="text"), files)
    saved = load_scores(annotaudit.score(items, study, text="text", output="t.parquet"))
    assert held.frame.equals(saved.frame)
    assert held.run == saved.run
    assert held.frame["item"].to_list() == ["0", "1"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (("--prompt", "gone.txt"), "does not exist"),
        (("-o", "items.csv"), "one of the inputs"),
        (("-o", "scores.xlsx"), "must end in"),
        (("-o", "items.csv/scores.csv"), "Cannot write"),
        (("--labels", "Yes"), "two or more"),
        (("--label-word", "Yse=A"), "LABEL=WORD"),
        (("--base-url", "localhost:8000"), "whole address"),
        (("--model", ""), "--model"),
        (("--max-tokens", 9), "--samples"),
    ],
)
def test_a_mistake_is_one_message(run, score_args, server, change, message):
    result = run(*score_args, *change)
    assert result.exit_code == 2
    assert message in result.stderr
    assert not server.bodies


def test_two_texts_under_one_id_are_refused(run, score_args, files):
    (files / "items.csv").write_text("id,text\n1,one\n1,two\n")
    result = run(*score_args, "--id", "id")
    assert result.exit_code == 2
    assert "'1'" in result.stderr


def test_an_unknown_model_is_named(run, files, tiny, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    args = ("score", "items.csv", "--prompt", "prompt.txt", "--labels", "Yes,No", "--model")
    for name in ("nobody/no-such-model", "./no/such/folder"):
        result = run(*args, name)
        assert result.exit_code == 2
        assert f"Cannot find the model '{name}'" in result.stderr


@pytest.mark.parametrize("change", [("--samples", 3), ("--max-tokens", 9), ("--alias", "y=Yes")])
def test_each_setting_of_samples_is_in_the_key(run, score_args, change):
    run(*score_args, "--samples", 2)
    assert "will be replaced" in run(*score_args, "--samples", 2, *change).stderr


def test_the_first_releases_keys_are_still_those_of_a_plain_run():
    identity = Identity("m", "OpenAI-compatible server", "{prompt} {label}", "Be fair.", "v1")
    assert score_key(identity, ("Yes", "No"), Prompt.of("Good? café")) == "50ed1e9ebde2f4c663c9"


@pytest.mark.parametrize("suffix", ["csv", "tsv"])
def test_no_cell_is_a_formula_and_each_reads_back(run, score_args, server, files, suffix):
    ids, output = ["=1+1", "'=1+1", "@me", "-5"], f"scores.{suffix}"
    data = {"id": ids, "text": ["a", "b", "c", "d"], "gold": ["=A1", "+ok"] * 2}
    pl.DataFrame(data).write_csv("items.csv")
    server.answer = lambda _: {"choices": [{"message": {"content": "=A1"}}]}
    args = (*score_args, "--id", "id", "--labels", "=A1,+ok", "--samples", 1, "-o", output)
    run(*args)
    first = (files / output).read_bytes()
    cells = pl.read_csv(output, separator="," if suffix == "csv" else "\t", infer_schema=False)
    assert not any(str(cell).startswith(("=", "@", "+")) for row in cells.rows() for cell in row)
    assert load_scores(output).frame["item", "label", "raw"].rows() == [
        (i, "=A1", "=A1") for i in ids
    ]
    assert "4 of 4 items are already scored" in run(*args).stderr
    assert (files / output).read_bytes() == first
    result = annotaudit.audit("items.csv", id="id", gold="gold", scores=output)
    assert result.tasks[0].recoveries[0].n_scored == 4


def test_an_output_in_the_home_folder(server, files, monkeypatch):
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(files / "home"))
    data = pl.DataFrame({"text": ["good food", "bad food"], "gold": ["Yes", "No"], "gpt": "No"})
    options = {"model": "m", "base_url": server.url, "prompt": "prompt.txt", "text": "text"}
    annotaudit.score(data, output="~/x.csv", labels="Yes,No", **options)
    annotaudit.diagnose(data, output="~/y", gold="gold", llm="gpt", only="separation", **options)
    assert (files / "home/x.csv").is_file() and (files / "home/y/scores.csv").is_file()
    assert not (files / "~").exists()
