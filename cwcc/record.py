"""The base of every part of a run's spec: frozen data that checks itself, prints and hashes."""

import hashlib
import json
from dataclasses import dataclass, field, fields
from typing import Any


def added(default: Any, *, original: Any = ...) -> Any:
    """A field that stays out of run ids while it has its `original` value (by default, its default).

    Declare every new field this way, and old ids survive it.
    """
    return field(default=default, metadata={"original": default if original is ... else original})


def digest(content: object) -> str:
    """Sixteen hex digits that name plain data."""
    text = json.dumps(content, sort_keys=True, separators=(",", ":"))
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def _plain(value: Any) -> Any:
    return [_plain(item) for item in value] if isinstance(value, tuple) else value


@dataclass(frozen=True)
class Record:
    def to_dict(self) -> dict[str, Any]:
        """The fields as plain data, led by `kind` where the record has one."""
        kind = {"kind": self.kind} if hasattr(self, "kind") else {}
        return kind | {item.name: _plain(getattr(self, item.name)) for item in fields(self)}

    def identity(self) -> dict[str, Any]:
        """The part of `to_dict` that goes into a run id."""
        content = self.to_dict()
        for item in fields(self):
            if "original" in item.metadata and getattr(self, item.name) == item.metadata["original"]:
                del content[item.name]
        return content

    def _set(self, **checked: Any) -> None:
        """Store validated values from `__post_init__`, so that 1, 1.0 and 1e0 make one record."""
        for name, value in checked.items():
            object.__setattr__(self, name, value)
