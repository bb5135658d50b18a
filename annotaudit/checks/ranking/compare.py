"""What `compare` adds to an audit: more candidates, paired tests, and the alternative test."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial

from annotaudit.candidates import KINDS, opening, spoken
from annotaudit.checks.candidates.contexts import with_candidate
from annotaudit.checks.context import Context
from annotaudit.checks.measures.measured import Judged, Measured, judge
from annotaudit.checks.ranking.alt_test import FEWEST_ITEMS, alt_tests
from annotaudit.checks.ranking.order import lead_in_words, ranked, unanswered_notes
from annotaudit.checks.ranking.pairs import paired_tests
from annotaudit.checks.ranking.shared_errors import shared_errors
from annotaudit.phrases import joined, percent
from annotaudit.schema.base import Skipped
from annotaudit.schema.ranking import AltTest, Candidate, PairedTest, Ranking
from annotaudit.schema.result import Task

_ADVISED_HUMANS = 3
_named = partial(joined, most=4)


def winner(context: Context) -> str | None:
    if not context.candidates:
        return None
    context, _ = _with_combinations(context)
    candidates, _ = ranked(context, [judge(context, name) for name in context.candidates])
    return next((one.name for one in candidates if one.macro_f1.value is not None), None)


def with_comparison(measured: Measured, task: Task) -> Task:
    tests, (context, missing) = alt_tests(measured.context), _with_combinations(measured.context)
    models = {
        name: measured.models.get(name) or judge(context, name) for name in context.candidates
    }
    ranking = _ranking(context, models, task, tests)
    annotators = tuple(
        one.model_copy(update={"alt_test": tests[one.name]})
        if one.name in tests and one.role in ("llm", "derived")
        else one
        for one in task.annotators
    )
    return task.with_(*_skipped(ranking, missing, tests), ranking=ranking, annotators=annotators)


def _with_combinations(context: Context) -> tuple[Context, list[Skipped]]:
    missing = []
    for name, kind in KINDS.items():
        if not kind.is_learnt and name not in context.candidates:
            made = with_candidate(context, name)
            missing += [Skipped(check=name, reason=made)] if isinstance(made, str) else []
            context = context if isinstance(made, str) else made
    return context, missing


def _ranking(
    context: Context, models: Mapping[str, Judged], task: Task, alt: dict[str, AltTest]
) -> Ranking | None:
    if not any(model.quality.macro_f1 for model in models.values()):
        return None
    candidates, gaps = ranked(context, models.values())
    # In a partitioned dataset, the checked items give a combination voters that others lack.
    testable = [
        one.name
        for one in candidates
        if one.macro_f1.value is not None and (one.kind == "llm" or not task.reference.partitioned)
    ]
    tests = paired_tests(context, {name: context.judged[name] for name in testable})
    tied = {frozenset((test.first, test.second)) for test in tests if not test.differ}
    candidates = tuple(
        one.model_copy(
            update={"tied_with": tuple(n for n in testable if frozenset((one.name, n)) in tied)}
        )
        for one in candidates
    )
    shared, dependence = shared_errors(context)
    misled = [kind for one in candidates if (kind := KINDS.get(one.kind)) and kind.caution]
    caution = " ".join(one.caution for one in misled) or "Combining them cannot remove such errors."
    notes = [
        *_combination_notes(candidates, models, task),
        *([f"{dependence} {caution}"] if dependence else []),
        *_alt_test_notes(alt),
        *unanswered_notes(task),
    ]
    sentences = [lead_in_words(candidates, gaps), _outcome(candidates, tests)]
    if dependence and misled:
        names = joined([*(kind.spoken for kind in misled), "the vote"])
        sentences.append(f"The models share errors, which undermines {names}.")
    return Ranking(
        message=" ".join(filter(None, sentences)),
        candidates=candidates,
        tests=tests,
        shared_errors=tuple(shared),
        notes=tuple(notes),
        cheapest=_cheapest(candidates, tests),
    )


def _cheapest(candidates: Sequence[Candidate], tests: Sequence[PairedTest]) -> str | None:
    """A pair with too few shared items for a test is no tie."""
    best, *others = (one for one in candidates if one.kind == "llm")
    tested = (one for one in tests if one.first == best.name and one.p_value is not None)
    tied = {one.second for one in tested if not one.differ or (one.difference.value or 0) < 0}
    priced = [
        one
        for one in (best, *others)
        if one.price is not None and (one is best or one.name in tied)
    ]
    return min(priced, key=lambda one: one.price or 0).name if priced else None


def _outcome(candidates: Sequence[Candidate], tests: Sequence[PairedTest]) -> str:
    """What the tests say of the leader and, if that is a combination, of the best single model."""
    single = next((one for one in candidates if one.kind == "llm"), candidates[0])
    leaders = [(candidates[0], candidates)]
    if single is not candidates[0]:
        leaders.append((single, [one for one in candidates if one.kind == "llm"]))
    sentences = []
    for at, (leader, rivals) in enumerate(leaders):
        names = {one.name: spoken(one.name) for one in rivals}
        own = [test for test in tests if test.first == leader.name and test.second in names]
        if not own:
            continue
        subject = f"The best single model, {leader.name}," if at else opening(leader.name)
        tied = [names[t.second] for t in own if t.p_value is not None and not t.differ]
        apart = [names[t.second] for t in own if t.p_value is None]
        behind = [names[t.second] for t in own if t.differ and (t.difference.value or 0) < 0]
        claims = [
            *([f"cannot be told apart from {_named(tied)}"] if tied else []),
            *([f"shares too few checked items with {_named(apart)} to test"] if apart else []),
            *([f"is worse than {_named(behind)} on the items that they share"] if behind else []),
        ]
        clear = f"is better than every other {'model' if at else 'candidate'} by more than chance"
        sentences.append(f"{subject} {', and '.join(claims) or clear}.")
    return " ".join(sentences)


def _combination_notes(
    candidates: Sequence[Candidate], models: Mapping[str, Judged], task: Task
) -> Iterator[str]:
    for one in (one for one in candidates if one.kind != "llm"):
        rates = sorted(
            (-miss.rate.value, label)
            for label, miss in zip(task.labels, models[one.name].misses, strict=True)
            if miss.rate and label != task.fallback
        )
        if rates and (added := one.false_flag_rate.value) is not None:
            missed = [f"{percent(-rate)} of '{label}'" for rate, label in rates]
            yield (
                f"{opening(one.name)} misses {_named(missed)}, and wrongly flags {percent(added)} "
                f"of the '{task.fallback}' items."
            )
    if task.reference.partitioned:
        yield (
            "Much of the dataset has fewer voters than the checked items. The combinations' "
            "figures allow for that. Paired tests could not, so only single models were tested."
        )


def _alt_test_notes(tests: dict[str, AltTest]) -> Iterator[str]:
    if not tests:
        return
    first = next(iter(tests.values()))
    passing = [name for name, test in tests.items() if test.winning_rate >= 0.5]
    who = f"{_named(passing)} can" if passing else "no model was shown to be able to"
    note = f"By the alternative annotator test (epsilon {first.epsilon:g}), {who} replace a rater."
    if max(test.n_humans for test in tests.values()) < _ADVISED_HUMANS:
        note += f" With fewer than {_ADVISED_HUMANS} raters, that is weak evidence."
    yield note


def _skipped(
    ranking: Ranking | None, missing: list[Skipped], alt: dict[str, AltTest]
) -> Iterator[Skipped]:
    if ranking is None:
        reason = "It needs reference labels for the LLMs' items. Get some with `annotaudit sample`."
        yield Skipped(check="ranking", reason=reason)
    elif len(ranking.candidates) < 2:
        yield Skipped(check="paired-tests", reason="They need two or more LLMs.")
    else:
        yield from missing
    if not alt:
        reason = (
            f"It needs a person with {FEWEST_ITEMS} or more items that the model and another "
            "person labelled too."
        )
        yield Skipped(check="alt-test", reason=reason)
