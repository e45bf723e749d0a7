"""A run's saved config as the dotted columns of a frame."""

import json
import math
from collections.abc import Callable, Mapping
from dataclasses import fields
from typing import Any

from cwcc.analysis.settings import BACKEND, FILE_NAMES
from cwcc.errors import InputError
from cwcc.spec import OPTIMIZERS, ModelSpec, RunSpec
from cwcc.spec.decay import DecaySpec
from cwcc.spec.schedules import SCHEDULES
from cwcc.tasks import TASKS

Config = Mapping[str, Any]

_RECORDS: dict[str, Mapping[Any, type]] = {
    "task": TASKS,
    "model": {None: ModelSpec},
    "optimizer": OPTIMIZERS,
    "schedule": SCHEDULES,
    "decay": {None: DecaySpec},
}
# The parts that an older run's config lacks, as they were then.
_ADDED_PARTS = {
    field.name: field.metadata["original"].to_dict()
    for field in fields(RunSpec)
    if "original" in field.metadata
}
_REMEMBERED = 50_000


def _remembering(compute: Callable[[Any, Config], Any]) -> Callable[[Any, Config], Any]:
    """A cache that takes a dict. Ten thousand runs have only a few distinct parts."""
    results: dict[tuple[Any, str], Any] = {}

    def cached(first: Any, part: Config) -> Any:
        key = first, repr(part)
        if key not in results:
            if len(results) > _REMEMBERED:
                results.clear()
            results[key] = compute(first, part)
        return results[key]

    return cached


@_remembering
def _part(name: str, part: Config) -> tuple[dict[str, Any], frozenset[tuple[str, Any]]]:
    """Its columns, and its share of `run_key`. A field newer than the run gets the value it had then."""
    values = dict(part)
    if record := _RECORDS.get(name, {}).get(part.get("kind")):
        for field in fields(record):
            if "original" in field.metadata:
                values.setdefault(field.name, field.metadata["original"])
    columns = {
        f"{name}.{key}": json.dumps(value) if isinstance(value, list | tuple | dict) else value
        for key, value in values.items()
    }
    return columns, frozenset(item for item in columns.items() if item[0] not in FILE_NAMES)


def _whole(config: Config) -> Config:
    return {**config, **{name: part for name, part in _ADDED_PARTS.items() if name not in config}}


def decay_spans(schedule: Config, steps: int) -> list[tuple[int, int]]:
    """Return the ranges [start, end) in which a saved `schedule` decays, in a run of `steps` steps."""
    settings = dict(schedule)
    pieces = SCHEDULES[settings.pop("kind")](**settings).pieces(steps)
    spans: list[tuple[int, int]] = []
    for piece, end in zip(pieces, [*(piece.start for piece in pieces[1:]), steps], strict=True):
        if piece.strength or piece.slope:
            spans.append((spans.pop()[0] if spans and spans[-1][1] == piece.start else piece.start, end))
    return spans


@_remembering
def _dose(steps: int, schedule: Config) -> dict[str, float]:
    settings = dict(schedule)
    try:
        budget = SCHEDULES[settings.pop("kind")](**settings).budget(steps)
    except (KeyError, TypeError, InputError):  # from a later version, or triggered and not begun
        return {"budget": math.nan, "onset": math.nan}
    spans = decay_spans(schedule, steps)
    # Rounded, so that budgets that were matched compare equal.
    return {"budget": float(f"{budget:.12g}"), "onset": spans[0][0] if spans else math.nan}


def config_columns(config: Config, realised: Config | None = None) -> dict[str, Any]:
    """Return a saved config as a dict from dotted names to values. A list becomes JSON text.

    It also has `budget`, the sum of λ over the run, and `onset`, the first step of decay. For a schedule that
    reacts to the run, these come from `realised`, the schedule that it turned out to be.
    """
    columns: dict[str, Any] = {}
    for name, value in _whole(config).items():
        if name == "metrics":
            for metric, node in value.items():
                columns.update(_part(f"metrics.{metric}", node)[0])
        elif isinstance(value, dict):
            columns.update(_part(name, value)[0])
        else:
            columns[name] = value
    return columns | _dose(config.get("steps", 0), realised or config.get("schedule", {}))


def run_key(config: Config) -> frozenset[Any]:
    """Return a key that runs share if they have the same settings and seed, on any engine or version."""
    return frozenset(
        _part(name, value)[1] if isinstance(value, dict) else (name, value)
        for name, value in _whole(config).items()
        if name not in (*BACKEND, "metrics")
    )
