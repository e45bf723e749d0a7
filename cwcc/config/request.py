"""A command line, read once into frozen sweeps. Nothing reads a config file after this."""

import re
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from hydra.core.utils import env_override
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf

from cwcc.config.arguments import PROGRAM, command_line, parse_arguments
from cwcc.config.arms import size
from cwcc.config.auto import AUTO, AUTO_KEYS, Auto
from cwcc.config.catalog import one_line_errors
from cwcc.config.expansion import Expansion, agree
from cwcc.config.hydra_settings import in_force
from cwcc.config.interpolation import Resolver, escaped
from cwcc.config.keys import LOGGER, nest
from cwcc.config.launcher import read_environment, read_launcher, unused_settings
from cwcc.config.layout import Layout, read_layout
from cwcc.config.overrides import DIRECTORIES
from cwcc.config.ranges import Span
from cwcc.config.specs import SpecBuilder, path_of, read_value
from cwcc.errors import InputError, whole
from cwcc.spec import RunSpec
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
    config: DictConfig  # what all runs share, with the `hydra` node, for callbacks


def _stated(layout: Layout, key: str) -> list[Any]:
    """Return the distinct values that the arms give a key which is needed before any run is built."""
    values = []
    for grid in layout.all_grids:
        axis = grid.axes.get(key, (grid.defaults[key],))
        if size(axis) > 1:
            raise InputError(f"{key} takes one value")
        value = read_value(key, Resolver().resolve({key: next(iter(axis))})[key])
        values += [value] * (value not in values)
    return values


def _seeded(layout: Layout) -> tuple[Layout, Auto | None]:
    """Read `seed=auto`. Return the layout with every seed that it may need, and its settings or None."""
    seeds = [grid.axes.get("seed", (grid.defaults["seed"],)) for grid in layout.all_grids]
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


def _labels(shared: Mapping[str, Any]) -> tuple[str | None, tuple[str, ...]]:
    """Return a sweep's name and tags."""
    name, tags = read_value("name", shared["name"]), read_value("tags", shared["tags"])
    tags = tags if isinstance(tags, list) else [] if tags is None else [tags]
    for key, label in [("name", name)] * (name is not None) + [("each of tags", tag) for tag in tags]:
        if not isinstance(label, str) or not label.strip() or re.search(r"[\x00-\x1f\x7f]", label):
            raise InputError(f"{key} must be a word or a line of text, not {label!r}")
    return name, tuple(dict.fromkeys(tags))


def _expand(layout: Layout, command: str) -> tuple[list[Sweep], dict[str, Any], list[str]]:
    """Return the sweeps, the values of `output_dir` and the logger's keys, and the lines to show."""
    _refuse_past_limit(layout, sum(grid.size for grid in layout.all_grids))
    builder, resolver = SpecBuilder([*layout.catalog.user_directories, Path.cwd()]), Resolver()
    sweeps: list[Sweep] = []
    warnings: list[str] = []
    shared: dict[str, Any] = {}
    for experiment, grids in layout.grids.items():
        expansion = Expansion(experiment, builder, resolver)
        if members := expansion.members(grids):
            sweeps.append(Sweep(experiment, command, members, *_labels(expansion.shared)))
        warnings += expansion.warnings()
        for key in expansion.shared.keys() - {"name", "tags"}:
            agree(shared, key, expansion.shared[key])
    if not sweeps:
        raise InputError(f"no run is left: {warnings[0]}")
    specs = [member.spec for sweep in sweeps for member in sweep.members]
    if any(layout.typed.get("optimizer.lr_steps", ())) and not any(s.optimizer.lr_steps for s in specs):
        raise InputError("optimizer.lr_steps reaches no run: add optimizer.lr_schedule=cosine or linear")
    if weak := list(filter(weak_dose_warning, specs)):
        strongest = max(weak, key=lambda spec: spec.schedule.budget_range(spec.steps)[1] * spec.optimizer.lr)
        some = f"in {len(weak):,} of {len(specs):,} runs, " if len(weak) < len(specs) else ""
        warnings.append(f"{some}{weak_dose_warning(strongest)}")
    # How many runs a matched baseline has is known only now.
    _refuse_past_limit(layout, len(specs))
    return sweeps, shared, [*layout.notices, *builder.notices, *(f"warning: {line}" for line in warnings)]


def _require_writable(directory: Path) -> None:
    """Try a real write, since permission bits miss read-only mounts. Nothing is left behind."""
    try:
        if (directory / "sweeps").is_dir():
            return  # it may hold every run already, and then nothing needs to be written
        nearest = next(path for path in (directory, *directory.parents) if path.exists() or path.is_symlink())
        if not nearest.is_dir():
            raise InputError(f"output_dir={directory} cannot be written: {nearest} is not a directory")
        with tempfile.TemporaryFile(dir=nearest):
            pass
    except OSError as error:
        raise InputError(f"output_dir={directory} cannot be written: {error.strerror}") from None


@contextmanager
def _job_environment(config: DictConfig) -> Iterator[None]:
    """Apply `hydra.job.env_set`, which `${oc.env:…}` and a custom task's code must see."""
    with in_force(config):
        with one_line_errors():
            environment = read_environment(config)
        with env_override(environment):
            yield


def read_request(argv: Sequence[str], program: str = PROGRAM) -> Request:
    """Return what the words of a training command ask for, or raise `InputError`.

    `program` starts the command that the sweeps record. Only the default one calls callbacks and loggers.
    """
    arguments = parse_arguments(argv)
    layout, auto = _seeded(read_layout(arguments))
    config = layout.config
    with _job_environment(config):
        sweeps, shared, notices = _expand(layout, command_line(program, argv))
    output_dir = path_of("output_dir", shared["output_dir"])
    _require_writable(output_dir)
    output_dir = output_dir.absolute()
    for key in ("output_dir", *DIRECTORIES, "hydra.runtime.output_dir"):
        OmegaConf.update(config, key, escaped(str(output_dir)), force_add=True)
    config.hydra.mode = RunMode.MULTIRUN if auto else config.hydra.mode or RunMode.RUN
    with in_force(config), one_line_errors():
        launcher = read_launcher(config)
        notices += unused_settings(config)
    logger = nest(shared).get(LOGGER, {"kind": "none"})
    if program != PROGRAM and (config.hydra.callbacks or logger["kind"] != "none"):
        raise InputError(f"{program} takes no logger or hydra.callbacks: they go with {PROGRAM}")
    return Request(sweeps, output_dir, arguments.dry_run, notices, launcher, auto, logger, config)


def read_spec(overrides: Sequence[str]) -> RunSpec:
    """Return the one run that `overrides` describe. They may include `--config-dir DIR`."""
    layout, _ = _seeded(read_layout(parse_arguments(overrides)))
    runs = sum(grid.size for grid in layout.all_grids if grid.selected)
    if runs == 1:
        with _job_environment(layout.config):
            sweeps, _, _ = _expand(layout, "")
        runs = len(sweeps[0].members)
    if runs > 1:
        raise InputError(f"this command takes one config, but the overrides describe {runs:,} runs")
    return sweeps[0].members[0].spec
