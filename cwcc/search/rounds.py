"""The sweeps and tables that rounds are made of."""

from collections.abc import Container, Mapping, Sequence
from dataclasses import replace

import pandas as pd

from cwcc.analysis.columns import config_columns
from cwcc.analysis.metric import Metric, metric_of
from cwcc.sweep.sweep import Sweep

# Both are keyed by the name of a sweep.
Sweeps = Mapping[str, Sweep]
Tables = Mapping[str, pd.DataFrame]  # a row for each finished run, with its `run_id`


class Unfinished(Exception):
    """A round failed or was interrupted, and has printed why. `status` is the command's exit status.

    Nothing is concluded from such a round, since the missing runs may not be typical ones.
    """

    def __init__(self, status: int) -> None:
        super().__init__(status)
        self.status = status


def by_name(sweeps: Sequence[Sweep]) -> Sweeps:
    """Return a command's sweeps by the names of their presets. A sweep with no preset has the empty name."""
    return {sweep.experiment or "": sweep for sweep in sweeps}


def run_ids(sweep: Sweep) -> list[str]:
    """Return the ids of the runs of `sweep`, in its order."""
    return [member.spec.run_id for member in sweep.members]


def only(sweep: Sweep, wanted: Container[str]) -> Sweep:
    """Return `sweep` with only the runs whose ids are `wanted`."""
    return replace(sweep, members=tuple(member for member in sweep.members if member.spec.run_id in wanted))


def at_seeds(sweep: Sweep, seeds: Container[int]) -> set[str]:
    """Return the ids of the runs of `sweep` that have one of `seeds`."""
    return {member.spec.run_id for member in sweep.members if member.spec.seed in seeds}


def settings_frame(sweep: Sweep) -> pd.DataFrame:
    """Return a row for each run of `sweep`, trained or not, with the config columns of `load_runs`."""
    return pd.DataFrame(
        {"run_id": member.spec.run_id, "experiment": sweep.experiment, "arm": member.arm}
        | config_columns(member.spec.to_dict())
        for member in sweep.members
    )


def metric_for(sweep: Sweep) -> Metric:
    """Return the metric by which `sweep` is judged."""
    return metric_of(sweep.metric, margin=sweep.margin)
