"""The paper's formulas for the two rates and the window, in flow time. Nothing here is measured."""

import math
from dataclasses import dataclass

import numpy as np

from cwcc.errors import InputError
from cwcc.paper.theory.problem import Array, Problem

DELTA = 0.25


def least_eigenvalue(vectors: Array) -> float:
    """Of the K×K Gram matrix of the rows. The paper's d×d matrix has rank K, so its own is 0."""
    return float(np.linalg.eigvalsh(vectors @ vectors.T)[0])


@dataclass(frozen=True)
class Predictions:
    """The constants from which the paper predicts the two rates and the window."""

    sigma_e: float  # μ_m, by equation 7
    c_r: float
    delta: float = DELTA

    def __post_init__(self) -> None:
        if not 0 < self.delta < 0.5:
            raise InputError(
                f"--delta must lie strictly between 0 and 0.5 (Definition 3), not {self.delta:g}"
            )

    @classmethod
    def of(cls, problem: Problem, delta: float = DELTA) -> "Predictions":
        """Compute a problem's constants, with Gₑ as in B.1 on the keys' span, and c_r by equation 20."""
        squares = (problem.anchors**2).sum(axis=1)[problem.pairs[: problem.trained]]
        c_r = float(squares.prod(axis=1).mean()) / problem.dim
        return cls(least_eigenvalue(problem.keys) / len(problem.keys), c_r, delta)

    @property
    def e_folds(self) -> float:
        """The number of e-folds that shrink a gap to the share δ."""
        return -math.log(self.delta)

    def reasoning_rate(self, gamma: float) -> float:
        """Return the predicted rate of the reasoning path at the initial scale `gamma`."""
        return self.c_r * gamma**2 * self.sigma_e

    def reasoning_half_time(self, gamma: float) -> float:
        """Return the time in which the reasoning path is predicted to get half-way."""
        return math.log(2) / self.reasoning_rate(gamma)

    @property
    def t1(self) -> float:
        """The time at which the window is predicted to open."""
        return self.e_folds / self.sigma_e

    def t2(self, gamma: float) -> float:
        """Return the time at which the window is predicted to close."""
        return self.e_folds / self.reasoning_rate(gamma)
