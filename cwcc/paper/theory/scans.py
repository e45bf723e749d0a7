"""A stylized model's trajectories, and its scans over onsets and γ, as frames and as figures."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.figure import Figure

from cwcc.errors import InputError
from cwcc.paper.theory.flow import integrate, require_feasible
from cwcc.paper.theory.model import Model
from cwcc.spec.schedules import Constant, NoDecay, Schedule, Window

# A line is the mean over seeds, and its band is their range.
_BAND = ("pi", 100)


@dataclass(frozen=True)
class Scans:
    """One run of a stylized model under `schedule`, and scans of `window` over onsets and γ."""

    model: Callable[[float], Model]  # at a given γ
    gamma: float
    schedule: Schedule
    window: Window
    onsets: Sequence[int]
    gammas: Sequence[float]
    steps: int
    lr: float  # flow time per step
    step: float

    def __post_init__(self) -> None:
        if max(self.onsets) >= self.steps:
            raise InputError(f"--onsets has {max(self.onsets)}, but the run ends at steps={self.steps}")
        model, remedy = self.model(self.gamma), "lower steps, optimizer.lr or the schedule's strength"
        for schedule in (self.schedule, self.window, *self._arms()):
            require_feasible(model, schedule, self.steps, self.lr, self.step, remedy)

    def _arms(self) -> list[Schedule]:
        matched = Constant(self.window.strength * min(self.window.width / self.steps, 1))
        return [NoDecay(), matched, *(replace(self.window, start=onset) for onset in self.onsets)]

    def _follow(self, gamma: float, schedule: Schedule, times: Sequence[int]) -> pd.DataFrame:
        run = integrate(self.model(gamma), schedule, times, lr=self.lr, step=self.step)
        index = pd.MultiIndex.from_product([times, range(len(run.state))], names=["step", "seed"])
        return pd.DataFrame({name: each.ravel() for name, each in run.metrics.items()}, index).reset_index()

    def frames(self) -> dict[str, pd.DataFrame]:
        """Return `trajectories` under the schedule, and final values in `window_scan` and `gamma_scan`."""
        edges = [piece.start for piece in self.schedule.pieces(self.steps)]
        times = np.union1d(np.linspace(0, self.steps, 101).round(), edges).astype(int).tolist()
        trajectories = self._follow(self.gamma, self.schedule, times)
        trajectories.insert(1, "lambda", trajectories["step"].map(self.schedule))

        @cache
        def final(gamma: float, schedule: Schedule) -> pd.DataFrame:
            labels = {
                "arm": schedule.kind,
                "model.gamma": gamma,
                "schedule.start": getattr(schedule, "start", None),
                "budget": schedule.budget(self.steps),
            }
            rows = self._follow(gamma, schedule, [self.steps]).drop(columns="step")
            return pd.DataFrame(labels, rows.index).astype({"schedule.start": "Int64"}).join(rows)

        return {
            "trajectories": trajectories,
            "window_scan": pd.concat([final(self.gamma, arm) for arm in self._arms()], ignore_index=True),
            "gamma_scan": pd.concat([final(gamma, self.window) for gamma in self.gammas], ignore_index=True),
        }


def summary(finals: pd.DataFrame) -> pd.DataFrame:
    """Return a row for each setting of the scans: its mean masses, and its held-out accuracy over seeds."""
    labels = ["arm", "schedule.start", "model.gamma"]
    settings = finals.drop_duplicates([*labels, "seed"]).groupby(labels, sort=False, dropna=False)
    accuracy = settings["ood_acc"].agg(
        ood_acc="mean", least="min", most="max", reasoning=lambda x: sum(x > 0.5)
    )
    table = settings[["m", "r"]].mean().join(accuracy).reset_index()
    return table.astype({"schedule.start": "string"}).fillna({"schedule.start": ""})


def trajectories_figure(frame: pd.DataFrame, title: str) -> Figure:
    """Draw the mass of each path and the accuracies by step, over a shading of λ(t)."""
    panels = {
        "lookup mass m": {"m": "all weights", "m_span": "weights the loss sees"},
        "reasoning mass r": {"r": "all weights", "r_span": "weights the loss sees"},
        "accuracy": {"train_acc": "training", "ood_acc": "held-out"},
    }
    figure, decay = Figure(figsize=(10, 3.1)), frame.groupby("step")["lambda"].first()
    for ax, (quantity, lines) in zip(figure.subplots(1, 3), panels.items(), strict=True):
        for column in frame.filter(lines):
            sns.lineplot(frame, x="step", y=column, errorbar=_BAND, label=lines[column], ax=ax)
        if decay.any():
            heights, where = decay / decay.max(), ax.get_xaxis_transform()
            ax.fill_between(decay.index, heights, step="post", color="0.9", zorder=0, transform=where)
        ax.set(ylabel=quantity, ylim=(0, None))
        ax.locator_params("x", nbins=4)
    figure.suptitle(f"{title}; λ(t) is shaded" if decay.any() else f"{title}; no decay")
    return figure


def scans_figure(windows: pd.DataFrame, gammas: pd.DataFrame, title: str, chance: float) -> Figure:
    """Draw the final held-out accuracy by onset and by γ."""
    figure = Figure(figsize=(8.5, 3.1))
    by_onset, by_gamma = figure.subplots(1, 2)
    for ax, frame, column, label in (
        (by_onset, windows, "schedule.start", "window onset (step)"),
        (by_gamma, gammas, "model.gamma", f"γ, with the window at step {gammas['schedule.start'][0]:,}"),
    ):
        sns.lineplot(frame, x=column, y="ood_acc", errorbar=_BAND, marker="o", label="window", ax=ax)
        ax.axhline(chance, color="grey", linestyle=":", label="chance")
        ax.set(xlabel=label, ylabel="final held-out accuracy", ylim=(-0.03, 1.03))
    levels = windows.groupby("arm")["ood_acc"].mean()
    by_onset.axhline(levels["none"], color="C1", linestyle="--", label="no decay")
    by_onset.axhline(levels["constant"], color="C2", linestyle="--", label="constant, same budget")
    by_onset.legend()
    figure.suptitle(title)
    return figure
