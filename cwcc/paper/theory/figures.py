"""Figures of a simulation's frames. Thin lines and dots are seeds, and thick lines their mean."""

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from cwcc.analysis.style import PALETTE, styled

_GREY = PALETTE[-1]


def _accuracy_axis(ax: Axes, label: str, chance: float) -> None:
    ax.axhline(chance, color=_GREY, linestyle=":", linewidth=1, label="chance")
    ax.set(ylabel=label, ylim=(-0.03, 1.03))


def _curves(ax: Axes, frame: pd.DataFrame, metric: str, label: str, colour: str, style: str = "-") -> None:
    by_seed = frame.pivot(index="step", columns="seed", values=metric)
    ax.plot(by_seed, color=colour, linewidth=0.5, alpha=0.3, linestyle=style)
    ax.plot(by_seed.mean(axis=1), color=colour, label=label, linestyle=style)


def trajectories(frame: pd.DataFrame, title: str, chance: float) -> Figure:
    """Draw the mass of each path and the accuracies by step, and return the figure."""
    with styled():
        figure = Figure(figsize=(10, 3.1))
        lookup, reasoning, accuracy = figure.subplots(1, 3)
        for ax, mass, name, colour in zip(
            (lookup, reasoning), "mr", ("lookup mass m", "reasoning mass r"), PALETTE, strict=False
        ):
            _curves(ax, frame, mass, "all weights", colour)
            if f"{mass}_span" in frame:
                _curves(ax, frame, f"{mass}_span", "weights the loss sees", colour, "--")
                ax.legend()
            ax.set(ylabel=name, ylim=(0, None))
        _curves(accuracy, frame, "train_acc", "training", _GREY)
        _curves(accuracy, frame, "ood_acc", "held-out", PALETTE[2])
        _accuracy_axis(accuracy, "accuracy", chance)
        accuracy.legend()
        decay = frame.groupby("step")["lambda"].first()
        for ax in (lookup, reasoning, accuracy):
            ax.set_xlabel("step")
            ax.xaxis.set_major_locator(MaxNLocator(4, integer=True))
            if decay.any():
                shade = {"color": _GREY, "alpha": 0.12, "linewidth": 0, "transform": ax.get_xaxis_transform()}
                ax.fill_between(decay.index, decay / decay.max(), step="post", **shade)
        figure.suptitle(f"{title}; λ(t) is shaded" if decay.any() else f"{title}; no decay")
    return figure


def _scan(ax: Axes, frame: pd.DataFrame, column: str) -> None:
    ax.plot(frame[column], frame["ood_acc"], "o", color=PALETTE[0], alpha=0.3, markersize=3.5)
    ax.plot(frame.groupby(column)["ood_acc"].mean(), "-", color=PALETTE[0], label="window")


def scans(windows: pd.DataFrame, gammas: pd.DataFrame, title: str, chance: float) -> Figure:
    """Draw the final held-out accuracy by onset and by γ, and return the figure."""
    with styled():
        figure = Figure(figsize=(8.5, 3.1))
        by_onset, by_gamma = figure.subplots(1, 2)
        _scan(by_onset, windows[windows["arm"] == "window"].astype({"schedule.start": int}), "schedule.start")
        baselines = (("none", "no decay", PALETTE[1]), ("constant", "constant, same budget", PALETTE[2]))
        for arm, label, colour in baselines:
            level = windows.loc[windows["arm"] == arm, "ood_acc"].mean()
            by_onset.axhline(level, color=colour, linestyle="--", linewidth=1.2, label=label)
        _scan(by_gamma, gammas, "model.gamma")
        for ax in (by_onset, by_gamma):
            _accuracy_axis(ax, "final held-out accuracy", chance)
        by_onset.set_xlabel("window onset (step)")
        by_onset.xaxis.set_major_locator(MaxNLocator(6, integer=True))
        by_onset.legend(loc="center right")
        by_gamma.set_xlabel(f"γ, with the window at step {gammas['schedule.start'].iloc[0]:,}")
        figure.suptitle(title)
    return figure
