"""The study's fields as keywords that an editor can list. A test holds the two together."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from os import PathLike
from typing import Any, Literal, TypedDict

from annotaudit.errors import AnnotauditError, did_you_mean
from annotaudit.study.study import Study

Label = str | int | float
Labels = Label | Sequence[Label]
FileName = str | PathLike[str]
Pairs = str | Sequence[str] | Mapping[Any, Label | FileName]


class CommonKeywords(TypedDict, total=False):
    """None leaves an option as the study has it."""

    llm: Labels | None
    human: Labels | None
    gold: Label | None
    id: str | Sequence[str] | None
    text: str | None
    task: str | None
    columns: str | None
    annotator: str | None
    label: str | None
    labels: Labels | None
    alias: Pairs | None
    missing: Labels | None
    answer_field: str | None
    answer_pattern: str | None
    threshold: float | None
    confidence: Pairs | None
    runs: Pairs | None
    fallback: Labels | None
    ordinal: bool | None
    multi_label: str | None
    by: str | Sequence[str] | None
    group: str | None
    scores: FileName | Sequence[FileName] | Pairs | None

    train_on: Pairs | None
    baseline: FileName | None
    tries: int | None
    max_miss: float | Sequence[float | str] | Pairs | None
    min_accuracy: float | None
    min_precision: float | None
    trust_reference: bool | None
    random_sample: bool | int | None
    no_group: bool | None
    allow_edited_text: bool | None
    prior: str | Mapping[Any, float] | None
    reference_note: str | None
    model_note: Pairs | None
    price: Pairs | None
    epsilon: float | None
    seed: int | None
    examples: bool | None

    formula: str | None
    positive: Label | None
    family: Literal["linear", "logistic"] | None

    model: FileName | None
    prompt: FileName | None
    requests: FileName | Sequence[FileName] | None
    answer_prefix: str | None
    samples: int | None
    max_tokens: int | None
    extra_body: str | Mapping[str, Any] | None
    system: str | None
    plain: bool | None
    label_word: Pairs | None
    readout: Literal["sum", "mean", "first"] | None
    limit: int | None
    revision: str | None
    trust_remote_code: bool | None
    model_kind: Literal["causal", "encoder-decoder", "masked"] | None
    device: str | None
    dtype: Literal["float32", "bfloat16", "float16"] | None
    batch_size: int | None
    fast: bool | None
    base_url: str | None
    top_logprobs: int | None
    timeout: float | None
    ray: str | None
    concurrency: int | None

    try_prompt: FileName | Sequence[FileName] | None
    try_words: str | Sequence[str] | None
    format: Literal[1] | None
    tasks: Sequence[Mapping[str, Any]] | None


class StudyKeywords(CommonKeywords, total=False):
    """`diagnose` has this one in its own signature."""

    only: str | Sequence[str] | None


def check_keywords(function: Callable[..., Any], options: Mapping[str, Any]) -> None:
    known = [*inspect.signature(function).parameters, *Study.model_fields]
    known.remove("options")
    for name in sorted(options.keys() - set(known)):
        hint = did_you_mean(name, known) or f" See help(annotaudit.{function.__name__})."
        raise AnnotauditError(f"Unknown option '{name}'.{hint}")
