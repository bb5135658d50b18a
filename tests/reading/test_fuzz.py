"""Damaged copies of every fixture end in a dataset or in an error meant for users."""

import json
import os
import random

import pytest

from annotaudit.errors import AnnotauditError
from annotaudit.reading import read_dataset
from annotaudit.study import Study
from tests.reading.tables import EDGE_CASES, FORMATS, long_table

N_RUNS = int(os.environ.get("ANNOTAUDIT_FUZZ_RUNS", "15"))
FILES = sorted(path for path in FORMATS.rglob("*.*") if not path.name.startswith("expected"))
CASES = FORMATS.parent.parent / "cases"
FILES += [p for p in sorted(CASES.glob("*/log-*/*")) if p.name not in ("case.json", "people.csv")]
FILES += [*CASES.glob("exports/*/*.out"), *CASES.glob("exports/*/*.parquet")]
FILES += [EDGE_CASES / "off_list_output.csv", EDGE_CASES / "unequal_raters.csv"]
JUNK = [b'"', b",", b"\n", b"\r", b"\0", b"\xff", b"{", b"[", b"\t", b";", b"\\", b"-1", b""]
VALUES = [None, True, -1, 1e999, "", "x", "\ud83d", [], [None], [[1]], {}, {"a": {}}, 10**30]


def damaged_bytes(content, draw):
    for _ in range(draw.randint(1, 4)):
        at = draw.randrange(len(content) + 1)
        rest = b"" if draw.random() < 0.1 else content[at + draw.choice([0, 1, 1, 9]) :]
        content = content[:at] + draw.choice(JUNK) + rest
    return content


def damaged_value(value, draw):
    """Valid JSON of the wrong shape."""
    if not isinstance(value, dict | list) or not value or draw.random() < 0.12:
        return draw.choice(VALUES)
    key = draw.choice(list(value) if isinstance(value, dict) else range(len(value)))
    if draw.random() < 0.15:
        del value[key]
    else:
        value[key] = damaged_value(value[key], draw)
    return value


def damaged(path, draw):
    content = path.read_bytes()
    if path.suffix == ".json" and draw.random() < 0.8:
        return json.dumps(damaged_value(json.loads(content), draw)).encode()
    if path.suffix in (".jsonl", ".out") and draw.random() < 0.8:
        records = [json.loads(line) for line in content.splitlines()]
        records = [damaged_value(r, draw) if draw.random() < 0.2 else r for r in records]
        return "\n".join(map(json.dumps, records)).encode()
    return damaged_bytes(content, draw)


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.name)
def test_a_damaged_file_is_read_or_refused(path, tmp_path):
    draw = random.Random(path.name)
    for _ in range(N_RUNS):
        (tmp_path / path.name).write_bytes(damaged(path, draw))
        try:
            dataset = read_dataset(tmp_path / path.name, Study())
        except AnnotauditError as error:
            assert path.name in str(error)
        else:
            table = long_table(dataset)
            assert table["label"].is_not_null().equals(table["status"] == "answered")
