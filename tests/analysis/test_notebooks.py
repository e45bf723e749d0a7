from pathlib import Path

import pytest

from cwcc.analysis import load_sweeps

pytestmark = pytest.mark.extended

FOLDER = Path(__file__).parents[2] / "analysis"
TINY = {"seed": [0, 1], "steps": 80, "eval_every": 16, "batch_size": 16, "model.dim": 16}
FIGURES = {"tour": 4, "critical_window": 2, "diagnostics": 3}


def execute(name, directory, monkeypatch):
    """The notebook's outputs, run from a folder beside `directory`, as analysis/ lies by outputs/."""
    nbformat, nbclient = pytest.importorskip("nbformat"), pytest.importorskip("nbclient")
    monkeypatch.delenv("CWCC_OUTPUTS", raising=False)
    monkeypatch.setenv("PYTHONPATH", str(FOLDER.parent))
    start = directory.with_name("analysis")
    start.mkdir(exist_ok=True)
    notebook = nbformat.read(FOLDER / f"{name}.ipynb", as_version=4)
    notebook.cells[1].source += f"\nSETTINGS |= {TINY}"
    nbclient.execute(notebook, cwd=start)
    return [output for cell in notebook.cells for output in cell.get("outputs", [])]


@pytest.mark.parametrize("name", FIGURES)
def test_a_notebook_draws_a_real_sweep(name, outputs, monkeypatch):
    results = execute(name, outputs, monkeypatch)
    assert sum("image/png" in result.get("data", {}) for result in results) == FIGURES[name]
    assert not [result["text"] for result in results if result.get("name") == "stderr"]


@pytest.mark.parametrize("name", FIGURES)
def test_a_notebook_starts_its_sweep_in_an_empty_directory(name, tmp_path, monkeypatch):
    results = execute(name, tmp_path / "outputs", monkeypatch)
    assert sum("image/png" in result.get("data", {}) for result in results) == FIGURES[name]
    (sweep,) = load_sweeps(tmp_path / "outputs").itertuples()
    assert sweep.done == sweep.runs
