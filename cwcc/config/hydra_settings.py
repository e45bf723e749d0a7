"""Hydra's own settings, under `hydra.`. Each is honoured or refused, and sees the command's config."""

import copy
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, cast

from hydra.core.hydra_config import HydraConfig
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf

from cwcc.config.arms import Grid, size
from cwcc.config.catalog import Catalog, one_line_errors
from cwcc.config.overrides import DIRECTORIES, CommandLine, key_of
from cwcc.errors import InputError

_OUTPUT_DIR = "${output_dir}"
# What `hydra.run.dir` and `hydra.sweep.dir` hold if nobody has set them: our default, or Hydra's.
_UNSET = re.compile(r"\$\{output_dir\}|(outputs|multirun)/\$\{now:%Y-%m-%d\}/\$\{now:%H-%M-%S\}")


def compose_hydra(
    catalog: Catalog, grids: Sequence[Grid], command: CommandLine, overrides: Sequence[str]
) -> DictConfig:
    """Return the command's config with its `hydra` node, to which `overrides` are applied.

    It has the groups and values that all of `grids` share. A swept key keeps its default, as under Hydra.
    """
    first, *others = grids
    choices = {g: o for g, o in first.choices.items() if all(grid.choices.get(g) == o for grid in others)}
    try:
        config = copy.deepcopy(catalog.compose([*catalog.choosing(choices), *overrides]))
    except InputError as error:
        if "Could not override 'hydra.launcher." not in str(error):
            raise
        key = str(error).split("'")[1]
        raise InputError(
            f"{key} is not a setting of the chosen hydra/launcher; --cfg hydra -p hydra.launcher lists them"
        ) from None
    with one_line_errors():
        for key, axis in first.axes.items():
            if size(axis) == 1 and all(grid.axes.get(key) == axis for grid in others):
                OmegaConf.update(config, key, next(iter(axis)), merge=False, force_add=True)
        _record_command(config.hydra, command)
        if config.hydra.job.chdir:
            raise InputError("hydra.job.chdir=true is not supported: workers stay in the working directory")
        if config.hydra.verbose:
            raise InputError("hydra.verbose is not supported: each sweep and run has a log in output_dir")
    return config


def _record_command(hydra: DictConfig, command: CommandLine) -> None:
    """Fill in what Hydra derives from the overrides. It was given only the choices of groups."""
    naming = hydra.job.config.override_dirname
    named = [
        line for line in command.lines if key_of(line) not in naming.exclude_keys and "_dirname}" not in line
    ]
    hydra.job.override_dirname = naming.item_sep.join(sorted(named)).replace("=", naming.kv_sep)
    hydra.overrides.task = command.lines


def hydra_directory(config: DictConfig, command: CommandLine, stated: Sequence[str]) -> str | None:
    """Return the unresolved `hydra.sweep.dir` or `hydra.run.dir` that replaces `output_dir`, if one does.

    `stated` are the overrides of Hydra's settings, those of presets included. If both keys are set, a sweep
    takes the first and a single run the second. The command line wins over files.
    """
    hydra = cast(dict[str, Any], OmegaConf.to_container(config.hydra))
    values = dict(zip(DIRECTORIES, (str(hydra["run"]["dir"]), str(hydra["sweep"]["dir"])), strict=True))
    order = DIRECTORIES[::-1] if config.hydra.mode == RunMode.MULTIRUN else DIRECTORIES
    typed = [key for key in order if key in map(key_of, command.hydra)]
    in_files = [key for key in order if key in map(key_of, stated) or not _UNSET.fullmatch(values[key])]
    for key in typed or in_files:
        if _OUTPUT_DIR in values[key] or "output_dir" not in command.settings:
            return values[key]
        if typed:
            raise InputError(f"give output_dir or {key}, not both: each names where the runs are stored")
    return None


def stored_in(grid: Grid, directory: str) -> Grid:
    """Return `grid` with `directory`, which may refer to the earlier `output_dir`, as its `output_dir`."""
    earlier = grid.axes.get("output_dir", (grid.defaults["output_dir"],))
    moved = tuple(directory.replace(_OUTPUT_DIR, str(each)) for each in earlier)
    return replace(grid, axes={**grid.axes, "output_dir": moved})


@contextmanager
def in_force(config: DictConfig) -> Iterator[None]:
    """Make `${hydra:…}` refer to `config` for a while. A Hydra program that calls us gets its own back."""
    earlier = HydraConfig.instance().cfg
    HydraConfig.instance().set_config(copy.deepcopy(config))
    try:
        yield
    finally:
        HydraConfig.instance().cfg = earlier
