"""A sweep as the small table that its verdicts are computed from: one row for each run."""

from collections.abc import Sequence

import pandas as pd

from cwcc.analysis.load import metrics_frame, runs_frame
from cwcc.analysis.selection import Found
from cwcc.analysis.statistics import grok_steps, with_early_diagnostics
from cwcc.paper.claims.overrides import departures

_SETTINGS = ("steps", "model.gamma", "optimizer.kind")
_SCHEDULE = ("schedule.kind", "schedule.start", "schedule.width", "schedule.strength")
_SCORES = ("chance", "train_acc", "ood_acc", "ood_token_acc", "condensation", "bridge", "weight_norm_sq")
_FROM_CURVES = ("early_condensation", "early_bridge", "grok_step")
COLUMNS = (
    *("run_id", "arm", "seed", *_SETTINGS, *_SCHEDULE, "overridden", "status"),
    *(*_SCORES, *_FROM_CURVES, "engine", "steps_trained", "cpu_seconds"),
)


def run_table(experiment: str, members: Sequence[Found]) -> pd.DataFrame:
    """`members` are all the runs that the sweep asked for, begun or not."""
    runs = runs_frame(members)
    runs["overridden"] = ["; ".join(departures(experiment, each.arm, each.run.config)) for each in members]
    if experiment == "condensation":
        runs = with_early_diagnostics(runs, metrics_frame(members))
    if experiment == "grokking":
        steps = grok_steps(metrics_frame(members)).drop_duplicates("run_id")
        runs["grok_step"] = runs["run_id"].map(dict(zip(steps["run_id"], steps["grok_step"], strict=True)))
    return runs[[column for column in COLUMNS if column in runs]]
