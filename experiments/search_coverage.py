"""How often the whole search of `cwcc find-window` is right, on simulated scans whose edges are known.

python -m experiments.search_coverage [SEARCHES]
"""

import math
import sys
from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.random import Generator

from cwcc.analysis.edges import find_edges
from cwcc.search.onsets import Finding, Search

LAST, RESOLUTION = 15_000, 100
ONSETS = np.arange(0, LAST + 1, RESOLUTION)
# The median onsets at which a seed's own window opens and closes, and the spread of their logarithms.
SHAPES = {
    "as on the anchor task": (250, math.inf, 1.1),
    "sharp edges": (2050, 9050, 0),
    "soft edges": (3000, 10_000, 0.25),
    "open from the start": (0, 7000, 0.15),
    "narrow": (8250, 10_250, 0),
    "no window": (0, 0, 0),
}


def simulate(shape: str, seeds: int, random: Generator) -> pd.DataFrame:
    """Return gains by seed and onset. Seven seeds in ten gain 0.75 inside a window of their own."""
    opens, closes, spread = SHAPES[shape]
    stretch = random.lognormal(0, spread, (2, seeds, 1))
    inside = (opens * stretch[0] <= ONSETS) & (closes * stretch[1] > ONSETS)
    able = random.random((seeds, 1)) < 0.7
    noise = random.normal(0, 0.03, (seeds, 1)) + random.normal(0, 0.05, inside.shape)
    return pd.DataFrame(np.clip(0.75 * (able & inside) + noise, -1, 1), columns=ONSETS)


def search(gains: pd.DataFrame, looks: tuple[int, ...]) -> Finding:
    """Return what the default search finds in `gains`."""

    def scan(_: str, seeds: Sequence[int], onsets: Sequence[int], confidence: float) -> Finding:
        seen = gains.loc[list(seeds), list(onsets)]
        return Finding(seen, find_edges(onsets, seen, confidence=confidence))

    return Search(LAST, RESOLUTION, tuple(gains.index), looks).run(scan)


def coverage(shape: str, looks: tuple[int, ...], searches: int) -> dict[str, float]:
    """Return the shares of searches that claim a window and whose intervals hold, and their median sizes."""
    random = np.random.default_rng(0)
    curve = simulate(shape, 20_000, random).mean()
    inside = ONSETS[curve > curve.max() / 2]
    # An edge lies between an onset inside and its neighbour, which may be out of range.
    truth = {"gain": curve.max(), "opens": inside[0] - RESOLUTION / 2, "closes": inside[-1] + RESOLUTION / 2}
    findings = [search(simulate(shape, looks[-1], random), looks) for _ in range(searches)]
    found = pd.DataFrame([finding.edges for finding in findings])
    row = {"window": (found["verdict"] == "window").mean()}
    for name, true in truth.items():
        if name == "gain" or shape != "no window":
            row[name] = 1 - ((true < found[f"{name}_low"]) | (found[f"{name}_high"] < true)).mean()
    return row | {
        "width of opens": (found["opens_high"] - found["opens_low"].clip(0)).median(),
        "onsets": np.median([finding.gains.shape[1] for finding in findings]),
        "seeds": found["seeds"].median(),
    }


if __name__ == "__main__":
    count = int(sys.argv[1]) if sys.argv[1:] else 500
    for looks in [(12,), (24,), (12, 24, 48)]:
        table = pd.DataFrame({shape: coverage(shape, looks, count) for shape in SHAPES}).T
        print(f"looks={list(looks)}\n{table.round(3).to_string()}\n")
