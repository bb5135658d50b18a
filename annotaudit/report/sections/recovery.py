"""Whether score offsets get the missed items back."""

from collections.abc import Mapping, Sequence

from annotaudit.phrases import capital, count, joined, percent
from annotaudit.report import numbers
from annotaudit.report.blocks import Block, Fold, Histogram, Key, Paragraph, Table
from annotaudit.report.numbers import decimal, index, mark, rate, short_miss, short_rate
from annotaudit.report.task_view import TaskView
from annotaudit.report.text import closed, named
from annotaudit.schema.base import Estimate
from annotaudit.schema.recovery import ClassQuality, Margins, Recovery

BADGES = {
    "recovered": ("pass", "Recovered"),
    "improved": ("pass", "Improved"),
    "nothing-to-gain": ("info", "Nothing to gain"),
    "no-signal": ("fail", "No signal"),
    "harmful": ("fail", "Harmful"),
    "not-enough-data": ("unverified", "Not enough data"),
    "unverified": ("unverified", "Not verified"),
}
_EFFECTS = {
    "no-signal": "do no better than chance",
    "harmful": "make the labels worse",
    "nothing-to-gain": "do not improve the labels",
    "not-enough-data": "are not shown to help",
    "unverified": "cannot be checked without reference labels",
}
_MEETS = {True: "yes", False: "no", None: "unknown"}
_FITTED_TO = {
    "human-shares": "the reference's label shares",
    "prevalence": "the corrected prevalence",
    "prior": "the prior that was given",
    None: "not fitted",
}


def blocks(view: TaskView) -> list[Block]:
    found: list[Block] = []
    for at, recovery in enumerate(best_first(view)):
        # Its last words advise a diagnosis, whose remedies say more.
        said = closed(outcome(view, recovery)) if view.is_diagnosis else recovery.message
        found.append(Paragraph(said, (BADGES[recovery.verdict][0], in_a_word(recovery))))
        figures: list[Block] = [
            _histogram(view, recovery, one) for one in recovery.margins[:1] if one.edges and not at
        ]
        figures += [_before_and_after(recovery), _details(recovery)]
        found += [Fold(f"The figures for {named(recovery.annotator)}", figures)] if at else figures
    return found


def best_first(view: TaskView) -> list[Recovery]:
    """Offsets have no bearing on the final dataset."""
    return sorted(
        () if view.task.final else view.task.recoveries,
        key=lambda one: (
            one.annotator != view.task.train_on,
            one.verdict != "recovered",
            -(one.corrected.macro_f1.value or 0),
        ),
    )


def in_a_word(recovery: Recovery) -> str:
    """Beside a failing verdict, "Recovered" alone would read as "solved"."""
    partly = recovery.verdict == "recovered" and recovery.meets_max_miss is False
    return BADGES[recovery.verdict][1] + " in part" * partly


def outcome(view: TaskView, recovery: Recovery) -> str:
    """The gain beside the cost, over all classes. A fall in misses alone proves nothing."""
    said = f"Offsets for {view.who(recovery.annotator)} {_EFFECTS.get(recovery.verdict, '')}"
    if recovery.verdict not in _EFFECTS:
        pairs = _pairs(recovery)
        n_back = recovery.n_mended or sum(max(old.n_missed - new.n_missed, 0) for old, new in pairs)
        n_added = sum(max(new.n_false_flags - old.n_false_flags, 0) for old, new in pairs)
        said += f"get back {count(n_back, 'missed item')} and add {count(n_added, 'false flag')}"
        old, new = max(
            pairs, key=lambda two: (two[1].miss_rate.value or 0) - (two[0].miss_rate.value or 0)
        )
        is_more = (new.miss_rate.value or 0) > (old.miss_rate.value or 0)
        if is_more and new.n_missed > old.n_missed:
            said += (
                f", and misses of {named(old.label)} go from {short_miss(old)} to {short_miss(new)}"
            )
    before, after = recovery.native.macro_f1.value, recovery.corrected.macro_f1.value
    if before is not None and after is not None:
        said += f". Macro-F1 goes from {decimal(before)} to {decimal(after)}"
    return said + likeness(recovery)


def _pairs(recovery: Recovery) -> list[tuple[ClassQuality, ClassQuality]]:
    return [*zip(recovery.native.classes, recovery.corrected.classes, strict=False)]


def change(view: TaskView) -> tuple[Paragraph, Table | None] | None:
    """What the best offsets do, with a table if they help."""
    if not (recovery := next(iter(best_first(view)), None)):
        return None
    badge = BADGES[recovery.verdict][0], in_a_word(recovery)
    said = Paragraph(closed(outcome(view, recovery)), badge)
    if recovery.verdict in _EFFECTS:
        return said, None
    pairs = _pairs(recovery)
    figures = {
        old.label: (old.miss_rate, new.miss_rate, old.precision, new.precision)
        for old, new in pairs
    }
    is_weighted = any(
        mark(one.miss_rate, one.n_missed, one.n_reference) for two in pairs for one in two
    )
    return said, before_and_after(view, "offsets", figures, is_weighted=is_weighted)


def before_and_after(
    view: TaskView, what: str, figures: Mapping[str, Sequence[Estimate]], *, is_weighted: bool
) -> Table:
    """`figures` has each class's miss rates and then its precisions."""
    rows = []
    for label in (label for label in view.labels if label in figures):
        rates = ["none" if one.value is None else short_rate(one) for one in figures[label]]
        rows.append([named(label), " → ".join(rates[:2]), " → ".join(rates[2:])])
    columns = ["Class", "Miss rate" + ", weighted" * is_weighted, "Precision"]
    return Table(f"Before → after {what}", columns, rows)


def likeness(recovery: Recovery) -> str:
    """It follows every recovery figure, which means little if the rerun is another annotator."""
    match = recovery.stored_match.value
    if match is None:
        return ""
    return f". The scores' top label matches {percent(match)} of the stored labels"


def _before_and_after(recovery: Recovery) -> Table:
    rows = [
        {
            "Class": named(one.label),
            "Offsets": stage,
            **numbers.miss_cells(one),
            "False flags": f"{one.n_false_flags:,}",
            "Precision": rate(one.precision) if one.share else "never given",
            "Share": percent(one.share),
        }
        for pair in _pairs(recovery)
        for stage, one in zip(("before", "after"), pair, strict=True)
    ]
    return Table.of(f"{named(recovery.annotator)} before and after offsets", rows, folded=True)


def _histogram(view: TaskView, recovery: Recovery, margins: Margins) -> Histogram:
    label, who = named(margins.label), view.who(recovery.annotator)
    moved = f"offsets move the threshold from 0 to {decimal(margins.threshold)}"
    title = {
        "recovered": f"{who} scores items of {label} higher, and {moved}",
        "no-signal": f"{who} scores items of {label} much like the others",
    }.get(recovery.verdict, f"On {label}, {moved}")
    reading = (
        f"The margin is the score of {label} minus the best other score. Items to the right of "
        "a threshold get that label. The less the two shapes overlap, the more can be recovered."
    )
    series = [
        (Key(f"{side}: {count(sum(counts), 'item')}", "bar", colour), counts)
        for side, colour, counts in (
            (f"Reference is {label}", "c1", margins.in_class),
            ("Any other label", "c7", margins.others),
        )
    ]
    return Histogram(capital(title), reading, margins.edges, series, margins.threshold)


def _details(recovery: Recovery) -> Table:
    mass, censored = recovery.label_mass, recovery.censored_rate
    rows = {
        "Items scored": f"{recovery.n_scored:,}, of which {recovery.n_reference:,} are checked",
        "Macro-F1 before": index(recovery.native.macro_f1),
        "Macro-F1 after": index(recovery.corrected.macro_f1),
        "Gain in macro-F1": numbers.between(
            recovery.native.macro_f1, recovery.corrected.macro_f1, recovery.gain
        ),
        "Lift": index(recovery.lift, signed=True),
        "P-value": numbers.p_value(recovery.p_value),
        "Accuracy before": rate(recovery.native.accuracy),
        "Accuracy after": rate(recovery.corrected.accuracy),
        "Verdict of each split into folds": ", ".join(recovery.split_verdicts),
        "Left out of macro-F1": joined([*map(named, recovery.left_out)]),
        "Labels changed": f"{recovery.n_changed:,}",
        "Held back by tied scores": f"{recovery.n_off_target:,}" * bool(recovery.n_off_target),
        "Meets the accepted miss rate": _MEETS[recovery.meets_max_miss],
        "Rerun matches the stored label": rate(recovery.stored_match),
        "Probability on the labels": "" if mass is None else percent(mass),
        "Scores outside the server's list": percent(censored) if censored else "",
        "Offsets fitted to": _FITTED_TO[recovery.fitted_to],
    }
    offsets = [(f"Offset of {named(one)}", f"{by:+.3f}") for one, by in recovery.offsets.items()]
    title = f"Offsets and tests for {named(recovery.annotator)}"
    known = [row for row in (*rows.items(), *offsets) if row[1]]
    return Table(title, ["Measure", "Value"], known, folded=True)
