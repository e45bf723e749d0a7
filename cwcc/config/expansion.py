"""Turn grids into runs. Windows are checked against the run's length, and repeated runs are dropped."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from cwcc.config.arms import BUDGET
from cwcc.config.grids import Grid
from cwcc.config.keys import COMMAND_KEYS
from cwcc.config.specs import SpecBuilder, in_steps, nominal_budget, read_value, scalar
from cwcc.errors import InputError
from cwcc.spec import RunSpec
from cwcc.spec.schedules import Piecewise
from cwcc.sweep.sweep import Member

_WINDOWED = ("schedule", "intervention")


class _Run(NamedTuple):
    grid: Grid
    point: dict[str, Any]  # its flat config, resolved
    spec: RunSpec


def _onset(part: Any) -> int:
    """Return the first step at which a schedule or an intervention acts, or 0 if only training can tell."""
    if isinstance(part, Piecewise):
        return next((piece.start for piece in part.pieces() if piece.strength or piece.slope), 0)
    return getattr(part, "start", 0)


def _windows(spec: RunSpec) -> list[Any]:
    """Return the schedule and the intervention of `spec`, each as None unless it has a fixed window."""
    return [part if hasattr(part, "start") else None for part in (spec.schedule, spec.intervention)]


def _context(spec: RunSpec) -> tuple[Any, ...]:
    """Return what a baseline has in common with the windows that it is compared with."""
    return spec.steps, spec.seed, spec.batch_size, spec.task, spec.model, spec.optimizer


def agree(shared: dict[str, Any], key: str, value: Any) -> None:
    """Note in `shared` the `value` of a key, or raise `InputError` if it has another one there already."""
    first = shared.setdefault(key, value)
    if first != value and read_value(key, first) != read_value(key, value):
        raise InputError(
            f"{key.removesuffix('.kind')} must be the same for every run, not {first} and {value}"
        )


class Expansion:
    """Builds the runs of one experiment, and collects the warnings about them."""

    def __init__(self, experiment: str | None, builder: SpecBuilder) -> None:
        self._experiment, self._builder = experiment, builder
        self.shared: dict[str, Any] = {}  # the values of the keys that describe the sweep as a whole
        # Onsets by the text around them, so that one warning covers a whole scan.
        self._onsets: dict[tuple[str, str], set[int]] = defaultdict(set)
        self._repeats: dict[str, None] = {}

    def members(self, grids: Sequence[Grid]) -> tuple[Member, ...]:
        """Return the distinct runs of `grids`, in the order of the arms."""
        if not any(grid.matched and grid.arm.selected for grid in grids):
            grids = [grid for grid in grids if grid.arm.selected]
        runs = [self._build(grid, point) for grid in grids for point in self._points(grid)]
        runs = [run for run in runs if not run.grid.arm.selected or self._opens(run)]
        if any(grid.matched for grid in grids):
            runs = list(self._matched(runs))
        runs = [run for run in runs if run.grid.arm.selected]
        if any(run.point["recovery"] is not None for run in runs):
            runs = list(self._recovered(runs))
        members: dict[str, Member] = {}
        for grid, point, spec in runs:
            arm = grid.arm.name
            first = members.setdefault(spec.run_id, Member(arm, spec, grid.stated(point)))
            if first.arm != arm:
                self._repeats[
                    f"{self._name(grid)}repeats runs of arm {first.arm}, and is listed there only"
                ] = None
        return tuple(members.values())

    def _points(self, grid: Grid) -> Iterator[dict[str, Any]]:
        labels = [key for key in grid.defaults if key in COMMAND_KEYS or key.startswith("logger.")]
        for point in grid.points():
            for key in labels if grid.arm.selected else ():
                agree(self.shared, key, point[key])
            yield point | {BUDGET: 0} if grid.matched else point

    def _build(self, grid: Grid, point: dict[str, Any], length: int | None = None) -> _Run:
        try:
            return _Run(grid, point, self._builder.build(point, length))
        except InputError as error:
            if any(key in str(error) for key in grid.arm.typed):
                raise
            raise InputError(f"{self._name(grid)}{error}") from None

    def _opens(self, run: _Run) -> bool:
        """Return whether the windows of `run` open before it ends. Note what to warn about."""
        grid, point, spec = run
        for name in _WINDOWED if point["recovery"] is None else ():
            part = getattr(spec, name)
            onset, late = _onset(part), f", after the last of steps={spec.steps}"
            if onset >= spec.steps:
                key = f"{name}.start" if hasattr(part, "start") else "schedule.points"
                if key in grid.arm.typed or self._experiment is None:
                    raise InputError(
                        f"{key}: the {name} would start at step {onset}{late}; try a share such as 25%"
                    )
                self._onsets[f"{self._name(grid)}dropped onset ", late].add(onset)
                return False
            if hasattr(part, "start") and onset + part.width > spec.steps:
                cut = f" is cut short at steps={spec.steps}"
                self._onsets[f"{self._name(grid)}the window from step ", cut].add(onset)
        return True

    def _matched(self, runs: list[_Run]) -> Iterator[_Run]:
        """Yield `runs`, with each matched baseline once for each budget among the windows nearest to it."""

        def nearness(spec: RunSpec) -> list[Any]:
            return [(_context(spec), spec.decay, spec.intervention), spec.steps, None]

        budgets: dict[Any, dict[float, None]] = defaultdict(dict)
        for grid, _, spec in runs:
            if "schedule.width" in grid.defaults and BUDGET in grid.defaults and not grid.matched:
                for key in nearness(spec):
                    budgets[key][nominal_budget(spec)] = None
        if not budgets and not self._onsets:
            raise InputError(f"{self._experiment}: schedule.budget: matched needs an arm with a window")
        for run in runs:
            if run.grid.matched:
                for budget in next(filter(None, map(budgets.get, nearness(run.spec))), ()):
                    yield self._build(run.grid, run.point | {BUDGET: budget})
            else:
                yield run

    def _recovered(self, runs: list[_Run]) -> Iterator[_Run]:
        """Yield each run up to `recovery` steps after its window, and each baseline at each such length."""
        lengths: dict[Any, dict[int, None]] = defaultdict(dict)
        for _, point, spec in runs:
            decay, other = _windows(spec)
            if (decay or other) and point["recovery"] is not None:
                end = max(each.start + each.width for each in (decay, other) if each)
                end += in_steps("recovery", scalar(point["recovery"]), spec.steps)
                if end > (spec.optimizer.lr_steps or end):
                    raise InputError(
                        f"recovery: the rate is 0 before step {end}; set optimizer.lr_steps={end} or more"
                    )
                for kept in ((decay, other), (decay, None), (None, other), (None, None)):
                    lengths[_context(spec), point["recovery"], kept][end] = None
        if not lengths:
            raise InputError("recovery reaches no run: it goes with schedule=window or an intervention")
        for grid, point, spec in runs:
            for end in lengths.get((_context(spec), point["recovery"], tuple(_windows(spec))), [spec.steps]):
                yield self._build(grid, point, end)

    def _name(self, grid: Grid) -> str:
        if self._experiment is None:
            return ""
        arm = grid.arm.name
        return f"{arm}: " if arm == self._experiment else f"{self._experiment}, arm {arm}: "

    def warnings(self) -> Iterator[str]:
        """Yield a line for each arm that `members` found dropped, cut short or repeated."""
        for (before, after), onsets in self._onsets.items():
            yield before + " to ".join(map(str, sorted({min(onsets), max(onsets)}))) + after
        yield from self._repeats
