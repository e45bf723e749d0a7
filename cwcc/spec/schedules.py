"""Weight-decay schedules: pure functions λ(t), kept as data so that they hash, print and compare.

λ(t) is the strength used by update t, the one that takes the weights from step t to step t + 1.
A schedule that reacts to metrics, as `Triggered` does, is a rule which a run turns into such a function.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cwcc.errors import InputError, choice, number, whole
from cwcc.spec.model import ModelSpec
from cwcc.spec.part import Effect, Part

if TYPE_CHECKING:
    from cwcc.spec.run import RunSpec

# All that a reacting schedule remembers. The first number is the step at which it first reacted.
Memory = tuple[float, ...]


class Piece(NamedTuple):
    """λ(t) = strength + slope · (t − start), from `start` until the next piece."""

    start: int
    strength: float
    slope: float = 0.0


@dataclass(frozen=True)
class Schedule(Part, ABC):
    """A strength of decay for every step. Call it with a step to get λ there.

    A fixed schedule needs only `_pieces`. One that reacts to metrics sets `reacts`, and overrides `watches`,
    `decide` and `realised`. It applies no decay until `decide` first returns a memory.
    """

    kind: ClassVar[str]
    reacts: ClassVar[bool] = False

    @abstractmethod
    def _pieces(self) -> list[Piece]:
        """Pieces in order of start. λ is 0 before the first; of two with one start, the later counts."""

    def pieces(self, stop: float = math.inf) -> tuple[Piece, ...]:
        """Return λ on [0, stop) in a normal form: schedules with equal pieces have equal values there."""
        by_start = {piece.start: piece for piece in [Piece(0, 0.0), *self._pieces()] if piece.start < stop}
        merged: list[Piece] = []
        for piece in by_start.values():
            if piece.slope or not merged or merged[-1][1:] != piece[1:]:
                merged.append(piece)
        return tuple(merged)

    def values(self, start: int, stop: int) -> NDArray[np.float64]:
        """Return λ(t) for each t in [start, stop)."""
        starts, strengths, slopes = np.array(self.pieces(), dtype=np.float64).T
        steps = np.arange(start, stop)
        index = np.searchsorted(starts, steps, side="right") - 1
        return strengths[index] + slopes[index] * (steps - starts[index])

    def __call__(self, step: float) -> float:
        piece = self.pieces(math.floor(step) + 1)[-1]
        return piece.strength + piece.slope * (step - piece.start)

    def budget(self, steps: int) -> float:
        """Return Σλ(t) over `steps` updates, which is the budget at a constant rate."""
        spans = pairwise([*self.pieces(steps), Piece(steps, 0.0)])
        counts = [(piece, after.start - piece.start) for piece, after in spans]
        return math.fsum(n * (piece.strength + piece.slope * (n - 1) / 2) for piece, n in counts)

    def throughout(self, spec: "RunSpec") -> dict[str, Any] | None:
        """Return None: all that a schedule does is in its `effects`."""
        return None

    def effects(self, spec: "RunSpec") -> list[Effect]:
        """Return each piece of λ, with the way that the run `spec` applies it."""
        return [
            Effect(piece.start, (piece, spec.decay.identity()) if piece.strength or piece.slope else None)
            for piece in self.pieces(spec.steps)
        ]

    def is_revised(self, spec: "RunSpec") -> bool:
        """Return whether there is cautious decay, which once spared the entries whose update is zero."""
        return spec.decay.mode == "cautious" and (self.reacts or self.budget(spec.steps) > 0)

    def watches(self, memory: Memory | None, step: int) -> bool:
        """Return whether an evaluation at `step` could change the schedule's `memory`."""
        return False

    def decide(self, memory: Memory | None, step: int, row: Mapping[str, float]) -> Memory | None:
        """Return the memory after an evaluation at `step`, which it watches, has given the metrics `row`."""
        return memory

    def realised(self, memory: Memory | None) -> "Schedule":
        """Return the fixed schedule that this one amounts to, given its `memory`."""
        return self

    def recall(self, rows: Mapping[int, Mapping[str, float]], eval_every: int) -> Memory | None:
        """Return the memory after the evaluations `rows`. Those between the run's own are ignored."""
        memory = None
        for step in sorted(rows):
            if step % eval_every == 0 and self.watches(memory, step):
                memory = self.decide(memory, step, rows[step])
        return memory


@dataclass(frozen=True)
class NoDecay(Schedule):
    """λ(t) = 0."""

    kind: ClassVar[str] = "none"

    def _pieces(self) -> list[Piece]:
        return []


@dataclass(frozen=True)
class Constant(Schedule):
    """λ(t) = strength."""

    kind: ClassVar[str] = "constant"
    strength: float = 1e-3

    def __post_init__(self) -> None:
        self._set(strength=number("schedule.strength", self.strength))

    def _pieces(self) -> list[Piece]:
        return [Piece(0, self.strength)]


@dataclass(frozen=True)
class Window(Schedule):
    """λ(t) = strength on the half-open interval [start, start + width), and 0 elsewhere.

    Examples:
        >>> [Window(start=2, width=2, strength=0.5)(t) for t in range(5)]
        [0.0, 0.0, 0.5, 0.5, 0.0]
    """

    kind: ClassVar[str] = "window"
    start: int = 5000
    width: int = 5000
    strength: float = 4e-3

    def __post_init__(self) -> None:
        self._set(
            start=whole("schedule.start", self.start),
            width=whole("schedule.width", self.width, least=1),
            strength=number("schedule.strength", self.strength),
        )

    def _pieces(self) -> list[Piece]:
        return [Piece(self.start, self.strength), Piece(self.start + self.width, 0.0)]


@dataclass(frozen=True)
class Piecewise(Schedule):
    """λ through (step, λ) points, held or joined by lines: 0 before the first, and held after the last.

    Examples:
        >>> [Piecewise(((1, 1.0), (3, 0.0)), "linear")(t) for t in range(5)]
        [0.0, 1.0, 0.5, 0.0, 0.0]
    """

    kind: ClassVar[str] = "piecewise"
    points: tuple[tuple[int, float], ...]
    interpolate: str = "step"

    def __post_init__(self) -> None:
        choice("schedule.interpolate", self.interpolate, ("step", "linear"))
        try:
            pairs = [(step, strength) for step, strength in self.points]
        except (TypeError, ValueError):
            pairs = []
        if not pairs:
            raise InputError(f"schedule.points must be a list of [step, strength] pairs, not {self.points!r}")
        points = tuple(
            (whole("a step in schedule.points", step), number("a strength in schedule.points", strength))
            for step, strength in pairs
        )
        for (before, _), (after, _) in pairwise(points):
            if after <= before:
                raise InputError(f"schedule.points must rise in step, but {after} follows {before}")
        self._set(points=points)

    def _pieces(self) -> list[Piece]:
        if self.interpolate == "step":
            return [Piece(*point) for point in self.points]
        ramps = [Piece(t0, y0, (y1 - y0) / (t1 - t0)) for (t0, y0), (t1, y1) in pairwise(self.points)]
        return [*ramps, Piece(*self.points[-1])]


@dataclass(frozen=True)
class Triggered(Schedule):
    """A window that opens at the first evaluation whose training accuracy is `fitted` or more.

    It closes `width` steps later, with its budget spent, or at the first evaluation before then at which
    the diagnostic `until` has reached `ratio` times its value at the opening. It opens once.
    Its memory is the window's start, its end, and the diagnostic's value at the start.
    """

    kind: ClassVar[str] = "triggered"
    reacts: ClassVar[bool] = True
    fitted: float = 0.99
    width: int = 5000
    strength: float = 4e-3
    until: str = "none"
    ratio: float = 0.5

    def __post_init__(self) -> None:
        until = "none" if self.until is None else self.until
        self._set(
            fitted=number("schedule.fitted", self.fitted),
            width=whole("schedule.width", self.width, least=1),
            strength=number("schedule.strength", self.strength),
            until=choice("schedule.until", until, ("none", "weight_norm_sq", "condensation", "bridge")),
            ratio=number("schedule.ratio", self.ratio, positive=True),
        )
        if self.fitted > 1:
            raise InputError(f"schedule.fitted is an accuracy, from 0 to 1, not {self.fitted:g}")
        if self.ratio == 1:
            raise InputError("schedule.ratio must be below 1 to wait for a fall, or above 1 for a rise")
        if self.until == "none" and self.ratio != Triggered.ratio:
            raise InputError("schedule.ratio needs a diagnostic, such as schedule.until=weight_norm_sq")

    def _pieces(self) -> list[Piece]:
        raise InputError("schedule=triggered has no λ(t) outside a training run, whose evaluations decide it")

    def check(self, spec: "RunSpec") -> None:
        if self.until == "bridge" and not (isinstance(spec.model, ModelSpec) and spec.model.depth > 1):
            raise InputError("schedule.until=bridge needs the built-in model, with two layers or more")

    def watches(self, memory: Memory | None, step: int) -> bool:
        return memory is None or (self.until != "none" and memory[0] < step < memory[1])

    def decide(self, memory: Memory | None, step: int, row: Mapping[str, float]) -> Memory | None:
        value = row.get(self.until, 0.0)  # no held-out column is ever read
        if memory is None:
            return (step, step + self.width, value) if row["train_acc"] >= self.fitted else None
        start, _, reference = memory
        goal = self.ratio * reference
        reached = value <= goal if self.ratio < 1 else value >= goal
        return (start, step, reference) if reached else memory

    def realised(self, memory: Memory | None) -> Schedule:
        return Window(int(memory[0]), int(memory[1] - memory[0]), self.strength) if memory else NoDecay()


SCHEDULES: dict[str, type[Schedule]] = {
    kind.kind: kind for kind in (NoDecay, Constant, Window, Piecewise, Triggered)
}
