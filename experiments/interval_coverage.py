"""How often does each 95% interval hold the truth, on bimodal outcomes and a few seeds?

    python -m experiments.interval_coverage [--trials 1000] [--out experiments/results/interval_coverage.csv]

A seed reasons with some probability (accuracy near 0.92), and memorises otherwise (near 0.17). Runs of one
seed are correlated, as real ones are. Every draw is seeded. The table printed has each interval's worst case.
"""

import argparse
import math
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import stats

from cwcc.analysis.intervals import (
    STATISTICS,
    Interval,
    Vector,
    improvement_interval,
    interval,
    share_interval,
    spearman_interval,
)

SEEDS = (3, 8, 12, 30)
SHARES = (0.1, 0.5, 0.67, 0.8, 0.9, 0.97)  # of seeds that reason
BASELINE_SHARE = 0.2
ARMS_POOLED = 5
POPULATION = 400_000
PERCENTILE_TRIALS = 300  # SciPy's bootstrap is a hundred times slower than the rest


class Sample(NamedTuple):
    """The simulated results of one study."""

    arm: Vector  # [seeds]
    baseline: Vector  # [seeds]
    diagnostic: Vector  # [seeds, arms]: noisy forecasts of `pooled`
    pooled: Vector  # [seeds, arms]: the first column is `arm`


def draw(random: np.random.Generator, seeds: int, share: float) -> Sample:
    """Return a study of `seeds` seeds, in which each arm reasons with probability `share`."""
    shape = (seeds, ARMS_POOLED + 1)
    luck = (random.normal(size=(seeds, 1)) + random.normal(size=shape)) / math.sqrt(2)
    reasons = luck < stats.norm.ppf([*[share] * ARMS_POOLED, BASELINE_SHARE])
    accuracy = np.where(reasons, random.beta(23, 2, shape), random.beta(5, 25, shape))
    pooled = accuracy[:, :-1]
    diagnostic = pooled + 0.2 * (random.normal(size=(seeds, 1)) + random.normal(size=pooled.shape))
    return Sample(accuracy[:, 0], accuracy[:, -1], diagnostic, pooled)


def truths(population: Sample) -> dict[str, float]:
    """Return the true value of each statistic, as a very large `population` gives it."""
    arm, baseline = population.arm, population.baseline
    rho = stats.spearmanr(population.diagnostic[:, 0], arm).statistic
    return {name: float(statistic(arm)) for name, statistic in STATISTICS.items()} | {
        "difference": float((arm - baseline).mean()),
        "share": float((arm > 0.5).mean()),
        "improvement": float(np.searchsorted(np.sort(baseline), arm).mean() / len(arm)),
        "spearman": rho,
    }


def _location(statistic: str, method: str) -> Callable[[Sample], Interval]:
    if statistic == "difference":
        return lambda s: interval(s.arm - s.baseline, bounds=(-1, 1), method=method)
    return lambda s: interval(s.arm, statistic, bounds=(0, 1), method=method)


def _share(method: str) -> Callable[[Sample], Interval]:
    return lambda s: share_interval(int((s.arm > 0.5).sum()), len(s.arm), method=method)


def _pooled_spearman(sample: Sample) -> Interval:
    seeds = np.repeat(np.arange(len(sample.arm)), ARMS_POOLED)
    return spearman_interval(sample.diagnostic.ravel(), sample.pooled.ravel(), seeds)


INTERVALS: dict[tuple[str, str], Callable[[Sample], Interval]] = {
    **{
        (statistic, method): _location(statistic, method)
        for statistic in (*STATISTICS, "difference")
        for method in ("bounded", "t", "percentile")
        if (statistic, method) != ("median", "t")
    },
    **{("share", method): _share(method) for method in ("wilson", "exact")},
    ("improvement", "bounded"): lambda s: improvement_interval(s.arm, s.baseline),
    ("spearman", "fisher"): lambda s: spearman_interval(s.diagnostic[:, 0], s.arm, np.arange(len(s.arm))),
    ("spearman", "jackknife"): _pooled_spearman,
}


def measure(trials: int) -> pd.DataFrame:
    """Return each interval's coverage and mean width in each case, over `trials` samples."""
    rows = []
    for case, share in enumerate(SHARES):
        truth = truths(draw(np.random.default_rng([0, case]), POPULATION, share))
        for seeds in SEEDS:
            random = np.random.default_rng([seeds, case])
            samples = [draw(random, seeds, share) for _ in range(trials)]
            for (statistic, method), compute in INTERVALS.items():
                used = samples[:PERCENTILE_TRIALS] if method == "percentile" else samples
                low, high = np.array([compute(sample)[1:3] for sample in used]).T
                covered = (low <= truth[statistic]) & (truth[statistic] <= high)
                rows.append((statistic, method, seeds, share, len(used), covered.mean(), (high - low).mean()))
    return pd.DataFrame(
        rows, columns=["statistic", "method", "seeds", "share", "trials", "coverage", "width"]
    )


def main() -> None:
    """Run the command line."""
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--trials", type=int, default=1000, help="samples for each case")
    parser.add_argument("--out", type=Path, help="where to write every case, as CSV")
    arguments = parser.parse_args()
    results = measure(arguments.trials)
    if arguments.out:
        results.round(3).to_csv(arguments.out, index=False)
    cases = results.groupby(["statistic", "method", "seeds"], sort=False)
    print(cases.agg(worst=("coverage", "min"), width=("width", "mean")).unstack().round(3).to_string())


if __name__ == "__main__":
    main()
