"""Gradient flow θ̇ = −∇L(θ) − λ(t)·θ, for all seeds at once, by SciPy's adaptive Runge–Kutta 3(2)."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.integrate import RK23

from cwcc.errors import InputError
from cwcc.paper.theory.model import Array, Model
from cwcc.spec.schedules import Piece, Schedule

# The longest step, in units of N flow time: the lookup path of orthonormal keys relaxes in one such unit.
STEP = 0.1
_TOLERANCE = 1e-4  # relative, at STEP
# Without decay the lookup path alone shrinks the residual at `Model.slowest_rate` or faster.
# After this many e-folds under 0.1% of it is left, and the state is held until decay next acts.
SETTLING = 7.0
_MOST_STEPS = 50_000


@dataclass(frozen=True)
class Trajectory:
    """A flow's metrics at the times that were asked for, and its last state."""

    times: Array  # [T], in the schedule's steps
    metrics: dict[str, Array]  # each [T, seeds]
    state: Array  # [seeds, n], at the last time

    def final(self, metric: str) -> Array:
        """Return each seed's value of `metric` at the last time."""
        return self.metrics[metric][-1]


def _stretches(schedule: Schedule, stop: float) -> list[tuple[Piece, float]]:
    pieces = schedule.pieces(stop)
    return list(zip(pieces, [*(piece.start for piece in pieces[1:]), stop], strict=True))


def _area(piece: Piece, time: float) -> float:
    """∫λ from the piece's start."""
    return (time - piece.start) * (piece.strength + piece.slope * (time - piece.start) / 2)


def _moves_until(model: Model, piece: Piece, end: float, lr: float) -> float:
    if piece.strength or piece.slope:
        return end
    return min(end, piece.start + SETTLING / (model.slowest_rate * lr))


def require_feasible(
    model: Model, schedule: Schedule, stop: float, lr: float, step: float, remedy: str
) -> None:
    """Refuse a flow that would take hours. Decay is stiff: each e-fold of it costs about a step."""
    stretches = _stretches(schedule, stop)
    moving = sum(_moves_until(model, piece, end, lr) - piece.start for piece, end in stretches)
    needed = lr * (moving / (step * model.problem.examples) + sum(_area(*stretch) for stretch in stretches))
    if needed > _MOST_STEPS:
        raise InputError(
            f"a flow would take {needed:.2g} integration steps, and the limit is {_MOST_STEPS:,}: {remedy}"
        )


def states(
    model: Model,
    schedule: Schedule,
    times: Sequence[float] | Array,
    *,
    lr: float = 1.0,
    step: float = STEP,
    only: str | None = None,
    unit: float | None = None,
) -> Iterator[tuple[Array, float]]:
    """The state and exp(−∫λ) at rising `times`, which count the schedule's steps, each `lr` of flow time.

    `only` names the one block that moves, and `unit` is then its time scale, in place of N.
    Halving `step` halves the longest step, and tightens the tolerance so that the shorter ones halve too.
    """
    shape = model.initial.shape
    tolerance = _TOLERANCE * (step / STEP) ** 3
    moving = np.zeros(shape[1])
    moving[model.slices[only] if only else slice(None)] = -lr
    state, spent, waiting = model.initial, 0.0, list(reversed(times))

    for piece, end in _stretches(schedule, times[-1]):

        def velocity(time: float, flat: Array, piece: Piece = piece) -> Array:
            weights = flat.reshape(shape)
            pull = model.gradient(weights)
            strength = piece.strength + piece.slope * (time - piece.start)
            if strength:
                pull += strength * weights
            pull *= moving
            return pull.ravel()

        solver = RK23(
            velocity,
            piece.start,
            state.ravel(),
            end if only else _moves_until(model, piece, end, lr),
            max_step=step * (unit or model.problem.examples) / lr,
            rtol=tolerance,
            atol=tolerance * model.gamma / math.sqrt(model.problem.dim),
        )
        while solver.status == "running":
            failure = solver.step()
            if failure:
                raise ArithmeticError(f"the flow could not be integrated past {solver.t:g}: {failure}")
            state = solver.y.reshape(shape)
            reached = solver.t if solver.status == "running" else end
            between = solver.dense_output() if waiting and waiting[-1] < solver.t else None
            while waiting and waiting[-1] <= reached:
                time = waiting.pop()
                sample = between(time).reshape(shape) if between and time < solver.t else state
                yield sample, math.exp(-lr * (spent + _area(piece, time)))
        spent += _area(piece, end)
        # A solver refers to itself, so its large arrays would otherwise wait for the garbage collector.
        vars(solver).clear()


def integrate(
    model: Model, schedule: Schedule, times: Sequence[float] | Array, *, lr: float = 1.0, step: float = STEP
) -> Trajectory:
    """Follow the flow of `model` under `schedule`, and return its metrics at rising `times`."""
    rows: list[dict[str, Array]] = []
    previous = None
    for state, kept in states(model, schedule, times, lr=lr, step=step):
        rows.append(rows[-1] if state is previous else model.metrics(state, kept))
        previous = state
    metrics = {name: np.array([row[name] for row in rows]) for name in rows[0]}
    return Trajectory(np.asarray(times, dtype=np.float64), metrics, state)
