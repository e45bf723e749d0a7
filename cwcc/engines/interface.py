"""What an engine must do. Batches, schedules and metrics are decided outside it, by `Trainer`."""

from collections.abc import Mapping
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from cwcc.spec.interventions import Batches
from cwcc.spec.weights import Arrays
from cwcc.tasks import Examples

# `Intervention.level` of each targeted parameter, by name; or None outside the intervention's window.
Levels = Mapping[str, float] | None


class Scores(NamedTuple):
    """For each example, over its answer's tokens, each predicted from the true tokens before it."""

    loss: NDArray[np.float64]  # summed cross-entropy
    correct: NDArray[np.int32]  # tokens whose largest logit is the right one


class Engine(Protocol):
    """Made from `(spec, dataset)`. A batch's loss is the mean over all of its answer tokens."""

    def train(
        self, step: int, batches: Batches, rates: list[float], strengths: list[float], levels: Levels
    ) -> None:
        """Make updates `step`, `step + 1`, …, one for each batch, η and λ."""

    def select(self, targets: str) -> list[str]:
        """Return the names of the parameters in `targets`, which is written as `decay.targets` is."""

    def gradients(self, step: int, batch: Batches) -> Arrays:
        """Return the gradient of the loss on the one `batch` of update `step`, and change nothing."""

    def score(self, examples: Examples) -> Scores:
        """Return the loss and the right tokens of each of `examples`."""

    def altered_model(self) -> Any:
        """Return a copy of the torch model if the weights alone no longer describe it, or else None."""

    def weights(self) -> Arrays:
        """Return a copy of the parameters, under the names of `cwcc.spec.weights.parameter_shapes`."""

    def state(self) -> Arrays:
        """Return the weights and the optimizer's state, with moments as `moment1.<name>` and so on."""

    def restore(self, state: Arrays, step: int) -> None:
        """Continue from what `state` returned after `step` updates."""
