"""The optimizers and their learning rate. To add one, write its class and name it in `OPTIMIZERS`."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from cwcc.errors import InputError, number, whole
from cwcc.spec.part import Part

if TYPE_CHECKING:
    import torch

    from cwcc.spec.run import RunSpec


@dataclass(frozen=True)
class Optimizer(Part, ABC):
    """An optimizer with no weight decay of its own, whose rate rises to `lr` over `warmup` updates."""

    kind: ClassVar[str]
    moments: ClassVar[dict[str, str]]  # torch's name for each array of its state, by the name in checkpoints
    lr: float
    warmup: int = 0

    def __post_init__(self) -> None:
        self._set(
            lr=number("optimizer.lr", self.lr, positive=True), warmup=whole("optimizer.warmup", self.warmup)
        )

    def rates(self, start: int, stop: int) -> NDArray[np.float64]:
        """Return the learning rate η(t) for each t in [start, stop)."""
        return self.lr * np.minimum(np.arange(start + 1, stop + 1) / max(self.warmup, 1), 1.0)

    def throughout(self, spec: "RunSpec") -> dict[str, Any]:
        """Return all its settings. Warm-ups of 0 and 1 give the same rates, and so the same trunk."""
        return self.identity() | {"warmup": max(self.warmup, 1)}

    @abstractmethod
    def for_torch(self, model: "torch.nn.Module", *, fused: bool) -> "torch.optim.Optimizer":
        """Return the torch optimizer for `model`. It may use a fused kernel only if `fused` is true."""


@dataclass(frozen=True)
class AdamW(Optimizer):
    """Adam. It becomes AdamW under `decay.mode=decoupled`."""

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

    def for_torch(self, model: "torch.nn.Module", *, fused: bool) -> "torch.optim.Optimizer":
        import torch

        return torch.optim.Adam(model.parameters(), self.lr, self.betas, self.eps, fused=fused)


@dataclass(frozen=True)
class SGD(Optimizer):
    """Stochastic gradient descent with heavy-ball momentum."""

    kind: ClassVar[str] = "sgd"
    moments: ClassVar[dict[str, str]] = {"moment1": "momentum_buffer"}
    lr: float = 0.1
    momentum: float = 0.9

    def __post_init__(self) -> None:
        super().__post_init__()
        self._set(momentum=number("optimizer.momentum", self.momentum, below=1))

    def for_torch(self, model: "torch.nn.Module", *, fused: bool) -> "torch.optim.Optimizer":
        import torch

        return torch.optim.SGD(model.parameters(), self.lr, self.momentum)


OPTIMIZERS: dict[str, type[Optimizer]] = {kind.kind: kind for kind in (AdamW, SGD)}
