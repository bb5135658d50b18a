"""The catalogue of findings: all that is said about each. Checks supply only the facts."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

from annotaudit.candidates import opening, spoken
from annotaudit.schema.base import Finding, Severity


@dataclass(frozen=True)
class FindingKind:
    id: str
    severity: Severity
    """A check may give another, by the weight of its evidence."""
    titles: tuple[str, str]
    """With a label, and without one."""
    sentence: str
    next_step: str
    cases: Mapping[str, tuple[str, str]] = field(default_factory=dict)
    """A further sentence, and another next step. Either may be empty."""
    command: Literal["sample", "rerun", "export", "list-answers"] = "sample"
    """What the report offers to run, when this finding decides the verdict."""
    marks_class: bool = False
    """Whether it lowers the verdict of its label, and not only the annotator's."""
    always_stated: bool = False
    """Whether the summary gives it even when a class explains the verdict."""
    is_doubt: bool = False
    """Whether it shows a lack of evidence, which leaves a task unverified, and no fault."""

    def on(
        self,
        task: str,
        *cases: str | None,
        severity: Severity | None = None,
        annotator: str | None = None,
        label: str | None = None,
        quotes: tuple[str, ...] = (),
        **facts: object,
    ) -> Finding:
        """The last case that has a next step gives it."""
        parts = [(self.sentence, self.next_step), *(self.cases[case] for case in cases if case)]
        facts |= {"annotator": annotator, "label": label}
        facts |= {"who": opening(annotator or ""), "whom": spoken(annotator or "")}
        next_step = [step for _, step in parts if step][-1].format(**facts)
        sentences = [sentence.format(**facts) for sentence, _ in parts if sentence]
        return Finding(
            id=self.id,
            severity=severity or self.severity,
            task=task,
            annotator=annotator,
            label=label,
            message=" ".join([*sentences, next_step]),
            next_step=next_step,
            quotes=quotes,
        )


_UNSETTLED = "It may be chance, given how many tests were run, but it is worth a look."
_MORE_LABELS = "Have people label more items (`annotaudit sample`) to settle it."
ALL_CHECKED = "Every item is checked already, so only more data can settle it."
_REVIEW = "Have people review the riskiest rows until it passes (`annotaudit label --until-pass`)."
_SHARPEN = "Sharpen the guideline for this class, for people and models alike."
_AGREE = (
    "On whether an item is '{label}', the models agree {raw} of the time over {n_items:,} items, "
    "and kappa is {kappa}."
)
_EVIDENCE = {
    "gold": ("", ""),
    "confirmed": ("That is clearly more than people miss of each other's.", ""),
    "at-human-level": (
        "People miss about as many of each other's: the class is hard to agree on.",
        _SHARPEN,
    ),
    "may-be-disagreement": (
        "People disagree on this class too, which may explain it.",
        _MORE_LABELS,
    ),
    "under-use": (
        "It under-uses the label relative to these human labels. With one person an item, their "
        "own errors cannot be told from the model's.",
        "",
    ),
    "two-way": (
        "The disagreement goes both ways, relative to these human labels; with one person an "
        "item, it may be their noise.",
        "Have a second person label the same items (`annotaudit label --as NAME`) to settle it "
        "or, if this person's labels are final, pass --trust-reference.",
    ),
    "slips": (
        "That person's stray flags could explain it.",
        "Have them, or someone else, take a blind second look (`annotaudit label --second-look`).",
    ),
    "weighted": ("That rests on the weighting, which may not fit this sample.", _MORE_LABELS),
    "unsettled": (_UNSETTLED, _MORE_LABELS),
}

MINORITY_MISS = FindingKind(
    "minority-miss",
    "fail",
    ("Items of {} are missed", "A class is missed"),
    "{who} missed {n_missed:,} of {n_reference:,} '{label}' items{rate}.",
    "Do not train on its '{label}' labels yet. Rerun the model with --model and --prompt to see "
    "whether the class can be recovered.",
    {
        "scored": (
            "",
            "Do not train on its '{label}' labels yet. See whether offsets recover it, or whether "
            "another prompt or model does better.",
        ),
        **_EVIDENCE,
    },
)
OVER_FLAGGING = FindingKind(
    "over-flagging",
    "warn",
    ("{} is given too often", "Too many items are flagged"),
    "",
    "Review what it labelled '{label}' before training, or tighten the prompt.",
    {
        "fallback": (
            "{who} labelled {n_missed:,} of {n_reference:,} '{fallback}' items as '{label}'{rate}.",
            "",
        ),
        "others": (
            "{who} labelled {n:,} of {others} of other classes as '{label}'. Its false-flag rate "
            "({rate}) is over {limit}{precision}.",
            "",
        ),
        **_EVIDENCE,
    },
    command="rerun",
    marks_class=True,
)
LOW_PRECISION = FindingKind(
    "low-precision",
    "warn",
    ("Too few of the items labelled {} have that label", "A label is too often wrong"),
    "{who} gave '{label}' to {n_given:,} checked items, and {n_right:,} of them have it. {basis} "
    "precision ({rate}) is under the accepted {limit}.",
    "Have people review what it labelled '{label}' before training, or define the label more "
    "narrowly.",
    {
        "gold": ("", ""),
        "confirmed": ("People confirm clearly more of each other's.", ""),
        "at-human-level": (
            "People confirm no more of each other's: the class is hard to agree on.",
            _SHARPEN,
        ),
        "may-be-disagreement": _EVIDENCE["may-be-disagreement"],
        "under-use": ("It over-uses the label relative to these human labels.", ""),
        "two-way": _EVIDENCE["two-way"],
    },
    command="rerun",
    marks_class=True,
)
LOW_ACCURACY = FindingKind(
    "low-accuracy",
    "fail",
    ("", "The accuracy is under the target"),
    "The accuracy of {whom} ({rate}) is under the {limit} asked for.",
    f"{_REVIEW} Or use a better model or prompt.",
    {"final": ("", _REVIEW)},
    command="rerun",
    always_stated=True,
)
UNSURE_ACCURACY = FindingKind(
    "unsure-accuracy",
    "warn",
    ("", "The accuracy is not surely at the target"),
    "The accuracy of {whom} ({rate}) is not surely the {limit} asked for.",
    _MORE_LABELS,
    {"final": ("", _REVIEW)},
    always_stated=True,
    is_doubt=True,
)
TOO_MANY_LEFT = FindingKind(
    "errors-left",
    "fail",
    ("Too many errors of {} are left", "Too many errors are left"),
    "",
    _REVIEW,
    {
        "missed": ("{who} misses {rate} of '{label}', over the accepted {limit}.", ""),
        "false": ("In {whom}, the precision of '{label}' ({rate}) is under {limit}.", ""),
    },
    marks_class=True,
)
FALLBACK_COLLAPSE = FindingKind(
    "fallback-collapse",
    "warn",
    ("The labels collapse into {}", "The labels collapse into the fallback"),
    "{who} drifts to '{label}'{guessed}: it gave that label to {n_said:,} of {n_items:,} checked "
    "items, and the reference to {n_reference:,}. Its odds of that label are {times} times the "
    "reference's ({low} to {high}).",
    "Look for a default answer in the prompt, such as 'if unsure', or in the parser.",
    {
        "flow": ("{flow} of its errors on other classes went there.", ""),
        "unsettled": (_UNSETTLED, ""),
    },
    command="rerun",
)
CONSTANT_OUTPUT = FindingKind(
    "constant-output",
    "warn",
    ("Every answer is {}", "Every answer is the same"),
    "{who} answered '{label}' on all {items} that it labelled, so its labels cannot tell items "
    "apart.",
    "Check the prompt, and that failed answers were not filled in with a default.",
    command="rerun",
)
UNANSWERED = FindingKind(
    "unanswered",
    "warn",
    ("Many items of {} got no label", "Many items got no label"),
    "{who} gave no label on {n:,} of {n_all:,} {items} ({share}: {causes}).",
    "Label these items again or leave them out; never fill them with the fallback. `annotaudit "
    "export --long` lists them.",
    {
        "weighted": ("For the whole dataset, the rate is {rate}.", ""),
        "ties": (
            "",
            "Break the ties with one more model or a person, or choose one model with --train-on.",
        ),
        "blank-sets": (
            "",
            "If a blank cell means that no label applies, write [] there, in the reference too: "
            "blank cells are left out, which hides misses.",
        ),
    },
    command="list-answers",
    marks_class=True,
    always_stated=True,
)
POOR_PARTITION = FindingKind(
    "poor-partition",
    "warn",
    ("One model's part misses too much of {}", "One model's part is poor"),
    "{items} have a label from {model} alone, which misses too many '{label}' items ({rate}). The "
    "vote's rate averages over that part and the others.",
    "Label the part of {model} again, or review the rows that `annotaudit export` marks.",
    command="export",
    marks_class=True,
    always_stated=True,
)
POOR_SLICE = FindingKind(
    "poor-slice",
    "warn",
    ("One slice misses too much of {}", "One slice is poor"),
    "On the {items} whose '{column}' is '{value}', {whom} missed {n_missed:,} of "
    "{n_reference:,} '{label}' items. The rate there ({rate}) is over the accepted {limit}, and "
    "the overall rate hides that.",
    "Label that slice again, or leave it out.",
    command="rerun",
    marks_class=True,
    always_stated=True,
)
AGREEMENT_ILLUSION = FindingKind(
    "agreement-illusion",
    "warn",
    ("The models agree because they miss {}", "The agreement is an illusion"),
    _AGREE
    + " The agreement is an illusion: it comes from all of them avoiding the label, and every "
    "model missed {n_missed:,} of {n_reference:,} such items. Their mean miss rate is {rate}.",
    "Do not take the models' agreement as proof of quality: change the prompt or the models, and "
    "check the result against people.",
    {"doubt": ("People's own disagreement may explain that.", "")},
)
SHARED_BLIND_SPOT = replace(
    AGREEMENT_ILLUSION,
    id="shared-blind-spot",
    titles=("The models miss the same items of {}", "The models miss the same items"),
    sentence=_AGREE
    + " They share a blind spot: every model missed {n_missed:,} of {n_reference:,} such "
    "items, so no vote can find those. Their mean miss rate is {rate}.",
)
CHANCE_AGREEMENT = FindingKind(
    "chance-agreement",
    "warn",
    ("Agreement on {} is mostly chance", "Agreement is mostly chance"),
    _AGREE,
    "Have people label a sample (`annotaudit label`), which can tell.",
    {
        "mostly-chance": (
            "That agreement is mostly chance. The class may be truly rare, or all of them may "
            "miss it; their labels alone cannot tell which.",
            "",
        ),
        "models-disagree": ("They agree little more than chance would give.", ""),
    },
)
PREVALENCE_EFFECT = FindingKind(
    "prevalence-effect",
    "info",
    ("Kappa is low only because {} is rare", "Kappa is low for a rare class"),
    _AGREE + " Kappa is low because the class is rare, not because it is missed: the models find "
    "{recall} of it, at a precision of {precision}.",
    "Report the miss rate and the precision beside kappa.",
)
NON_RANDOM_SAMPLE = FindingKind(
    "non-random-sample",
    "warn",
    ("", "The checked items do not look like a random sample"),
    "",
    "Draw the next items with `annotaudit sample`, which records how they were chosen. If these "
    "were drawn at random, say so with --random-sample.",
    {
        "labels": (
            "The checked items do not look like a random sample: items that {kind} are {n:,} of "
            "{n_all:,} checked items ({share}), but {dataset_share} of the dataset.",
            "",
        ),
        "rows": (
            "The checked items do not look like a random sample: some rows were checked more "
            "often than others, most of all {which}.",
            "",
        ),
        "weighted": ("The estimates are weighted to undo this.", ""),
        "blind": (
            "A large part of the dataset was not checked at all, so misses cannot be estimated.",
            "",
        ),
        "by-reference": (
            "The estimates are weighted to undo a choice by the models' labels. But the checked "
            "items hold one class, or about equally many of each, as if chosen by their reference "
            "label. If they were, the estimates are wrong: audit those items alone for their miss "
            "rates.",
            "",
        ),
    },
)
UNCOVERED_ITEMS = FindingKind(
    "uncovered-items",
    "warn",
    ("", "No checked item stands for some rows"),
    "No checked item can stand for {rows} ({share} of the dataset): {which}.",
    "Have people label a sample of those rows (`annotaudit label`). Earlier labels are kept.",
    {
        "figures": ("The figures are for the other rows.", ""),
        "rounds": ("", "Have people go on until those pass too (`annotaudit label --until-pass`)."),
        "looks": (
            "",
            "Have people label a sample of those rows (`annotaudit label`). If the checked items "
            "were drawn at random from all the rows, say so with --random-sample.",
        ),
    },
    always_stated=True,
    is_doubt=True,
)
SKIPPED_ITEMS = FindingKind(
    "skipped-items",
    "warn",
    ("", "The verdict depends on skipped items"),
    "People skipped {n:,} of the {items} that they reached. Those could all be errors, and the "
    "figures leave them out.",
    "Have people label them (`annotaudit label --skipped`). They can add a class that is missing, "
    "or answer 'unlabellable' where no label is right.",
    {
        "rounds": (
            "An item on which people are tied counts as skipped.",
            "Have people give their best answer, or 'unlabellable' where no label is right "
            "(`annotaudit sample --until-pass` asks again).",
        )
    },
    always_stated=True,
    is_doubt=True,
)
CIRCULAR_REFERENCE = FindingKind(
    "circular-reference",
    "warn",
    ("", "The reference looks like a copy of the labels under audit"),
    "",
    "Audit the files that were exported, with people's own labels, or have people label new items "
    "(`annotaudit sample`).",
    {
        "export": (
            "The data comes from `annotaudit export`, so on {items} the reference and the labels "
            "under audit are one and the same. Those reference labels were left out.",
            "",
        ),
        "copy": (
            "{who} equals the reference on all {items}, as a copy would.",
            "Audit against labels that people gave without seeing the model's. If they did, pass "
            "--trust-reference.",
        ),
        "people": (
            "The {n_kept:,} that people gave were used, though how they were chosen is not known.",
            "",
        ),
    },
    always_stated=True,
)
REGRESSION = FindingKind(
    "regression",
    "fail",
    ("", "This version loses something that the baseline had"),
    "",
    "Keep the baseline, or read the broken items and mend the change.",
    {
        "worse": ("{who} is worse than the baseline: macro-F1 changes by {gain}.", ""),
        "mixed": ("{who} is not surely worse than the baseline overall, but it loses a class.", ""),
        "lost": ("Its miss rate of '{lost}' changes by {rise} points.", ""),
    },
    always_stated=True,
)
TUNED_ON_REFERENCE = FindingKind(
    "tuned-on-reference",
    "warn",
    ("", "This version looks tuned on the checked items"),
    "",
    "Have people label a fresh sample (`annotaudit label`), and keep it out of the prompt.",
    {
        "changed": (
            "This version fixes {n_fixed:,} of the {items} that were checked before it existed. At "
            "the rate of the other items, about {expected} would have changed, so these look tuned "
            "on, and cannot clear it.",
            "",
        ),
        "quoted": ("The prompt quotes {items}, which stand for no others.", ""),
        "may-be-errors": ("If those were quoted for being errors, the others flatter it.", ""),
        "others": ("", "The verdict rests on the other checked items."),
    },
    always_stated=True,
    is_doubt=True,
)
LABEL_SHIFT = FindingKind(
    "label-shift",
    "warn",
    ("The share of {} has moved in the new items", "More or fewer new items have no label"),
    "",
    "The items or the model have changed. Have people label a small sample of the new rows "
    "(`annotaudit label`).",
    {
        "label": ("{who} gives '{label}' to {after} of the {items}, against {before} before.", ""),
        "unanswered": (
            "{who} gives no label to {after} of the {items}, against {before} before.",
            "",
        ),
        "checked": ("", "The items or the model have changed: read the new rows' errors."),
    },
    always_stated=True,
)
LABEL_MISMATCH = FindingKind(
    "label-mismatch",
    "warn",
    ("{} is not used on both sides", "Models and reference use different labels"),
    "",
    "Map other spellings with --alias RAW=LABEL, or declare the label set with --labels.",
    {
        "model-only": (
            "LLMs answered {given} {n:,} times, which the reference never uses (it has {labels}). "
            "These count as labels of their own, so each is scored as an error.",
            "",
        ),
        "model": (
            "{annotator} answered {given} in {n:,} of {n_all:,} cases, but the labels are "
            "{labels}. Those answers count as unparsed.",
            "",
        ),
        "reference": (
            "The reference has {n:,} answers such as {given}, but the labels are {labels}. Those "
            "answers count as unparsed.",
            "",
        ),
        "apart": (
            "Some annotators use only {first}, and others only {second}, so they never agree.",
            "",
        ),
    },
    always_stated=True,
)
PREFILLED_REFERENCE = FindingKind(
    "prefilled-reference",
    "warn",
    ("", "People saw a model's suggestion"),
    "People started from a model's suggestion in {n:,} of their annotations. They tend to keep "
    "what they are shown, so the models may miss more than it seems.",
    "Have a sample labelled blind, with no suggestion shown (annotaudit sample).",
)
RECOVERABLE = FindingKind(
    "recoverable",
    "info",
    ("Missed items of {} can be recovered", "Missed items can be recovered"),
    "{outcome}",
    "{advice}",
)
LOW_MASS = FindingKind(
    "low-mass",
    "info",
    ("", "The rerun does not answer with the labels"),
    "The scores of {annotator} put {mass} of the probability mass on the labels, so they say "
    "little about what it would answer.",
    "If its reply is JSON, add --answer-prefix; if it reasons or thinks first, --samples 1; if it "
    "uses other words, --label-word.",
    {
        "replies": (
            "",
            "See the score file's column 'raw'. Raise --max-tokens if replies are cut off, or say "
            "where the label is with --answer-field or --answer-pattern.",
        )
    },
)

CATALOGUE = {kind.id: kind for kind in list(globals().values()) if isinstance(kind, FindingKind)}


def with_all_checked(finding: Finding) -> Finding:
    """The finding as it reads when no item is left to label."""
    if finding.next_step != _MORE_LABELS:
        return finding
    message = finding.message.removesuffix(_MORE_LABELS) + ALL_CHECKED
    return finding.model_copy(update={"message": message, "next_step": ALL_CHECKED})


def kind_of_finding(finding: Finding) -> FindingKind:
    """A result from a later release may hold an id that this one lacks."""
    title = finding.id.replace("-", " ").capitalize()
    return CATALOGUE.get(finding.id) or FindingKind(finding.id, "warn", ("", title), "", "")
