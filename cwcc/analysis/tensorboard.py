"""Write training curves as TensorBoard event files."""

import io
import json
import re
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import pandas as pd

from cwcc.analysis.columns import config_columns
from cwcc.analysis.settings import essential, identify
from cwcc.errors import InputError
from cwcc.store.files import write_atomically
from cwcc.sweep.sweep import Sweep

_EVENTS = "events.out.tfevents.cwcc"  # one fixed name, so that a second export replaces the first


def require_tensorboard() -> None:
    """Raise InputError unless the `tensorboard` package is installed."""
    if find_spec("tensorboard") is None:
        raise InputError("the TensorBoard export needs the tensorboard extra: pip install tensorboard")


def run_names(frame: pd.DataFrame) -> dict[str, str]:
    """Return a folder's name for each `run_id`: the settings that tell the runs apart, then the id."""
    runs, keys = identify(frame.drop_duplicates("run_id"))
    names = {}
    for run_id, row in runs.set_index("run_id")[[*essential(runs, keys), "seed"]].to_dict("index").items():
        text = ",".join(f"{key}={value}".removesuffix(".0") for key, value in row.items() if pd.notna(value))
        names[run_id] = re.sub(r"(?a)[^\w.=,+-]", "_", f"{text[:200]},{run_id}")
    return names


def member_names(sweep: Sweep) -> dict[str, str]:
    """Return `run_names` for the runs of a `sweep`, which need not have begun."""
    rows = [
        {"run_id": each.spec.run_id, "arm": each.arm} | config_columns(each.spec.to_dict())
        for each in sweep.members
    ]
    return run_names(pd.DataFrame(rows))


def write_events(directory: Path, curve: pd.DataFrame, config: dict[str, Any]) -> None:
    """Write one run's `curve`, indexed by step, in `directory`, and any `config` as text and HParams."""
    from tensorboard.compat.proto.event_pb2 import Event
    from tensorboard.compat.proto.summary_pb2 import Summary
    from tensorboard.plugins.hparams.summary_v2 import hparams_pb
    from tensorboard.plugins.text.summary_v2 import text_pb
    from tensorboard.summary.writer.record_writer import RecordWriter

    events = [Event(file_version="brain.Event:2")]
    if config:
        text = "    " + json.dumps(config)  # Markdown shows an indented line as it is
        columns = config_columns(config).items()
        settings = {key: value for key, value in columns if pd.isna(value) is False}  # so no list either
        events += [
            Event(summary=text_pb("config", text)),
            Event(summary=hparams_pb(settings, directory.name)),
        ]
    for step, row in curve.iterrows():
        scalars = [Summary.Value(tag=name, simple_value=value) for name, value in row.dropna().items()]
        events.append(Event(step=step, summary=Summary(value=scalars)))
    content = io.BytesIO()
    for event in events:
        RecordWriter(content).write(event.SerializeToString())
    directory.mkdir(parents=True, exist_ok=True)
    write_atomically(directory / _EVENTS, content.getvalue())


def export_tensorboard(curves: pd.DataFrame, logdir: str | Path) -> list[Path]:
    """Write curves for `tensorboard --logdir`, and return the directory of each run.

    Args:
        curves: A frame from `load_metrics`.
        logdir: The local folder to write in. A run that was exported there before is replaced.
    """
    require_tensorboard()
    if ":/" in str(logdir):
        raise InputError(f"{logdir} is no local folder")
    logdir, names = Path(logdir).expanduser(), run_names(curves)
    for old in logdir.glob(f"*/{_EVENTS}"):
        if old.parent.name[-16:] in names:  # the rest of its name changes as more settings vary
            old.unlink()
    for run_id, rows in curves.groupby("run_id", sort=False):
        table = rows.drop_duplicates("step").loc[:, "step":].select_dtypes("number").set_index("step")
        write_events(logdir / names[run_id], table, {})
    return [logdir / name for name in names.values()]
