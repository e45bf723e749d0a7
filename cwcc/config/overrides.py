"""Hydra's override grammar, read into axes of values. A range is counted here, never expanded."""

import math
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from decimal import Decimal
from fractions import Fraction
from functools import cache
from typing import Any

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import ChoiceSweep, Glob, Override, Quote, QuotedString, RangeSweep
from hydra.errors import HydraException

from cwcc.config.arms import Axis, Span, TwoReadings
from cwcc.config.catalog import Catalog
from cwcc.config.hydra_internals import unquoted
from cwcc.config.keys import KINDS, flatten, list_depth, takes_path, takes_text
from cwcc.errors import InputError


@cache
def _parser() -> OverridesParser:
    return OverridesParser.create()


def quoted(text: str) -> str:
    """`text` as one string in the override grammar, where a backslash counts only before a quote."""
    return QuotedString(text, Quote.single).with_quotes()


def parse(line: str) -> Override:
    """Return `line` as Hydra's grammar reads it, or raise `InputError`."""
    try:
        return _parser().parse_override(line)
    except (HydraException, ValueError, OverflowError) as error:
        if "=" not in line:
            raise InputError(f"cannot read {line!r}: write key=value, with no spaces in a list") from None
        raise InputError(f"cannot read {line!r}: {str(error).splitlines()[0]}") from None


def _quote_words(key: str, text: str) -> str:
    """Put quotes around each word of `text`, so that the grammar gives it back as it was typed.

    The grammar would turn 1.10 into 1.1, and has no place for ~, brackets or accents.
    """
    if text.strip() == "null" or re.match(r"""\[?\s*(['"]).*\1""", text, re.DOTALL):
        return text  # the user has quoted it for Hydra
    if not text.strip() or ("." in key and takes_text(key) and not takes_path(key) and not list_depth(key)):
        return quoted(text)  # a separator or a regular expression, in which a comma is part of the text
    if re.fullmatch(r"(choice|glob|sort|range|shuffle)\(.*\)", text):
        return text
    if re.fullmatch(r"\{.*:.*\}", text):
        return text  # a dictionary of fields
    word = r"(?:\$\{[^}]*\}+|[^,])+"

    def each(words: str) -> str:
        return re.sub(word, lambda found: quoted(found[0].strip()), words)

    if (list_depth(key) or key == "experiment") and re.fullmatch(r"\[.*\]", text):
        return re.sub(r"(?<=\[)[^][]*(?=\])", lambda found: each(found[0]), text)
    return each(text)


def read_axis(key: str, text: str, catalog: Catalog) -> Axis:
    """Return the values that `key=text` gives on a command line."""
    options = catalog.options(key) if key in (*catalog.groups, "experiment") else None
    if options is None and not takes_text(key):
        return axis_of(parse(f"{key}={text}"))
    as_text = axis_of(parse(f"{key}={_quote_words(key, text)}"), options)
    with suppress(InputError):
        return TwoReadings(as_text, axis_of(parse(f"{key}={text}"), options))
    return as_text


def _span(line: str, sweep: RangeSweep) -> Span:
    bounds: list[Any] = [sweep.start, sweep.stop, sweep.step]
    if not all(isinstance(bound, int) for bound in bounds):
        if not all(math.isfinite(bound) for bound in bounds):
            raise InputError(f"{line}: a range needs finite bounds")
        bounds = [Decimal(f"{bound:.15g}") for bound in bounds]
    start, stop, step = bounds
    if step == 0:
        raise InputError(f"{line}: a range's step must not be 0")
    return Span(start, step, max(math.ceil(Fraction(stop - start) / Fraction(step)), 0))


def axis_of(override: Override, options: Sequence[str] | None = None) -> Axis:
    """The override's values. `options` are those of its config group, if it names one."""
    line, value = str(override.input_line), override.value()
    axis: Axis
    if isinstance(value, RangeSweep):
        axis = _span(line, value)
    elif isinstance(value, ChoiceSweep):
        axis = tuple(map(unquoted, value.list))
        if (
            any(isinstance(item, str) and re.fullmatch(r"0\d+", item) for item in axis[1:])
            and "'" not in line
        ):
            raise InputError(f"{line}: a comma separates values; write a number as 5000, 5_000 or 0.004")
    elif isinstance(value, Glob):
        if options is None:
            raise InputError(f"{line}: glob() chooses among the files of a config group, such as model")
        axis = tuple(value.filter(list(options)))
    elif override.is_sweep_override():
        raise InputError(f"{line}: an interval cannot be listed; use range(start,stop,step)")
    else:
        axis = (value,)
    if axis == () or (isinstance(axis, Span) and not axis.size):
        raise InputError(f"{line} gives no values")
    return axis


def settings_of(key: str, axis: Axis, catalog: Catalog) -> Iterator[tuple[str, Axis]]:
    """Checks a group's options, and opens `schedule={start:0,width:100}` into its fields."""
    if key.removesuffix(".kind") in KINDS:
        key = key.removesuffix(".kind")
    if isinstance(axis, tuple) and any(isinstance(value, dict) for value in axis):
        if len(axis) > 1:
            raise InputError(f"{key} cannot sweep over dictionaries: make each an arm of a preset")
        for name, value in flatten(axis[0], f"{key}."):
            yield from settings_of(name, (value,), catalog)
    elif key in catalog.groups:
        if key == "schedule" and axis in ((), (None,)):
            axis = ("none",)
        options: dict[str, None] = {}
        for value in axis:
            option = str(value).removesuffix(".yaml")
            catalog.require(key, option)
            options[option] = None
        yield key, tuple(options)
    else:
        yield key, axis


def check_hydra(override: Override, catalog: Catalog) -> None:
    """Refuse the settings of Hydra's own that would be ignored, or fail only once work had begun."""
    key, line = override.key_or_group, override.input_line
    if override.is_sweep_override():
        raise InputError(f"{line}: Hydra's own settings cannot be swept; quote a value that holds a comma")
    if key in ("hydra.run.dir", "hydra.sweep.dir", "hydra.sweep.subdir"):
        raise InputError(f"{key} is not used, as runs are stored by id: set output_dir instead")
    if key.startswith("hydra.sweeper") or (key == "hydra/sweeper" and override.value() != "basic"):
        raise InputError(f"{line}: cwcc plans its own sweeps; list the values, as seed=0,1,2")
    if key == "hydra/launcher" and not override.is_delete():
        catalog.require(key, str(override.value()))


@dataclass
class CommandLine:
    settings: dict[str, Axis] = field(default_factory=dict)
    experiments: list[str] = field(default_factory=list)
    hydra: list[str] = field(default_factory=list)


def read_overrides(lines: Sequence[str], catalog: Catalog) -> CommandLine:
    """`key=`, `+key=` and `++key=` all set a key: whether it exists is checked later, for every prefix."""
    result = CommandLine()
    for line in lines:
        name, equals, text = line.partition("=")
        override = parse(f"{name}=" if equals else line)
        key = override.key_or_group
        if override.is_hydra_override():
            check_hydra(parse(line), catalog)
            result.hydra.append(line)
            continue
        if override.package is not None:
            raise InputError(f"{line}: a group cannot be moved to another package with @")
        axis = () if override.is_delete() else read_axis(key, text, catalog)
        if key == "experiment":
            names = [name for value in axis for name in (value if isinstance(value, list) else [value])]
            given = [str(name) for name in names if name is not None]
            result.experiments = [*result.experiments, *given] if given else []
        else:
            result.settings.update(settings_of(key, axis, catalog))
    return result
