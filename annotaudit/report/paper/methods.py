"""methods.md: this audit's design and figures, as paragraphs for a paper."""

from collections.abc import Iterator
from dataclasses import replace

from annotaudit.candidates import KINDS
from annotaudit.phrases import joined
from annotaudit.report import class_lines, markdown, summary
from annotaudit.report.blocks import Table
from annotaudit.report.datasheet import Datasheet, ModelFacts
from annotaudit.report.numbers import rate
from annotaudit.report.sections import (
    accuracy,
    groups,
    misses,
    overview,
    ranking,
    recovery,
    regression,
    repair,
    slices,
)
from annotaudit.report.task_view import TaskView
from annotaudit.report.text import closed, named

_MOST_CLASSES = 6
_MOST_ROWS = 3000
_VERDICTS = {
    "fail": "The labels fail the audit.",
    "warn": "The audit advises care with these labels.",
    "unverified": "The evidence is not enough to judge the labels.",
    "pass": "The labels pass the audit.",
}
_OF_A_CLASS = {
    "fail": "fails",
    "warn": "calls for care",
    "unverified": "is not settled",
    "pass": "passes",
}
# By the words that cite them.
_REFERENCES = {
    "Calderon et al., 2025": "Calderon, N., Reichart, R. and Dror, R. (2025). The alternative "
    "annotator test for LLM-as-a-judge: How to statistically justify replacing human annotators "
    "with LLMs. *Proceedings of ACL*.",
    "Cohen, 1960": "Cohen, J. (1960). A coefficient of agreement for nominal scales. *Educational "
    "and Psychological Measurement*, 20(1), 37–46.",
    "Dawid and Skene, 1979": "Dawid, A. P. and Skene, A. M. (1979). Maximum likelihood estimation "
    "of observer error-rates using the EM algorithm. *Applied Statistics*, 28(1), 20–28.",
    regression.CITATION: regression.REFERENCE,
    "Fay and Feuer, 1997": "Fay, M. P. and Feuer, E. J. (1997). Confidence intervals for directly "
    "standardized rates: A method based on the gamma distribution. *Statistics in Medicine*, "
    "16(7), 791–801.",
    "Fleiss, 1971": "Fleiss, J. L. (1971). Measuring nominal scale agreement among many raters. "
    "*Psychological Bulletin*, 76(5), 378–382.",
    "Holm, 1979": "Holm, S. (1979). A simple sequentially rejective multiple test procedure. "
    "*Scandinavian Journal of Statistics*, 6(2), 65–70.",
    "Wilson, 1927": "Wilson, E. B. (1927). Probable inference, the law of succession, and "
    "statistical inference. *Journal of the American Statistical Association*, 22(158), 209–212.",
}


def methods(datasheet: Datasheet) -> str:
    annotation = [*datasheet.protocol(), *_models(datasheet), *datasheet.unknown_versions()]
    annotation += [*datasheet.post_processing()[1:], *datasheet.missing()]
    design = [*datasheet.validation(), *dict.fromkeys(_analysis(datasheet))]
    parts = ["## Methods", *(markdown.inline(" ".join(one)) for one in (annotation, design))]
    for view in datasheet.views:
        task = f" for {markdown.inline(named(view.task.name))}" * (view.n_tasks > 1)
        parts += [f"## Results{task}", markdown.inline(validation(view))]
        parts.append(markdown.inline(" ".join(_results(view))))
        parts.append(markdown.inline(" ".join(regression.results(view))))
        for table in (one for one in _tables(view) if one.rows):
            parts += [f"{markdown.inline(table.title)}:", markdown.table(table, _MOST_ROWS)]
    parts += ["## Limitations", markdown.inline(" ".join(datasheet.limitations()))]
    cited = [f"- {entry}" for words, entry in _REFERENCES.items() if words in parts[2]]
    return "\n\n".join(filter(None, [*parts, "## References", "\n".join(cited)])) + "\n"


def validation(view: TaskView) -> str:
    """The paragraph that a paper cannot do without."""
    sentences = [*accuracy.paragraph(view)]
    return " ".join([*sentences, *["Brackets hold 95% intervals."] * bool(sentences)])


def _tables(view: TaskView) -> Iterator[Table]:
    yield from (accuracy.classes(view), accuracy.annotators(view), accuracy.others_classes(view))
    if view.is_weighted:
        yield misses.table(view, in_full=False)
    yield replace(regression.table(view), footer=())


def _models(datasheet: Datasheet) -> Iterator[str]:
    """A lone LLM has been named already, unless there is more to say of it."""
    models = [_model(one) for one in datasheet.models()]
    if models[1:] or (models and not datasheet.unknown_versions()):
        yield f"The {'LLMs were' if models[1:] else 'LLM was'} {joined(models, len(models))}."


def _model(one: ModelFacts) -> str:
    known = ", ".join(
        filter(None, [one.model, one.revision and f"revision {one.revision}", one.note])
    )
    return named(one.name) + f" ({known})" * bool(known)


def _analysis(datasheet: Datasheet) -> Iterator[str]:
    """The methods that this audit used, and no others."""
    result, views = datasheet.result, datasheet.views
    yield (
        f"We audited the labels with annotaudit {result.provenance.version}. Brackets hold 95% "
        "intervals, which for plain shares are score intervals (Wilson, 1927)."
    )
    for view in views:
        task, reference = view.task, view.task.reference
        if task.agreement.llm or task.agreement.human:
            yield (
                "We give agreement among annotators both raw and as Fleiss' kappa (Fleiss, 1971), "
                "with a bootstrap interval."
            )
        if not view.has_reference:
            continue
        yield (
            "We measured accuracy, macro-F1 and Cohen's kappa (Cohen, 1960) against the reference "
            "labels, the last two with bootstrap intervals"
            + " for the LLMs" * bool(task.final)
            + "."
        )
        yield (
            "A class's miss rate is the share of its items that got another label, and its "
            "precision the share of the items given its label that truly have it. We accepted "
            f"{summary.limits(result)}. A class counts as missed only if its whole interval lies "
            "above the accepted rate, and fails only after correction for multiple tests "
            "(Holm, 1979)."
        )
        if task.final:
            yield (
                "People reviewed the rows that were likeliest to be wrong. In the final dataset, "
                "their labels count as right, and the errors in the other rows are bounded from a "
                "stratified random sample, by gamma intervals (Fay and Feuer, 1997). All its "
                "intervals follow from those, and its tests are corrected by Bonferroni's method."
            )
        if reference.kind != "gold" and reference.n_humans > 1:
            yield (
                "The reference label is the raters' strict plurality. In a weighted miss rate, an "
                "item belongs to a class by the share of its raters who said so."
            )
        if reference.sampling != "all-items":
            by = "" if reference.sampling == "random" else " and by the strata of the sample"
            yield (
                f"Miss rates are weighted to {view.population}: items are post-stratified by the "
                f"annotator's label{by}, with a Beta posterior in each stratum."
            )
        if view.is_weighted:
            yield "A weighted miss rate therefore need not be 1 minus the recall."
        if group := reference.group or result.provenance.study.get("group"):
            yield f"Intervals allow for the clustering of items by {named(group)}."
        if any(one.fitted_to not in (None, "prior") for one in task.recoveries):
            yield "Offsets on the labels' scores were tested by five-fold cross-validation."
        if view.is_comparison:
            yield "Annotators were compared by paired tests of macro-F1, corrected likewise."
        kinds = [one.kind for one in task.ranking.candidates] if task.ranking else []
        kinds += [task.repair.name] if task.repair else []
        yield from (kind.method for kind in KINDS.values() if kind.name in kinds and kind.method)
        if any(one.alt_test for one in view.models):
            yield "We also ran the alternative annotator test (Calderon et al., 2025)."
        if task.group_shares:
            yield "Shares by group are corrected by post-stratifying on the group and the label."
            yield "We call a difference between groups clear only after Bonferroni's correction."
        yield from regression.method(view)


def _results(view: TaskView) -> Iterator[str]:
    task, subject = view.task, view.subject
    yield _VERDICTS[task.verdict]
    yield from filter(None, [summary.constant(view)])
    if subject and view.has_reference:
        # A finding's quotations are blanked in a datasheet. The slices are named further on.
        lines = [one for one in class_lines.lines(view) if one.label or " …" not in one.reason]
        yield from (_on_a_class(view, line) for line in lines[:_MOST_CLASSES])
    yield from _drift(view)
    yield from filter(None, [*overview.agreement(view), summary.illusion(view)])
    if view.is_comparison and task.ranking:
        yield closed(ranking.outcome(view, task.ranking))
        yield from filter(None, [ranking.cheapest(view, task.ranking)])
    if tests := [(one.name, one.alt_test) for one in view.models if one.alt_test]:
        rates = [f"{test.winning_rate:.2f} for {view.who(name)}" for name, test in tests]
        epsilon = tests[0][1].epsilon
        yield f"With epsilon {epsilon:g}, the winning rate is {joined(rates, len(rates))}."
    yield from (said.text for said, _ in filter(None, [recovery.change(view), repair.change(view)]))
    yield from (*repair.changed_rows(view), *repair.expected_accuracy(view))
    yield from map(closed, [*slices.differences(view), *groups.widest_gaps(view)])


def _on_a_class(view: TaskView, line: class_lines.Line) -> str:
    """A class may be called 0, so it is introduced as one."""
    if line.label is None:
        return line.sentence
    cell = next(one for one in view.worst_first if one.label == line.label)
    reason = class_lines.missed(view, cell) if line.verdict == "pass" else line.reason
    return closed(f"the class {named(line.label)} {_OF_A_CLASS[line.verdict]}: {reason}")


def _drift(view: TaskView) -> Iterator[str]:
    fallback, subject = view.task.fallback, view.subject
    if subject is None or fallback is None or subject.fallback_rate.value is None:
        return
    said = (
        f"The share of the fallback label, {named(fallback)}, is {rate(subject.fallback_rate)} in "
        f"the labels of {view.who(subject.name)}"
    )
    if view.has_reference and (true := view.reference_share(fallback)).value is not None:
        covered = ", on the covered rows" * bool(view.task.reference.n_uncovered)
        said += f" and {rate(true)} in the reference{covered}"
    yield f"{said}."
