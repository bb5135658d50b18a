import logging
import os
from pathlib import Path

import pytest
from click.testing import CliRunner
from hypothesis import settings

from annotaudit.cli.main import main

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=40)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def corpora():
    """The folder of real corpora, which is not part of this repository."""
    folder = os.environ.get("ANNOTAUDIT_CORPORA")
    if not folder:
        pytest.skip("set ANNOTAUDIT_CORPORA to the folder of real corpora")
    return Path(folder).resolve()


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Run the command in an empty folder. An exception other than an exit fails the test."""
    monkeypatch.chdir(tmp_path)
    return lambda *args: CliRunner().invoke(main, list(map(str, args)), catch_exceptions=False)


@pytest.fixture
def in_an_empty_folder(tmp_path, monkeypatch, caplog):
    """Designs are looked for in the working folder too."""
    monkeypatch.chdir(tmp_path)
    caplog.set_level(logging.INFO, "annotaudit")


@pytest.fixture
def as_large(monkeypatch):
    """Call it, and from then on every file is read as a large one is, in many small parts."""

    def switch(n_rows=170):
        monkeypatch.setattr("annotaudit.reading.formats.large.MOST_HELD_ROWS", 0)
        monkeypatch.setattr("annotaudit.reading.formats.large.PART_ROWS", n_rows)
        monkeypatch.setattr("annotaudit.columns.column.PART_ROWS", n_rows + 30)

    return switch


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Each file goes whole to one worker, to share fixtures, and real models run one at a time."""
    for item in items:
        group = "model" if item.get_closest_marker("model") else item.path.with_suffix("").name
        item.add_marker(pytest.mark.xdist_group(group))


def pytest_make_parametrize_id(val, argname):
    """Every worker must give a test the same name, and archives hold the time."""
    return argname if isinstance(val, bytes) else None
