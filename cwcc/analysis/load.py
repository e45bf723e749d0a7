"""Outputs directories as frames. They may be read while a sweep is writing to them."""

import io
import math
import warnings
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from cwcc.analysis.chance import run_chance
from cwcc.analysis.columns import config_columns
from cwcc.analysis.selection import Aliases, Directory, Found, Selection, open_stores, read_runs, select
from cwcc.analysis.settings import Names
from cwcc.spec import NUMERICS_VERSION
from cwcc.store import Manifest, Run, Store

METRICS = (
    "lambda",
    "train_loss",
    "train_acc",
    "ood_loss",
    "ood_acc",
    "condensation",
    "bridge",
    "weight_norm_sq",
)
PENDING = "pending"
_FILES_AT_ONCE = 200


class LoadWarning(UserWarning):
    """A file was skipped, two copies of a run disagree, or the runs are of several numerics versions."""


def _frame(found: Sequence[Found], rows: Iterable[dict[str, Any]]) -> pd.DataFrame:
    """What says which run a row is, and then `rows`."""
    frame = pd.DataFrame(
        {
            "run_id": run.run_id,
            **config_columns(run.config, run.realised),
            "status": run.status,
            "numerics": run.numerics,
            "chance": run_chance(store, run),
            **row,
        }
        for (store, run, *_), row in zip(found, rows, strict=True)
    )
    unset = [name for name in frame if "." in name and frame[name].isna().all()]
    frame[unset] = math.nan  # a column of None would not line up with the NaN of other frames
    if any(each.experiment or each.arm for each in found):
        frame.insert(1, "experiment", [each.experiment for each in found])
        frame.insert(2, "arm", [each.arm for each in found])
    if any(each.name for each in found):
        frame.insert(1, "name", [each.name for each in found])
    return frame


def runs_frame(found: Sequence[Found]) -> pd.DataFrame:
    """Return the frame of `load_runs` for these runs."""
    blank = dict.fromkeys(METRICS, math.nan)
    rows = (
        {"step": run.step, **blank, **run.metrics}
        | {"steps_trained": run.steps_trained, "cpu_seconds": run.cpu_seconds, "error": run.error}
        for _, run, *_ in found
    )
    return _frame(found, rows)


def _parse(text: bytes, columns: int, rows: int) -> NDArray[np.float64]:
    table = np.loadtxt(io.BytesIO(text), delimiter=",", comments=None, ndmin=2)
    if table.shape != (rows, columns) or not np.isfinite(table[:, 0]).all():
        raise ValueError
    return table


def _read_tables(found: Sequence[Found]) -> list[tuple[list[str], NDArray[np.float64]] | None]:
    """Each run's header and rows. Files with one header are parsed in one call, which is faster."""
    tables: list[tuple[list[str], NDArray[np.float64]] | None] = [None] * len(found)
    alike = defaultdict(list)
    for index, (store, run, *_) in enumerate(found):
        header, _, body = (store.read_metrics(run) or b"").partition(b"\n")
        if body:
            alike[header.strip()].append((index, body))
    work = list(alike.items())
    while work:
        header, files = work.pop()
        columns = header.decode(errors="replace").split(",")
        counts = [body.count(b"\n") for _, body in files]
        try:
            if columns[0] != "step":
                raise ValueError
            table = _parse(b"".join(body for _, body in files), len(columns), sum(counts))
        except ValueError:
            if len(files) > 1:
                work += [(header, [file]) for file in files]
            else:
                store, run = found[files[0][0]][:2]
                store.skipped.append(f"{store.metrics_path(run.run_id)}: it is not a table of metrics")
            continue
        for (index, _), rows in zip(files, np.split(table, np.cumsum(counts)[:-1]), strict=True):
            tables[index] = columns, rows
    return tables


def metrics_frame(found: Sequence[Found]) -> pd.DataFrame:
    """Return the frame of `load_metrics` for these runs."""
    batches = (found[start : start + _FILES_AT_ONCE] for start in range(0, len(found), _FILES_AT_ONCE))
    tables = [table or ([], np.empty((0, 0))) for batch in batches for table in _read_tables(batch)]
    columns = list(dict.fromkeys(["step", *METRICS, *(name for header, _ in tables for name in header)]))
    counts = [len(rows) for _, rows in tables]
    values = np.full((len(columns), sum(counts)), np.nan)
    for (header, rows), end in zip(tables, np.cumsum(counts), strict=True):
        values[[columns.index(name) for name in header], end - len(rows) : end] = rows.T
    del tables
    owners = _frame(found, [{}] * len(found)).take(np.repeat(np.arange(len(found)), counts))
    measured = pd.DataFrame(values[1:].T, columns=columns[1:], copy=False)
    measured.insert(0, "step", values[0].astype(np.int64))
    return pd.concat([owners.reset_index(drop=True), measured], axis=1)


def groups_frame(found: Sequence[Found]) -> pd.DataFrame:
    """Return the frame of `load_groups` for these runs."""
    scores = [
        (index, split, label, accuracy)
        for index, each in enumerate(found)
        for split, by_label in each.run.groups.items()
        for label, accuracy in by_label.items()
    ]
    table = pd.DataFrame(scores, columns=["owner", "split", "group", "accuracy"])
    owners = _frame(found, [{}] * len(found)).take(table.pop("owner").to_numpy(int))
    return pd.concat([owners.reset_index(drop=True), table], axis=1)


def sweep_members(store: Store, manifest: Manifest, runs: Mapping[str, Run]) -> list[Found]:
    """Every run that the sweep asked for. One that is not among `runs` has the status `pending`."""
    begun = (runs[run_id].numerics for run_id in manifest.run_ids if run_id in runs)
    numerics = next(begun, NUMERICS_VERSION)  # one command's runs share a version
    return [
        Found(
            store,
            runs.get(run_id) or Run(run_id, PENDING, config, numerics, 0, {}, [], 0.0),
            manifest.experiment,
            arm,
        )
        for arm, run_id, config in manifest.members
    ]


def _paths(directories: Sequence[Directory | Iterable[Directory]]) -> list[Directory]:
    given = directories or ["outputs"]
    return [path for each in given for path in ([each] if isinstance(each, str | PathLike) else each)]


def _warned(frame: pd.DataFrame, selection: Selection) -> pd.DataFrame:
    if notices := selection.notices():
        warnings.warn("\n".join(notices), LoadWarning, stacklevel=3)
    return frame


def load_runs(
    *directories: Directory | Iterable[Directory],
    experiment: Names | None = None,
    sweep: Directory | None = None,
    keep_duplicates: bool = False,
    name: Names = (),
    tags: Names = (),
    aliases: Aliases = None,
) -> pd.DataFrame:
    """Return a frame with a row for each run that has begun: its settings, `status` and last metrics.

    Choosing by experiment, sweep, name or tags adds the column `arm` for presets, and choosing by name adds
    `name`. A `LoadWarning` names each file that was skipped, and copies of a run that disagree.

    Args:
        *directories: Outputs directories, or sweeps' own directories. The default is `outputs`.
        experiment: Keep only the runs of these presets, over all their sweeps.
        sweep: Keep only the runs of this sweep: its directory, or the start of that directory's name.
        keep_duplicates: Keep every copy of a run. By default, runs of the same settings and seed count once.
        name: Keep only the sweeps that were started with one of these as `name=`.
        tags: Keep only the sweeps that have all of these among their `tags=`.
        aliases: Other names that `experiment` may use. `cwcc.analysis` passes labels such as E2a.
    """
    selection = select(_paths(directories), experiment, sweep, keep_duplicates, name, tags, aliases)
    return _warned(runs_frame(selection.found), selection)


def load_metrics(
    *directories: Directory | Iterable[Directory],
    experiment: Names | None = None,
    sweep: Directory | None = None,
    keep_duplicates: bool = False,
    name: Names = (),
    tags: Names = (),
    aliases: Aliases = None,
) -> pd.DataFrame:
    """Return a frame with a row for each run and evaluated step. The arguments are as for `load_runs`."""
    selection = select(_paths(directories), experiment, sweep, keep_duplicates, name, tags, aliases)
    return _warned(metrics_frame(selection.found), selection)


def load_groups(
    *directories: Directory | Iterable[Directory],
    experiment: Names | None = None,
    sweep: Directory | None = None,
    keep_duplicates: bool = False,
    name: Names = (),
    tags: Names = (),
    aliases: Aliases = None,
) -> pd.DataFrame:
    """Return each run's final `accuracy` on each `group` of examples, such as an anchor pair.

    `split` is `train` or `ood`. The arguments are as for `load_runs`.
    """
    selection = select(_paths(directories), experiment, sweep, keep_duplicates, name, tags, aliases)
    return _warned(groups_frame(selection.found), selection)


def load_sweeps(*directories: Directory | Iterable[Directory]) -> pd.DataFrame:
    """Return a row for each `sweep` in `directories`, oldest first.

    It has the sweep's `experiment`, `command`, `name` and `tags`, and how many of its `runs` are `done`.
    """
    stores, rows = open_stores(_paths(directories))[0], []
    manifests = {manifest.name: manifest for store in stores for manifest in store.manifests()}
    run_ids = {run_id for manifest in manifests.values() for run_id in manifest.run_ids}
    done = {
        run.run_id for store in stores for run in read_runs(store, run_ids).values() if run.status == "done"
    }
    for each in sorted(manifests.values(), key=lambda manifest: manifest.created):
        counts = len(each.run_ids), len(done.intersection(each.run_ids))
        rows.append((each.name, each.experiment, *counts, each.created, each.command, each.label, each.tags))
    frame = pd.DataFrame(
        rows, columns=["sweep", "experiment", "runs", "done", "created", "command", "name", "tags"]
    )
    return _warned(frame, Selection([], stores, []))
