"""Outputs directories as frames. They may be read while a sweep is writing to them."""

import io
import math
import warnings
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from cwcc.analysis.columns import config_columns
from cwcc.analysis.selection import Directories, Found, Selection, open_stores, select
from cwcc.errors import InputError
from cwcc.spec import NUMERICS_VERSION, RunSpec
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
_chances: dict[str, float] = {}  # by a task's settings, which fix its examples


class LoadWarning(UserWarning):
    """A file was skipped, two copies of a run disagree, or the runs are of several numerics versions."""


def _chance(store: Store, run: Run) -> float:
    """Return the test set's `chance`. It is worked out again, because old results hold a uniform guess's."""
    if math.isnan(run.chance):
        return math.nan
    task = repr(run.config.get("task"))
    if task not in _chances:
        try:
            _chances[task] = store.dataset(RunSpec.from_dict({"task": run.config["task"]})).chance
        except (InputError, KeyError, TypeError) as error:  # the last two: a config from a later version
            store.skipped.append(f"the test examples, so `chance` is as the run recorded it: {error}")
    return _chances.get(task, run.chance)


def _frame(found: Sequence[Found], table: pd.DataFrame, counts: Sequence[int] | int = 1) -> pd.DataFrame:
    """Return `table`, which has `counts` rows for each run, led by the columns that say which run it is."""
    runs = pd.DataFrame(
        {
            "run_id": run.run_id,
            **config_columns(run.config, run.realised),
            "status": run.status,
            "numerics": run.numerics,
            "chance": _chance(store, run),
        }
        for store, run, *_ in found
    )
    unset = [name for name in runs if "." in name and runs[name].isna().all()]
    runs[unset] = math.nan  # a column of None would not line up with the NaN of other frames
    if any(each.experiment or each.arm for each in found):
        runs.insert(1, "experiment", [each.experiment for each in found])
        runs.insert(2, "arm", [each.arm for each in found])
    if any(each.name for each in found):
        runs.insert(1, "name", [each.name for each in found])
    runs = runs.take(runs.index.repeat(counts)).reset_index(drop=True)
    return pd.concat([runs, table], axis=1)


def runs_frame(found: Sequence[Found]) -> pd.DataFrame:
    """Return the frame of `load_runs` for these runs."""
    blank = dict.fromkeys(METRICS, math.nan)
    rows = (
        {"step": run.step, **blank, **run.metrics}
        | {"steps_trained": run.steps_trained, "cpu_seconds": run.cpu_seconds, "error": run.error}
        for _, run, *_ in found
    )
    return _frame(found, pd.DataFrame(rows))


def _curves(store: Store, run: Run) -> tuple[list[str], np.ndarray]:
    """Return the header and the rows of a run's metrics.csv, or nothing if it is damaged."""
    header, _, body = (store.read_metrics(run) or b"").partition(b"\n")
    columns = header.decode(errors="replace").strip().split(",")
    if body:
        with suppress(ValueError):
            rows = np.loadtxt(io.BytesIO(body), delimiter=",", comments=None, ndmin=2)
            if columns[0] == "step" and rows.shape[1] == len(columns) and np.isfinite(rows[:, 0]).all():
                return columns, rows
        store.skipped.append(f"{store.metrics_path(run.run_id)}: it is not a table of metrics")
    return [], np.empty((0, 0))


def metrics_frame(found: Sequence[Found]) -> pd.DataFrame:
    """Return the frame of `load_metrics` for these runs."""
    tables = [_curves(store, run) for store, run, *_ in found]
    columns = list(dict.fromkeys(["step", *METRICS, *(name for header, _ in tables for name in header)]))
    counts = [len(rows) for _, rows in tables]
    values = np.full((len(columns), sum(counts)), np.nan)
    for (header, rows), end in zip(tables, np.cumsum(counts), strict=True):
        values[[columns.index(name) for name in header], end - len(rows) : end] = rows.T
    del tables
    return _frame(found, pd.DataFrame(values.T, columns=columns, copy=False).astype({"step": int}), counts)


def groups_frame(found: Sequence[Found]) -> pd.DataFrame:
    """Return the frame of `load_groups` for these runs."""
    scores = [
        (split, *item)
        for each in found
        for split, groups in each.run.groups.items()
        for item in groups.items()
    ]
    counts = [sum(map(len, each.run.groups.values())) for each in found]
    return _frame(found, pd.DataFrame(scores, columns=["split", "group", "accuracy"]), counts)


def sweep_members(store: Store, manifest: Manifest, runs: Mapping[str, Run]) -> list[Found]:
    """Every run that the sweep asked for. One that is not among `runs` has the status `pending`."""
    begun = (runs[run_id].numerics for run_id in manifest.run_ids if run_id in runs)
    numerics = next(begun, NUMERICS_VERSION)  # one command's runs share a version
    return [
        Found(
            store,
            runs.get(run_id) or Run(run_id, "pending", config, numerics, 0, {}, [], 0.0),
            manifest.experiment,
            arm,
        )
        for arm, run_id, config in manifest.members
    ]


def _warned(frame: pd.DataFrame, selection: Selection) -> pd.DataFrame:
    notices = selection.notices()
    if notices:
        warnings.warn("\n".join(notices), LoadWarning, stacklevel=3)
    return frame


def load_runs(*directories: Directories, **choice: Any) -> pd.DataFrame:
    """Return a frame with a row for each run that has begun: its settings, `status` and last metrics.

    Choosing by experiment, sweep, name or tags adds the column `arm` for presets, and choosing by name adds
    `name`. A `LoadWarning` names each file that was skipped, and copies of a run that disagree.

    Args:
        *directories: Outputs directories, or sweeps' own directories. The default is `outputs`.
        **choice: `experiment` keeps the runs of these presets, over all their sweeps. `sweep` keeps those of
            one sweep: its directory, or the start of that directory's name. `name` keeps the sweeps that have
            one of these names, and `tags` those that have all of these tags. `keep_duplicates=True` keeps
            every copy of a run, where by default runs of the same settings and seed count once.
    """
    selection = select(directories, **choice)
    return _warned(runs_frame(selection.found), selection)


def load_metrics(*directories: Directories, **choice: Any) -> pd.DataFrame:
    """Return a frame with a row for each run and evaluated step. The arguments are as for `load_runs`."""
    selection = select(directories, **choice)
    return _warned(metrics_frame(selection.found), selection)


def load_groups(*directories: Directories, **choice: Any) -> pd.DataFrame:
    """Return each run's final `accuracy` on each `group` of examples, such as an anchor pair or a category.

    `split` is `train` or `ood`. The arguments are as for `load_runs`.
    """
    selection = select(directories, **choice)
    return _warned(groups_frame(selection.found), selection)


def load_sweeps(*directories: Directories) -> pd.DataFrame:
    """Return a row for each `sweep` in `directories`, oldest first.

    It has the sweep's `experiment`, `command`, `name` and `tags`, and how many of its `runs` are `done`.
    """
    stores, _ = open_stores(directories)
    manifests = {manifest.name: manifest for store in stores for manifest in store.manifests()}
    run_ids = {run_id for manifest in manifests.values() for run_id in manifest.run_ids}
    done = {run.run_id for store in stores for run in store.runs(run_ids) if run.status == "done"}
    rows = []
    for each in sorted(manifests.values(), key=lambda manifest: manifest.created):
        counts = len(each.run_ids), len(done.intersection(each.run_ids))
        rows.append((each.name, each.experiment, *counts, each.created, each.command, each.label, each.tags))
    columns = ["sweep", "experiment", "runs", "done", "created", "command", "name", "tags"]
    return _warned(pd.DataFrame(rows, columns=columns), Selection([], stores, []))
