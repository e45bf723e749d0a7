"""What the loggers write, read back with the real packages and compared with each run's metrics.csv."""

import json
import socket
import struct
import sys
from unittest.mock import MagicMock

import pandas as pd
import pytest

from cwcc.analysis.loggers import Logger
from cwcc.config.request import read_request
from cwcc.errors import InputError
from cwcc.sweep.launch import run_sweeps
from cwcc.train import main

TINY = ("steps=80", "eval_every=16", "batch_size=16", "model.dim=16")


def tensorboard_runs(root):
    """(id, group, schedule, rows) of each event file."""
    from tensorboard.backend.event_processing.event_file_loader import LegacyEventFileLoader
    from tensorboard.plugins.hparams.metadata import parse_session_start_info_plugin_data as parse

    for path in root.glob("tensorboard/*/*/events.*"):
        _, _, settings, *events = LegacyEventFileLoader(str(path)).Load()
        rows = {e.step: {each.tag: each.simple_value for each in e.summary.value} for e in events}
        hparams = parse(settings.summary.value[0].metadata.plugin_data.content).hparams
        yield path.parent.name[-16:], path.parent.parent.name, hparams["schedule.kind"].string_value, rows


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
        curve = {row["_step"]: {k: v for k, v in row.items() if k[0] != "_"} for row in rows}
        yield run.run_id, run.run_group, plain(run.config.update)["schedule"]["kind"], curve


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
def test_each_run_arrives_once_and_whole(offline, tmp_path, kind, read):
    pytest.importorskip(kind)
    for line in ("schedule=none name=first", "schedule=none name=first", "schedule=none,window name=second"):
        assert main([*TINY, f"output_dir={tmp_path}", f"logger={kind}", *line.split()]) == 0
    arrived = list(read(tmp_path))
    shared = [("second", "none")] if kind == "tensorboard" else []
    assert sorted(each[1:3] for each in arrived) == [("first", "none"), *shared, ("second", "window")]
    for run_id, _, _, curve in arrived:
        stored = pd.read_csv(tmp_path / "runs" / run_id / "metrics.csv", index_col="step").to_dict("index")
        assert curve == {step: pytest.approx(row) for step, row in stored.items()}


def test_a_run_is_sent_when_it_finishes_and_a_failure_holds_back_no_other(tmp_path, capsys, monkeypatch):
    init = MagicMock(side_effect=[MagicMock(disabled=first, offline=False) for first in (1, 0, 0, 0)])
    monkeypatch.setitem(sys.modules, "wandb", MagicMock(init=init, __spec__=1))
    sweeps = read_request([*TINY, "schedule=none", "seed=0,1,2", f"name={'n' * 130}"]).sweeps
    for calls in (3, 4):
        logger = Logger({"kind": "wandb"})
        logger.start_runs(sweeps)
        run_sweeps(sweeps, tmp_path, on_run=logger.end_run)
        assert init.call_count == calls
        logger.close()
    first, *_, again = (call.kwargs for call in init.call_args_list)
    failed, _, sent, _, mended = (line for line in capsys.readouterr().err.splitlines() if "logger=" in line)
    assert "sent 2 " in sent and first["id"] in failed and "disabled" in failed and "sent 1 " in mended
    assert len(first["group"]) == 128 and again["id"] == first["id"]


@pytest.mark.parametrize(
    ("config", "named"),
    [
        ({"kind": "mlflow"}, "logger.kind"),
        ({"kind": "wandb", "dir": "logs"}, "project, entity"),
        ({"kind": "wandb", "project": "a/b"}, "logger.project"),
        ({"kind": "wandb"}, "WANDB_SWEEP_ID"),
        ({"kind": "tensorboard", "dir": "s3://bucket/x"}, "local folder"),
        ({"kind": "tensorboard"}, "tensorboard extra"),
    ],
)
def test_bad_settings_are_refused(config, named, monkeypatch):
    monkeypatch.setitem(sys.modules, "tensorboard", None)
    monkeypatch.setitem(sys.modules, "wandb", MagicMock(__spec__=1))
    monkeypatch.setenv("WANDB_SWEEP_ID", "abc")
    with pytest.raises(InputError, match=named):
        Logger(config)
