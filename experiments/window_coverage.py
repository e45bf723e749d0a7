"""How often do the intervals of `window_edges` hold the truth, on simulated scans shaped like ours?

    python -m experiments.window_coverage [--trials 500]

A run memorizes (0.15) or reasons (0.9). Some seeds never reason. Each of the others has a window of its own,
whose edges scatter about the scan's. Every draw is seeded.
"""

import argparse
import math
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtr

from cwcc.analysis.edges import edge_difference, find_edges

ONSETS = np.arange(0, 4001, 200)
GAIN = 0.75
SHIFT = 300  # how much later a second setting's window opens


class Shape(NamedTuple):
    """A kind of scan."""

    opens: float = 1050
    closes: float = 2900
    scatter: float = 0  # the standard deviation of the seeds' own edges
    share: float = 0.7  # of seeds that can reason
    luck: float = 0  # the chance that a run's outcome is tossed afresh, at even odds
    own_edges: bool = True  # if not, every run draws its edges anew
    metric: str = "ood_acc"  # another name has no bounds, and so a t interval


SHAPES = {
    "sharp edges": Shape(),
    "soft edges": Shape(scatter=300),
    "soft, each run apart": Shape(scatter=300, own_edges=False),
    "soft, a fifth by luck": Shape(scatter=300, luck=0.2),
    "closes out of range": Shape(250, 9000, scatter=100),
    "no window": Shape(share=0),
    "no window, all luck": Shape(luck=1),
    "no window, no bounds": Shape(share=0, metric="score"),
}


def draw(random: np.random.Generator, shape: Shape, seeds: int) -> np.ndarray:
    """Return the gains [setting, seed, onset] of a scan, and of one that opens `SHIFT` later."""
    size = (2, seeds, len(ONSETS))
    offsets = shape.scatter * random.normal(size=(2, seeds, 1 if shape.own_edges else len(ONSETS)))
    opens = shape.opens + offsets[0] + np.array([0, SHIFT])[:, None, None]
    reasons = (
        (opens < ONSETS) & (shape.closes + offsets[1] > ONSETS) & (random.random((seeds, 1)) < shape.share)
    )

    def accuracy(reasons: np.ndarray) -> np.ndarray:
        lucky, toss = random.random((2, *reasons.shape))
        return (
            0.15
            + GAIN * np.where(lucky < shape.luck, toss < 0.5, reasons)
            + random.uniform(-0.04, 0.04, reasons.shape)
        )

    return accuracy(np.broadcast_to(reasons, size)) - accuracy(np.zeros((seeds, 1), bool))


def measure(shape: Shape, seeds: int, trials: int) -> pd.Series:
    """Return the share of scans in which each interval covers and a window is found, and a median width."""
    random, rows = np.random.default_rng(seeds), []
    half = (shape.closes - shape.opens) / 2
    gain = GAIN * shape.share * (1 - shape.luck) * (ndtr(half / shape.scatter) ** 2 if shape.scatter else 1)
    for _ in range(trials):
        first, later = draw(random, shape, seeds)
        found = find_edges(ONSETS, first, shape.metric)
        row = {"window": found.verdict == "window", "gain": found.gain_low <= gain <= found.gain_high}
        if gain:
            moved, still = (pd.DataFrame(each, columns=ONSETS) for each in (later, first))
            shift = edge_difference(moved, still, "opens")
            row["opens"] = found.opens_low <= shape.opens <= found.opens_high
            row["closes"] = found.closes_low <= shape.closes <= found.closes_high
            row["shift"] = shift.low <= SHIFT <= shift.high
        rows.append(row | {"width": found.opens_high - found.opens_low if gain else math.nan})
    table = pd.DataFrame(rows)
    return pd.concat([table.drop(columns="width").mean(), table[["width"]].median()])


def main() -> None:
    """Run the command line."""
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--trials", type=int, default=500, help="scans for each case")
    trials = parser.parse_args().trials
    cases = {
        (name, seeds): measure(shape, seeds, trials)
        for name, shape in SHAPES.items()
        for seeds in (12, 16, 24)
    }
    print(pd.DataFrame(cases).T.round(3).to_string())


if __name__ == "__main__":
    main()
