"""The tutorial's own commands and notebook cells, run in an empty folder at a fiftieth of the steps."""

import re
import shlex
from pathlib import Path

import pandas as pd
import pytest

from cwcc import train

pytestmark = pytest.mark.extended

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs" / "tutorial.md").read_text(encoding="utf-8")


def blocks(language):
    return re.findall(rf"^```{language}\n(.*?)^```$", PAGE, re.DOTALL | re.MULTILINE)


def test_the_tutorial_goes_from_its_data_to_a_window_and_a_picture(tmp_path, monkeypatch, capsys):
    nbformat, nbclient = pytest.importorskip("nbformat"), pytest.importorskip("nbclient")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    script, *cells = blocks("python")
    exec(script, {})
    assert Path("train.csv").read_text().startswith(blocks("text")[0])
    seen, held_out = (set(pd.read_csv(f"{name}.csv")["input"].str[4:]) for name in ("train", "test"))
    assert (len(seen), len(held_out), len(seen & held_out)) == (48, 16, 0)

    small = re.sub(r"\d{3,}", lambda number: str(int(number[0]) // 50), blocks("sh")[1].replace("\\\n", ""))
    assert train.main([*shlex.split(small)[3:], "seed=0,1", "hydra/launcher=basic"]) == 0
    assert "window" in capsys.readouterr().out.splitlines()[-1]

    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, cells)))
    nbclient.execute(notebook)
    assert sum("image/png" in output.get("data", {}) for output in notebook.cells[0].outputs) == 1
    assert Path("scan.pdf").is_file()
