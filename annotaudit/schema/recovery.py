"""Whether score offsets get the missed items back."""

from typing import Literal

from annotaudit.schema.base import Estimate, Section
from annotaudit.stats.recovery_verdict import RecoveryVerdict


class ClassQuality(Section):
    label: str
    n_reference: int
    n_missed: int
    n_false_flags: int
    miss_rate: Estimate
    precision: Estimate
    share: float
    """Of all scored items."""


class Quality(Section):
    accuracy: Estimate
    macro_f1: Estimate
    classes: tuple[ClassQuality, ...]


class Margins(Section):
    """A histogram of one class's score minus the best other score, by reference class."""

    label: str
    edges: tuple[float, ...]
    in_class: tuple[int, ...]
    others: tuple[int, ...]
    threshold: float
    """Where the offsets move the decision to, from 0. Approximate with over two labels."""


class RerunAdvice(Section):
    """What would bring a rerun closer to the annotator that made the stored labels."""

    flags: tuple[str, ...]
    """An option and its value. FILE and MODEL are for the user to fill in."""
    advice: str


class Recovery(Section):
    annotator: str
    verdict: RecoveryVerdict
    message: str
    offsets: dict[str, float]
    fitted_to: Literal["human-shares", "prevalence", "prior"] | None
    n_scored: int
    n_reference: int
    native: Quality
    corrected: Quality
    """Out of fold."""
    gain: Estimate
    """Corrected minus native macro-F1."""
    lift: Estimate
    """Corrected macro-F1 minus that of corrected labels shuffled within each native label."""
    p_value: float | None
    label: str | None
    """The class that the native labels missed most. The next three fields are about it."""
    n_recovered: int
    n_false_flags_added: int
    meets_max_miss: bool | None
    """Whether the corrected labels meet the accepted miss rate in every class."""
    stored_match: Estimate
    """How often the scores' argmax equals the stored label."""
    label_mass: float | None
    """The mean probability that the model puts on the labels."""
    censored_rate: float = 0.0
    margins: tuple[Margins, ...] = ()
    n_mended: int | None = None
    """Checked items of any class whose stored label is wrong, and whose held-out one is right."""
    n_changed: int = 0
    """Scored items whose label the offsets change."""
    n_off_target: int = 0
    """Items of the fit that tied scores kept from the label that the shares called for."""
    left_out: tuple[str, ...] = ()
    """Labels with too few reference items, which macro-F1 leaves out on a task with many labels."""
    split_verdicts: tuple[RecoveryVerdict, ...] = ()
    """The verdict of each split into folds. The figures are those of a median split."""
    closer: RerunAdvice | None = None
    """Given when `stored_match` is too low for the rerun to be the same annotator."""

    def is_exported(self, stored_macro_f1: float | None) -> bool:
        """Whether they were verified, and beat the stored labels, which a rerun's may not."""
        match, corrected = self.stored_match.value, self.corrected.macro_f1.value or 0
        is_beaten = match is not None and match < 1 and (stored_macro_f1 or 0) >= corrected
        return self.verdict in ("recovered", "improved") and not is_beaten
