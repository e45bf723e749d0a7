"""What an engine must do. Batches, schedules and metrics are decided outside it, by `Trainer`."""

from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from cwcc.spec.weights import Arrays
from cwcc.tasks import Examples


class Scores(NamedTuple):
    """For each example, over its answer's tokens, each predicted from the true tokens before it."""

    loss: NDArray[np.float64]  # summed cross-entropy
    correct: NDArray[np.int32]  # tokens whose largest logit is the right one


class Engine(Protocol):
    """Made from `(spec, dataset, weights)`. A batch's loss is the mean over all of its answer tokens."""

    def train(
        self,
        step: int,
        batches: NDArray[np.int32],
        rates: NDArray[np.float64],
        strengths: NDArray[np.float64],
    ) -> NDArray[np.float64]:
        """Make updates `step`, `step + 1`, …, one for each batch, η and λ. Returns each batch's loss."""

    def gradients(self, batch: NDArray[np.int32]) -> Arrays:
        """The gradient of one batch's loss, with no decay and no update."""

    def score(self, examples: Examples) -> Scores: ...

    def weights(self) -> Arrays:
        """A copy of the parameters, under the names of `cwcc.spec.weights.parameter_shapes`."""

    def state(self) -> Arrays:
        """The weights, and the optimizer's moments as `moment1.<name>` and (AdamW) `moment2.<name>`."""

    def restore(self, state: Arrays, step: int) -> None:
        """Continue from what `state` returned after `step` updates."""
