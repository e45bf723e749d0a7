"""An experiment's arms, and how the command line wins over them.

Settings are layered: the config files, the preset's shared settings, the arm, the command line. The result
is a list of grids, each a product of axes, whose size is known before a single run is built.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import product
from math import prod
from typing import Any

from cwcc.config.keys import CUSTOM, METRICS, is_users, keys_beside_target
from cwcc.config.ranges import Span
from cwcc.custom.parts import TARGET
from cwcc.errors import InputError

STRENGTH, BUDGET, WIDTH = "schedule.strength", "schedule.budget", "schedule.width"
MATCHED = "matched"
_RIVAL = {STRENGTH: BUDGET, BUDGET: STRENGTH}


Axis = tuple[Any, ...] | Span  # the values of one key; () withdraws what lower layers say about it


class TwoReadings(tuple[Any, ...]):
    """The values of a key as a built-in part reads them, and in `custom` as a custom part does.

    `task.tokens=1,2` is one regular expression to `task=files`, but two numbers to a task of the user's own.
    Which of them has the key is known only once the groups are chosen.
    """

    custom: Axis

    def __new__(cls, built_in: Iterable[Any], custom: Axis) -> "TwoReadings":
        readings = super().__new__(cls, built_in)
        readings.custom = custom
        return readings


Settings = Mapping[str, Axis]  # by dotted key, or by the name of a config group
Defaults = Mapping[str, Any]  # every dotted key that one choice of groups has, with its value


def size(axis: Axis) -> int:
    """Return the number of values of `axis`, without expanding a range."""
    return axis.size if isinstance(axis, Span) else len(axis)


def _states(settings: Settings, key: str) -> bool:
    return settings.get(key, ()) not in ((), (None,))


def layered(*layers: Settings) -> dict[str, Axis]:
    """Return the settings of `layers` merged, with later layers winning.

    A strength and a budget say the same thing in two ways, so stating either clears the other.
    """
    result: dict[str, Axis] = {}
    for layer in layers:
        if _states(layer, STRENGTH) and _states(layer, BUDGET):
            raise InputError(f"give {STRENGTH} or {BUDGET}, not both: each sets the other")
        for key, rival in _RIVAL.items():
            if _states(layer, key):
                result.pop(rival, None)
        result |= layer
    return {key: axis for key, axis in result.items() if axis != ()}


def inherited(arm: Settings, shared: Settings) -> Settings:
    """Return `arm` of a base preset, without the keys that the extending preset sets in `shared`."""
    if arm.get(BUDGET) == (MATCHED,):
        shared = _without_schedule(shared)
    replaced = {*shared, *(rival for key, rival in _RIVAL.items() if _states(shared, key))} - {"schedule"}
    return {key: axis for key, axis in arm.items() if key not in replaced}


def _without_schedule(settings: Settings) -> Settings:
    return {key: axis for key, axis in settings.items() if not key.startswith("schedule.")}


@dataclass(frozen=True)
class Experiment:
    """The settings of a preset: those that all its arms share, and those of each arm."""

    name: str | None = None  # None for a command line with no preset
    shared: Settings = field(default_factory=dict)
    arms: Mapping[str | None, Settings] = field(default_factory=lambda: {None: {}})


@dataclass(frozen=True)
class Grid:
    """The runs of one arm under one choice of config groups: every combination of the values in `axes`."""

    arm: str | None
    choices: Mapping[str, str]
    defaults: Defaults
    axes: Settings
    typed: frozenset[str]  # the command line's keys that reach this grid
    matched: bool  # a constant baseline, which runs once for each budget among the windows
    selected: bool  # False if the command line chose other arms: it still gives a baseline its budget

    @property
    def size(self) -> int:
        """The number of runs."""
        return prod(map(size, self.axes.values()))

    @property
    def fixed(self) -> dict[str, Any]:
        """The values that are not swept: the defaults, less a strength or budget that the axes clear."""
        cleared = {rival: None for key, rival in _RIVAL.items() if _states(self.axes, key)}
        return {**self.defaults, **cleared}

    def points(self) -> Iterator[dict[str, Any]]:
        """Yield each run's flat config, with the seed varying fastest."""
        keys = sorted(self.axes, key=lambda key: key == "seed")
        fixed = self.fixed
        for values in product(*(self.axes[key] for key in keys)):
            yield fixed | dict(zip(keys, values, strict=True))


def _arms_under(experiment: Experiment, schedules: Axis, default: str | None) -> dict[str | None, Settings]:
    """Return the arms, and a new one for each typed schedule that none has, so that no arm is misnamed."""
    arms = dict(experiment.arms)
    if not schedules or all(arm == _without_schedule(arm) and "schedule" not in arm for arm in arms.values()):
        return arms
    arms = {
        name: {"schedule": experiment.shared.get("schedule", (default,)), **arm} for name, arm in arms.items()
    }
    first, *others = arms.values()
    common = {key: axis for key, axis in first.items() if all(arm.get(key) == axis for arm in others)}
    for option in schedules:
        if not any(option in arm["schedule"] for arm in arms.values()):
            arms[f"{option}_typed" if option in arms else str(option)] = common | {"schedule": (option,)}
    return arms


def _with_targets(defaults: Defaults, settings: Settings) -> Defaults:
    """Add the keys of the user's metrics, and of each part that a `_target_` in `settings` replaces.

    Such a part has only the fields that are set beside its `_target_`, and those that stay cwcc's own.
    """
    for part in CUSTOM:
        if f"{part}.{TARGET}" in settings and f"{part}.{TARGET}" not in defaults:
            ours = {key: defaults.get(key, value) for key, value in keys_beside_target(part).items()}
            defaults = {key: value for key, value in defaults.items() if not key.startswith(f"{part}.")}
            defaults |= {key: None for key in settings if key.startswith(f"{part}.")} | ours
    return {key: None for key in settings if key.startswith(f"{METRICS}.")} | dict(defaults)


def _reading(key: str, axis: Axis, defaults: Defaults) -> Axis:
    return axis.custom if isinstance(axis, TwoReadings) and is_users(key, defaults) else axis


def _mentions(group: str, *layers: Settings) -> bool:
    return any(key.partition(".")[0] == group for layer in layers for key in layer)


def lay_out(
    experiment: Experiment,
    typed: Settings,
    groups: Mapping[str, str | None],
    defaults_for: Callable[[Mapping[str, str], bool], Defaults],
) -> list[Grid]:
    """Return the grids of `experiment` under the command line's settings, `typed`.

    `groups` gives each config group's default option. `defaults_for` returns the flat config for a choice of
    options, and is also told whether a `task._target_` replaces the chosen task.
    """
    arms = _arms_under(experiment, typed.get("schedule", ()), groups.get("schedule"))
    # Where arms are told apart by a group, typing one of their options picks among them.
    offered = {group: {option for arm in arms.values() for option in arm.get(group, ())} for group in groups}
    layers = typed, experiment.shared, *arms.values()
    no_decay = _mentions("intervention", *layers) and not _mentions("schedule", *layers)

    def grids_of(name: str | None, arm: Settings, *, may_match: bool = True) -> Iterator[Grid]:
        preset, mine, selected = layered(experiment.shared, arm), dict(typed), True
        for group in groups:
            if group in arm and typed.get(group):
                kept = tuple(x for x in typed[group] if x in arm[group] or x not in offered[group])
                mine[group], selected = kept or arm[group], selected and bool(kept)
        baseline = preset.get(BUDGET) == (MATCHED,)
        if baseline:
            preset = dict(_without_schedule(preset))
            mine = dict(_without_schedule(mine)) if may_match else mine
        settings = layered(preset, mine)
        if not _mentions("schedule", settings) and (no_decay or _mentions("intervention", settings)):
            settings["schedule"] = ("none",)  # an intervention is studied alone, unless decay is asked for
        chosen = [group for group in groups if group in settings]
        for options in product(*(settings[group] for group in chosen)):
            choices = {group: str(option) for group, option in zip(chosen, options, strict=True)}
            defaults = _with_targets(defaults_for(choices, f"task.{TARGET}" in settings), settings)
            axes = {key: _reading(key, axis, defaults) for key, axis in settings.items() if key in defaults}
            reached = frozenset(key for key in mine if key in defaults or key in groups)
            matched = baseline and may_match and BUDGET in defaults and WIDTH not in defaults
            yield Grid(name, choices, defaults, axes, reached, matched, selected)

    grids = [grid for name, arm in arms.items() for grid in grids_of(name, arm)]
    windows_run = any(grid.selected and WIDTH in grid.defaults for grid in grids)
    if not windows_run and (_states(typed, STRENGTH) or _states(typed, BUDGET)):
        # With every window left out, a typed strength can only be meant for the baseline itself.
        grids = [grid for name, arm in arms.items() for grid in grids_of(name, arm, may_match=False)]
    if not any(grid.matched and grid.selected for grid in grids):
        grids = [grid for grid in grids if grid.selected]
    return [grid if grid.selected else replace(grid, typed=frozenset()) for grid in grids]
