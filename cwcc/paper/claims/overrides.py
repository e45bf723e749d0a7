"""The settings that the claims are about, and how a run departs from them.

This is stated apart from the presets on purpose: an edited preset must show up as a departure too.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import Any

from cwcc.analysis.columns import Config, config_columns
from cwcc.analysis.labels import printable
from cwcc.analysis.settings import setting_columns
from cwcc.paper.claims.grokking import STRENGTHS
from cwcc.paper.values import EXPERIMENTS
from cwcc.spec import OPTIMIZERS, ModelSpec, RunSpec
from cwcc.tasks.modular import Modular
from cwcc.tasks.scan import Scan

Allowed = Mapping[str, Sequence[Any]]  # by column


def _constant(*strengths: float) -> Allowed:
    return {"schedule.kind": ["constant"], "schedule.strength": strengths}


def _window(starts: Sequence[int], width: int = 5000, strengths: Sequence[float] = (4e-3,)) -> Allowed:
    place: Allowed = {"schedule.start": starts, "schedule.width": [width]}
    return {"schedule.kind": ["window"], **place, "schedule.strength": strengths}


_NONE: Allowed = {"schedule.kind": ["none"]}
_SCAN = {"none": _NONE, "constant": _constant(1e-3), "window": _window(range(0, 15_001, 2500))}
_ARMS: dict[str, Mapping[str, Allowed]] = {
    "phase_diagram": {"constant": _constant(0, 1e-4, 3e-4, 1e-3, 3e-3, 1e-2)},
    "window_scan": _SCAN,
    "budget": {
        "early_narrow": _window([0], 2000, [1e-2]),
        "middle_narrow": _window([9000], 2000, [1e-2]),
        "late_narrow": _window([18_000], 2000, [1e-2]),
        "early_wide": _window([0]),
        "middle_wide": _window([7500]),
        "late_wide": _window([15_000]),
    },
    "condensation": {"constant": _constant(0, 3e-4, 1e-3, 3e-3, 1e-2)},
    "grokking": {"constant": _constant(*STRENGTHS), "window": _window([3000], 15_000, STRENGTHS)},
    "gamma_scan": _SCAN,
    "onset_coarse": {"window": _window(range(0, 6001, 500))},
    "onset_fine": {"window": _window(range(0, 1001, 100))},
    "basin": {"window": _window([5000])},
    "scan_jump": {
        "none": _NONE,
        "early": _window([0], 3000, [2e-2]),
        "middle": _window([3000], 6000, [1e-2]),
        "constant": _constant(5e-3),
    },
    "depth": _SCAN,
    "optimizers": {**_SCAN, "early": _window([0]), "middle": _window([5000]), "late": _window([15_000])},
}
_MODEL = ModelSpec(causal=False)
_ANCHOR = RunSpec(model=_MODEL)
_SPECS = {
    "grokking": RunSpec(steps=30_000, task=Modular(), model=ModelSpec(dim=128, causal=False)),
    "scan_jump": RunSpec(task=Scan(), model=ModelSpec(dim=32, causal=True)),
    "depth": RunSpec(model=replace(_MODEL, depth=4)),
}
_OTHER: dict[str, Allowed] = {
    "phase_diagram": {"model.gamma": (0.3, 0.5, 0.7, 0.8, 0.9, 1.1)},
    "gamma_scan": {"model.gamma": (0.5, 0.8, 1.1)},
    "basin": {"model.gamma": (0.5, 0.7, 0.9, 1.1)},
    "grokking": {"optimizer.lr": [1e-3]},
    "scan_jump": {"optimizer.lr": [1e-4]},
    "optimizers": {"optimizer.kind": ("adamw", "sgd")},
}
_READ_FROM_CURVES = ("condensation", "grokking")  # elsewhere, `eval_every` changes nothing that is judged


@cache
def _allowed(experiment: str, arm: str | None, optimizer: str) -> Allowed:
    spec = _SPECS.get(experiment, _ANCHOR)
    # Another optimizer is one departure, and not one for each of its fields.
    own = OPTIMIZERS.get(optimizer, type(spec.optimizer))().to_dict() | {"kind": spec.optimizer.kind}  # type: ignore[call-arg]
    steps = EXPERIMENTS[experiment].steps or spec.steps
    columns = config_columns(spec.to_dict() | {"optimizer": own, "steps": steps})
    fixed = {key: [columns[key]] for key in setting_columns(columns) if not key.startswith("schedule.")}
    if experiment not in _READ_FROM_CURVES:
        del fixed["eval_every"]
    schedule = _ARMS[experiment].get(arm or "", {"schedule.kind": []})
    return {**fixed, **_OTHER.get(experiment, {}), **schedule}


def _same(value: Any, wanted: Any) -> bool:
    numbers = isinstance(value, int | float) and isinstance(wanted, int | float)
    return math.isclose(value, wanted, rel_tol=1e-9) if numbers else value == wanted


def departures(experiment: str, arm: str | None, config: Config) -> Iterator[str]:
    """Yield each setting in a run's `config` that is not the paper's for that arm, as `key=value`.

    Seeds and engines are free.
    """
    columns = config_columns(config)
    allowed = {**_allowed(experiment, arm, columns["optimizer.kind"]), "task.seed": [columns["seed"]]}
    allowed |= {key: [] for key in setting_columns(columns) if key.endswith("._target_")}
    scale = columns["steps"] / allowed["steps"][0]
    for key, options in allowed.items():
        if key not in columns or any(_same(columns[key], option) for option in options):
            continue
        value = columns[key]
        if key in ("schedule.start", "schedule.width") and any(abs(value - scale * x) < 1 for x in options):
            continue  # it only followed `steps`, which is named
        text = f"{value:.10g}" if isinstance(value, float) else str(value)
        yield f"{key}={printable(text.lower() if isinstance(value, bool) else text).replace(' ', '')}"
