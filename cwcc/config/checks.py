"""Refuse settings that would do nothing: a key that no run has, and values under which runs train alike."""

from collections import defaultdict
from collections.abc import Iterator

from cwcc.config.arms import Preset
from cwcc.config.expansion import Run
from cwcc.config.grids import Grid
from cwcc.config.keys import CUSTOM, TIMED, part_of, stray_key
from cwcc.config.overrides import Settings
from cwcc.errors import InputError
from cwcc.spec import RunSpec
from cwcc.spec.trajectory import segments

_TRAINING = (*TIMED, "decay", "model", "init_seed", "batch_seed")  # the others also change what is measured
_DEFAULTS = (None, 0, "coupled", "matrices")  # of the keys that act only beside another setting


def _require_reached(settings: Settings, grids: list[Grid], where: str = "") -> None:
    present = {key for grid in grids for key in (*grid.defaults, *grid.choices)}
    for key in settings.keys() - present:
        raise stray_key(key, where, present)


def check_preset(preset: Preset, grids: list[Grid]) -> None:
    """Refuse a key of `preset` that reaches none of the runs in `grids`."""
    _require_reached(preset.shared, grids, f"{preset.path}: ")
    for name, arm in preset.arms.items():
        own = [grid for grid in grids if grid.arm.name == name]
        _require_reached(arm, own, f"{preset.path}: arm {name}: ")


def check_typed(typed: Settings, presets: list[Preset], grids: list[Grid]) -> None:
    """Refuse a key of the command line that reaches none of the runs in `grids`, or that erases some."""
    stated = {key for preset in presets for layer in (preset.shared, *preset.arms.values()) for key in layer}
    for key, axis in typed.items():
        reached = [grid for grid in grids if key in grid.arm.typed]
        if not reached:
            raise InputError(
                f"{key} reaches no run: a budget-matched arm takes its schedule from the windows"
            )
        if axis != () or key not in stated:
            _require_reached({key: axis}, reached)
    for part in CUSTOM:
        key = f"{part}._target_"
        replaced = defaultdict(set)
        for grid in grids:
            if key in grid.axes and not grid.defaults[key]:
                replaced[grid.axes[key]].add(grid.choices.get(part))
        if any(len(options) > 1 or "none" in options for options in replaced.values()):
            raise InputError(
                f"{key} replaces the swept {part}: state it in a file {part}/mine.yaml, and sweep that"
            )


def _pairs(key: str, runs: list[Run]) -> Iterator[tuple[RunSpec, RunSpec]]:
    """Yield the pairs of distinct `runs` that differ in `key` alone."""
    firsts: dict[str, RunSpec] = {}
    for grid, point, spec in runs:
        if len(grid.axes.get(key, ())) > 1:
            others = [point[other] for other, axis in grid.axes.items() if other != key and len(axis) > 1]
            first = firsts.setdefault(repr([id(grid), others]), spec)
            if first != spec:
                yield first, spec


def _lack(key: str, spec: RunSpec) -> str:
    """Return what the run `spec` lacks for `key` to be read at all, or "" if it is read."""
    if key in ("optimizer.lr_steps", "optimizer.min_lr") and not spec.optimizer.lr_steps:
        return "a falling optimizer.lr_schedule"
    background = key == "decay.targets" and spec.optimizer.weight_decay
    return "decay" if part_of(key) == "decay" and spec.schedule.kind == "none" and not background else ""


def check_effects(runs: list[Run], typed: Settings) -> None:
    """Refuse a key that changes the training of none of `runs`, so that arms may still share a baseline."""
    runs = [run for run in runs if run.spec.seed == run.grid.axes.get("seed", [run.spec.seed])[0]]
    for key in sorted({key for run in runs for key in run.grid.axes if part_of(key) in _TRAINING}):
        changed = key in typed and any(run.point.get(key) not in _DEFAULTS for run in runs)
        if changed and all(_lack(key, run.spec) for run in runs):
            raise InputError(
                f"{key} reaches no run that has {_lack(key, runs[0].spec)}: add that, or leave it out"
            )
        alike = (segments(one) == segments(other) for one, other in _pairs(key, runs))
        if next(alike, False) and all(alike):
            raise InputError(f"{key} changes no run: they train alike at each of its values, so give it one")
