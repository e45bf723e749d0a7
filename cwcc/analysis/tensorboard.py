"""Write training curves as TensorBoard event files."""

import io
import json
import re
import textwrap
from collections.abc import Mapping
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import pandas as pd

from cwcc.analysis.settings import essential, identify, require
from cwcc.errors import InputError
from cwcc.store.files import write_atomically

_EVENTS = "events.out.tfevents.cwcc"  # one fixed name, so that a second export replaces the first


def require_tensorboard() -> None:
    """Raise InputError unless the `tensorboard` package is installed."""
    if find_spec("tensorboard") is None:
        raise InputError("the TensorBoard export needs the tensorboard extra: pip install tensorboard")


def run_names(frame: pd.DataFrame) -> dict[str, str]:
    """Return a name for each `run_id` in a frame: the settings that tell the runs apart, then the id.

    The names are safe as names of folders.
    """
    runs, keys = identify(frame.drop_duplicates("run_id"))
    names = {}
    for run_id, *values in runs[["run_id", *(shown := [*essential(runs, keys), "seed"])]].to_numpy(object):
        words = [
            f"{key}={value:g}" if isinstance(value, float) else f"{key}={value}"
            for key, value in zip(shown, values, strict=True)
            if pd.notna(value)
        ]
        names[run_id] = re.sub(r"[^\w.=,+-]", "_", f"{','.join(words)[:200]},{run_id}", flags=re.ASCII)
    return names


def measurements(rows: pd.DataFrame) -> dict[int, dict[str, float]]:
    """Return one run's rows of `load_metrics` as `{step: {metric: value}}`, without the missing values."""
    table = rows.drop_duplicates("step").loc[:, "step":].select_dtypes("number").set_index("step")
    return {
        step: {name: value for name, value in row.items() if pd.notna(value)}
        for step, row in table.to_dict("index").items()
    }


def write_events(
    directory: Path, curve: Mapping[int, Mapping[str, float]], config: Mapping[str, Any] | None = None
) -> None:
    """Write one run's `curve`, as `measurements` gives it, in `directory`. A `config` is added as text."""
    from tensorboard.compat.proto.event_pb2 import Event
    from tensorboard.compat.proto.summary_pb2 import Summary
    from tensorboard.plugins.text.summary_v2 import text_pb
    from tensorboard.summary.writer.record_writer import RecordWriter

    events = [Event(file_version="brain.Event:2")]
    if config:  # TensorBoard reads text as Markdown, which shows an indented block as it is
        events.append(
            Event(summary=text_pb("config", textwrap.indent(json.dumps(config, indent=2), " " * 4)))
        )
    for step, row in curve.items():
        scalars = [Summary.Value(tag=name, simple_value=value) for name, value in row.items()]
        events.append(Event(step=step, summary=Summary(value=scalars)))
    content = io.BytesIO()
    writer = RecordWriter(content)
    for event in events:
        writer.write(event.SerializeToString())
    directory.mkdir(parents=True, exist_ok=True)
    write_atomically(directory / _EVENTS, content.getvalue())


def export_tensorboard(curves: pd.DataFrame, logdir: str | Path) -> list[Path]:
    """Write curves for `tensorboard --logdir`, and return the directory of each run.

    Args:
        curves: A frame from `load_metrics`.
        logdir: The folder to write in. A run that was exported there before is replaced.
    """
    require_tensorboard()
    require(curves, "run_id", "step")
    logdir, names = Path(logdir).expanduser(), run_names(curves)
    earlier = {path.parent.name.rpartition(",")[2]: path for path in logdir.glob(f"*/{_EVENTS}")}
    for run_id, rows in curves.groupby("run_id", sort=False):
        write_events(logdir / names[run_id], measurements(rows))
        if (old := earlier.get(run_id)) and old.parent.name != names[run_id]:  # more settings vary now
            old.unlink()
    return [logdir / name for name in names.values()]
