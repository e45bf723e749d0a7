"""The records of a user's own code. Making or reading one runs none of their code."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field, fields, replace
from functools import partial
from operator import is_
from pathlib import Path
from typing import Any, ClassVar, Self

from cwcc.custom.execution import Observer, bind
from cwcc.custom.source import TARGET, Source, collect
from cwcc.errors import InputError, flag
from cwcc.record import Record

SOURCE = "_source_"


@dataclass(frozen=True)
class CustomPart(Record):
    """A part of a run that is made by calling a user's `_target_`, whose source is named by its digest."""

    kind: ClassVar[str] = "own"
    call: str  # the config node, with its `_target_`, as JSON: a record must hash
    source_digest: str

    @property
    def node(self) -> dict[str, Any]:
        """The config node, with its `_target_` and its arguments."""
        return json.loads(self.call)

    @property
    def target(self) -> str:
        """The dotted name of the function or class to call."""
        return self.node[TARGET]

    def to_dict(self) -> dict[str, Any]:
        return {"kind": self.kind, TARGET: self.target, **self.node, SOURCE: self.source_digest}

    def identity(self) -> dict[str, Any]:
        return self.to_dict()


@dataclass(frozen=True)
class CustomCode(CustomPart):
    """A custom part whose code runs in the workers. The store keeps its source, wherever in a spec it is."""

    source: Source | None = field(default=None, compare=False, repr=False)  # a saved config has none

    @classmethod
    def from_dict(cls, content: Mapping[str, Any]) -> Self:
        """Return the part that `to_dict` turned into `content`, without its source."""
        return cls(call_of(content), content[SOURCE])

    def load(self, observer: Observer = nullcontext) -> partial[Any]:
        """Import the frozen source afresh, and return the target with its arguments filled in."""
        if self.source is None:
            raise InputError(
                f"the source of {self.target} is not in a saved config: "
                f"it is in the outputs directory, as code/{self.source_digest}.json"
            )
        # Without its origins, the copy finds no neighbouring file here that a worker would miss.
        return bind(replace(self.source, origins={}), self.node, observer)


@dataclass(frozen=True)
class CustomModel(CustomCode):
    """A user's own torch module."""

    @classmethod
    def read(cls, node: Mapping[str, Any], directories: Sequence[Path]) -> "CustomModel":
        """Return the model of a config `node`, with its source as found in `directories` or on the path."""
        call, source = freeze("model", node, directories, reserved=("vocabulary", "positions"))
        return cls(call, source.digest, source)


@dataclass(frozen=True)
class WithCode(Record):
    """A record with fields of cwcc's own beside a user's `code`. The two share one node of the config."""

    kind: ClassVar[str] = CustomPart.kind
    group: ClassVar[str]  # that node's key
    code: CustomCode = field(kw_only=True)

    @classmethod
    def read(cls, node: Mapping[str, Any], directories: Sequence[Path], key: str = "") -> Self:
        """Return the record of the config `node` at `key`, with its source as found in `directories`."""
        ours, theirs = cls._split(node)
        call, source = freeze(key or cls.group, theirs, directories, reserved=())
        return cls(**ours, code=CustomCode(call, source.digest, source))

    @classmethod
    def from_dict(cls, content: Mapping[str, Any]) -> Self:
        """Return the record that `to_dict` turned into `content`, without its source."""
        ours, theirs = cls._split(content)
        return cls(**ours, code=CustomCode.from_dict(theirs))

    @classmethod
    def _split(cls, node: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
        names = {item.name for item in fields(cls)} - {"code"}
        ours = {key: value for key, value in node.items() if key in names}
        return ours, {key: value for key, value in node.items() if key not in names}

    def to_dict(self) -> dict[str, Any]:
        content = super().to_dict()
        return content.pop("code") | content

    def identity(self) -> dict[str, Any]:
        content = super().identity()
        return content.pop("code") | content


def map_code(value: Any, change: Callable[[CustomCode], CustomCode]) -> Any:
    """Return `value`, a record or a tuple, with `change` applied to each `CustomCode` anywhere inside it."""
    if isinstance(value, CustomCode):
        return change(value)
    if isinstance(value, tuple):
        items = tuple(map_code(item, change) for item in value)
        return value if all(map(is_, items, value)) else items
    if not isinstance(value, Record):
        return value
    inner = {item.name: map_code(getattr(value, item.name), change) for item in fields(value)}
    changed = {name: new for name, new in inner.items() if new is not getattr(value, name)}
    return replace(value, **changed) if changed else value


def call_of(content: Mapping[str, Any], *others: str) -> str:
    """Return the saved part `content` as `CustomPart.call`, leaving out cwcc's own keys and `others`."""
    node = {key: value for key, value in content.items() if key not in ("kind", SOURCE, *others)}
    return json.dumps(node, sort_keys=True, allow_nan=False)


def freeze(
    part: str, node: Mapping[str, Any], directories: Sequence[Path], reserved: Sequence[str]
) -> tuple[str, Source]:
    """Check the config `node` of `part`. Return it as `CustomPart.call`, and the source of its targets.

    `directories` are searched for that source, and `reserved` names the arguments that cwcc itself gives.
    """
    for name in ("kind", SOURCE, *reserved):
        if name in node:
            raise InputError(f"{part}.{name} is set by cwcc when there is a {TARGET}: remove or rename it")
    targets = list(_targets(part, node))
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


def _targets(part: str, node: Any) -> Iterator[Any]:
    if isinstance(node, Mapping):
        if TARGET in node:
            yield node[TARGET]
            if node.get("_convert_", "all") not in ("all", "partial", "object"):
                raise InputError(f"{part}._convert_: a {TARGET} always gets plain lists and dicts; remove it")
            for key in node.keys() & {"_partial_", "_recursive_"}:
                flag(f"{part}.{key}", node[key])
        node = list(node.values())
    for item in node if isinstance(node, list) else ():
        yield from _targets(part, item)
