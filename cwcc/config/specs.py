"""Turn one run's flat config into a `RunSpec`. Shares, budgets and `engine=auto` are resolved here."""

import math
import os
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from fractions import Fraction
from functools import cache
from pathlib import Path
from typing import Any

from omegaconf import OmegaConf

from cwcc.config.keys import (
    CUSTOM,
    PARTS,
    RECIPE,
    REQUIRED,
    RUN_KEYS,
    TIMED,
    constructor,
    flatten,
    is_users,
    key_type,
    keys_of,
    nest,
    part_of,
    takes_path,
    takes_text,
)
from cwcc.engines.selection import EngineChooser
from cwcc.errors import InputError, number, whole
from cwcc.spec import AdamW, RunSpec
from cwcc.spec.budget import rate_varies, weight
from cwcc.spec.decay import DecaySpec
from cwcc.spec.metrics import Metrics
from cwcc.spec.schedules import Schedule
from cwcc.store import Store
from cwcc.sweep.starting_points import StartingPoints


def scalar(value: Any) -> Any:
    """Return text that spells a number or a truth value as that, and any other `value` unchanged.

    Environment variables and presets give every value as text.
    """
    if isinstance(value, list):
        return [scalar(item) for item in value]
    return _spelled(value) if isinstance(value, str) else value


@cache
def _spelled(text: str) -> Any:
    for kind in (int, float):
        with suppress(ValueError):
            return kind(text)
    return {"true": True, "false": False}.get(text.strip().lower(), text)


def in_steps(key: str, value: Any, steps: int, least: int = 0) -> int:
    """Return `value`, a number of steps or a share of `steps`, as at least `least` steps.

    Shares round down, so a start of 75% and a width of 25% never overrun the run. Errors name `key`.
    """
    if isinstance(value, str):
        share = re.fullmatch(r"\s*\+?(\d+\.?\d*|\.\d+)\s*%\s*", value)
        if not share or (least and not float(share[1])):
            raise InputError(f"{key} must be a number of steps or a share such as 25%, not {value!r}")
        return max(math.floor(Fraction(share[1]) * steps / 100), least)
    if isinstance(value, float) and 0 < value < 1:
        raise InputError(f"{key} must be a number of steps, not {value}; for a share write {value * 100:g}%")
    return whole(key, value, least)


def read_value(key: str, value: Any, steps: int = 1) -> Any:
    """Return the value of one of cwcc's own keys in the type that it takes, for a run of `steps` updates.

    In a part that acts over time, every whole number is a number of steps, and so may be a share.
    """
    if isinstance(value, list):
        if key == "schedule.points" and len(value) == 2 and not isinstance(value[0], list):
            return [in_steps(key, scalar(value[0]), steps), scalar(value[1])]
        return [read_value(key, item, steps) for item in value]
    if value is None and key != "output_dir":
        return None
    if takes_path(key):
        if value in ("", None):
            raise InputError(f"{key} must be a path")
        return Path(os.path.expanduser(str(value)))  # noqa: PTH111 (pathlib's raises for an unknown user)
    if part_of(key) in TIMED and key_type(key) in (int, int | None):
        return in_steps(key, scalar(value), steps, least=int(key.endswith(".width")))
    return str(value) if takes_text(key) else scalar(value)


def _rounded(value: float) -> float:
    """Round to 12 digits, so that a budget of 20 over 5,000 steps is the very run of strength 4e-3."""
    return float(f"{value:.12g}")


def _weight(spec: RunSpec) -> float:
    """Return the budget that a strength of 1 gives the whole window of `spec`, even if the run ends in it."""
    if spec.schedule.reacts and rate_varies(spec) and spec.decay.mode != "shrink":
        raise InputError("schedule.budget: a triggered window has none that is known while the rate varies")
    start = getattr(spec.schedule, "start", 0)
    return weight(spec, start, start + getattr(spec.schedule, "width", spec.steps))


def nominal_budget(spec: RunSpec) -> float:
    """Return the budget of the whole window of `spec`, whether or not the run is long enough for it."""
    return _rounded(vars(spec.schedule)["strength"] * _weight(spec))


def _spending(spec: RunSpec, flat: Mapping[str, Any]) -> RunSpec:
    """Return `spec` with the strength that spends the budget in the config `flat`, if it has one."""
    if flat.get("schedule.budget") is None:
        return spec
    total = _weight(spec)
    if not total:
        raise InputError("schedule.budget cannot be spent: the learning rate is 0 throughout the window")
    strength = _rounded(number("schedule.budget", scalar(flat["schedule.budget"])) / total)
    return replace(spec, schedule=replace(spec.schedule, strength=strength))  # type: ignore[call-arg]


def _make(part: str, flat: Mapping[str, Any], steps: int, directories: Sequence[Path]) -> Any:
    """Return the part that has the keys in `flat`. The user's own code gets its values as they stand."""
    own = part == "metrics" or f"{part}._target_" in flat
    declared = {} if own else keys_of(part, flat.get(f"{part}.kind"))
    settings = {}
    for key, value in flat.items():
        if REQUIRED in (value, declared.get(key)) and value in (REQUIRED, None):
            raise InputError(f"this {part} needs {key}")
        settings[key] = value if is_users(key, flat) else read_value(key, value, steps)
    node = nest(settings).get(part, {})
    if own:
        return CUSTOM.get(part, Metrics).read(node, directories)
    if node.pop("budget", None) is not None:
        node["strength"] = 0  # until `_spending` knows the run's rates
    return constructor(part, node.pop("kind", None))(**node)


def make_schedule(steps: Any = None, rate: Any = (), **settings: Any) -> Schedule:
    """Return the schedule that a `schedule` node describes. `hydra.utils.instantiate` calls this.

    `steps` is the length of the run, which shares such as 25% and the budget of a constant schedule need.
    `rate` has the keys that weigh a budget: the decay's `mode`, and the optimizer's warm-up and fall.
    """
    flat = flatten({"schedule": OmegaConf.to_container(OmegaConf.create(settings))})
    if steps is None and ("%" in str(flat) or (settings.get("budget") and "width" not in settings)):
        raise InputError("a share or a budget needs the run's length: set steps, or schedule.steps")
    steps = whole("steps", scalar(steps or RunSpec.steps))
    schedule = _make("schedule", flat, steps, ())
    if not settings.get("budget"):
        return schedule
    shape = {name: read_value(f"optimizer.{name}", rate[name], steps) for name in rate}
    decay = DecaySpec(shape.pop("mode", "coupled"))
    spec = RunSpec(steps=steps, schedule=schedule, decay=decay, optimizer=AdamW(**shape))
    return _spending(spec, flat).schedule


@cache
def _by_part(keys: tuple[str, ...]) -> dict[str, tuple[str, ...]]:
    dotted = [key for key in keys if "." in key and not key.startswith(RECIPE)]
    return {part: tuple(key for key in dotted if part_of(key) == part) for part in (*PARTS, "metrics")}


class SpecBuilder:
    """Builds the specs of a command. Each distinct part is built once, so a data file is read once."""

    def __init__(self, directories: Sequence[Path]) -> None:
        """`directories` are where the module of a `_target_` is looked for, before the working directory."""
        self._directories = list(dict.fromkeys([*directories, Path.cwd()]))
        self._chooser = EngineChooser()
        self._starts = StartingPoints()
        self.notices = self._chooser.notices  # an ordered set of lines to show
        self.own_metrics = self._chooser.own_metrics
        self._parts: dict[Any, Any] = {}

    def warn(self, line: str) -> None:
        """Add a warning to `notices`, once."""
        self.notices[f"warning: {line}"] = None

    def build(self, flat: Mapping[str, Any], length: int | None = None) -> RunSpec:
        """Return the run that a flat config with no `${…}` describes, or raise `InputError`.

        If a `length` is given, the run ends there. Shares and the fall of the rate still follow `steps`.
        """
        run = {key: scalar(flat[key]) for key in RUN_KEYS if key != "engine"}
        whole("seed", run["seed"])  # before task.seed, which follows it, takes the blame
        steps = whole("steps", run["steps"], least=1)
        parts = {part: self._part(part, keys, flat, steps) for part, keys in _by_part(tuple(flat)).items()}
        spec = RunSpec(**run, **parts)
        spec = _spending(replace(spec, steps=length) if length else spec, flat)

        def finished(spec: RunSpec) -> bool:
            run = Store(read_value("output_dir", flat["output_dir"])).run(spec.run_id)
            return bool(run and run.finished)

        if flat.get("model.init") is not None:
            spec = self._starts.resolve(spec, read_value("output_dir", flat["output_dir"]))
        return self._chooser.choose(spec, flat["engine"], finished)

    def _part(self, part: str, keys: tuple[str, ...], flat: Mapping[str, Any], steps: int) -> Any:
        # By repr, which tells 1 from true and takes lists.
        name = keys, repr([flat[key] for key in keys]), steps if part in TIMED else None
        if name not in self._parts:
            self._parts[name] = _make(part, {key: flat[key] for key in keys}, steps, self._directories)
            self.notices |= dict.fromkeys(getattr(self._parts[name], "notices", list)())
        return self._parts[name]
