"""A command line, read once into frozen sweeps. Nothing reads a config file after this."""

import copy
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig, OmegaConf

from cwcc.config.arguments import PROGRAM, command_line, parse_arguments
from cwcc.config.arms import Span, size
from cwcc.config.auto import AUTO, AUTO_KEYS, Auto
from cwcc.config.catalog import one_line_errors
from cwcc.config.expansion import Expansion
from cwcc.config.interpolation import Resolver
from cwcc.config.keys import list_depth
from cwcc.config.launcher import read_launcher
from cwcc.config.layout import Layout, read_layout
from cwcc.config.specs import SpecBuilder, path_of, read_value
from cwcc.errors import InputError, whole
from cwcc.spec import RunSpec
from cwcc.sweep.launcher import Launcher
from cwcc.sweep.sweep import Sweep


@dataclass(frozen=True)
class Request:
    sweeps: list[Sweep]  # one for each preset, or one with no experiment
    output_dir: Path  # absolute
    dry_run: bool
    notices: list[str]  # lines to show once, before any work
    launcher: Launcher
    auto: Auto | None = None  # with `seed=auto`, `sweeps` hold every seed up to the last look


def hydra_config(layout: Layout) -> DictConfig:
    """The composed config with Hydra's own node. It also makes `${hydra:…}` resolve."""
    try:
        config = copy.deepcopy(layout.catalog.compose(layout.hydra))
    except InputError as error:
        if "Could not override 'hydra.launcher." not in str(error):
            raise
        key = str(error).split("'")[1]
        raise InputError(
            f"{key} is not a setting of the chosen hydra/launcher; --cfg hydra -p hydra.launcher lists them"
        ) from None
    HydraConfig.instance().set_config(copy.deepcopy(config))
    return config


def _stated(layout: Layout, key: str) -> list[Any]:
    """Return the distinct values that the arms give a key which is needed before any run is built."""
    values = []
    for grid in (grid for grids in layout.grids.values() for grid in grids):
        axis = grid.axes.get(key, (grid.defaults[key],))
        if size(axis) > 1 and (not list_depth(key) or isinstance(axis, Span)):
            raise InputError(f"{key} takes one value")
        written = list(axis) if size(axis) > 1 else next(iter(axis))  # looks=12,24 can only mean a list
        value = read_value(key, Resolver().resolve({key: written})[key])
        values += [value] * (value not in values)
    return values


def _seeded(layout: Layout) -> tuple[Layout, Auto | None]:
    """Read `seed=auto`. Return the layout with every seed that it may need, and its settings or None."""
    grids = [grid for each in layout.grids.values() for grid in each]
    seeds = [grid.axes.get("seed", (grid.defaults["seed"],)) for grid in grids]
    if not any(isinstance(axis, tuple) and AUTO in axis for axis in seeds):
        return layout, None
    if any(axis != (AUTO,) for axis in seeds):
        raise InputError("seed=auto cannot be mixed with listed seeds: give it alone, for every arm")
    settings = {key: _stated(layout, key) for key in AUTO_KEYS}
    for key, (first, *others) in settings.items():
        if others:
            raise InputError(f"{key} must be the same for every arm, not {first} and {others[0]}")
    auto = Auto.read(**{key: values[0] for key, values in settings.items()})
    every = {"seed": Span(auto.seed_start, 1, auto.looks[-1])}
    seeded = {
        name: [replace(grid, axes={**grid.axes, **every}) for grid in each]
        for name, each in layout.grids.items()
    }
    return replace(layout, grids=seeded), auto


def _refuse_past_limit(layout: Layout, runs: int) -> None:
    limit = max(whole("max_runs", value, least=1) for value in _stated(layout, "max_runs"))
    if runs > limit:
        raise InputError(f"this sweep has {runs:,} runs, past max_runs={limit}; narrow it, or raise max_runs")


def _expand(layout: Layout, command: str) -> tuple[list[Sweep], Path, list[str]]:
    _refuse_past_limit(layout, sum(grid.size for grids in layout.grids.values() for grid in grids))
    builder, resolver = SpecBuilder([*layout.catalog.user_directories, Path.cwd()]), Resolver()
    sweeps: list[Sweep] = []
    warnings: list[str] = []
    directories: dict[str, object] = {}
    for experiment, grids in layout.grids.items():
        expansion = Expansion(experiment, builder, resolver)
        members = expansion.members(grids)
        if members:
            sweeps.append(Sweep(experiment, command, members))
        warnings += expansion.warnings()
        directories |= expansion.output_dirs
    if not sweeps:
        raise InputError(f"no run is left: {warnings[0]}")
    # How many runs a matched baseline has is known only now.
    _refuse_past_limit(layout, sum(len(sweep.members) for sweep in sweeps))
    paths = list(dict.fromkeys(path_of("output_dir", value) for value in directories.values()))
    if len(paths) > 1:
        raise InputError(f"output_dir must be the same for every run, not {paths[0]} and {paths[1]}")
    notices = [*layout.notices, *builder.notices, *(f"warning: {line}" for line in warnings)]
    return sweeps, paths[0], notices


def _require_writable(directory: Path) -> None:
    """Tries a real write, since permission bits miss read-only mounts. Nothing is left behind."""
    try:
        nearest = next(path for path in (directory, *directory.parents) if path.exists() or path.is_symlink())
        if not nearest.is_dir():
            raise InputError(f"output_dir={directory} cannot be written: {nearest} is not a directory")
        with tempfile.TemporaryFile(dir=nearest):
            pass
    except OSError as error:
        raise InputError(f"output_dir={directory} cannot be written: {error.strerror}") from None


def read_request(argv: Sequence[str], program: str = PROGRAM) -> Request:
    """What a training command line asks for. `program` starts the command that the sweeps record."""
    arguments = parse_arguments(argv)
    layout, auto = _seeded(read_layout(arguments))
    config = hydra_config(layout)
    sweeps, output_dir, notices = _expand(layout, command_line(program, argv))
    _require_writable(output_dir)
    output_dir = output_dir.absolute()
    with one_line_errors():
        OmegaConf.update(config, "output_dir", str(output_dir).replace("${", r"\${"), force_add=True)
        launcher = read_launcher(config)
    return Request(sweeps, output_dir, arguments.dry_run, notices, launcher, auto)


def read_spec(overrides: Sequence[str]) -> RunSpec:
    """The one run that `overrides` describe. They may include `--config-dir DIR`."""
    layout, _ = _seeded(read_layout(parse_arguments(overrides)))
    runs = sum(grid.size for grids in layout.grids.values() for grid in grids if grid.selected)
    if runs == 1:
        hydra_config(layout)
        sweeps, _, _ = _expand(layout, "")
        runs = len(sweeps[0].members)
    if runs > 1:
        raise InputError(f"this command takes one config, but the overrides describe {runs:,} runs")
    return sweeps[0].members[0].spec
