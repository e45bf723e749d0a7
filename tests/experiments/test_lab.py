import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from cwcc.store import Store
from experiments.studies.lab import Lab, read_table

TINY = "model.dim=16 batch_size=8 schedule=none"
ROUND = f"""
import sys
from pathlib import Path
from experiments.studies.lab import Lab

lab = Lab(Path(sys.argv[1], "log.csv"), ["hydra.launcher.n_jobs=2", "output_dir=" + sys.argv[1] + "/first"])
lab.results(lab.sweep("{TINY} steps=100,5000000"))
"""


@pytest.mark.extended
def test_the_finished_runs_of_an_interrupted_round_are_not_trained_again_elsewhere(tmp_path):
    command = [sys.executable, "-c", ROUND, tmp_path]
    with subprocess.Popen(command, cwd=Path(__file__).parents[2], stderr=subprocess.PIPE) as study:
        while study.poll() is None and not any(run.finished for run in Store(tmp_path / "first").runs()):
            time.sleep(0.1)
        study.send_signal(signal.SIGINT)
        assert b"Unfinished" in study.communicate()[1]
    logged = read_table(tmp_path / "log.csv")
    assert logged["status"].tolist() == ["done"]

    lab = Lab(tmp_path / "log.csv", [f"output_dir={tmp_path}/second"])
    runs = lab.results(lab.sweep(f"{TINY} steps=100,200"))
    assert runs["ood_acc"][0] == logged["ood_acc"][0]
    assert [run.config["steps"] for run in Store(tmp_path / "second").runs()] == [200]
