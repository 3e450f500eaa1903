"""The notebooks are stored without outputs, and run on a real kernel."""

import os
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

ROOT = Path(__file__).parents[1]
EXPECTED_OUTPUTS = {
    "check-a-new-problem": {"text/html": "The hypotheses are proved", "text/plain": "259.9"},
    "make-a-figure": {"text/html": "Efficiency", "text/plain": "two-starts.pdf"},
    "reproduce-the-theorems": {"text/html": "<mfrac>", "text/latex": r"F^* = \frac{2}{9}"},
}


def read_code_cells(notebook):
    return [cell for cell in notebook.cells if cell.cell_type == "code"]


@pytest.mark.parametrize("file", sorted(ROOT.glob("notebooks/*.ipynb")), ids=lambda file: file.stem)
def test_notebook_has_no_stored_outputs_and_runs(file, tmp_path):
    notebook = nbformat.read(file, as_version=4)
    nbformat.validate(notebook)
    assert not any(cell.outputs or cell.execution_count for cell in read_code_cells(notebook))

    client = NotebookClient(notebook, timeout=600, resources={"metadata": {"path": tmp_path}})
    client.execute(env=os.environ | {"PYTHONPATH": str(ROOT), "IPYTHONDIR": str(tmp_path)})
    outputs = [output for cell in read_code_cells(notebook) for output in cell.outputs]
    # A formatter that raises gives an error output, but does not fail its cell.
    assert not [output for output in outputs if output.output_type == "error"]
    bundles = [output.data for output in outputs if "data" in output]
    assert any("image/png" in bundle for bundle in bundles)
    for mime_type, expected in EXPECTED_OUTPUTS[file.stem].items():
        assert any(expected in bundle.get(mime_type, "") for bundle in bundles)
