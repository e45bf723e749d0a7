"""A run, as frozen and validated data. Everything after Hydra sees this and nothing else."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any, ClassVar, TypeVar

import numpy as np
from numpy.typing import NDArray

from cwcc.custom.parts import TARGET, CustomModel
from cwcc.errors import InputError, choice, flag, number, whole
from cwcc.record import Record, added, digest
from cwcc.spec.decay import DecaySpec
from cwcc.spec.schedules import SCHEDULES, Schedule, Triggered, Window
from cwcc.tasks import TASKS, Task
from cwcc.tasks.anchor import Anchor
from cwcc.tasks.custom import CustomTask

# Raise this whenever any bit of any run's numbers can change. It is part of every run id.
NUMERICS_VERSION = 2

ENGINES = ("native", "torch")
DEVICES = ("cpu", "cuda", "mps")

# Past these a typo is likelier than a wish, and trying would take the machine's memory.
MAX_DEPTH, MAX_BLOCK_WEIGHTS, MAX_BATCH_SIZE = 256, 2**29, 2**20


@dataclass(frozen=True)
class ModelSpec(Record):
    depth: int = 2
    dim: int = 64
    heads: int = 2
    gamma: float = 0.8
    # Choices that the paper leaves open.
    causal: bool = added(True)
    attention_bias: bool = added(False)
    tied_head: bool = added(False)
    output_scale: float = added(1.0)  # multiplies γ for the two projections into the residual stream

    def __post_init__(self) -> None:
        self._set(
            depth=whole("model.depth", self.depth, least=1, most=MAX_DEPTH),
            dim=whole("model.dim", self.dim, least=2),
            heads=whole("model.heads", self.heads, least=1),
            gamma=number("model.gamma", self.gamma, positive=True),
            output_scale=number("model.output_scale", self.output_scale),
        )
        for name in ("causal", "attention_bias", "tied_head"):
            flag(f"model.{name}", getattr(self, name))
        if self.dim % self.heads:
            raise InputError(f"model.heads={self.heads} does not divide model.dim={self.dim}")
        if (weights := 12 * self.depth * self.dim**2) > MAX_BLOCK_WEIGHTS:
            raise InputError(
                f"model.dim={self.dim} at model.depth={self.depth} makes {weights:,} weights; "
                f"the limit is {MAX_BLOCK_WEIGHTS:,}"
            )


@dataclass(frozen=True)
class Optimizer(Record):
    """An optimizer with no weight decay of its own."""

    kind: ClassVar[str]
    lr: float
    warmup: int = 0

    def __post_init__(self) -> None:
        self._set(
            lr=number("optimizer.lr", self.lr, positive=True), warmup=whole("optimizer.warmup", self.warmup)
        )

    def rates(self, start: int, stop: int) -> NDArray[np.float64]:
        """η(t) for t in [start, stop): a linear rise that reaches `lr` at update number `warmup`."""
        return self.lr * np.minimum(np.arange(start + 1, stop + 1) / max(self.warmup, 1), 1.0)


@dataclass(frozen=True)
class AdamW(Optimizer):
    kind: ClassVar[str] = "adamw"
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


@dataclass(frozen=True)
class SGD(Optimizer):
    kind: ClassVar[str] = "sgd"
    lr: float = 0.1
    momentum: float = 0.9

    def __post_init__(self) -> None:
        super().__post_init__()
        self._set(momentum=number("optimizer.momentum", self.momentum, below=1))


OPTIMIZERS: dict[str, type[Optimizer]] = {kind.kind: kind for kind in (AdamW, SGD)}

_Part = TypeVar("_Part")


def _of_kind(group: str, kinds: Mapping[str, type[_Part]], content: Mapping[str, Any]) -> _Part:
    settings = dict(content)
    return kinds[choice(f"{group}.kind", settings.pop("kind"), kinds)](**settings)


@dataclass(frozen=True)
class RunSpec(Record):
    """Shares, budgets and `engine=auto` are already resolved here."""

    seed: int = 0
    steps: int = 20_000
    batch_size: int = 128
    eval_every: int = 100
    engine: str = "native"
    device: str = "cpu"
    task: Task = field(default_factory=Anchor)
    model: ModelSpec | CustomModel = field(default_factory=ModelSpec)
    optimizer: Optimizer = field(default_factory=AdamW)
    schedule: Schedule = field(default_factory=Window)
    decay: DecaySpec = field(default_factory=DecaySpec)

    def __post_init__(self) -> None:
        self._set(
            seed=whole("seed", self.seed),
            steps=whole("steps", self.steps, least=1),
            batch_size=whole("batch_size", self.batch_size, least=1, most=MAX_BATCH_SIZE),
            eval_every=whole("eval_every", self.eval_every, least=1),
            engine=choice("engine", self.engine, ENGINES),
            device=choice("device", self.device, DEVICES),
        )
        bridged = isinstance(self.model, ModelSpec) and self.model.depth > 1
        if isinstance(self.schedule, Triggered) and self.schedule.until == "bridge" and not bridged:
            raise InputError("schedule.until=bridge needs the built-in model, with two layers or more")
        if isinstance(self.model, CustomModel):
            choice(f"with a model.{TARGET}, decay.targets", self.decay.targets, ("matrices", "all"))
            return
        if self.decay.deepest_layer > self.model.depth:
            raise InputError(f"decay.targets={self.decay.targets} names a layer past {self.model.depth}")
        if self.model.tied_head and self.decay.targets == "head":
            raise InputError("decay.targets=head reaches nothing: a tied head is an embedding")

    @classmethod
    def from_dict(cls, content: Mapping[str, Any]) -> "RunSpec":
        """The inverse of `to_dict`."""
        task, model = content["task"], content["model"]
        parts = {
            "task": CustomTask.from_dict(task) if TARGET in task else _of_kind("task", TASKS, task),
            "model": CustomModel.from_dict(model) if TARGET in model else ModelSpec(**model),
            "optimizer": _of_kind("optimizer", OPTIMIZERS, content["optimizer"]),
            "schedule": _of_kind("schedule", SCHEDULES, content["schedule"]),
            "decay": DecaySpec(**content["decay"]),
        }
        return cls(**{**content, **parts})

    def _parts(self) -> dict[str, Record]:
        values = ((item.name, getattr(self, item.name)) for item in fields(self))
        return {name: value for name, value in values if isinstance(value, Record)}

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | {name: part.to_dict() for name, part in self._parts().items()}

    def identity(self) -> dict[str, Any]:
        content = Record.to_dict(self) | {name: part.identity() for name, part in self._parts().items()}
        return content | {"numerics": NUMERICS_VERSION}

    @cached_property
    def run_id(self) -> str:
        """A hash of everything that can change the run's numbers."""
        return digest(self.identity())

    @property
    def transformer(self) -> ModelSpec:
        """`model`, for code that has no meaning with a user's own."""
        if isinstance(self.model, CustomModel):
            raise InputError(f"this needs the built-in model, not model.{TARGET}={self.model.target}")
        return self.model

    def evaluates(self, step: int) -> bool:
        return step % self.eval_every == 0 or step == self.steps
