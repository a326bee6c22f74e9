"""Runs the notebooks and stores their outputs: `make notebooks`, or name some after this script."""

import hashlib
import sys
import tempfile
from pathlib import Path

import nbformat
from nbclient import NotebookClient


def code_digest(notebook: nbformat.NotebookNode) -> str:
    """Stored beside the outputs, to show that they are this code's."""
    code = [cell.source for cell in notebook.cells if cell.cell_type == "code"]
    return hashlib.sha256("\n".join(code).encode()).hexdigest()[:16]


def run(notebook: nbformat.NotebookNode) -> None:
    """In an empty folder. Of standard error, which is mostly progress, nothing is kept."""
    with tempfile.TemporaryDirectory() as folder:
        resources = {"metadata": {"path": folder}}
        options = {"timeout": 1800, "record_timing": False, "coalesce_streams": True}
        NotebookClient(notebook, resources=resources, **options).execute()
    notebook.metadata.pop("widgets", None)
    notebook.metadata["code_digest"] = code_digest(notebook)
    for cell in notebook.cells:
        if cell.cell_type == "code":
            cell.outputs = [each for each in cell.outputs if each.get("name") != "stderr"]


if __name__ == "__main__":
    for path in sys.argv[1:] or sorted(Path(__file__).parent.glob("*.ipynb")):
        renewed = nbformat.read(path, as_version=4)
        run(renewed)
        nbformat.write(renewed, path)
