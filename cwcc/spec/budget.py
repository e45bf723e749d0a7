"""A run's budget of decay: Σ λ(t)·η(t)/η, where η is `optimizer.lr`, so that equal budgets are equal doses.

η(t) is the rate of update t, after any warm-up, fall and intervention. Under `decay.mode=shrink`, which
ignores the rate, the budget is Σ λ(t).
"""

import math
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cwcc.errors import InputError
from cwcc.spec.decay import dose, split_strength
from cwcc.spec.interventions import Intervention
from cwcc.spec.optimizers import SGD, AdamW, Optimizer
from cwcc.spec.run import RunSpec
from cwcc.spec.schedules import Constant, Schedule, Triggered

_NEGLIGIBLE_SHRINKAGE = 0.1


def rate_varies(spec: RunSpec) -> bool:
    """Return whether any update of `spec` can have another rate than `optimizer.lr`."""
    optimizer = spec.optimizer
    return optimizer.warmup > 1 or bool(optimizer.lr_steps) or spec.intervention.rate_factor != 1


def _evenly_weighted(spec: RunSpec) -> bool:
    return spec.decay.mode == "shrink" or not rate_varies(spec)


@lru_cache(maxsize=64)
def _relative_rates(optimizer: Optimizer, intervention: Intervention, stop: int) -> NDArray[np.float64]:
    rates = optimizer.rates(0, stop) / optimizer.lr
    rates[intervention.window.start : intervention.window.stop] *= intervention.rate_factor
    return rates


def weight(spec: RunSpec, start: int, stop: int) -> float:
    """Return the budget of λ = 1 on the updates [start, stop), which may outlast the run `spec`."""
    if _evenly_weighted(spec):
        return stop - start
    rates = _relative_rates(spec.optimizer, spec.intervention, max(stop, spec.steps))
    return float(rates[start:stop].sum())


def budget(spec: RunSpec, schedule: Schedule | None = None) -> float:
    """Return the budget of the run `spec`. For a schedule that reacts, give the `schedule` that it became."""
    schedule = schedule or spec.schedule
    if _evenly_weighted(spec):
        return schedule.budget(spec.steps)
    rates = _relative_rates(spec.optimizer, spec.intervention, spec.steps)
    return float((schedule.values(0, spec.steps) * rates).sum())


def budget_range(spec: RunSpec) -> tuple[float, float]:
    """Return the least and the most that the budget of the run `spec` can turn out to be."""
    schedule = spec.schedule
    if not isinstance(schedule, Triggered):
        return budget(spec), budget(spec)
    onsets = range(0, spec.steps, spec.eval_every)
    most = max(weight(spec, onset, min(onset + schedule.width, spec.steps)) for onset in onsets)
    return 0.0, schedule.strength * most


def weak_dose_warning(spec: RunSpec) -> str | None:
    """Return a warning if the schedule of `spec` has decay, but too little of it to shrink the weights."""
    if spec.decay.mode == "coupled":
        return None
    _, total = split_strength(spec.decay.mode, budget_range(spec)[1], spec.optimizer.lr)
    lost = -math.expm1(-total)
    if not 0 < lost < _NEGLIGIBLE_SHRINKAGE:
        return None
    return (
        f"under decay.mode={spec.decay.mode}, decay takes at most {float(f'{100 * lost:.1g}'):g}% off the "
        "weights in all, a dose too small to matter; raise schedule.strength, or use decay.mode=coupled"
    )


def _share_taken(spec: RunSpec, strength: Any, rate: Any) -> Any:
    """Return the share of a weight that decay takes in one update, for numbers or arrays of λ and η."""
    optimizer = spec.optimizer
    penalty, shrinkage, cautious = dose(spec, strength, rate)
    if isinstance(optimizer, SGD):  # Adam bounds the step that a penalty makes, and SGD does not
        shrinkage = shrinkage + rate * penalty
    if optimizer.decay_mode is None:
        shrinkage = shrinkage + rate * optimizer.weight_decay
    return shrinkage + cautious


def require_partial_decay(spec: RunSpec) -> None:
    """Raise `InputError` if decay would take all of a weight, or more, in one update of the run `spec`."""
    schedule, lr = spec.schedule, spec.optimizer.lr
    if spec.decay.mode == "coupled" and isinstance(spec.optimizer, AdamW) and not spec.optimizer.weight_decay:
        return
    if isinstance(schedule, Triggered):
        schedule = Constant(schedule.strength)
    # Most runs are cleared by their largest λ at their largest rate, without a look at each step.
    strongest = max(piece.strength for piece in schedule.pieces())
    if _share_taken(spec, strongest, lr * max(1, spec.intervention.rate_factor)) < 1:
        return
    rates = lr * _relative_rates(spec.optimizer, spec.intervention, spec.steps)
    shares = _share_taken(spec, schedule.values(0, spec.steps), rates)
    if shares.max() >= 1:
        key = "optimizer.weight_decay" if _share_taken(spec, 0.0, rates).max() >= 1 else "schedule.strength"
        raise InputError(
            f"{key} is too large: under decay.mode={spec.decay.mode}, one step would take {shares.max():.0%} "
            "off each weight; lower it until that is well below 100%"
        )
