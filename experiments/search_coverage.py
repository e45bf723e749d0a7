"""How often `cwcc find-window` is right on synthetic outcomes with known edges. Nothing is trained.

python -m experiments.search_coverage [--searches 1000]
"""

import argparse
import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from statistics import NormalDist, median

import numpy as np

from cwcc.search.edges import Edge, Finding, Probe, Prober, find_edges
from cwcc.search.onsets import Onsets
from cwcc.search.rule import make_rule

ONSETS, LEVEL = Onsets(15_000, 100), 0.5
CORRELATIONS = (0.0, 0.7, 1.0)
_NORMAL = NormalDist()


@dataclass(frozen=True)
class World:
    """Synthetic outcomes whose true window is known."""

    chance: Callable[[int], float]  # of reasoning, by onset
    edges: tuple[float, float] | None  # the chance is above LEVEL between these
    without_decay: float = 0.0

    def prober(self, correlation: float, random: np.random.Generator) -> Prober:
        """Return a prober whose outcomes have this latent `correlation` within a seed (a Gaussian copula)."""
        luck: dict[int, float] = {}

        def reasons(probes: Sequence[Probe]) -> list[bool]:
            outcomes = []
            for (onset, seed), (shared, own) in zip(
                probes, random.normal(size=(len(probes), 2)), strict=True
            ):
                draw = math.sqrt(correlation) * luck.setdefault(seed, shared)
                draw += math.sqrt(1 - correlation) * own
                outcomes.append(
                    _NORMAL.cdf(draw) < (self.without_decay if onset is None else self.chance(onset))
                )
            return outcomes

        return reasons

    def bears_out(self, finding: Finding) -> bool:
        """Return whether all that `finding` states is true. An undecided search states nothing."""
        if finding.verdict == "reasons_without_decay":
            return self.without_decay > LEVEL
        if finding.verdict == "window":
            return self.edges is not None and (
                _holds(finding.opens, self.edges[0], beyond=self.edges[0] < 0)
                and _holds(finding.closes, self.edges[1], beyond=self.edges[1] > ONSETS.last)
            )
        return finding.verdict == "undecided" or self.edges is None


def _holds(edge: Edge | None, truth: float, *, beyond: bool) -> bool:
    if beyond:
        return edge is None or not edge.certain
    return edge is not None and edge.low <= truth <= edge.high


def steps(opens: float, closes: float, inside: float = 1.0, outside: float = 0.0) -> World:
    """Return a world whose chance of reasoning jumps from `outside` to `inside` between two edges."""
    return World(lambda onset: inside if opens < onset < closes else outside, (opens, closes))


def ramps(opens: float, closes: float, scale: float) -> World:
    """Return a world whose chance of reasoning passes each edge smoothly, over about `scale` steps."""
    return World(lambda onset: _NORMAL.cdf(min(onset - opens, closes - onset) / scale), (opens, closes))


WORLDS = {
    "sharp edges": steps(650, 10_950),
    "sharp edges, chances 0.05 and 0.95": steps(650, 10_950, 0.95, 0.05),
    "soft edges": ramps(2_050, 10_950, 400),
    "a chance of 0.5 outside the window": steps(5_250, 6_750, outside=LEVEL),
    "no edge in range, chance 0.95": steps(-math.inf, math.inf, 0.95),
    "no window, chance 0.02": World(lambda _: 0.02, None),
    "no window, chance 0.5": World(lambda _: LEVEL, None, without_decay=LEVEL),
    "chance 0.95, even without decay": World(lambda _: 0.95, (-math.inf, math.inf), without_decay=0.95),
}


def simulate(
    world: World, correlation: float, searches: int, seeds: int = 16, confidence: float = 0.95
) -> Iterator[Finding]:
    """Yield the findings of `searches` seeded searches in `world`."""
    random, rule = np.random.default_rng(0), make_rule(seeds, LEVEL, confidence, ONSETS.risky_tests)
    for _ in range(searches):
        yield find_edges(world.prober(correlation, random), ONSETS, range(seeds), rule)


def main() -> None:
    """Run the command line."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--searches", type=int, default=1000, help="for each world and correlation")
    searches = parser.parse_args().searches
    print("| outcomes | wrong, at worst | commonest verdict | median interval | mean probes |")
    print("|---|---|---|---|---|")
    for name, world in WORLDS.items():
        batches = [list(simulate(world, correlation, searches)) for correlation in CORRELATIONS]
        wrong = max(sum(not world.bears_out(finding) for finding in batch) for batch in batches) / searches
        findings = [finding for batch in batches for finding in batch]
        ((verdict, times),) = Counter(finding.verdict for finding in findings).most_common(1)
        edges = [edge for finding in findings for edge in (finding.opens, finding.closes) if edge]
        edged = world.edges is not None and math.isfinite(world.edges[0])
        width = f"{median(edge.high - edge.low for edge in edges):,.0f}" if edged else ""
        probes = sum(len(finding.sides) for finding in findings) / len(findings)
        print(f"| {name} | {wrong:.1%} | `{verdict}`, {times / len(findings):.0%} | {width} | {probes:.0f} |")


if __name__ == "__main__":
    main()
