"""Names for the states that runs pass through, equal exactly where two runs have trained alike so far."""

from dataclasses import replace
from typing import NamedTuple

from cwcc.record import digest
from cwcc.spec.run import RunSpec
from cwcc.spec.schedules import NoDecay, Opening, Triggered


class Segment(NamedTuple):
    """A run follows `trunk` from step `start` to step `end`: one piece of its schedule.

    A trunk is a prefix hash. It names all that came before and the piece itself, but not where the piece
    ends, so a trunk and a step in (start, end] name a state of the weights and the optimizer.
    """

    trunk: str
    start: int
    end: int


def segments(spec: RunSpec) -> list[Segment]:
    """Where a triggered run leaves its `shared` stretch is not known beforehand, so this has only its own."""
    if start := shared(spec):
        rule = spec.schedule.identity(), spec.eval_every, spec.decay.identity()
        return [Segment(digest([start.trunk, *rule]), 0, spec.steps)]
    settings = spec.identity()
    decay = settings.pop("decay")
    for name in ("steps", "eval_every", "schedule"):
        del settings[name]
    settings["optimizer"]["warmup"] = max(spec.optimizer.warmup, 1)  # 0 and 1 give the same rates
    pieces = spec.schedule.pieces(spec.steps)
    before: object = settings
    path = []
    for piece, end in zip(pieces, [*(piece.start for piece in pieces[1:]), spec.steps], strict=True):
        before = trunk = digest([before, piece, decay if piece.strength or piece.slope else None])
        path.append(Segment(trunk, piece.start, end))
    return path


def shared(spec: RunSpec) -> Segment | None:
    """The trunk with no decay, which a triggered run follows until it opens. None for any other run."""
    return segments(replace(spec, schedule=NoDecay()))[0] if isinstance(spec.schedule, Triggered) else None


def segments_taken(spec: RunSpec, opening: Opening | None) -> list[Segment]:
    """`stretches`, given what a triggered schedule has decided so far."""
    if (start := shared(spec)) is None:
        return segments(spec)
    if opening is None:
        return [start]
    return [start._replace(end=opening.start), segments(spec)[0]._replace(start=opening.start)]


def trunk_at(path: list[Segment], step: int) -> str:
    """The trunk that holds the state after `step` updates."""
    return next(stretch.trunk for stretch in path if step <= stretch.end)
