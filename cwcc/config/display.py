"""`--help`, `--cfg` and `--info`. Unlike Hydra's own, they take sweeps and presets."""

import argparse
from collections.abc import Mapping
from textwrap import fill
from typing import Any

from omegaconf import OmegaConf

from cwcc.config.arguments import PROGRAM, make_parser
from cwcc.config.arms import BUDGET, MATCHED, STRENGTH, Axis, Grid
from cwcc.config.auto import AUTO, AUTO_KEYS
from cwcc.config.catalog import Catalog, one_line_errors
from cwcc.config.completion import shell_completion
from cwcc.config.hydra_settings import in_force
from cwcc.config.interpolation import Resolver
from cwcc.config.keys import nest
from cwcc.config.layout import Layout, read_layout
from cwcc.config.overrides import literal
from cwcc.config.ranges import Span
from cwcc.errors import InputError

_INTRODUCTION = f"""\
Train one run, or a sweep: {PROGRAM} [key=value …] [flags]

  {PROGRAM} schedule.start=2500 model.gamma=1.1
  {PROGRAM} +experiment=window_scan -m seed=0,1,2
  {PROGRAM} 'schedule.start=range(0,1000,100)' --dry-run

The same command again resumes a sweep, or reprints its table."""


def _shown(axis: Axis) -> Any:
    """Return one value as itself, and several as they would be typed."""
    if isinstance(axis, Span):
        return f"range({','.join(map(str, axis.bounds()))})"
    return axis[0] if len(axis) == 1 else ",".join(str(value).replace(" ", "") for value in axis)


def _flat(grid: Grid, resolve: bool) -> dict[str, Any]:
    flat = grid.fixed | {key: _shown(axis) for key, axis in grid.axes.items()}
    if grid.matched:
        flat |= {STRENGTH: None, BUDGET: MATCHED}
    if flat["seed"] != AUTO:
        flat = {key: value for key, value in flat.items() if key not in AUTO_KEYS}
    return Resolver().resolve(flat, grid.choices) if resolve else flat


def _job(layout: Layout, resolve: bool) -> dict[str, Any]:
    """Return the settings that all arms share, and under `arms` the rest of each."""
    flats = {}
    for experiment, grids in layout.grids.items():
        for grid in (grid for grid in grids if grid.selected):
            siblings = [other.choices for other in grids if other.arm == grid.arm]
            swept = [f"{k}={v}" for k, v in grid.choices.items() if any(other[k] != v for other in siblings)]
            name = [experiment if len(layout.grids) > 1 else None, grid.arm, *swept]
            flats[" ".join(filter(None, name))] = _flat(grid, resolve)
    first, *others = flats.values()
    shared = {k: v for k, v in first.items() if all(k in flat and flat[k] == v for flat in others)}
    arms = {name: nest({k: v for k, v in flat.items() if k not in shared}) for name, flat in flats.items()}
    return nest(shared) | ({"arms": arms} if others else {})


def _yaml(content: Any) -> str:
    return OmegaConf.to_yaml(content).rstrip() if isinstance(content, Mapping | list) else str(content)


def _select(content: Any, package: str) -> Any:
    for name in package.split("."):
        if not isinstance(content, Mapping) or name not in content:
            return None
        content = content[name]
    return content


def _config(layout: Layout, arguments: argparse.Namespace) -> str:
    config = layout.config
    content = _job(layout, arguments.resolve) if arguments.cfg != "hydra" else {}
    if arguments.cfg != "job":
        config.output_dir = _job(layout, resolve=True).get("output_dir", config.output_dir)
        content = {
            "hydra": OmegaConf.to_container(config.hydra, resolve=arguments.resolve, enum_to_str=True)
        } | content
    if arguments.package in (None, "_global_"):
        return _yaml(content)
    part = _select(content, arguments.package)
    arms = {name: _select(arm, arguments.package) for name, arm in content.get("arms", {}).items()}
    if arms := {name: value for name, value in arms.items() if value is not None}:
        part = (part or {}) | {"arms": arms}
    if part is None:
        raise InputError(f"--package {arguments.package}: the config has no value there")
    return (f"# @package {arguments.package}\n" if isinstance(part, Mapping) else "") + _yaml(part)


def _groups(catalog: Catalog, groups: list[str]) -> str:
    listed = {group: catalog.options(group.lstrip("+")) for group in groups}
    lines = (f"  {group}={' | '.join(options)}" for group, options in listed.items() if options)
    return "\n".join(fill(line, 100, subsequent_indent="      ") for line in lines)


def _help(layout: Layout, resolve: bool) -> str:
    catalog = layout.catalog
    sections = [
        _INTRODUCTION,
        "Presets and config groups:\n" + _groups(catalog, ["+experiment", *catalog.groups, "hydra/launcher"]),
        "Flags:\n" + make_parser().format_help().partition("\n")[2].rstrip(),
        "Keys, as in model.dim=32 (with a group chosen, --help shows that group's):",
        _yaml(_job(layout, resolve)),
    ]
    return "\n\n".join(sections)


def _info(layout: Layout, topic: str) -> None:
    """Print how Hydra composes the first arm."""
    grid = next(grid for grid in layout.all_grids if grid.selected)
    values = {key: value for key, value in _flat(grid, False).items() if value != grid.defaults[key]}
    overrides = [*layout.catalog.choosing(grid.choices), *(f"++{k}={literal(v)}" for k, v in values.items())]
    layout.catalog.hydra.show_info(topic, layout.catalog.config_name, overrides + layout.hydra)


def show(arguments: argparse.Namespace) -> None:
    """Print what the flag in `arguments` asks for, such as the help page or the config."""
    if arguments.shell_completion:
        print(shell_completion(arguments.overrides))
        return
    layout = read_layout(arguments)
    with in_force(layout.config), one_line_errors():
        if arguments.help:
            print(_help(layout, arguments.resolve))
        elif arguments.hydra_help:
            groups = list(layout.catalog.hydra.list_all_config_groups("hydra"))
            print(f"Hydra's groups; --cfg hydra shows their settings:\n{_groups(layout.catalog, groups)}")
        elif arguments.cfg:
            print(_config(layout, arguments))
        else:
            _info(layout, arguments.info)
