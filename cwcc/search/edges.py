"""Where the window opens and closes: a pure function of a callback that says which probes reason.

The window is the set of onsets whose chance of reasoning is above a level, taken to be one interval.

Why the intervals hold, although probes are chosen adaptively and share their seeds:

- An onset is tested once, on every seed. Seeds are independent, so its count is binomial, and that count
  is the same whenever and whyever the onset is probed. Nothing is pooled across onsets.
- Below the ladder, an onset is shown to be inside (or outside) only if one of the two probes that it splits
  is already. So the first wrong verdict is on the ladder, or splits a span that holds a true edge.
- The spans form a fixed tree, so those onsets are a fixed set, at most `Onsets.risky_tests` of them.
  A union bound over that set needs no independence between onsets.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal, NamedTuple

from cwcc.search.onsets import Onsets
from cwcc.search.rule import Rule, Side


class Probe(NamedTuple):
    """One run of the search: a window at `onset`, on `seed`."""

    onset: int | None  # None: no decay
    seed: int


Prober = Callable[[Sequence[Probe]], Sequence[bool]]  # whether each reasons
Verdict = Literal["window", "no_window", "undecided", "reasons_without_decay", "unfitted"]


class Edge(NamedTuple):
    """Two onsets between which the window opens or closes."""

    low: int
    high: int
    certain: bool  # False if no onset beyond it was shown to be outside: the window may reach the range's end


@dataclass(frozen=True)
class Finding:
    """The verdict of a search, its counts at each onset, the window's edges and the advised onset."""

    verdict: Verdict
    reasoned: dict[int | None, int]  # seeds, by onset
    sides: dict[int, Side]  # in order of onset
    opens: Edge | None = None  # None: there is no window, or it reaches that end of the range
    closes: Edge | None = None
    advice: int | None = None

    @property
    def holes(self) -> list[int]:
        """Onsets that are outside, between two that are inside. They contradict a single window."""
        inside = _on("inside", self.sides)
        return [onset for onset in _on("outside", self.sides) if inside and inside[0] < onset < inside[-1]]


def count_reasoning(
    prober: Prober, onsets: Iterable[int | None], seeds: Sequence[int]
) -> dict[int | None, int]:
    """Return how many of `seeds` reason at each onset. `prober` is called once, so they train together."""
    probes = [Probe(onset, seed) for onset in onsets for seed in seeds]
    counts = dict.fromkeys((probe.onset for probe in probes), 0)
    for probe, reasons in zip(probes, prober(probes) if probes else (), strict=True):
        counts[probe.onset] += bool(reasons)
    return counts


def _on(side: Side, sides: dict[int, Side]) -> list[int]:
    return sorted(onset for onset in sides if sides[onset] == side)


def _edges(sides: dict[int, Side]) -> tuple[Edge | None, Edge | None]:
    inside, outside, last = _on("inside", sides), _on("outside", sides), max(sides)
    before = [onset for onset in outside if onset < inside[0]]
    after = [onset for onset in outside if onset > inside[-1]]
    return (
        Edge(max(before, default=0), inside[0], bool(before)) if inside[0] > 0 else None,
        Edge(inside[-1], min(after, default=last), bool(after)) if inside[-1] < last else None,
    )


def _splits(sides: dict[int, Side], onsets: Onsets) -> dict[int, set[Side]]:
    """Onsets that could move an end of an interval inwards, each with the sides of the probes around it."""
    splits = {}
    for edge in filter(None, _edges(sides)):
        for low, high in pairwise(onset for onset in sorted(sides) if edge.low <= onset <= edge.high):
            around = {sides[low], sides[high]}
            if around != {"undecided"} and (middle := onsets.between(low, high)) is not None:
                splits[middle] = around
    return splits


def find_edges(prober: Prober, onsets: Onsets, seeds: Sequence[int], rule: Rule) -> Finding:
    """Search `onsets` for the window's edges, asking `prober` which runs reason, and testing by `rule`."""
    reasoned = count_reasoning(prober, [None, *onsets.survey], seeds)
    sides = {onset: rule.side(reasoned[onset]) for onset in onsets.survey}
    if rule.side(reasoned[None]) == "inside":
        return Finding("reasons_without_decay", reasoned, sides)

    if "inside" not in sides.values():
        reasoned |= count_reasoning(prober, [onset for onset in onsets.ladder if onset not in sides], seeds)
        sides = {onset: rule.side(reasoned[onset]) for onset in onsets.ladder}
    if "inside" not in sides.values():
        return Finding("undecided" if "undecided" in sides.values() else "no_window", reasoned, sides)

    while splits := _splits(sides, onsets):
        reasoned |= count_reasoning(prober, splits, seeds)
        for onset, around in splits.items():
            side = rule.side(reasoned[onset])
            sides[onset] = side if side in around or onset in onsets.ladder else "undecided"

    inside = _on("inside", sides)
    advice = min(inside, key=lambda onset: (-reasoned[onset], abs(2 * onset - inside[0] - inside[-1])))
    return Finding("window", reasoned, dict(sorted(sides.items())), *_edges(sides), advice)
