"""The checkpoints that a run must leave for the runs that fork from it, and the rows that those need."""

from bisect import bisect_right
from collections import Counter, deque

from cwcc.spec.trajectory import Segment
from cwcc.sweep.plan import Plan


class Forks:
    """The forks of `plan` that lie on a run's segments `path`, later than the step `after`.

    `onset` adds one that no plan could foresee, as its step and the run's `eval_every`.
    """

    def __init__(self, plan: Plan, path: list[Segment], after: int, onset: tuple[int, int] = (0, 0)) -> None:
        forks: dict[int, list[int]] = {}  # by step, each `eval_every` of the runs that fork there
        for trunk, start, end, _ in path:
            planned = plan.forks.get(trunk, [])
            first, last = (
                bisect_right(planned, step, key=lambda fork: fork[0]) for step in (max(after, start), end)
            )
            forks.update(planned[first:last])
        step, every = onset
        if step:
            forks[step] = [*forks.get(step, []), every]
        self._ahead = deque(sorted(forks.items()))
        self._intervals = Counter(every for intervals in forks.values() for every in intervals)

    def wants_row(self, step: int) -> bool:
        """Return whether any run that has yet to fork evaluates at `step`."""
        return any(step % every == 0 for every in self._intervals)

    def next_stop(self, step: int, limit: int) -> int:
        """Return the first step after `step` with a fork or a wanted row, or `limit` if that is sooner."""
        rows = (step - step % every + every for every in self._intervals)
        return min([limit, *rows, self._ahead[0][0] if self._ahead else limit])

    def take(self, step: int) -> list[int]:
        """Return each `eval_every` of the runs that fork at `step`, and count that fork as dealt with."""
        if not self._ahead or self._ahead[0][0] != step:
            return []
        _, intervals = self._ahead.popleft()
        self._intervals -= Counter(intervals)
        return intervals
