"""What sets the window's opening? The search of `find-window` on each arm of the preset `edge`."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.figure import Figure
from scipy.stats import bootstrap

from cwcc.analysis.edges import edge_difference, find_edges
from cwcc.analysis.intervals import interval
from cwcc.analysis.load import metrics_frame, runs_frame
from cwcc.analysis.outcomes import Thresholds, scores
from cwcc.analysis.selection import Found
from cwcc.paper.claims.text import figure, with_interval
from cwcc.search.onsets import Finding
from cwcc.search.probes import Probes, read_probes
from experiments.studies.lab import Lab
from experiments.studies.study import Study, gain, levels

ONSET, WIDTH, STRENGTH = "schedule.start", "schedule.width", "schedule.strength"
NAMES = {"small": "γ = 0.5", "default": "γ = 0.8", "large": "γ = 1.1", "slow": "γ = 0.8, a third of the rate"}
TRIAL = f"optimizer.lr=1e-3 {ONSET}=7500 recovery=5000 seed=range(4)"
DOSES = [f"{WIDTH}=5000 {STRENGTH}=4e-3,1.2e-2,3.6e-2", f"{WIDTH}=15000 {STRENGTH}=4e-3,1.2e-2"]
# The searches put the edges in order, but cannot tell them apart. This one test follows them, on fresh seeds:
# an earlier window has more of its gain by onset 100.
EARLY, PLATEAU, GAMMA = 100, 2500, "model.gamma"
TEST = f"{GAMMA}=0.5,1.1 schedule=none,window {ONSET}={EARLY},{PLATEAU} recovery=5000 seed=range(2016,2040)"


def fit_step(curve: pd.DataFrame) -> float:
    """Return the step at which training accuracy first reaches `fitted`, between two evaluations."""
    fitted = Thresholds().fitted
    first = np.argmax(curve["train_acc"] >= fitted)
    around = curve.iloc[first - 1 : first + 1]
    return float(np.interp(fitted, around["train_acc"], around["step"])) if first else np.nan


def _measure(finished: Sequence[Found]) -> pd.DataFrame:
    steps = metrics_frame(finished).groupby("run_id", observed=True).apply(fit_step)
    return runs_frame(finished).join(steps.rename("fit_step"), on="run_id")


def _gains(runs: pd.DataFrame) -> pd.DataFrame:
    """Return each probe's gain over as long a run without decay, by seed and onset."""
    runs = runs.assign(score=scores(runs, "ood_acc"))
    pairs = runs.dropna(subset=ONSET).merge(
        runs[runs[ONSET].isna()], on=["seed", "steps"], suffixes=("", "0")
    )
    pairs["gain"] = pairs["score"] - pairs["score0"]
    return pairs.astype({ONSET: int}).pivot(index="seed", columns=ONSET, values="gain")


def _fits(runs: pd.DataFrame) -> pd.Series:
    """Return the step at which each seed is fitted without decay."""
    return runs[runs[ONSET].isna()].groupby("seed")["fit_step"].first()


def _search(lab: Lab, probes: Probes) -> pd.DataFrame:
    """Return the runs of the search's last scan. We need no advice on an onset, and so confirm none."""
    scans = []

    def scan(experiment: str, seeds: Sequence[int], onsets: Sequence[int], confidence: float) -> Finding:
        members = [member for onset in onsets for seed in seeds for member in probes.pair(seed, onset)]
        sweep = replace(probes.sweep, experiment=experiment, members=tuple(members))
        scans.append(lab.results(sweep, _measure))
        gains = _gains(scans[-1])
        return Finding(gains, find_edges(gains.columns, gains, confidence=confidence))

    probes.search.run(scan)
    return scans[-1]


def collect(lab: Lab) -> pd.DataFrame:
    """Train the trials of the slow arm's dose, and then search each arm on fresh seeds."""
    tables = [lab.results(lab.sweep(f"{TRIAL} {doses}")).assign(arm="trial") for doses in DOSES]
    words = ["+experiment=edge", "seed=range(2000,2016)", *lab.overrides]
    request, settings = read_probes(words, resolution=25, confidence=0.95, level=0.5)
    arms = dict.fromkeys(member.arm for member in request.sweeps[0].members)
    tables += [_search(lab, probes).assign(arm=arm) for arm, probes in zip(arms, settings, strict=True)]
    return pd.concat([*tables, lab.results(lab.sweep(TEST)).assign(arm="test")])


def _shares(runs: pd.DataFrame) -> pd.DataFrame:
    """Return the share of its gain that each γ has by the early onset, and their difference."""
    small, large = (_gains(rows) for _, rows in runs.groupby(GAMMA))

    def shares(seeds: np.ndarray) -> np.ndarray:
        low, high = (
            gains.loc[seeds, EARLY].mean() / gains.loc[seeds, PLATEAU].mean() for gains in (small, large)
        )
        return np.array([low, high, high - low])

    seeds = small.index.to_numpy()
    ends = bootstrap([seeds], shares, n_resamples=2000, rng=0).confidence_interval
    names = [NAMES["small"], NAMES["large"], "the difference"]
    early = [rows for _, rows in runs[runs[ONSET] == EARLY].groupby(GAMMA)]
    accuracies = [*(levels(rows)["OOD accuracy"] for rows in early), gain(early[1], early[0])]
    texts = map(with_interval, shares(seeds), *ends)
    return pd.DataFrame({"setting": names, "share": texts, f"OOD accuracy from onset {EARLY}": accuracies})


def _steps(*estimate_and_ends: float) -> str:
    return with_interval(*np.round(estimate_and_ends)).replace(".00", "")


def blocks(runs: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """Return the page's tables: each arm's window, how the arms differ, the test and the trials."""
    gains, fits, windows, pairs = {}, {}, [], []
    for arm, name in NAMES.items():
        rows = runs[runs["arm"] == arm]
        gains[name], fits[name] = _gains(rows), _fits(rows)
        edges = find_edges(gains[name].columns, gains[name])
        windows.append(
            {
                "setting": name,
                "verdict": f"`{edges.verdict}`",
                "gain": with_interval(edges.gain, edges.gain_low, edges.gain_high),
                "opens": _steps(edges.opens, edges.opens_low, edges.opens_high),
                "fitted": _steps(*interval(fits[name])[:3]),
            }
        )
    small, default, large, slow = NAMES.values()
    for one, other in [*combinations([small, default, large], 2), (slow, default)]:
        pairs.append(
            {
                "setting": one,
                "against": other,
                "opens later by": _steps(*edge_difference(gains[one], gains[other], "opens")[:3]),
                "is fitted later by": _steps(*interval(fits[one] - fits[other])[:3]),
            }
        )
    trials = runs[runs["arm"] == "trial"].groupby([WIDTH, STRENGTH])["ood_acc"].mean()
    doses = [
        {"width": f"{width:,.0f}", "λ": f"{strength:g}", "OOD accuracy": figure(mean)}
        for (width, strength), mean in trials.items()
    ]
    return {
        "windows": pd.DataFrame(windows),
        "pairs": pd.DataFrame(pairs),
        "shares": _shares(runs[runs["arm"] == "test"]),
        "doses": pd.DataFrame(doses),
    }


def draw(runs: pd.DataFrame) -> Figure:
    """Draw each arm's mean gain by onset, and its opening against the step at which it is fitted."""
    drawn = Figure(figsize=(9.6, 3.4), layout="constrained")
    left, right = drawn.subplots(1, 2, width_ratios=[3, 2])
    for (arm, name), colour in zip(NAMES.items(), sns.color_palette(), strict=False):
        rows = runs[runs["arm"] == arm]
        gains, (fit, *fit_ends) = _gains(rows), interval(_fits(rows))[:3]
        edges = find_edges(gains.columns, gains)
        left.plot(gains.mean(), "o-", color=colour, label=name)
        test = runs[(runs["arm"] == "test") & (runs[GAMMA] == rows[GAMMA].iloc[0])]
        if len(test):
            left.plot(_gains(test).mean(), "D", color=colour, mfc="white", label=f"{name}, the test")
        if np.isfinite(edges.opens):
            right.vlines(fit, edges.opens_low, edges.opens_high, color=colour)
            right.hlines(edges.opens, *fit_ends, color=colour)
            right.plot(fit, edges.opens, "o", color=colour)
    left.set_xscale("symlog", linthresh=100)
    left.xaxis.set_major_formatter("{x:,.0f}")
    left.set(xlabel="Onset", ylabel="Mean gain of OOD accuracy")
    left.set_ylim(top=1)
    left.legend(ncols=2, loc="upper left")
    right.set(xlabel="Step at which the training set is fitted", ylabel="Step at which the window opens")
    return drawn


STUDY = Study("edge", ["steps", GAMMA, ONSET, WIDTH, STRENGTH, "fit_step"], collect, blocks, draw)
