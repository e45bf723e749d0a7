"""The dry run, `cwcc status` and `cwcc clean`."""

import re
import shlex
from dataclasses import replace

import pytest

from cwcc.cli import main
from cwcc.config.request import read_request
from cwcc.spec import SGD, ModelSpec
from cwcc.store.manifests import write_manifest
from cwcc.sweep.estimate import dry_run
from cwcc.sweep.launch import run_sweeps
from cwcc.sweep.launcher import Launcher

pytestmark = pytest.mark.usefixtures("inline")


@pytest.fixture
def cwcc(lab, capsys):
    """Runs a command on the lab's directory, and returns all that it printed."""

    def run(words, status=0):
        capsys.readouterr()
        assert main([*words.split(), str(lab.root)]) == status
        return "".join(capsys.readouterr())

    return run


def foretold(lab, *specs):
    text = dry_run([lab.sweep(specs)], lab.root, Launcher())
    disk = re.search(r"Disk:  about (\S+) (.)B", text)
    return text, disk and float(disk[1]) * {"k": 1e3, "G": 1e9}[disk[2]]


def test_a_dry_run_foretells_the_sweep_and_writes_nothing(lab):
    specs = [lab.spec(onset) for onset in (None, 10, 20)]
    text, disk = foretold(lab, *specs)
    assert not lab.root.exists() and "90 to train of the nominal 120; 30 saved" in text
    assert re.search(r"schedule.start=10 +1 +0.04 +30 +10\n", text)
    lab.run(specs)
    before = lab.files()
    assert disk == pytest.approx(sum(map(len, before.values())), rel=0.15)
    assert "3 finished, 1 to train\nSteps: 20 " in foretold(lab, *specs, lab.spec(25))[0]
    assert foretold(lab, *specs)[1] is None and lab.files() == before


def test_a_dry_run_fits_the_screen_builds_no_large_model_and_says_when_it_cannot_train(lab, monkeypatch):
    large = lab.spec(model=ModelSpec(dim=4096), batch_size=2**20)
    assert foretold(lab, large)[1] == pytest.approx(12 * (12 * 2 * 4096**2), rel=0.05)  # 12 bytes a weight
    monkeypatch.setattr("cwcc.sweep.costs.Trainer", None)
    *plan, cost = foretold(lab, large, lab.spec(10, eval_every=7, optimizer=SGD()))[0].splitlines()
    assert max(map(len, plan)) <= 100 and "unknown" in cost and "TypeError" in cost


def test_full_batches_are_estimated_planned_and_read_back(lab):
    specs = [lab.spec(onset, batch_size="full") for onset in (None, 30)]
    assert "Time:" in foretold(lab, *specs)[0]
    lab.expect(specs, 40 + 10)
    assert len(lab.store.manifests()) == 1


def test_status_counts_and_names_what_needs_attention(lab, cwcc):
    done, diverged, failed = specs = [lab.spec(), lab.spec(optimizer=SGD(lr=1e30)), lab.spec(seed=1)]
    lab.obstruct(failed)
    lab.run(specs)
    write_manifest(lab.root, "later", "train \x1b[2J more", [("arm", done), ("arm", lab.spec(seed=2))])
    lab.store.metrics_path(done.run_id).write_text("step")
    before, text = lab.files(), cwcc("status")
    for pattern in (
        r"done +diverged +running +interrupted +failed +not started\n",
        r"later-\w+ +2 +1 +0 +0 +0 +0 +1\n",
        r"all runs +4 +1 +1 +0 +0 +1 +1\n",
        rf"Diverged:\n  {diverged.run_id} .*at step 10 of 40",
        rf"Failed:\n  {failed.run_id} .*IsADirectoryError.*\n.*log.txt",
        f"{done.run_id}/metrics.csv: it has 4 bytes",
        "train these",
    ):
        assert len(re.findall(pattern, text)) == 1, pattern
    assert "\x1b" not in text and lab.files() == before


def test_clean_keeps_results_and_what_an_unfinished_sweep_needs(lab, cwcc):
    specs = [lab.spec(onset) for onset in (None, 10, 20, 30)]
    lab.run(specs)
    write_manifest(lab.root, "later", "train more", [(None, lab.spec(25))])
    for name in ("trunks/notes.txt", "runs/.half.partial"):
        (lab.root / name).touch()
    before = lab.files()
    assert "Would remove 3 files" in cwcc("clean --dry-run") and lab.files() == before
    cwcc("clean")
    gone = {path.name for path in before.keys() - lab.files().keys()}
    assert gone == {"step-00000010.safetensors", "step-00000030.safetensors", ".half.partial"}
    assert lab.run([*specs, lab.spec(25), lab.spec(10, steps=50)]).steps_trained == 20 + 10


def test_a_wrong_directory_gets_one_line(lab, cwcc):
    assert "does not exist" in cwcc("status", 2)
    (lab.root / "results").mkdir(parents=True)
    assert "holds results" in cwcc("clean", 2)


def test_labels_are_kept_and_status_selects_by_them(lab, cwcc):
    for name, tag, metric in [("one", "a", "ood_acc"), ("two", "a", "bridge"), ("one", "b", "-bridge")]:
        run_sweeps([replace(lab.sweep([lab.spec()]), name=name, tags=(tag,), metric=metric)], lab.root)
    assert {each.label: each.metric for each in lab.store.manifests()} == {
        "one": "-bridge",
        "two": "bridge",
    }
    for options, shown in {
        "--name two": {"two"},
        "--tag a": {"one", "two"},
        "--tag a --tag b": {"one"},
    }.items():
        assert set(re.findall(r"(\w+)-\w{10} ", cwcc(f"status {options}"))) == shown
    assert "--name" in cwcc("status --name three", 2)


def test_the_command_that_status_prints_continues_the_sweep(lab, tmp_path, cwcc):
    lab.root, data = tmp_path / "my outputs, 2", tmp_path / "my data.txt"
    data.write_text("IN: a OUT: x\nIN: b OUT: y\n")
    (sweep,) = read_request(["task=files", f"task.train={data}", f"task.test={data}", "steps=4"]).sweeps
    lab.obstruct(sweep.members[0].spec)
    run_sweeps([sweep], lab.root)
    words = shlex.split(re.search("To continue:\n(.*)", cwcc("status"))[1])
    again = read_request(words[words.index("task=files") :])
    assert (again.sweeps[0].members, again.output_dir) == (sweep.members, lab.root)


def test_a_finished_native_sweep_is_not_trained_again_where_there_is_no_compiler(lab, tmp_path, monkeypatch):
    for trained in (4, 0):
        assert lab.run(lab.read("model.dim=16 steps=4")).steps_trained == trained
        monkeypatch.setenv("CXX", "no-such-compiler")
        monkeypatch.setenv("CWCC_CACHE", str(tmp_path))
