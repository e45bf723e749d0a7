"""The config's dotted keys, and the message for a key that does not exist.

No list of keys is kept here. A part's keys are the arguments of its class, or of the class's `read` method if
it has one, and their annotations say how a value is read.
"""

import inspect
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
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

# The parts of a run: those that come in several kinds, and those that have one class.
KINDS: dict[str, Mapping[str, type]] = {
    "task": TASKS,
    "optimizer": OPTIMIZERS,
    "schedule": SCHEDULES,
    "intervention": INTERVENTIONS,
}
_CLASSES: dict[str, type] = {"model": ModelSpec, "decay": DecaySpec}
PARTS = (*KINDS, *_CLASSES)
TIMED = ("optimizer", "schedule", "intervention")  # the parts that act over time
# The parts that a `_target_` can replace, with the class that then stands for each.
CUSTOM: dict[str, Any] = {
    "task": CustomTask,
    "model": CustomModel,
    "optimizer": CustomOptimizer,
    "intervention": CustomIntervention,
}

# Keys of the command as a whole, with their defaults and types. They are in no run's id.
COMMAND_KEYS: dict[str, tuple[Any, Any]] = {
    "output_dir": ("outputs", Path),
    "max_runs": (200_000, int),
    "name": (None, str),
    "tags": ([], list[str]),
    "looks": ([12, 24, 48], list[int]),
    "reference": (None, str),
    "seed_start": (0, int),
}
METRICS = "metrics"  # under it, each of the user's metrics has a `_target_` and its fields
LOGGER = "logger"  # a group whose keys are whatever its file states, all of them text

# Words from the paper, or from other tools, for what has another name here.
_SYNONYMS = {"onset": "start", "begin": "start", "duration": "width", "length": "width", "lambda": "strength"}


def flatten(content: Mapping[Any, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Yield each value of a nested mapping with its dotted key, which starts with `prefix`."""
    for key, value in content.items():
        if isinstance(value, Mapping):
            yield from flatten(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def nest(flat: Mapping[str, Any]) -> dict[str, Any]:
    """Return the nested mapping that has these dotted keys. This is the inverse of `flatten`."""
    content: dict[str, Any] = {}
    for key, value in flat.items():
        *parents, name = key.split(".")
        node = content
        for parent in parents:
            node = node.setdefault(parent, {})
        node[name] = value
    return content


def depth(value: Any) -> int:
    """Return how deep the lists in `value` go: 0 for a number, and 2 for a list of pairs."""
    return 1 + max(map(depth, value), default=0) if isinstance(value, list) else 0


def constructor(part: str, kind: str | None) -> Callable[..., Any]:
    """Return what builds this kind of part: its class, or the class's `read` method if it reads files."""
    record = KINDS[part][str(kind)] if part in KINDS else _CLASSES[part]
    return getattr(record, "read", record)


def _defaults(build: Callable[..., Any]) -> dict[str, Any]:
    arguments = inspect.signature(build).parameters.values()
    return {each.name: REQUIRED if each.default is each.empty else each.default for each in arguments}


def _dotted(part: str, content: dict[str, Any]) -> dict[str, Any]:
    if part == "schedule" and "strength" in content:
        content["budget"] = None
    if part == "intervention" and "start" in content:
        content |= {"start": "25%", "width": "25%"}
    if "seed" in content:
        content["seed"] = "${seed}"
    return {f"{part}.{name}": value for name, value in content.items()}


@cache
def keys_of(part: str, kind: str | None) -> dict[str, Any]:
    """Return the dotted keys of one kind of part, with the values that stand where config files give none."""
    return _dotted(part, ({"kind": kind} if part in KINDS else {}) | _defaults(constructor(part, kind)))


@cache
def keys_beside_target(part: str) -> dict[str, Any]:
    """Return the keys that stay cwcc's own when `part` has a `_target_`, such as `intervention.start`."""
    fields = _defaults(CUSTOM[part]) if issubclass(CUSTOM[part], WithCode) else {}
    return _dotted(part, {name: value for name, value in fields.items() if name != "code"})


@cache
def run_keys() -> dict[str, Any]:
    """Return the keys of a run that belong to none of its parts, such as `steps`, with their defaults."""
    settings = {
        name: value for name, value in _defaults(RunSpec).items() if name not in (*PARTS, METRICS, "numerics")
    }
    return settings | {"engine": "auto"}


@cache
def top_keys() -> dict[str, Any]:
    """Return every key that has no dot, with its default."""
    return run_keys() | {key: default for key, (default, _) in COMMAND_KEYS.items()}


def _every_kind() -> Iterator[tuple[str, str | None]]:
    return ((part, kind) for part in PARTS for kind in KINDS.get(part, [None]))


@cache
def owners() -> dict[str, list[str]]:
    """Return every key, with the choices that have it, such as `schedule=window`."""
    result: dict[str, list[str]] = {key: [] for key in top_keys()}
    for part, kind in _every_kind():
        for key in keys_of(part, kind):
            result.setdefault(key, []).append(f"{part}={kind}" if kind else f"the built-in {part}")
    return result


@cache
def key_types() -> dict[str, Any]:
    """Return the type that each key of the command or of a built-in part is declared with."""
    result = {key: annotation for key, (_, annotation) in COMMAND_KEYS.items()}
    for part, kind in _every_kind():
        result |= {f"{part}.{name}": hint for name, hint in get_type_hints(constructor(part, kind)).items()}
    return result


def _mentions(annotation: Any, wanted: type) -> bool:
    return annotation is wanted or any(_mentions(inner, wanted) for inner in get_args(annotation))


def _nesting(annotation: Any) -> int:
    inner = max(map(_nesting, get_args(annotation)), default=0)
    return inner + (get_origin(annotation) in (list, tuple, Sequence))


@cache
def list_depth(key: str) -> int:
    """Return how deep the lists in one value of `key` go: 0 for `steps`, and 1 for `optimizer.betas`."""
    return _nesting(key_types().get(key))


@cache
def takes_path(key: str) -> bool:
    """Return whether the value of `key` is a path, or a list of paths."""
    return _mentions(key_types().get(key), Path)


def takes_steps(key: str) -> bool:
    """Return whether `key` holds numbers of steps, and so takes shares of the run such as 25%.

    That is true of every whole number in a part that acts over time.
    """
    return key.partition(".")[0] in TIMED and _mentions(key_types().get(key), int)


@cache
def takes_text(key: str) -> bool:
    """Return whether the value of `key` is the user's own text, which is never read as a number.

    That holds for paths, for labels, and for the text arguments of a `read` method, which describe a file.
    """
    part, _, name = key.partition(".")
    readers = [record.read for record in KINDS.get(part, {}).values() if hasattr(record, "read")]
    free = key in COMMAND_KEYS or any(name in _defaults(read) for read in readers)
    return takes_path(key) or key.startswith(f"{LOGGER}.") or (free and _mentions(key_types()[key], str))


def is_custom(part: str, flat: Collection[str]) -> bool:
    """Return whether the config `flat` gives `part` a `_target_`, which names the user's own code."""
    return part in CUSTOM and f"{part}.{TARGET}" in flat


def is_users(key: str, flat: Collection[str]) -> bool:
    """Return whether `key` is an argument of the user's own code in the config `flat`."""
    part = key.partition(".")[0]
    return (is_custom(part, flat) and key not in keys_beside_target(part)) or key.startswith(f"{METRICS}.")


def custom_keys(flat: Collection[str]) -> list[str]:
    """Return the keys of `flat` that belong to the user's own code or the logger. No spec declares them."""
    return [key for key in flat if is_users(key, flat) or key.startswith(f"{LOGGER}.")]


def suggestion(word: str, options: Collection[str]) -> str:
    """Return "; did you mean …?" with the options nearest to `word`, or "" if none is near."""
    last = word.rpartition(".")[2]
    close = [option for option in options if option.rpartition(".")[2] == last]
    close = close or get_close_matches(word.lower(), options, n=1, cutoff=0.75)
    return f"; did you mean {' or '.join(close)}?" if close else ""


def unknown_key(key: str, where: str = "", custom: Collection[str] = ()) -> InputError:
    """Return the error for a key that does not exist.

    `where` starts the message, and `custom` holds the keys of the custom parts in use.
    """
    part, dot, name = key.partition(".")
    if theirs := [other for other in custom if other.startswith(f"{part}.")]:
        hint = suggestion(key, theirs) or f"; give it a default in the {part}'s config file"
        if part == LOGGER:
            hint = "; choose a logger that has it, such as logger=wandb"
    elif key.rpartition(".")[2] == "weight_decay":
        hint = ": decay is set by schedule.strength, and a constant background by optimizer.weight_decay"
    elif key == METRICS:
        hint = f": add a metric with +{METRICS}.NAME.{TARGET}=my_file.my_function"
    elif name in ("end", "stop") and f"{part}.width" in owners():
        hint = f": a window covers {part}.width steps from {part}.start, and so ends at their sum"
    else:
        known = [other for other in owners() if not other.endswith(".kind")]
        beside = [other.removeprefix(f"{part}.") for other in known if other.startswith(f"{part}.")]
        near = [_SYNONYMS[name]] if _SYNONYMS.get(name) in beside else get_close_matches(name, beside, 1, 0.7)
        if near:
            hint = f"; did you mean {part}.{near[0]}?"
        elif beside:
            moved = [other for other in known if other.rpartition(".")[2] == name]
            hint = suggestion(key, moved) or f"; {part} has {', '.join(beside)}"
        else:
            groups = [] if dot else ["experiment", "model", LOGGER, *KINDS]
            hint = suggestion(key, [*known, *groups]) or "; --help lists the keys"
    return InputError(f"{where}unknown key {key}{hint}")
