"""A sweep as the small table that its verdicts are computed from: one row for each run."""

from collections.abc import Sequence

import pandas as pd

from cwcc.analysis.load import metrics_frame, runs_frame
from cwcc.analysis.selection import Found
from cwcc.analysis.statistics import grok_steps, with_early_diagnostics
from cwcc.paper.claims.overrides import departures

SETTINGS = (
    *("run_id", "arm", "seed", "steps", "model.gamma", "model.depth", "optimizer.kind"),
    *("schedule.kind", "schedule.start", "schedule.width", "schedule.strength", "overridden"),
)
RESULTS = (
    "status",
    "chance",
    "train_acc",
    "ood_acc",
    "ood_token_acc",
    "condensation",
    "bridge",
    "weight_norm_sq",
    "early_step",
    "early_condensation",
    "early_bridge",
    "grok_step",
    "engine",
    "steps_trained",
    "cpu_seconds",
)
# E1 has no claim on early diagnostics, but it shares runs with E3, so its rows must serve there too.
_EARLY_DIAGNOSTICS = ("condensation", "phase_diagram")


def run_table(experiment: str, members: Sequence[Found]) -> pd.DataFrame:
    """Return a row for each of `members`, which are all the runs of a sweep of the preset `experiment`.

    What the claims read from curves is in columns too, so the table can be judged without the stored runs.
    """
    runs = runs_frame(members)
    runs["overridden"] = ["; ".join(departures(experiment, each.arm, each.run.config)) for each in members]
    if experiment in _EARLY_DIAGNOSTICS:
        runs = with_early_diagnostics(runs, metrics_frame(members))
    if experiment == "grokking":
        steps = grok_steps(metrics_frame(members)).drop_duplicates("run_id")
        runs["grok_step"] = runs["run_id"].map(dict(zip(steps["run_id"], steps["grok_step"], strict=True)))
    return runs[[column for column in (*SETTINGS, *RESULTS) if column in runs]]
