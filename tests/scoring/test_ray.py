import logging
import os
import pickle
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest

from annotaudit import AnnotauditError, Study
from annotaudit.scoring.backends import open_scorer
from annotaudit.scoring.cluster.actor import Actor
from annotaudit.scoring.cluster.start import private_environment
from annotaudit.scoring.prompts import Prompt
from annotaudit.store import load_scores
from tests.scoring.isolated import isolated


@pytest.mark.skipif(not find_spec("ray"), reason="needs the ray extra")
@pytest.mark.slow
def test_two_actors_give_the_single_process_scores(run, files, tiny, llama):
    (files / "items.csv").write_text("\n".join(["text", *tiny.texts(70)]))
    args = ["score", "items.csv", "--model", llama, "--prompt", "prompt.txt", "--text", "text"]
    args += ["--labels", ",".join(tiny.WORDS)]
    on_ray = ["--ray", "local", "--concurrency", "2", "-o", "ray.csv"]
    command = isolated(sys.executable, "-m", "annotaudit", *args, *on_ray)
    done = subprocess.run(command, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stderr
    assert "2 Ray actors" in done.stderr
    assert done.stdout == ""
    assert run(*args).exit_code == 0
    alone, together = load_scores("scores.csv"), load_scores("ray.csv")
    mass = pytest.approx(alone.run.label_mass, abs=1e-4)
    assert together.run.model_dump() == alone.run.model_dump() | {"label_mass": mass}
    assert together.frame["key"].equals(alone.frame["key"])
    found, wanted = (scores.frame.select("^score_.*$") for scores in (together, alone))
    np.testing.assert_allclose(found, wanted, atol=1e-4, rtol=0)


def test_an_actor_writes_replies_too(llama, monkeypatch):
    monkeypatch.setattr(logging.getLogger("annotaudit"), "handlers", [])
    study, asks = Study(model=llama, samples=2, max_tokens=3), [(Prompt.of("good"), 1)]
    with open_scorer(study) as scorer:
        [[(_, wanted)]] = scorer.write(asks)
    actor = Actor(open_scorer, study, scorer.identity, None, False)
    [outcome] = actor({"chunk": [pickle.dumps(([7], asks)).hex()]})["outcome"]
    assert pickle.loads(bytes.fromhex(outcome)).batches == [[(7, wanted)]]


def test_a_local_cluster_gets_a_home_that_stops_metadata_probes(tmp_path):
    environment = private_environment(tmp_path)
    assert (Path(environment["HOME"]) / "ray_bootstrap_config.yaml").read_text() == ""
    assert environment["HOME"] != os.environ.get("HOME")
    assert environment["RAY_USAGE_STATS_ENABLED"] == "0"
    assert not environment["HF_HOME"].startswith(str(tmp_path))


@pytest.mark.parametrize(("module", "extra"), [("ray", "ray"), ("torch", "models")])
def test_a_missing_extra_is_named(monkeypatch, module, extra):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(AnnotauditError, match=rf'pip install "\.\[{extra}\]"'):
        open_scorer(Study(model="m", ray="local" if extra == "ray" else None))
