"""Whether an annotator collapses onto the fallback."""

from dataclasses import dataclass
from statistics import NormalDist
from typing import Literal

import numpy as np

from annotaudit.checks.context import Context
from annotaudit.checks.fallback import Fallback
from annotaudit.checks.measures.misses import Miss
from annotaudit.checks.reference.comparison import Comparison, Matched, log_odds_ratio
from annotaudit.interval import Interval
from annotaudit.schema.base import estimate
from annotaudit.schema.measures import FallbackUse
from annotaudit.stats import rules
from annotaudit.stats.intervals import Z
from annotaudit.stats.significance import normal_tail


@dataclass(frozen=True)
class Collapse:
    use: FallbackUse
    p_value: float | None
    n_items: int
    n_said: int
    n_reference: int
    """Of the checked items: all, and those that the annotator and the reference call fallback."""


def check_collapse(
    context: Context, comparison: Comparison, fallback: Fallback, misses: list[Miss]
) -> Collapse | None:
    """None when no checked item can show it."""
    matched, plain, label = comparison.weighted.labelled(), comparison.plain, fallback.label
    if not len(matched.said) or not comparison.covers_dataset or context.n_labels < 2:
        return None
    # People's stray false flags make any careful model look fond of the fallback, so the excess
    # must also hold against their plurality, which has far fewer.
    views = [matched, matched.by_plurality()] if matched.n_raters.max() > 1 else [matched]
    # A lone person is their own plurality. Where people are known to stray, that proves nothing.
    if {miss.evidence for miss in misses} - {None} == {"at-human-level"}:
        views.append(matched.where(matched.n_raters > 1).by_plurality())
    log_ratio, error = min(log_odds_ratio(view, label) for view in views if len(view.said))
    # A label that was picked for being over-used is tested as one of K.
    n_tried = context.n_labels if fallback.source == "most-over-used" else 1
    z = NormalDist().inv_cdf(1 - context.level / 2 / n_tried)
    odds = Interval(*np.exp(log_ratio + np.array([0, -Z, Z]) * error))
    flow, baseline = _error_flow(matched, label) if context.n_labels >= 3 else (None, None)

    verdict: Literal["collapse", "over-used", "clear", "not-enough-data"]
    if np.exp(log_ratio - z * error) > rules.COLLAPSE_ODDS:
        singled_out = flow is not None and baseline is not None and flow.low > baseline
        verdict = "collapse" if singled_out or context.n_labels == 2 else "over-used"
    else:
        verdict = "clear" if odds.high < rules.CLEAR_ODDS else "not-enough-data"
    no_flow = "needs three classes" if context.n_labels < 3 else "no errors outside the fallback"
    plain = plain.where((plain.said < context.n_labels) & (plain.reference >= 0))
    return Collapse(
        FallbackUse(
            verdict=verdict,
            odds_ratio=estimate(odds),
            error_flow=estimate(flow, no_flow),
            flow_baseline=None if baseline is None else round(baseline, 12),
        ),
        p_value=min(1.0, n_tried * normal_tail((log_ratio - np.log(rules.COLLAPSE_ODDS)) / error)),
        n_items=round(plain.units.counts.sum()),
        n_said=round(plain.units.total(plain.said == label)),
        n_reference=round(plain.units.total(plain.reference == label)),
    )


def _error_flow(matched: Matched, label: int) -> tuple[Interval | None, float | None]:
    """The share of errors on the other classes that go to the fallback, and its chance level."""
    units, n_labels = matched.units, len(matched.votes)
    class_shares = [units.total(matched.shares(k)) / units.mass.sum() for k in range(n_labels)]
    errors, by_chance = np.zeros(len(matched.said)), 0.0
    for true in set(range(n_labels)) - {label}:
        wrong = matched.shares(true) * (matched.said != true)
        errors += wrong
        by_chance += units.total(wrong) * class_shares[label] / max(1 - class_shares[true], 1e-12)
    if not units.total(errors) > 0:
        return None, None
    baseline = max(1 / (n_labels - 1), by_chance / units.total(errors))
    return units.rate(matched.said == label, errors).interval, baseline
