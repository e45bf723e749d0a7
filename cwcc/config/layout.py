"""A command line and its presets, laid out as grids, with every key checked. No run is built yet."""

import argparse
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from omegaconf import DictConfig

from cwcc.config.arms import Preset, arms_under
from cwcc.config.catalog import Catalog
from cwcc.config.checks import check_preset, check_typed
from cwcc.config.grids import Grid, grids_of
from cwcc.config.hydra_settings import compose_hydra, move_outputs
from cwcc.config.overrides import Settings, key_of, read_overrides
from cwcc.config.presets import read_preset
from cwcc.errors import InputError


@dataclass(frozen=True)
class Layout:
    """All that a command asks for, before any run is built."""

    catalog: Catalog
    grids: dict[str | None, list[Grid]]  # by experiment, with the arms that the command line left out
    all_grids: list[Grid]  # those that are trained
    typed: Settings  # the command line's settings
    config: DictConfig  # what all runs share, with the `hydra` node


def read_layout(arguments: argparse.Namespace, fallbacks: Mapping[str, Any] | None = None) -> Layout:
    """Return the layout of a parsed command, or raise `InputError` for a key that is unknown or unused.

    `fallbacks` replace the built-in defaults of keys that have no dot.
    """
    search = [line for line in arguments.overrides if key_of(line) == "hydra.searchpath"]
    catalog = Catalog(arguments.config_dir, arguments.config_name, search[-1:])
    command = read_overrides(arguments.overrides, catalog)
    presets = [read_preset(str(name), catalog) for name in command.experiments] or [Preset()]
    typed = command.settings
    resolved: dict[str, Any] = {}

    def lay_out(preset: Preset, typed: Settings) -> list[Grid]:
        arms = arms_under(preset, typed, catalog)
        return [grid for arm in arms for grid in grids_of(arm, catalog, fallbacks or {}, resolved)]

    grids = {preset.name: lay_out(preset, typed) for preset in presets}
    if len(grids) < len({preset.path for preset in presets}):
        raise InputError("two presets have the same name: rename one of their files")
    for preset in presets:
        try:
            check_preset(preset, grids[preset.name])
        except InputError:  # a typed group may leave a preset's key with nothing to set, which is no fault
            check_preset(preset, grids[preset.name] + lay_out(preset, {}))
    selected = [grid for each in grids.values() for grid in each if grid.arm.selected]
    if not selected:
        raise InputError("no arm of the preset has all the chosen options; choose fewer groups")
    check_typed(typed, presets, selected)

    hydra = [line for preset in presets for line in preset.hydra]
    if "hydra/launcher" in map(key_of, command.hydra):
        hydra = [line for line in hydra if not line.startswith("++hydra.launcher.")]
    hydra += command.hydra
    config = compose_hydra(catalog, selected, command.lines, hydra)
    if arguments.multirun or sum(grid.size for grid in selected) > 1:
        config.hydra.mode = "MULTIRUN"
    move_outputs(selected, config, command)
    return Layout(catalog, grids, selected, typed, config)
