"""Whatever takes their place in an output, scores that were paid for are not paid for again."""

import shutil
from pathlib import Path

import pytest

from annotaudit.store import load_scores
from tests.scoring import servers
from tests.scoring.fake_server import Status

ROWS = [f"{i},review number {i},{'Yes' if i % 2 else 'No'},No\n" for i in range(24)]
PRIVATE = ("--study", "private.toml")
OTHER_PROMPT = ("--prompt", "other.txt", "--limit", 5)


@pytest.fixture
def options(files, server):
    server.answer = servers.llama_cpp
    (files / "items.csv").write_text("id,text,gold,m\n" + "".join(ROWS))
    (files / "other.txt").write_text("Bad? {{ text }}")
    (files / "private.toml").write_text("examples = false")
    return (
        *("--prompt", "prompt.txt", "--labels", "Yes,No", "--gold", "gold", "--text", "text"),
        *("--llm", "m", "--model", "m", "--base-url", server.url),
    )


@pytest.mark.slow
@pytest.mark.parametrize("mode", [(), ("--samples", 2), ("--samples", 2, *PRIVATE)])
@pytest.mark.parametrize(
    "change",
    [
        OTHER_PROMPT,
        ("--model", "other"),
        ("--labels", "No,Yes,Maybe"),
        ("--system", "Be fair.", "--limit", 1),
    ],
)
def test_score_goes_back_and_forth_for_nothing(run, options, server, change, mode):
    runs = [("score", "items.csv", *options, *mode, *more) for more in ((), change)]
    written = [(run(*args).exit_code, Path("scores.csv").read_bytes()) for args in runs]
    server.bodies = []
    assert "To score" not in run(*runs[0], "--dry-run").stderr
    assert [(run(*args).exit_code, Path("scores.csv").read_bytes()) for args in runs] == written
    assert not server.bodies


@pytest.mark.parametrize("output", ["scores.csv", "scores.jsonl", "scores.parquet"])
def test_items_that_were_left_out_or_edited_keep_their_scores(run, options, server, files, output):
    (files / "few.csv").write_text("id,text,gold,m\n1,edited text,Yes,No\n" + ROWS[2])
    run("score", "items.csv", *options, "-o", output)
    told = run("score", "few.csv", *options, "-o", output).stderr
    assert "23 of the scores" in told and "kept in scores.earlier.sqlite" in told
    assert "of the scores" not in run("score", "few.csv", *options, "-o", output).stderr
    run("score", "items.csv", *options, "-o", output)
    assert (len(server.bodies), load_scores(output).frame.height) == (25, 24)


def test_a_stopped_runs_scores_outlast_another_prompts_run(run, options, server):
    server.faults = [None] * 10 + [Status(401)]
    assert run("score", "items.csv", *options, "--concurrency", 1).exit_code == 2
    run("score", "items.csv", *options, *OTHER_PROMPT)
    assert "14 requests" in run("score", "items.csv", *options).stderr


@pytest.mark.slow
@pytest.mark.parametrize("first", ["audit", "diagnose"])
@pytest.mark.parametrize("change", [OTHER_PROMPT, ("--limit", 5)])
def test_audit_and_diagnose_go_back_for_nothing(run, options, server, first, change):
    only = {"audit": (), "diagnose": ("--only", "separation")}
    run(first, "items.csv", *options, *only[first])
    wanted = Path("annotaudit-report/scores.csv").read_bytes()
    run("audit", "items.csv", *options, *change)
    shutil.copytree("annotaudit-report", "copy")
    server.bodies = []
    for command, folder in (("audit", "annotaudit-report"), ("diagnose", "copy")):
        told = run(command, "items.csv", *options, *only[command], "-o", folder).stderr
        assert "To score" not in told and "Cost with" not in told
        assert Path(folder, "scores.csv").read_bytes() == wanted
    assert not server.bodies


def test_without_examples_the_scores_are_kept_and_their_replies_are_not(
    run, options, server, files
):
    server.answer = lambda _: {"choices": [{"message": {"content": "Quoting MARKER. Answer: Yes"}}]}
    args = ("score", "items.csv", *options, "--samples", 1, "-o", "out/scores.csv")
    run(*args)
    run(*args, *OTHER_PROMPT)
    assert b"MARKER" in (files / "out/scores.earlier.sqlite").read_bytes()
    run(*args, *PRIVATE)
    assert not any(b"MARKER" in path.read_bytes() for path in files.glob("out/*"))
    run(*args)
    assert len(server.bodies) == 24 + 5
