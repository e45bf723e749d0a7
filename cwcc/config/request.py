"""A command line, read once into frozen sweeps. Nothing reads a config file after this."""

import os
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hydra.core.utils import env_override
from omegaconf import DictConfig, OmegaConf

from cwcc.config.arguments import PROGRAM, command_line, parse_arguments
from cwcc.config.catalog import one_line_errors
from cwcc.config.checks import check_effects
from cwcc.config.expansion import Run, expand
from cwcc.config.hydra_settings import in_force
from cwcc.config.interpolation import escaped
from cwcc.config.keys import AUTO_KEYS, nest
from cwcc.config.labels import make_sweep, shared
from cwcc.config.launcher import read_environment, read_launcher
from cwcc.config.layout import Layout, read_layout
from cwcc.config.overrides import DIRECTORIES
from cwcc.config.specs import SpecBuilder, scalar
from cwcc.errors import InputError, whole
from cwcc.spec import RunSpec
from cwcc.spec.budget import weak_dose_warning
from cwcc.sweep.launcher import Launcher
from cwcc.sweep.sweep import Sweep


@dataclass(frozen=True)
class Auto:
    """When `seed=auto` looks at the results, and what it compares them with."""

    looks: tuple[int, ...]  # rising counts of seeds
    reference: str | None  # an arm or `key=value`; None is the setting with no decay and no intervention
    seed_start: int  # the first seed


@dataclass(frozen=True)
class Request:
    """All that a training command asks for, checked and frozen."""

    sweeps: list[Sweep]  # one for each preset, or one with no experiment
    output_dir: Path  # absolute
    dry_run: bool
    notices: list[str]  # lines to show once, before any work
    launcher: Launcher
    auto: Auto | None  # with `seed=auto`, `sweeps` hold every seed up to the last look
    logger: dict[str, Any]  # the `logger` node
    config: DictConfig  # what all runs share, with the `hydra` node


def _refuse_past_limit(layout: Layout, runs: int) -> None:
    limit = max(whole("max_runs", scalar(next(grid.points())["max_runs"]), 1) for grid in layout.all_grids)
    if runs > limit:
        raise InputError(f"this sweep has {runs:,} runs, past max_runs={limit}; narrow it, or raise max_runs")


def _add_seeds(layout: Layout) -> Auto | None:
    """Under `seed=auto`, give the grids every seed that they may need, and return its settings."""
    grids = [grid for each in layout.grids.values() for grid in each]
    if not any("looks" in grid.defaults for grid in grids):
        return None
    if any(grid.axes.get("seed", (grid.defaults["seed"],)) != ("auto",) for grid in grids):
        raise InputError("seed=auto cannot be mixed with listed seeds: give it alone, for every arm")
    point = next(layout.all_grids[0].points())
    listed = point["looks"] if isinstance(point["looks"], list) else [point["looks"]]
    looks = [whole("each of looks", count, least=1) for count in scalar(listed)]
    if not looks or looks != sorted(set(looks)):
        raise InputError(f"looks must be rising counts of seeds, such as [12,24,48], not {looks}")
    _refuse_past_limit(layout, looks[-1])
    start = whole("seed_start", scalar(point["seed_start"]))
    for grid in grids:
        grid.axes["seed"] = tuple(range(start, start + looks[-1]))
    return Auto(tuple(looks), point["reference"], start)


def _expand(layout: Layout, builder: SpecBuilder) -> tuple[dict[str | None, list[Run]], Auto | None]:
    """Return the runs of each experiment that has any, and the settings of `seed=auto`."""
    # `${oc.env:…}` and a custom task's code must see `hydra.job.env_set`.
    with in_force(layout.config), one_line_errors(), env_override(read_environment(layout.config)):
        auto = _add_seeds(layout)
        _refuse_past_limit(layout, sum(grid.size for grid in layout.all_grids))
        experiments = {name: expand(grids, builder) for name, grids in layout.grids.items()}
        _refuse_past_limit(layout, sum(map(len, experiments.values())))  # the baselines are known only now
    if not any(experiments.values()):
        raise InputError(f"no run is left: {[*builder.notices][-1]}")
    return {name: runs for name, runs in experiments.items() if runs}, auto


def _writable(directory: Path) -> Path:
    """Try a real write, since permission bits miss read-only mounts. Nothing is left behind."""
    try:
        if not (directory / "sweeps").is_dir():  # or it may hold every run already, and need no writing
            nearest = next(filter(os.path.lexists, (directory, *directory.parents)))
            tempfile.TemporaryFile(dir=nearest).close()
    except OSError as error:
        raise InputError(f"output_dir={directory} cannot be written: {error.strerror}") from None
    return directory.absolute()


def read_request(
    argv: Sequence[str], program: str = PROGRAM, defaults: Mapping[str, Any] | None = None
) -> Request:
    """Return what the words of a training command ask for, or raise `InputError`.

    `program` starts the command that the sweeps record. `defaults` replace the built-in defaults of keys
    that have no dot, such as `seed`.
    """
    arguments = parse_arguments(argv)
    layout = read_layout(arguments, defaults)
    builder, config = SpecBuilder(layout.catalog.user_directories), layout.config
    experiments, auto = _expand(layout, builder)
    runs = [run for each in experiments.values() for run in each]
    check_effects(runs, layout.typed)
    sweeps = [
        make_sweep(name, command_line(program, argv), each, builder) for name, each in experiments.items()
    ]
    weak = list(filter(None, (weak_dose_warning(run.spec) for run in runs)))
    if weak:
        builder.warn(f"in {len(weak):,} of {len(runs):,} runs, {weak[-1]}")
    for key in AUTO_KEYS:
        shared(key, runs)
    output_dir = _writable(shared("output_dir", runs))
    for key in ("output_dir", *DIRECTORIES, "hydra.runtime.output_dir"):
        OmegaConf.update(config, key, escaped(str(output_dir)), force_add=True)
    config.hydra.mode = "MULTIRUN" if auto else config.hydra.mode or "RUN"
    with in_force(config), one_line_errors():
        launcher = read_launcher(config)
    keys = {key: shared(key, runs) for key in runs[0].point if key.startswith("logger.")}
    logger = nest(keys).get("logger", {"kind": "none"})
    return Request(sweeps, output_dir, arguments.dry_run, [*builder.notices], launcher, auto, logger, config)


def read_spec(overrides: Sequence[str]) -> RunSpec:
    """Return the one run that `overrides` describe. They may include `--config-dir DIR`."""
    layout = read_layout(parse_arguments(overrides))
    count = sum(grid.size for grid in layout.all_grids)
    if count == 1:  # which a baseline's budgets or `seed=auto` may still multiply
        experiments, _ = _expand(layout, SpecBuilder(layout.catalog.user_directories))
        (runs,) = experiments.values()
        count = len(runs)
    if count > 1:
        raise InputError(f"this command takes one config, but the overrides describe {count:,} runs")
    return runs[0].spec
