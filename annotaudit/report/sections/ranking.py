"""Which annotator is best. `compare` adds paired tests, further candidates and the cheapest."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import takewhile

from annotaudit.phrases import capital, joined
from annotaudit.report import numbers
from annotaudit.report.blocks import Block, Chart, Key, Paragraph, Row, Table, point
from annotaudit.report.numbers import decimal, index, rate, short_index
from annotaudit.report.sections import accuracy
from annotaudit.report.task_view import TaskView
from annotaudit.report.text import named
from annotaudit.schema.ranking import Candidate, Ranking

_MODEL = Key("One model", "dot", "c1")
_COMBINED = Key("Models combined", "square", "c2")
_READING = "Further right is better."


def blocks(view: TaskView) -> list[Block]:
    """A comparison has shown its chart already."""
    if not view.has_reference or not view.models:
        return []
    ranking, found = view.task.ranking, list[Block]()
    if ranking and ranking.candidates:
        found += [] if view.is_comparison else [chart(view, ranking)]
        found += [*map(Paragraph, [ranking.message, *ranking.notes]), *_tests(view, ranking)]
    return [*found, accuracy.annotators(view, with_baseline=True), *_alt_test(view)]


def _leaders(ranking: Ranking) -> list[str]:
    """The first release gave equal scores different ranks, so the scores decide."""
    best = ranking.candidates[0].macro_f1.value
    return [
        one.name for one in takewhile(lambda one: one.macro_f1.value == best, ranking.candidates)
    ]


def headline(views: Sequence[TaskView]) -> str:
    rankings = [view.task.ranking for view in views if view.is_comparison and view.task.ranking]
    wins = Counter(name for ranking in rankings for name in _leaders(ranking))
    names = [views[0].who(name) for name, n in wins.items() if n == max(wins.values())]
    if len(rankings) == 1:
        return capital(f"{joined(names, 4)} {'tie for' if names[1:] else 'ranks'} first")
    verb = "each rank" if names[1:] else "ranks"
    return capital(
        f"{joined(names, 4)} {verb} first in {max(wins.values())} of {len(rankings)} tasks"
    )


def outcome(view: TaskView, ranking: Ranking) -> str:
    best, leaders = ranking.candidates[0], _leaders(ranking)
    names, score = joined([*map(view.who, leaders)], 4), short_index(best.macro_f1)
    said = f"{names} {'tie for first' if leaders[1:] else 'leads'}, with a macro-F1 of {score}"
    if tied := [view.who(name) for name in best.tied_with if name not in leaders]:
        return capital(f"{said}, but cannot be told apart from {joined(tied, 3)}")
    leads = [one.difference.value or 0 for one in ranking.tests if one.first == best.name]
    return capital(said + " that is ahead by more than chance" * (min(leads, default=0) > 0))


def cheapest(view: TaskView, ranking: Ranking) -> str:
    models = [one for one in ranking.candidates if one.kind == "llm"]
    if not ranking.tests or all(one.price is None for one in models):
        return ""
    best, cheap = models[0], next((one for one in models if one.name == ranking.cheapest), None)
    if cheap is None:
        return f"No model with a price is as good as the best, {named(best.name)}."
    cost = f"{price(cheap)} for 1,000 labels"
    if cheap is best:
        return (
            f"No cheaper model with a price is as good as the best, {named(best.name)}, at {cost}."
        )
    against = "" if best.price is None else f", against {price(best)}"
    return (
        f"The cheapest model that cannot be told from the best, {named(best.name)}, is "
        f"{named(cheap.name)}: {cost}{against}."
    )


def price(one: Candidate) -> str:
    return "" if one.price is None else f"{one.price:,.10g}"


def worst_mark(view: TaskView, one: Candidate) -> str:
    """A combination that only `compare` measures has no counts, so the design decides."""
    for model in (model for model in view.models if model.name == one.name):
        if cell := view.cell(model, one.worst_label or ""):
            return numbers.mark(one.worst_miss_rate, cell.n_missed, cell.n_reference)
    return " weighted" * (view.is_weighted and one.worst_miss_rate.value is not None)


def table(view: TaskView, ranking: Ranking) -> Table:
    rows = [
        {
            "Candidate": f"{one.rank}. {view.name(one.name)}",
            "Macro-F1": index(one.macro_f1),
            "Worst class": named(one.worst_label or ""),
            "Miss rate": rate(one.worst_miss_rate) + worst_mark(view, one),
            "False-flag rate": rate(one.worst_false_flag_rate) if one.worst_false_flag_rate else "",
            "Price": price(one),
        }
        for one in ranking.candidates
    ]
    about = "The rates in a row are about its worst class."
    return replace(Table.of("The ranking", rows), footer=[about]).without_empty_columns()


def chart(view: TaskView, ranking: Ranking, terms: str = "") -> Chart:
    rows = [
        Row(
            f"{one.rank}. {view.name(one.name)}",
            point(_MODEL if one.kind == "llm" else _COMBINED, one.macro_f1),
            short_index(one.macro_f1) + f" at {price(one)}" * (one.price is not None),
            strong=one.name == (ranking.cheapest or ranking.candidates[0].name),
        )
        for one in ranking.candidates
    ]
    priced = " Prices are for 1,000 labels." * any(map(price, ranking.candidates))
    reading = f"{terms} {_READING}{priced}".strip()
    return Chart(outcome(view, ranking), reading, rows, table(view, ranking), "index")


def _tests(view: TaskView, ranking: Ranking) -> list[Block]:
    pairs = [
        {
            "First": view.name(test.first),
            "Second": view.name(test.second),
            "Items": f"{test.n_items:,}",
            "Lead in macro-F1": index(test.difference, signed=True),
            "P-value": numbers.p_value(test.p_value),
            "Reading": "they differ" if test.differ else "cannot be told apart",
        }
        for test in ranking.tests
    ]
    shared = [
        {
            "Class": named(one.label),
            "Missed by every model": f"{one.n_missed_by_all:,} of {one.n_reference:,}",
            "Expected if they erred independently": f"{one.n_expected:,.1f}",
        }
        for one in ranking.shared_errors
    ]
    both = {
        "Paired tests, corrected for their number": pairs,
        "Errors that the models share": shared,
    }
    return [Table.of(title, rows, folded=True) for title, rows in both.items() if rows]


def _alt_test(view: TaskView) -> list[Block]:
    rows = [
        {
            "Annotator": view.name(one.name),
            "Can replace a rater": "yes" if test.winning_rate >= 0.5 else "not shown",
            "Winning rate": decimal(test.winning_rate),
            "Advantage": decimal(test.advantage_probability),
            "Raters": f"{test.n_humans:,}",
            "Epsilon": f"{test.epsilon:g}",
        }
        for one in view.models
        if (test := one.alt_test)
    ]
    return [Table.of("The alternative annotator test", rows)] if rows else []
