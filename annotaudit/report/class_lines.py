"""One sentence on each class: whether to train on it, and the figure behind that."""

from collections.abc import Iterator
from dataclasses import dataclass

from annotaudit.findings import kind_of_finding
from annotaudit.phrases import as_typed, count, joined, percent
from annotaudit.report import numbers
from annotaudit.report.findings import observation, title
from annotaudit.report.numbers import roughly
from annotaudit.report.task_view import FEW_ITEMS, TaskView
from annotaudit.report.text import closed, named
from annotaudit.report.verdict_words import OPENINGS
from annotaudit.schema.base import VERDICTS, Finding, Verdict
from annotaudit.schema.measures import Annotator, AnnotatorClass

_DOUBTS = {
    "uncovered-items": "the uncovered rows",
    "skipped-items": "the skipped items",
    "tuned-on-reference": "the unchecked rows",
}
_WITH_FIGURES = ("regression", "label-shift", "low-accuracy", "unsure-accuracy")


@dataclass
class Line:
    verdict: Verdict
    reason: str
    label: str | None = None
    opening: str = ""
    detail: str = ""

    @property
    def sentence(self) -> str:
        return closed(f"{self.opening}: {self.reason}" if self.opening else self.reason)

    @property
    def statement(self) -> str:
        """Without the advice."""
        return closed(f"on {named(self.label)}, {self.reason}" if self.label else self.reason)


def lines(view: TaskView) -> list[Line]:
    """One for each class, and one for each reason for the verdict that no class states."""
    if view.subject is None:
        return [Line("unverified", "there are no LLM labels to judge")]
    found = [_class_line(view, view.subject, cell) for cell in view.worst_first]
    stated = {line.verdict for line in found}
    reasons: dict[str, Verdict] = {
        _stated(view, view.subject, finding): _verdict_of(finding)
        for finding in reversed(view.deciding)
        if kind_of_finding(finding).always_stated or view.task.verdict not in stated
    }
    if not view.has_reference:
        # "Use with care" would promise more than the task's own verdict.
        return [*found, *(Line("unverified", reason) for reason in reasons)]
    found += [Line(verdict, reason) for reason, verdict in reasons.items()]
    # What leaves every class open is said before the classes.
    return sorted(
        found,
        key=lambda line: (
            VERDICTS.index(line.verdict),
            line.verdict == "unverified" and bool(line.label),
        ),
    )


def _verdict_of(finding: Finding) -> Verdict:
    if kind_of_finding(finding).is_doubt:
        return "unverified"
    return "fail" if finding.severity == "fail" else "warn"


def _stated(view: TaskView, subject: Annotator, finding: Finding) -> str:
    """A title alone would not say how many items got no label, or whose part is poor."""
    if finding.id == "unanswered" and set(subject.unanswered) == {"tie"}:
        n_items = count(subject.unanswered["tie"], "item")
        return f"{view.who(subject.name)} gave no label to {n_items}, where the LLMs were tied"
    if finding.id not in ("unanswered", "poor-partition", "poor-slice", *_DOUBTS, *_WITH_FIGURES):
        return title(finding)
    said = observation(finding)
    return (
        named(subject.name) + said.removeprefix(subject.name)
        if said.startswith(subject.name)
        else said
    )


def _class_line(view: TaskView, subject: Annotator, cell: AnnotatorClass) -> Line:
    who, opening = view.who(subject.name), OPENINGS[cell.verdict].format(named(cell.label))
    if not view.has_reference:
        reason = f"{who} gave it to {_share(cell)}, and none was checked"
    elif cell.verdict == "unverified":
        reason = _doubt(view, subject, cell)
    elif cell.verdict != "pass":
        reason = "; ".join(_faults(view, subject, cell)) or missed(view, cell)
    elif strays := _strays(view, cell.label):
        # To say "train on it" would bless the others' misses.
        opening = f"Items of {named(cell.label)} are found, but the label is not pure"
        reason = f"{joined(strays, 3)} items got it too, and {_precision(view, subject, cell)}"
    else:
        excuse = ", and people miss about as many" * (cell.evidence == "at-human-level")
        reason = missed(view, cell) + excuse
    return Line(cell.verdict, reason, cell.label, opening, _detail(view, cell))


def missed(view: TaskView, cell: AnnotatorClass) -> str:
    if view.task.final and cell.miss_rate.value is None:
        return f"the miss rate is {numbers.undefined(cell.miss_rate)}"
    verb = "misses about" if view.task.final else "missed"
    counted = f"{view.who(view.task.train_on)} {verb} {numbers.missed(cell)}"
    if cell.miss_rate.value is None:
        return f"{counted} (the rate is {numbers.undefined(cell.miss_rate)})"
    mark = numbers.mark(cell.miss_rate, cell.n_missed, cell.n_reference)
    return f"{counted}, a{mark} miss rate of {numbers.rate(cell.miss_rate)}"


def _precision(view: TaskView, subject: Annotator, cell: AnnotatorClass) -> str:
    return f"the precision of {view.who(subject.name)} is {view.precision(subject, cell)}"


def _faults(view: TaskView, subject: Annotator, cell: AnnotatorClass) -> Iterator[str]:
    who, causes = (
        view.who(subject.name),
        {one.id for one in view.deciding if one.label == cell.label},
    )
    right = view.precision(subject, cell)
    if is_missed := cell.miss_verdict == "flag" and cell.evidence != "at-human-level":
        yield missed(view, cell)
    if "low-precision" in causes or (view.task.final and cell.precision_verdict == "flag"):
        only = "only " * bool(cell.precision.value)
        yield f"of the items that {who} gave it, {only}{right} truly have it"
    elif "over-flagging" in causes:
        flags = numbers.rate(cell.false_flag_rate)
        yield f"{who} gives it to {flags} of other items, and its precision is {right}"
    elif causes & {"fallback-collapse", "constant-output"} and not is_missed:
        own, true = map(numbers.short_rate, (cell.share, view.reference_share(cell.label)))
        yield (
            f"{who} gives it to {own} of items and the reference to {true}, so it hides other "
            f"classes' misses, and its precision is {right}"
        )
    if "unanswered" in causes:
        yield f"{count(sum(cell.unanswered.values()), 'checked item')} of it got no label"
    if "poor-partition" in causes:
        yield "one model's part of the dataset misses too much of it"
    if "poor-slice" in causes:
        yield "one slice of the dataset misses too much of it"


def _share(cell: AnnotatorClass) -> str:
    return "no item" if cell.share.value is None else f"{numbers.short_rate(cell.share)} of items"


def _doubt(view: TaskView, subject: Annotator, cell: AnnotatorClass) -> str:
    """Why the evidence neither clears the class nor condemns it."""
    miss, limit = cell.miss_rate.value, f"the accepted {as_typed(view.max_miss[cell.label])}"
    if cell.n_reference == 0:
        if cell.share.value is None:
            return f"no answer of {view.who(subject.name)} was read as a label"
        return f"{view.who(subject.name)} gave it to {_share(cell)}, and the reference to none"
    if cell.miss_verdict == "clear" or cell.evidence == "at-human-level":
        if cell.precision_verdict != "not-enough-data":
            unknown = joined([_DOUBTS[one.id] for one in view.deciding if one.id in _DOUBTS])
            return missed(view, cell) + f", but {unknown} may hold many more errors" * bool(unknown)
        least = as_typed(view.min_precision or 0)
        return f"{_precision(view, subject, cell)}, which is not surely the {least} asked for"
    if miss is None or cell.n_reference < FEW_ITEMS:
        return missed(view, cell) + ", on too few items to judge" * (miss is not None)
    if miss > view.max_miss[cell.label]:
        return f"{missed(view, cell)}. That is over {limit}, but not surely so"
    return f"{missed(view, cell)}. That is within {limit}, but it could be well over"


def _strays(view: TaskView, label: str) -> list[str]:
    """The classes in trouble whose misses mostly got this label."""
    return [
        named(other.label)
        for other in view.worst_first
        if other.verdict in ("fail", "warn") and other.miss_verdict == "flag"
        if other.missed_as and other.missed_as[0].label == label
    ]


def _detail(view: TaskView, cell: AnnotatorClass) -> str:
    entry, parts = view.classes[cell.label], []
    ceiling, hidden = entry.human_miss_rate.value, entry.n_hidden
    unchecked = view.task.reference.sampling != "all-items"
    in_doubt = cell.verdict != "pass" and cell.miss_verdict != "clear"
    if (
        unchecked
        and in_doubt
        and not view.task.final
        and hidden.value is not None
        and hidden.value >= 1.5
    ):
        spread = f"{roughly(hidden.low or 0)} to {roughly(hidden.high or 0)}"
        amount = f"About {roughly(hidden.value)} such items ({spread})"
        parts.append(f"{amount} are likely hidden in the dataset.")
    if cell.miss_verdict == "flag" and ceiling is not None:
        parts.append(f"For comparison, one person misses {percent(ceiling)} of what another finds.")
    return " ".join(parts)
