"""The config's dotted keys, taken from the fields of the specs, and the message for one that is not there."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import MISSING, fields
from difflib import get_close_matches
from functools import cache
from typing import Any

from cwcc.custom.parts import CUSTOMIZABLE, TARGET
from cwcc.errors import InputError
from cwcc.spec import OPTIMIZERS, ModelSpec, RunSpec
from cwcc.spec.decay import DecaySpec
from cwcc.spec.schedules import SCHEDULES
from cwcc.tasks import TASKS

REQUIRED = "???"  # OmegaConf's mark for a value that the user must give
KINDS: dict[str, Mapping[str, type]] = {"task": TASKS, "optimizer": OPTIMIZERS, "schedule": SCHEDULES}
PARTS = ("task", "model", "optimizer", "schedule", "decay")
PATHS = ("output_dir", "task.train", "task.test")
LISTS = {"optimizer.betas": 1, "schedule.points": 2}  # keys whose single value is a list, and its depth


def flatten(content: Mapping[Any, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in content.items():
        if isinstance(value, Mapping):
            yield from flatten(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def nest(flat: Mapping[str, Any]) -> dict[str, Any]:
    content: dict[str, Any] = {}
    for key, value in flat.items():
        *parents, name = key.split(".")
        node = content
        for parent in parents:
            node = node.setdefault(parent, {})
        node[name] = value
    return content


def _fields_of(record: type) -> dict[str, Any]:
    return {item.name: REQUIRED if item.default is MISSING else item.default for item in fields(record)}


@cache
def keys_of(part: str, kind: str | None) -> dict[str, Any]:
    """The keys of one part of the config, with the values that stand where a config file is silent."""
    if part not in KINDS:
        content = _fields_of({"model": ModelSpec, "decay": DecaySpec}[part])
    elif kind == "files":
        content = {"kind": kind, "train": REQUIRED, "test": REQUIRED}
    else:
        content = {"kind": kind} | _fields_of(KINDS[part][str(kind)])
    if "strength" in content:
        content["budget"] = None
    if "seed" in content:
        content["seed"] = "${seed}"
    return dict(flatten(content, f"{part}."))


@cache
def top_keys() -> dict[str, Any]:
    run = {name: value for name, value in _fields_of(RunSpec).items() if name not in PARTS}
    return run | {"engine": "auto", "output_dir": "outputs", "max_runs": 200_000}


@cache
def owners() -> dict[str, list[str]]:
    """Every key, with the choices that have it, as `schedule=window`."""
    result: dict[str, list[str]] = {key: [] for key in top_keys()}
    for part in PARTS:
        for kind in KINDS.get(part, [None]):
            for key in keys_of(part, kind):
                result.setdefault(key, []).append(f"{part}={kind}" if kind else f"the built-in {part}")
    return result


def own_keys(flat: Collection[str]) -> list[str]:
    """The keys of the parts that have a `_target_`. They are whatever the user states."""
    parts = tuple(f"{part}." for part in CUSTOMIZABLE if f"{part}.{TARGET}" in flat)
    return [key for key in flat if key.startswith(parts)] if parts else []


def suggestion(word: str, options: Collection[str]) -> str:
    """A closing question for an error message, or nothing."""
    last = word.rpartition(".")[2]
    close = [option for option in options if option.rpartition(".")[2] == last]
    close = close or get_close_matches(word.lower(), options, n=1, cutoff=0.75)
    return f"; did you mean {' or '.join(close)}?" if close else ""


def unknown_key(key: str, where: str = "", own: Collection[str] = ()) -> InputError:
    """`own` are the keys of the user's own models and tasks."""
    if key.rpartition(".")[2] == "weight_decay":
        return InputError(f"{where}unknown key {key}: decay is set by schedule.strength or schedule.budget")
    part, dot, _ = key.partition(".")
    if theirs := [name for name in own if name.startswith(f"{part}.")]:
        hint = suggestion(key, theirs) or f"; give it a default in the {part}'s config file"
        return InputError(f"{where}unknown key {key}{hint}")
    known = [name for name in owners() if not name.endswith(".kind")]
    beside = [name.removeprefix(f"{part}.") for name in known if name.startswith(f"{part}.")]
    others = f"; {part} has {', '.join(beside)}" if beside else "; --help lists the keys"
    groups = [] if dot else ["experiment", "task", "model", "optimizer", "schedule"]
    return InputError(f"{where}unknown key {key}{suggestion(key, [*known, *groups]) or others}")
