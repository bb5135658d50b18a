"""A sample that grows in rounds, with a look at the verdict after each.

Each round doubles the sample within the first round's strata. The sizes never depend on the
labels, so each look is an ordinary stratified sample, and the looks' levels simply add up.
"""

from collections.abc import Collection, Sequence
from dataclasses import replace
from hashlib import sha256
from math import log2

from annotaudit.checks.context import Context
from annotaudit.labelling.design import design_of
from annotaudit.labelling.draw import Draw, draw_more, draw_sample
from annotaudit.schema.design import Design, Look
from annotaudit.stats import rules


def first_round(
    contexts: list[Context], n: int, taken: Collection[str] = ()
) -> tuple[list[Draw], Design]:
    """The design will change, so it must not share its id with one of those `taken`."""
    draws = draw_sample(contexts, n)
    design = design_of(draws, contexts[0].study.seed)
    while (name := sha256(design.id.encode()).hexdigest()[:8]) in taken:
        design = design.model_copy(update={"id": name})
    number = 1 + max(len(context.task.looks) for context in contexts)
    look = Look(number=number, n_drawn=n_drawn(design), level=_level(number, draws))
    return draws, design.model_copy(update={"id": name, "looks": (look,)})


def next_round(draws: list[Draw], design: Design, n_needed: int) -> tuple[list[Draw], Design]:
    """The new items, and the design that has them too. `draws` are those of `design`."""
    n_before = n_drawn(design)
    new = draw_more(draws, n_before, design.seed)
    both = [replace(old, drawn=old.drawn | one.drawn) for old, one in zip(draws, new, strict=True)]
    grown = design_of(both, design.seed, draws, design)
    # A sheet from `sample` had one look, with the whole level.
    looks = design.looks or (Look(number=1, n_drawn=n_before, level=rules.LEVEL),)
    look = Look(
        number=looks[-1].number + 1,
        n_drawn=n_drawn(grown),
        level=_level(looks[-1].number + 1, both),
        n_expected=n_before + in_whole_rounds(n_needed, n_before, n_left(draws)),
    )
    update = {"id": design.id, "looks": (*looks, look)}
    return new, grown.model_copy(update=update)


def _level(number: int, draws: Sequence[Draw]) -> float:
    return rules.look_level(number, is_census=not n_left(draws))


def is_within_plan(design: Design) -> bool:
    """Whether another look is planned. People may go on after the last, but are not asked to."""
    return len(design.looks) < rules.N_PLANNED_LOOKS


def in_whole_rounds(n_needed: int, n_so_far: int, most: int) -> int:
    """The further labels that end on the look nearest to a need, since only a look can stop."""
    n_rounds = max(round(log2(1 + n_needed / n_so_far)), 1)
    return min(n_so_far * (2**n_rounds - 1), most)


def n_drawn(design: Design) -> int:
    return sum(stratum.n_drawn for pool in design.pools for stratum in pool.strata)


def n_left(draws: Sequence[Draw]) -> int:
    return sum(int((draw.eligible & ~draw.labelled & ~draw.drawn).sum()) for draw in draws)
