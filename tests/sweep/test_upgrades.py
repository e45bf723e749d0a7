"""A directory of the first release, met by today's commands."""

import shutil
from dataclasses import replace
from pathlib import Path

import pytest

from cwcc.config.request import read_request
from cwcc.store import Store
from cwcc.sweep.estimate import dry_run
from cwcc.sweep.upgrades import upgrade_notices

# The id that the first release gave to one run of each command.
OLD_IDS = {
    "+experiment=window_scan": "26a6ccabae38fc49",
    "task=chain": "1f9ab63d3a925bf1",
    "+experiment=grokking": "5b81a934d3656b4e",
    "task=modular": "22c4a82664989224",
    "model.causal=false": "3d9fca96598e4540",
}


@pytest.mark.parametrize(
    ("command", "overrides"),
    [
        ("+experiment=window_scan", "model.causal=true"),
        ("task=chain", "model.causal=true"),
        ("+experiment=grokking", "model.causal=true optimizer.lr=0.003 decay.mode=decoupled steps=20000"),
        ("task=modular", ""),
        ("model.causal=false", ""),
    ],
)
def test_the_notice_gives_the_overrides_for_the_old_runs(tmp_path, command, overrides):
    (tmp_path / "runs" / ("0" * 16)).mkdir(parents=True)
    sweeps = read_request([command]).sweeps
    assert upgrade_notices(sweeps, Store(tmp_path)) == []
    (tmp_path / "runs" / OLD_IDS[command]).mkdir()
    (notice,) = upgrade_notices(sweeps, Store(tmp_path))
    assert "numerics" in notice and notice.partition(", add ")[2] == overrides
    if overrides:
        (sweep,) = read_request([command, *overrides.split()]).sweeps
        assert OLD_IDS[command] in {replace(member.spec, numerics=1).run_id for member in sweep.members}


def test_an_unfinished_old_run_starts_again_and_nothing_old_is_touched(lab, inline, capsys):
    shutil.copytree(Path(__file__).parents[1] / "store" / "format_1", lab.root)
    before = {path: path.read_bytes() for path in lab.root.rglob("*") if path.is_file()}
    (old,) = lab.runs("failed").values()
    spec = replace(old.spec, numerics=lab.spec().numerics)
    assert dry_run([lab.sweep([spec])], lab.root).count("earlier cwcc") == 1
    assert lab.run([spec]).steps_trained == spec.steps
    assert capsys.readouterr().err.count("earlier cwcc") == 1
    assert {path: path.read_bytes() for path in before} == before
