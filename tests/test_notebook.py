"""The example notebook, in a real kernel and with worker processes."""

import json
from pathlib import Path

import pytest

NOTEBOOK = Path(__file__).parents[1] / "examples" / "notebook.ipynb"
EDIT = """
def log_density(X, centre, spread):
    return np.zeros(len(X))

edited = cb.run(dataset=dataset, classifier=Gaussians(floor=0.1), out="runs/notebook")
status = dict(zip(edited["classifier"], edited["status"]))
score = edited.set_index("classifier")["macro_f1"]["Gaussians[floor=0.1]"]
print(__import__("json").dumps([comparison.difference, comparison.p, status, score]))
"""


def test_the_notebook_holds_no_outputs():
    assert not any(cell.get("outputs") for cell in json.loads(NOTEBOOK.read_text())["cells"])


@pytest.mark.slow
def test_the_notebook_ends_in_a_paired_test_and_an_edited_cell_is_seen(tmp_path, monkeypatch):
    import nbformat
    from nbclient import NotebookClient

    monkeypatch.setenv("IPYTHONDIR", str(tmp_path / "ipython"))
    monkeypatch.setenv("JUPYTER_RUNTIME_DIR", str(tmp_path / "jupyter"))
    notebook = nbformat.read(NOTEBOOK, as_version=4)
    notebook.cells.append(nbformat.v4.new_code_cell(EDIT))
    NotebookClient(notebook, timeout=300, resources={"metadata": {"path": tmp_path}}).execute()
    *_, shown, edited = notebook.cells
    assert "Gaussians" in shown.outputs[-1].data["text/html"]
    difference, p, status, score = json.loads(edited.outputs[-1].text.splitlines()[-1])
    assert difference > 0.1 and p < 0.05
    assert status["Gaussians"] == "stale" and status["logistic"] == "ok" and score < 0.4
