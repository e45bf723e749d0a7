"""What programs written for an earlier version rely on, and how every command ends."""

import os
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import pytest

import cwcc
from cwcc import cli, train
from cwcc.config.catalog import BUILT_IN
from cwcc.config.keys import owners
from cwcc.errors import InputError

NAMES = {
    "cwcc": "ScheduledDecay Window Constant NoDecay Piecewise run",
    "cwcc.diagnostics": "participation_ratio bridge_alignment module_order_parameters order_parameters",
    "cwcc.errors": "InputError",
    "cwcc.analysis": """
    LoadWarning load_groups load_metrics load_runs load_sweeps Thresholds classify estimate grok_steps
    share_reasoning spearman time_to_grok with_early_diagnostics paired_difference
    probability_of_improvement seeds_needed
    paper_values summary_table table_1 table_2 table_3 load_dataset load_model replay
    matrix_norms matrix_spectra write_report export_tensorboard save_table save_figure styled figure_1
    figure_2 figure_3 figure_4 figure_5 figure_6 figure_7 figure_8 figure_10 onset_width_map figure_9
    training_curves pair_accuracy auto_figure
    """,
    "cwcc.analysis.claims": "judge CLAIMS",
}
KEYS = """
    seed steps batch_size eval_every engine device output_dir max_runs task.kind task.keys task.anchors
    task.train_share task.seed task.length task.train_examples task.test_examples task.modulus
    task.operation task.split task.train task.test model.depth model.dim model.heads model.gamma
    model.causal model.attention_bias model.tied_head model.output_scale optimizer.kind optimizer.lr
    optimizer.warmup optimizer.betas optimizer.eps optimizer.momentum schedule.kind schedule.strength
    schedule.budget schedule.start schedule.width schedule.points schedule.interpolate schedule.fitted
    schedule.until schedule.ratio decay.mode decay.targets
"""
PRESETS = """
    basin budget cliff condensation depth gamma_scan grokking onset_coarse onset_fine optimizers
    phase_diagram scan_jump travel triggered window_scan
"""


@pytest.mark.parametrize("module", NAMES)
def test_every_public_name_imports_from_where_it_did(module):
    assert [name for name in NAMES[module].split() if not hasattr(import_module(module), name)] == []


def test_the_commands_keys_and_presets_are_still_there():
    assert {"status", "clean", "report", "data", "reproduce", "find-window", "theory"} <= cli.COMMANDS.keys()
    assert set(KEYS.split()) <= owners().keys()
    assert set(PRESETS.split()) <= {path.stem for path in (BUILT_IN / "experiment").iterdir()}


@pytest.mark.parametrize("words", ["cwcc --help", "cwcc data written", "cwcc.train --version"])
def test_a_closed_pipe_ends_a_command_quietly(tmp_path, words):
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run(
        [sys.executable, "-m", *words.split()],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(Path(__file__).parents[1]), "PYTHONUNBUFFERED": ""},
        stdout=writer,
        stderr=subprocess.PIPE,
    )
    os.close(writer)
    assert (done.returncode, done.stderr) == (141, b"")


def test_windows_gets_one_line(monkeypatch, capsys):
    run = cwcc.run
    monkeypatch.setattr(sys, "platform", "win32")
    for main, words in ((cli.main, ["status"]), (train.main, ["--dry-run"])):
        assert main(words) == 2
        (line,) = capsys.readouterr().err.splitlines()
        assert "WSL" in line
    with pytest.raises(InputError, match="WSL"):
        run("--dry-run")
