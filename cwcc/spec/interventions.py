"""Changes to training, other than decay, that act in a window of steps.

To add one, write its class and name it in `INTERVENTIONS`. It may change the learning rates or the batches,
which all engines then use. One that changes the update itself does so in torch, and runs wholly natively
only if it also has a kernel in `engines/native/src/interventions.hpp`.
"""

import re
from collections.abc import Callable, Iterator
from copy import deepcopy
from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cwcc.custom.parts import CustomModel, WithCode
from cwcc.errors import InputError, number, whole
from cwcc.spec import targets
from cwcc.spec.optimizers import CustomOptimizer
from cwcc.spec.part import Effect, Part
from cwcc.streams import Stream, batches, generator, weight_noise
from cwcc.tasks import Dataset, Examples
from cwcc.tasks.sequences import as_words, inputs_matching

if TYPE_CHECKING:
    import torch

    from cwcc.spec.run import RunSpec


class Batches(NamedTuple):
    """The examples of some updates."""

    indices: NDArray[np.int32]  # [updates, batch size], into the training set
    stand_ins: Examples | None = None  # if not None, these replace the examples of `indices`, one for one

    def at(self, index: int) -> "Batches":
        """Return the batch of one update."""
        size = self.indices.shape[1]
        stand_ins = self.stand_ins and self.stand_ins.take(np.arange(size) + index * size)
        return Batches(self.indices[index : index + 1], stand_ins)


class Update(NamedTuple):
    """One update in torch, once its gradients have been computed."""

    seed: int
    step: int
    model: "torch.nn.Module"
    optimizers: list["torch.optim.Optimizer"]
    targets: list[tuple[str, "torch.Tensor", float]]  # the name, the value and the `level` of each
    function: Callable[..., Any] | None  # this run's copy of a user's own intervention


@dataclass(frozen=True)
class Intervention(Part):
    """No intervention, and the base of all others. Its methods are called only inside the window."""

    kind: ClassVar[str] = "none"
    spares_targets: ClassVar[bool] = False  # from decay

    @property
    def window(self) -> range:
        """The updates that it acts on."""
        return range(0)

    def throughout(self, spec: "RunSpec") -> dict[str, Any] | None:
        """Return None: outside its window it does nothing."""
        return None

    @property
    def rate_factor(self) -> float:
        """What the learning rate is multiplied by."""
        return 1.0

    def batches(self, spec: "RunSpec", data: Dataset, start: int, stop: int) -> Batches:
        """Return the batches of the updates [start, stop) of the run `spec`."""
        return Batches(batches(spec.seed_of("batch_seed"), start, stop, spec.batch_size, len(data.train)))

    def level(self, initial: NDArray[np.float32], at_onset: NDArray[np.float32]) -> float:
        """Return the one number that it remembers of a targeted parameter, given two of its values."""
        return 0.0

    def around(self, update: Update) -> Iterator[None]:
        """Act in torch. Clipping, decay and the optimizer's step happen at the `yield`."""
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

    @property
    def rate_factor(self) -> float:
        return self.strength


@dataclass(frozen=True)
class Freeze(Windowed):
    """Hold the `targets` and their optimizer state still. They are not decayed. The step count goes on."""

    kind: ClassVar[str] = "freeze"
    spares_targets: ClassVar[bool] = True
    targets: str = "matrices"

    def around(self, update: Update) -> Iterator[None]:
        frozen = [parameter for _, parameter, _ in update.targets if parameter.grad is not None]
        values = [parameter.clone() for parameter in frozen]
        states = [each.state[key] for each in update.optimizers for key in frozen if key in each.state]
        held = [{key: deepcopy(state[key]) for key in state if key != "step"} for state in states]
        for parameter in frozen:
            # A zero gradient adds nothing to the norm that is clipped, and leaves new moments at zero.
            parameter.grad = parameter.new_zeros(parameter.shape)
        yield
        for parameter, value in zip(frozen, values, strict=True):
            parameter.copy_(value)
        for state, content in zip(states, held, strict=True):
            state.update(content)

    def is_revised(self, spec: "RunSpec") -> bool:
        """Return whether the optimizer may look at the frozen weights, which it once saw as zeros."""
        optimizer = spec.optimizer
        if not isinstance(optimizer, CustomOptimizer):
            return False
        return bool(optimizer.weight_decay) or not optimizer.code.target.startswith("torch.optim.")


@dataclass(frozen=True)
class WeightNoise(Windowed):
    """After each update, add Gaussian noise to the `targets`: `strength` times their initial deviation.

    A gain or bias starts constant. Its deviation is taken to be 1/√size, as in a matrix's row at γ = 1.
    """

    kind: ClassVar[str] = "weight_noise"
    strength: float = 0.01
    targets: str = "matrices"

    def level(self, initial: NDArray[np.float32], at_onset: NDArray[np.float32]) -> float:
        deviation = float(initial.std(dtype=np.float64)) or np.atleast_1d(initial).shape[-1] ** -0.5
        return self.strength * deviation

    def is_revised(self, spec: "RunSpec") -> bool:
        """Return whether a target may start constant, since such a target once got no noise."""
        model = spec.model
        return "all" in self.targets or isinstance(model, CustomModel) or not model.output_scale

    def around(self, update: Update) -> Iterator[None]:
        yield
        for name, parameter, deviation in update.targets:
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
            raise InputError(f"intervention.strength is a share, from 0 to 1, not {self.strength:g}")

    def batches(self, spec: "RunSpec", data: Dataset, start: int, stop: int) -> Batches:
        indices = super().batches(spec, data, start, stop).indices
        options, size = _labels(data), indices.shape[1]
        noisy = data.train.take(indices.ravel())
        is_label, edges = _is_label(data, noisy), noisy.offsets[::size]
        for index, lengths in enumerate(noisy.lengths.reshape(indices.shape)):
            batch = slice(edges[index], edges[index + 1])
            random = generator(spec.seed, Stream.LABEL_NOISE, start + index)
            count = int(self.strength * size + random.random())  # rounded at random, so right on average
            chosen = np.repeat(random.permutation(size) < count, lengths) & is_label[batch]
            noisy.tokens[batch][chosen] = options[random.integers(len(options), size=chosen.sum())]
        return Batches(indices, noisy)


def _is_label(data: Dataset, examples: Examples) -> NDArray[np.bool_]:
    """Return, for each token of `examples`, whether it is in an answer and is no end token."""
    place = np.arange(len(examples.tokens)) - np.repeat(examples.offsets[:-1], examples.lengths)
    last = np.repeat(examples.lengths - data.sequences, examples.lengths)
    return (np.repeat(examples.prompts, examples.lengths) <= place) & (place < last)


@lru_cache(maxsize=1)
def _labels(data: Dataset) -> NDArray[np.int32]:
    """Return the tokens that occur in training answers. A large set is read in pieces, to save memory."""
    pieces = np.array_split(np.arange(len(data.train)), len(data.train.tokens) // 2**20 + 1)
    found = [np.unique(each.tokens[_is_label(data, each)]) for each in map(data.train.take, pieces)]
    return np.unique(np.concatenate(found))


@dataclass(frozen=True)
class Reshuffle(Windowed):
    """Draw the batches from another stream, whose number is `strength`. Only their order changes."""

    kind: ClassVar[str] = "reshuffle"
    strength: float = 1.0

    def check(self, spec: "RunSpec") -> None:
        whole("intervention.strength", self.strength)
        if isinstance(spec.batch_size, str):
            raise InputError("intervention=reshuffle changes nothing in a full batch: set batch_size")

    def batches(self, spec: "RunSpec", data: Dataset, start: int, stop: int) -> Batches:
        seed, key = spec.seed_of("batch_seed"), (Stream.RESHUFFLED, int(self.strength))
        return Batches(batches(seed, start, stop, spec.batch_size, len(data.train), key))


@dataclass(frozen=True)
class Withhold(Windowed):
    """Draw no training example whose input contains a match of the regular expression `examples`."""

    kind: ClassVar[str] = "withhold"
    examples: str = ""

    def __post_init__(self) -> None:
        super().__post_init__()
        try:
            re.compile(self.examples)
        except (re.error, TypeError) as error:
            raise InputError(f"intervention.examples must be a regular expression: {error}") from None

    def batches(self, spec: "RunSpec", data: Dataset, start: int, stop: int) -> Batches:
        kept = kept_examples(data, self.examples)
        return Batches(kept[batches(spec.seed_of("batch_seed"), start, stop, spec.batch_size, len(kept))])


@lru_cache(maxsize=1)
def kept_examples(data: Dataset, pattern: str) -> NDArray[np.int32]:
    """Return the training examples whose input does not match. Raises `InputError` for all or none."""
    kept = np.flatnonzero(~inputs_matching(data, re.compile(pattern)))
    if len(kept) in (0, len(data.train)):
        first = " ".join(next(as_words(data, data.train))[0])
        raise InputError(
            f"intervention.examples={pattern!r} withholds {'no' if len(kept) else 'every'} training example: "
            f"give a regular expression for some of the inputs, of which the first is {first[:60]!r}"
        )
    return kept.astype(np.int32)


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
        for _, parameter, cap in update.targets:
            norm = float(parameter.norm())
            if norm > cap:
                parameter.mul_(cap / norm)


@dataclass(frozen=True)
class CustomIntervention(WithCode, Windowed):
    """A user's function of the model and the step, called before each update with the gradients in place.

    If it has a `yield`, the rest of it runs after the update.
    """

    group: ClassVar[str] = "intervention"

    def around(self, update: Update) -> Iterator[None]:
        assert update.function
        rest = update.function(update.model, update.step)
        rest = rest if isinstance(rest, Iterator) else iter(())
        next(rest, None)
        yield
        next(rest, None)


INTERVENTIONS: dict[str, type[Intervention]] = {
    kind.kind: kind
    for kind in (Intervention, ScaleRate, Freeze, WeightNoise, LabelNoise, NormCap, Reshuffle, Withhold)
}
