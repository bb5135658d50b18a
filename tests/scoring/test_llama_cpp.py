import shutil

import numpy as np
import pytest

from annotaudit import Study
from annotaudit.scoring.backends import open_scorer
from annotaudit.scoring.prompts import Template
from tests.scoring.at_once import at_once

pytestmark = pytest.mark.model

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
INSTRUCTION = (
    "You are annotating restaurant reviews. Label the sentiment of the review as Positive, "
    "Negative or Neutral.\n\nReview: {{ text }}\n\n"
)
TEXTS = ["Cold soup and a rude waiter.", "We loved the bread.", "It was food.", "Never again!"]
WORDS = ["Positive", "Negative", "Neutral"]


@pytest.fixture(scope="module")
def base_url(tmp_path_factory):
    program = shutil.which("llama-server")
    if not program:
        pytest.skip("llama-server is not on PATH; .ci/install-llama-server installs it")
    pytest.importorskip("transformers", reason="needs the models extra")
    from tests.scoring import llama_cpp

    folder = tmp_path_factory.mktemp("llama-cpp")
    llama_cpp.write_gguf(MODEL, folder / "model.gguf")
    with llama_cpp.serving(program, folder / "model.gguf", folder / "server.log") as url:
        yield url
    (folder / "model.gguf").unlink()


@pytest.mark.parametrize(
    ("question", "plain"),
    [("What is the sentiment? Answer with one word.", False), ("Label:", True)],
)
def test_first_token_scores_match_the_local_ones(base_url, question, plain):
    prompts = [Template(INSTRUCTION + question).render({"text": text}) for text in TEXTS]
    with open_scorer(Study(model=MODEL, plain=plain, base_url=base_url, concurrency=2)) as server:
        found = at_once(server, prompts, WORDS)
    with open_scorer(Study(model=MODEL, plain=plain, device="cpu")) as local:
        wanted = at_once(local, prompts, WORDS).first
        if (
            plain
        ):  # after a colon the model also likes ' neutral', and a server's variants are summed
            lower = at_once(local, prompts, [word.lower() for word in WORDS]).first
            wanted = np.logaddexp(wanted, lower)
    assert not found.censored.any()
    np.testing.assert_allclose(found.first, wanted, atol=0.05, rtol=0)


def test_an_item_beyond_the_context_is_shortened(base_url):
    template = Template(INSTRUCTION + "Answer with one word.")
    prompts = [template.render({"text": text}) for text in ("Fine.", "Good. " * 600)]
    with open_scorer(Study(model=MODEL, base_url=base_url, timeout=300)) as server:
        assert at_once(server, prompts, WORDS).shortened.tolist() == [False, True]
