"""Values as users state them, on a command line or in a file, read by Hydra's grammar into axes."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from hydra.core.override_parser.types import Glob, Override, Quote, QuotedString

from cwcc.config.catalog import Catalog, one_line_errors
from cwcc.config.hydra_internals import override_parser
from cwcc.config.keys import COMMAND_KEYS, CUSTOM, flatten, list_depth, part_of, takes_path, takes_text
from cwcc.config.specs import scalar
from cwcc.errors import InputError

DIRECTORIES = ("hydra.run.dir", "hydra.sweep.dir")  # Hydra's names for `output_dir`
COMMAND, PRESET, HYDRA_FILE = "command", "preset", "hydra"  # where a value is stated

Axis = tuple[Any, ...]  # the values of one key; () withdraws what lower layers say about it
Settings = dict[str, Any]  # an `Axis` or a `Stated`, by dotted key or by the name of a config group

_QUOTED = r"""(?:'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*")"""


def quoted(text: str) -> str:
    """Return `text` as one string in the override grammar, where a backslash counts only before a quote."""
    return QuotedString(text, Quote.single).with_quotes()


def literal(value: Any) -> str:
    """Return the text that the override grammar reads as the one value `value`."""
    if isinstance(value, list):
        return f"[{','.join(map(literal, value))}]"
    if isinstance(value, dict):
        return "{" + ",".join(f"{name}:{literal(item)}" for name, item in value.items()) + "}"
    if not isinstance(value, str):
        return json.dumps(value)
    bare = re.fullmatch(r"[\w./%-]+", value, re.ASCII) and scalar(value) == value and value.lower() != "null"
    return value if bare else quoted(value)


def depth(value: Any) -> int:
    """Return how deep the lists in `value` go: 0 for a number, and 2 for a list of pairs."""
    return 1 + max(map(depth, value), default=0) if isinstance(value, list) else 0


def key_of(line: str) -> str:
    """Return the key that the override `line` sets or deletes."""
    return line.partition("=")[0].lstrip("+~")


def parse_axis(key: str, text: str, options: Sequence[str] = ()) -> Axis:
    """Return the values of the override `key=text`. `options` are those of its config group, if it is one."""
    if re.fullmatch(r"[\d,.]+,0\d+[\d,]*", text):
        raise InputError(f"{key}={text}: a comma separates values; write a number as 5000, 5_000 or 0.004")
    with one_line_errors(f"cannot read {key}={text}: "):
        override = override_parser().parse_override(f"{key}={text}")
        value = override.value()
        if isinstance(value, Glob):
            return tuple(value.filter(list(options)))
        if override.is_sweep_override():
            return tuple(map(Override._convert_value, override.sweep_iterator()))
    return (value,)


def _quote_words(text: str, *, lists: bool) -> str:
    """Quote each word between the commas of `text`, so that the grammar gives it back as it was typed.

    The grammar would turn 1.10 into 1.1, and has no place for ~, brackets or accents.
    """

    def quote(found: re.Match[str]) -> str:
        word = found[0].strip()
        return word if re.fullmatch(f"|null|{_QUOTED}", word) else quoted(word)

    if re.fullmatch(r"(choice|glob|sort|range|shuffle)\(.*\)", text):
        return text
    letter = "[^][,]" if lists and text.startswith("[") else "[^,]"
    return re.sub(rf"\s*{_QUOTED}\s*(?=[],]|$)|(?:\(.*?\)|\{{.*?\}}|{letter})+", quote, text)


def _as_text(key: str, text: str) -> str:
    """Return what was typed for a key that takes text, quoted for the grammar."""
    if takes_path(key) or list_depth(key) or key in ("name", "model.init"):
        return _quote_words(text, lists=list_depth(key) > 0)
    # In a separator, a regular expression or a reference, commas and brackets are part of the text.
    return text if re.fullmatch(f"null|{_QUOTED}(,{_QUOTED})*", text) else quoted(text)


@dataclass(frozen=True)
class Stated:
    """A value as the user wrote it. It is read once it is known whether it goes to the user's own code."""

    key: str
    value: Any
    source: str  # COMMAND, PRESET or HYDRA_FILE

    def axis(self, users: bool = False) -> Axis:
        """Return its values. In a file, a list is a sweep if it is deeper than one value of the key."""
        key, value = self.key, self.value
        text = takes_text(key) and not users
        nested = re.search(r"\$\{[^}]*\$\{", str(value))  # the grammar cannot read ${a.${b}}
        if (users and self.source == HYDRA_FILE) or (nested and isinstance(value, str)):
            axis: Axis = (value,)
        elif isinstance(value, str) and not text:
            axis = parse_axis(key, value)
        elif self.source == COMMAND:
            axis = parse_axis(key, _as_text(key, value))
        else:
            value = value if text else scalar(value)
            one_value = 0 if users and takes_text(key) else list_depth(key)
            axis = tuple(value) if depth(value) > one_value else (value,)
        if not axis:
            raise InputError(f"{key}={self.value} gives no values")
        if any(isinstance(each, dict) for each in axis):
            raise InputError(f"{key} cannot sweep over dictionaries: make each an arm of a preset")
        if key in COMMAND_KEYS and list_depth(key) and len(axis) > 1:
            return (list(axis),)  # these cannot be swept, so tags=a,b can only mean a list
        return axis


def _options(group: str, value: Any, catalog: Catalog) -> list[Any]:
    """Return the names that `value`, which is text or a list, gives for the files of `group`."""
    if isinstance(value, list | None):
        return value or []
    axis = parse_axis(group, _quote_words(str(value), lists=True), catalog.options(group))
    return [name for each in axis for name in (each if isinstance(each, list) else [each])]


def read_setting(key: str, value: Any, source: str, catalog: Catalog) -> Settings:
    """Return the settings that `key` with `value` stands for. `schedule={start:0,width:9}` makes two."""
    if source == COMMAND and re.fullmatch(r"\{\s*\w+\s*:.*\}", value) and not takes_text(key):
        content, *others = parse_axis(key, value)
        if not others:
            return {name: (each,) for name, each in flatten({key: content}).items()}
    group = key if key == "model.kind" else key.removesuffix(".kind")
    if group in catalog.groups:
        names = _options(group, value, catalog)
        if not names:
            raise InputError(f"{group} has no value")
        return {group: tuple(dict.fromkeys(catalog.require(group, name or "none") for name in names))}
    stated = Stated(key, value, source)
    return {key: stated if part_of(key) in (*CUSTOM, "metrics") else stated.axis()}


def hydra_override(line: str, catalog: Catalog) -> str:
    """Return `line`, which sets a key of Hydra's. Refuse one that would be ignored, or fail later."""
    key = key_of(line)
    value, *others = parse_axis(key, line.partition("=")[2]) or [None]
    if others:
        raise InputError(f"{line}: Hydra's own settings cannot be swept; quote a value that holds a comma")
    unused = re.match(r"hydra[./](sweep\.subdir|sweeper|(job|hydra)_logging)", key)
    if unused and value not in ("none", "disabled", "basic"):
        raise InputError(
            f"{key} is not supported, since cwcc plans, stores and logs its own runs: leave it out"
        )
    if key == "hydra/launcher":
        catalog.require(key, value)
    return line


@dataclass
class CommandLine:
    """A command's overrides, sorted by what they set. `experiments` are the names of its presets."""

    settings: Settings = field(default_factory=dict)
    experiments: list[str] = field(default_factory=list)
    hydra: list[str] = field(default_factory=list)  # the overrides of Hydra's own settings
    lines: list[str] = field(default_factory=list)  # all the others, as they were typed


def read_overrides(lines: Sequence[str], catalog: Catalog) -> CommandLine:
    """Return the overrides `lines`, parsed.

    `key=`, `+key=` and `++key=` all set a key. Whether the key exists is checked later, for every prefix.
    """
    result = CommandLine()
    for line in lines:
        name, equals, text = line.partition("=")
        key = key_of(line)
        if not equals and not line.startswith("~"):
            raise InputError(f"cannot read {line!r}: write key=value, with no spaces in a list")
        if key.startswith(("hydra.", "hydra/")):
            if key in DIRECTORIES:
                line = name + equals + _as_text("output_dir", text)
            result.hydra.append(hydra_override(line, catalog))
            continue
        result.lines.append(line)
        if key == "experiment":
            names = [] if text in ("", "null") else _options(key, text, catalog)
            result.experiments = result.experiments + names if names else []
        elif line.startswith("~"):
            can_be_none = key in catalog.groups and "none" in catalog.options(key)
            result.settings[key] = ("none",) if can_be_none else ()
        else:
            result.settings |= read_setting(key, text, COMMAND, catalog)
    return result
