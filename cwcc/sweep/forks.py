"""The checkpoints that a run must leave for the runs that fork from it, and the rows that those need."""

from bisect import bisect_right
from collections import Counter, deque
from typing import NamedTuple

from cwcc.spec.trajectory import Segment, trunk_at
from cwcc.sweep.plan import Plan


class Fork(NamedTuple):
    """A checkpoint of `trunk` to keep at `step`, for runs that evaluate at each of these `intervals`."""

    step: int
    trunk: str
    intervals: list[int]


class Forks:
    """The forks of `plan` that lie on a run's segments `path`, later than the step `after`.

    `onset` adds one that no plan could foresee, as its step and the run's `eval_every`.
    """

    def __init__(
        self, plan: Plan, path: list[Segment], after: int, onset: tuple[int, int] | None = None
    ) -> None:
        forks: dict[int, list[int]] = {}
        for segment in path:
            planned = plan.forks.get(segment.trunk, [])
            bounds = max(after, segment.start), segment.end
            first, last = (bisect_right(planned, step, key=lambda fork: fork[0]) for step in bounds)
            forks.update(planned[first:last])
        if onset and onset[0]:
            forks[onset[0]] = [*forks.get(onset[0], []), onset[1]]
        self._ahead = deque(Fork(step, trunk_at(path, step), forks[step]) for step in sorted(forks))
        self._intervals = Counter(every for fork in self._ahead for every in fork.intervals)

    def wants_row(self, step: int) -> bool:
        """Return whether any run that has yet to fork evaluates at `step`."""
        return any(step % every == 0 for every in self._intervals)

    def next_stop(self, step: int, limit: int) -> int:
        """Return the first step after `step` with a fork or a wanted row, or `limit` if that is sooner."""
        rows = (step - step % every + every for every in self._intervals)
        return min([limit, *rows, self._ahead[0].step if self._ahead else limit])

    def take(self, step: int) -> Fork | None:
        """Return the fork at `step`, if there is one, and count it as dealt with."""
        if not self._ahead or self._ahead[0].step != step:
            return None
        self._intervals -= Counter(self._ahead[0].intervals)
        return self._ahead.popleft()
