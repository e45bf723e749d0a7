"""A run's saved config as the dotted columns of a frame."""

import json
import math
import pickle
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import fields
from functools import cache, lru_cache
from typing import Any

from cwcc.analysis.settings import BACKEND, FILE_NAMES, REVISED, SEEDS
from cwcc.errors import InputError
from cwcc.record import Record
from cwcc.spec import OPTIMIZERS, ModelSpec, RunSpec
from cwcc.spec.budget import budget
from cwcc.spec.decay import DecaySpec
from cwcc.spec.interventions import INTERVENTIONS
from cwcc.spec.schedules import SCHEDULES, Schedule
from cwcc.tasks import TASKS

Config = Mapping[str, Any]

_RECORDS: dict[str, Mapping[Any, type]] = {
    "": {None: RunSpec},
    "task.": TASKS,
    "model.": {None: ModelSpec},
    "optimizer.": OPTIMIZERS,
    "schedule.": SCHEDULES,
    "intervention.": INTERVENTIONS,
    "decay.": {None: DecaySpec},
}
_NESTED = (dict, list, tuple)
_doses: dict[bytes, dict[str, float]] = {}  # by the settings that decide them


@cache
def _originals(prefix: str, kind: str | None) -> dict[str, Any]:
    """Return the fields that an older run's config may lack, with the values that they had then."""
    record = _RECORDS.get(prefix, {}).get(kind, Record)
    values = {
        field.name: field.metadata["original"] for field in fields(record) if "original" in field.metadata
    }
    return {name: value.to_dict() if isinstance(value, Record) else value for name, value in values.items()}


def _flatten(config: Config, prefix: str = "") -> dict[str, Any]:
    """Return the settings of each part, and of each custom metric, under dotted names."""
    columns = {}
    for key, value in {**config, **_originals(prefix, config.get("kind")), **config}.items():
        if isinstance(value, dict) and prefix in ("", "metrics."):
            columns.update(_flat_part(pickle.dumps(value), f"{prefix}{key}."))
        else:
            columns[prefix + key] = json.dumps(value) if isinstance(value, _NESTED) else value
    return columns


@lru_cache(maxsize=50_000)
def _flat_part(part: bytes, prefix: str) -> dict[str, Any]:
    """Ten thousand runs have only a few distinct parts. A part comes pickled, to be the cache's key."""
    return _flatten(pickle.loads(part), prefix)


def _settings(config: Config) -> dict[str, Any]:
    columns = _flatten(config)
    for name in SEEDS[1:]:
        if columns.get(name) is None:
            columns[name] = config.get("seed")
    return columns


def _schedule(saved: Config) -> Schedule:
    settings = dict(saved)
    return SCHEDULES[settings.pop("kind")](**settings)


def decay_spans(schedule: Config, steps: int) -> list[tuple[int, int]]:
    """Return the ranges [start, end) in which a saved `schedule` decays, in a run of `steps` steps."""
    pieces = _schedule(schedule).pieces(steps)
    spans: list[tuple[int, int]] = []
    for piece, end in zip(pieces, [*(piece.start for piece in pieces[1:]), steps], strict=True):
        if piece.strength or piece.slope:
            joins = spans and spans[-1][1] == piece.start
            spans.append((spans.pop()[0] if joins else piece.start, end))
    return spans


def _dose(config: Config, saved: Config) -> dict[str, float]:
    try:
        schedule, steps = _schedule(saved), config["steps"]
        total, spans = schedule.budget(steps), decay_spans(saved, steps)
    except (KeyError, TypeError, InputError):  # from a later version, or triggered and not begun
        return {"budget": math.nan, "onset": math.nan}
    with suppress(KeyError, TypeError, InputError):  # settings that are refused today keep the plain sum
        total = budget(RunSpec.from_dict(config), schedule)
    # Rounded more coarsely than the strength that a budget gave, so that equal budgets compare equal.
    return {"budget": float(f"{total:.9g}"), "onset": spans[0][0] if spans else math.nan}


def config_columns(config: Config, realised: Config | None = None) -> dict[str, Any]:
    """Return a saved config as a dict from dotted names to values. A list becomes JSON text.

    It also has the run's `budget` of decay, and `onset`, the first step of decay. For a schedule that reacts
    to the run, these come from `realised`, the schedule that it turned out to be.
    """
    schedule = realised or config.get("schedule", {})
    key = pickle.dumps([schedule, *map(config.get, ("steps", "optimizer", "intervention", "decay"))])
    if key not in _doses:
        _doses[key] = _dose(config, schedule)
    return _settings(config) | _doses[key]


def run_key(config: Config) -> frozenset[Any]:
    """Return a key that runs share if they have the same settings and seed, on any engine or version."""
    columns = _settings({**config, "metrics": {}})
    for name in (*BACKEND, *FILE_NAMES, REVISED):
        columns.pop(name, None)
    return frozenset(columns.items())
