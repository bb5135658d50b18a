"""Do a model's scores tell each label from the fallback, whatever it answers?"""

from typing import NamedTuple

import numpy as np

from annotaudit.checks.context import Context
from annotaudit.checks.measures.measured import Measured
from annotaudit.errors import listed
from annotaudit.findings import ALL_CHECKED
from annotaudit.interval import Interval
from annotaudit.phrases import percent
from annotaudit.schema.base import estimate
from annotaudit.schema.diagnosis import Diagnosis, DiagnosisRow
from annotaudit.schema.result import Task
from annotaudit.stats.crossfit import ScoredItems, scored_rows
from annotaudit.stats.separation import (
    FEWEST_ITEMS,
    SeparationVerdict,
    auc,
    separation_verdict,
    spread,
)
from annotaudit.table import Scores

_MOST_ROWS = 6
_MUCH_CENSORED = 0.2
_TOO_FEW = f"needs {FEWEST_ITEMS} scored reference items of each of the two labels"
_LABEL_MORE = "Have people label more items (`annotaudit sample`)."
_MEANINGS: dict[SeparationVerdict, str] = {
    "healthy": "The scores tell {label} from {fallback} ({auc}), and so do the answers: {recalls}.",
    "input-dependent-but-collapsed": "The scores tell {label} from {fallback} ({auc}), but the "
    "answers do not: {recalls}. The model sees a difference and does not say it, so try offsets.",
    "input-dependent": "The scores tell {label} from {fallback} ({auc}). Whether the answers do "
    "is not settled: {recalls}.",
    "reversed": "The scores favour {label} where the reference says {fallback}, and the other "
    "way round ({auc}). Check which score column or label word goes with which label; if that is "
    "right, the model is reading something else.",
    "constant": "The log-odds of {label} against {fallback} stay within {width} on nearly every "
    "item, and do not follow the reference ({auc}). Check that the item reaches the prompt; "
    "otherwise change the prompt or the model.",
    "nearly-constant": "The log-odds of {label} against {fallback} stay within {width} on nearly "
    "every item. Too few items have a reference to say whether that little follows the label.",
    "unrelated-to-label": "The log-odds of {label} against {fallback} vary, but not with the "
    "reference ({auc}). Offsets cannot help; change the prompt or the model.",
    "not-enough-data": "There is not enough data to say whether the scores tell {label} from "
    "{fallback} ({auc}).",
}


class _Separation(NamedTuple):
    label: int
    verdict: SeparationVerdict
    area: Interval | None
    recalls: list[Interval]
    width: float | None
    n_items: int


def with_separation(measured: Measured, task: Task) -> Task:
    """A diagnosis per model with scores, about the label it tells worst from the fallback."""
    context = measured.context
    scored = [each for each in context.task.scores if len(each.rows) and context.n_labels >= 2]
    return task.with_(diagnoses=tuple(_diagnose(context, each) for each in scored))


def _diagnose(context: Context, scores: Scores) -> Diagnosis:
    labels, fallback = context.task.labels, context.safe_label
    reference, strata = context.per_item(context.patterns.reference), context.item_strata()
    items = scored_rows(scores.values, scores.rows, reference, strata, context.task.groups)
    truth, n_said = items.reference[items.checked], np.bincount(items.native, None, len(labels))
    sizes = np.bincount(truth, minlength=len(labels))
    hits = np.bincount(truth, truth == items.native[items.checked], len(labels))
    recalls = hits / np.maximum(sizes, 1)
    ranked = sorted(
        (label for label in range(len(labels)) if label != fallback),
        key=lambda k: (sizes[k] < FEWEST_ITEMS, recalls[k], n_said[k]),
    )
    found = [_measure(items, label, fallback) for label in ranked[:_MOST_ROWS]]
    first = next((each for each in found if each.verdict != "healthy" and each.area), found[0])
    message = _message(first, labels[first.label], labels[fallback])
    if first.verdict == "not-enough-data":
        is_left = not context.patterns.checked.all()
        message += f" {_LABEL_MORE if is_left else ALL_CHECKED}"
    if first.area and (scarce := [labels[k] for k in ranked if sizes[k] < FEWEST_ITEMS]):
        message += f" Too few items to judge: {listed(scarce, 3)}."
    if scores.censored is not None:
        censored = scores.censored[:, [first.label, fallback]].any(axis=1).mean()
        if censored > _MUCH_CENSORED:
            message += (
                f" On {percent(censored)} of the items one of the two scores is only an upper "
                "bound, which hides differences: ask the server for more top tokens."
            )
    return Diagnosis(
        name="separation",
        annotator=scores.annotator,
        verdict=first.verdict,
        message=message,
        label=labels[first.label],
        n_items=first.n_items,
        charted=("auc", "recall", "fallback_recall"),
        chance=0.5,
        rows=tuple(
            _row(each, f"{labels[each.label]} against {labels[fallback]}")
            for each in found
            if first.area
        ),
    )


def _measure(items: ScoredItems, label: int, fallback: int) -> _Separation:
    among = np.isin(items.reference[items.checked], (label, fallback))
    rows, odds = items.checked[among], items.scores[:, label] - items.scores[:, fallback]
    is_class, is_right = items.reference[rows] == label, items.native[rows] == items.reference[rows]
    if min(is_class.sum(), (~is_class).sum()) < FEWEST_ITEMS:
        width = spread(odds)
        return _Separation(label, separation_verdict(None, [], width), None, [], width, len(odds))
    units = items.units(items.checked).at(among)
    rates = (units.rate(is_right, side).interval for side in (is_class, ~is_class))
    recalls = [rate for rate in rates if rate]
    area, width = auc(odds[rows], is_class, units.weights, units.groups), spread(odds[rows])
    verdict = separation_verdict(area, recalls, width)
    return _Separation(label, verdict, area, recalls, width, len(rows))


def _message(found: _Separation, label: str, fallback: str) -> str:
    area = found.area
    recalls = (
        f"{percent(recall.value)} of {listed([name])}"
        for recall, name in zip(found.recalls, (label, fallback), strict=False)
    )
    return _MEANINGS[found.verdict].format(
        label=listed([label]),
        fallback=listed([fallback]),
        auc=f"AUC {area.value:.2f}, 95% interval {area.low:.2f} to {area.high:.2f}"
        if area
        else f"that {_TOO_FEW}",
        recalls=f"they find {' and '.join(recalls)}",
        width=f"{max(found.width or 0, 0.01):.2f}",
    )


def _row(found: _Separation, name: str) -> DiagnosisRow:
    recall, fallback_recall = found.recalls or (None, None)
    values = {"auc": found.area, "recall": recall, "fallback_recall": fallback_recall}
    return DiagnosisRow(
        name=name,
        values={measure: estimate(value, _TOO_FEW) for measure, value in values.items()},
        verdict=found.verdict,
    )
