"""A preset file, read into shared settings and named arms.

An ordinary Hydra experiment file, with a defaults list and `hydra.sweeper.params`, is a preset with one arm.
"""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from cwcc.config.arms import Preset, inherited, layered
from cwcc.config.catalog import BUILT_IN, Catalog
from cwcc.config.keys import flatten
from cwcc.config.overrides import (
    DIRECTORIES,
    HYDRA_FILE,
    PRESET,
    Settings,
    hydra_override,
    literal,
    read_setting,
)
from cwcc.config.specs import scalar
from cwcc.config.yaml_files import load, read_text
from cwcc.errors import InputError, whole

_SWEPT = "hydra.sweeper.params."


def _find(name: str, catalog: Catalog) -> Path:
    """Return the file of the preset `name`. The paper's name also finds one, whose file opens `# E2a:`."""
    for path in BUILT_IN.glob("experiment/*.yaml"):
        if path.read_bytes().lower().startswith(f"# {name}:".lower().encode()):
            name = name if name in catalog.options("experiment") else path.stem
    group, _, option = f"experiment/{name}".rpartition("/")
    paths = [each / group / f"{catalog.require(group, option)}.yaml" for each in catalog.directories]
    return next(filter(Path.is_file, paths), paths[0])


def _settings(flat: Mapping[str, Any], source: str, catalog: Catalog) -> Settings:
    result: Settings = {}
    for key, value in flat.items():
        if key == "seeds":
            if isinstance(scalar(value), int | float):
                value = f"range({whole(key, scalar(value), least=1)})"
            key = "seed"
        if key in result:
            raise InputError(f"{key} is given twice")
        result |= read_setting(key, value, source, catalog)
    return layered(result)


def _hydra_line(key: str, value: Any) -> str:
    if key.startswith("hydra/"):
        return f"{key}={value}"
    as_text = key in DIRECTORIES or key.startswith("hydra.job.env_set.")
    return f"++{key}={literal(value if as_text else scalar(value))}"


def _defaults_list(entries: Any, catalog: Catalog) -> tuple[list[str], dict[str, Any]]:
    """Return the presets that Hydra's defaults list extends, and the options that it chooses by group."""
    if not isinstance(entries, list):
        raise InputError("defaults must be a list, such as [window_scan]")
    bases, groups = [], {}
    for entry in entries:
        if not isinstance(entry, dict):
            bases.append(str(entry).removeprefix("/experiment/"))
            continue
        for written, option in entry.items():
            group = str(written).rpartition(" ")[2].lstrip("/")
            if (option or "none") in catalog.options(group) or (option and "optional " not in written):
                groups[group] = option or "none"
    return bases, groups


def _add_shared(preset: Preset, flat: Mapping[str, Any], source: str, catalog: Catalog) -> None:
    plain, swept = {}, {}
    for key, value in flat.items():
        if key.startswith(_SWEPT):
            swept[key.removeprefix(_SWEPT).lstrip("+")] = value
        elif key.startswith(("hydra.", "hydra/")):
            preset.hydra.append(hydra_override(_hydra_line(key, value), catalog))
        else:
            plain[key] = value
    shared = layered(_settings(plain, source, catalog), _settings(swept, PRESET, catalog))
    preset.shared = layered(preset.shared, shared)
    preset.arms = {name: inherited(arm, shared) for name, arm in preset.arms.items()}


def _add_arms(preset: Preset, arms: Any, catalog: Catalog) -> None:
    if not isinstance(arms, dict) or not all(isinstance(arm, dict | None) for arm in arms.values()):
        raise InputError("arms must give each arm's name, and under it lines of `key: value`")
    for name, arm in arms.items():
        name = name or "null"
        settings = _settings(flatten(arm or {}), PRESET, catalog)
        preset.arms[name] = layered(preset.arms.get(name, {}), settings)


def read_preset(name: str, catalog: Catalog, chain: tuple[Path, ...] = ()) -> Preset:
    """Return the preset `name`, or raise `InputError`. `chain` holds the files that are extending it."""
    path = _find(name, catalog)
    if path in chain:
        raise InputError(f"{name} extends itself; give your preset a name of its own")
    text = read_text(path)
    content, source = load(path, text, typed=False), PRESET
    if re.search(r"(?m)^#\s*@package\s+_global_", text) and not {"arms", "seeds"} & content.keys():
        content, source = load(path, text), HYDRA_FILE
    preset = Preset(path)
    try:
        if not content:
            raise InputError("is empty")
        bases, groups = _defaults_list(content.pop("defaults", None) or [], catalog)
        if source == PRESET or "_self_" not in bases:  # under Hydra, what follows `_self_` wins over the file
            bases = [base for base in bases if base != "_self_"] + ["_self_"]
        arms = content.pop("arms", {})
        for base in bases:
            if base == "_self_":
                _add_shared(preset, groups | flatten(content), source, catalog)
                _add_arms(preset, arms, catalog)
            else:
                extended = read_preset(base, catalog, (*chain, path))
                preset.shared = layered(preset.shared, extended.shared)
                preset.arms |= extended.arms
                preset.hydra += extended.hydra
    except (InputError, RecursionError) as error:
        raise InputError(f"{path}: {error}") from None
    return preset
