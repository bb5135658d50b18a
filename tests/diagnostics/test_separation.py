"""Separation in a plain audit of stored scores."""

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import roc_auc_score

from annotaudit import audit
from tests.checks.recovery.simulate import simulate_scores


def scored(scores, truth, names=None, **columns):
    names = names or ["Other", *(f"c{k}" for k in range(1, scores.shape[1]))]
    table = {"id": [f"i{i}" for i in range(len(scores))]}
    table |= {
        f"score_{name}": own - scores.max() for name, own in zip(names, scores.T, strict=True)
    }
    if truth is not None:
        table["gold"] = [names[label] if label >= 0 else None for label in truth]
    return pl.DataFrame(table | columns)


def separation(data, **options):
    (found,) = audit(data, **options).tasks[0].diagnoses
    return found


def test_an_audit_with_scores_reports_the_auc_of_each_label_against_the_fallback():
    scores, truth = simulate_scores(np.random.default_rng(0), 600, [0.5, 0.3, 0.2], 1.5, 5)
    found = separation(scored(scores, truth), gold="gold")
    assert (found.name, found.verdict) == ("separation", "input-dependent-but-collapsed")
    rows = {row.name: row for row in found.rows}
    for label in (1, 2):
        among = np.isin(truth, (0, label))
        expected = roc_auc_score(truth[among], (scores[:, label] - scores[:, 0])[among])
        assert rows[f"c{label} against Other"].values["auc"].value == pytest.approx(expected)


@pytest.mark.slow
def test_one_blind_label_among_many_healthy_ones_leads_a_short_entry():
    scores, truth = simulate_scores(np.random.default_rng(3), 8000, np.full(77, 1 / 77), 8, 0)
    scores[truth == 40, 40] -= 8
    scores[truth == 40, 0] += 8
    found = separation(scored(scores, truth), gold="gold")
    assert (found.label, found.verdict, len(found.rows)) == ("c40", "unrelated-to-label", 6)
    assert {row.verdict for row in found.rows[1:]} == {"healthy"}


@pytest.mark.parametrize(("sd", "verdict"), [(0.01, "nearly-constant"), (1, "not-enough-data")])
def test_without_a_reference_only_constant_scores_can_be_told(sd, verdict):
    scores = np.random.default_rng(0).normal([5, 0], sd, (200, 2))
    assert separation(scored(scores, None)).verdict == verdict


def test_a_reference_drawn_by_the_models_label_is_weighted_back():
    rng = np.random.default_rng(0)
    scores, truth = simulate_scores(rng, 20_000, [0.8, 0.2], 1.5, 1)
    said, reference = scores.argmax(axis=1), np.full(20_000, -1)
    for label in (0, 1):
        rows = rng.permutation(np.flatnonzero(said == label))[:400]
        reference[rows] = truth[rows]
    values = separation(scored(scores, reference), gold="gold").rows[0].values
    recall, area = said[truth == 1].mean(), roc_auc_score(truth, scores[:, 1] - scores[:, 0])
    assert said[reference == 1].mean() > recall + 0.3
    assert values["recall"].low <= recall <= values["recall"].high
    assert values["auc"].low <= area <= values["auc"].high
