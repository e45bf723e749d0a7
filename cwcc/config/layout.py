"""A command line and its presets, laid out as grids, with every key checked. No run is built yet."""

import argparse
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hydra.types import RunMode
from omegaconf import DictConfig

from cwcc.config.arms import BUDGET, STRENGTH, Experiment, Grid, Settings, lay_out
from cwcc.config.auto import AUTO, AUTO_KEYS
from cwcc.config.catalog import Catalog
from cwcc.config.hydra_settings import compose_hydra, hydra_directory, stored_in
from cwcc.config.interpolation import referenced
from cwcc.config.keys import (
    CUSTOM,
    KINDS,
    LOGGER,
    PARTS,
    REQUIRED,
    custom_keys,
    is_custom,
    keys_of,
    owners,
    unknown_key,
)
from cwcc.config.overrides import CommandLine, read_overrides
from cwcc.config.presets import Preset, read_preset
from cwcc.errors import InputError


@dataclass(frozen=True)
class Layout:
    """All that a command asks for, before any run is built. `typed` holds the command line's settings."""

    catalog: Catalog
    grids: dict[str | None, list[Grid]]  # by experiment
    typed: Settings
    hydra: list[str]  # overrides of Hydra's own settings
    config: DictConfig  # what all runs share, with the `hydra` node
    notices: list[str]

    @property
    def all_grids(self) -> list[Grid]:
        """The grids of every experiment, in order."""
        return [grid for grids in self.grids.values() for grid in grids]


def open_catalog(arguments: argparse.Namespace) -> Catalog:
    """Return the config files that the flags in `arguments` make available."""
    search = [line for line in arguments.overrides if line.lstrip("+").startswith("hydra.searchpath=")]
    return Catalog(arguments.config_dir, arguments.config_name, search[-1:])


def _reaches_no_run(key: str, where: str = "") -> InputError:
    owner = ", ".join(owners().get(key, ["a `_target_` that is not chosen"]))
    return InputError(f"{where}{key} reaches no run: it belongs to {owner} only")


def _check_files(defaults: Mapping[str, Any], choices: Mapping[str, str], variables: set[str]) -> None:
    """Refuse a key that a user's config file states and no spec has."""
    custom = custom_keys(defaults)
    for key in defaults:
        part = key.partition(".")[0]
        if key in variables or key in custom or is_custom(part, defaults):
            continue
        if part not in PARTS and key in owners():
            continue
        kind = defaults.get(f"{part}.kind") if part in KINDS else None
        if part not in PARTS or key not in keys_of(part, kind):
            where = f"{part}/{choices[part]}.yaml: " if part in choices else "in the config files: "
            raise _reaches_no_run(key, where) if key in owners() else unknown_key(key, where)


def _check_preset(
    preset: Preset, grids: list[Grid], typed: Settings, known: set[str], custom: set[str]
) -> None:
    layers = [(f"{preset.path}: ", preset.shared, grids)]
    for name, arm in preset.arms.items():
        layers.append((f"{preset.path}: arm {name}: ", arm, [grid for grid in grids if grid.arm == name]))
    for where, settings, reached in layers:
        for key in settings:
            if key not in known:
                raise unknown_key(key, where, custom)
            # A typed group may leave a preset's field with nothing to set, and that is no fault.
            displaced = key not in owners() or key.partition(".")[0] in typed
            if reached and not displaced and not any(key in grid.defaults for grid in reached):
                raise _reaches_no_run(key, where)


def _check_typed(
    typed: Settings, presets: list[Preset], grids: list[Grid], known: set[str], custom: set[str]
) -> None:
    stated = {key for preset in presets for layer in (preset.shared, *preset.arms.values()) for key in layer}
    for key, axis in typed.items():
        if key not in known:
            raise unknown_key(key, custom=custom)
        if axis == ():
            swapped = key in (STRENGTH, BUDGET) and (typed.get(STRENGTH) or typed.get(BUDGET))
            if key not in stated and not swapped:
                raise InputError(
                    f"~{key}: a run needs {key}; ~ only withdraws what a preset says about a key"
                )
        elif not any(key in grid.typed for grid in grids):
            if any(key in grid.defaults for grid in grids):
                raise InputError(
                    f"{key} reaches no run: the arms that have it are left out or budget-matched"
                )
            raise _reaches_no_run(key)


def _check_auto(typed: Settings, presets: list[Preset]) -> None:
    """Refuse the keys of `seed=auto` without it. Typed seeds replace a preset's `auto` and its keys."""
    for preset in presets or [Preset(Path())]:
        stated = [preset.shared, *preset.arms.values()]
        in_preset = any(layer.get("seed") == (AUTO,) for layer in stated)
        in_force = typed["seed"] == (AUTO,) if "seed" in typed else in_preset
        for key in () if in_force else AUTO_KEYS:
            if typed.get(key):
                raise InputError(f"{key} goes with seed=auto: add seed=auto, or leave {key} out")
            if not in_preset and any(key in layer for layer in stated):
                raise InputError(f"{preset.path}: {key} goes with `seeds: auto`: add that, or remove {key}")


def _read_presets(command: CommandLine, catalog: Catalog) -> list[Preset]:
    presets = [read_preset(name, catalog) for name in dict.fromkeys(command.experiments)]
    by_name = {preset.path.stem: preset for preset in presets}
    for preset in presets:
        if by_name[preset.path.stem].path != preset.path:
            raise InputError(f"two presets are named {preset.path.stem}: rename {preset.path}")
    return list(by_name.values())


def read_layout(arguments: argparse.Namespace) -> Layout:
    """Return the layout of a parsed command, or raise `InputError` for a key that is unknown or unused."""
    catalog = open_catalog(arguments)
    command = read_overrides(arguments.overrides, catalog)
    presets = _read_presets(command, catalog)
    typed = command.settings
    layers = [typed, *(layer for preset in presets for layer in (preset.shared, *preset.arms.values()))]
    # A key of the user's own is allowed where a value refers to it: +onset=0,100 schedule.start=${onset}.
    listed = [axis for layer in layers for axis in layer.values() if isinstance(axis, tuple)]
    used = referenced([*listed, *catalog.defaults({}).values()])
    variables = {key for key in used if key not in owners() and key.partition(".")[0] not in PARTS}
    unset = {key: REQUIRED for key in variables if any(key in layer for layer in layers)}

    def defaults_for(choices: Mapping[str, str], task_replaced: bool) -> Mapping[str, Any]:
        defaults = catalog.defaults(choices, task_replaced)
        _check_files(defaults, {**catalog.chosen, **choices}, variables)
        return unset | defaults

    groups = {group: catalog.chosen.get(group) for group in catalog.groups}
    experiments = [preset.experiment for preset in presets] or [Experiment()]
    grids = {each.name: lay_out(each, typed, groups, defaults_for) for each in experiments}
    every = [grid for each in grids.values() for grid in each]
    # A preset may set the fields of a model or task of its own that the command line has replaced.
    groups_named = (*CUSTOM, LOGGER) if catalog.user_directories else (LOGGER,)
    named = [{g: str(option)} for layer in layers for g in groups_named for option in layer.get(g, ())]
    flats = [*(grid.defaults for grid in every), *map(catalog.defaults, named)]
    custom = {key for flat in flats for key in custom_keys(flat)}
    known = {*owners(), *catalog.groups, *variables, *custom}
    for preset in presets:
        _check_preset(preset, grids[preset.path.stem], typed, known, custom)
    _check_typed(typed, presets, every, known, custom)
    _check_auto(typed, presets)

    names = [name for preset in presets for name in (preset.path.stem, *preset.extends)]
    notices = catalog.replaced(names, (grid.choices for grid in every))
    hydra = [line for preset in presets for line in preset.hydra]
    if any(line.startswith("hydra/launcher=") for line in command.hydra):
        hydra = [line for line in hydra if not line.startswith("++hydra.launcher.")]
    hydra += command.hydra
    selected = [grid for grid in every if grid.selected]
    config = compose_hydra(catalog, selected, command, hydra)
    if arguments.multirun or sum(grid.size for grid in selected) > 1:
        config.hydra.mode = RunMode.MULTIRUN
    if directory := hydra_directory(config, command, hydra):
        grids = {name: [stored_in(grid, directory) for grid in each] for name, each in grids.items()}
    return Layout(catalog, grids, typed, hydra, config, notices)
