"""What the providers' batch results have in common."""

import json
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from typing import Any, NamedTuple

import polars as pl

from annotaudit.columns import Columns
from annotaudit.errors import AnnotauditError
from annotaudit.reading.answers.wrapping import ANOTHER_CHOICE, CUT_OFF
from annotaudit.reading.formats import json_text
from annotaudit.reading.formats.cells import cell_text
from annotaudit.reading.formats.file import File
from annotaudit.reading.grid import (
    ANNOTATOR,
    ANSWER,
    QUESTION,
    ROLE,
    STATUS,
    TOKENS,
    Grid,
    check_cell_sizes,
)
from annotaudit.table import ERROR, REFUSAL, UNPARSED

OWN_ID = "custom_id"
_PROMPT = "text"
_BATCH_ROWS = 5_000
# Why a reply stopped, in each provider's words. Gemini also has IMAGE_SAFETY and the like.
_BLOCKED = (
    *("refusal", "content_filter", "content_filtered", "guardrail_intervened", "error_toxic"),
    *("safety", "recitation", "blocklist", "prohibited_content", "spii", "model_armor"),
)
_OUT_OF_TOKENS = ("length", "max_tokens", "max_output_tokens", "model_context_window_exceeded")


def tokens_type(text: Any) -> pl.List:
    own = {"token": text, "logprob": pl.Float64}
    return pl.List(pl.Struct(own | {"top_logprobs": pl.List(pl.Struct(own))}))


_COLUMNS = dict.fromkeys((OWN_ID, _PROMPT, ANNOTATOR, ANSWER), pl.String) | {STATUS: pl.Int8}
# As numbers in a dictionary, a reply's tokens take a sixth of the room that its line does.
_PACKED_TOKENS = tokens_type(pl.Categorical(pl.Categories("annotaudit tokens")))


class Reply(NamedTuple):
    text: str | None
    status: int = 0
    tokens: Sequence[dict[str, Any]] = ()


class Result(NamedTuple):
    item: Any
    model: str | None
    reply: Reply
    prompt: str | None = None


ResultIn = Callable[[Any], Result | None]
"""Reads one record. None for a request, where a result should be."""


@dataclass(frozen=True)
class UsualLines:
    """How polars reads a provider's finished replies of plain text. Python reads the others."""

    schema: Mapping[str, Any]
    is_usual: pl.Expr
    columns: Mapping[str, pl.Expr]


def read_results(
    file: File, format: str, records: Iterator[Any], read: ResultIn, usual: UsualLines | None = None
) -> Grid:
    if usual and json_text.has_a_record_per_line(file):
        frames = [_block_frame(block, read, usual) for block in json_text.blocks(file)]
    else:
        frames = []
        while batch := list(map(read, islice(records, _BATCH_ROWS))):
            frames.append(_frame(file, batch))
    frame = pl.concat(frames, how="diagonal", rechunk=False)
    if len(nameless := (frame[OWN_ID].is_null() & frame[_PROMPT].is_null()).arg_true()):
        raise AnnotauditError(
            f"{file.name}: result {nameless[0] + 1:,} has no id, and results come in any order. "
            "Give each request a custom_id or key, and run the batch again."
        )
    frame = frame.drop(name for name in (OWN_ID, _PROMPT) if frame[name].is_null().all())
    frame = frame.with_columns(pl.lit("llm").alias(ROLE), pl.lit(None, pl.String).alias(QUESTION))
    check_cell_sizes(file.name, frame)
    return Grid(file.name, file.stem, format, Columns(frame), OWN_ID if OWN_ID in frame else None)


def _block_frame(block: json_text.Block, read: ResultIn, usual: UsualLines) -> pl.DataFrame:
    with suppress(pl.exceptions.PolarsError, pl.exceptions.PanicException):
        lines = pl.read_ndjson(block.content, schema=dict(usual.schema)).with_row_index()
        is_usual = lines.select(usual.is_usual.fill_null(False)).to_series()
        blanks = {_PROMPT: pl.lit(None, pl.String), STATUS: pl.lit(0, pl.Int8)}
        frame = lines if is_usual.all() else lines.filter(is_usual)
        frame = _packed(frame.select("index", **blanks, **usual.columns))
        # A text that is not copied keeps its whole block in memory.
        frame = frame.with_columns(
            pl.concat_str(name, pl.lit("")) for name in (OWN_ID, ANNOTATOR, ANSWER)
        )
        if is_usual.all():
            return frame.drop("index")
        if lines.height == block.n_lines:
            rows = (~is_usual).arg_true()
            others = _frame(block.file, list(map(read, block.records(rows.to_list()))))
            both = [frame, others.with_columns(index=rows)]
            return pl.concat(both, how="diagonal").sort("index").drop("index")
    return _frame(block.file, list(map(read, block.records())))


def _frame(file: File, found: list[Result | None]) -> pl.DataFrame:
    if len(results := list(filter(None, found))) < len(found):
        raise AnnotauditError(
            f"{file.name} holds a batch's requests, not its results. Pass the output file that the "
            "provider returned (Bedrock's ends in .jsonl.out), and leave this one out."
        )
    rows = [
        (*map(cell_text, (item, prompt if item is None else None, model, reply.text)), reply.status)
        for item, model, reply, prompt in results
    ]
    frame = pl.DataFrame(rows, schema=_COLUMNS, orient="row")
    if not any(result.reply.tokens for result in results):
        return frame
    # polars builds nested columns far faster from JSON than from Python's objects.
    lines = "\n".join(json.dumps({TOKENS: result.reply.tokens}) for result in results).encode()
    return _packed(frame.hstack(pl.read_ndjson(lines, schema={TOKENS: tokens_type(pl.String)})))


def _packed(frame: pl.DataFrame) -> pl.DataFrame:
    if TOKENS in frame and frame[TOKENS].list.len().sum():
        return frame.with_columns(pl.col(TOKENS).cast(_PACKED_TOKENS))
    return frame.drop(TOKENS, strict=False)


def token(chosen: tuple[Any, Any], top: Iterable[tuple[Any, Any]]) -> dict[str, Any]:
    """One token of a reply, with the likeliest ones in its place. Each has a log-probability."""

    def entry(text: Any, logprob: Any) -> dict[str, Any]:
        # JSON has no minus infinity, so some servers write null.
        known = float(logprob) if logprob is not None and math.isfinite(float(logprob)) else None
        return {"token": cell_text(str(text)) or "", "logprob": known}

    return entry(*chosen) | {"top_logprobs": [entry(*other) for other in top]}


def failure(error: Any) -> Reply:
    """A failed request, with the provider's reason as its raw answer."""
    while isinstance(error, dict):
        keys = ("error", "message", "errorMessage", "code", "type")
        error = next(filter(None, map(error.get, keys)), None)
    return Reply(str(error or "error"), ERROR)


def finished(text: str, stop: Any, tokens: Sequence[dict[str, Any]] = ()) -> Reply:
    """A reply, as the reason why it stopped leaves it."""
    reason = str(stop).lower()
    if reason.endswith(_BLOCKED):
        return Reply(text or stop, REFUSAL)
    if reason not in _OUT_OF_TOKENS:
        return Reply(text, tokens=tokens)
    if not (n_words := len((text or "").split())):
        return Reply(None, UNPARSED)
    # One word is what a limit of one token asks for.
    return Reply(text + CUT_OFF if n_words > 1 else text, tokens=tokens)


def of_all_choices(replies: list[Reply]) -> Reply:
    """A request for several replies has a label only if they all give it."""
    are_alike = len({(reply.text, reply.status) for reply in replies}) == 1
    if are_alike or all(reply.status for reply in replies):
        return replies[0]
    texts = ("" if reply.status else reply.text or "" for reply in replies)
    return Reply(ANOTHER_CHOICE.join(texts), tokens=replies[0].tokens)


def calls_or_text(arguments: list[Any], text: str) -> str:
    """Text beside a tool call only announces it. Several calls must agree, as any answers must."""
    texts = (a if isinstance(a, str) else json.dumps(a, ensure_ascii=False) for a in arguments)
    return "\n".join(texts) or text


def is_batch(grid: Grid) -> bool:
    return grid.format.endswith(" batch")


def name_failed_requests(grids: list[Grid]) -> None:
    """A failed request names no model. It is its file's; in a file of errors, its provider's."""
    batches = [grid for grid in grids if is_batch(grid)]
    named = [(grid, model) for grid in batches if (model := _usual_model(grid))]
    for grid in batches:
        siblings = {model for other, model in named if other.format == grid.format}
        model = _usual_model(grid) or (siblings.pop() if len(siblings) == 1 else grid.stem)
        grid.frame = grid.frame.with_columns(pl.col(ANNOTATOR).fill_null(model))


def _usual_model(grid: Grid) -> str | None:
    return min(grid.cells[ANNOTATOR].drop_nulls().mode().to_list(), default=None)
