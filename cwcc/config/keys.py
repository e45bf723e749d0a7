"""The config's dotted keys, and the message for a key that no run has.

No list of keys is kept here. A part's keys are the arguments of its class, or of the class's `read` method if
it has one, and their annotations say how a value is read.
"""

import inspect
from collections.abc import Collection, Iterable, Mapping, Sequence
from difflib import get_close_matches
from functools import cache
from pathlib import Path
from typing import Any, get_args, get_origin, get_type_hints

from cwcc.custom.parts import TARGET, CustomModel, WithCode
from cwcc.errors import InputError
from cwcc.spec import OPTIMIZERS, ModelSpec, RunSpec
from cwcc.spec.decay import DecaySpec
from cwcc.spec.interventions import INTERVENTIONS, CustomIntervention
from cwcc.spec.optimizers import CustomOptimizer
from cwcc.spec.schedules import SCHEDULES
from cwcc.tasks import TASKS
from cwcc.tasks.custom import CustomTask

REQUIRED = "???"  # OmegaConf's mark for a value that the user must give
RECIPE = "task.recipe."  # under it, the defaults that a task brings to the other parts
TESTS = "task.tests."  # under it, the files of further test sets, each read as `task.test` is

# The parts of a run, with the class of each kind.
PARTS: dict[str, Mapping[Any, type]] = {
    "task": TASKS,
    "optimizer": OPTIMIZERS,
    "schedule": SCHEDULES,
    "intervention": INTERVENTIONS,
    "model": {None: ModelSpec},
    "decay": {None: DecaySpec},
}
TIMED = ("optimizer", "schedule", "intervention")  # the parts that act over time
# The parts that a `_target_` can replace, with the class that then stands for each.
CUSTOM: dict[str, Any] = {
    "task": CustomTask,
    "model": CustomModel,
    "optimizer": CustomOptimizer,
    "intervention": CustomIntervention,
}

# The keys that have one value for a sweep and are in no run's id, with their types.
COMMAND_KEYS = {
    "output_dir": Path,
    "max_runs": int,
    "name": str,
    "tags": list[str],
    "metric": str,
    "margin": float,
    "looks": list[int],
    "reference": str,
    "seed_start": int,
}
AUTO_KEYS = ("looks", "reference", "seed_start")  # only `seed=auto` has these


def flatten(content: Mapping[Any, Any], prefix: str = "") -> dict[str, Any]:
    """Return the values of a nested mapping by their dotted keys, which start with `prefix`."""
    flat: dict[str, Any] = {}
    for name, value in content.items():
        key = f"{prefix}{name}"
        inner = flatten(value, key + ".") if isinstance(value, Mapping) else {key: value}
        for repeated in inner.keys() & flat:
            raise InputError(f"{repeated} is given twice")
        flat |= inner
    return flat


def nest(flat: Mapping[str, Any]) -> dict[str, Any]:
    """Return the nested mapping that has these dotted keys. This is the inverse of `flatten`."""
    content: dict[str, Any] = {}
    for key, value in flat.items():
        *parents, name = key.split(".")
        node = content
        for parent in parents:
            if node.get(parent) is None:
                node[parent] = {}
            node = node[parent]
            if not isinstance(node, dict):
                raise InputError(f"{key}: {parent} is given both a value and fields of its own")
        node[name] = value
    return content


def in_common(mappings: Iterable[Mapping[str, Any]]) -> dict[str, Any]:
    """Return the items that all of `mappings` have."""
    first, *others = mappings
    return {key: value for key, value in first.items() if all(each.get(key, ...) == value for each in others)}


def part_of(key: str) -> str:
    """Return what comes before the first dot of `key`."""
    return key.partition(".")[0]


def constructor(part: str, kind: str | None) -> Any:
    """Return what builds this kind of part: its class, or the class's `read` method if it reads files."""
    record = PARTS[part][kind]
    return getattr(record, "read", record)


def _arguments(build: Any) -> dict[str, Any]:
    arguments = inspect.signature(build).parameters.values()
    return {each.name: REQUIRED if each.default is each.empty else each.default for each in arguments}


@cache
def keys_of(part: str, kind: str | None) -> dict[str, Any]:
    """Return the dotted keys of one kind of part, with the values that stand where config files give none.

    With `TARGET` as the kind, these are the keys that stay cwcc's own beside the user's code.
    """
    if kind == TARGET:
        content = _arguments(CUSTOM[part]) if issubclass(CUSTOM[part], WithCode) else {}
        content.pop("code", None)
    else:
        content = ({"kind": kind} if kind else {}) | _arguments(constructor(part, kind))
    if part == "schedule" and "strength" in content:
        content["budget"] = None
    if part == "intervention" and "start" in content:
        content |= {"start": "25%", "width": "25%"}
    if "seed" in content:
        content["seed"] = "${seed}"
    return flatten({part: content})


# The keys of a run that belong to none of its parts, such as `steps`, with their defaults.
RUN_KEYS = {
    key: value for key, value in _arguments(RunSpec).items() if key not in (*PARTS, "metrics", "numerics")
}
TOP_KEYS = RUN_KEYS | dict.fromkeys([*COMMAND_KEYS, "recovery"])


def owners() -> dict[str, list[str]]:
    """Return every key, with the choices that have it, such as `schedule=window`."""
    result = {key: ["seed=auto"] if key in AUTO_KEYS else [] for key in TOP_KEYS}
    for part, kinds in PARTS.items():
        for kind in kinds:
            for key in keys_of(part, kind):
                result.setdefault(key, []).append(f"{part}={kind}" if kind else f"the built-in {part}")
    return result


@cache
def key_type(key: str) -> Any:
    """Return the type that `key` is declared with, or None."""
    if key in COMMAND_KEYS:
        return COMMAND_KEYS[key]
    part, _, name = key.partition(".")
    name = "test" if key.startswith(TESTS) else name
    hints = (get_type_hints(constructor(part, kind)).get(name) for kind in PARTS.get(part, ()))
    return next(filter(None, hints), None)


def _holds(annotation: Any, wanted: type) -> bool:
    return annotation is wanted or any(_holds(inner, wanted) for inner in get_args(annotation))


def _nesting(annotation: Any) -> int:
    inner = max(map(_nesting, get_args(annotation)), default=0)
    return inner + (get_origin(annotation) in (list, tuple, Sequence))


def list_depth(key: str) -> int:
    """Return how deep the lists in one value of `key` go: 0 for `steps`, and 1 for `optimizer.betas`."""
    return _nesting(key_type(key))


@cache
def takes_path(key: str) -> bool:
    """Return whether the value of `key` is a path, or a list of paths."""
    return _holds(key_type(key), Path)


@cache
def takes_text(key: str) -> bool:
    """Return whether the value of `key` is the user's own text, which is never read as a number.

    That holds for paths, labels, patterns, and the text arguments of a task's `read`, which describe a file.
    """
    about_files = any(key in keys_of("task", kind) for kind in TASKS if hasattr(TASKS[kind], "read"))
    free = about_files or key in (*COMMAND_KEYS, "intervention.examples", "model.init")
    return takes_path(key) or key.startswith("logger.") or (free and _holds(key_type(key), str))


def is_users(key: str, flat: Collection[str]) -> bool:
    """Return whether `key` is an argument of the user's own code in the config `flat`."""
    part = part_of(key)
    if part in CUSTOM and f"{part}.{TARGET}" in flat:
        return key not in keys_of(part, TARGET)
    return key.startswith("metrics.")


def suggestion(word: str, options: Collection[str]) -> str:
    """Return "did you mean …?" with the option nearest to `word`, or "" if none is near."""
    close = [option for option in options if option.endswith(f".{word}")]
    close = close or get_close_matches(word, options, 1, 0.8)
    return f"did you mean {close[0]}?" if close else ""


def stray_key(key: str, where: str = "", present: Collection[str] = ()) -> InputError:
    """Return the error for a key that no run has. `where` starts it, and `present` are the runs' keys."""
    known = owners()
    if key in known:
        return InputError(f"{where}{key} reaches no run: it goes with {' or '.join(known[key])}")
    hint = suggestion(key, [*known, *present, "experiment"]) or "--help lists the keys of the chosen groups"
    return InputError(f"{where}unknown key {key}; {hint}")
