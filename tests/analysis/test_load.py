import json
import shutil
import subprocess
import sys
from copy import deepcopy

import numpy as np
import pandas as pd
import pytest

from cwcc.analysis import (
    LoadWarning,
    estimate,
    load_groups,
    load_metrics,
    load_runs,
    load_sweeps,
    paired_difference,
    summary_table,
)
from cwcc.analysis.figures.sweeps import swept_fields
from cwcc.analysis.load import runs_frame
from cwcc.analysis.selection import each_once
from cwcc.analysis.summary import naming, readable
from cwcc.analysis.windows import window_edges
from cwcc.errors import InputError
from cwcc.spec import RunSpec
from cwcc.store import Store
from cwcc.store.manifests import write_manifest
from cwcc.store.runs import score_checksum
from cwcc.store.writer import RunWriter

pytestmark = pytest.mark.filterwarnings("error::cwcc.analysis.load.LoadWarning")


def edit_result(root, run_id, change):
    path = root / "runs" / run_id / "result.json"
    content = json.loads(path.read_text())
    change(content)
    content["checksum"] = score_checksum(content)  # as if the run had really given this
    path.write_text(json.dumps(content))


def test_runs_have_their_config_arm_and_last_metrics(outputs):
    assert load_runs(outputs)["status"].value_counts().to_dict() == {"done": 12, "diverged": 2}
    runs = load_runs(outputs, experiment="window_scan")
    assert runs["arm"].value_counts().to_dict() == {"window": 6, "none": 2, "constant": 2}
    run = runs[(runs["schedule.start"] == 20) & (runs["seed"] == 1)].iloc[0]
    result = json.loads((outputs / "runs" / run["run_id"] / "result.json").read_text())
    assert run[list(result["metrics"])].to_dict() == result["metrics"]
    assert run[["budget", "onset", "chance", "model.dim", "step"]].tolist() == [20 * 4e-3, 20, 1 / 16, 16, 80]


def test_the_budget_is_weighed_by_the_rate(made_up):
    runs = made_up(
        "steps=400 schedule.strength=0.01 optimizer.lr_schedule=cosine decay.mode=decoupled,shrink"
    )
    rates = (1 + np.cos(np.pi * np.arange(100, 200) / 400)) / 2
    assert runs["budget"].tolist() == pytest.approx([rates.mean(), 1], rel=0.01)


def test_each_swept_budget_is_one_scan_of_onsets_under_a_falling_rate(made_up):
    budgets = sorted(np.random.default_rng(0).integers(100, 9999, 20).tolist())
    runs = made_up(f"+experiment=modern seed=0 schedule.budget={','.join(map(str, budgets))}")
    assert sorted(set(runs["budget"])) == [0, *budgets]
    scans = window_edges(runs)[["budget", "first_onset", "last_onset"]]
    assert scans.to_numpy().tolist() == [[budget, 0, 15_000] for budget in budgets]
    assert swept_fields(runs) == ["schedule.start", "budget"]
    assert "schedule.start" in naming(summary_table(runs))


def test_metrics_read_back_bit_for_bit(outputs):
    curves = load_metrics(outputs)
    for run_id, rows in curves.groupby("run_id"):
        expected = pd.read_csv(outputs / "runs" / run_id / "metrics.csv", dtype=object).astype(float)
        np.testing.assert_array_equal(rows[expected.columns], expected)
    assert curves["run_id"].nunique() == 14


def test_accuracy_by_pair_averages_to_the_runs(outputs):
    pairs = load_groups(outputs, experiment="E2a").query("split == 'ood'").groupby("run_id")["accuracy"]
    assert set(pairs.size()) == {19}
    expected = load_runs(outputs, experiment="window_scan").set_index("run_id")["ood_acc"]
    assert pairs.mean().to_dict() == pytest.approx(expected.to_dict())


def test_a_sweep_is_named_by_name_prefix_or_path(outputs):
    sweeps = load_sweeps(outputs).sort_values("runs")
    assert sweeps[["runs", "done"]].values.tolist() == [[4, 2], [10, 10]]
    name = sweeps["sweep"].iloc[0]
    for runs in (load_runs(outputs, sweep=name[:5]), load_runs(outputs / "sweeps" / name)):
        assert set(runs["optimizer.kind"]) == {"sgd"}


def test_copies_count_once_and_a_disagreement_is_reported(outputs, copy):
    runs = load_runs([outputs, copy], experiment="window_scan")
    assert len(runs) == 10
    run_id = runs["run_id"][0]
    edit_result(copy, run_id, lambda result: result["metrics"].update(ood_acc=0.75))
    with pytest.warns(LoadWarning, match=rf"disagree.*{run_id}.*copy.*0\.75"):
        assert load_runs(outputs, copy, experiment="window_scan").equals(runs)


@pytest.mark.filterwarnings("ignore:two runs of the same settings")
def test_both_engines_count_once(copy):
    run_id = load_runs(copy, experiment="window_scan")["run_id"][0]
    shutil.copytree(copy / "runs" / run_id, copy / "runs" / ("0" * 16))

    def as_an_older_run_of_another_engine(result):
        result["run_id"] = "0" * 16
        result["config"]["engine"] = "torch" if result["config"]["engine"] == "native" else "native"
        del result["config"]["model"]["tied_head"]

    edit_result(copy, "0" * 16, as_an_older_run_of_another_engine)
    assert len(load_runs(copy)) == 14
    assert len(load_runs(copy, keep_duplicates=True)) == 15


def test_an_old_run_lines_up_with_new_ones_and_a_measured_copy_counts_once(made_up_sweep):
    _, (old, new) = made_up_sweep("seed=0,1")
    measured = deepcopy(old)
    measured.run.config["metrics"] = {"sharpness": {"_target_": "mine.sharpness"}}
    for key in ("intervention", "metrics", "init_seed"):
        del old.run.config[key]
    del old.run.config["optimizer"]["clip"]
    assert each_once([old, new, measured])[0] == [measured, new]
    for runs in ([old, new], [measured, new]):
        assert estimate(runs_frame(runs)).seeds.tolist() == [2]


def test_damaged_files_are_named_and_the_rest_loads(copy):
    first, second, third = sorted((copy / "runs").iterdir())[:3]
    (first / "result.json").write_text('{"format": 1, "run')
    (second / "metrics.csv").write_bytes((second / "metrics.csv").read_bytes().replace(b"0.", b"1."))
    (third / "result.json").unlink()
    with pytest.warns(LoadWarning) as caught:
        assert load_metrics(copy)["run_id"].nunique() == 11
    for path in (first / "result.json", second / "metrics.csv", third / "result.json"):
        assert f"skipped {path}" in str(caught[0].message)


def test_unfinished_runs_load_and_are_not_averaged(tmp_path):
    writers = [RunWriter(tmp_path, RunSpec(seed=seed)) for seed in range(3)]
    for writer in writers:
        writer.begin(0)
    assert load_metrics(tmp_path).empty
    for writer in writers[:2]:
        writer.save(100, {}, {step: {"train_loss": 1.0, "ood_acc": 0.5} for step in (0, 100)})
    assert estimate(load_runs(tmp_path))[["seeds", "unfinished"]].values.tolist() == [[0, 3]]
    (tmp_path / "runs" / RunSpec(seed=1).run_id / "metrics.csv").write_text(
        "step,lambda,train_loss,ood_acc\n0,x\n"
    )
    with pytest.warns(LoadWarning, match="not a table of metrics"):
        assert load_metrics(tmp_path)["step"].tolist() == [0, 100]


@pytest.mark.parametrize("asked", [{"experiment": "budget"}, {"sweep": "nothing"}])
def test_a_wrong_request_names_what_is_there(outputs, asked):
    with pytest.raises(InputError, match="window_scan"):
        load_runs(outputs, **asked)


def test_a_directory_without_runs_is_refused(tmp_path):
    (tmp_path / "bare" / "runs").mkdir(parents=True)
    for name in ("", "outptus", "bare"):
        with pytest.raises(InputError, match="bare"):
            load_runs(tmp_path / name)


@pytest.mark.extended
def test_frames_and_statistics_need_no_torch_hydra_or_matplotlib(outputs):
    code = (
        "import sys; from cwcc.analysis import estimate, load_model, load_runs, summary_table, table_2\n"
        "estimate(load_runs(sys.argv[1]))\n"
        "print({'torch', 'hydra', 'omegaconf', 'matplotlib'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code, outputs], text=True) == "set()\n"


def test_runs_of_two_numerics_versions_are_never_pooled(copy):
    for run_id in load_runs(copy, experiment="window_scan").query("arm == 'none' or seed == 1")["run_id"]:
        edit_result(copy, run_id, lambda result: result.update(numerics=1))
    with pytest.warns(LoadWarning, match="numerics"):
        runs = load_runs(copy, experiment="window_scan")
    assert estimate(runs)["seeds"].tolist() == [2] + [1] * 8
    assert estimate(runs, across="numerics")["seeds"].tolist() == [2] * 5
    assert paired_difference(runs, "none").groupby("numerics")["seeds"].max().to_dict() == {1: 1, 2: 0}
    assert "numerics" in readable(summary_table(runs))


def write_labels(path, labels, first=0):
    path.write_text("".join(f"w{i // 10} v{i % 10}\t{label}\n" for i, label in enumerate(labels, first)))


@pytest.mark.extended
def test_guessing_the_commonest_label_is_chance_and_not_reasoning(train, tmp_path):
    labels = ["a"] * 17 + ["b", "c", "d"]
    first, second = tmp_path / "train.tsv", tmp_path / "test.tsv"
    write_labels(first, [*labels, "e"])
    write_labels(second, labels, 30)
    train(
        tmp_path / "out",
        f"task=files task.train={first} task.test={second} +task.tests.val={first} schedule=none",
    )
    first.unlink()
    second.unlink()
    runs = load_runs(tmp_path / "out")
    assert runs["chance"].tolist() == [17 / 20] == [run.chance for run in Store(tmp_path / "out").runs()]
    assert summary_table(runs)["val_acc"].equals(runs["train_acc"])


def test_a_sweep_over_files_is_labelled_by_their_names(made_up, tmp_path):
    for name, labels in {"few": "ab", "many": "abab", "copy": "abab", "test": "ba"}.items():
        write_labels(tmp_path / f"{name}.tsv", labels)
    runs = pd.concat(
        made_up(f"task=files task.test={tmp_path}/test.tsv task.train={tmp_path}/{name}.tsv seed={seed}")
        for name, seed in [("few", 0), ("many", 0), ("copy", 1)]
    )
    shown = readable(summary_table(runs))
    assert shown.iloc[:, 0].tolist() == ["few.tsv", "many.tsv"] and "task.digest" not in shown
    assert shown["seeds"].tolist() == [1, 2]
    assert paired_difference(runs, {"task.train": "few.tsv"})[["seeds", "unpaired"]].values.tolist() == [
        [1, 1]
    ]


def test_sweeps_are_chosen_by_name_and_tags(copy):
    specs = [run.spec for run in Store(copy).runs()]
    write_manifest(copy, None, "a", [(None, spec) for spec in specs[:2]], "first", ["x", "y"])
    write_manifest(copy, None, "b", [(None, spec) for spec in specs[1:4]], "second", ["y"])
    ids = [spec.run_id for spec in specs]
    assert load_runs(copy, name="second")["run_id"].tolist() == ids[1:4]
    assert set(load_metrics(copy, tags=["x", "y"])["run_id"]) == set(ids[:2])
    assert sorted(load_runs(copy, tags="y")["run_id"]) == ids[:4]
    assert load_runs(copy, name=["first", "second"])["name"].value_counts().tolist() == [3, 2]
    assert load_sweeps(copy).set_index("name")["tags"]["first"] == ("x", "y")
    for asked in ({"name": ["first", "third"]}, {"tags": "z"}, {"name": "second", "tags": "x"}):
        with pytest.raises(InputError, match=r"first, second|x, y"):
            load_runs(copy, **asked)
