"""Probe: can the label be read from the hidden state, where the answer does not give it?"""

import warnings

import numpy as np

from annotaudit.diagnostics.case import Case, Request, Skip
from annotaudit.diagnostics.figures import estimates, more_items, outcome
from annotaudit.diagnostics.model import Model
from annotaudit.interval import Interval
from annotaudit.schema.diagnosis import Diagnosis, DiagnosisRow
from annotaudit.stats import rules
from annotaudit.stats.arrays import Floats, Ints
from annotaudit.stats.balanced import balanced_leads, balanced_rate
from annotaudit.stats.contrast import stratified_folds
from annotaudit.stats.crossfit import N_FOLDS, cross_fit

# One shuffle can line up with the true labels by luck, which the bootstrap would not see.
_N_CONTROLS = 5
# With more dimensions than items, a weak penalty fits noise.
_INVERSE_PENALTY = 0.05
_MEANINGS = {
    "readout-gap": "The label is in the hidden state, and the answers lose it.",
    "not-decodable": "A linear probe finds no label in the hidden state.",
    "no-gap": "The answers give what the probe can find.",
    "not-enough-data": "That settles nothing.",
}
_CAVEAT = "A probe shows what can be decoded, not what the model uses."


def requests(case: Case, model: Model) -> list[Request]:
    own = case.own_setup()
    if case.study.samples:
        raise Skip("With --samples, the label has no fixed place to read a hidden state at.")
    if not model.has_hidden_states:
        raise Skip("A server gives no hidden states over HTTP. Run the model without --base-url.")
    case.need_reference()
    if not case.judged(case.sample)[1] or len(np.unique(case.related[case.sample])) < N_FOLDS:
        raise Skip(
            f"It needs {rules.FEWEST_FITTED_ITEMS} items of each label, from {N_FOLDS} groups or "
            f"more. {more_items(case, len(case.sample))}"
        )
    return [Request(own, case.sample, hidden=True)]


def diagnose(case: Case, model: Model) -> Diagnosis:
    [request], rows = requests(case, model), case.sample
    items = case.scored(rows, model.scores([request])[0])
    states = np.asarray(model.readouts(request).hidden)
    truth, rng = case.reference[rows], case.rng("probe")
    folds = stratified_folds(truth, case.related[rows], N_FOLDS, rng)
    shuffles = [rng.permutation(truth) for _ in range(_N_CONTROLS)]
    probe, *controls = _decode(states, [truth, *shuffles], folds)

    kept = case.judged(rows)[0][truth]
    hits = {
        "Native labels": items.native == truth,
        "With offsets": cross_fit(items, folds) == truth,
        "Probe": probe == truth,
        "Probe trained on random labels": np.mean([each == truth for each in controls], axis=0),
    }
    native, corrected, decoded, control = (hit[kept] for hit in hits.values())
    units = case.units(rows[kept])
    balanced = [balanced_rate(hit[kept], truth[kept], units) for hit in hits.values()]
    over_control, over_native, over_offsets = balanced_leads(
        decoded, [control, native, corrected], truth[kept], units, rng
    )
    verdict = verdict_of(over_control, over_native)
    message = (
        "Balanced accuracy is {:.2f} for the model's answers, {:.2f} with offsets, {:.2f} for the "
        "probe and {:.2f} for its random-label control. "
    ).format(*(each.value for each in balanced if each)) + _MEANINGS[verdict]
    if verdict == "not-enough-data":
        message += f" {more_items(case, len(rows))}"
    if verdict == "readout-gap":
        message += (
            " The probe also beats offsets, so a classifier trained on these states may do better."
            if over_offsets.low > 0
            else " The probe is not clearly ahead of offsets."
        )
    leads = [over_native, over_offsets, None, over_control]
    return outcome(
        verdict=verdict,
        message=f"{message} {_CAVEAT}",
        n_items=int(kept.sum()),
        charted=("balanced_accuracy", "accuracy"),
        chance=1 / len(np.unique(truth[kept])),
        rows=tuple(
            DiagnosisRow(
                name=name,
                values=estimates(
                    balanced_accuracy=own, accuracy=units.rate(hit[kept]).interval, probe_lead=lead
                ),
            )
            for (name, hit), own, lead in zip(hits.items(), balanced, leads, strict=True)
        ),
    )


def verdict_of(over_control: Interval, over_native: Interval) -> str:
    if over_control.low > 0 and over_native.low > 0:
        return "readout-gap"
    if over_control.high < rules.WORTHWHILE_LEAD:
        return "not-decodable"
    return "no-gap" if over_native.high < rules.WORTHWHILE_LEAD else "not-enough-data"


def _decode(states: Floats, targets: list[Ints], folds: Ints) -> list[Ints]:
    """For each set of labels, every item's prediction by a probe trained on the other folds."""
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.linear_model import LogisticRegression
    from sklearn.preprocessing import StandardScaler

    said = [np.empty_like(labels) for labels in targets]
    for held_out in (folds == fold for fold in np.unique(folds)):
        features = StandardScaler().fit(states[~held_out].astype(float)).transform(states)
        for labels, own in zip(targets, said, strict=True):
            known = labels[~held_out]
            if len(np.unique(known)) == 1:
                own[held_out] = known[0]
                continue
            probe = LogisticRegression(C=_INVERSE_PENALTY, class_weight="balanced", max_iter=300)
            with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
                own[held_out] = probe.fit(features[~held_out], known).predict(features[held_out])
    return said
