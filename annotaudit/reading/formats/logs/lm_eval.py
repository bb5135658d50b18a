"""lm-evaluation-harness's samples. The model's label is its likeliest choice, or what it wrote."""

import re
from collections.abc import Iterable
from pathlib import PurePath
from typing import Any

from annotaudit.errors import AnnotauditError
from annotaudit.reading.formats.file import File
from annotaudit.reading.formats.tools.gathering import Gathering, Response
from annotaudit.reading.grid import Grid

FORMAT = "lm-evaluation-harness samples"
TASK = "task"
_NAME = re.compile(r"samples_(.+)_\d{4}-\d\d-\d\dT[\d.-]+")


def recognises(record: dict[str, Any]) -> bool:
    return {"doc_id", "target", "arguments", "filtered_resps"} <= record.keys()


def read(file: File, records: Iterable[Any]) -> Grid:
    samples = [(record, _requests(record)) for record in records]
    export, named = Gathering(file, FORMAT, "doc_id"), _NAME.fullmatch(file.stem)
    # The harness names the folder after the model, with __ for each slash.
    folder = PurePath(file.name).parent.name
    model = folder if "__" in folder else "model" if named else file.stem
    has_filters = len({record.get("filter") for record, _ in samples}) > 1
    choices = [_choices(file, record, requests) for record, requests in samples]
    # Choices that differ from item to item are no label set, but their positions are.
    are_labels = len({frozenset(own) for own in choices}) == 1
    are_positions = _targets_are_positions([record for record, _ in samples], choices)
    for (record, requests), own in zip(samples, choices, strict=True):
        text, doc = requests[0][0], record.get("doc") or {}
        columns = {"doc_id": record["doc_id"], "text": text, "doc": doc}
        columns |= {TASK: named[1]} if named else {}
        answer, target = record["filtered_resps"][0], str(record["target"]).strip()
        if own:
            labels = list(own) if are_labels else [str(at) for at in range(len(own))]
            columns |= {f"score_{label}": p for label, p in zip(labels, own.values(), strict=True)}
            answer = labels[_best(own)]
            at = _position(target, own, are_positions)
            target = "" if at is None else labels[at]
        name = f"{model} ({record['filter']})" if has_filters else model
        responses = [Response(name, "llm", {"": answer}), Response("target", "gold", {"": target})]
        export.add(columns, responses)
    return export.finish()


def _requests(record: dict[str, Any]) -> list[list[Any]]:
    arguments = record["arguments"]
    if isinstance(arguments, list):  # before version 0.4.3
        return arguments
    in_order = (arguments[f"gen_args_{at}"] for at in range(len(arguments)))
    return [[own["arg_0"], own.get("arg_1", {})] for own in in_order]


def _choices(file: File, record: dict[str, Any], requests: list[list[Any]]) -> dict[str, float]:
    """Each choice's log-likelihood. Empty when the model wrote its answer."""
    if isinstance(requests[0][-1], dict):
        return {}
    # acc_mutual_info asks for each choice again, with no context.
    pairs = zip(requests, record["filtered_resps"], strict=True)
    scored = [(asked[1].strip(), float(p[0])) for asked, p in pairs if asked[0] == requests[0][0]]
    if len(scored) < 2:
        raise AnnotauditError(
            f"{file.name}: sample {record['doc_id']} does not give one question several choices, "
            "so it has no label. Pass a multiple-choice or a generation task."
        )
    is_distinct = len(dict(scored)) == len(scored)
    return {text if is_distinct else f"{text} ({at})": p for at, (text, p) in enumerate(scored)}


def _best(choices: dict[str, float]) -> int:
    scores = list(choices.values())
    return scores.index(max(scores))


def _position(target: str, choices: dict[str, float], are_positions: bool) -> int | None:
    at = int(target) if target.isdecimal() and int(target) < len(choices) else None
    by_text = list(choices).index(target) if target in choices else None
    return by_text if at is None or (by_text is not None and not are_positions) else at


def _targets_are_positions(records: list[Any], choices: list[dict[str, float]]) -> bool:
    """With the choices 1 to 5, a target of 2 is either. The harness's own `acc` tells which."""

    def fit(are_positions: bool) -> int:
        n_fitting = 0
        for record, own in zip(records, choices, strict=True):
            target = str(record["target"]).strip()
            if own and (at := _position(target, own, are_positions)) is not None:
                is_position = str(at) == target
                is_both = is_position and target == list(own)[at]
                n_fitting += is_both or is_position == are_positions
                n_fitting += 2 * (record.get("acc") == (at == _best(own)))
        return n_fitting

    return fit(True) >= fit(False)
