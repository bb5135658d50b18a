"""A regression's terms, corrected and not, and which conclusions the correction changes."""

from collections.abc import Iterator, Sequence
from math import ceil, floor, log10

from annotaudit.phrases import count, joined
from annotaudit.report.blocks import Block, Bullets, Chart, Key, Mark, Paragraph, Row, Table
from annotaudit.report.numbers import undefined
from annotaudit.report.task_view import TaskView
from annotaudit.report.text import closed, named, plain
from annotaudit.schema.base import Estimate
from annotaudit.schema.regression import Regression, Term

CITATION = "Egami et al., 2023"
REFERENCE = (
    "Egami, N., Hinck, M., Stewart, B. M. and Wei, H. (2023). Using imperfect surrogates for "
    "downstream inference: Design-based supervised learning for social science applications of "
    "large language models. *Advances in Neural Information Processing Systems*, 36."
)
_KEYS = {
    "corrected": Key("Corrected", "dot", "c1"),
    "raw": Key("As labelled", "ring", "muted"),
    "checked_only": Key("Checked items alone", "diamond", "c3"),
}
_MOST_CHANGES = 6
# A term that would be under this share of the axis is drawn larger.
_LEAST_VISIBLE = 0.02


class _Forest(Chart):
    @property
    def start(self) -> float:
        return -self.end

    @property
    def ticks(self) -> list[tuple[float, str]]:
        return [(self.end * at / 2, f"{self.end * at / 2:g}") for at in range(-2, 3)]

    @property
    def legend(self) -> list[Key]:
        """The rows name their own marks."""
        return super().legend[-1:]


def blocks(view: TaskView) -> list[Block]:
    if not (fit := view.task.regression):
        return [Paragraph(f"It was refused. {reason}") for reason in refusals(view)]
    found: list[Block] = [Paragraph(" ".join([*setting(fit), validity(view)]))]
    if sentences := changes(view, fit):
        found.append(Bullets("", sentences))
    return [*found, _chart(view, fit)]


def refusals(view: TaskView) -> list[str]:
    return [one.reason for one in view.task.skipped if one.check == "regression"]


def setting(fit: Regression) -> Iterator[str]:
    yield (
        f"The {fit.family} regression {_formula(fit)}, where truth is 1 for "
        f"{named(fit.positive)}, has {count(fit.n_rows, 'row')}, of which {fit.n_checked:,} are "
        "checked."
    )
    yield from map(plain, fit.notes)
    left_out = {
        "with a missing variable": fit.n_missing,
        "that no checked item can stand for": fit.n_uncovered,
        "that people found unlabellable": fit.n_unlabellable,
    }
    if parts := [f"{count(n, 'row')} {why}" for why, n in left_out.items() if n]:
        yield f"It leaves out {joined(parts)}."
    if fit.n_skipped:
        yield f"It takes the {count(fit.n_skipped, 'skipped item')} to be like the others."


def _formula(fit: Regression) -> str:
    """Whole, where one name would be cut short."""
    return (
        " ".join(map(named, fit.formula.split())) if len(fit.formula) > 99 else named(fit.formula)
    )


def validity(view: TaskView) -> str:
    reference = view.task.reference
    said = "The corrected estimates are valid whatever the verdict on the labels"
    if reference.sampling in ("design", "all-items") or reference.is_stated:
        return f"{said}: worse labels only widen their intervals."
    within = " within their strata" * (reference.sampling == "non-random")
    return f"{said}, provided that the checked items were drawn at random{within}."


def method(view: TaskView) -> Iterator[str]:
    """For a paper."""
    if view.task.regression:
        by = view.task.reference.group
        yield (
            "We corrected the regression for the LLMs' errors by design-based supervised learning "
            f"({CITATION}). A cross-fitted logit forecasts each row's true label from the LLMs' "
            "output and the regression's variables, and the forecast's errors on the checked "
            "items, over their chances of being checked, correct the estimating equations. "
            f"Standard errors are of the sandwich form{f', clustered by {named(by)}' if by else ''}"
            ", with Student's t where few items carry the variance."
        )


def results(view: TaskView) -> Iterator[str]:
    """For a paper."""
    if fit := view.task.regression:
        yield from (*setting(fit), closed(headline(fit)), *changes(view, fit))
        yield validity(view)


def headline(fit: Regression) -> str:
    if all(one.raw.value is None for one in fit.terms):
        return f"There is no uncorrected estimate, as {fit.terms[0].raw.reason}"
    changed = [one for one in _effects(fit) if _sign(one.raw) != _sign(one.corrected)]
    if not changed:
        return "Correction changes no conclusion on a term's sign"
    return f"Correction changes the conclusion on {joined([named(o.term) for o in changed], 4)}"


def changes(view: TaskView, fit: Regression) -> list[str]:
    """Those of a sign come before those of a size."""
    terms = sorted(_effects(fit), key=lambda one: _sign(one.raw) == _sign(one.corrected))
    return [
        f"The labels of {view.who(fit.annotator)} {change}: it is {shown(term, term.raw)} as "
        f"labelled, and {shown(term, term.corrected)} corrected."
        for term in terms
        if term.raw.value is not None and (change := _change(term))
    ][:_MOST_CHANGES]


def _effects(fit: Regression) -> list[Term]:
    return [one for one in fit.terms if one.term != "Intercept"] or [*fit.terms]


def _sign(one: Estimate) -> int:
    return ((one.low or 0) > 0) - ((one.high or 0) < 0)


def _change(term: Term) -> str | None:
    raw, corrected, name = _sign(term.raw), _sign(term.corrected), named(term.term)
    value, true = term.raw.value or 0, term.corrected
    is_ruled_out = not (true.low or 0) <= value <= (true.high or 0)
    if raw and not corrected:
        outcome = "rules out at that size" if is_ruled_out else "is too wide to confirm"
        return f"show an effect of {name} that the corrected estimate {outcome}"
    if raw != corrected:
        return f"{'reverse' if raw else 'hide'} the effect of {name}"
    if raw and is_ruled_out:
        return (
            f"{'over' if abs(value) > abs(true.value or 0) else 'under'}state the effect of {name}"
        )
    return None


def shown(term: Term, one: Estimate) -> str:
    """0.31 (0.12 to 0.50), with more decimals where the term's corrected interval needs them."""
    if one.value is None:
        return undefined(one)
    width = (term.corrected.high or 0) - (term.corrected.low or 0)
    digits = min(max(1 - floor(log10(width or 1)), 2), 12)
    return "{} ({} to {})".format(*(f"{n:z.{digits}f}" for n in (one.value, one.low, one.high)))


def table(view: TaskView) -> Table:
    if not (fit := view.task.regression):
        return Table("", (), ())
    rows = [
        [named(term.term), *(shown(term, getattr(term, field)) for field in _KEYS)]
        for term in fit.terms
    ]
    title = "Corrected and uncorrected coefficients" + ", in log-odds" * (fit.family == "logistic")
    columns = ["Term", *(key.name for key in _KEYS.values())]
    return Table(title, columns, rows, footer=[*setting(fit)])


def _chart(view: TaskView, fit: Regression) -> Chart:
    terms, rows = _effects(fit), []
    reach = max(map(_reach, terms)) or 1
    for term in terms:
        share = _reach(term) / reach
        times = 10 ** floor(-log10(share)) if 0 < share < _LEAST_VISIBLE else 1
        heading = named(term.term) + f", drawn {times:,} times its size" * (times > 1)
        for field, key in _KEYS.items():
            one: Estimate = getattr(term, field)
            marks = [Mark(key, *(times * n for n in one.interval))] if one.interval else []
            rows.append(Row(key.name, marks, shown(term, one), heading, field == "corrected"))
    unit = 10 ** floor(log10(reach))
    reading = (
        f"Each coefficient{', in log-odds,' * (fit.family == 'logistic')} with its 95% interval. "
        "Report the corrected one: the labels' own takes their errors for true, and the checked "
        "items alone leave out the other rows."
    )
    numbers = table(view)
    numbers.footer = ()
    end = ceil(reach / unit) * unit
    return _Forest(headline(fit), reading, rows, numbers, "index", ("No effect", 0), end)


def _reach(term: Term) -> float:
    estimates: Sequence[Estimate] = [getattr(term, field) for field in _KEYS]
    return max(abs(bound or 0) for one in estimates for bound in (one.low, one.high))
