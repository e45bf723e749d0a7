"""Hashes of training prefixes. Two runs with the same hash at a step have the same weights there.

This is the only place that decides when two runs have trained alike. Each part of a spec says what it does
to the updates (see `cwcc.spec.part`). Here the run is cut into segments wherever any part's effect changes,
and each segment is hashed together with the one before it.
"""

from collections import defaultdict
from dataclasses import fields, replace
from typing import Any, NamedTuple

from cwcc.record import digest
from cwcc.spec.budget import budget
from cwcc.spec.interventions import Freeze, Intervention
from cwcc.spec.run import RunSpec
from cwcc.spec.schedules import Memory, NoDecay, Piece
from cwcc.spec.targets import components

_IDLE_STRENGTHS = {"lr": 1, "weight_noise": 0, "label_noise": 0}


class Segment(NamedTuple):
    """A range of steps over which no part of a run changes its effect.

    `trunk` is a hash of all earlier updates and of what is done in this segment, but not of where it ends.
    So a trunk and a step in (start, end] name one state of the weights and the optimizer.
    """

    trunk: str
    start: int
    end: int
    plain: bool = False  # whether it is free of scheduled decay and of every other timed effect


def segments(spec: RunSpec) -> list[Segment]:
    """Return the segments of a run, in order.

    If its schedule reacts to metrics, these are the trunks that it uses once it has reacted. Until then it
    follows `waiting_segments`.
    """
    waiting = waiting_segments(spec)
    if waiting:
        rule = spec.schedule.identity(), spec.eval_every, spec.decay.identity(), *spec.revised
        return [Segment(digest([each.trunk, *rule]), each.start, each.end) for each in waiting]
    before: Any = _throughout(spec)
    changes = _changes(spec)
    path = []
    for (start, actions), end in zip(changes.items(), [*list(changes)[1:], spec.steps], strict=True):
        before = trunk = digest([before, *_link(start, actions)])
        path.append(Segment(trunk, start, end, plain=not actions))
    return path


def waiting_segments(spec: RunSpec) -> list[Segment]:
    """Return the segments that a run follows until its schedule reacts, or none if it is a fixed schedule."""
    return segments(replace(spec, schedule=NoDecay())) if spec.schedule.reacts else []


def segments_taken(spec: RunSpec, memory: Memory | None) -> list[Segment]:
    """Return the segments that a run really follows, given what its schedule has decided so far."""
    waiting = waiting_segments(spec)
    if memory is None:
        return waiting or segments(spec)
    onset = int(memory[0])
    before = [each._replace(end=min(each.end, onset)) for each in waiting if each.start < onset]
    return before + [
        each._replace(start=max(each.start, onset)) for each in segments(spec) if each.end > onset
    ]


def trunk_at(path: list[Segment], step: int) -> str:
    """Return the trunk, among a run's segments `path`, that holds its state after `step` updates."""
    return next(segment.trunk for segment in path if step <= segment.end)


def plainest(spec: RunSpec) -> RunSpec:
    """Return `spec` without the settings that cancel out, so that runs which train alike have one form.

    Such runs keep their own ids and trunks. This only serves to tell that a setting does nothing.
    """
    intervention: Any = spec.intervention
    if getattr(intervention, "strength", None) == _IDLE_STRENGTHS.get(intervention.kind, ...):
        intervention = Intervention()
    decayed, targeted = components(spec.decay.targets, spec.model), set()
    if hasattr(intervention, "targets"):
        targeted = components(intervention.targets, spec.model)
        intervention = replace(intervention, targets="+".join(targeted))
    schedule = spec.schedule
    if not schedule.reacts:
        strengths = schedule.values(0, spec.steps)
        if isinstance(intervention, Freeze) and decayed <= targeted:
            strengths[intervention.window.start : intervention.window.stop] = 0
        if not strengths.any() or not budget(spec):
            schedule = NoDecay()
    draws = spec.trains_with_own_code or intervention.kind.endswith("noise")
    seeds: dict[str, Any] = {name: spec.seed_of(name) for name in ("init_seed", "batch_seed")}
    decay = replace(spec.decay, targets="+".join(decayed))
    return replace(
        spec,
        seed=spec.seed if draws else 0,
        **seeds,
        schedule=schedule,
        decay=decay,
        intervention=intervention,
    )


def _throughout(spec: RunSpec) -> dict[str, Any]:
    """Return the settings that act on every update."""
    settings = spec.identity()
    for item in fields(spec):
        if item.metadata.get("inert"):
            del settings[item.name]
    if isinstance(spec.batch_size, str):  # a full batch draws nothing
        settings.pop("batch_seed", None)
    if getattr(spec.model, "init", None):
        settings.pop("init_seed", None)
    for name in spec.parts.keys() & settings.keys():
        settings[name] = spec.parts[name].throughout(spec)
        if settings[name] is None:
            del settings[name]
            settings.pop(f"revised {name}", None)
    return settings


def _changes(spec: RunSpec) -> dict[int, dict[str, Any]]:
    """Return what each part is doing, at step 0 and at each step where that changes."""
    effects: dict[int, dict[str, Any]] = defaultdict(dict, {0: {}})
    for name, part in spec.parts.items():
        for start, action in part.effects(spec):
            effects[start][name] = action
            if name in spec.revised:
                effects[start][f"revised {name}"] = action
    changes: dict[int, dict[str, Any]] = {}
    current: dict[str, Any] = {}
    for start in sorted(step for step in effects if step < spec.steps):
        following = {name: value for name, value in (current | effects[start]).items() if value is not None}
        if following != current or not start:
            changes[start] = current = following
    return changes


def _link(start: int, actions: dict[str, Any]) -> list[Any]:
    """What a segment adds to the chain. Stored trunks use the short form, for a schedule acting alone."""
    others = dict(actions)
    piece, decay = others.pop("schedule", (Piece(start, 0.0), None))
    return [piece, decay, start, others] if others or piece.start != start else [piece, decay]
