"""Hydra's own settings, under `hydra.`. Each is honoured or refused, and sees the command's config."""

import copy
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from hydra.core.hydra_config import HydraConfig
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf

from cwcc.config.catalog import Catalog, one_line_errors
from cwcc.config.grids import Grid
from cwcc.config.keys import flatten, in_common
from cwcc.config.overrides import DIRECTORIES, CommandLine, key_of
from cwcc.errors import InputError

_OUTPUT_DIR = "${output_dir}"
# What `hydra.run.dir` and `hydra.sweep.dir` hold if nobody has set them: our default, or Hydra's.
_UNSET = re.compile(r"\$\{output_dir\}|(outputs|multirun)/\$\{now:%Y-%m-%d\}/\$\{now:%H-%M-%S\}")


def compose_hydra(
    catalog: Catalog, grids: list[Grid], lines: list[str], overrides: Sequence[str]
) -> DictConfig:
    """Return the config of the command `lines` with its `hydra` node, to which `overrides` are applied.

    It has the groups and values that all of `grids` share. A swept key keeps its default, as under Hydra.
    """
    choices = in_common(grid.choices for grid in grids)
    config = copy.deepcopy(catalog.compose(*sorted(catalog.choosing(choices)), *overrides))
    with one_line_errors():
        for key, axis in in_common(grid.axes for grid in grids).items():
            if len(axis) == 1:
                OmegaConf.update(config, key, axis[0], merge=False, force_add=True)
        record_overrides(config, lines)
        for key in ("hydra.job.chdir", "hydra.verbose"):
            if OmegaConf.select(config, key):
                raise InputError(
                    f"{key} is not supported: workers stay in this directory, and log to output_dir"
                )
    return config


def record_overrides(config: DictConfig, lines: list[str]) -> None:
    """Fill in what Hydra derives from the overrides `lines`. It was given only the choices of groups."""
    naming = config.hydra.job.config.override_dirname
    named = [line for line in lines if key_of(line) not in naming.exclude_keys and "_dirname}" not in line]
    config.hydra.job.override_dirname = naming.item_sep.join(sorted(named)).replace("=", naming.kv_sep)
    config.hydra.overrides.task = lines


def move_outputs(grids: list[Grid], config: DictConfig, command: CommandLine) -> None:
    """Make `hydra.sweep.dir` or `hydra.run.dir`, if one is set, the `output_dir` of `grids`.

    If both are set, a sweep takes the first and a single run the second. The command line wins over files.
    """
    hydra: Any = OmegaConf.to_container(config.hydra)
    values = flatten({"hydra": hydra})
    order = DIRECTORIES[::-1] if config.hydra.mode == RunMode.MULTIRUN else DIRECTORIES
    typed = [key for key in order if key in map(key_of, command.hydra)]
    keys = typed or [key for key in order if not _UNSET.fullmatch(values[key])]
    if not keys:
        return
    directory = values[keys[0]]
    if _OUTPUT_DIR in directory or "output_dir" not in command.settings:
        for grid in grids:
            earlier = grid.axes.get("output_dir", [grid.defaults["output_dir"]])
            grid.axes["output_dir"] = tuple(directory.replace(_OUTPUT_DIR, str(each)) for each in earlier)
    elif typed:
        raise InputError(f"give output_dir or {keys[0]}, not both: each names where the runs are stored")


@contextmanager
def in_force(config: DictConfig) -> Iterator[None]:
    """Make `${hydra:…}` refer to `config` for a while. A Hydra program that calls us gets its own back."""
    holder = HydraConfig.instance()
    earlier, holder.cfg = holder.cfg, config  # type: ignore[assignment]
    try:
        yield
    finally:
        holder.cfg = earlier
