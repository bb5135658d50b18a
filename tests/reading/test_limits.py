"""Input past a limit is refused, in a process whose memory is capped."""

import gzip
import subprocess
import sys
import zipfile

import pytest
import xlsxwriter

from annotaudit.reading import limits
from tests.reading.tables import answers, read

resource = pytest.importorskip("resource")

READ_EACH = """
import resource, sys
resource.setrlimit(resource.RLIMIT_DATA, (2 * 10**9, 2 * 10**9))
from annotaudit.errors import AnnotauditError
from annotaudit.reading import read_dataset
from annotaudit.study import Study
for name in sys.argv[1:]:
    try:
        read_dataset(name, Study(llm="gpt", gold="gold"))
    except AnnotauditError as error:
        print(error)
"""


@pytest.mark.slow
def test_each_limit_is_refused_by_name(write):
    cell = "x" * (limits.MAX_CELL_BYTES + 1)
    zeros = gzip.compress(bytes(10**7))
    with zipfile.ZipFile("bomb.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a.csv", bytes(6 * 10**7))
    with xlsxwriter.Workbook("far.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write("A1", "gpt")
        sheet.write("XFD1048576", "x")
    many = "".join(f"{n},a,c{n}\n" for n in range(limits.MAX_LABELS + 1))
    files = {
        write("cell.csv", f"text,gpt,gold\n{cell},a,a\n"): "10 MB for a cell",
        write("cell.jsonl", f'{{"gpt": "a"}}\n{{"gpt": "{cell}"}}\n'): "10 MB for a cell",
        write("deep.json", "[" * 10**6): "100 levels",
        write("deep.jsonl", '{"gpt": "a"}\n' + '{"a":' * 101 + "1" + "}" * 101): "100 levels",
        write("bomb.gz", zeros * 500): "200 times its packed size",
        "bomb.zip": "200 times its packed size",
        "far.xlsx": "20,000,000 cells",
        write("wide.csv", ",".join(f"c{n}" for n in range(20_001)) + "\n1\n"): "20,000 columns",
        write("many.csv", "id,gpt,gold\n" + many): "1,000 labels",
    }
    done = subprocess.run(
        [sys.executable, "-c", READ_EACH, *files], capture_output=True, text=True, check=True
    )
    for (name, limit), message in zip(files.items(), done.stdout.splitlines(), strict=True):
        assert name in message and limit in message


def test_input_just_inside_the_limits_is_read(write):
    document = "word " * 400_000
    assert len(answers(read(write("a.csv", f"text,gpt,gold\n{document},a,a\n")))) == 2
    nested = '{"gpt": "a", "gold": "a", "meta": ' + '{"a":' * 99 + "1" + "}" * 100 + "\n"
    assert len(answers(read(write("a.jsonl", nested * 2)))) == 4
    labels = "".join(f"c{n},c{n}\n" for n in range(limits.MAX_LABELS))
    assert len(read(write("b.csv", "gpt,gold\n" + labels)).tasks[0].labels) == limits.MAX_LABELS
