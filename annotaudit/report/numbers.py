"""How numbers read. An estimate that is undefined reads as its reason."""

from annotaudit.phrases import added_up, percent, points, with_bounds
from annotaudit.schema.base import Estimate, estimate
from annotaudit.schema.measures import AnnotatorClass, DownstreamClass, SliceClass
from annotaudit.schema.recovery import ClassQuality

Counted = AnnotatorClass | SliceClass | DownstreamClass | ClassQuality


def decimal(value: float, *, signed: bool = False) -> str:
    return f"{round(value, 2) + 0.0:{'+' if signed else ''}.2f}"


def roughly(n: float) -> str:
    """Two significant figures, for an estimated number of items."""
    return f"{round(float(f'{n:.2g}')):,}"


def undefined(estimate: Estimate) -> str:
    """A reason that explains itself after a colon is too long for a table's cell."""
    return f"undefined: {(estimate.reason or '').split(': ')[0].rstrip('.')}"


def rate(estimate: Estimate) -> str:
    """75% (55 to 88%)"""
    return undefined(estimate) if estimate.value is None else with_bounds(estimate)


def mark(estimate: Estimate, n_hits: int, n: int) -> str:
    """What follows a rate that a reader would not get from its count."""
    differs = estimate.value is not None and percent(estimate.value) != percent(n_hits / max(n, 1))
    return " weighted" * differs


def miss(cell: Counted) -> str:
    """89% (83 to 93%) weighted"""
    return rate(cell.miss_rate) + mark(cell.miss_rate, cell.n_missed, cell.n_reference)


def short_miss(cell: Counted) -> str:
    return short_rate(cell.miss_rate) + mark(cell.miss_rate, cell.n_missed, cell.n_reference)


def missed(cell: Counted) -> str:
    return f"{cell.n_missed:,} of {cell.n_reference:,}"


def miss_cells(cell: Counted) -> dict[str, str]:
    """A table's two columns on misses."""
    return {"Missed": missed(cell), "Miss rate": miss(cell)}


def beside_a_mark(cell: Counted) -> str:
    return f"{short_miss(cell)}, {missed(cell)}" if cell.n_reference else "none checked"


def difference(estimate: Estimate) -> str:
    """+5 points (+1 to +9)"""
    if estimate.value is None:
        return undefined(estimate)
    return f"{points(estimate.value)} points ({points(estimate.low)} to {points(estimate.high)})"


def between(before: Estimate, after: Estimate, gain: Estimate, *, are_rates: bool = False) -> str:
    """A table's cell on the change between two figures that the table shows too."""
    if None not in (before.value, after.value, gain.value):
        gain = estimate(added_up(before, after, gain, are_rates=are_rates))
    return difference(gain) if are_rates else index(gain, signed=True)


def index(estimate: Estimate, *, signed: bool = False) -> str:
    """0.07 (-0.01 to 0.22)"""
    if estimate.value is None:
        return undefined(estimate)
    numbers = (estimate.value, estimate.low or 0, estimate.high or 0)
    return "{} ({} to {})".format(*(decimal(number, signed=signed) for number in numbers))


def short_rate(estimate: Estimate) -> str:
    return "undefined" if estimate.value is None else percent(estimate.value)


def short_index(estimate: Estimate) -> str:
    return "undefined" if estimate.value is None else decimal(estimate.value)


def p_value(p: float | None) -> str:
    return "not tested" if p is None else "under 0.001" if p < 0.001 else f"{p:.3f}"
