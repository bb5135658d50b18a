"""What a classifier inherits."""

import numpy as np
import polars as pl
import pytest

from annotaudit import audit
from annotaudit.api.loading import load
from annotaudit.checks.candidates.contexts import make_contexts
from annotaudit.checks.measures.downstream import held_out_predictions
from tests import simulation as sim
from tests.lookup import class_of, task_of

pytestmark = pytest.mark.usefixtures("in_an_empty_folder")

LETTERS = list("কখগঘচছজঝটঠডঢতথদধনপফবভম")


def comments(n_items=500, signal=True, seed=0):
    """Bengali letters, in which a rare class uses words of its own; and a collapsed model."""
    rng = np.random.default_rng(seed)
    words = np.array(["".join(rng.choice(LETTERS, 5)) for _ in range(200)])
    truth = rng.random(n_items) < 0.3
    texts = [
        " ".join(
            [*rng.choice(words[10:], 5), rng.choice(words[:5] if y and signal else words[5:10])]
        )
        for y in truth
    ]
    margins = 4 * truth + rng.standard_normal(n_items) - 5
    yes = 1 / (1 + np.exp(-margins))
    return sim.frame([margins > 0], gold=truth, text=texts, prob_Yes=yes, prob_No=1 - yes)


def classifiers(data, **options):
    return {
        one.trained_on: one for one in task_of(audit(data, downstream=True, **options)).downstream
    }


def test_collapse_is_inherited_and_correction_prevents_it():
    misses = {name: class_of(one, "Yes").miss_rate for name, one in classifiers(comments()).items()}
    assert misses["llm"].low > 0.7
    assert misses["corrected"].high < 0.25
    assert misses["human"].high < 0.15


def test_an_items_own_label_has_no_part_in_its_prediction():
    def predictions(data):
        (context,) = make_contexts(load(data, None, {}))
        found = held_out_predictions(context)
        return found[0].rows, np.array([one.labels for one in found])

    data = comments(60, signal=False)
    rows, before = predictions(data)
    n_moved = 0
    for place, row in enumerate(rows[:8]):
        gold = data["gold"].clone().scatter(row, "No" if data["gold"][int(row)] == "Yes" else "Yes")
        _, after = predictions(data.with_columns(gold))
        assert (after[:, place] == before[:, place]).all()
        n_moved += (after != before).any(axis=1)
    assert n_moved[1:].all()


def test_neither_copies_nor_groups_leak_into_training():
    data = comments(120, signal=False).rename({"id": "thread"}).drop("prob_Yes", "prob_No")
    copies = pl.concat([data] * 4).with_row_index("id")
    edits = copies.with_columns(text=pl.format("{} {}", "text", "id"))
    assert classifiers(edits)["human"].macro_f1.low > 0.9
    assert classifiers(edits, group="thread")["human"].macro_f1.value < 0.62
    assert classifiers(copies)["human"].macro_f1.value < 0.62


def test_the_order_of_rows_does_not_matter():
    data = comments(150)
    assert classifiers(data) == classifiers(data.reverse())


def test_without_text_or_a_reference_it_says_why():
    for data, reason in [
        (comments(60).drop("text"), "--text"),
        (comments(60).drop("gold"), "sample"),
    ]:
        task = task_of(audit(data, downstream=True))
        assert not task.downstream
        assert reason in next(one.reason for one in task.skipped if one.check == "downstream")


@pytest.mark.slow
def test_a_classifier_inherits_openchats_misses(corpora):
    found = classifiers(corpora / "media_bias" / "labels.csv", llm="llm_openchat", gold="gold")
    assert class_of(found["llm"], "1").miss_rate.low > 0.622
    assert class_of(found["human"], "1").miss_rate.high < 0.3
