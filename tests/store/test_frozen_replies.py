"""The first release's replies open whole. Never regenerate tests/frozen/replies-1."""

import shutil
from pathlib import Path

import pytest

from annotaudit.scoring.server.client import Client
from annotaudit.store import load_scores

FROZEN = Path(__file__).parents[1] / "frozen" / "replies-1"
# The address is part of each key. Nothing is sent to it.
ARGS = ["score", "items.csv", "--prompt", "prompt.txt", "--labels", "Yes,No", "--samples", 1]
ARGS += ["--model", "m", "--base-url", "http://127.0.0.1:36241/v1"]


@pytest.mark.parametrize("ignored", [(), ("scores.csv",), ("scores.replies.sqlite",)])
def test_every_reply_is_reused_but_the_failed_call(run, tmp_path, monkeypatch, ignored):
    asked = []

    def post(client, endpoint, body):
        asked.append(body["messages"][0]["content"])
        return {"choices": [{"message": {"content": "No"}}]}

    monkeypatch.setattr(Client, "post", post)
    shutil.copytree(FROZEN, tmp_path, ignore=lambda *_: ignored, dirs_exist_ok=True)
    assert "1 request," in run(*ARGS, "--dry-run").stderr
    assert run(*ARGS).exit_code == run(*ARGS).exit_code == 0
    assert asked == ["Good? broken call"]
    found, stored = (load_scores(folder / "scores.csv").frame for folder in (tmp_path, FROZEN))
    assert found["label"].to_list() == ["Yes", "No", None, "No", "Yes"]
    assert found[[0, 1, 2, 4]].equals(stored[[0, 1, 2, 4]])
