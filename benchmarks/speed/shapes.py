"""Datasets of each shape. A function takes a size and gives a table and the audit's options."""

import json

import numpy as np
import polars as pl
import pyarrow.parquet as pq

from annotaudit.resources import bundled
from tests import simulation as sim

ROLES = ["--llm", "llm_*", "--gold", "gold"]
FOUR = ["Other", "Sports", "Politics", "Entertainment"]


def write_csv(shape, n, path):
    table, options = shape(n)
    table.write_csv(path)
    return options


def ids(numbers):
    return "item-" + pl.Series(numbers).cast(pl.String).str.zfill(8)


def wide(n, names=FOUR, n_llms=4):
    rng = np.random.default_rng(0)
    truth = rng.integers(len(names), size=n)
    llms = [sim.confused(rng, truth, len(names), 0.1, 0.3) for _ in range(n_llms)]
    return sim.frame(llms, gold=truth, names=names).with_columns(id=ids(np.arange(n))), ROLES


def comments(rng, n):
    texts = pl.read_csv(bundled("sample_data") / "comments.csv")["text"]
    return texts.gather(rng.integers(len(texts), size=n))


def with_texts(n):
    """The usual corpus: two of the sample's comments an item, and 300 items checked at random."""
    table, options = wide(n)
    rng = np.random.default_rng(1)
    first, second = comments(rng, n), comments(rng, n)
    gold = pl.when(pl.Series(sim.random_subset(rng, n, 300))).then("gold")
    return table.with_columns(gold, text=first + " (" + table["id"] + ") " + second), options


def corpus(n, start=0, n_checked=2000):
    """Items with a dozen random words each, and a few checked at random."""
    rng = np.random.default_rng(start)
    truth, words = rng.integers(4, size=n), "w" + pl.Series(range(5000)).cast(pl.String) + "x"
    llms = [sim.confused(rng, truth, 4, 0.1, 0.3) for _ in range(4)]
    table = sim.frame(llms, gold=truth, checked=sim.random_subset(rng, n, n_checked), names=FOUR)
    text = pl.concat_str(
        [words.gather(rng.integers(5000, size=n)) for _ in range(12)], separator=" "
    )
    return table.cast(pl.String).with_columns(id=ids(start + np.arange(n)), text=text)


def write_corpus(n, folder):
    """pyarrow's row groups are eight times as large as polars'."""
    table = corpus(n)
    for writer in ("polars", "pyarrow"):
        for name, own in (("texts", table), ("bare", table.drop("text"))):
            path = folder / f"{writer}-{name}.parquet"
            own.write_parquet(path) if writer == "polars" else pq.write_table(own.to_arrow(), path)


def write_shard(number, n, folder):
    corpus(n, number * n, n_checked=20).write_parquet(folder / f"part-{number:03}.parquet")


def many_classes(n):
    return wide(n, ["Other", *(f"intent_{k}" for k in range(76))])


def many_models(n):
    return wide(n, n_llms=33)


def sparse_raters(n):
    """Each item has one model's label and three of 5,000 people's."""
    rng = np.random.default_rng(0)
    truth, first = rng.integers(4, size=n), rng.integers(5000, size=n)
    names = [*(f"human_{j}" for j in range(5000)), "llm"]
    who = np.concatenate([*((first + step) % 5000 for step in (0, 7, 99)), np.full(n, 5000)])
    table = {
        "id": ids(np.tile(np.arange(n), 4)),
        "annotator": sim.column(who, names),
        "label": sim.column(sim.confused(rng, np.tile(truth, 4), 4, 0.15), FOUR),
    }
    options = ["--annotator", "annotator", "--label", "label", "--llm", "llm", "--human", "human_*"]
    return pl.DataFrame(table), options


def many_tasks(n):
    table, options = wide(n)
    tasks = sim.column(np.arange(n) % 100, [f"task_{k}" for k in range(100)])
    return table.with_columns(task=tasks), [*options, "--task", "task"]


def distinct_answers(n):
    table, options = wide(n, n_llms=1)
    answer = pl.format("The comment {} is mostly about one thing. Label: {}", "id", "llm_0")
    return table.with_columns(llm_0=answer), options


def one_word(n):
    return wide(n, n_llms=1)


def prose(n):
    """Three sentences of reasons, with every other answer on a line of its own."""
    table, options = one_word(n)
    gap = pl.when(pl.int_range(n) % 2 == 0).then(pl.lit("\n\n")).otherwise(pl.lit(" "))
    answer = pl.format(
        'The comment {} says: "{}" That is mostly about one thing.{}Final answer: {}',
        *("id", pl.lit(comments(np.random.default_rng(1), n)), gap, "llm_0"),
    )
    return table.with_columns(llm_0=answer), options


def long_texts(n):
    table, options = wide(n)
    return table.with_columns(text=pl.col("id") + " and a long review" * 250), options


def score_rows(n):
    rng = np.random.default_rng(0)
    truth = rng.integers(4, size=n)
    scores = 2 * np.eye(4)[truth] + rng.standard_normal((n, 4)) + [2, 0, 0, 0]
    scores -= np.logaddexp.reduce(scores, axis=1, keepdims=True)
    columns = {f"score_{name}": scores[:, k].round(5) for k, name in enumerate(FOUR)}
    table = sim.frame([scores.argmax(axis=1)], gold=truth, names=FOUR, **columns)
    return table.with_columns(id=ids(np.arange(n))), ROLES


# With the larger of the two sizes that each is run at.
AWKWARD = {
    "77 classes": (many_classes, 1_000_000),
    "33 models": (many_models, 1_000_000),
    "5,000 sparse raters, long layout": (sparse_raters, 1_000_000),
    "100 tasks": (many_tasks, 1_000_000),
    "Every raw answer distinct": (distinct_answers, 1_000_000),
    "Texts of 4,500 characters": (long_texts, 100_000),
    "Scores on every item": (score_rows, 1_000_000),
}


def json_lines(n, path):
    table, options = wide(n)
    table.write_ndjson(path)
    return options


def json_answers(n, path):
    table, options = wide(n, n_llms=1)
    reason = pl.format("The comment {} is mostly about one thing.", "id")
    confidence = (pl.int_range(pl.len()) % 500 + 500) / 1000
    answer = pl.struct(reason=reason, label="llm_0", confidence=confidence).struct.json_encode()
    table.with_columns(llm_0=answer).write_ndjson(path)
    return options


def batch_lines(n, path):
    """An OpenAI batch with 20 alternatives to each reply's token, and gold labels for a tenth."""
    rng = np.random.default_rng(0)
    truth, tokens = rng.integers(4, size=n), [*FOUR, *(f" word{k}" for k in range(16))]
    logits = rng.standard_normal((n, 20)) + np.r_[8, 6, 6, 6, np.zeros(16)] + 3 * np.eye(20)[truth]
    logits -= np.logaddexp.reduce(logits, axis=1, keepdims=True)
    with path.open("w") as file:
        for item, row in zip(ids(np.arange(n)), logits.round(7), strict=True):
            top = [
                {"token": tokens[k], "logprob": row[k], "bytes": [*tokens[k].encode()]}
                for k in np.argsort(-row)
            ]
            choice = {
                "index": 0,
                "message": {"role": "assistant", "content": top[0]["token"], "refusal": None},
                "logprobs": {"content": [top[0] | {"top_logprobs": top}]},
                "finish_reason": "stop",
            }
            response = {"status_code": 200, "body": {"model": "llm", "choices": [choice]}}
            file.write(json.dumps({"custom_id": item, "response": response, "error": None}) + "\n")
    gold = pl.DataFrame({"id": ids(np.arange(n)), "gold": sim.column(truth, FOUR)})
    gold.head(n // 10).write_csv(path.with_name("gold.csv"))
    return [path.with_name("gold.csv")]


def workbook(n, path):
    import xlsxwriter

    table, options = wide(n)
    with xlsxwriter.Workbook(path) as book:
        sheet = book.add_worksheet()
        for at, row in enumerate([table.columns, *table.iter_rows()]):
            sheet.write_row(at, 0, row)
    return options


# Each writes a file and gives the audit's options. With its size, polars' reader, and rounds.
FORMATS = {
    "Plain JSON lines": (json_lines, 1_000_000, "read_ndjson", 3),
    "Distinct JSON answers": (json_answers, 1_000_000, "read_ndjson", 3),
    "Batch lines with 20 alternatives": (batch_lines, 100_000, "read_ndjson", 3),
    "More such lines": (batch_lines, 500_000, "read_ndjson", 1),
    "A workbook": (workbook, 1_000_000, "read_excel", 3),
}
