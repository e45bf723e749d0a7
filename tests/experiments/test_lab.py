import signal
import subprocess
import sys
import time
from pathlib import Path

from cwcc.store import Store
from experiments.studies.lab import Lab, read_table

TINY = ["model.dim=8", "batch_size=8", "schedule=none", "hydra.launcher.n_jobs=2"]
ROUND = f"""
import sys
from pathlib import Path
from experiments.studies.lab import Lab

folder = Path(sys.argv[1])
Lab(folder, folder / "first", {TINY}, folder / "log.csv").runs("steps=100,5000000")
"""


def test_the_finished_runs_of_an_interrupted_round_are_not_trained_again_elsewhere(tmp_path):
    command = [sys.executable, "-c", ROUND, tmp_path]
    with subprocess.Popen(command, cwd=Path(__file__).parents[2], stderr=subprocess.PIPE) as study:
        while study.poll() is None and not any(run.finished for run in Store(tmp_path / "first").runs()):
            time.sleep(0.1)
        study.send_signal(signal.SIGINT)
        assert b"Unfinished" in study.communicate()[1]
    logged = read_table(tmp_path / "log.csv")
    assert logged["status"].tolist() == ["done"]

    runs = Lab(tmp_path, tmp_path / "second", TINY, tmp_path / "log.csv").runs("steps=100,200")
    assert runs["ood_acc"][0] == logged["ood_acc"][0]
    assert [run.config["steps"] for run in Store(tmp_path / "second").runs()] == [200]
