"""The simulations that the checks read: Definition 1 on one problem, over seeds and a ladder of γ."""

import math
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from cwcc.errors import InputError, whole
from cwcc.paper.theory.flow import SETTLING, STEP, Trajectory, integrate, require_feasible, states
from cwcc.paper.theory.model import Array, Problem, Stylized
from cwcc.paper.theory.predictions import Predictions
from cwcc.spec.schedules import NoDecay, Schedule, Window

_FINEST = 0.01  # flows count as settled at a tenth of this


def window(start: float, stop: float, budget: float) -> Window:
    """The widest window of whole time units inside [start, stop], with λΔ = budget."""
    width = max(math.floor(stop) - math.ceil(start), 1)
    return Window(math.ceil(start), width, budget / width)


@dataclass
class Simulations:
    """The flows that the checks share, each computed once. A schedule's step is one unit of flow time."""

    problem: Problem
    paper: Predictions
    gamma: float = 0.8
    seeds: int = 6  # the fewest with which a unanimous result excludes a share of one half
    step: float = STEP

    def __post_init__(self) -> None:
        self.model = cache(lambda gamma: Stylized(self.problem, gamma, self.seeds))
        self.ladder = self.gamma / 4, self.gamma / 8, self.gamma / 16  # where γ → 0 is tested
        paper, end = self.paper, self.paper.t2(self.gamma)
        # t₁ for a lookup that is P times slower than σₑ, which is also inside the window as printed.
        self.onset = min(paper.t1 * self.problem.trained, (paper.t1 + end) / 2)
        self.stop = end + paper.reasoning_half_time(self.gamma) + 1  # the T of Lemma 14
        # λΔ from what contracts m by δ, log(1/δ), up to Lemma 14's log(1/δ)/μ_m.
        self.budgets = np.geomspace(-math.log(paper.delta), paper.t1, 3)

    def require_measurable(self) -> None:
        """Raise `InputError` if the checks would have too few seeds, or would take hours."""
        whole("--seeds", self.seeds, least=2)
        if self.paper.delta < _FINEST:
            raise InputError(f"--delta must be at least {_FINEST} to be measured, not {self.paper.delta:g}")
        strongest = window(self.onset, self.stop, self.budgets[-1])
        remedy = "raise model.gamma, model.dim or --step"
        require_feasible(self.model(self.gamma), strongest, self.stop, 1, self.step, remedy)

    def horizon(self, gamma: float) -> float:
        """A time by which both paths have finished, whether the paper's rates or the loss's own apply."""
        return 2 * SETTLING / min(self.paper.reasoning_rate(gamma), self.model(gamma).slowest_rate)

    def flow(self, gamma: float, schedule: Schedule, times: Array | list[float]) -> Trajectory:
        """Return the trajectory at the initial scale `gamma` under `schedule`, sampled at `times`."""
        return integrate(self.model(gamma), schedule, times, step=self.step)

    @cached_property
    def free(self) -> dict[float, Trajectory]:
        """Runs without decay down the ladder, sampled 16 times a decade until they rest."""
        runs = {}
        for gamma in self.ladder:
            first, last = self.problem.examples / 100, self.horizon(gamma)
            times = np.geomspace(first, last, math.ceil(16 * math.log10(last / first)))
            runs[gamma] = self.flow(gamma, NoDecay(), np.append(0.0, times))
        return runs

    @cached_property
    def cut_short(self) -> list[Trajectory]:
        """Each budget at the smallest γ, whose t₂ lies far beyond `stop`, so that the window is [t₁, T]."""
        windows = (window(self.onset, self.stop, budget) for budget in self.budgets)
        return [self.flow(self.ladder[-1], schedule, [0, self.stop]) for schedule in windows]

    def lone_rate(self, gamma: float, block: str, expected: float) -> Array:
        """For each seed, the late rate at which `block` comes to rest while the others are held.

        `expected` only says when to look: the rate is the slope of log ‖θ̇‖ after 6 to 10 of its e-folds.
        """
        model = self.model(gamma)
        times = np.linspace(6, 10, 5) / expected
        # One block alone is a linear system and not stiff, so its steps can be long.
        unit = 4 * model.slowest_rate / (expected * model.curvature.max())
        path = states(model, NoDecay(), times, step=self.step, only=block, unit=unit)
        speeds = [np.linalg.norm(model.gradient(state)[:, model.slices[block]], axis=1) for state, _ in path]
        return -np.polyfit(times, np.log(speeds), 1)[0]


def settling_times(run: Trajectory, metric: str, gap: float) -> Array:
    """For each seed, the time after which `metric` stays within `gap` of its whole change from its end."""
    values = run.metrics[metric]
    with np.errstate(divide="ignore", invalid="ignore"):
        left = np.abs((values - values[-1]) / (values[0] - values[-1]))
        last = np.minimum(len(left) - 1 - (left[::-1] > gap).argmax(axis=0), len(left) - 2)
        before, after = (left[index, np.arange(left.shape[1])] for index in (last, last + 1))
        return run.times[last] + np.diff(run.times)[last] * (before - gap) / (before - after)


def fitted_rates(run: Trajectory, metric: str) -> Array:
    """For each seed, the μ of ẋ = μ(x* − x), fitted while a half to a fiftieth of the change is left."""
    gaps = np.geomspace(0.5, 0.02, 8)
    times = [settling_times(run, metric, gap) for gap in gaps]
    return -1 / np.polyfit(np.log(gaps), times, 1)[0]
