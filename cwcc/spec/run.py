"""A run, as frozen and validated data. Everything after Hydra sees this and nothing else."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

from cwcc.custom.parts import TARGET, CustomModel, WithCode
from cwcc.errors import InputError, choice, whole
from cwcc.record import Record, added, digest, inert
from cwcc.spec.decay import DecaySpec
from cwcc.spec.interventions import INTERVENTIONS, CustomIntervention, Intervention
from cwcc.spec.metrics import Metrics
from cwcc.spec.model import ModelSpec
from cwcc.spec.optimizers import OPTIMIZERS, AdamW, CustomOptimizer, Optimizer
from cwcc.spec.part import Part
from cwcc.spec.schedules import SCHEDULES, Schedule, Window
from cwcc.tasks import TASKS, Task
from cwcc.tasks.anchor import Anchor
from cwcc.tasks.custom import CustomTask

# Raise this whenever any bit of any run's numbers can change. It is part of every run id.
NUMERICS_VERSION = 2

ENGINES = ("native", "torch")
HYBRID = "hybrid"  # the native engine's gradients, and the torch engine's update
DEVICES = ("cpu", "cuda", "mps")
FULL_BATCH = "full"
_SEEDS = ("init_seed", "batch_seed")
MAX_BATCH_SIZE = 2**20  # past this a typo is likelier than a wish


def _of_kind(group: str, kinds: Mapping[str, type], custom: Any, content: Mapping[str, Any]) -> Any:
    if TARGET in content:
        return custom.from_dict(content)
    settings = dict(content)
    return kinds[choice(f"{group}.kind", settings.pop("kind"), kinds)](**settings)


# How each part is made again from its saved form.
_READERS: dict[str, Callable[[Mapping[str, Any]], Record]] = {
    "task": partial(_of_kind, "task", TASKS, CustomTask),
    "model": lambda model: CustomModel.from_dict(model) if TARGET in model else ModelSpec(**model),
    "optimizer": partial(_of_kind, "optimizer", OPTIMIZERS, CustomOptimizer),
    "schedule": partial(_of_kind, "schedule", SCHEDULES, None),
    "decay": lambda decay: DecaySpec(**decay),
    "intervention": partial(_of_kind, "intervention", INTERVENTIONS, CustomIntervention),
    "metrics": Metrics.from_dict,
}


@dataclass(frozen=True)
class RunSpec(Record):
    """Every setting of one run. Shares, budgets and `engine=auto` are already resolved here.

    `numerics` is not a setting. It differs from `NUMERICS_VERSION` only in the spec of an older stored run,
    which so keeps its own id and finds its own trunks.
    """

    seed: int = 0
    steps: int = inert(20_000)
    batch_size: int | str = 128  # or FULL_BATCH
    eval_every: int = inert(100)
    engine: str = "native"
    device: str = "cpu"
    task: Task = field(default_factory=Anchor)
    model: ModelSpec | CustomModel = field(default_factory=ModelSpec)
    optimizer: Optimizer = field(default_factory=AdamW)
    schedule: Schedule = field(default_factory=Window)
    decay: DecaySpec = field(default_factory=DecaySpec)
    intervention: Intervention = added(Intervention())  # noqa: RUF009
    metrics: Metrics = added(Metrics())  # noqa: RUF009
    init_seed: int | None = added(None)  # None follows `seed`
    batch_seed: int | None = added(None)
    numerics: int = field(default=NUMERICS_VERSION, kw_only=True)

    def __post_init__(self) -> None:
        self._set(
            seed=whole("seed", self.seed),
            steps=whole("steps", self.steps, least=1),
            eval_every=whole("eval_every", self.eval_every, least=1),
            engine=choice("engine", self.engine, (*ENGINES, HYBRID)),
            device=choice("device", self.device, DEVICES),
        )
        self._set(optimizer=self.optimizer.ending_at(self.steps))
        if self.batch_size != FULL_BATCH:
            self._set(batch_size=whole("batch_size", self.batch_size, least=1, most=MAX_BATCH_SIZE))
        for name in _SEEDS:
            seed = whole(name, self.seed_of(name))
            self._set(**{name: None if seed == self.seed else seed})
        for part in self.parts.values():
            part.check(self)

    @classmethod
    def from_dict(cls, content: Mapping[str, Any], numerics: int = NUMERICS_VERSION) -> "RunSpec":
        """Return the spec that `to_dict` turned into `content`, under the given version of the numerics."""
        settings = {**content, "numerics": numerics}
        for name in _READERS.keys() & content.keys():
            settings[name] = _READERS[name](content[name])
        marked = settings.pop("revised", False)
        spec = cls(**settings)
        return spec if marked or not spec.revised else _Unrevised(**settings)

    def to_dict(self) -> dict[str, Any]:
        """Return the settings as plain data, as `config.yaml` holds them."""
        content = super().to_dict() | {name: self.seed_of(name) for name in _SEEDS}
        del content["numerics"]
        return content | {"revised": True} if self.revised else content

    def identity(self) -> dict[str, Any]:
        return super().identity() | {f"revised {name}": True for name in self.revised}

    def seed_of(self, name: str) -> int:
        """Return the seed that `init_seed` or `batch_seed`, given by its `name`, stands for."""
        seed = getattr(self, name)
        return self.seed if seed is None else seed

    @cached_property
    def parts(self) -> dict[str, Part]:
        """The groups of settings that say what they do to the weights, by name."""
        return {name: value for name, value in vars(self).items() if isinstance(value, Part)}

    @cached_property
    def revised(self) -> tuple[str, ...]:
        """The names of the parts that an earlier release trained in another way."""
        return tuple(sorted(name for name, part in self.parts.items() if part.is_revised(self)))

    @property
    def trains_with_own_code(self) -> bool:
        """Whether the model, the optimizer or the intervention is a user's own."""
        parts = self.model, self.optimizer, self.intervention
        return any(isinstance(part, CustomModel | WithCode) for part in parts)

    @cached_property
    def run_id(self) -> str:
        """A hash of everything that can change the run's numbers."""
        return digest(self.identity())

    @property
    def transformer(self) -> ModelSpec:
        """The built-in model's settings. Raises `InputError` if the run has a custom model."""
        if isinstance(self.model, CustomModel):
            raise InputError(f"this needs the built-in model, not model.{TARGET}={self.model.target}")
        return self.model

    @property
    def extra_metrics(self) -> dict[str, int]:
        """The metrics that this run asks for beyond the built-in ones, as {key: steps between two values}.

        The key is a digest of what is measured, and the interval is a multiple of `eval_every`. The run forks
        only from checkpoints that hold these metrics for the earlier steps, so its curves have no gaps.
        """
        keyed = self.metrics.keyed().items()
        return {key: int(metric.every or self.eval_every) for key, (_, metric) in keyed}

    def examples_per_step(self, training_examples: int) -> int:
        """Return the size of a batch, given the size of the training set."""
        return training_examples if isinstance(self.batch_size, str) else self.batch_size

    def evaluates(self, step: int) -> bool:
        """Return whether the run records a row of metrics after `step` updates."""
        return step % self.eval_every == 0 or step == self.steps


class _Unrevised(RunSpec):
    """A stored run from before one of its parts was revised. It keeps the id and the trunks that it had."""

    revised = ()
