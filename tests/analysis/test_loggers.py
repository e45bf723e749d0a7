"""What the loggers write, read back with the real packages and compared with each run's metrics.csv."""

import csv
import json
import socket
import struct
import sys

import pytest

from cwcc.analysis.loggers import make_logger
from cwcc.errors import InputError
from cwcc.store import Store
from cwcc.train import main

TINY = ("steps=80", "eval_every=16", "batch_size=16", "model.dim=16")
SCAN = ("+experiment=window_scan", "schedule.start=20,40")


def stored_curve(root, run_id):
    with Store(root).metrics_path(run_id).open() as file:
        return [{name: float(value) for name, value in row.items()} for row in csv.DictReader(file)]


def tensorboard_runs(root):
    """(id, group, config, rows) of each event file."""
    from tensorboard.backend.event_processing.event_file_loader import LegacyEventFileLoader

    for path in root.glob("tensorboard/*/*/events.*"):
        _, text, *events = LegacyEventFileLoader(str(path)).Load()
        rows = [{"step": e.step} | {each.tag: each.simple_value for each in e.summary.value} for e in events]
        config = json.loads(text.summary.value[0].tensor.string_val[0])
        yield path.parent.name[-16:], path.parent.parent.name, config, rows


def wandb_records(path):
    """The records of a .wandb file: a LevelDB log, in blocks of 32 KiB, after a header of 7 bytes."""
    from wandb.proto.wandb_internal_pb2 import Record

    content, at, parts = path.read_bytes(), 7, b""
    while at + 7 <= len(content):
        _, length, kind = struct.unpack_from("<IHB", content, at)
        parts, at = parts + content[at + 7 : at + 7 + length], at + 7 + length
        if kind in (1, 4):  # a whole record, or the last part of one
            yield Record.FromString(parts)
            parts = b""
        if -at % 32768 < 7:
            at += -at % 32768


def wandb_runs(root):
    def plain(items):
        return {item.key or ".".join(item.nested_key): json.loads(item.value_json) for item in items}

    for path in root.glob("wandb/offline-run-*/*.wandb"):
        records = list(wandb_records(path))
        kinds = {record.WhichOneof("record_type") for record in records}
        assert "exit" in kinds and not kinds & {"stats", "environment"}
        run = next(record.run for record in records if record.HasField("run"))
        rows = [plain(record.history.item) for record in records if record.HasField("history")]
        rows = [{"step": row["_step"]} | {k: v for k, v in row.items() if k[0] != "_"} for row in rows]
        yield run.run_id, run.run_group, plain(run.config.update), rows


@pytest.fixture
def offline(tmp_path, monkeypatch):
    """wandb in offline mode. Every address that it knows is a local socket, which must stay unused."""
    with socket.create_server(("127.0.0.1", 0)) as server:
        address = f"http://127.0.0.1:{server.getsockname()[1]}"
        variables = {"MODE": "offline", "ERROR_REPORTING": "false"}
        variables |= dict.fromkeys(("BASE_URL", "X_STATS_COREWEAVE_METADATA_BASE_URL"), address)
        variables |= dict.fromkeys(("CONFIG_DIR", "CACHE_DIR", "DATA_DIR"), str(tmp_path / "home"))
        for name, value in variables.items():
            monkeypatch.setenv(f"WANDB_{name}", value)
        for name in ("DIR", "PROJECT", "ENTITY"):
            monkeypatch.delenv(f"WANDB_{name}", raising=False)
        yield
        if "wandb" in sys.modules:
            sys.modules["wandb"].teardown()
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


@pytest.mark.extended
@pytest.mark.parametrize(("kind", "read"), [("tensorboard", tensorboard_runs), ("wandb", wandb_runs)])
def test_each_run_arrives_once_and_whole(offline, train, tmp_path, capsys, kind, read):
    pytest.importorskip(kind)
    root = tmp_path / "outputs"
    first = train(root, *SCAN, "seed=0")
    unfinished = next(run for run in Store(root).runs() if run.steps_trained < 80)
    (root / "runs" / unfinished.run_id / "result.json").unlink()
    make_logger({"kind": kind}).send(first)
    assert len(list(read(root))) == 3

    for seeds in ("seed=0", "seed=0", "seed=0,1"):  # resumed, repeated, and widened
        assert main([*TINY, *SCAN, seeds, f"output_dir={root}", f"logger={kind}", "tags=[first]"]) == 0
    lines = [line for line in capsys.readouterr().err.splitlines() if line.startswith("logger=")]
    assert [line.split()[1:3] for line in lines] == [["sent", count] for count in "3104"]

    runs, arrived = {run.run_id: run for run in Store(root).runs()}, list(read(root))
    assert sorted(run_id for run_id, *_ in arrived) == sorted(runs)
    assert sum(config["tags"] == ["first"] for _, _, config, _ in arrived) == 5
    for run_id, group, config, rows in arrived:
        assert group == "window_scan"
        assert config.items() >= runs[run_id].config.items() and config["arm"]
        assert [row["step"] for row in rows] == list(range(0, 81, 16))
        assert rows == [pytest.approx(row) for row in stored_curve(root, run_id)]


@pytest.mark.extended
@pytest.mark.parametrize("kind", ["tensorboard", "wandb"])
def test_a_failure_is_one_line_and_the_runs_are_sent_later(offline, train, tmp_path, capsys, kind):
    pytest.importorskip(kind)
    sweep = train(tmp_path, "schedule=none", "optimizer=sgd", "optimizer.lr=0.1,1e20")  # one diverges
    capsys.readouterr()
    (tmp_path / kind).write_text("a file in the way")
    make_logger({"kind": kind}).send(sweep)
    (line,) = capsys.readouterr().err.splitlines()
    assert "failed" in line and str(tmp_path / kind) in line
    (tmp_path / kind).unlink()
    make_logger({"kind": kind}).send(sweep)
    assert "sent 2 new runs" in capsys.readouterr().err


@pytest.mark.extended
def test_a_disabled_wandb_marks_nothing_as_sent(offline, train, tmp_path, capsys, monkeypatch):
    pytest.importorskip("wandb")
    monkeypatch.setenv("WANDB_MODE", "disabled")
    make_logger({"kind": "wandb"}).send(train(tmp_path, "schedule=none"))
    assert "W&B is disabled" in capsys.readouterr().err
    assert not list(tmp_path.glob("wandb/.sent/*/[!.]*"))


@pytest.mark.parametrize("kind", ["tensorboard", "wandb"])
def test_a_missing_extra_is_refused(kind, monkeypatch):
    monkeypatch.setitem(sys.modules, kind, None)
    with pytest.raises(InputError, match=f"logger={kind} needs the {kind} extra"):
        make_logger({"kind": kind})


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        ({"kind": "mlflow"}, "logger.kind must be one of"),
        ({"kind": "wandb", "dir": "logs"}, "no setting 'dir'; it has project, entity"),
        ({"kind": "tensorboard", "dir": ["a", "b"]}, "logger.dir must be text"),
    ],
)
def test_bad_settings_are_refused(config, cause):
    with pytest.raises(InputError, match=cause):
        make_logger(config)
