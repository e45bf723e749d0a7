"""A stylized model's trajectories and scans, as frames with a row for each seed."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
import pandas as pd

from cwcc.errors import InputError
from cwcc.paper.theory.flow import Model, Trajectory, integrate, require_feasible
from cwcc.paper.theory.problem import Problem
from cwcc.spec.schedules import Constant, NoDecay, Schedule, Window

# As shares of the run. They crowd at the start, where the cliff is.
ONSETS = (0, 0.025, 0.05, 0.1, 0.25, 0.75)
# As multiples of γ.
GAMMAS = (1 / 2, 2 / 3, 5 / 6, 1)


@dataclass(frozen=True)
class Simulation:
    """One run of a stylized model under `schedule`, and scans of a window over onsets and γ."""

    kind: Callable[[Problem, float, int], Model]
    problem: Problem
    gamma: float
    seeds: int
    schedule: Schedule
    window: Window  # the one that the scans move and repeat
    onsets: Sequence[int]
    gammas: Sequence[float]
    steps: int
    lr: float  # flow time per step
    step: float

    def __post_init__(self) -> None:
        if late := [onset for onset in self.onsets if onset >= self.steps]:
            raise InputError(f"--onsets has {late[0]}, but the run ends at steps={self.steps}")
        for gamma in (*self.gammas, self.gamma):
            model = self.kind(self.problem, gamma, self.seeds)
        remedy = "lower steps, optimizer.lr or the schedule's strength"
        for schedule in (self.schedule, self.window, *(schedule for _, schedule in self._arms())):
            require_feasible(model, schedule, self.steps, self.lr, self.step, remedy)

    def _arms(self) -> list[tuple[str, Schedule]]:
        matched = Constant(self.window.strength * min(self.window.width / self.steps, 1))
        windows = [("window", replace(self.window, start=onset)) for onset in self.onsets]
        return [("none", NoDecay()), ("constant", matched), *windows]

    def _run(self, gamma: float, schedule: Schedule, times: Sequence[float]) -> Trajectory:
        model = self.kind(self.problem, gamma, self.seeds)
        return integrate(model, schedule, times, lr=self.lr, step=self.step)

    def frames(self) -> dict[str, pd.DataFrame]:
        """`trajectories` under the schedule, and final values in `window_scan` and `gamma_scan`."""
        edges = [piece.start for piece in self.schedule.pieces(self.steps)]
        times = np.union1d(np.linspace(0, self.steps, 101).round(), edges).tolist()
        run = self._run(self.gamma, self.schedule, times)
        trajectories = pd.concat(
            _rows(run, index, {"step": int(time), "lambda": self.schedule(time)})
            for index, time in enumerate(times)
        )

        @cache
        def finished(gamma: float, schedule: Schedule) -> Trajectory:
            known = (gamma, schedule) == (self.gamma, self.schedule)
            return run if known else self._run(gamma, schedule, [self.steps])

        def final(arm: str, gamma: float, schedule: Schedule) -> pd.DataFrame:
            labels = {"arm": arm, "model.gamma": gamma, "schedule.start": getattr(schedule, "start", None)}
            rows = _rows(finished(gamma, schedule), -1, labels | {"budget": schedule.budget(self.steps)})
            return rows.astype({"schedule.start": "Int64"})

        frames = {
            "trajectories": trajectories,
            "window_scan": pd.concat(final(arm, self.gamma, schedule) for arm, schedule in self._arms()),
            "gamma_scan": pd.concat(final("window", gamma, self.window) for gamma in self.gammas),
        }
        return {name: frame.reset_index(drop=True) for name, frame in frames.items()}


def _rows(run: Trajectory, index: int, labels: dict[str, object]) -> pd.DataFrame:
    values = {name: metric[index] for name, metric in run.metrics.items()}
    return pd.DataFrame({**labels, "seed": np.arange(len(run.state)), **values})
