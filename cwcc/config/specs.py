"""From one run's flat config to a RunSpec: shares, budgets and `engine=auto` are resolved here."""

import math
import re
from collections.abc import Mapping, Sequence
from fractions import Fraction
from pathlib import Path
from typing import Any

from cwcc.config.keys import (
    PARTS,
    REQUIRED,
    constructor,
    custom_keys,
    keys_of,
    nest,
    run_keys,
    takes_path,
    takes_text,
)
from cwcc.custom.parts import CUSTOMIZABLE, TARGET, CustomModel
from cwcc.engines.selection import resolve_engine
from cwcc.errors import InputError, number, whole
from cwcc.spec import OPTIMIZERS, ModelSpec, RunSpec
from cwcc.spec.decay import DecaySpec
from cwcc.spec.schedules import SCHEDULES, Schedule
from cwcc.tasks import Task
from cwcc.tasks.custom import CustomTask

_NUMBER = re.compile(r"[-+]?(\d[\d_]*\.?[\d_]*|\.\d+)([eE][-+]?\d+)?")
_SHARE = re.compile(r"([-+]?(?:\d+\.?\d*|\.\d+))\s*%")


def scalar(value: Any) -> Any:
    """Text that spells a number or a truth value, as that. Environment variables and presets give text."""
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
    if (
        isinstance(value, bool)
        or not isinstance(value, str | int | float)
        or value == ""
        or "\0" in str(value)
    ):
        raise InputError(f"{key} must be a path, not {value!r}")
    try:
        return Path(str(value)).expanduser()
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
    """To 12 digits, so that a budget of 20 over 5,000 steps is the very run that strength 4e-3 gives."""
    return float(f"{value:.12g}")


def nominal_budget(strength: float, width: int) -> float:
    return _rounded(strength * width)


def in_steps(key: str, value: Any, steps: int, least: int = 0) -> int:
    """A count of steps, or a share of the run. Shares round down, so 75% and 25% never overrun it."""
    if isinstance(value, str):
        share = _SHARE.fullmatch(value.strip())
        if not share or Fraction(share[1]) < 0 or (least and Fraction(share[1]) == 0):
            raise InputError(f"{key} must be a number of steps or a share such as 25%, not {value!r}")
        return max(math.floor(Fraction(share[1]) * steps / 100), least)
    if isinstance(value, float) and 0 < value < 1:
        raise InputError(f"{key} must be a number of steps, not {value}; for a share write {value * 100:g}%")
    return whole(key, value, least)


def _schedule(kind: str, settings: dict[str, Any], steps: int) -> Schedule:
    if kind == "window":
        settings["start"] = in_steps("schedule.start", settings["start"], steps)
    if "width" in settings:
        settings["width"] = in_steps("schedule.width", settings["width"], steps, least=1)
    if kind == "piecewise" and isinstance(settings["points"], list):
        settings["points"] = [
            [in_steps("a step in schedule.points", point[0], steps), *point[1:]]
            if isinstance(point, list) and point
            else point
            for point in settings["points"]
        ]
    budget = settings.pop("budget", None)
    if budget is not None:
        settings["strength"] = _rounded(number("schedule.budget", budget) / settings.get("width", steps))
    return SCHEDULES[kind](**settings)


class SpecBuilder:
    """Builds each distinct part once, so a sweep reads a data file once and its runs share their parts."""

    def __init__(self, directories: Sequence[Path] = ()) -> None:
        """`directories` are where the module of a `_target_` is looked for first."""
        self._directories = list(dict.fromkeys(directories))
        self._tried: set[str] = set()
        self.notices: dict[str, None] = {}  # an ordered set
        self._parts: dict[str, Any] = {}
        self._engines: dict[tuple[str, str, ModelSpec | CustomModel], str] = {}

    def build(self, flat: Mapping[str, Any]) -> RunSpec:
        run = {key: scalar(flat[key]) for key in run_keys()}
        whole("seed", run["seed"])  # before task.seed, which follows it, takes the blame
        steps = whole("steps", run["steps"], least=1)
        parts = {part: self._part(part, flat, steps) for part in PARTS}
        run["engine"] = self._engine(str(run["engine"]), str(run["device"]), parts["model"])
        spec = RunSpec(**run, **parts)
        if isinstance(spec.model, CustomModel):
            self._try(spec)
        return spec

    def _try(self, spec: RunSpec) -> None:
        """Once for each model on each shape of task."""
        from cwcc.engines.torch.trial import try_model  # it imports torch

        task = {key: value for key, value in spec.task.to_dict().items() if key not in ("seed", "digest")}
        name = repr([spec.model, task, spec.optimizer.kind, spec.decay.targets, spec.device])
        if name not in self._tried:
            self._tried.add(name)
            try_model(spec, spec.task.build())

    def _custom_part(self, part: str, flat: Mapping[str, Any]) -> CustomModel | CustomTask:
        """Values reach the user's code as they were written, and are not read as ours would be."""
        keys = [key for key in custom_keys(flat) if key.startswith(f"{part}.")]
        settings = {key: flat[key] for key in keys}
        if (name := repr(settings)) not in self._parts:
            for key in keys:
                if flat[key] == REQUIRED:
                    raise InputError(f"{part}.{TARGET}={flat[f'{part}.{TARGET}']} needs {key}")
            try:
                node = nest(settings)[part]
            except (TypeError, AttributeError):
                raise InputError(f"a field of {part} is given both a value and fields of its own") from None
            self._parts[name] = (CustomModel.read if part == "model" else CustomTask.read)(
                node, self._directories
            )
            self.notices |= dict.fromkeys(getattr(self._parts[name], "notices", list)())
        return self._parts[name]

    def _part(self, part: str, flat: Mapping[str, Any], steps: int) -> Any:
        if part in CUSTOMIZABLE and f"{part}.{TARGET}" in flat:
            return self._custom_part(part, flat)
        kind = flat.get(f"{part}.kind")
        keys = keys_of(part, kind)
        # By repr, which tells 1 from true and takes lists.
        name = repr([part, steps if part == "schedule" else None, *(flat[key] for key in keys)])
        if name not in self._parts:
            settings = {}
            for key in keys:
                if flat[key] == REQUIRED or (flat[key] is None and keys[key] == REQUIRED):
                    raise InputError(f"{part}={kind} needs {key}")
                settings[key.partition(".")[2]] = read_value(key, flat[key])
            settings.pop("kind", None)
            self._parts[name] = self._make(part, str(kind), settings, steps)
        return self._parts[name]

    def _make(self, part: str, kind: str, settings: dict[str, Any], steps: int) -> Any:
        if part == "task":
            return self._task(kind, settings)
        if part == "schedule":
            return _schedule(kind, settings, steps)
        if part == "optimizer":
            return OPTIMIZERS[kind](**settings)
        return ModelSpec(**settings) if part == "model" else DecaySpec(**settings)

    def _task(self, kind: str, settings: dict[str, Any]) -> Task:
        # A task that takes its examples from files reads them now, once.
        task = constructor("task", kind)(**settings)
        self.notices |= dict.fromkeys(getattr(task, "notices", list)())
        return task

    def _engine(self, requested: str, device: str, model: ModelSpec | CustomModel) -> str:
        key = requested, device, model
        if key not in self._engines:
            self._engines[key], notice = resolve_engine(*key)
            if notice:
                self.notices[notice] = None
        return self._engines[key]
