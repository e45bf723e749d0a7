"""Hydra's override grammar, read into axes of values. A range is counted here, never expanded."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from hydra.core.override_parser.types import ChoiceSweep, Glob, Override, Quote, QuotedString, RangeSweep
from hydra.errors import HydraException

from cwcc.config.arms import Axis, TwoReadings, size
from cwcc.config.catalog import Catalog
from cwcc.config.hydra_internals import make_parser, unquoted
from cwcc.config.keys import COMMAND_KEYS, KINDS, flatten, list_depth, takes_path, takes_text
from cwcc.config.ranges import Span
from cwcc.config.yaml_files import stem
from cwcc.errors import InputError

DIRECTORIES = ("hydra.run.dir", "hydra.sweep.dir")  # Hydra's names for `output_dir`

_QUOTED = r"'(?:\\.|[^'\\])*'|\"(?:\\.|[^\"\\])*\""
_WORD = re.compile(rf"\s*(?:{_QUOTED})\s*(?=,|$)|(?:\$\{{[^}}]*\}}+|[^,])+")  # up to the next comma
_parser = cache(make_parser)


def quoted(text: str) -> str:
    """Return `text` as one string in the override grammar, where a backslash counts only before a quote."""
    return QuotedString(text, Quote.single).with_quotes()


def literal(value: Any) -> str:
    """Return the text that the override grammar reads as the one value `value`."""
    if isinstance(value, list | tuple):
        return f"[{','.join(map(literal, value))}]"
    if isinstance(value, dict):
        return f"{{{','.join(f'{name}:{literal(item)}' for name, item in value.items())}}}"
    if not isinstance(value, str):
        return json.dumps(value)
    bare = re.fullmatch(r"(?!(null|true|false|inf|nan)$)[a-z_/][\w./-]*", value, re.ASCII | re.IGNORECASE)
    return value if bare else quoted(value)


def key_of(line: str) -> str:
    """Return the key that the override `line` sets or deletes."""
    return line.partition("=")[0].lstrip("+~")


def parse(line: str) -> Override:
    """Return `line` as Hydra's grammar reads it, or raise `InputError`."""
    try:
        return _parser().parse_override(line)
    except (HydraException, ValueError, OverflowError) as error:
        if "=" not in line:
            raise InputError(f"cannot read {line!r}: write key=value, with no spaces in a list") from None
        cause = error.__cause__ if isinstance(error.__cause__, InputError | TypeError) else error
        raise InputError(f"cannot read {line!r}: {str(cause).splitlines()[0]}") from None


def _quote_words(words: str) -> str:
    def quote(found: re.Match[str]) -> str:
        word = found[0].strip()
        return word if re.fullmatch(f"null|{_QUOTED}", word) else quoted(word)

    return _WORD.sub(quote, words)


def _as_typed(key: str, text: str, parses: bool) -> str:
    """Return `text` quoted so that the grammar gives it back as typed. `parses` says if it takes it bare.

    The grammar would turn 1.10 into 1.1, and has no place for ~, brackets or accents.
    """
    if "." in key and not takes_path(key) and not list_depth(key):
        # In a separator or a regular expression, commas and brackets are part of the text.
        return (
            text if parses and re.fullmatch(rf"null|(?:{_QUOTED})(?:,(?:{_QUOTED}))*", text) else quoted(text)
        )
    if re.fullmatch(r"(choice|glob|sort|range|shuffle)\(.*\)|\{.*:.*\}", text):
        return text
    if (list_depth(key) or key == "experiment") and re.fullmatch(r"\[.*\]", text):
        inside = rf"(?<=\[)(?:{_QUOTED}|[^][])*(?=\])"
        return re.sub(inside, lambda found: _quote_words(found[0]), text)
    return _quote_words(text) if parses or not takes_path(key) else quoted(text)


def read_axis(key: str, text: str, catalog: Catalog) -> Axis:
    """Return the values that `key=text` gives on a command line."""
    options = catalog.options(key) if key in (*catalog.groups, "experiment") else None
    if options is None and not takes_text(key):
        return axis_of(parse(f"{key}={text}"))
    bare = None
    with suppress(InputError):
        bare = axis_of(parse(f"{key}={text}"), options)
    typed = axis_of(parse(f"{key}={_as_typed(key, text, bare is not None)}"), options)
    if isinstance(typed, Span) and (options is not None or not list_depth(key)):
        raise InputError(f"{key}={text}: {key} takes names, not a range")
    return TwoReadings(typed, bare) if bare is not None and isinstance(typed, tuple) else typed


def axis_of(override: Override, options: Sequence[str] | None = None) -> Axis:
    """Return the values of a parsed override. `options` are those of its config group, if it names one."""
    line, value = str(override.input_line), override.value()
    axis: Axis = (value,)
    if isinstance(value, RangeSweep):
        try:
            axis = Span.read(value)
        except InputError as error:
            raise InputError(f"{line}: {error}") from None
    elif isinstance(value, ChoiceSweep):
        if any(isinstance(item, str) and re.fullmatch(r"0\d+", item) for item in value.list[1:]):
            raise InputError(f"{line}: a comma separates values; write a number as 5000, 5_000 or 0.004")
        axis = tuple(map(unquoted, value.list))
    elif isinstance(value, Glob):
        if options is None:
            raise InputError(f"{line}: glob() chooses among the files of a config group, such as model")
        axis = tuple(value.filter(list(options)))
    elif override.is_sweep_override():
        raise InputError(f"{line}: an interval cannot be listed; use range(start,stop,step)")
    if not size(axis):
        raise InputError(f"{line} gives no values")
    return axis


def settings_of(key: str, axis: Axis, catalog: Catalog) -> Iterator[tuple[str, Axis]]:
    """Yield the (key, values) pairs that `key` with the values `axis` stands for.

    A group's options are checked, and `schedule={start:0,width:100}` is opened into its fields.
    """
    if key.removesuffix(".kind") in KINDS:
        key = key.removesuffix(".kind")
    if isinstance(axis, tuple) and any(isinstance(value, dict) for value in axis):
        if len(axis) > 1:
            raise InputError(f"{key} cannot sweep over dictionaries: make each an arm of a preset")
        for name, value in flatten(axis[0], f"{key}."):
            yield from settings_of(name, (value,), catalog)
    elif key in catalog.groups:
        if axis in ((), (None,)) and "none" in catalog.options(key):
            axis = ("none",)
        options: dict[str, None] = {}
        for value in axis:
            option = stem(str(value))
            catalog.require(key, option)
            options[option] = None
        yield key, tuple(options)
    elif key in COMMAND_KEYS and list_depth(key) and isinstance(axis, tuple) and len(axis) > 1:
        yield key, (list(axis),)  # these cannot be swept, so tags=a,b can only mean a list
    else:
        yield key, axis


def check_hydra(override: Override, catalog: Catalog) -> None:
    """Raise `InputError` for a setting of Hydra's own that would be ignored, or fail once work had begun."""
    key, line = override.key_or_group, override.input_line
    if override.is_sweep_override():
        raise InputError(f"{line}: Hydra's own settings cannot be swept; quote a value that holds a comma")
    if key == "hydra.sweep.subdir":
        raise InputError(f"{key} is not used, as each run is stored under its id: set hydra.sweep.dir alone")
    if re.match(r"hydra[./](job|hydra)_logging", key) and override.value() not in ("none", "disabled"):
        raise InputError(f"{key} is not supported: each sweep and run has a log in output_dir")
    if key.startswith("hydra.sweeper") or (key == "hydra/sweeper" and override.value() != "basic"):
        raise InputError(f"{line}: cwcc plans its own sweeps; list the values, as seed=0,1,2")
    if key == "hydra/launcher" and not override.is_delete():
        catalog.require(key, str(override.value()))


@dataclass
class CommandLine:
    """A command's overrides, sorted by what they set. `experiments` are the names of its presets."""

    settings: dict[str, Axis] = field(default_factory=dict)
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
        override = parse(f"{name}=" if equals else line)
        key = override.key_or_group
        if override.is_hydra_override():
            if key in DIRECTORIES and equals:
                line = f"{name}={','.join(map(literal, read_axis('output_dir', text, catalog)))}"
            check_hydra(parse(line), catalog)
            result.hydra.append(line)
            continue
        if override.package is not None:
            raise InputError(f"{line}: a group cannot be moved to another package with @")
        result.lines.append(line)
        axis = () if override.is_delete() else read_axis(key, text, catalog)
        if key == "experiment":
            names = [name for value in axis for name in (value if isinstance(value, list) else [value])]
            given = [str(name) for name in names if name is not None]
            result.experiments = [*result.experiments, *given] if given else []
        else:
            result.settings.update(settings_of(key, axis, catalog))
    return result
