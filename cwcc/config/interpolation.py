"""Fill in `${…}` in one run's flat config.

OmegaConf resolves a value once for each combination of the values that it refers to, since calling it for
every run would cost far more than all the rest of a sweep's expansion.
"""

import re
from collections.abc import Collection, Mapping
from functools import cache
from typing import Any

from omegaconf import OmegaConf

from cwcc.config.catalog import one_line_errors
from cwcc.config.keys import nest
from cwcc.errors import InputError

_COMPUTED_KEY = re.compile(r"[{:]\s*\$\{")  # as in ${${name}}, which may refer to anything
_CHOICE = re.compile(r"\$\{hydra[:.]runtime\.choices\.(\w+)\}")


def escaped(value: Any) -> Any:
    """Return plain data in the form that OmegaConf takes as it stands, with no `${…}` to resolve."""
    if isinstance(value, dict):
        return {key: escaped(item) for key, item in value.items()}
    if isinstance(value, list):
        return [escaped(item) for item in value]
    return value.replace("${", r"\${") if isinstance(value, str) else value


def referenced(text: str, key: str = "") -> list[str]:
    """Return the keys and nodes that `text`, the value of `key`, may refer to, also through a resolver."""
    names = []
    for dots, name in re.findall(r"(?:\$\{(?!\s*oc\.)|oc\.[\w.]+:)[\s'\"]*(\.*)(\w+(?:\.[^\W\d]\w*)*)", text):
        parents = key.split(".")[: -len(dots)]
        names.append(".".join([*parents, name]))
    return names


class Resolver:
    """Resolves the runs of one grid, which all have the same keys."""

    def __init__(self, keys: Mapping[str, Any], choices: Mapping[str, str], resolved: dict[str, Any]) -> None:
        """`choices` are the grid's options, by group.

        `resolved` is a cache that a command's grids share, so that the time is read once for them all.
        """
        self._keys, self._choices, self._resolved = keys, choices, resolved
        self._needs = cache(self._find_needs)

    def _find_needs(self, key: str, text: str) -> list[str]:
        names = tuple(f"{name}." for name in referenced(text, key))
        return [other for other in self._keys if other != key and f"{other}.".startswith(names)]

    def follows(self, flat: Mapping[str, Any], key: str, swept: Collection[str]) -> bool:
        """Return whether the value of `key` in the config `flat` may change with the keys `swept`."""
        text = str(flat[key])
        if key in swept or _COMPUTED_KEY.search(text):
            return True
        return any(self.follows(flat, other, swept) for other in self._needs(key, text))

    def value(self, flat: Mapping[str, Any], key: str, waiting: tuple[str, ...] = ()) -> Any:
        """Return the value of `key` in the config `flat`, for which the keys `waiting` wait."""
        value = flat[key]
        text = str(value)
        if "${" not in text:
            return value
        if key in waiting:
            raise InputError(f"{key} refers to itself: {' → '.join(waiting)} → {key}")
        if text.startswith("${") and text[2:-1] in flat:
            return self.value(flat, text[2:-1], (*waiting, key))
        needed = {other: self.value(flat, other, (*waiting, key)) for other in self._needs(key, text)}
        if "${hydra" in text and isinstance(value, str):
            # Hydra's node is the same for a whole sweep, but each run has its own choice of groups.
            value = _CHOICE.sub(lambda found: self._choices.get(found[1], found[0]), value)
            value = value.replace("${hydra.", "${hydra:")
        name = repr([key, value, flat if _COMPUTED_KEY.search(text) else needed])
        if name not in self._resolved:
            self._resolved[name] = _resolve(key, {**flat, **escaped(needed), key: value})
        return self._resolved[name]


def _resolve(key: str, flat: dict[str, Any]) -> Any:
    with one_line_errors(f"{key}={flat[key]}: "):
        result = OmegaConf.select(OmegaConf.create(nest(flat)), key)
        return OmegaConf.to_object(result) if OmegaConf.is_config(result) else result
