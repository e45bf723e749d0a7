"""What the paper reports (Ali, "Critical Windows of Complexity Control", arXiv 2605.04396), as data.

Only numbers that its text or tables state are here: none is read off a figure.
"""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

from cwcc.analysis.stated import Stated, Value
from cwcc.errors import choice, flag

if TYPE_CHECKING:
    import pandas as pd


class Experiment(NamedTuple):
    """One of the paper's experiments: its label and section there, and its size."""

    label: str
    section: str
    title: str
    steps: int | None  # None where the paper does not say
    seeds: int | None


EXPERIMENTS = {
    "phase_diagram": Experiment("E1", "5.1", "Constant decay, by initial scale and strength", 15_000, 3),
    "window_scan": Experiment("E2a", "5.2", "One window of decay, by onset", 20_000, 3),
    "budget": Experiment("E2b", "5.3", "One budget of decay, by placement", 20_000, 3),
    "condensation": Experiment("E3", "C.4", "Early diagnostics against final accuracy", 15_000, 8),
    "grokking": Experiment("E4", "C.5", "Grokking on modular addition", None, None),
    "gamma_scan": Experiment("E5", "C.1", "The window at three initial scales", 20_000, 3),
    "onset_coarse": Experiment("E6", "5.4", "The early edge, in steps of 500", 20_000, 3),
    "onset_fine": Experiment("E7", "5.4", "The early edge, in steps of 100", 20_000, 3),
    "basin": Experiment("E8", "C.1", "Seeds that reason, by initial scale", 20_000, 12),
    "scan_jump": Experiment("E9", "C.6", "SCAN, add_prim_jump", 12_000, None),
    "depth": Experiment("E10", "C.2", "The window at four layers", 20_000, 3),
    "optimizers": Experiment("E11", "C.3", "The window under AdamW and SGD", 20_000, 3),
}
PRESETS = {about.label: name for name, about in EXPERIMENTS.items()}
ALIASES = {label.lower(): name for label, name in PRESETS.items()}  # a label may be typed in any case

# Numbers that belong to no one setting.
SPEARMAN = {"condensation": 0.25, "bridge": 0.15}  # E3: at a fifth of training, with final OOD accuracy
CONDENSATION_BAND = (28.0, 36.0)  # E3: fitted to the runs that it describes
GROK_STEP = {"constant": 700, "window": 3500}  # E4: at the strength that is best for constant decay
GROKKING_STRENGTHS = (0.01, 0.1, 0.3, 1.0, 3.0)  # E4

# λ: condensation at a fifth of training, final OOD accuracy.
TABLE_3 = {
    0.0: (42.4, 0.137),
    3e-4: (38.2, 0.681),
    1e-3: (32.5, 0.925),
    3e-3: (25.6, 0.281),
    1e-2: (21.6, 0.105),
}
# γ: seeds of 12 above 0.5, mean, median.
_TABLE_1 = {0.5: (8, 0.642, 0.736), 0.7: (12, 0.854, 0.912), 0.9: (11, 0.838, 0.953), 1.1: (12, 0.966, 0.973)}
# arm: (mean, sd) under AdamW, and under SGD. The last row and the third decimals are from the text.
_TABLE_2 = {
    "none": ((0.22, 0.18), (0.11, 0.02)),
    "early": ((0.12, 0.05), (0.32, 0.16)),
    "middle": ((0.94, 0.08), (0.994, 0.003)),
    "late": ((0.80, 0.13), (0.96, 0.02)),
    "constant": ((0.77, 0.27), (0.52, 0.27)),
}
_BUDGET = {"early_narrow": 0.103, "middle_narrow": 0.847, "late_narrow": 0.503}
_BUDGET |= {"early_wide": 0.151, "middle_wide": 0.908, "late_wide": 0.735}
# arm: exact match, token accuracy.
_SCAN = {"none": (0.0, 0.49), "early": (0.0, 0.57), "middle": (0.0, 0.55), "constant": (0.0, 0.57)}
_NONE, _CONSTANT, _ONSET = {"schedule.kind": "none"}, {"schedule.kind": "constant"}, "schedule.start"


def _table(column: str, rows: Mapping[Any, Sequence[float]], *metrics: str) -> list[Value]:
    return [
        Value({column: setting}, value, metric=metric)
        for setting, row in rows.items()
        for metric, value in zip(metrics, row, strict=True)
    ]


VALUES = {
    "phase_diagram": [
        Value({"schedule.strength": 0.0}, low=0.13, high=0.17),
        Value({"schedule.strength": 1e-3, "model.gamma": 0.8}, 0.90),
    ],
    "window_scan": [
        Value(_NONE, 0.151, 0.022),
        Value(_CONSTANT, 0.912, 0.083),
        Value({_ONSET: 0}, 0.151, 0.018),
        Value({_ONSET: 5000}, 0.931, 0.057),
        *(Value({_ONSET: start}, low=0.85, high=0.93) for start in (2500, 7500, 10_000, 12_500)),
        Value({_ONSET: 15_000}, 0.735),
    ],
    "budget": [Value({"arm": arm}, value) for arm, value in _BUDGET.items()],
    "condensation": _table("schedule.strength", TABLE_3, "early_condensation", "ood_acc"),
    "grokking": [],
    "gamma_scan": [
        Value({_ONSET: start, "model.gamma": gamma}, low=low, high=high)
        for gamma, low, high in ((0.5, 0.41, 0.46), (0.8, 0.85, 0.93), (1.1, 0.93, 0.99))
        for start in (2500, 5000, 7500, 10_000)
    ],
    "onset_coarse": [Value({_ONSET: 0}, 0.151)],
    "onset_fine": [
        Value({_ONSET: 0}, 0.151),
        Value({_ONSET: 100}, 0.607, 0.27),
        Value({_ONSET: 400}, 0.928, 0.04),
    ],
    "basin": _table("model.gamma", _TABLE_1, "reasoning", "ood_acc", "ood_acc_median"),
    "scan_jump": _table("arm", _SCAN, "ood_acc", "ood_token_acc"),
    "depth": [
        Value(_NONE, 0.11, 0.03),
        Value(_CONSTANT, 0.15, 0.10),
        Value({_ONSET: 0}, 0.10, 0.01),
        # The paper does not name its three middle onsets.
        *(Value({_ONSET: start}, sd=0.25, low=0.46, high=0.54) for start in (5000, 7500, 10_000)),
        Value({_ONSET: 15_000}, 0.43, 0.22),
    ],
    "optimizers": [
        Value({"arm": arm, "optimizer.kind": optimizer}, *cell)
        for arm, cells in _TABLE_2.items()
        for optimizer, cell in zip(("adamw", "sgd"), cells, strict=True)
    ],
}


def stated(experiment: str, settings: Mapping[str, Any], metric: str = "ood_acc") -> Value | None:
    """Return the paper's value of `metric` for runs of `experiment` with these settings, if it gives one."""
    if settings.get("intervention.kind", "none") != "none":
        return None
    for value in VALUES[experiment]:
        if value.metric == metric and all(settings.get(key) == wanted for key, wanted in value.where.items()):
            return value
    return None


def stated_in(experiment: str, wanted: bool = True) -> Stated | None:
    """Return the function that looks up this experiment's values for a figure, or None if not `wanted`."""
    return partial(stated, experiment) if flag("paper", wanted) else None


def paper_values(experiment: str) -> "pd.DataFrame":
    """Return a frame of the numbers that the paper states for the preset `experiment`.

    Each row has the settings that it is about, `metric`, `value`, `sd`, `low`, `high` and `seeds`.
    """
    import pandas as pd

    values = VALUES[choice("experiment", experiment, VALUES)]
    numbers = pd.DataFrame(values, columns=Value._fields)[["metric", "value", "sd", "low", "high"]]
    settings = pd.DataFrame([dict(value.where) for value in values])
    return pd.concat([settings, numbers], axis=1).assign(seeds=EXPERIMENTS[experiment].seeds)
