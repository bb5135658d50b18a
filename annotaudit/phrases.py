"""Counts, rates and lists in words. Every percentage that a user reads is made here."""

from collections.abc import Sequence
from typing import Protocol

from annotaudit.interval import Interval


class Ranged(Protocol):
    """An `Interval`, or an `Estimate` that has a value."""

    @property
    def value(self) -> float | None: ...
    @property
    def low(self) -> float | None: ...
    @property
    def high(self) -> float | None: ...


def percent(rate: float | None) -> str:
    """Whole points, but a rate that is not quite 0 or 1 never reads as 0% or 100%."""
    # Rounded as a stored estimate is, so that a sentence and a table agree at 56.5%.
    rate = round(float(rate or 0), 12)
    if 0 < rate < 0.0005 or 0.9995 <= rate < 1:
        return "under 0.1%" if rate < 0.5 else "over 99.9%"
    return f"{rate:.1%}" if 0 < rate < 0.0095 or 0.9905 < rate < 1 else f"{rate:.0%}"


def as_typed(limit: float) -> str:
    """A rate that the user set, which is never rounded."""
    return f"{100 * limit:g}%"


def bounds(rate: Ranged) -> str:
    return f"{percent(rate.low)} to {percent(rate.high)}"


def span(rate: Ranged) -> str:
    return percent(rate.value) + f", 95% interval {bounds(rate)}" * (rate.low != rate.high)


def with_bounds(rate: Ranged) -> str:
    """75% (55 to 88%). A rate that is known exactly has no interval."""
    if rate.low == rate.high:
        return percent(rate.value)
    return f"{percent(rate.value)} ({percent(rate.low)[:-1]} to {percent(rate.high)})"


def points(difference: float | None) -> str:
    """A difference between two rates, with its sign and no unit."""
    size = round(100 * (difference or 0), 10)
    return f"{size:+z.1f}" if 0 < abs(size) < 0.95 else f"{size:+.0f}" if size else "0"


def change(gain: Ranged) -> str:
    return f"{gain.value:+z.2f}, 95% interval {gain.low:+z.2f} to {gain.high:+z.2f}"


def added_up(before: Ranged, after: Ranged, gain: Ranged, *, are_rates: bool = False) -> Interval:
    """The gain to print beside two rounded figures: their difference, inside its interval."""

    def shown(value: float) -> float:
        if not are_rates:
            return round(value, 2)
        return round(value, 3) if "." in percent(value) else int(percent(value)[:-1]) / 100

    by = round(shown(after.value or 0) - shown(before.value or 0), 12)
    return Interval(by, min(gain.low or 0, by), max(gain.high or 0, by))


def moved(before: Ranged, after: Ranged, gain: Ranged) -> str:
    """from 0.77 to 0.84, by +0.07 (95% interval +0.03 to +0.12)"""
    if None in (before.value, after.value, gain.value):
        return "up or down by an unknown amount"
    by, low, high = (f"{number:+z.2f}" for number in added_up(before, after, gain))
    return f"from {before.value:.2f} to {after.value:.2f}, by {by} (95% interval {low} to {high})"


def count(n: float, noun: str, plural: str = "") -> str:
    return f"{n:,.0f} {noun if round(n) == 1 else plural or noun + 's'}"


def statuses(counts: dict[str, int]) -> str:
    return ", ".join(f"{n:,} {status}" for status, n in counts.items() if n) or "none"


def expected_accuracy(accuracy: Ranged, n_unchecked: int, n_uncovered: int, n_skipped: int) -> str:
    rows = count(n_unchecked - n_uncovered, "covered row" if n_uncovered else "row")
    said = f"Expected accuracy of the {rows} that nobody checked: {with_bounds(accuracy)}."
    if n_uncovered:
        said += f" That of the {count(n_uncovered, 'uncovered row')} is not known."
    if n_skipped:
        said += f" It is lower if the {count(n_skipped, 'skipped item')} held more errors."
    return said


def gone_sentence(labels: Sequence[str]) -> str:
    has = "classes {} have" if labels[1:] else "class {} has"
    return f"The {has.format(joined(labels))} gone: no row that nobody checked gets that label."


def joined(parts: Sequence[str], most: int = 6, word: str = "and") -> str:
    """'a, b and c', or 'a, b and 9 more'."""
    shown = list(parts)
    if len(shown) > most:
        shown[most - 1 :] = [f"{len(shown) - most + 1:,} more"]
    return f" {word} ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


def capital(sentence: str) -> str:
    """A name keeps its case, because its mark comes first."""
    return sentence[:1].upper() + sentence[1:]


def most_of_it(n_labels: float, n_items: int, unseen: Sequence[str]) -> str:
    """Advice for when a pass would take most of the dataset. Nobody has given `unseen` labels."""
    if unseen and 4 * n_labels > n_items:
        return (
            f"Nobody has found {joined(unseen)} yet, and a pass must rule out its misses. If it "
            "does not matter, drop it from --labels, or add --max-miss LABEL=0.99."
        )
    advice = "That is most of the dataset: try a better model or prompt first."
    return advice * (2 * n_labels > n_items)
