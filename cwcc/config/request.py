"""A command line, read once into frozen sweeps. Nothing reads a config file after this."""

import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hydra.core.utils import env_override
from omegaconf import DictConfig, OmegaConf

from cwcc.config.arguments import PROGRAM, command_line, parse_arguments
from cwcc.config.auto import Auto
from cwcc.config.catalog import one_line_errors
from cwcc.config.checks import check_effects
from cwcc.config.expansion import Expansion, agree
from cwcc.config.hydra_settings import in_force
from cwcc.config.interpolation import escaped
from cwcc.config.keys import nest
from cwcc.config.labels import LABELS, read_labels
from cwcc.config.launcher import read_environment, read_launcher
from cwcc.config.layout import Layout, read_layout
from cwcc.config.overrides import DIRECTORIES
from cwcc.config.specs import SpecBuilder, read_value, scalar
from cwcc.errors import InputError, whole
from cwcc.spec import RunSpec
from cwcc.spec.budget import budget_range
from cwcc.spec.decay import weak_dose_warning
from cwcc.sweep.launcher import Launcher
from cwcc.sweep.sweep import Sweep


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
    seeds = [grid.axes.get("seed", (grid.defaults["seed"],)) for grid in grids]
    if not any("auto" in axis for axis in seeds):
        return None
    if any(axis != ("auto",) for axis in seeds):
        raise InputError("seed=auto cannot be mixed with listed seeds: give it alone, for every arm")
    auto = Auto.read(next(layout.all_grids[0].points()))
    _refuse_past_limit(layout, auto.looks[-1])
    for grid in grids:
        grid.axes["seed"] = tuple(range(auto.seed_start, auto.seed_start + auto.looks[-1]))
    return auto


def _weak_doses(specs: list[RunSpec]) -> list[str]:
    weak = list(filter(weak_dose_warning, specs))
    if not weak:
        return []
    strongest = max(weak, key=lambda spec: budget_range(spec)[1] * spec.optimizer.lr)
    some = f"in {len(weak):,} of {len(specs):,} runs, " if len(weak) < len(specs) else ""
    return [f"{some}{weak_dose_warning(strongest)}"]


def _expand(layout: Layout, command: str) -> tuple[list[Sweep], dict[str, Any], list[str]]:
    """Return the sweeps, the values that hold for all of them, such as `output_dir`, and lines to show."""
    _refuse_past_limit(layout, sum(grid.size for grid in layout.all_grids))
    builder = SpecBuilder([*layout.catalog.user_directories, Path.cwd()])
    sweeps: list[Sweep] = []
    warnings: list[str] = []
    shared: dict[str, Any] = {}
    for experiment, grids in layout.grids.items():
        expansion = Expansion(experiment, builder)
        members = expansion.members(grids)
        if members:
            sweeps.append(Sweep(experiment, command, members, **read_labels(expansion.shared, members)))
        warnings += expansion.warnings()
        for key in expansion.shared.keys() - {*LABELS, "max_runs"}:
            agree(shared, key, expansion.shared[key])
    if not sweeps:
        raise InputError(f"no run is left: {warnings[0]}")
    specs = [member.spec for sweep in sweeps for member in sweep.members]
    _refuse_past_limit(layout, len(specs))  # how many runs the baselines have is known only now
    check_effects(layout.all_grids, builder, specs)
    warnings = [f"warning: {line}" for line in warnings + _weak_doses(specs)]
    return sweeps, shared, [*layout.catalog.notices(), *builder.notices, *warnings]


def _require_writable(directory: Path) -> None:
    """Try a real write, since permission bits miss read-only mounts. Nothing is left behind."""
    try:
        if not (directory / "sweeps").is_dir():  # or it may hold every run already, and need no writing
            nearest = next(
                path for path in (directory, *directory.parents) if path.exists() or path.is_symlink()
            )
            tempfile.TemporaryFile(dir=nearest).close()
    except OSError as error:
        raise InputError(f"output_dir={directory} cannot be written: {error.strerror}") from None


def read_request(
    argv: Sequence[str], program: str = PROGRAM, defaults: Mapping[str, Any] | None = None
) -> Request:
    """Return what the words of a training command ask for, or raise `InputError`.

    `program` starts the command that the sweeps record. `defaults` replace the built-in defaults of keys
    that have no dot, such as `seed`.
    """
    arguments = parse_arguments(argv)
    layout = read_layout(arguments, defaults)
    config = layout.config
    # `${oc.env:…}` and a custom task's code must see `hydra.job.env_set`.
    with in_force(config), one_line_errors(), env_override(read_environment(config)):
        auto = _add_seeds(layout)
        sweeps, shared, notices = _expand(layout, command_line(program, argv))
    output_dir = read_value("output_dir", shared["output_dir"] or "").absolute()
    _require_writable(output_dir)
    for key in ("output_dir", *DIRECTORIES, "hydra.runtime.output_dir"):
        OmegaConf.update(config, key, escaped(str(output_dir)), force_add=True)
    config.hydra.mode = "MULTIRUN" if auto else config.hydra.mode or "RUN"
    with in_force(config), one_line_errors():
        launcher = read_launcher(config)
    logger = nest(shared).get("logger", {"kind": "none"})
    return Request(sweeps, output_dir, arguments.dry_run, notices, launcher, auto, logger, config)


def read_spec(overrides: Sequence[str]) -> RunSpec:
    """Return the one run that `overrides` describe. They may include `--config-dir DIR`."""
    layout = read_layout(parse_arguments(overrides))
    with in_force(layout.config), one_line_errors(), env_override(read_environment(layout.config)):
        _add_seeds(layout)
        runs = sum(grid.size for grid in layout.all_grids)
        if runs == 1:
            members = _expand(layout, "")[0][0].members
            runs = len(members)
    if runs > 1:
        raise InputError(f"this command takes one config, but the overrides describe {runs:,} runs")
    return members[0].spec
