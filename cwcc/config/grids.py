"""The runs of an arm as grids: products of axes, whose size is known before a single run is built."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import product
from math import prod
from typing import Any

from cwcc.config.arms import BUDGET, MATCHED, Arm, cleared_by
from cwcc.config.catalog import Catalog
from cwcc.config.interpolation import Resolver, referenced
from cwcc.config.keys import (
    AUTO_KEYS,
    CUSTOM,
    PARTS,
    RECIPE,
    TESTS,
    TOP_KEYS,
    is_users,
    keys_of,
    part_of,
    stray_key,
)
from cwcc.config.overrides import Axis, Settings, Stated
from cwcc.custom.parts import TARGET
from cwcc.errors import choice

_FOR_INSTANTIATE = ("schedule.steps", "schedule.rate.")  # keys that only `make_schedule` reads


@dataclass(frozen=True)
class Grid:
    """The runs of one arm under one choice of config groups: every combination of the values in `axes`."""

    arm: Arm
    choices: dict[str, str]
    defaults: dict[str, Any]  # every dotted key that these runs have, with its value in the files
    axes: dict[str, Axis]
    resolver: Resolver

    @property
    def size(self) -> int:
        """The number of runs."""
        return prod(map(len, self.axes.values()))

    @property
    def matched(self) -> bool:
        """Whether it is a baseline that takes its budgets from the windows."""
        return self.axes.get(BUDGET) == MATCHED

    def points(self) -> Iterator[dict[str, Any]]:
        """Yield each run's flat config, resolved, with the seed varying fastest."""
        first = self.defaults | {key: axis[0] for key, axis in self.axes.items()}
        swept = sorted((key for key in self.axes if len(self.axes[key]) > 1), key=lambda key: key == "seed")
        fixed = {key: self.resolver.value(first, key) for key in first}
        varying = [key for key in first if self.resolver.follows(first, key, swept)]
        for values in product(*(self.axes[key] for key in swept)):
            point = first | dict(zip(swept, values, strict=True))
            yield fixed | {key: self.resolver.value(point, key) for key in varying}

    def stated(self, point: Mapping[str, Any]) -> dict[str, Any]:
        """Return the choices and values that the preset and the command line give the run `point`."""
        keys = [*self.axes, "steps", "recovery"] if point["recovery"] is not None else self.axes
        return self.choices | {key: point[key] for key in keys}


def _with_targets(stated: dict[str, Any], settings: Settings) -> dict[str, Any]:
    """Return what the files state, with each part replaced that a `_target_` in `settings` is set over.

    Such a part has only the fields that are set beside its `_target_`, and those that stay cwcc's own.
    """
    for part in CUSTOM:
        target = f"{part}.{TARGET}"
        if target in settings and target not in stated:
            stated = {k: v for k, v in stated.items() if not is_users(k, [target]) or k.startswith(RECIPE)}
            stated |= {key: None for key in settings if "." in key and is_users(key, [target])}
            if part == "task":  # its answers may have several tokens, which need the mask
                stated[RECIPE + "causal"] = True
    return stated


def _declared(stated: Mapping[str, Any]) -> dict[str, Any]:
    """Return every key of the kinds that `stated` chooses, with the specs' own defaults."""
    flat = dict(TOP_KEYS)
    for part, kinds in PARTS.items():
        kind = stated.get(f"{part}.kind")
        if part in CUSTOM and f"{part}.{TARGET}" in stated:
            flat |= keys_of(part, TARGET)
        else:
            flat |= keys_of(part, None if None in kinds else choice(f"{part}.kind", kind, kinds))
    return flat


def _defaults(catalog: Catalog, choices: Mapping[str, str], settings: Settings) -> dict[str, Any]:
    """Return every key that the runs have under `choices` and `settings`. Refuse a file's stray key."""
    stated = _with_targets(catalog.stated(choices), settings)
    stated = {key: value for key, value in stated.items() if not key.startswith(_FOR_INSTANTIATE)}
    if stated.get("schedule._target_") == "cwcc.config.specs.make_schedule":
        del stated["schedule._target_"]
    flat = _declared(stated)
    # A key of the user's own is allowed where a value refers to it: +onset=0,100 schedule.start=${onset}.
    variables = {key for key in referenced(str([stated, settings])) if part_of(key) not in PARTS}
    # The user names the metrics and the further test sets.
    named = ("metrics.", TESTS) if "task.tests" in flat else "metrics."
    for key in (*stated, *settings):
        if key.startswith(named) or key in variables:
            flat.setdefault(key, None)
    for key in stated:
        if not (key in flat or is_users(key, stated) or key.startswith((RECIPE, "logger."))):
            raise stray_key(key, "in the config files: ")
    return flat | stated | {key: None for key in cleared_by(settings) if key in flat}


def grids_of(
    arm: Arm, catalog: Catalog, fallbacks: Mapping[str, Any], resolved: dict[str, Any]
) -> Iterator[Grid]:
    """Yield a grid for each choice of groups in `arm`. `fallbacks` replace built-in defaults.

    `resolved` is the command's cache of interpolations.
    """
    groups = [group for group in catalog.groups if group in arm.settings]
    for options in product(*(arm.settings[group] for group in groups)):
        choices = dict(zip(groups, options, strict=True))
        defaults = _defaults(catalog, choices, arm.settings)
        defaults |= {key: value for key, value in fallbacks.items() if defaults[key] == TOP_KEYS[key]}
        if "auto" not in arm.settings.get("seed", [defaults["seed"]]):
            for key in AUTO_KEYS:
                del defaults[key]
        axes = {
            key: value.axis(is_users(key, defaults)) if isinstance(value, Stated) else value
            for key, value in arm.settings.items()
            if key in defaults
        }
        yield Grid(arm, choices, defaults, axes, Resolver(defaults, choices, resolved))
