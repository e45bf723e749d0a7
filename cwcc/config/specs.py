"""Turn one run's flat config into a `RunSpec`. Shares, budgets and `engine=auto` are resolved here."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from fractions import Fraction
from itertools import chain, repeat
from pathlib import Path
from typing import Any, cast, get_args, get_origin

from omegaconf import OmegaConf

from cwcc.config.keys import (
    CUSTOM,
    METRICS,
    PARTS,
    REQUIRED,
    TIMED,
    constructor,
    flatten,
    is_custom,
    is_users,
    key_types,
    keys_of,
    nest,
    run_keys,
    takes_path,
    takes_steps,
    takes_text,
    unknown_key,
)
from cwcc.config.ranges import SHARE
from cwcc.engines.native.support import unsupported
from cwcc.engines.selection import EngineChooser
from cwcc.errors import InputError, choice, number, whole
from cwcc.spec import RunSpec
from cwcc.spec.metrics import Metrics
from cwcc.spec.schedules import SCHEDULES, Schedule
from cwcc.store import Store

_NUMBER = re.compile(r"[-+]?(\d[\d_]*\.?[\d_]*|\.\d+)([eE][-+]?\d+)?")


def scalar(value: Any) -> Any:
    """Return text that spells a number or a truth value as that, and any other `value` unchanged.

    Environment variables and presets give every value as text.
    """
    if isinstance(value, list):
        return [scalar(item) for item in value]
    if not isinstance(value, str):
        return value
    text = value.strip()
    if _NUMBER.fullmatch(text):
        digits = text.replace("_", "")
        return int(digits) if digits.lstrip("+-").isdigit() and len(digits) < 100 else float(digits)
    return {"true": True, "false": False}.get(text.lower(), value)


def path_of(key: str, value: Any) -> Path:
    """Return the `value` of `key` as a path with `~` expanded, or raise `InputError`."""
    text = str(value)
    if isinstance(value, bool) or not isinstance(value, str | int | float) or not text or "\0" in text:
        raise InputError(f"{key} must be a path, not {value!r}")
    try:
        return Path(text).expanduser()
    except RuntimeError:
        raise InputError(f"{key}={value}: no such user's home directory") from None


def read_value(key: str, value: Any) -> Any:
    """Return a config value in the type that `key` takes: a path, text, or else what `scalar` gives."""
    if not takes_text(key):
        return scalar(value)
    if isinstance(value, list):
        return [read_value(key, item) for item in value]
    if value is None:
        return None
    return path_of(key, value) if takes_path(key) else str(value)


def _rounded(value: float) -> float:
    """Round to 12 digits, so that a budget of 20 over 5,000 steps is the very run of strength 4e-3."""
    return float(f"{value:.12g}")


def nominal_budget(strength: float, width: int) -> float:
    """Return the budget of a whole window, whether or not the run is long enough for it."""
    return _rounded(strength * width)


def in_steps(key: str, value: Any, steps: int, least: int = 0) -> int:
    """Return `value`, a number of steps or a share of `steps`, as at least `least` steps.

    Shares round down, so a start of 75% and a width of 25% never overrun the run. Errors name `key`.
    """
    if isinstance(value, str):
        share = SHARE.fullmatch(value.strip())
        if not share or Fraction(share[1]) < 0 or (least and Fraction(share[1]) == 0):
            raise InputError(f"{key} must be a number of steps or a share such as 25%, not {value!r}")
        return max(math.floor(Fraction(share[1]) * steps / 100), least)
    if isinstance(value, float) and 0 < value < 1:
        raise InputError(f"{key} must be a number of steps, not {value}; for a share write {value * 100:g}%")
    return whole(key, value, least)


def _shares_in_steps(key: str, annotation: Any, value: Any, steps: int) -> Any:
    """Return `value` with steps in place of shares, wherever its `annotation` asks for a whole number."""
    if isinstance(value, list) and get_origin(annotation) is tuple:
        items = get_args(annotation)
        each = repeat(items[0]) if ... in items else chain(items, repeat(None))
        return [_shares_in_steps(key, inner, item, steps) for inner, item in zip(each, value, strict=False)]
    if value is not None and annotation in (int, int | None):
        return in_steps(key, value, steps, least=int(key.endswith(".width")))
    return value


def _read(key: str, value: Any, steps: int) -> Any:
    """Return the `value` of one of cwcc's own keys as its part takes it, in a run of `steps` updates."""
    value = read_value(key, value)
    return _shares_in_steps(key, key_types()[key], value, steps) if takes_steps(key) else value


def _make(part: str, kind: str | None, values: Mapping[str, Any], steps: int) -> Any:
    """Return the built-in part that has these `values`, by dotted key."""
    settings = {key.partition(".")[2]: _read(key, value, steps) for key, value in values.items()}
    settings.pop("kind", None)
    if (budget := settings.pop("budget", None)) is not None:
        settings["strength"] = _rounded(number(f"{part}.budget", budget) / settings.get("width", steps))
    return constructor(part, kind)(**settings)


def make_schedule(kind: str, steps: Any = None, **settings: Any) -> Schedule:
    """Return the schedule that a `schedule` node describes. `hydra.utils.instantiate` calls this.

    `steps` is the length of the run, which shares such as 25% and the budget of a constant schedule need.
    """
    content = cast(dict[str, Any], OmegaConf.to_container(OmegaConf.create(settings)))
    keys = keys_of("schedule", choice("schedule.kind", kind, SCHEDULES))
    values = dict(flatten(content, "schedule."))
    for key in values.keys() - keys.keys():
        raise unknown_key(key)
    if steps is None and ("%" in str(content) or (content.get("budget") and "schedule.width" not in keys)):
        raise InputError("a share or a budget needs the run's length: set steps, or schedule.steps")
    length = 1 if steps is None else whole("steps", scalar(steps), least=1)
    return _make("schedule", kind, keys | values, length)


class SpecBuilder:
    """Builds the specs of a command. Each distinct part is built once, so a data file is read once."""

    def __init__(self, directories: Sequence[Path]) -> None:
        """`directories` are where the module of a `_target_` is looked for first."""
        self._directories = list(dict.fromkeys(directories))
        self._tried: set[str] = set()
        self._chooser = EngineChooser()
        self.notices = self._chooser.notices  # an ordered set of lines to show
        self._parts: dict[str, Any] = {}

    def build(self, flat: Mapping[str, Any]) -> RunSpec:
        """Return the run that a flat config with no `${…}` describes, or raise `InputError`."""
        run = {key: scalar(flat[key]) for key in run_keys()}
        whole("seed", run["seed"])  # before task.seed, which follows it, takes the blame
        steps = whole("steps", run["steps"], least=1)
        parts = {part: self._part(part, flat, steps) for part in PARTS}
        parts[METRICS] = self._custom_part(METRICS, Metrics, flat, steps)
        requested = str(run.pop("engine"))

        def finished(spec: RunSpec) -> bool:
            return Store(path_of("output_dir", flat["output_dir"])).has_finished(spec)

        spec = self._chooser.choose(RunSpec(**run, **parts), requested, finished)
        if spec.metrics.named or (spec.engine == "torch" and unsupported(replace(spec, device="cpu"))):
            self._try(spec)
        return spec

    def _try(self, spec: RunSpec) -> None:
        """Train a few steps with the parts that only torch can run, once for each combination of them."""
        from cwcc.engines.torch.trial import try_code  # it imports torch

        task = {key: value for key, value in spec.task.to_dict().items() if key not in ("seed", "digest")}
        code = [getattr(part, "code", part.kind) for part in (spec.optimizer, spec.intervention)]
        targets = spec.decay.targets, getattr(spec.intervention, "targets", None)
        name = repr(
            [spec.model, task, code, spec.metrics, targets, spec.optimizer.weight_decay > 0, spec.device]
        )
        if name not in self._tried:
            self._tried.add(name)
            try_code(spec, spec.task.build())

    def _custom_part(self, part: str, record: Any, flat: Mapping[str, Any], steps: int) -> Any:
        """Values reach the user's code as they were written, and are not read as ours would be."""
        settings = {
            key: value if is_users(key, flat) else _read(key, value, steps)
            for key, value in flat.items()
            if key.startswith(f"{part}.")
        }
        if (name := repr([part, settings])) not in self._parts:
            for key, value in settings.items():
                if value == REQUIRED:
                    raise InputError(f"the config files leave {key} for you to give")
            try:
                node = nest(settings).get(part, {})
            except (TypeError, AttributeError):
                raise InputError(f"a field of {part} is given both a value and fields of its own") from None
            self._keep(name, record.read(node, self._directories))
        return self._parts[name]

    def _part(self, part: str, flat: Mapping[str, Any], steps: int) -> Any:
        if is_custom(part, flat):
            return self._custom_part(part, CUSTOM[part], flat, steps)
        kind = flat.get(f"{part}.kind")
        values = {key: flat[key] for key in keys_of(part, kind)}
        # By repr, which tells 1 from true and takes lists.
        name = repr([part, steps if part in TIMED else None, *values.values()])
        if name not in self._parts:
            for key, value in values.items():
                if value == REQUIRED or (value is None and keys_of(part, kind)[key] == REQUIRED):
                    raise InputError(f"{part}={kind} needs {key}")
            self._keep(name, _make(part, kind, values, steps))
        return self._parts[name]

    def _keep(self, name: str, part: Any) -> None:
        self._parts[name] = part
        self.notices |= dict.fromkeys(getattr(part, "notices", list)())
