"""The pieces that every section of a result is made of."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, model_validator

from annotaudit.interval import Interval

Verdict = Literal["fail", "warn", "unverified", "pass"]
Severity = Literal["fail", "warn", "info"]
VERDICTS: tuple[Verdict, ...] = ("fail", "warn", "unverified", "pass")  # worst first
LABEL_SOURCES = ("model", "vote", "corrected", "human")  # of an exported label


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)


def _is_none(value: Any) -> bool:
    return value is None


class Estimate(Section):
    """A value with its 95% interval, or the reason why there is none."""

    value: float | None
    low: float | None = Field(None, exclude_if=_is_none)
    high: float | None = Field(None, exclude_if=_is_none)
    reason: str | None = Field(None, exclude_if=_is_none)

    @property
    def interval(self) -> Interval | None:
        return None if self.value is None else Interval(self.value, self.low or 0, self.high or 0)

    @model_validator(mode="after")
    def _whole(self) -> "Estimate":
        if None in ((self.reason,) if self.value is None else (self.low, self.high)):
            raise ValueError("an estimate has a value with both bounds, or a reason")
        return self


def estimate(interval: tuple[float, float, float] | None, reason: str = "no data") -> Estimate:
    """An estimate from (value, low, high). `reason` is used when there is no interval."""
    if interval is None:
        return Estimate(value=None, reason=reason)
    # Rounding hides the last bits, which depend on the order of a sum.
    value, low, high = (round(float(number), 12) + 0.0 for number in interval)
    return Estimate(value=value, low=low, high=high)


class Finding(Section):
    id: str
    severity: Severity
    task: str
    annotator: str | None = None
    """None when the finding is about the task as a whole."""
    label: str | None = None
    message: str
    """What was found, with counts, ending in the next step. Of the data, it holds only `quotes`."""
    next_step: str | None = None
    """The message's last part, on its own."""
    quotes: tuple[str, ...] = Field((), exclude_if=lambda quotes: not quotes)
    """The data's values or words in the message. The card and --no-examples leave them out."""


class Skipped(Section):
    """A check that could not run."""

    check: str
    reason: str
