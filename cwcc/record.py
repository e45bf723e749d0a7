"""The base of every part of a run's spec: frozen data that checks itself, prints and hashes."""

import hashlib
import json
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any


def added(default: Any) -> Any:
    """Return a field that stays out of run ids while it has its `default` value.

    Declare every new field this way, and old ids survive it.
    """
    return field(default=default, metadata={"original": default})


def inert(default: Any) -> Any:
    """Return a field of `RunSpec` that never touches the weights, so that it stays out of trunk hashes."""
    return field(default=default, metadata={"inert": True})


def digest(content: object) -> str:
    """Return sixteen hex digits that name `content`, which is plain data."""
    text = json.dumps(content, sort_keys=True, separators=(",", ":"))
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def _plain(value: Any) -> Any:
    if isinstance(value, Record):
        return value.to_dict()
    return [_plain(item) for item in value] if isinstance(value, tuple) else value


_ORIGINALS: dict[type, dict[str, Any]] = {}


def _originals(record: Any) -> dict[str, Any]:
    """Return the settings of a `record`, each with the value at which it stays out of ids."""
    if type(record) not in _ORIGINALS:
        kind = {"kind": ...} if hasattr(record, "kind") else {}
        settings = {item.name: item.metadata.get("original", ...) for item in fields(record) if item.init}
        _ORIGINALS[type(record)] = kind | settings
    return _ORIGINALS[type(record)]


@dataclass(frozen=True)
class Record:
    """A frozen dataclass of settings, which may hold other records."""

    def to_dict(self) -> dict[str, Any]:
        """Return the fields as plain data, led by `kind` where the record has one."""
        return {name: _plain(getattr(self, name)) for name in _originals(self)}

    def identity(self) -> dict[str, Any]:
        """Return what goes into a run id: `to_dict`, without the `added` fields that are not in use."""
        return dict(self._identity)

    @cached_property
    def _identity(self) -> dict[str, Any]:
        content = {}
        for name, original in _originals(self).items():
            value = getattr(self, name)
            if value != original:
                content[name] = value.identity() if isinstance(value, Record) else _plain(value)
        return content

    def _set(self, **checked: Any) -> None:
        """Store validated values from `__post_init__`, so that 1, 1.0 and 1e0 make one record."""
        for name, value in checked.items():
            object.__setattr__(self, name, value)
