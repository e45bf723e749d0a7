"""A preset file, read into an experiment: shared settings, seeds and named arms.

An ordinary Hydra experiment file, with a defaults list and `hydra.sweeper.params`, is a preset with one arm.
"""

import json
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from cwcc.config.arms import Axis, Experiment, Settings, Span, TwoReadings, inherited, layered
from cwcc.config.catalog import Catalog
from cwcc.config.keys import flatten, list_depth, suggestion, takes_text
from cwcc.config.overrides import check_hydra, parse, quoted, read_axis, settings_of
from cwcc.config.specs import scalar
from cwcc.config.yaml_files import load_as_text
from cwcc.errors import InputError, whole


@dataclass
class Preset:
    path: Path
    shared: Settings = field(default_factory=dict)
    arms: dict[str | None, Settings] = field(default_factory=dict)
    extends: list[str] = field(default_factory=list)
    hydra: list[str] = field(default_factory=list)  # overrides of Hydra's own settings, such as the launcher

    @property
    def experiment(self) -> Experiment:
        return Experiment(self.path.stem, self.shared, self.arms or {self.path.stem: {}})


def find_preset(name: str, catalog: Catalog) -> Path:
    stem = name.removesuffix(".yaml").removesuffix(".yml")
    for directory in catalog.directories:
        for suffix in (".yaml", ".yml"):
            path = directory / "experiment" / f"{stem}{suffix}"
            if path.is_file():
                return path
    if any((directory / f"{stem}.yaml").is_file() for directory in [*catalog.user_directories, Path.cwd()]):
        raise InputError(
            f"unknown preset {name!r}: presets are read from DIR/experiment/, with --config-dir DIR"
        )
    options = catalog.options("experiment")
    raise InputError(
        f"unknown preset {name!r}{suggestion(stem, options) or '; choose from ' + ', '.join(options)}"
    )


def _depth(value: Any) -> int:
    return 1 + max(map(_depth, value), default=0) if isinstance(value, list) else 0


def _axis(key: str, value: Any, catalog: Catalog) -> Axis:
    """Text is read as on the command line. A list is a scan, unless the key itself takes a list."""
    if value == [] or (value is None and key in catalog.groups):
        raise InputError(f"{key} has no value")
    values = tuple(value) if _depth(value) > list_depth(key) else (value,)
    if takes_text(key):
        return TwoReadings(values, tuple(scalar(value if isinstance(value, list) else [value])))
    if isinstance(value, str):
        return read_axis(key, value, catalog)
    return values if key in catalog.groups else tuple(map(scalar, values))


def _settings(items: Iterable[tuple[str, Any]], catalog: Catalog) -> dict[str, Axis]:
    result: dict[str, Axis] = {}
    for key, value in items:
        if key == "seeds" and isinstance(value, str) and isinstance(count := scalar(value), int | float):
            stated: Iterable[tuple[str, Axis]] = [("seed", Span(0, 1, whole("seeds", count, least=1)))]
        else:
            key = "seed" if key == "seeds" else key
            stated = settings_of(key, _axis(key, value, catalog), catalog)
        for name, axis in stated:
            if name in result:
                raise InputError(f"{name} is given twice")
            result[name] = axis
    return layered(result)


def _hydra_override(key: str, value: Any) -> str:
    def text(item: Any) -> str:
        if isinstance(item, list):
            return f"[{','.join(map(text, item))}]"
        return quoted(item) if isinstance(scalar(item), str) else json.dumps(scalar(item))

    return f"{key}={value}" if key.startswith("hydra/") else f"++{key}={text(value)}"


def _defaults_list(entries: Any) -> Iterator[tuple[str | None, Any]]:
    """(None, a preset to extend) or (a group, its option), from Hydra's defaults list."""
    if not isinstance(entries, list):
        raise InputError("defaults must be a list, such as [window_scan]")
    for entry in entries:
        if isinstance(entry, dict):
            for group, option in entry.items():
                name = str(group).removeprefix("override ").strip().lstrip("/")
                yield (None if name == "experiment" else name), option
        elif entry != "_self_":
            yield None, str(entry).removeprefix("/experiment/")


def _arms(content: Any, catalog: Catalog) -> Iterator[tuple[str, Settings]]:
    if not isinstance(content, dict) or not content:
        raise InputError("arms must give each arm's name, and under it its settings")
    for name, arm in content.items():
        if not isinstance(arm, dict | None):
            raise InputError(f"arm {name} must hold lines of `key: value`, not {arm!r}")
        try:
            yield "null" if name is None else name, _settings(flatten(arm or {}), catalog)
        except InputError as error:
            raise InputError(f"arm {name}: {error}") from None


def _fill(preset: Preset, content: Mapping[str, Any], catalog: Catalog, chain: tuple[Path, ...]) -> None:
    groups = []
    for group, option in _defaults_list(content.get("defaults") or []):
        if group is None:
            base = read_preset(str(option), catalog, chain)
            preset.shared = layered(preset.shared, base.shared)
            preset.arms |= base.arms
            preset.hydra += base.hydra
            preset.extends += [base.path.stem, *base.extends]
        else:
            groups.append((group, option))
    stated = flatten({key: value for key, value in content.items() if key not in ("defaults", "arms")})
    plain, swept = [], []
    for key, value in [*groups, *stated]:
        if key.startswith("hydra.sweeper.params."):
            swept.append((key.removeprefix("hydra.sweeper.params.").lstrip("+"), value))
        elif key.startswith(("hydra.", "hydra/")):
            preset.hydra.append(_hydra_override(key, value))
            check_hydra(parse(preset.hydra[-1]), catalog)
        else:
            plain.append((key, value))
    shared = layered(_settings(plain, catalog), _settings(swept, catalog))
    preset.shared = layered(preset.shared, shared)
    preset.arms = {name: inherited(arm, shared) for name, arm in preset.arms.items()}
    if "arms" in content:
        for name, arm in _arms(content["arms"], catalog):
            preset.arms[name] = layered(preset.arms.get(name, {}), arm)


def read_preset(name: str, catalog: Catalog, chain: tuple[Path, ...] = ()) -> Preset:
    path = find_preset(name, catalog)
    if path in chain:
        raise InputError(f"{name} extends itself; give your preset a name of its own")
    content = load_as_text(path)
    preset = Preset(path)
    try:
        if not isinstance(content, dict):
            raise InputError("is empty" if content is None else "expected lines of `key: value`")
        _fill(preset, content, catalog, (*chain, path))
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except RecursionError:
        raise InputError(f"{path}: an alias refers to the mapping that holds it") from None
    return preset
