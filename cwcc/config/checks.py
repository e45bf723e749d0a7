"""Refuse settings that would do nothing: a key that no run has, and values under which runs train alike."""

from collections import defaultdict
from typing import Any

from cwcc.config.arms import Preset
from cwcc.config.expansion import Run
from cwcc.config.grids import Grid
from cwcc.config.keys import CUSTOM, TIMED, part_of, stray_key
from cwcc.config.overrides import Settings
from cwcc.errors import InputError
from cwcc.spec import RunSpec
from cwcc.spec.trajectory import plainest, segments

_TRAINING = (*TIMED, "decay", "model", "init_seed", "batch_seed")  # the others also change what is measured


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


def _lack(key: str, spec: RunSpec) -> str:
    """Return what the run `spec` lacks for `key` to be read at all, or "" if it is read."""
    if key in ("optimizer.lr_steps", "optimizer.min_lr") and not spec.optimizer.lr_steps:
        return "a falling optimizer.lr_schedule"
    if key.endswith(("init_seed", ".gamma", "_scale")) and getattr(spec.model, "init", None):
        return "random initial weights" if part_of(key) in ("model", "init_seed") else ""
    if key == "batch_seed" and isinstance(spec.batch_size, str):
        return "random batches"
    if part_of(key) != "decay" or (key == "decay.targets" and spec.optimizer.weight_decay):
        return ""
    return "decay" if plainest(spec).schedule.kind == "none" else ""


def _changes_default(key: str, run: Run) -> bool:
    defaults = run.grid.defaults
    return key in run.grid.axes and run.point[key] != run.grid.resolver.value(defaults, key)


def _train_alike(first: list[RunSpec], *others: list[RunSpec]) -> bool:
    """Return whether each list of runs trains as the `first` does. Their first runs nearly always tell."""

    def forms(specs: list[RunSpec]) -> set[Any]:
        return {tuple(segments(plainest(spec))) for spec in specs}

    return all(forms(first[:1]) == forms(each[:1]) and forms(first) == forms(each) for each in others)


def _is_idle(key: str, runs: list[Run], typed: bool) -> bool:
    """Return whether `key` is swept, and every arm that sweeps it trains alike at each of its values."""
    arms: dict[str, dict[str, list[RunSpec]]] = defaultdict(lambda: defaultdict(list))
    for grid, point, spec in runs:
        if key in point or key in grid.choices:
            arms[grid.arm.where][str(grid.choices.get(key) or point[key])].append(spec)
    swept = [list(arm.values()) for arm in arms.values() if len(arm) > 1]
    if not typed:  # a preset's values may become one run, as shares of a short run do
        swept = [lists for lists in swept if lists[0][0] != lists[-1][0]]
    return bool(swept) and all(_train_alike(*lists) for lists in swept)


def check_effects(runs: list[Run], typed: Settings) -> None:
    """Refuse a key that changes the training of none of `runs`, so that arms may still share a baseline."""
    if _is_idle("seed", runs, False):
        raise InputError("seed changes no run, as nothing is left for it to draw: give one seed")
    runs = [run for run in runs if run.spec.seed == run.grid.axes.get("seed", [run.spec.seed])[0]]
    keys = {key for run in runs for key in (*run.grid.axes, *run.grid.choices) if part_of(key) in _TRAINING}
    for key in sorted(keys):
        if (
            all(_lack(key, run.spec) for run in runs)
            and key in typed
            and any(_changes_default(key, run) for run in runs)
        ):
            raise InputError(
                f"{key} reaches no run that has {_lack(key, runs[0].spec)}: add that, or leave it out"
            )
        if _is_idle(key, runs, key in typed):
            raise InputError(f"{key} changes no run: they train alike at each of its values, so give it one")
