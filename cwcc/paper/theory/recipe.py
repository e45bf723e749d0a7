"""The recipe of appendix A.5, applied to the embeddings that a run really starts from."""

from typing import NamedTuple

import numpy as np

from cwcc.errors import InputError
from cwcc.paper.theory.predictions import Predictions, least_eigenvalue
from cwcc.paper.theory.problem import require_room, require_scale, unit_rows
from cwcc.spec import RunSpec
from cwcc.spec.schedules import Window
from cwcc.spec.weights import initial_weights
from cwcc.tasks.anchor import Anchor


class Reading(NamedTuple):
    """One way to read σₑ and c_r, and the t₁ and t₂ that follow, in steps."""

    name: str
    sigma_e: float
    c_r: float
    t1: float
    t2: float


def anchor_task(spec: RunSpec) -> Anchor:
    """Return the spec's task, or raise `InputError` if the theory does not cover the spec."""
    if type(spec.task) is not Anchor:
        raise InputError(f"task={spec.task.kind} is outside the theory, which covers task=anchor alone")
    require_scale("model.gamma", spec.transformer.gamma)
    require_room(spec.task, spec.transformer.dim)
    return spec.task


def readings(spec: RunSpec, delta: float) -> list[Reading]:
    """Return the recipe's window under A.5's own reading, and then under the others that the text allows."""
    task, dim = anchor_task(spec), spec.transformer.dim
    dataset = task.build()
    tokens = initial_weights(spec.transformer, dataset, spec.seed)["token.weight"].astype(np.float64)
    unit = least_eigenvalue(unit_rows(tokens[: task.keys]))
    # Equation 20's mean of ‖uᵢ‖²·‖uⱼ‖² over the training pairs.
    squares = (tokens**2).sum(axis=1)[dataset.train.tokens.reshape(-1, 4)[:, 1:3]]
    choices = {
        "unit norm (A.5)": (unit, 1 / dim),
        "as initialised": (least_eigenvalue(tokens[: task.keys]), squares.prod(axis=1).mean() / dim),
        "unit norm, Gram over K (B.1)": (unit / task.keys, 1 / dim),
    }
    found, lr = [], spec.optimizer.lr
    for name, (sigma_e, c_r) in choices.items():
        paper = Predictions(sigma_e, float(c_r), delta)
        found.append(Reading(name, sigma_e, paper.c_r, paper.t1 / lr, paper.t2(spec.transformer.gamma) / lr))
    return found


def recipe_window(spec: RunSpec, reading: Reading) -> Window | None:
    """[t₁, min(t₂, T)), or None if that is empty. The recipe gives no λ, so the config's budget is kept."""
    start, stop = (round(min(time, spec.steps)) for time in (reading.t1, reading.t2))
    if stop <= start:
        return None
    budget = spec.schedule.budget(spec.steps) or Window().budget(RunSpec.steps)
    return Window(start, stop - start, budget / (stop - start))
