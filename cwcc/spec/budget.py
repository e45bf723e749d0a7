"""A run's budget of decay: Σ λ(t)·η(t)/η, where η is `optimizer.lr`, so that equal budgets are equal doses.

η(t) is the rate of update t, after any warm-up, fall and intervention. Under `decay.mode=shrink`, which
ignores the rate, the budget is Σ λ(t).
"""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from cwcc.spec.interventions import Intervention, ScaleRate
from cwcc.spec.optimizers import Optimizer
from cwcc.spec.run import RunSpec
from cwcc.spec.schedules import Schedule, Triggered


def rate_varies(spec: RunSpec) -> bool:
    """Return whether any update of `spec` can have another rate than `optimizer.lr`."""
    optimizer = spec.optimizer
    return optimizer.warmup > 1 or bool(optimizer.lr_steps) or isinstance(spec.intervention, ScaleRate)


def _evenly_weighted(spec: RunSpec) -> bool:
    return spec.decay.mode == "shrink" or not rate_varies(spec)


@lru_cache(maxsize=64)
def _relative_rates(optimizer: Optimizer, intervention: Intervention, stop: int) -> NDArray[np.float64]:
    rates = optimizer.rates(0, stop) / optimizer.lr
    window = slice(intervention.window.start, intervention.window.stop)
    rates[window] = intervention.rates(rates[window])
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
