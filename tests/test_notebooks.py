"""The notebooks run, and what is committed of them is fit to browse."""

import re
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

NOTEBOOKS = sorted((Path(__file__).parents[1] / "notebooks").glob("*.ipynb"))
each_notebook = pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)


def outputs(notebook):
    return [output for cell in notebook.cells for output in cell.get("outputs", [])]


def plots(notebook):
    return sum("image/png" in output.get("data", {}) for output in outputs(notebook))


@pytest.mark.parametrize(
    "path",
    [*(pytest.param(path, marks=pytest.mark.full) for path in NOTEBOOKS[:-1]), NOTEBOOKS[-1]],
    ids=lambda path: path.stem,
)
def test_it_runs_at_a_small_size(path, tmp_path, monkeypatch):
    monkeypatch.setenv("KERAS_SAM_SMALL", "1")
    monkeypatch.delenv("MPLBACKEND", raising=False)
    notebook = nbformat.read(path, as_version=4)
    committed = plots(notebook)
    NotebookClient(notebook, timeout=600, resources={"metadata": {"path": tmp_path}}).execute()
    assert plots(notebook) == committed > 0


@each_notebook
def test_it_is_committed_executed_small_and_without_noise(path):
    notebook = nbformat.read(path, as_version=4)
    counts = [cell.execution_count for cell in notebook.cells if cell.cell_type == "code"]
    assert counts == list(range(1, len(counts) + 1))
    assert path.stat().st_size < 300_000
    printed = "".join(output.get("text", "") for output in outputs(notebook))
    assert not re.search(r"(?m)Warning|WARNING|^[IWE]\d{4} |(^|\s)/\w+/", printed)
