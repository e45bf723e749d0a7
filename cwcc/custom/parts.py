"""The records of a user's own model and task. Making or reading one runs none of their code."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar

from cwcc.custom.source import Source, collect
from cwcc.errors import InputError
from cwcc.record import Record

TARGET, SOURCE = "_target_", "_source_"
CUSTOMIZABLE = ("task", "model")  # the parts of a config that may have a target


@dataclass(frozen=True)
class CustomPart(Record):
    kind: ClassVar[str] = "own"
    call: str  # the config node, with its `_target_`, as JSON: a record must hash
    source_digest: str

    @property
    def node(self) -> dict[str, Any]:
        return json.loads(self.call)

    @property
    def target(self) -> str:
        return self.node[TARGET]

    def to_dict(self) -> dict[str, Any]:
        return {"kind": self.kind, TARGET: self.target, **self.node, SOURCE: self.source_digest}

    def identity(self) -> dict[str, Any]:
        return self.to_dict()


@dataclass(frozen=True)
class CustomModel(CustomPart):
    source: Source | None = field(default=None, compare=False, repr=False)  # a saved config has none

    @classmethod
    def read(cls, node: Mapping[str, Any], directories: Sequence[Path]) -> "CustomModel":
        call, source = freeze("model", node, directories, reserved=("vocabulary", "positions"))
        return cls(call, source.digest, source)

    @classmethod
    def from_dict(cls, content: Mapping[str, Any]) -> "CustomModel":
        return cls(call_of(content), content[SOURCE])


def call_of(content: Mapping[str, Any], *others: str) -> str:
    node = {key: value for key, value in content.items() if key not in ("kind", SOURCE, *others)}
    return json.dumps(node, sort_keys=True, allow_nan=False)


def freeze(
    part: str, node: Mapping[str, Any], directories: Sequence[Path], reserved: Sequence[str]
) -> tuple[str, Source]:
    """A checked config node as `CustomPart.call`, and the source of every target in it."""
    for name in ("kind", SOURCE, *reserved):
        if name in node:
            raise InputError(f"{part}.{name} is set by cwcc when there is a {TARGET}: remove or rename it")
    targets = list(_targets(node))
    for target in targets:
        names = target.split(".") if isinstance(target, str) else []
        if len(names) < 2 or not all(map(str.isidentifier, names)):
            raise InputError(f"{part}.{TARGET} must be a dotted name such as my_file.MyClass, not {target!r}")
    try:
        call = call_of(node)
    except (TypeError, ValueError):
        raise InputError(f"the fields of {part} must be finite numbers, text, lists or mappings") from None
    try:
        return call, collect(targets, directories)
    except InputError as error:
        raise InputError(f"{part}.{TARGET}={targets[0]}: {error}") from None


def _targets(node: Any) -> Iterator[Any]:
    if isinstance(node, Mapping):
        if TARGET in node:
            yield node[TARGET]
        node = list(node.values())
    for item in node if isinstance(node, list) else ():
        yield from _targets(item)
