"""The checkpoints that a run must leave for the runs that fork from it, and the rows that those need."""

from bisect import bisect_right

from cwcc.spec.trajectory import Segment
from cwcc.sweep.plan import Plan


class Forks:
    """The forks of `plan` that lie on a run's segments `path`, later than the step `after`.

    `onset` adds one that no plan could foresee, as its step and the run's `eval_every`.
    """

    def __init__(self, plan: Plan, path: list[Segment], after: int, onset: tuple[int, int] = (0, 0)) -> None:
        self.at: dict[int, list[int]] = {}  # by step, each `eval_every` of the runs that fork there
        for trunk, start, end, _ in path:
            for step, intervals in plan.forks.get(trunk, []):
                if max(after, start) < step <= end:
                    self.at[step] = intervals
        step, every = onset
        if step:
            self.at[step] = [*self.at.get(step, []), every]
        self._steps = sorted(self.at)
        self._wanted_until = {every: step for step in self._steps for every in self.at[step]}

    def wants_row(self, step: int) -> bool:
        """Return whether any run that has yet to fork evaluates at `step`."""
        return any(step % every == 0 and step <= last for every, last in self._wanted_until.items())

    def next_stop(self, step: int, limit: int) -> int:
        """Return the first step after `step` with a fork or a wanted row, or `limit` if that is sooner."""
        rows = [step - step % every + every for every, last in self._wanted_until.items() if step < last]
        ahead = bisect_right(self._steps, step)
        return min([limit, *rows, *self._steps[ahead : ahead + 1]])
