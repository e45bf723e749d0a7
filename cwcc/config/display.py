"""`--help`, `--cfg` and `--info`. Unlike Hydra's own, they take sweeps and presets."""

import argparse
from textwrap import fill
from typing import Any

from omegaconf import OmegaConf

from cwcc.config.arguments import PROGRAM, make_parser
from cwcc.config.catalog import one_line_errors
from cwcc.config.completion import shell_completion
from cwcc.config.grids import Grid
from cwcc.config.hydra_settings import in_force
from cwcc.config.keys import RECIPE, in_common, nest
from cwcc.config.layout import Layout, read_layout
from cwcc.config.overrides import literal
from cwcc.errors import InputError

_HELP = """\
Train one run, or a sweep: {program} [key=value …] [flags]

  {program} schedule.start=2500 model.gamma=1.1
  {program} +experiment=window_scan seed=0,1,2 --dry-run

Presets and config groups:
{groups}

Flags:
{flags}
Keys, as in model.dim=32 (with a group chosen, --help shows that group's):

{keys}"""


def _flat(grid: Grid, resolve: bool) -> dict[str, Any]:
    """Return the keys of `grid`, with swept values as they would be typed, and the recipe filled in."""
    swept = {key: ",".join(map(literal, axis)) for key, axis in grid.axes.items() if len(axis) > 1}
    flat = grid.defaults | {key: axis[0] for key, axis in grid.axes.items()} | swept
    shown = {}
    for key, value in flat.items():
        if (resolve or RECIPE in str(value)) and not grid.resolver.follows(flat, key, swept):
            value = grid.resolver.value(flat, key)
        if not key.startswith(RECIPE):
            shown[key] = value
    return shown


def _job(layout: Layout, resolve: bool) -> dict[str, Any]:
    """Return the settings that all arms share, and under `arms` the rest of each."""
    flats = {}
    for grid in layout.all_grids:
        swept = [option for group, option in grid.choices.items() if grid.arm.settings[group][1:]]
        name = grid.arm.where.rstrip(": ") if len(layout.grids) > 1 else grid.arm.name or ""
        flats[" ".join([name, *swept]).strip()] = _flat(grid, resolve)
    shared = in_common(flats.values())
    arms = {name: nest({key: flat[key] for key in flat if key not in shared}) for name, flat in flats.items()}
    return nest(shared) | ({"arms": arms} if len(arms) > 1 else {})


def _config(layout: Layout, arguments: argparse.Namespace) -> str:
    content = {} if arguments.cfg == "hydra" else _job(layout, arguments.resolve)
    if arguments.cfg in ("hydra", "all"):
        layout.config.output_dir = next(layout.all_grids[0].points())["output_dir"]
        content["hydra"] = OmegaConf.to_container(
            layout.config.hydra, resolve=arguments.resolve, enum_to_str=True
        )
    for name in arguments.package.split(".") if arguments.package else ():
        if not isinstance(content, dict) or name not in content:
            raise InputError(f"--package {arguments.package}: the arms share no value there")
        content = content[name]
    return OmegaConf.to_yaml(content).rstrip() if isinstance(content, dict) else str(content)


def show(arguments: argparse.Namespace) -> None:
    """Print what the flag in `arguments` asks for, such as the help page or the config."""
    if arguments.shell_completion:
        print(shell_completion(arguments.overrides))
        return
    layout = read_layout(arguments)
    catalog = layout.catalog
    with in_force(layout.config), one_line_errors():
        if arguments.help:
            names = ["+experiment", *catalog.groups, "hydra/launcher"]
            lines = (f"  {name}={' | '.join(catalog.options(name.lstrip('+')))}" for name in names)
            groups = "\n".join(fill(line, 100, subsequent_indent="      ") for line in lines)
            flags = make_parser().format_help().partition("\n")[2]
            print(_HELP.format(program=PROGRAM, groups=groups, flags=flags, keys=_config(layout, arguments)))
        elif arguments.cfg:
            print(_config(layout, arguments))
        else:  # how Hydra composes the first run
            grid = layout.all_grids[0]
            values = [f"++{key}={literal(axis[0])}" for key, axis in grid.axes.items()]
            overrides = catalog.choosing(grid.choices) + values + list(layout.config.hydra.overrides.hydra)
            catalog.hydra.show_info(arguments.info, catalog.config_name, overrides)
