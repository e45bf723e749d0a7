"""Curves as TensorBoard event files."""

import io
import re
from pathlib import Path

import pandas as pd

from cwcc.analysis.settings import essential, identify, require
from cwcc.errors import InputError
from cwcc.store.files import write_atomically

_EVENTS = "events.out.tfevents.cwcc"  # one fixed name, so that a second export replaces the first


def require_tensorboard() -> None:
    try:
        import tensorboard  # noqa: F401
    except ImportError:
        raise InputError(
            "the TensorBoard export needs the tensorboard extra: pip install tensorboard"
        ) from None


def _events(rows: pd.DataFrame) -> bytes:
    from tensorboard.compat.proto.event_pb2 import Event
    from tensorboard.compat.proto.summary_pb2 import Summary
    from tensorboard.summary.writer.record_writer import RecordWriter

    content = io.BytesIO()
    writer = RecordWriter(content)
    writer.write(Event(file_version="brain.Event:2").SerializeToString())
    for step, *values in rows.itertuples(index=False):
        scalars = [
            Summary.Value(tag=tag, simple_value=value)
            for tag, value in zip(rows.columns[1:], values, strict=True)
        ]
        writer.write(Event(step=step, summary=Summary(value=scalars)).SerializeToString())
    return content.getvalue()


def export_tensorboard(curves: pd.DataFrame, logdir: str | Path) -> list[Path]:
    """Write `load_metrics`' frame as a directory a run, named by what tells it apart. Returns those."""
    require_tensorboard()
    require(curves, "run_id", "step")
    logdir = Path(logdir).expanduser()
    curves = curves.drop_duplicates(["run_id", "step"])
    runs, keys = identify(curves.drop_duplicates("run_id"))
    named = runs.set_index("run_id")[[*essential(runs, keys), "seed"]]
    earlier = {path.parent.name.rpartition(",")[2]: path for path in logdir.glob(f"*/{_EVENTS}")}
    directories = []
    for run_id, rows in curves.groupby("run_id", sort=False):
        words = [
            f"{key}={value:g}" if isinstance(value, float) else f"{key}={value}"
            for key, value in named.loc[run_id].dropna().items()
        ]
        directory = logdir / re.sub(r"[^\w.=,+-]", "_", f"{','.join(words)[:200]},{run_id}", flags=re.ASCII)
        directory.mkdir(parents=True, exist_ok=True)
        write_atomically(
            directory / _EVENTS,
            _events(rows.loc[:, "step":].select_dtypes("number").dropna(axis=1, how="all")),
        )
        if (old := earlier.get(run_id)) and old.parent != directory:  # more settings vary now than then
            old.unlink()
        directories.append(directory)
    return directories
