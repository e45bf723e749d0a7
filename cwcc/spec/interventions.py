"""Changes to training, other than decay, that act in a window of steps.

To add one, write its class and name it in `INTERVENTIONS`. It may change the learning rates or the batches,
which both engines then use. One that changes the update itself does so on the torch engine, and runs natively
only if it also has a kernel in `engines/native/src/interventions.hpp`.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cwcc.custom.parts import WithCode
from cwcc.errors import InputError, number, whole
from cwcc.spec import targets
from cwcc.spec.part import Effect, Part
from cwcc.streams import Stream, generator, weight_noise
from cwcc.tasks import Dataset, Examples

if TYPE_CHECKING:
    import torch

    from cwcc.spec.run import RunSpec


class Update(NamedTuple):
    """One update on the torch engine, once its gradients have been computed."""

    seed: int
    step: int
    model: "torch.nn.Module"
    optimizers: list["torch.optim.Optimizer"]
    levels: Mapping[str, float]  # `Intervention.level` of each targeted parameter, by name

    def targeted(self) -> Iterator[tuple[str, "torch.Tensor", float]]:
        """Yield the name, the value and the level of each targeted parameter."""
        return ((name, self.model.get_parameter(name), level) for name, level in self.levels.items())


@dataclass(frozen=True)
class Intervention(Part):
    """No intervention, and the base of all others. Its methods are called only inside the window."""

    kind: ClassVar[str] = "none"

    @property
    def window(self) -> range:
        """The updates that it acts on."""
        return range(0)

    def throughout(self, spec: "RunSpec") -> dict[str, Any] | None:
        """Return None: outside its window it does nothing."""
        return None

    def rates(self, rates: NDArray[np.float64]) -> NDArray[np.float64]:
        """Return the learning rates to use in place of `rates`."""
        return rates

    def examples(self, data: Dataset, batches: NDArray[np.int32], seed: int, step: int) -> Examples | None:
        """Return the examples to use in place of `batches`, which begin at `step`, or None to keep those."""
        return None

    def level(self, initial: NDArray[np.float32], at_onset: NDArray[np.float32]) -> float:
        """Return the one number that it remembers of a targeted parameter, given two of its values."""
        return 0.0

    def around(self, update: Update) -> Iterator[None]:
        """Act on the torch engine. Clipping, decay and the optimizer's step happen at the `yield`."""
        yield


@dataclass(frozen=True)
class Windowed(Intervention):
    """An intervention that acts on the updates in [start, start + width)."""

    start: int = 5000
    width: int = 5000

    def __post_init__(self) -> None:
        self._set(
            start=whole("intervention.start", self.start),
            width=whole("intervention.width", self.width, least=1),
        )
        if hasattr(self, "strength"):
            self._set(strength=number("intervention.strength", self.strength))
        if hasattr(self, "targets"):
            self._set(targets=targets.normalized("intervention.targets", self.targets))

    @property
    def window(self) -> range:
        return range(self.start, self.start + self.width)

    def effects(self, spec: "RunSpec") -> list[Effect]:
        action = {name: value for name, value in self.identity().items() if name != "width"}
        return [Effect(self.window.start, action), Effect(self.window.stop, None)]

    def check(self, spec: "RunSpec") -> None:
        if hasattr(self, "targets"):
            targets.require_in_model("intervention.targets", self.targets, spec.model)


@dataclass(frozen=True)
class ScaleRate(Windowed):
    """Multiply the learning rate by `strength`."""

    kind: ClassVar[str] = "lr"
    strength: float = 3.0

    def rates(self, rates: NDArray[np.float64]) -> NDArray[np.float64]:
        return rates * self.strength


@dataclass(frozen=True)
class Freeze(Windowed):
    """Hold the `targets` and their optimizer state still. They are not decayed. The step count goes on."""

    kind: ClassVar[str] = "freeze"
    targets: str = "matrices"

    def around(self, update: Update) -> Iterator[None]:
        import torch

        def state_of(parameter: torch.Tensor) -> list[tuple[dict[str, Any], str]]:
            states = (optimizer.state.get(parameter, {}) for optimizer in update.optimizers)
            return [(state, key) for state in states for key in state if torch.is_tensor(state[key])]

        frozen = [parameter for _, parameter, _ in update.targeted() if parameter.grad is not None]
        held = [(parameter, parameter.clone()) for parameter in frozen]
        for parameter in frozen:
            held += [(state[key], state[key].clone()) for state, key in state_of(parameter) if key != "step"]
            # A zero gradient adds nothing to the norm that is clipped, and leaves new moments at zero.
            parameter.grad = torch.zeros_like(parameter)
            parameter.zero_()  # nor does a coupled penalty then add to it
        yield
        for tensor, value in held:
            tensor.copy_(value)


@dataclass(frozen=True)
class WeightNoise(Windowed):
    """After each update, add Gaussian noise to the `targets`: `strength` times their initial deviation."""

    kind: ClassVar[str] = "weight_noise"
    strength: float = 0.01
    targets: str = "matrices"

    def level(self, initial: NDArray[np.float32], at_onset: NDArray[np.float32]) -> float:
        return self.strength * float(initial.std(dtype=np.float64))

    def around(self, update: Update) -> Iterator[None]:
        yield
        for name, parameter, deviation in update.targeted():
            noise = weight_noise(update.seed, update.step, name, parameter.numel())
            parameter.add_(parameter.new_tensor(noise).view_as(parameter), alpha=deviation)


@dataclass(frozen=True)
class LabelNoise(Windowed):
    """Give a share `strength` of each batch's examples a random answer of the same length.

    Each of its tokens is drawn evenly from those in the training set's answers, so it may be right by chance.
    """

    kind: ClassVar[str] = "label_noise"
    strength: float = 0.1

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.strength > 1:
            raise InputError(
                f"intervention.strength is a share of labels, from 0 to 1, not {self.strength:g}"
            )

    def examples(self, data: Dataset, batches: NDArray[np.int32], seed: int, step: int) -> Examples:
        def is_label(examples: Examples) -> NDArray[np.bool_]:
            place = np.arange(len(examples.tokens)) - np.repeat(examples.offsets[:-1], examples.lengths)
            last = np.repeat(examples.lengths - data.sequences, examples.lengths)  # an end token is kept
            return (np.repeat(examples.prompts, examples.lengths) <= place) & (place < last)

        options, size = np.unique(data.train.tokens[is_label(data.train)]), batches.shape[1]
        noisy = data.train.take(batches.ravel())
        labels, lengths = is_label(noisy), noisy.lengths.reshape(batches.shape)
        for index, (first, last) in enumerate(
            zip(noisy.offsets[:-1:size], noisy.offsets[size::size], strict=True)
        ):
            random = generator(seed, Stream.LABEL_NOISE, step + index)
            count = int(self.strength * size + random.random())  # rounded at random, so right on average
            chosen = np.repeat(random.permutation(size) < count, lengths[index]) & labels[first:last]
            noisy.tokens[first:last][chosen] = options[random.integers(len(options), size=chosen.sum())]
        return noisy


@dataclass(frozen=True)
class NormCap(Windowed):
    """After each update, scale each of the `targets` down to `strength` times its norm at the onset."""

    kind: ClassVar[str] = "norm_cap"
    strength: float = 0.5
    targets: str = "matrices"

    def level(self, initial: NDArray[np.float32], at_onset: NDArray[np.float32]) -> float:
        return self.strength * float(np.sqrt(np.square(at_onset, dtype=np.float64).sum()))

    def around(self, update: Update) -> Iterator[None]:
        yield
        for _, parameter, cap in update.targeted():
            if (norm := float(parameter.norm())) > cap:
                parameter.mul_(cap / norm)


@dataclass(frozen=True)
class CustomIntervention(WithCode, Windowed):
    """A user's function of the model and the step, called before each update with the gradients in place.

    If it has a `yield`, the rest of it runs after the update.
    """

    group: ClassVar[str] = "intervention"

    def around(self, update: Update) -> Iterator[None]:
        rest = self.code.function(update.model, update.step)
        rest = rest if isinstance(rest, Iterator) else iter(())
        next(rest, None)
        yield
        next(rest, None)


INTERVENTIONS: dict[str, type[Intervention]] = {
    kind.kind: kind for kind in (Intervention, ScaleRate, Freeze, WeightNoise, LabelNoise, NormCap)
}
