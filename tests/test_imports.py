"""Start-up stays quick because heavy libraries load only where they are used."""

import subprocess
import sys
from graphlib import TopologicalSorter

import grimp
import pytest

import annotaudit
from tests import simulation as sim

SCRIPT = """
import sys
from annotaudit.cli.main import main
main(sys.argv[1:], standalone_mode=False)
print(*sys.modules)
"""
HEAVY = {"pandas", "torch", "transformers", "ray", "statsmodels", "sklearn", "scipy.stats"}


def modules_after(folder, *arguments):
    command = [sys.executable, "-c", SCRIPT, *arguments]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True)
    return set(done.stdout.splitlines()[-1].split())


def test_help_loads_no_dataframe_or_model_library(tmp_path):
    assert not modules_after(tmp_path, "--help") & (HEAVY | {"polars", "numpy"})


@pytest.mark.slow
def test_a_plain_audit_loads_no_heavy_library(tmp_path):
    sim.panel(0, 0.1, 0.3, 0.01, 0.1).write_csv(tmp_path / "labels.csv")
    loaded = modules_after(tmp_path, "audit", "labels.csv", "--llm", "llm_*", "--gold", "gold")
    assert "polars" in loaded
    assert not loaded & HEAVY


@pytest.mark.parametrize("name", annotaudit.__all__)
def test_every_public_name_is_a_documented_callable(name):
    assert callable(getattr(annotaudit, name))
    assert getattr(annotaudit, name).__doc__


def test_no_modules_import_each_other_in_a_circle():
    graph = grimp.build_graph("annotaudit", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    assert len([*TopologicalSorter(imports).static_order()]) == len(imports) > 300
