"""Turn grids into runs. Windows are checked against the run's length, and repeated runs are dropped."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any

from cwcc.config.arms import BUDGET, Grid
from cwcc.config.interpolation import Resolver
from cwcc.config.keys import LOGGER, takes_steps
from cwcc.config.specs import SpecBuilder, nominal_budget, read_value
from cwcc.errors import InputError
from cwcc.spec import RunSpec
from cwcc.spec.schedules import Schedule
from cwcc.sweep.sweep import Member

_SWEEP_KEYS = ("output_dir", "name", "tags")  # with the logger's keys, these have one value for a sweep
_WINDOWED = {"schedule": "decay", "intervention": "the intervention"}  # with their names in messages


def _listed(values: Collection[int]) -> str:
    ordered = sorted(values)
    if len(ordered) > 4:
        return f"{ordered[0]} to {ordered[-1]}"
    return ", ".join(map(str, ordered))


def _onset(part: Any) -> int:
    """Return the first step at which a schedule or an intervention acts, or 0 if only training can tell."""
    if hasattr(part, "start"):
        return part.start
    pieces = part.pieces() if isinstance(part, Schedule) and not part.reacts else ()
    return next((piece.start for piece in pieces if piece.strength or piece.slope), 0)


def _onset_keys(name: str, grid: Grid) -> set[str]:
    """Return the keys that decide when the part `name` starts to act."""
    if f"{name}.start" in grid.defaults:
        return {f"{name}.start"}
    return {key for key in grid.defaults if key.startswith(f"{name}.") and takes_steps(key)}


def _context(spec: RunSpec) -> tuple[Any, ...]:
    """Return what a baseline has in common with the windows that it is matched to."""
    parts = spec.task, spec.model, spec.optimizer, spec.decay, spec.intervention
    return spec.steps, spec.seed, spec.batch_size, *parts


def agree(shared: dict[str, Any], key: str, value: Any) -> None:
    """Note in `shared` the `value` of a key, or raise `InputError` if it has another one there already."""
    if (first := shared.setdefault(key, value)) != value and read_value(key, first) != read_value(key, value):
        raise InputError(
            f"{key.removesuffix('.kind')} must be the same for every run, not {first} and {value}"
        )


class Expansion:
    """Builds the runs of one experiment, and collects the warnings about them."""

    def __init__(self, experiment: str | None, builder: SpecBuilder, resolver: Resolver) -> None:
        self._experiment, self._builder, self._resolver = experiment, builder, resolver
        self.shared: dict[str, Any] = {}  # the values of the keys that describe the sweep as a whole
        # Onsets by arm and run length, so that one warning covers a whole scan.
        self._late: dict[tuple[str | None, int], set[int]] = defaultdict(set)
        self._cut: dict[tuple[str | None, int], set[int]] = defaultdict(set)
        self._idle: dict[tuple[str | None, int], set[int]] = defaultdict(set)
        self._repeats: dict[tuple[str | None, str | None], None] = {}

    def members(self, grids: Sequence[Grid]) -> tuple[Member, ...]:
        """Return the distinct runs of `grids`, in the order of the arms."""
        specs = {index: self._plain(grid) for index, grid in enumerate(grids) if not grid.matched}
        if any(grid.matched for grid in grids):
            runs = [spec for each in specs.values() for spec in each]
            specs |= {index: self._matched(grid, runs) for index, grid in enumerate(grids) if grid.matched}
        members: dict[str, Member] = {}
        for index, grid in enumerate(grids):
            for spec in specs[index] if grid.selected else ():
                first = members.setdefault(spec.run_id, Member(grid.arm, spec))
                if first.arm != grid.arm:
                    self._repeats[grid.arm, first.arm] = None
        return tuple(members.values())

    def _build(self, grid: Grid, point: dict[str, Any]) -> RunSpec:
        try:
            flat = self._resolver.resolve(point, {"experiment": str(self._experiment), **grid.choices})
            for key in flat:
                if key in _SWEEP_KEYS or key.startswith(LOGGER):
                    agree(self.shared, key, flat[key])
            return self._builder.build(flat)
        except InputError as error:
            if self._experiment is None or any(key in str(error) for key in grid.typed):
                raise
            raise InputError(f"{self._name(grid.arm)}{error}") from None

    def _plain(self, grid: Grid) -> list[RunSpec]:
        specs = []
        for point in grid.points():
            spec = self._build(grid, point)
            if not grid.selected or all(self._keeps(grid, spec, name) for name in _WINDOWED):
                specs.append(spec)
        return specs

    def _keeps(self, grid: Grid, spec: RunSpec, name: str) -> bool:
        """Return whether to train `spec`, given when its part `name` acts. Note what to warn about."""
        part = getattr(spec, name)
        onset = _onset(part)
        if onset >= spec.steps:
            for key in grid.typed & _onset_keys(name, grid):
                when = f"at step {onset}, after the last of steps={spec.steps}"
                raise InputError(f"{key}: {_WINDOWED[name]} would start {when}")
            # A lone run with the default window, as in `steps=200`, is no arm to drop: it goes ahead.
            stated = name != "schedule" or not grid.axes.keys().isdisjoint(_onset_keys(name, grid))
            dropped = stated or grid.arm != self._experiment
            (self._late if dropped else self._idle)[grid.arm, spec.steps].add(onset)
            return not dropped
        if hasattr(part, "start") and onset + getattr(part, "width", 0) > spec.steps:
            self._cut[grid.arm, spec.steps].add(onset)
        return True

    def _matched(self, grid: Grid, runs: Iterable[RunSpec]) -> list[RunSpec]:
        # Nearest first: the windows that differ only in schedule, those as long, then any.
        budgets: dict[Any, dict[float, None]] = defaultdict(dict)
        for run in runs:
            if hasattr(run.schedule, "width") and hasattr(run.schedule, "strength"):
                budget = nominal_budget(run.schedule.strength, run.schedule.width)
                for key in (_context(run), run.steps, None):
                    budgets[key][budget] = None
        if not budgets and not self._late:
            raise InputError(f"{self._name(grid.arm)}schedule.budget: matched needs an arm with a window")
        specs = []
        for point in grid.points():
            spec = self._build(grid, point)
            for budget in budgets.get(_context(spec)) or budgets.get(spec.steps) or budgets[None]:
                specs.append(self._build(grid, point | {BUDGET: budget}))
        return specs

    def _name(self, arm: str | None) -> str:
        if self._experiment is None:
            return ""
        return f"{self._experiment}: " if arm == self._experiment else f"{self._experiment}, arm {arm}: "

    def warnings(self) -> Iterator[str]:
        """Yield a line for each arm that `members` found dropped, cut short or repeated."""
        for (arm, steps), onsets in self._late.items():
            yield f"{self._name(arm)}dropped onset {_listed(onsets)}, after the last of steps={steps}"
        for (arm, steps), onsets in self._idle.items():
            yield (
                f"{self._name(arm)}decay would start at step {_listed(onsets)}, after the last of "
                f"steps={steps}, so there is none; try schedule=none, or schedule=window schedule.start=25%"
            )
        for (arm, steps), onsets in self._cut.items():
            yield f"{self._name(arm)}the window from step {_listed(onsets)} is cut short at steps={steps}"
        for arm, first in self._repeats:
            yield f"{self._name(arm)}repeats runs of arm {first}, which are trained and listed there only"
