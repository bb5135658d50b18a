"""result.json."""

from typing import Any, Literal

from annotaudit.schema.base import Estimate, Finding, Section, Skipped, Verdict
from annotaudit.schema.change import Change
from annotaudit.schema.diagnosis import Diagnosis, Remedy
from annotaudit.schema.final import FinalDataset, Milestone
from annotaudit.schema.measures import (
    Agreements,
    Annotator,
    CrossCheck,
    Downstream,
    Example,
    GroupContrast,
    GroupShare,
    Reference,
    Slice,
    TaskClass,
)
from annotaudit.schema.provenance import Provenance
from annotaudit.schema.ranking import Ranking
from annotaudit.schema.recovery import Recovery
from annotaudit.schema.regression import Regression
from annotaudit.schema.repair import Repair, ReviewPoint

FORMAT = 1
# errors.csv. Without item text, it lacks the last two columns.
MOST_ERRORS = 100_000
ERROR_COLUMNS = ("task", "item", "annotator", "reference", "label", "corrected", "raw", "text")


class Task(Section):
    name: str
    labels: tuple[str, ...]
    ordinal: bool = False
    fallback: str | None
    fallback_source: Literal["given", "name", "most-over-used"] | None
    n_items: int
    n_reference: int
    verdict: Verdict
    train_on: str | None
    """The annotator that the verdict is about. None when there is no LLM."""
    reference: Reference
    agreement: Agreements
    classes: tuple[TaskClass, ...]
    annotators: tuple[Annotator, ...]
    change: Change | None = None
    """Against --baseline, or else the version that the report's folder held."""
    recoveries: tuple[Recovery, ...] = ()
    diagnoses: tuple[Diagnosis, ...] = ()
    remedies: tuple[Remedy, ...] = ()
    """From diagnose, best first."""
    ranking: Ranking | None = None
    slices: tuple[Slice, ...] = ()
    group_shares: tuple[GroupShare, ...] = ()
    group_contrasts: tuple[GroupContrast, ...] = ()
    regression: Regression | None = None
    downstream: tuple[Downstream, ...] = ()
    examples: tuple[Example, ...] = ()
    """Up to 2,000 of the judged candidate's errors, the items that a correction broke, and some
    that only others got wrong. Where there are more, a random few of each kind of error."""
    n_listed_errors: int | None = None
    """This task's rows in errors.csv. None in results from before that file."""
    cross_checks: tuple[CrossCheck, ...] = ()
    skipped: tuple[Skipped, ...] = ()
    repair: Repair | None = None
    can_repair: bool = False
    """Whether `--train-on repaired` would run, where the audit had a reason to ask."""
    review_curve: tuple[ReviewPoint, ...] = ()
    n_unchecked: int = 0
    """Items that an LLM was given and that have no reference label."""
    exported_accuracy: Estimate | None = None
    """Of the labels that `export` writes, on the rows that nobody checked."""
    exports_offsets: bool = False
    """Whether `export` corrects the labels by offsets."""
    n_more_labels: int | None = None
    """About how many more checked items should settle the classes that are not settled."""
    final: FinalDataset | None = None
    """With `--train-on final`."""
    n_labels_to_pass: Estimate | None = None
    """How many more labels `--until-pass` should take. The bounds are a range, and no 95%."""
    hardest_label: str | None = None
    """The label whose limit takes the most labels to meet. None: the accuracy does."""
    way_to_pass: tuple[Milestone, ...] = ()
    second_look: bool = False
    """Whether one person's stray flags could explain the fail."""

    def with_(self, *skipped: Skipped, **fields: Any) -> "Task":
        """With a check's sections, which are validated, and any checks that could not run."""
        return Task(**dict(self) | {"skipped": (*self.skipped, *skipped)} | fields)


class StoredResult(Section):
    format: Literal[1] = 1
    verdict: Verdict
    max_miss: float
    min_precision: float | None = None
    min_accuracy: float | None = None
    findings: tuple[Finding, ...]
    """Worst first."""
    tasks: tuple[Task, ...]
    provenance: Provenance
