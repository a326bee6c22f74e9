"""The notebooks run, and their stored outputs are those of today's product."""

import re
from pathlib import Path

import nbformat
import pytest

from notebooks.renew import code_digest, run

NOTEBOOKS = sorted((Path(__file__).parents[1] / "notebooks").glob("*.ipynb"))
_VARYING = re.compile(r"[-+]?\d[\d.,e+-]*(m?s\b)?|\b(billing|delivery|technical)\b")
each_notebook = pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)


def outputs(notebook):
    return [output for cell in notebook.cells for output in cell.get("outputs", [])]


def form(cell):
    """What a cell's outputs keep at any size: their kinds, printed words and tables' headings."""
    found = set()
    for output in cell.get("outputs", []):
        lines = _VARYING.sub("#", output.get("text", ""))
        html = output.get("data", {}).get("text/html", "")
        headings = re.findall(
            r"<th[^>]*>([^<\d]+)</th>", "".join(re.findall(r"(?s)<thead.*?</thead>", html))
        )
        found |= {*output.get("data", {}), *lines.splitlines(), *headings}
    return found


@pytest.mark.parametrize(
    "path",
    [
        pytest.param(path, marks=() if "number." in path.name else pytest.mark.full)
        for path in NOTEBOOKS
    ],
    ids=lambda path: path.stem,
)
def test_at_a_small_size_it_gives_outputs_like_the_stored_ones(path, monkeypatch):
    monkeypatch.setenv("KERAS_SAM_SMALL", "1")
    monkeypatch.delenv("MPLBACKEND", raising=False)
    notebook = nbformat.read(path, as_version=4)
    stored = list(map(form, notebook.cells))
    run(notebook)
    assert list(map(form, notebook.cells)) == stored, "Run `make notebooks`."
    assert any("image/png" in each for each in stored)


@each_notebook
def test_it_is_committed_executed_small_and_without_noise(path):
    notebook = nbformat.read(path, as_version=4)
    assert notebook.metadata["code_digest"] == code_digest(notebook), "Run `make notebooks`."
    counts = [cell.execution_count for cell in notebook.cells if cell.cell_type == "code"]
    assert counts == list(range(1, len(counts) + 1))
    assert path.stat().st_size < 300_000
    printed = "".join(output.get("text", "") for output in outputs(notebook))
    assert not re.search(r"(?m)Warning|WARNING|^[IWE]\d{4} |(^|\s)/\w+/", printed)
