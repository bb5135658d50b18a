"""The page's server, as the real command or without a socket, and a person at the page."""

import os
import re
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

import polars as pl

import annotaudit
from annotaudit.labelling.page.worklist import Change
from tests.labelling.people import corpus

ROOT = Path(annotaudit.__file__).parents[1]
# The browser itself must not call home.
OFFLINE = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
    "--no-first-run",
]


def write_corpus(path="data.csv", **settings):
    """Returns the true label by text."""
    data, truth = corpus(**settings)
    data.write_csv(path)
    return {text: truth[item] for item, text in data.select("id", "text").rows()}


def write_tones():
    """A model that is right but for a fifth of the items, whose class it never gives."""
    tones = ["Negative", "Positive", "Neutral", "Negative", "Positive"] * 200
    texts = [f"review {at}" for at in range(len(tones))]
    said = [tone.replace("Neutral", "Positive") for tone in tones]
    pl.DataFrame({"id": range(len(tones)), "text": texts, "gpt": said}).write_csv("data.csv")
    return dict(zip(texts, tones, strict=True))


def labels_by_text(path="to-label.csv", column="human_1"):
    rows = pl.read_csv(path, infer_schema=False).drop_nulls(column)
    assert rows["text"].is_unique().all()
    return dict(rows.select("text", column).rows())


@contextmanager
def running(*arguments, program=(sys.executable, "-m", "annotaudit"), **options):
    """The command's process, with the printed address."""
    command = [*map(str, program), "label", *map(str, arguments), "--no-browser"]
    options.setdefault("env", os.environ | {"PYTHONPATH": str(ROOT)})
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, **options) as process:
        try:
            process.address = process.stdout.readline().strip()
            assert re.fullmatch(r"http://127\.0\.0\.1:\d+/\?token=\w{32}", process.address)
            yield process
        finally:
            process.kill()


class Tab:
    """Asks what the page's script asks, of a `label` call that serves nothing."""

    def __init__(self, data="data.csv", served=None, **options):
        if served is None:
            with mock.patch("annotaudit.api.label.serve") as serve:
                annotaudit.label(data, **options)
            served = serve.call_args.args
        self.screens = served[1]
        self.version = ""
        self.send([])

    def send(self, changes):
        reply = self.screens.answers(self.version, [Change(**one) for one in changes])
        self.version = reply["version"]
        if "items" in reply:
            self.labels = [task["labels"] for task in reply["tasks"]]
            self.items, self.expected = reply["items"], reply["expected"]
        return reply

    def answer(self, answers, **fields):
        """`answers` are labels by text: one, or a list of them."""
        changes = []
        for item in self.items:
            if (said := answers.get(item["texts"][0][1])) is not None:
                was, values = item["answer"], [said] if isinstance(said, str) else said
                item["answer"] = was | {"values": values} | fields
                changes.append({"key": item["key"], "was": was, "now": item["answer"]})
        return self.send(changes)

    @property
    def texts(self):
        return [item["texts"][0][1] for item in self.items]

    def ending(self, stop=False):
        return self.screens.ending(stop)

    def another_round(self):
        self.screens.add_round(len(self.items))
        self.send([])

    def label_to_the_end(self, truth):
        while self.answer(truth) and (screen := self.ending())["kind"] == "open":
            self.another_round()
        return screen
