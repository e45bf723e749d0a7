"""Weight-decay schedules: pure functions λ(t), kept as data so that they hash, print and compare.

λ(t) is the strength used by update t, the one that takes the weights from step t to step t + 1.
`Triggered` alone is not such a function: it is a rule, which a run turns into one.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise
from typing import ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cwcc.errors import InputError, choice, number, whole
from cwcc.record import Record


class Piece(NamedTuple):
    """λ(t) = strength + slope · (t − start), from `start` until the next piece."""

    start: int
    strength: float
    slope: float = 0.0


@dataclass(frozen=True)
class Schedule(Record, ABC):
    kind: ClassVar[str]

    @abstractmethod
    def _pieces(self) -> list[Piece]:
        """Pieces in order of start. λ is 0 before the first; of two with one start, the later counts."""

    def pieces(self, stop: float = math.inf) -> tuple[Piece, ...]:
        """λ on [0, stop) in a normal form: schedules with equal pieces give bit-equal values there."""
        by_start = {piece.start: piece for piece in [Piece(0, 0.0), *self._pieces()] if piece.start < stop}
        merged: list[Piece] = []
        for piece in by_start.values():
            if piece.slope or not merged or merged[-1][1:] != piece[1:]:
                merged.append(piece)
        return tuple(merged)

    def values(self, start: int, stop: int) -> NDArray[np.float64]:
        """λ(t) for t in [start, stop)."""
        starts, strengths, slopes = np.array(self.pieces(), dtype=np.float64).T
        steps = np.arange(start, stop)
        index = np.searchsorted(starts, steps, side="right") - 1
        return strengths[index] + slopes[index] * (steps - starts[index])

    def __call__(self, step: float) -> float:
        piece = self.pieces(math.floor(step) + 1)[-1]
        return piece.strength + piece.slope * (step - piece.start)

    def budget(self, steps: int) -> float:
        """The realised budget Σλ(t) of a run of `steps` updates."""
        spans = pairwise([*self.pieces(steps), Piece(steps, 0.0)])
        counts = [(piece, after.start - piece.start) for piece, after in spans]
        return math.fsum(n * (piece.strength + piece.slope * (n - 1) / 2) for piece, n in counts)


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


class Opening(NamedTuple):
    """All that a triggered schedule remembers: decay acts on [start, end)."""

    start: int
    end: int
    reference: float  # the diagnostic at `start`


@dataclass(frozen=True)
class Triggered(Schedule):
    """A window that opens at the first evaluation whose training accuracy is `fitted` or more.

    It closes `width` steps later, with its budget spent, or at the first evaluation before then at which
    the diagnostic `until` has reached `ratio` times its value at the opening. It opens once.
    """

    kind: ClassVar[str] = "triggered"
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

    def watches(self, opening: Opening | None, step: int) -> bool:
        """Whether an evaluation at `step` could change anything."""
        return opening is None or (self.until != "none" and opening.start < step < opening.end)

    def decide(self, opening: Opening | None, step: int, row: Mapping[str, float]) -> Opening | None:
        """The state after an evaluation. Of its row, only `train_acc` and the diagnostic are read."""
        if not self.watches(opening, step):
            return opening
        value = row.get(self.until, 0.0)
        if opening is None:
            return Opening(step, step + self.width, value) if row["train_acc"] >= self.fitted else None
        goal = self.ratio * opening.reference
        return opening._replace(end=step) if (value <= goal if self.ratio < 1 else value >= goal) else opening

    def opening(self, rows: Mapping[int, Mapping[str, float]], eval_every: int) -> Opening | None:
        """The state after these rows. Those off the run's own grid were measured for other runs."""
        opening = None
        for step in sorted(step for step in rows if step % eval_every == 0):
            opening = self.decide(opening, step, rows[step])
        return opening

    def realised(self, opening: Opening | None) -> Schedule:
        return Window(opening.start, opening.end - opening.start, self.strength) if opening else NoDecay()


SCHEDULES: dict[str, type[Schedule]] = {
    kind.kind: kind for kind in (NoDecay, Constant, Window, Piecewise, Triggered)
}
