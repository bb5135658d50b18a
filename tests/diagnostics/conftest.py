import logging
from pathlib import Path

import pytest

import annotaudit
from tests.diagnostics.planted import PROMPT, Planted, reviews


class Bench:
    """Runs `diagnose` in an empty folder, with a planted scorer as the model."""

    def __init__(self, monkeypatch):
        self._monkeypatch, self._scorers = monkeypatch, []

    def plant(self, behaviour, prompt=PROMPT, **traits):
        Path("prompt.txt").write_text(prompt, encoding="utf-8")
        self._scorers = []

        def open_scorer(study):
            self._scorers.append(Planted(behaviour, system=study.system, **traits))
            return self._scorers[-1]

        self._monkeypatch.setattr("annotaudit.rerun.rescore.open_scorer", open_scorer)

    def __call__(
        self, behaviour, data=None, *, prompt=PROMPT, hidden=None, context_limit=None, **options
    ):
        self.plant(behaviour, prompt, hidden=hidden, context_limit=context_limit)
        options = {"gold": "gold", "model": "planted", "prompt": "prompt.txt"} | options
        self.result = annotaudit.diagnose(reviews() if data is None else data, **options)
        return self.result and self.result.tasks[0]

    @property
    def seen(self):
        return [each for scorer in self._scorers for each in scorer.seen]


@pytest.fixture
def bench(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Bench(monkeypatch)


@pytest.fixture
def notes(caplog):
    """What the user has been told so far."""
    caplog.set_level(logging.INFO, "annotaudit")
    return lambda: "\n".join(r.getMessage() for r in caplog.records if r.name == "annotaudit")
