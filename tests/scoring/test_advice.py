"""bfloat16 is suggested where it pays. The processor's instructions are injected."""

from functools import partial

import polars as pl
import pytest

pytest.importorskip("transformers", reason="needs the models extra")

import annotaudit
from annotaudit.scoring.local import device
from tests.scoring import tiny

ADVICE = "--dtype bfloat16"
ITEMS = pl.DataFrame({"id": range(40), "text": tiny.texts(40), "gold": ["Yes", "No"] * 20})


@pytest.fixture
def options(llama, tmp_path, monkeypatch):
    """A run is long from 400 unshared tokens on, which is about 14 of the items."""
    monkeypatch.setattr(device, "_processor", lambda: "flags : avx2 avx512f avx512_bf16")
    monkeypatch.setattr(device, "_LONG_RUN", 400 * 12 * 2 * 32**2 / tiny.torch.get_num_threads())
    (prompt := tmp_path / "prompt.txt").write_text(tiny.TEMPLATE)
    return {"model": llama, "prompt": prompt, "labels": ["Yes", "No"], "id": "id", "device": "cpu"}


@pytest.fixture
def score(options, tmp_path):
    return partial(annotaudit.score, ITEMS, output=tmp_path / "scores.csv", **options)


@pytest.mark.parametrize(
    ("given", "n_times"),
    [({}, 1), ({"dry_run": True}, 1), ({"limit": 8}, 0), ({"dtype": "float32"}, 0)],
)
def test_only_a_long_run_with_no_dtype_is_advised(score, notes, given, n_times):
    score(**given)
    assert notes().count(ADVICE) == n_times


def test_a_processor_without_the_instructions_is_not(score, notes, monkeypatch):
    monkeypatch.setattr(device, "_processor", lambda: "flags : avx2 f16c avx512f")
    score()
    assert ADVICE not in notes()


@pytest.mark.parametrize(("n_stored", "n_times"), [(2, 1), (12, 0)])
def test_a_resumed_run_is_not_advised_to_throw_its_work_away(score, notes, n_stored, n_times):
    score(limit=n_stored, dtype="float32")
    score()
    assert notes().count(ADVICE) == n_times


def test_a_diagnosis_is_advised_once(options, notes):
    annotaudit.diagnose(ITEMS, gold="gold", only="probe", **options)
    assert notes().count(ADVICE) == 1
