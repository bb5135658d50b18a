"""Agreement, each annotator's errors against the reference, slices, and what a model inherits."""

from typing import Literal

from pydantic import Field

from annotaudit.schema.base import Estimate, Section, Verdict
from annotaudit.schema.ranking import AltTest

SECOND_LOOK = " (second look)"  # ends the name of a person's later answers
BLANK, OTHERS = "(blank)", "(other values)"  # slices that are no group


class Agreement(Section):
    n_items: int
    """Items with two or more labels."""
    n_annotators: int
    raw: Estimate
    fleiss_kappa: Estimate
    krippendorff_alpha: Estimate
    """Ordinal on an ordinal task, otherwise nominal."""
    gwet_ac1: Estimate
    note: str | None = None
    """Why raw agreement is high and kappa low, when they are."""


class Agreements(Section):
    llm: Agreement | None
    human: Agreement | None


AgreementVerdict = Literal[
    "agreement-illusion",
    "shared-blind-spot",
    "misses",
    "at-human-level",
    "over-flags",
    "prevalence-effect",
    "healthy",
    "agreement-unsettled",
    "mostly-chance",
    "models-disagree",
    "consistent",
    "not-enough-data",
]


class TaskClass(Section):
    """One class against the rest."""

    label: str
    n_reference: int
    minority: bool
    """Whether its human share is under 1/K."""
    raw: Estimate
    """Among LLMs, as are the next three."""
    fleiss_kappa: Estimate
    krippendorff_alpha: Estimate
    gwet_ac1: Estimate
    agreement_verdict: AgreementVerdict | None
    """None with fewer than two LLMs."""
    human_agreement: Agreement | None
    human_share: Estimate
    """Among the human-labelled items, uncorrected."""
    prevalence: Estimate
    """In the whole dataset, corrected for how the human-labelled items were chosen."""
    human_miss_rate: Estimate
    """How often one person misses what another found: the human ceiling."""
    n_hidden: Estimate
    """Items of the class, in the whole dataset, that the train-on annotator labelled otherwise."""
    max_miss: float | None = None
    """The miss rate that is accepted for it. None: the result's."""


class LabelCount(Section):
    label: str
    n: int


class AnnotatorClass(Section):
    label: str
    n_labelled: int
    """Items in the whole dataset that got this label."""
    share: Estimate
    n_reference: int
    n_missed: int
    miss_rate: Estimate
    precision: Estimate
    false_flag_rate: Estimate
    """How often items of the other classes get this label."""
    miss_verdict: Literal["flag", "clear", "not-enough-data"]
    evidence: (
        Literal[
            "gold", "confirmed", "at-human-level", "may-be-disagreement", "under-use", "two-way"
        ]
        | None
    ) = None
    """What a flag rests on. `at-human-level` also excuses a rate that is just over the limit."""
    precision_verdict: Literal["flag", "clear", "not-enough-data"] | None = None
    """None in results from before precision was judged."""
    verdict: Verdict
    missed_as: tuple[LabelCount, ...] = ()
    """Where the misses went, commonest first. The vote's ties are the remainder."""
    unanswered: dict[str, int] = {}
    """Items of this reference class with no label, by status."""
    recall: Estimate | None = None
    """Counted as precision and macro-F1 are, so it need not be 1 minus a weighted miss rate."""
    f1: Estimate | None = None
    """None, as is recall, for people and in results of the first releases."""


class FallbackUse(Section):
    verdict: Literal["collapse", "over-used", "clear", "not-enough-data"]
    odds_ratio: Estimate
    """The annotator's odds of the fallback over the humans'."""
    error_flow: Estimate
    """The share of its errors that went to the fallback; needs three classes."""
    flow_baseline: float | None = None


class RawAnswer(Section):
    raw: str
    n: int
    label: str | None
    status: str


class Annotator(Section):
    name: str
    role: Literal["llm", "human", "gold", "derived"]
    verdict: Verdict | None
    """None for people and gold: they are the reference, and get counts and shares alone."""
    n_answered: int
    unanswered: dict[str, int]
    fallback_rate: Estimate
    accuracy: Estimate
    baseline_accuracy: Estimate
    """The accuracy of always answering the fallback, on the same items."""
    macro_f1: Estimate
    cohen_kappa: Estimate
    weighted_kappa: Estimate | None = None
    """Quadratic; on ordinal tasks."""
    fallback_use: FallbackUse | None = None
    alt_test: AltTest | None = None
    classes: tuple[AnnotatorClass, ...]
    raw_answers: tuple[RawAnswer, ...] = ()
    """The commonest answers behind each label and status, unless all are spelled as labels."""
    confusion: dict[str, dict[str, int]] = {}
    """Checked items by reference label, then by the label given. Tied votes are left out, as are
    zeros past 20 labels. Empty for people and gold."""


class Reference(Section):
    """What the verdict rests on."""

    kind: Literal["gold", "several-humans", "one-human", "none"]
    n_humans: int
    n_ties: int
    """Items on which the humans have no strict plurality."""
    sampling: Literal["none", "all-items", "random", "non-random", "design"]
    """How the checked items look. Only `design`, or `random` with `is_stated`, is a fact."""
    is_stated: bool = False
    """Whether the user stated that they were drawn at random."""
    n_uncovered: int = 0
    """Items for which no checked item can stand. They are in no estimate."""
    n_skipped: int = 0
    n_unlabellable: int = 0
    unlabellable_share: Estimate | None = None
    """Of the covered items. The verdict is for the others."""
    group: str | None = None
    """The column, given or guessed, whose values are not independent."""
    n_choices: float = 1
    """How many independent candidates the judged one may have been picked from."""
    partitioned: bool = False
    """Whether the vote was judged per partition, by each one's own models."""
    note: str | None = None
    """Who made the reference labels, in the user's words."""
    caveats: tuple[str, ...] = ()


class Example(Section):
    """An item that a model missed, or that a correction broke."""

    item: str
    text: str | None
    reference: str
    answers: dict[str, str | None]
    """By annotator, for the LLMs that saw the item and their vote. None: no label."""
    raw: dict[str, str] = {}
    """By annotator, a wrong answer as it was written, unless that is just the label."""
    corrected: dict[str, str] = {}
    """By annotator, what offsets or the repair make of a wrong label, or of a right one that
    they break."""
    repaired: str | None = Field(None, exclude_if=lambda label: label is None)
    """The label from a repair that is recommended but not judged, where it changes the label."""
    by: dict[str, str] = Field({}, exclude_if=lambda values: not values)
    """Its value in each --by column."""
    tied: tuple[str, ...] = ()
    """The annotators whose vote was tied, which counts as a miss."""

    def is_missed_by(self, annotator: str) -> bool:
        return annotator in self.tied or self.answers.get(annotator) not in (None, self.reference)


class CrossCheck(Section):
    among: Literal["llm", "human"]
    statistic: Literal["fleiss_kappa", "krippendorff_alpha"]
    library: str
    n_items: int
    ours: float | None
    theirs: float | None
    note: str | None = None


class SliceClass(Section):
    label: str
    n_reference: int
    n_missed: int
    miss_rate: Estimate
    differs: bool
    """From the rest of the dataset, after correcting for the number of tests."""


class Slice(Section):
    column: str
    value: str
    annotator: str
    n_items: int
    fallback_rate: Estimate
    fallback_differs: bool
    classes: tuple[SliceClass, ...]


class GroupShare(Section):
    """A label's share of the items that have one value in a --by column."""

    column: str
    value: str
    label: str
    raw: Estimate
    """In the train-on annotator's labels."""
    corrected: Estimate
    """Allowing for its errors in this group."""
    difference: Estimate
    """The corrected share minus that of all other items."""
    n_items: int | None = None
    n_checked: int | None = None
    """Both are None in results from before they were stored."""
    start: float | None = None
    """For a date or a year, when the period starts: 2020.5 is July."""


class GroupContrast(Section):
    """A label's share in one group minus that in another."""

    column: str
    label: str
    kind: Literal["pair", "trend"]
    """A trend is that difference along a straight line through all the periods."""
    value: str
    other: str
    raw: Estimate
    corrected: Estimate


class DownstreamClass(Section):
    label: str
    n_reference: int
    n_missed: int
    miss_rate: Estimate
    precision: Estimate


class Downstream(Section):
    """One classifier, tested on held-out human labels."""

    trained_on: Literal["llm", "corrected", "human"]
    annotator: str | None
    n_train: int
    n_test: int
    accuracy: Estimate
    macro_f1: Estimate
    classes: tuple[DownstreamClass, ...]
