"""The optimizers and their learning rate. To add one, write its class and name it in `OPTIMIZERS`."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, replace
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from cwcc.custom.parts import WithCode
from cwcc.errors import InputError, choice, flag, number, whole
from cwcc.record import added
from cwcc.spec.part import Part

if TYPE_CHECKING:
    import torch

    from cwcc.custom.watch import Watch
    from cwcc.spec.run import RunSpec

# The share of the rate that is left, by the share of the way from the warm-up's end to `lr_steps`.
_FALLS: dict[str, Callable[[float], float]] = {
    "cosine": lambda done: (1 + math.cos(math.pi * done)) / 2,
    "linear": lambda done: 1 - done,
}


class Parameters(NamedTuple):
    """A model's parameters, as an optimizer may need to tell them apart."""

    every: list["torch.Tensor"]
    decayed: list["torch.Tensor"]  # those of `decay.targets`
    hidden: list["torch.Tensor"]  # the matrices between the embeddings and the head
    fused: bool  # whether they suit torch's fused kernels


def _without(parameters: list["torch.Tensor"], others: list["torch.Tensor"]) -> list["torch.Tensor"]:
    left_out = set(others)
    return [parameter for parameter in parameters if parameter not in left_out]


@dataclass(frozen=True)
class Optimizer(Part, ABC):
    """What all optimizers have.

    The rate rises to `lr` over `warmup` updates, and then follows `lr_schedule` to `min_lr` at `lr_steps`.
    `clip` is the largest norm of the whole gradient. `weight_decay` acts at every step, beside the schedule.
    """

    kind: ClassVar[str]
    # Torch's name for each array of its state, by the name in checkpoints.
    moments: ClassVar[dict[str, str]] = {}
    # How `weight_decay` acts, or None if the optimizer applies it itself.
    decay_mode: ClassVar[str | None] = "decoupled"
    lr: float
    warmup: int = 0
    _: KW_ONLY
    lr_schedule: str = added("constant")
    lr_steps: int | None = added(None)
    min_lr: float = added(0.0)
    clip: float | None = added(None)
    weight_decay: float = added(0.0)

    def __post_init__(self) -> None:
        falls = choice("optimizer.lr_schedule", self.lr_schedule, ("constant", *_FALLS)) in _FALLS
        end = None if self.lr_steps is None else whole("optimizer.lr_steps", self.lr_steps, least=1)
        self._set(
            lr=number("optimizer.lr", self.lr, positive=True),
            warmup=whole("optimizer.warmup", self.warmup),
            lr_steps=end if falls else None,
            min_lr=number("optimizer.min_lr", self.min_lr) if falls else 0.0,
            clip=None if self.clip is None else number("optimizer.clip", self.clip, positive=True),
            weight_decay=number("optimizer.weight_decay", self.weight_decay),
        )
        if self.min_lr > self.lr:
            raise InputError(f"optimizer.min_lr={self.min_lr:g} must not be above optimizer.lr={self.lr:g}")
        if self.lr_steps and self.lr_steps <= self.warmup:
            raise InputError(
                f"optimizer.warmup={self.warmup} leaves no steps for the {self.lr_schedule} schedule, "
                f"which ends at step {self.lr_steps}; shorten it, or raise optimizer.lr_steps"
            )

    def ending_at(self, steps: int) -> Self:
        """Return this optimizer with `lr_steps` set to `steps`, if it needs a value and has none."""
        return replace(self, lr_steps=steps) if self.lr_schedule in _FALLS and not self.lr_steps else self

    def rates(self, start: int, stop: int) -> NDArray[np.float64]:
        """Return the learning rate η(t) for each t in [start, stop)."""
        rates = self.lr * np.minimum(np.arange(start + 1, stop + 1) / max(self.warmup, 1), 1.0)
        if self.lr_steps:
            done = np.clip((np.arange(start, stop) - self.warmup) / (self.lr_steps - self.warmup), 0, 1)
            # One at a time, since a vectorised cosine may round by where in the array its operand lies.
            left = np.array([_FALLS[self.lr_schedule](each) for each in done.tolist()])
            rates *= left + (1 - left) * self.min_lr / self.lr
        return rates

    def throughout(self, spec: "RunSpec") -> dict[str, Any]:
        """Return all its settings. Before a constant rate, warm-ups of 0 and 1 are the same."""
        return self.identity() | {"warmup": self.warmup if self.lr_steps else max(self.warmup, 1)}

    @abstractmethod
    def for_torch(self, parameters: Parameters, watch: "Watch") -> list["torch.optim.Optimizer"]:
        """Return torch optimizers that share the `parameters` between them. `watch` loads a user's code."""


@dataclass(frozen=True)
class AdamW(Optimizer):
    """Adam. It becomes AdamW under `decay.mode=decoupled`, or with a `weight_decay`."""

    kind: ClassVar[str] = "adamw"
    moments: ClassVar[dict[str, str]] = {"moment1": "exp_avg", "moment2": "exp_avg_sq"}
    lr: float = 3e-3
    betas: tuple[float, float] = (0.9, 0.98)
    eps: float = 1e-8

    def __post_init__(self) -> None:
        super().__post_init__()
        if not isinstance(self.betas, list | tuple) or len(self.betas) != 2:
            raise InputError(f"optimizer.betas must be two numbers, as [0.9,0.98], not {self.betas!r}")
        self._set(
            betas=tuple(number("optimizer.betas", beta, below=1) for beta in self.betas),
            eps=number("optimizer.eps", self.eps, positive=True),
        )
        if self.eps < 1e-30:
            raise InputError(f"optimizer.eps must be at least 1e-30 to count in float32, not {self.eps:g}")

    def for_torch(self, parameters: Parameters, watch: "Watch") -> list["torch.optim.Optimizer"]:
        import torch

        return [torch.optim.Adam(parameters.every, self.lr, self.betas, self.eps, fused=parameters.fused)]


@dataclass(frozen=True)
class SGD(Optimizer):
    """Stochastic gradient descent with heavy-ball momentum."""

    kind: ClassVar[str] = "sgd"
    moments: ClassVar[dict[str, str]] = {"moment1": "momentum_buffer"}
    decay_mode: ClassVar[str | None] = "coupled"
    lr: float = 0.1
    momentum: float = 0.9

    def __post_init__(self) -> None:
        super().__post_init__()
        self._set(momentum=number("optimizer.momentum", self.momentum, below=1))

    def for_torch(self, parameters: Parameters, watch: "Watch") -> list["torch.optim.Optimizer"]:
        import torch

        return [torch.optim.SGD(parameters.every, self.lr, self.momentum)]


@dataclass(frozen=True)
class Muon(AdamW):
    """Muon for the hidden matrices, and Adam, with `betas` and `eps`, for the other parameters.

    Muon's updates are scaled to the size of Adam's, so that one `lr` serves both.
    """

    kind: ClassVar[str] = "muon"
    momentum: float = 0.95
    nesterov: bool = True

    def __post_init__(self) -> None:
        super().__post_init__()
        flag("optimizer.nesterov", self.nesterov)
        self._set(momentum=number("optimizer.momentum", self.momentum, below=1))

    def for_torch(self, parameters: Parameters, watch: "Watch") -> list["torch.optim.Optimizer"]:
        from cwcc.spec import muon

        if not parameters.hidden:
            raise InputError("optimizer=muon finds no hidden matrix in this model; use optimizer=adamw")
        optimizers: list[torch.optim.Optimizer] = [
            muon.Muon(parameters.hidden, self.lr, self.momentum, self.nesterov)
        ]
        others = _without(parameters.every, parameters.hidden)
        if others:
            optimizers += super().for_torch(parameters._replace(every=others), watch)
        return optimizers

    def throughout(self, spec: "RunSpec") -> dict[str, Any]:
        """Return all its settings. Without momentum, `nesterov` has nothing to act on."""
        return super().throughout(spec) | {"nesterov": self.nesterov and self.momentum > 0}

    def is_revised(self, spec: "RunSpec") -> bool:
        """Return True: it once used torch's iteration, which rounds in another way."""
        return True


@dataclass(frozen=True)
class CustomOptimizer(WithCode, Optimizer):
    """Any torch optimizer. Its `_target_` is called with the parameters, `lr` and its own fields.

    It applies `weight_decay` in its own way, to `decay.targets` alone.
    """

    group: ClassVar[str] = "optimizer"
    decay_mode: ClassVar[str | None] = None
    lr: float = 3e-3

    def for_torch(self, parameters: Parameters, watch: "Watch") -> list["torch.optim.Optimizer"]:
        import torch

        given: list[Any] = parameters.every
        if self.weight_decay:
            groups = parameters.decayed, _without(parameters.every, parameters.decayed)
            given = [{"params": group} for group in groups if group]
        optimizer = watch.load(self.code)(given, lr=self.lr)
        if not isinstance(optimizer, torch.optim.Optimizer):
            raise InputError(f"it must return a torch.optim.Optimizer, not {type(optimizer).__name__}")
        if self.weight_decay and "weight_decay" not in optimizer.defaults:
            raise InputError(
                "it has no weight decay: remove optimizer.weight_decay, or use schedule=constant"
            )
        if "weight_decay" in optimizer.defaults:  # the class's own default would act unseen
            decayed = set(parameters.decayed)
            for group in optimizer.param_groups:
                group["weight_decay"] = self.weight_decay if decayed.issuperset(group["params"]) else 0.0
        return [optimizer]


OPTIMIZERS: dict[str, type[Optimizer]] = {kind.kind: kind for kind in (AdamW, SGD, Muon)}
