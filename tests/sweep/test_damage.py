"""Damaged files are found, named and made again, with the least training that will do."""

import errno
import json
import os
import shutil
from pathlib import Path

import pytest

from cwcc.store.writer import RunWriter

pytestmark = pytest.mark.usefixtures("inline")


def halve(path):
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])


def flip(path):
    content = bytearray(path.read_bytes())
    content[-2] ^= 1
    path.write_bytes(content)


@pytest.mark.parametrize("harm", [halve, flip, lambda path: path.write_text("")])
@pytest.mark.parametrize(
    ("name", "retrained"),
    [("metrics.csv", 0), ("config.yaml", 0), ("result.json", 0), ("step-00000040.safetensors", 20)],
)
def test_a_file_of_a_finished_run(lab, capsys, harm, name, retrained):
    specs = [lab.spec(), lab.spec(20)]
    lab.run(specs)
    before = lab.runs()[specs[1].run_id].files
    harm(lab.root / "runs" / specs[1].run_id / name)
    lab.expect(specs, retrained)
    assert f"runs/{specs[1].run_id}/{name} is damaged" in capsys.readouterr().err
    assert lab.runs()[specs[1].run_id].files == before


@pytest.mark.parametrize("harm", [halve, flip])
def test_a_trunk_checkpoint(lab, capsys, harm):
    lab.run([lab.spec(), lab.spec(10), lab.spec(20)])
    fork = lab.only("trunks/*/step-00000020.safetensors")
    harm(fork)
    lab.expect([lab.spec(25)], 30)
    assert capsys.readouterr().err.count(f"{fork.relative_to(lab.root)} is damaged") == 1


def test_deleted_checkpoints_cost_no_result(lab):
    specs = [lab.spec(), lab.spec(20)]
    lab.run(specs)
    shutil.rmtree(lab.root / "trunks")
    for path in lab.root.rglob("*.safetensors"):
        path.unlink()
    assert lab.run(specs).steps_trained == 0
    assert len(lab.runs("done")) == 2


def test_a_run_that_raises_fails_alone_and_is_retried(lab, capsys):
    trunk, *branches = specs = [lab.spec(), lab.spec(10), lab.spec(20), lab.spec(30)]
    obstacle = lab.obstruct(trunk)
    outcome = lab.run(specs)
    printed = capsys.readouterr().err
    assert (outcome.status, outcome.steps_trained) == (1, 30 + 30 + 20 + 10)  # the others share the trunk
    log = obstacle.with_name("log.txt")
    assert f"run {trunk.run_id} (seed=0 schedule.kind=none) failed: IsADirectoryError" in printed
    assert str(log) in printed and "Traceback" in log.read_text() and '"/' not in log.read_text()
    assert list(lab.runs("failed")) == [trunk.run_id]
    lab.check(branches)

    obstacle.rmdir()
    lab.expect(specs, 10)


@pytest.mark.parametrize("name", ["runs/*/result.json", "sweeps/*/manifest.json"])
def test_any_field_of_the_wrong_type_is_named_and_mended(lab, name):
    lab.run([lab.spec()])
    path = lab.only(name)
    content = json.loads(path.read_text())
    for key in content.keys() - {"steps_trained"}:  # which is for people, and never read
        for wrong in ([7, "x"], {"x": [7]}) if key != "provenance" else ([7],):
            path.write_text(json.dumps(content | {key: wrong}))
            store = lab.store
            store.runs(), store.manifests()
            assert str(path) in store.skipped[0], key
    lab.expect([lab.spec()], 0)


def test_an_edited_score_is_not_believed(lab):
    lab.run([lab.spec()])
    path = lab.only("runs/*/result.json")
    content = json.loads(path.read_text())
    path.write_text(json.dumps(content, indent=4, sort_keys=True))
    assert len(lab.runs("done")) == 1
    path.write_text(json.dumps(content | {"metrics": content["metrics"] | {"ood_acc": 0.99}}))
    assert not lab.runs()


def test_a_checkpoint_and_its_name_are_on_the_disk_before_the_last_one_goes(lab, monkeypatch):
    synced = set()
    lab.run([lab.spec()])
    old = lab.only("runs/*/*.safetensors")
    writer = RunWriter(lab.root, lab.spec())
    monkeypatch.setattr(
        os, "fsync", lambda descriptor: old.exists() and synced.add(os.fstat(descriptor).st_ino)
    )
    writer.save(30, {}, {0: {"train_loss": 1.0}})
    new = lab.only("runs/*/*.safetensors")
    assert new != old and synced == {new.stat().st_ino, new.parent.stat().st_ino}


def test_stale_file_handles_cost_nothing(lab, monkeypatch, capsys):
    lab.run([lab.spec(), lab.spec(10)])
    failed = set()

    def stale_once(function):
        def call(path, *arguments, **options):
            reading = options.get("mode", arguments[0] if arguments else "rb") in ("rb", os.O_RDONLY)
            if reading and f"{lab.root}/" in str(path) and str(path) not in failed:
                failed.add(str(path))
                raise OSError(errno.ESTALE, "Stale file handle")
            return function(path, *arguments, **options)

        return call

    for owner, name in ((Path, "open"), (os, "open"), (os, "listdir")):
        monkeypatch.setattr(owner, name, stale_once(getattr(owner, name)))
    assert lab.run([lab.spec(), lab.spec(15)]).steps_trained == 30
    assert len(failed) > 10 and "damaged" not in capsys.readouterr().err


def test_mixed_builds_are_recorded_and_told_once(lab, monkeypatch, capsys):
    lab.run([lab.spec(), lab.spec(10)])
    (first,) = lab.runs()[lab.spec(10).run_id].provenance["builds"]
    assert "mixed" not in capsys.readouterr().err
    monkeypatch.setattr("cwcc.engines.native.build.describe", lambda model: "another")
    specs = [lab.spec(15), lab.spec(25), lab.spec(seed=1)]
    lab.run(specs)
    builds = [lab.runs()[spec.run_id].provenance["builds"] for spec in specs]
    assert builds == [[first, "another"], [first, "another"], ["another"]]
    assert capsys.readouterr().err.count("builds were mixed") == 1
