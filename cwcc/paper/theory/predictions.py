"""The paper's formulas for the two rates and the window, and its recipe (A.5). Nothing here is measured."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd

from cwcc.errors import InputError
from cwcc.paper.theory.model import Array, Problem, anchor_task, unit_rows
from cwcc.spec import RunSpec
from cwcc.spec.weights import initial_weights


def _least_eigenvalue(vectors: Array) -> float:
    """Of the K×K Gram matrix of the rows. The paper's d×d matrix has rank K, so its own is 0."""
    return float(np.linalg.eigvalsh(vectors @ vectors.T)[0])


@dataclass(frozen=True)
class Predictions:
    """The constants from which the paper predicts the two rates and the window, in flow time."""

    sigma_e: float  # μ_m, by equation 7
    c_r: float
    delta: float

    def __post_init__(self) -> None:
        if not 0 < self.delta < 0.5:
            raise InputError(f"--delta must lie strictly between 0 and 0.5 (Definition 3), not {self.delta}")

    @classmethod
    def of(cls, problem: Problem, delta: float = 0.25) -> "Predictions":
        """Compute a problem's constants: Gₑ as in B.1 on the keys' span, and c_r = 1/d for unit anchors."""
        return cls(_least_eigenvalue(problem.keys) / len(problem.keys), 1 / problem.dim, delta)

    def reasoning_rate(self, gamma: float) -> float:
        """Return the predicted rate of the reasoning path at the initial scale `gamma`."""
        return self.c_r * gamma**2 * self.sigma_e

    def reasoning_half_time(self, gamma: float) -> float:
        """Return the time in which the reasoning path is predicted to get half-way."""
        return math.log(2) / self.reasoning_rate(gamma)

    @property
    def t1(self) -> float:
        """The time at which the window is predicted to open."""
        return -math.log(self.delta) / self.sigma_e

    def t2(self, gamma: float) -> float:
        """Return the time at which the window is predicted to close."""
        return -math.log(self.delta) / self.reasoning_rate(gamma)


def recipe(spec: RunSpec, delta: float) -> pd.DataFrame:
    """Return t₁ and t₂ in steps, from the embeddings that `spec` starts with.

    The first row is A.5's own reading of σₑ and c_r. The others are readings that the text also allows.
    """
    task, model = anchor_task(spec), spec.transformer
    dataset = task.build()
    tokens = initial_weights(model, dataset, spec.seed_of("init_seed"))["token.weight"].astype(np.float64)
    unit = _least_eigenvalue(unit_rows(tokens[: task.keys]))
    # Equation 20's mean of ‖uᵢ‖²·‖uⱼ‖² over the training pairs.
    norms = (tokens**2).sum(axis=1)[dataset.train.tokens.reshape(-1, 4)[:, 1:3]].prod(axis=1).mean()
    rows = []
    for reading, sigma_e, anchor_norms in (
        ("unit norm (A.5)", unit, 1),
        ("as initialised", _least_eigenvalue(tokens[: task.keys]), norms),
        ("unit norm, Gram over K (B.1)", unit / task.keys, 1),
    ):
        paper = Predictions(sigma_e, anchor_norms / model.dim, delta)
        t1, t2 = (round(time / spec.optimizer.lr) for time in (paper.t1, paper.t2(model.gamma)))
        rows.append({"embeddings": reading, "σₑ": sigma_e, "c_r": paper.c_r, "t₁": t1, "t₂": t2})
    return pd.DataFrame(rows)
