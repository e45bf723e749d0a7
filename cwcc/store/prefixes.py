"""Names for the states that runs pass through, equal exactly where two runs have trained alike so far."""

from typing import NamedTuple

from cwcc.record import digest
from cwcc.spec import RunSpec


class Stretch(NamedTuple):
    """A run follows `trunk` from step `start` to step `end`: one piece of its schedule.

    A trunk is a prefix hash. It names all that came before and the piece itself, but not where the piece
    ends, so a trunk and a step in (start, end] name a state of the weights and the optimizer.
    """

    trunk: str
    start: int
    end: int


def stretches(spec: RunSpec) -> list[Stretch]:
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
        path.append(Stretch(trunk, piece.start, end))
    return path


def trunk_at(path: list[Stretch], step: int) -> str:
    """The trunk that holds the state after `step` updates."""
    return next(stretch.trunk for stretch in path if step <= stretch.end)
