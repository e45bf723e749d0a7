"""A preset file, read into an experiment: shared settings, seeds and named arms.

An ordinary Hydra experiment file, with a defaults list and `hydra.sweeper.params`, is a preset with one arm.
"""

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, cast

from omegaconf import OmegaConf

from cwcc.config.arms import Axis, Experiment, Settings, TwoReadings, inherited, layered
from cwcc.config.catalog import BUILT_IN, Catalog
from cwcc.config.keys import depth, flatten, list_depth, owners, suggestion, takes_text
from cwcc.config.overrides import DIRECTORIES, axis_of, check_hydra, literal, parse, read_axis, settings_of
from cwcc.config.ranges import Span
from cwcc.config.specs import scalar
from cwcc.config.yaml_files import find_file, load_as_text, load_config, read_text, stem
from cwcc.errors import InputError, whole


@dataclass
class Preset:
    """The content of a preset file, merged with the presets that it `extends`."""

    path: Path
    shared: Settings = field(default_factory=dict)
    arms: dict[str | None, Settings] = field(default_factory=dict)
    extends: list[str] = field(default_factory=list)
    hydra: list[str] = field(default_factory=list)  # overrides of Hydra's own settings, such as the launcher

    @property
    def experiment(self) -> Experiment:
        """The settings alone. A preset with no arms gets one, named after its file."""
        return Experiment(self.path.stem, self.shared, self.arms or {self.path.stem: {}})


def _paper_names() -> dict[str, Path]:
    """Return the built-in presets by the paper's name for each, which opens its file as in `# E2a: …`."""
    paths = (BUILT_IN / "experiment").glob("*.yaml")
    return {found[1].lower(): path for path in paths if (found := re.match(r"# (E\w+):", read_text(path)))}


def find_preset(name: str, catalog: Catalog) -> Path:
    """Return the file of the preset `name`, which may also be the paper's name for it, such as E2a."""
    if path := find_file(catalog.directories, f"experiment/{name}"):
        return path
    if path := _paper_names().get(name.lower()):
        return find_preset(path.stem, catalog)
    if find_file([*catalog.user_directories, Path.cwd()], name):
        raise InputError(
            f"unknown preset {name!r}: presets are read from DIR/experiment/, with --config-dir DIR"
        )
    options = catalog.options("experiment")
    hint = suggestion(stem(name), options) or f"; choose from {', '.join(options)}"
    raise InputError(f"unknown preset {name!r}{hint}")


def _scan(key: str, value: Any, list_depth: int) -> Axis:
    """Text is read as on the command line. A list is a sweep if it is deeper than one value of the key."""
    if isinstance(value, str):
        return axis_of(parse(f"{key}={value}"))
    return tuple(scalar(value)) if depth(value) > list_depth else (scalar(value),)


def _axis(key: str, value: Any, catalog: Catalog) -> Axis:
    if (value == [] and not list_depth(key)) or (value is None and key in catalog.groups):
        raise InputError(f"{key} has no value")
    if key in catalog.groups and isinstance(value, str):
        return read_axis(key, value, catalog)
    if key not in catalog.groups and not takes_text(key):
        return _scan(key, value, list_depth(key))
    values = tuple(value) if depth(value) > list_depth(key) else (value,)
    with suppress(InputError):
        return TwoReadings(values, _scan(key, value, 0))
    return values


def _as_under_hydra(key: str, value: Any, typed: Any, catalog: Catalog) -> Axis:
    """In an ordinary Hydra file, what goes to the user's own code is one value, `typed` as YAML types it."""
    if key not in (*owners(), *catalog.groups) and not takes_text(key):
        return (typed,)
    axis = _axis(key, value, catalog)
    return TwoReadings(axis, (typed,)) if isinstance(axis, tuple) else axis


def _settings(
    items: Iterable[tuple[str, Any]], catalog: Catalog, typed: Mapping[str, Any] | None = None
) -> dict[str, Axis]:
    result: dict[str, Axis] = {}
    for key, value in items:
        if key == "seeds" and isinstance(value, str) and isinstance(count := scalar(value), int | float):
            stated: Iterable[tuple[str, Axis]] = [("seed", Span(0, 1, whole("seeds", count, least=1)))]
        elif typed and key in typed:
            stated = settings_of(key, _as_under_hydra(key, value, typed[key], catalog), catalog)
        else:
            key = "seed" if key == "seeds" else key
            stated = settings_of(key, _axis(key, value, catalog), catalog)
        for name, axis in stated:
            if name in result:
                raise InputError(f"{name} is given twice")
            result[name] = axis
    return layered(result)


def _hydra_override(key: str, value: Any) -> str:
    if key.startswith("hydra/"):
        return f"{key}={value}"
    as_text = key in DIRECTORIES or key.startswith("hydra.job.env_set.")
    return f"++{key}={literal(value if as_text else scalar(value))}"


def _defaults_list(entries: Any, catalog: Catalog) -> Iterator[tuple[str | None, Any]]:
    """Yield (None, a preset to extend) or (a group, its option) for each entry of Hydra's defaults list."""
    if not isinstance(entries, list):
        raise InputError("defaults must be a list, such as [window_scan]")
    for entry in entries:
        if not isinstance(entry, dict):
            yield None, str(entry).removeprefix("/experiment/")
            continue
        for written, option in entry.items():
            *keywords, path = str(written).split() or [""]
            group = path.lstrip("/")
            if not path.startswith("/") and find_file(catalog.directories, f"experiment/{group}/{option}"):
                yield None, f"{group}/{option}"  # as under Hydra, a group without a slash is relative
            elif option is None and "none" in catalog.options(group):
                yield group, "none"
            elif option in catalog.options(group) or (option is not None and "optional" not in keywords):
                yield (None if group == "experiment" else group), option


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


def _extend(preset: Preset, base: Preset) -> None:
    preset.shared = layered(preset.shared, base.shared)
    preset.arms |= base.arms
    preset.hydra += base.hydra
    preset.extends += [base.path.stem, *base.extends]


def _fill(
    preset: Preset,
    content: Mapping[str, Any],
    typed: Mapping[str, Any] | None,
    catalog: Catalog,
    chain: tuple[Path, ...],
) -> None:
    groups, later, after_self = [], [], False
    for group, option in _defaults_list(content.get("defaults") or [], catalog):
        if group is not None:
            groups.append((group, option))
        elif option == "_self_":
            after_self = typed is not None  # under Hydra, what follows `_self_` wins over the file
        elif after_self:
            later.append(read_preset(str(option), catalog, chain))
        else:
            _extend(preset, read_preset(str(option), catalog, chain))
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
    shared = layered(_settings(plain, catalog, typed), _settings(swept, catalog))
    preset.shared = layered(preset.shared, shared)
    preset.arms = {name: inherited(arm, shared) for name, arm in preset.arms.items()}
    if "arms" in content:
        for name, arm in _arms(content["arms"], catalog):
            preset.arms[name] = layered(preset.arms.get(name, {}), arm)
    for base in later:
        _extend(preset, base)


def _typed_values(path: Path, text: str, content: Mapping[str, Any]) -> dict[str, Any] | None:
    """Return the values of an ordinary Hydra experiment file as Hydra reads them, or None for a preset."""
    if not re.search(r"(?m)^#\s*@package\s+_global_", text) or {"arms", "seeds"} & content.keys():
        return None
    return dict(flatten(cast(dict[str, Any], OmegaConf.to_container(load_config(path, text)))))


def read_preset(name: str, catalog: Catalog, chain: tuple[Path, ...] = ()) -> Preset:
    """Return the preset `name`, or raise `InputError`. `chain` holds the files that are extending it."""
    path = find_preset(name, catalog)
    if path in chain:
        raise InputError(f"{name} extends itself; give your preset a name of its own")
    text = read_text(path)
    content = load_as_text(path, text)
    typed = _typed_values(path, text, content) if isinstance(content, dict) else None
    preset = Preset(path)
    try:
        if not isinstance(content, dict):
            raise InputError("is empty" if content is None else "expected lines of `key: value`")
        _fill(preset, content, typed, catalog, (*chain, path))
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except RecursionError:
        raise InputError(f"{path}: an alias refers to the mapping that holds it") from None
    return preset
