"""A sweep out of its runs: its members, what it is called, and what it is judged by."""

import math
from collections.abc import Mapping
from typing import Any

from cwcc.config.expansion import Run
from cwcc.config.specs import SpecBuilder, read_value
from cwcc.errors import InputError, number
from cwcc.spec import RunSpec
from cwcc.sweep.sweep import Member, Sweep

# The columns that `cwcc.engines.metrics` gives every run.
COLUMNS = (
    "train_loss",
    "train_acc",
    "ood_loss",
    "ood_acc",
    "weight_norm_sq",
    "condensation",
    "bridge",
    "grad_norm",
)


def shared(key: str, runs: list[Run]) -> Any:
    """Return the value of `key`, or raise `InputError` if it is not the same in all of `runs`."""
    first, *others = {str(run.point.get(key)): run.point.get(key) for run in runs}.values()
    if others:
        raise InputError(
            f"{key.removesuffix('.kind')} must be the same for every run, not {first} and {others[0]}"
        )
    return read_value(key, first)


def _require_metric(metric: str, spec: RunSpec, own: Mapping[str, float]) -> None:
    """Raise `InputError` unless the run `spec` records `metric`. `own` has what the user's metrics gave."""
    column, depth = metric.removeprefix("-"), getattr(spec.model, "depth", 0)
    columns = [name for name in COLUMNS if name != "bridge" or depth > 1]
    columns += [f"condensation_{layer + 1}" for layer in range(depth)]
    columns += [name + score for name in getattr(spec.task, "tests", ()) for score in ("_acc", "_loss")]
    columns += list(own) if spec.metrics.named else []
    if not (column in columns or (column == "ood_token_acc" and spec.task.build().sequences)):
        raise InputError(f"metric={metric} is not measured: choose {', '.join(columns)}, or one of +metrics")
    if column.endswith(("acc", "accuracy")) and own.get(column, 0) > 1:
        raise InputError(
            f"metric={metric} gave {own[column]:g}: an accuracy lies in [0, 1], so scale or rename it"
        )


def make_sweep(experiment: str | None, command: str, runs: list[Run], builder: SpecBuilder) -> Sweep:
    """Return the sweep of `runs`. A run that several arms have is listed under the first."""
    members: dict[str, Member] = {}
    for grid, point, spec in runs:
        first = members.setdefault(spec.run_id, Member(grid.arm.name, spec, grid.stated(point)))
        if first.arm != grid.arm.name:
            builder.warn(f"{grid.arm.where}repeats runs of arm {first.arm}, which are listed there only")
    name, tags, metric, margin = (shared(key, runs) for key in ("name", "tags", "metric", "margin"))
    tags = [tags] if isinstance(tags, str) else tags or []
    for label in tags if name is None else [name, *tags]:
        if not isinstance(label, str) or not label.strip() or min(label) < " ":
            raise InputError(f"name and tags must each be a word or a line of text, not {label!r}")
    if metric:
        for spec in {(spec.task, spec.model, spec.metrics): spec for _, _, spec in runs}.values():
            _require_metric(metric, spec, builder.own_metrics)
    metric = metric or runs[0].spec.task.metric
    if margin is not None:
        margin = number("margin", margin, positive=True, below=1 if metric.endswith("acc") else math.inf)
    return Sweep(
        experiment, command, tuple(members.values()), name, tuple(dict.fromkeys(tags)), metric, margin
    )
