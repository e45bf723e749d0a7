from pathlib import Path

import pytest

from cwcc.analysis import load_sweeps

pytestmark = pytest.mark.extended

FOLDER = Path(__file__).parents[2] / "analysis"
TINY = {"seed": [0, 1], "steps": 80, "eval_every": 16, "batch_size": 16, "model.dim": 16}
FIGURES = {"tour": 4, "critical_window": 2, "diagnostics": 3}


@pytest.mark.parametrize("empty", [False, True])
@pytest.mark.parametrize("name", FIGURES)
def test_a_notebook_draws_the_sweep_that_it_finds_or_starts(name, empty, outputs, tmp_path, monkeypatch):
    nbformat, nbclient = pytest.importorskip("nbformat"), pytest.importorskip("nbclient")
    monkeypatch.delenv("CWCC_OUTPUTS", raising=False)
    monkeypatch.setenv("PYTHONPATH", str(FOLDER.parent))
    directory = tmp_path / "outputs" if empty else outputs
    start = directory.with_name("analysis")  # as analysis/ lies beside outputs/
    start.mkdir(exist_ok=True)
    notebook = nbformat.read(FOLDER / f"{name}.ipynb", as_version=4)
    notebook.cells[1].source += f"\nSETTINGS |= {TINY}"
    nbclient.execute(notebook, cwd=start)
    results = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert sum("image/png" in result.get("data", {}) for result in results) == FIGURES[name]
    if empty:
        assert load_sweeps(directory).eval("done == runs").tolist() == [True]
    else:
        assert not [result for result in results if result.get("name") == "stderr"]
