"""The dry run, `cwcc status` and `cwcc clean`."""

import re
import shlex
from dataclasses import replace

import pytest

from cwcc.cli import main
from cwcc.config.request import read_request
from cwcc.engines.trainer import Trainer
from cwcc.spec import SGD, ModelSpec
from cwcc.store import Store
from cwcc.store.manifests import write_manifest
from cwcc.sweep.estimate import dry_run
from cwcc.sweep.launch import run_sweeps

pytestmark = pytest.mark.usefixtures("inline")


def test_a_dry_run_foretells_the_sweep_and_writes_nothing(lab):
    specs = [lab.spec(onset) for onset in (None, 10, 20)]
    text = dry_run([lab.sweep(specs)], lab.root)
    assert not lab.root.exists()
    assert "90 to train of the nominal 120; 30 saved" in text
    assert re.search(r"schedule.start=10 +1 +0.04 +30 +10\n", text)
    lab.run(specs)
    disk = float(re.search(r"Disk:  about ([\d.]+) kB", text)[1]) * 1000
    assert disk == pytest.approx(sum(map(len, lab.files().values())), rel=0.15)

    before = lab.files()
    text = dry_run([lab.sweep([*specs, lab.spec(25)])], lab.root)
    assert "4 in all, 3 finished, 1 to train" in text and "20 to train of the nominal 160" in text
    assert "Time" not in dry_run([lab.sweep(specs)], lab.root)
    assert lab.files() == before


def test_a_dry_run_fits_the_screen_and_says_when_it_cannot_train_a_step(lab, monkeypatch):
    monkeypatch.setattr("cwcc.sweep.costs.Trainer", None)
    unlike = lab.spec(10, steps=10**9, eval_every=7, optimizer=SGD(), model=ModelSpec(dim=16, depth=3))
    *plan, cost = dry_run([lab.sweep([lab.spec(), unlike])], lab.root).splitlines()
    assert max(map(len, plan)) <= 100 and "unknown" in cost and "TypeError" in cost


def test_status_counts_and_names_what_needs_attention(lab, capsys):
    done, diverged, failed = specs = [lab.spec(), lab.spec(optimizer=SGD(lr=1e30)), lab.spec(seed=1)]
    (lab.root / "runs" / failed.run_id / "config.yaml").mkdir(parents=True)
    lab.run(specs)
    write_manifest(lab.root, "later", "train \x1b[2J more", [("arm", done), ("arm", lab.spec(seed=2))])
    (lab.root / "runs" / done.run_id / "metrics.csv").write_text("step")
    before = lab.files()
    capsys.readouterr()
    assert main(["status", str(lab.root)]) == 0
    text = capsys.readouterr().out
    assert re.search(r"failed +not started\n(.*\n)?later-\w+ +2 +1 +0 +0 +0 +0 +1\n", text)
    assert re.search(r"all runs +4 +1 +1 +0 +0 +1 +1\n", text)
    assert re.search(rf"Diverged:\n  {diverged.run_id} .*at step 10 of 40", text)
    assert re.search(rf"Failed:\n  {failed.run_id} \(seed=1.*IsADirectoryError.*\n    log: .*log.txt", text)
    assert text.count(f"{done.run_id}/metrics.csv: it has 4 bytes") == 1
    assert "\x1b" not in text and "train these" in text
    assert lab.files() == before


def test_clean_keeps_results_and_what_an_unfinished_sweep_needs(lab, capsys):
    specs = [lab.spec(onset) for onset in (None, 10, 20, 30)]
    lab.run(specs)
    write_manifest(lab.root, "later", "train more", [(None, lab.spec(25))])
    (lab.root / "trunks" / "notes.txt").write_text("mine")
    litter = lab.root / "runs" / specs[0].run_id / ".metrics.csv.0.partial"
    litter.write_text("half")
    before = lab.files()

    assert main(["clean", "--dry-run", str(lab.root)]) == 0
    assert "Would remove 3 files" in capsys.readouterr().out
    assert lab.files() == before
    assert main(["clean", str(lab.root)]) == 0
    gone = {path.name for path in before.keys() - lab.files().keys()}
    assert gone == {"step-00000010.safetensors", "step-00000030.safetensors", litter.name}
    assert lab.run([*specs, lab.spec(25), lab.spec(10, steps=50)]).steps_trained == 20 + 10


@pytest.mark.parametrize("command", ["status", "clean"])
def test_a_wrong_directory_gets_one_line(command, tmp_path, capsys):
    (tmp_path / "results").mkdir()
    assert main([command, str(tmp_path / "outputs")]) == main([command, str(tmp_path)]) == 2
    missing, wrong = capsys.readouterr().err.splitlines()
    assert "does not exist" in missing and "holds results" in missing
    assert "has no runs; it holds results" in wrong


def test_a_dry_run_does_not_build_a_large_model(lab, monkeypatch):
    def small_only(spec):
        assert spec.model.dim <= 256 and spec.batch_size <= 1024
        return Trainer(spec)

    monkeypatch.setattr("cwcc.sweep.costs.Trainer", small_only)
    text = dry_run([lab.sweep([lab.spec(model=ModelSpec(dim=4096), batch_size=2**20)])], lab.root)
    gigabytes = float(re.search(r"Disk:  about ([\d.]+) GB", text)[1])
    assert gigabytes == pytest.approx(12 * (12 * 2 * 4096**2) / 1e9, rel=0.05)  # 12 bytes for each weight


def test_labels_are_kept_and_status_selects_by_them(lab, capsys):
    first, second = lab.sweep([lab.spec()]), lab.sweep([lab.spec(), lab.spec(seed=1)])
    run_sweeps([replace(first, name="one", tags=("a",)), replace(second, name="two", tags=("a",))], lab.root)
    run_sweeps([replace(first, name="one", tags=("b",), metric="-bridge", margin=0.1)], lab.root)
    assert {(each.metric, each.margin) for each in Store(lab.root).manifests()} == {
        ("-bridge", 0.1),
        ("ood_acc", None),
    }
    for options, shown in (
        ("--name two", ["two"]),
        ("--tag a", ["one", "two"]),
        ("--tag a --tag b", ["one"]),
    ):
        assert main(["status", str(lab.root), *options.split()]) == 0
        assert sorted(re.findall(r"^(\w+)-\w{10} ", capsys.readouterr().out, re.MULTILINE)) == shown
    assert main(["status", str(lab.root), "--name", "three"]) == 2
    assert "--name one" in capsys.readouterr().err


def test_the_command_that_status_prints_continues_the_sweep(lab, tmp_path, capsys):
    lab.root, data = tmp_path / "my outputs, 2", tmp_path / "my data.txt"
    data.write_text("IN: a OUT: x\nIN: b OUT: y\n")
    request = read_request(
        ["task=files", f"task.train={data}", f"task.test={data}", "model.dim=16", "steps=4"]
    )
    spec = request.sweeps[0].members[0].spec
    (lab.root / "runs" / spec.run_id / "config.yaml").mkdir(parents=True)
    assert run_sweeps(request.sweeps, lab.root).status == 1
    main(["status", str(lab.root)])
    words = shlex.split(capsys.readouterr().out.partition("To continue:\n")[2].splitlines()[0])
    again = read_request(words[words.index("task=files") :])
    assert (again.sweeps[0].members[0].spec, again.output_dir) == (spec, lab.root)


def test_a_finished_native_sweep_is_not_trained_again_where_there_is_no_compiler(lab, tmp_path, monkeypatch):
    words = ["model.dim=16", "steps=4", f"output_dir={lab.root}"]
    run_sweeps(read_request(words).sweeps, lab.root)
    monkeypatch.setenv("CXX", "no-such-compiler")
    monkeypatch.setenv("CWCC_CACHE", str(tmp_path / "empty"))
    outcome = run_sweeps(read_request(words).sweeps, lab.root)
    assert (outcome.status, outcome.steps_trained, len(lab.runs())) == (0, 0, 1)
