"""The tutorial's own commands and notebook cells, run in an empty folder at a hundredth of the steps."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

from cwcc import train
from cwcc.analysis import load_runs

pytestmark = pytest.mark.extended

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs" / "tutorial.md").read_text(encoding="utf-8")


def blocks(language):
    return re.findall(rf"^```{language}\n(.*?)^```$", PAGE, re.DOTALL | re.MULTILINE)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """The reader's folder after the last command."""
    folder = tmp_path_factory.mktemp("tutorial")
    script = blocks("python")[0]
    (folder / script.split()[1]).write_text(script)  # its first line is a comment with its name
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        for command in blocks("sh"):
            match shlex.split(re.sub(r"\b(\d+)00\b", r"\1", command.replace("\\\n", " "))):
                case ["python", "-m", "cwcc.train", *words]:
                    small = ["hydra.launcher.n_jobs=1", *["looks=[7]"] * ("seed=auto" in words)]
                    assert train.main([*words, *small]) == 0
                case ["python", file]:
                    subprocess.run([sys.executable, file], check=True)
                case _:
                    pytest.fail(f"this test cannot run {command}")
    return folder


def test_the_data_is_as_shown_and_holds_out_whole_pairs_of_colours(folder):
    assert (folder / "train.csv").read_text().startswith(blocks("text")[0])
    seen, held_out = (
        {tuple(text.split()[1:]) for text in pd.read_csv(folder / file)["input"]}
        for file in ("train.csv", "test.csv")
    )
    assert (len(seen), len(held_out), len(seen & held_out)) == (48, 16, 0)


def test_the_scan_is_followed_by_an_answer_on_fresh_seeds(folder):
    scan, settle = (load_runs(folder / "outputs", name=name) for name in ("scan", "settle"))
    assert (len(scan), len(settle)) == (12, 14)
    assert {*scan["status"], *settle["status"]} == {"done"}
    assert set(scan["seed"]).isdisjoint(settle["seed"])
    (answers,) = folder.glob("outputs/sweeps/*/answers.csv")
    assert pd.read_csv(answers)[["reference", "seeds"]].to_numpy().tolist() == [["none", 7]]


def test_each_notebook_cell_shows_one_picture(folder, monkeypatch):
    nbformat, nbclient = pytest.importorskip("nbformat"), pytest.importorskip("nbclient")
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, blocks("python")[1:])))
    nbclient.execute(notebook, cwd=folder)
    shown = [sum("image/png" in output.get("data", {}) for output in cell.outputs) for cell in notebook.cells]
    assert shown == [1, 1]
    assert (folder / "scan.pdf").is_file()
