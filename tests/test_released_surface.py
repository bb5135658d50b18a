"""What was released stays. Add to released_surface.json, and never take from it."""

import inspect
import json
from pathlib import Path

import click
import pytest

import annotaudit
from annotaudit.cli.main import main
from annotaudit.findings import CATALOGUE
from annotaudit.schema.result import StoredResult
from annotaudit.study import TaskStudy

ROOT = Path(__file__).parents[1]
RELEASED = json.loads((ROOT / "tests/released_surface.json").read_bytes())


def surface():
    found = {"names": annotaudit.__all__, "finding ids": CATALOGUE}
    found["study keys"] = annotaudit.Study.model_fields
    found["task keys"] = TaskStudy.model_fields
    members = {name: one for name, one in vars(annotaudit.Result).items() if name[0] != "_"}
    found["Result"] = members
    for name, one in ({n: getattr(annotaudit, n) for n in annotaudit.__all__} | members).items():
        if inspect.isfunction(one):
            found[f"{name}()"] = inspect.signature(one).parameters
    context = click.Context(main)
    for name in main.list_commands(context):
        options = main.get_command(context, name).params
        found[f"annotaudit {name}"] = [flag for one in options for flag in one.opts]
    schema = StoredResult.model_json_schema()
    for name, section in (schema["$defs"] | {"result": schema}).items():
        found[f"fields of {name}"] = section["properties"]
    return found


@pytest.mark.slow
@pytest.mark.parametrize("part", RELEASED)
def test_nothing_released_is_gone(part):
    """But for a flag that its command now refuses, if the changelog says so."""
    changes = (ROOT / "CHANGELOG.md").read_text(encoding="utf-8").splitlines()
    rows = " ".join(row for row in changes if f"`{part.split()[-1]}`" in row.partition(" | ")[0])
    gone = set(RELEASED[part].split()) - set(surface()[part])
    assert {name for name in gone if not (name[:2] == "--" and f"`{name}`" in rows)} == set()


@pytest.mark.parametrize("id", CATALOGUE)
def test_each_finding_has_its_section_in_the_docs(id):
    lines = (ROOT / "docs/findings.md").read_text(encoding="utf-8").splitlines()
    assert any(line.startswith("#") and id in line for line in lines)
