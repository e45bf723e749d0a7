"""The onsets that a search may probe. They form a tree that is fixed before any outcome is seen."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise


@dataclass(frozen=True)
class Onsets:
    """The multiples of `resolution` below `last`, and `last`. A cell is the span between two neighbours."""

    last: int
    resolution: int

    def _cell(self, onset: int) -> int:
        return -(-onset // self.resolution)

    def _onset(self, cell: int) -> int:
        return min(cell * self.resolution, self.last)

    def _tenth(self, index: int) -> int:
        return self._onset(index * self._cell(self.last) // 10)

    @cached_property
    def survey(self) -> tuple[int, ...]:
        """Probed first. They crowd towards 0, where training changes fastest.

        >>> Onsets(15_000, 100).survey
        (0, 100, 400, 1500, 3000, 6000, 9000, 12000, 15000)
        """
        onsets, early = {self._tenth(index) for index in (0, 1, 2, 4, 6, 8, 10)}, self.resolution
        while 2 * early <= self._tenth(1):
            onsets.add(early)
            early *= 4
        return tuple(sorted(onsets))

    @cached_property
    def ladder(self) -> tuple[int, ...]:
        """The survey and every tenth of the range. All of these are probed before the search gives up."""
        return tuple(sorted({*self.survey, *map(self._tenth, range(11))}))

    def between(self, low: int, high: int) -> int | None:
        """Return the onset that splits two neighbouring probes, or None if they are one cell apart."""
        if rungs := [onset for onset in self.ladder if low < onset < high]:
            return rungs[len(rungs) // 2]
        middle = self._onset((self._cell(low) + self._cell(high)) // 2)
        return middle if low < middle else None

    @cached_property
    def _widest(self) -> int:
        return max(self._cell(high) - self._cell(low) for low, high in pairwise(self.ladder))

    @property
    def depth(self) -> int:
        """The most halvings that it takes to get from two neighbours on the ladder to one cell."""
        return (self._widest - 1).bit_length()

    @property
    def risky_tests(self) -> int:
        """How many tests can be the first to go wrong: no decay, the ladder, and the way to each edge."""
        return 1 + len(self.ladder) + 2 * self.depth

    @property
    def most_probes(self) -> int:
        """The most onsets that are probed. Each end of each edge's interval may need its own bisection."""
        return len(self.ladder) + 4 * self.depth

    @property
    def most_retraced(self) -> int:
        """Steps of the trunk that are trained again, from the probe before, to reach the later probes."""
        rungs = sum(high - low for low, high in pairwise(self.ladder) if high not in self.survey)
        return rungs + 4 * self.depth * (self._widest // 2) * self.resolution
