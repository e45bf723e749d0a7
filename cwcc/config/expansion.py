"""Turn grids into runs: windows are checked against the run's length, and baselines are matched to them."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

from cwcc.config.arms import BUDGET
from cwcc.config.grids import Grid
from cwcc.config.specs import SpecBuilder, in_steps, nominal_budget, scalar
from cwcc.errors import InputError
from cwcc.spec import RunSpec
from cwcc.spec.schedules import Piecewise


class Run(NamedTuple):
    """One run, and where it came from."""

    grid: Grid
    point: dict[str, Any]  # its flat config, resolved
    spec: RunSpec


def _build(builder: SpecBuilder, grid: Grid, point: dict[str, Any], length: int | None = None) -> Run:
    try:
        return Run(grid, point, builder.build(point, length))
    except InputError as error:
        raise InputError(f"{grid.arm.where}{error}") from None


def _onset(part: Any) -> int:
    """Return the first step at which a schedule or an intervention acts, or 0 if only training can tell."""
    if isinstance(part, Piecewise):
        return next((piece.start for piece in part.pieces() if piece.strength or piece.slope), 0)
    return getattr(part, "start", 0)


def _opens(run: Run, builder: SpecBuilder) -> bool:
    """Return whether the windows of `run` open before it ends. Only a preset's own may fail to."""
    arm, steps = run.grid.arm, run.spec.steps
    for name in ("schedule", "intervention"):
        part = getattr(run.spec, name)
        key = f"{name}.start" if hasattr(part, "start") else "schedule.points"
        if _onset(part) >= steps:
            if key in arm.typed or not arm.name:
                raise InputError(f"{key}: step {_onset(part)} is after the last of steps={steps}; try 25%")
            builder.warn(f"{arm.where}dropped the onsets after the last of steps={steps}")
            return False
        if hasattr(part, "start") and part.start + part.width > steps:
            builder.warn(
                f"{arm.where}the {name}'s window is cut short at steps={steps}, so its dose is smaller"
            )
    return True


def _context(spec: RunSpec) -> tuple[Any, ...]:
    """Return what a baseline has in common with the windows that it is compared with."""
    return spec.steps, spec.seed, spec.batch_size, spec.task, spec.model, spec.optimizer


def _matched(runs: list[Run], builder: SpecBuilder) -> Iterator[Run]:
    """Yield `runs`, with each matched baseline once for each budget among the windows nearest to it."""

    def nearness(spec: RunSpec) -> list[Any]:
        return [(_context(spec), spec.decay, spec.intervention), spec.steps, None]

    budgets: dict[Any, dict[float, None]] = defaultdict(dict)
    for grid, point, spec in runs:
        if "schedule.width" in point and not grid.matched:
            budget = nominal_budget(spec)
            for key in nearness(spec):
                budgets[key][budget] = None
    for run in runs:
        if not run.grid.matched:
            yield run
        elif not budgets:
            raise InputError(f"{run.grid.arm.where}schedule.budget: matched needs a window that opens")
        else:
            for budget in next(filter(None, map(budgets.get, nearness(run.spec)))):
                yield _build(builder, run.grid, run.point | {BUDGET: budget})


def _windows(spec: RunSpec) -> tuple[Any, ...]:
    """Return the schedule and the intervention of `spec`, each as None unless it has a fixed window."""
    return tuple(part if hasattr(part, "start") else None for part in (spec.schedule, spec.intervention))


def _recovered(runs: list[Run], builder: SpecBuilder) -> Iterator[Run]:
    """Yield each run up to `recovery` steps after its window, and each baseline at each such length."""
    lengths: dict[Any, dict[int, None]] = defaultdict(dict)
    for _, point, spec in runs:
        decay, other = _windows(spec)
        if (decay or other) and point["recovery"] is not None:
            end = max(each.start + each.width for each in (decay, other) if each)
            end += in_steps("recovery", scalar(point["recovery"]), spec.steps)
            if end > (spec.optimizer.lr_steps or end):
                raise InputError(f"recovery: the rate is 0 before step {end}; raise optimizer.lr_steps")
            for kept in ((decay, other), (decay, None), (None, other), (None, None)):
                lengths[_context(spec), point["recovery"], kept][end] = None
    if not lengths:
        raise InputError("recovery reaches no run: it goes with schedule=window or an intervention")
    for grid, point, spec in runs:
        for end in lengths.get((_context(spec), point["recovery"], _windows(spec)), [spec.steps]):
            yield _build(builder, grid, point, end)


def expand(grids: list[Grid], builder: SpecBuilder) -> list[Run]:
    """Return the runs of one experiment's `grids`, in the order of its arms."""
    matches = any(grid.matched and grid.arm.selected for grid in grids)
    runs = []
    for grid in grids:
        for point in grid.points() if matches or grid.arm.selected else ():
            run = _build(builder, grid, point | {BUDGET: 0} if grid.matched else point)
            if point["recovery"] is not None or not grid.arm.selected or _opens(run, builder):
                runs.append(run)
    if matches:
        runs = [run for run in _matched(runs, builder) if run.grid.arm.selected]
    if any(run.point["recovery"] is not None for run in runs):
        runs = list(_recovered(runs, builder))
    return runs
