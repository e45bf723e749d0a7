"""The settings that the claims are about, and how a run departs from them.

This is stated apart from the presets on purpose: an edited preset must show up as a departure too.
"""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

import pandas as pd

from cwcc.analysis.columns import Config, config_columns
from cwcc.analysis.labels import printable
from cwcc.analysis.settings import setting_columns
from cwcc.paper.values import EXPERIMENTS, GROKKING_STRENGTHS, TABLE_3
from cwcc.spec import OPTIMIZERS, ModelSpec, RunSpec
from cwcc.tasks import TASKS

Allowed = Mapping[str, Sequence[Any]]  # by column


def _constant(*strengths: float) -> Allowed:
    return {"schedule.kind": ["constant"], "schedule.strength": strengths}


def _window(*starts: int, width: int = 5000, at: Sequence[float] = (4e-3,)) -> Allowed:
    return {
        "schedule.kind": ["window"],
        "schedule.start": starts,
        "schedule.width": [width],
        "schedule.strength": at,
    }


# The schedule of each arm, by its name, and then where an experiment means something else by that name.
_ARMS = {
    "none": {"schedule.kind": ["none"]},
    "constant": _constant(1e-3),
    "window": _window(*range(0, 15_001, 2500)),
    "early": _window(0),
    "middle": _window(5000),
    "late": _window(15_000),
    "early_narrow": _window(0, width=2000, at=[1e-2]),
    "middle_narrow": _window(9000, width=2000, at=[1e-2]),
    "late_narrow": _window(18_000, width=2000, at=[1e-2]),
}
_OWN_ARMS: dict[tuple[str, str | None], Allowed] = {
    ("phase_diagram", "constant"): _constant(1e-4, *TABLE_3),
    ("condensation", "constant"): _constant(*TABLE_3),
    ("grokking", "constant"): _constant(*GROKKING_STRENGTHS),
    ("grokking", "window"): _window(3000, width=15_000, at=GROKKING_STRENGTHS),
    ("onset_coarse", "window"): _window(*range(0, 6001, 500)),
    ("onset_fine", "window"): _window(*range(0, 1001, 100)),
    ("budget", "middle_wide"): _window(7500),
    ("basin", "window"): _window(5000),
    ("scan_jump", "early"): _window(0, width=3000, at=[2e-2]),
    ("scan_jump", "middle"): _window(3000, width=6000, at=[1e-2]),
    ("scan_jump", "constant"): _constant(5e-3),
}
_TASKS = {"grokking": "modular", "scan_jump": "scan"}
# Where an experiment differs from a default `RunSpec`.
_SETTINGS: dict[str, Allowed] = {
    "phase_diagram": {"model.gamma": (0.3, 0.5, 0.7, 0.8, 0.9, 1.1)},
    "gamma_scan": {"model.gamma": (0.5, 0.8, 1.1)},
    "basin": {"model.gamma": (0.5, 0.7, 0.9, 1.1)},
    "grokking": {"model.dim": [128], "optimizer.lr": [1e-3]},
    "scan_jump": {"model.dim": [32], "model.causal": [True], "optimizer.lr": [1e-4]},
    "depth": {"model.depth": [4]},
    "optimizers": {"optimizer.kind": ("adamw", "sgd")},
}


@cache
def _allowed(experiment: str, arm: str | None, optimizer: str) -> Allowed:
    task = TASKS[_TASKS.get(experiment, "anchor")]()
    config = RunSpec(
        task=task, model=ModelSpec(causal=False), steps=EXPERIMENTS[experiment].steps or 30_000
    ).to_dict()
    if optimizer in ("sgd", "muon"):  # another optimizer is one departure, and not one for each of its fields
        config["optimizer"] = OPTIMIZERS[optimizer]().to_dict() | {"kind": "adamw"}  # type: ignore[call-arg]
    columns = config_columns(config)
    fixed = {key: [columns[key]] for key in setting_columns(columns) if not key.startswith("schedule.")}
    if experiment not in ("condensation", "grokking"):  # only these two are judged from curves
        del fixed["eval_every"]
    schedule = _OWN_ARMS.get((experiment, arm)) or _ARMS.get(
        str(arm).removesuffix("_wide"), {"schedule.kind": []}
    )
    return {**fixed, **_SETTINGS.get(experiment, {}), **schedule}


def _text(value: Any) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    return f"{value:.10g}" if isinstance(value, float) else printable(value).replace(" ", "")


def departures(experiment: str, arm: str | None, config: Config) -> list[str]:
    """Return each setting in a run's `config` that is not the paper's for that arm, as `key=value`.

    The engine is free, and so is the seed, as long as the task, the weights and the batches all follow it.
    """
    columns, found = config_columns(config), []
    seeds = dict.fromkeys(["task.seed", "init_seed", "batch_seed"], (columns["seed"],))
    allowed = {**_allowed(experiment, arm, columns["optimizer.kind"]), **seeds}
    scale = columns["steps"] / allowed["steps"][0]
    for key in setting_columns(columns):
        value, options = columns[key], allowed.get(key, [])
        if key in ("schedule.start", "schedule.width") and any(abs(value - scale * x) < 1 for x in options):
            continue  # it only followed `steps`, which is named
        if (key in allowed or key.endswith("._target_")) and _text(value) not in map(_text, options):
            found.append(f"{key}={_text(value)}")
    return found


def overridden(table: pd.DataFrame) -> str:
    """Return every setting in which some run of `table` departs from the paper."""
    texts = table["overridden"].dropna() if "overridden" in table else []
    return " ".join(dict.fromkeys(" ".join(texts).replace(";", "").split()))
