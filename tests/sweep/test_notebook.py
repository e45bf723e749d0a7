"""A sweep in a real Jupyter kernel."""

import re

import pytest

CELL = """
import os, signal, threading, time
from pathlib import Path
from cwcc.spec import RunSpec
from cwcc.store import Store
from cwcc.sweep.launch import run_sweeps
from cwcc.sweep.sweep import Member, Sweep

def press_stop():
    while not Store({root!r}).runs():
        time.sleep(0.1)
    time.sleep(1)
    os.killpg(0, signal.SIGINT)  # as Jupyter does; the kernel has a process group of its own

assert os.getpgid(0) == os.getpid()
threading.Thread(target=press_stop, daemon=True).start()
run_sweeps([Sweep(None, "again", (Member(None, RunSpec.from_dict({config!r})),))], Path({root!r})).status
"""


@pytest.mark.extended
def test_it_draws_one_bar_and_an_interrupt_checkpoints(lab):
    nbclient, nbformat = pytest.importorskip("nbclient"), pytest.importorskip("nbformat")
    source = CELL.format(root=str(lab.root), config=lab.spec(steps=10**8, eval_every=10**8).to_dict())
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(source)])
    nbclient.NotebookClient(notebook, timeout=300, startup_timeout=300).execute()
    outputs = notebook.cells[0].outputs
    assert outputs[-1].data["text/plain"] == "130" and lab.runs("interrupted")
    assert re.search(r"\r[━─]+ .*/100,000,000 steps", "".join(output.get("text", "") for output in outputs))
