"""What an engine must do. Batches, schedules and metrics are decided outside it, by `Trainer`."""

from collections.abc import Mapping
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from cwcc.spec.weights import Arrays
from cwcc.tasks import Examples


class Scores(NamedTuple):
    """For each example, over its answer's tokens, each predicted from the true tokens before it."""

    loss: NDArray[np.float64]  # summed cross-entropy
    correct: NDArray[np.int32]  # tokens whose largest logit is the right one


class Intervening(NamedTuple):
    """What an engine needs for updates inside the window of the run's intervention."""

    levels: Mapping[str, float]  # `Intervention.level` of each targeted parameter, by name
    examples: Examples | None  # if not None, these stand in for the batches' examples, one for one


class Engine(Protocol):
    """Made from `(spec, dataset, weights)`. A batch's loss is the mean over all of its answer tokens."""

    def train(
        self,
        step: int,
        batches: NDArray[np.int32],
        rates: NDArray[np.float64],
        strengths: NDArray[np.float64],
        intervening: Intervening | None = None,
    ) -> NDArray[np.float64]:
        """Make updates `step`, `step + 1`, …, one for each batch, η and λ. Return each batch's loss."""

    def select(self, targets: str) -> list[str]:
        """Return the names of the parameters in `targets`, which is written as `decay.targets` is."""

    def gradients(self, batch: NDArray[np.int32]) -> Arrays:
        """Return the gradient of one batch's loss, with no decay and no update."""

    def score(self, examples: Examples) -> Scores:
        """Return the loss and the right tokens of each of `examples`."""

    def weights(self) -> Arrays:
        """Return a copy of the parameters, under the names of `cwcc.spec.weights.parameter_shapes`."""

    def state(self) -> Arrays:
        """Return the weights and the optimizer's state, with moments as `moment1.<name>` and so on."""

    def restore(self, state: Arrays, step: int) -> None:
        """Continue from what `state` returned after `step` updates."""
