import numpy as np
import pytest

pytest.importorskip("transformers", reason="needs the models extra")

from annotaudit import AnnotauditError, Study
from annotaudit.scoring.backends import open_scorer
from annotaudit.scoring.local.tokens import Encoder
from annotaudit.scoring.prompts import Template
from tests.scoring import tiny
from tests.scoring.at_once import at_once

pytestmark = pytest.mark.model

TEMPLATE = Template("Label the sentiment of the review.\n\nReview: {{ text }}\n\nThe sentiment is")
TEXTS = ["Cold soup.", "We loved the bread, and the staff remembered our names.", "It was food."]
WORDS = ("Positive", "Negative", "Neutral", "Hard to say")
T5 = "google/flan-t5-small"


@pytest.mark.parametrize(
    ("model", "reference", "options"),
    [
        ("HuggingFaceTB/SmolLM2-135M-Instruct", tiny.causal_reference, {"chat": True}),
        ("distilbert/distilgpt2", tiny.causal_reference, {}),
        (T5, tiny.encoder_decoder_reference, {}),
        ("FacebookAI/roberta-base", tiny.masked_reference, {}),
    ],
)
def test_scores_match_one_pass_per_label(notes, model, reference, options):
    prompts = [TEMPLATE.render({"text": text}) for text in TEXTS]
    wanted = np.array([reference(model, prompt.text, WORDS, **options) for prompt in prompts])
    tiny.forget_models()
    for batch_size, step in [(None, 1), (2, -1)]:
        study = Study(model=model, batch_size=batch_size, device="cpu", revision="main")
        with open_scorer(study) as scorer:
            found = at_once(scorer, prompts[::step], WORDS).values[::step]
        np.testing.assert_allclose(found, wanted, atol=1e-4, rtol=0)
    assert len(scorer.identity.revision) == 40
    assert "plain path" not in notes()


def test_t5_keeps_its_special_tokens_as_text():
    tokenizer = tiny.transformers.AutoTokenizer.from_pretrained(T5)
    tokens = Encoder(tokenizer).prompt(TEMPLATE.render({"text": "a </s> b <extra_id_0> <pad>"}))
    assert not set(tokens) & set(tokenizer.all_special_ids) - {tokenizer.unk_token_id}


def test_labels_that_the_tokenizer_cannot_spell_are_refused():
    with pytest.raises(AnnotauditError, match="cannot spell"):
        at_once(open_scorer(Study(model=T5)), ["text"], ["হ্যাঁ", "না"])
