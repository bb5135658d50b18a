"""Each class's recall and F1, on the weighted items that precision and macro-F1 rest on."""

from annotaudit.checks.measures.measured import Judged
from annotaudit.interval import Interval


def recall_and_f1(model: Judged) -> tuple[list[Interval | None], list[Interval | None]]:
    """By label. The values are scikit-learn's, given those weights.

    F1 is 2J / (1 + J), where J is the share of hits among the items that either side gave the
    label, so J's score interval gives one for F1.
    """
    truth, said, units = model.matched.reference, model.matched.said, model.matched.units
    recalls, f1s = [], []
    for label, miss in enumerate(model.misses):
        recall = units.rate(said == label, truth == label).interval
        hits = units.rate(said == truth, (truth == label) | (said == label)).interval
        f1 = hits and Interval(*(2 * one / (1 + one) for one in hits))
        precision = miss.precision.rate
        # A heavy stratum in which no miss was seen leaves no trace in Kish's sample size. The miss
        # rate's draws know every stratum.
        if units.weights is not None and recall and f1 and miss.rate:
            recall = _reaching(recall, 1 - miss.rate.high, 1 - miss.rate.low)
            if precision:
                ends = [_harmonic(precision.value, one) for one in recall]
                f1 = _reaching(f1, *ends, *(_harmonic(one, recall.value) for one in precision))
        recalls.append(recall)
        f1s.append(f1)
    return recalls, f1s


def _reaching(interval: Interval, *ends: float) -> Interval:
    return Interval(interval.value, min(interval.low, *ends), max(interval.high, *ends))


def _harmonic(precision: float, recall: float) -> float:
    return 2 * precision * recall / (precision + recall or 1)
