"""methods.md: this audit's design and figures, as paragraphs for a paper."""

from collections.abc import Iterator

from annotaudit.candidates import KINDS
from annotaudit.phrases import count, joined
from annotaudit.report import class_lines, markdown, summary
from annotaudit.report.datasheet import Datasheet, ModelFacts
from annotaudit.report.sections import groups, misses, overview, ranking, recovery, repair
from annotaudit.report.sections.provenance import NOT_RECORDED
from annotaudit.report.task_view import TaskView
from annotaudit.report.text import closed, named
from annotaudit.report.verdict_words import VERDICT_WORDS

_MOST_CLASSES = 6
_MOST_ROWS = 3000
# By the words that cite them.
_REFERENCES = {
    "Calderon et al., 2025": "Calderon, N., Reichart, R. and Dror, R. (2025). The alternative "
    "annotator test for LLM-as-a-judge: How to statistically justify replacing human annotators "
    "with LLMs. *Proceedings of ACL*.",
    "Dawid and Skene, 1979": "Dawid, A. P. and Skene, A. M. (1979). Maximum likelihood estimation "
    "of observer error-rates using the EM algorithm. *Applied Statistics*, 28(1), 20–28.",
    "Fleiss, 1971": "Fleiss, J. L. (1971). Measuring nominal scale agreement among many raters. "
    "*Psychological Bulletin*, 76(5), 378–382.",
    "Holm, 1979": "Holm, S. (1979). A simple sequentially rejective multiple test procedure. "
    "*Scandinavian Journal of Statistics*, 6(2), 65–70.",
    "Wilson, 1927": "Wilson, E. B. (1927). Probable inference, the law of succession, and "
    "statistical inference. *Journal of the American Statistical Association*, 22(158), 209–212.",
}


def methods(datasheet: Datasheet) -> str:
    models = [_model(one) for one in datasheet.models()]
    annotation = [*datasheet.protocol(), *[closed(f"the LLMs: {'; '.join(models)}")] * bool(models)]
    annotation += [*datasheet.post_processing()[1:], *datasheet.missing()]
    validation = [*datasheet.validation(), *dict.fromkeys(_analysis(datasheet))]
    parts = ["## Methods", *(markdown.inline(" ".join(one)) for one in (annotation, validation))]
    for view in datasheet.views:
        parts.append(f"## Results for {markdown.inline(named(view.task.name))}")
        parts.append(markdown.inline(" ".join(_results(view))))
        if view.has_reference and view.models:
            parts.append(markdown.table(misses.table(view, in_full=False), _MOST_ROWS))
    parts += ["## Limitations", markdown.inline(" ".join(datasheet.limitations()))]
    cited = [f"- {entry}" for words, entry in _REFERENCES.items() if words in parts[2]]
    return "\n\n".join([*parts, "## References", "\n".join(cited)]) + "\n"


def _model(one: ModelFacts) -> str:
    facts = [one.model, one.revision != NOT_RECORDED and f"revision {one.revision}", one.note]
    known = ", ".join(fact for fact in facts if fact and fact != NOT_RECORDED)
    return f"{named(one.name)} ({known or f'version {NOT_RECORDED}'})"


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
            yield "Agreement is raw and Fleiss' kappa (Fleiss, 1971), with a bootstrap interval."
        if not view.has_reference:
            continue
        yield (
            "A class's miss rate is the share of its items that got another label, and its "
            "precision the share of the items given its label that truly have it. We accepted "
            f"{summary.limits(result)}. A class counts as missed only if its whole interval lies "
            "above the accepted rate, and fails only after correction for multiple tests "
            "(Holm, 1979)."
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


def _results(view: TaskView) -> Iterator[str]:
    task, subject = view.task, view.subject
    yield f"The verdict: {VERDICT_WORDS[task.verdict].lower()}."
    yield from filter(None, [summary.constant(view), overview.drift(view)])
    if subject and view.has_reference:
        lines = class_lines.lines(view)
        yield from (line.statement for line in lines[:_MOST_CLASSES])
    yield from filter(None, [*overview.agreement(view), summary.illusion(view)])
    if view.is_comparison and task.ranking:
        yield closed(ranking.outcome(view, task.ranking))
        yield from filter(None, [ranking.cheapest(view, task.ranking)])
    if tests := [(one.name, one.alt_test) for one in view.models if one.alt_test]:
        rates = [f"{test.winning_rate:.2f} for {view.who(name)}" for name, test in tests]
        epsilon = tests[0][1].epsilon
        yield f"With epsilon {epsilon:g}, the winning rate is {joined(rates, len(rates))}."
    yield from (said.text for said, _ in filter(None, [recovery.change(view), repair.change(view)]))
    yield from repair.expected_accuracy(view)
    yield from map(closed, groups.widest_gaps(view))
    if task.n_more_labels:
        yield f"About {count(task.n_more_labels, 'more label')} should settle the open classes."
