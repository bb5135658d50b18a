"""Options that say how to judge the labels."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from math import inf
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, PositiveInt

from annotaudit.spelling import fold
from annotaudit.study.fields import Assignments, NameOrNames, Options, Text, as_text, option

MAX_MISS = 0.30


def prior_shares(prior: str) -> dict[str, float] | None:
    """The shares in 'a=0.7,b=0.3' by label, or None for 'uniform'."""
    if prior.strip().casefold() == "uniform":
        return None
    shares: dict[str, float] = {}
    for part in prior.split(","):
        label, _, share = (piece.strip() for piece in part.rpartition("="))
        try:
            number = float(share[:-1]) / 100 if share.endswith("%") else float(share)
        except ValueError:
            number = 0
        if not label or label in shares or not 0 < number < 1:
            raise ValueError(
                "write 'uniform', or one share between 0 and 1 for each label, as in a=0.7,b=0.3"
            )
        shares[label] = number
    total = sum(shares.values())
    if abs(total - 1) > 0.02:
        raise ValueError(f"the shares add up to {total:g}; make them add up to 1")
    return {label: share / total for label, share in shares.items()}


def _prior_as_text(value: Any) -> Any:
    if isinstance(value, Mapping):
        return ",".join(f"{as_text(label)}={share}" for label, share in value.items())
    return value


def _checked_prior(prior: str) -> str:
    prior_shares(prior)
    return prior


Prior = Annotated[str, BeforeValidator(_prior_as_text), AfterValidator(_checked_prior)]


def by_annotator(assignments: Sequence[str]) -> dict[str, str]:
    """The right sides of 'NAME=VALUE' texts, by name. A later one wins."""
    pairs = (assignment.partition("=") for assignment in assignments)
    return {name.strip(): value.strip() for name, _, value in pairs}


def prices(assignments: Sequence[str]) -> dict[str, float]:
    return {name: float(cost.strip("$€£ ")) for name, cost in by_annotator(assignments).items()}


def _checked_prices(assignments: tuple[str, ...]) -> tuple[str, ...]:
    with suppress(ValueError):
        if all(name and 0 <= cost < inf for name, cost in prices(assignments).items()):
            return assignments
    raise ValueError("write an LLM's name and what 1,000 of its labels cost, as in gpt=0.35")


def _checked_notes(assignments: tuple[str, ...]) -> tuple[str, ...]:
    if not all(name and text for name, text in by_annotator(assignments).items()):
        raise ValueError("write an LLM's name and the note, as in 'gpt=2024-08-06, temperature 0'")
    return assignments


def _miss_rates(value: Any) -> Any:
    """One plain rate stays a number."""
    if isinstance(value, Mapping):
        value = [f"{as_text(label)}={rate}" for label, rate in value.items()]
    given = [str(one) for one in (value if isinstance(value, list | tuple) else [value])]
    try:
        rates = _by_label(given)
    except ValueError:
        rates = {}
    if not rates or not all(0 < rate < 1 for rate in rates.values()):
        raise ValueError("give a rate between 0 and 1, as in 0.2, or a label's own, as in Yes=0.1")
    return rates[""] if [*rates] == [""] else tuple(given)


def _by_label(rates: Sequence[str]) -> dict[str, float]:
    """A plain rate is under "". A later one wins."""
    pairs = (one.rpartition("=") for one in rates)
    return {label.strip(): float(rate) for label, _, rate in pairs}


class JudgingOptions(Options):
    train_on: NameOrNames = option(
        None,
        "[TASK=]NAME",
        "Whose labels to judge and export: an LLM, vote, any-flag, dawid-skene, repaired or final. "
        "Default: the only LLM, or vote; for compare, the winner.",
        many=True,
    )
    baseline: Text | None = option(
        None, "NAME|REPORT", "The version to judge against: an LLM, or an earlier report's folder."
    )
    tries: int | None = option(
        None, "N", "How many versions the checked items have judged. Default: counted.", ge=1
    )
    max_miss: Annotated[float | tuple[str, ...], BeforeValidator(_miss_rates)] = option(
        MAX_MISS,
        "[LABEL=]RATE",
        "The miss rate that you accept, for one label or for all the others. Default: 0.30.",
        many=True,
    )
    min_accuracy: float | None = option(
        None, "RATE", "The accuracy that a pass must show, with 95% confidence.", gt=0, lt=1
    )
    min_precision: float = option(
        0.5,
        "RATE",
        "The share of a label's items that must truly have it. Default: 0.5.",
        ge=0,
        lt=1,
    )
    trust_reference: bool = option(False, "", "Take people's labels as final, as --gold does.")
    # A saved study holds the number of rows that it was stated for.
    random_sample: bool | PositiveInt = option(
        False, "", "You state that the checked items were drawn at random from all the rows."
    )
    no_group: bool = option(False, "", "Items are independent, whatever the columns suggest.")
    allow_edited_text: bool = option(
        False, "", "People's labels stay with their ids although the texts have changed."
    )
    prior: Prior | None = option(
        None, "SHARES", "Fit offsets on unlabelled items to 'uniform' or to 'a=0.7,b=0.3'."
    )
    reference_note: Text | None = option(
        None, "TEXT", "Who made the reference labels, and how; shown in the report and the card."
    )
    model_note: Annotated[Assignments, AfterValidator(_checked_notes)] = option(
        (), "NAME=TEXT", "An LLM's version, date and settings, for the card.", many=True
    )
    price: Annotated[Assignments, AfterValidator(_checked_prices)] = option(
        (), "NAME=COST", "What 1,000 of an LLM's labels cost, for compare.", many=True
    )
    epsilon: float = option(
        0.1, "X", "The alternative annotator test's margin. Default: 0.1.", ge=0, lt=1
    )
    seed: int = option(0, "N", "The random seed. Default: 0.", ge=0)
    examples: bool = option(True, "", "Keep all item text out of every output.")


def miss_rates(study: JudgingOptions) -> tuple[float, dict[str, float]]:
    """The rate for any other label, and the labels that have their own."""
    rates = {"": study.max_miss} if isinstance(study.max_miss, float) else _by_label(study.max_miss)
    return rates.pop("", MAX_MISS), rates


def miss_limits(study: JudgingOptions, labels: Sequence[str]) -> dict[str, float]:
    usual, own = miss_rates(study)
    folded = {fold(label): rate for label, rate in own.items()}
    return {label: own.get(label, folded.get(fold(label), usual)) for label in labels}
