"""Fill in `${…}` in one run's flat config.

Plain references are looked up directly, since building an OmegaConf for each run would cost more than all the
rest of a sweep's expansion. OmegaConf resolves everything else.
"""

import re
from collections.abc import Iterable, Mapping
from typing import Any

from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from cwcc.config.keys import nest
from cwcc.errors import InputError

_REFERENCE = re.compile(r"\$\{\s*([A-Za-z_][\w.]*)\s*\}")
# One call of a resolver that reads no key, such as ${oc.env:HOME}: it is the same in every run.
_OUTSIDE = re.compile(r"\$\{(?:oc\.env|now|hydra):[^${}]*\}")
_CHOICE = re.compile(r"\$\{hydra:runtime\.choices\.(\w+)\}")


def escaped(value: Any) -> Any:
    """Return plain data in the form that OmegaConf takes as it stands, with no `${…}` to resolve."""
    if isinstance(value, dict):
        return {key: escaped(item) for key, item in value.items()}
    if isinstance(value, list):
        return [escaped(item) for item in value]
    return value.replace("${", r"\${") if isinstance(value, str) else value


def _with_choices(value: Any, choices: Mapping[str, str]) -> Any:
    """Hydra's node is the same for a whole sweep, but each run has its own choice of groups."""
    if isinstance(value, list):
        return [_with_choices(item, choices) for item in value]
    if not isinstance(value, str):
        return value
    return _CHOICE.sub(lambda found: choices.get(found[1], found[0]), value.replace("${hydra.", "${hydra:"))


def referenced(values: Iterable[Any]) -> set[str]:
    """Return the keys that `values` refer to with `${key}`."""
    return {key for value in values for key in _REFERENCE.findall(str(value))}


class Resolver:
    """Resolves the runs of one command. A value from outside, such as the time, is read once for all."""

    def __init__(self) -> None:
        self._outside: dict[str, Any] = {}

    def resolve(self, flat: dict[str, Any], choices: Mapping[str, str] | None = None) -> dict[str, Any]:
        """Return the flat config with every `${…}` filled in. `choices` are the run's options, by group."""
        pending = [key for key, value in flat.items() if isinstance(value, str | list) and "${" in str(value)]
        flat = flat | {key: _with_choices(flat[key], choices or {}) for key in pending}
        return flat | {key: self._value(flat, (key,)) for key in pending}

    def _value(self, flat: Mapping[str, Any], trail: tuple[str, ...]) -> Any:
        """Return the value of the last key of `trail`, which the keys before it are waiting for."""
        key = trail[-1]
        if key in trail[:-1]:
            raise InputError(f"{trail[0]} refers to itself: {' → '.join(trail)}")
        if key not in flat:
            raise InputError(f"{trail[-2]} refers to ${{{key}}}, which this run does not have")
        value = flat[key]
        if "${" not in str(value):
            return value
        if isinstance(value, str) and "\\" not in value:
            if whole := _REFERENCE.fullmatch(value):
                return self._value(flat, (*trail, whole[1]))
            if _OUTSIDE.fullmatch(value):
                return self._from_outside(key, value)
            if "${" not in _REFERENCE.sub("", _OUTSIDE.sub("", value)) and not re.search(r"\{[^}]*\{", value):
                return re.sub(r"\$\{[^}]*\}", lambda part: str(self._piece(flat, trail, part[0])), value)
        return _through_omegaconf(flat, key)

    def _piece(self, flat: Mapping[str, Any], trail: tuple[str, ...], text: str) -> Any:
        reference = _REFERENCE.fullmatch(text)
        return self._value(flat, (*trail, reference[1])) if reference else self._from_outside(trail[-1], text)

    def _from_outside(self, key: str, text: str) -> Any:
        if text not in self._outside:
            self._outside[text] = _through_omegaconf({key: text}, key)
        return self._outside[text]


def _through_omegaconf(flat: Mapping[str, Any], key: str) -> Any:
    try:
        value = OmegaConf.select(OmegaConf.create(nest(flat)), key)
        return OmegaConf.to_container(value, resolve=True) if OmegaConf.is_config(value) else value
    except (OmegaConfBaseException, RecursionError) as error:
        raise InputError(f"{key}={flat[key]}: {str(error).splitlines()[0]}") from None
