"""Each mistake ends in one message and exit status 2."""

import subprocess
import sys
from pathlib import Path

import pytest

FILES = {
    "labels.csv": "id,text,gpt,gold\n1,a,No,Yes\n2,b,No,No\n3,c,Yes,Yes\n",
    "empty.csv": "",
    "header.csv": "id,gpt,gold\n",
    "repeated.csv": "id,gpt,gold\n1,No,No\n2,No,Yes\n1,Yes,No\n",
    "strangers.csv": "id,rater\n7,No\n8,Yes\n",
    "prompt.txt": "Is it? {{ text }}",
}
ROLES = ["--id", "id", "--llm", "gpt", "--gold", "gold"]
RERUN = ["labels.csv", *ROLES, "--prompt", "prompt.txt", "--model"]


@pytest.fixture(autouse=True)
def files(run):
    for name, text in FILES.items():
        Path(name).write_text(text)


def assert_one_message(status, stdout, stderr, *parts):
    assert (status, stdout, stderr.count("Error:")) == (2, "", 1), stderr
    assert "Traceback" not in stderr
    assert all(part in stderr.split("Error:")[1] for part in parts), stderr
    assert not Path("annotaudit-report/report.html").exists()


@pytest.mark.parametrize(
    ("arguments", "parts"),
    [
        (["nowhere.csv", *ROLES], ["nowhere.csv"]),
        (["labels.csv", "--llm", "gtp", "--gold", "gold"], ["labels.csv", "gtp", "gpt"]),
        (["empty.csv", *ROLES], ["empty.csv"]),
        (["header.csv", *ROLES], ["header.csv"]),
        (["repeated.csv", *ROLES], ["repeated.csv", "'1'"]),
        (["labels.csv", "strangers.csv", *ROLES, "--human", "rater"], ["strangers.csv"]),
        (["labels.csv", *ROLES, "--max-miss", "lots"], ["--max-miss"]),
        (["labels.csv", *ROLES, "--fallback", "Maybe"], ["Maybe"]),
        (["labels.csv", *ROLES, "--study", "none.toml"], ["none.toml"]),
        (["labels.csv", *ROLES, "--model", "some/model"], ["--prompt"]),
        (["labels.csv", *ROLES, "-o", "labels.csv"], ["labels.csv", "folder"]),
        pytest.param([*RERUN, "./no-such-model"], ["no-such-model"], marks=pytest.mark.model),
    ],
)
def test_a_mistake_gets_one_clear_message(run, arguments, parts):
    done = run("audit", *arguments)
    assert_one_message(done.exit_code, done.stdout, done.stderr, *parts)


@pytest.mark.parametrize(
    ("module", "arguments", "extra"),
    [
        ("torch", [*RERUN, "google/flan-t5-small"], "models"),
        ("krippendorff", ["labels.csv", *ROLES, "--cross-check"], "verify"),
    ],
)
@pytest.mark.slow
def test_a_missing_extra_names_its_install_command(module, arguments, extra):
    code = f"import sys; sys.modules[{module!r}] = None; import annotaudit.cli.main as m; m.main()"
    done = subprocess.run(
        [sys.executable, "-c", code, "audit", *arguments], capture_output=True, text=True
    )
    assert_one_message(done.returncode, done.stdout, done.stderr, "pip install", f"[{extra}]")
