"""Calls a user's metric on a copy of the model, so that nothing it does can change the run."""

from collections.abc import Callable, Mapping
from copy import deepcopy
from typing import Any

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel

from cwcc.custom.watch import Watch
from cwcc.engines.torch.custom import module_at
from cwcc.engines.torch.exactness import numerics, reseed
from cwcc.errors import InputError
from cwcc.spec import RunSpec
from cwcc.spec.metrics import COLUMN, CustomMetric
from cwcc.spec.weights import Arrays
from cwcc.streams import Stream
from cwcc.tasks import Dataset


class Probe:
    """A fresh copy of the `metric` called `name`, for the run `spec`. It remembers no earlier call."""

    def __init__(self, name: str, metric: CustomMetric, spec: RunSpec, dataset: Dataset) -> None:
        self._name, self._spec, self._dataset, self.watch = name, spec, dataset, Watch()
        with numerics():
            reseed(spec.seed, "cpu", Stream.EVALUATIONS)
            self._function: Callable[..., Any] = self.watch.function(metric.code)

    def columns(self, state: Arrays, step: int, altered: torch.nn.Module | None = None) -> dict[str, float]:
        """Return the values for the run's `state` at `step`: the column NAME, or for a dict NAME_KEY.

        An `altered` model takes the place of the one that `state` describes.
        """
        model = (altered or module_at(self._spec, self._dataset, state)).eval()
        with numerics(), sdpa_kernel(SDPBackend.MATH):  # only plain attention has second derivatives
            reseed(self._spec.seed, "cpu", Stream.EVALUATIONS, step)
            result = self._function(model, deepcopy(self._dataset))
        named = {self._name: result}
        if isinstance(result, Mapping):
            named = {f"{self._name}_{key}": value for key, value in result.items()}
        for column in named:
            if not COLUMN.fullmatch(column):
                raise InputError(f"it gives the column {column!r}: use letters, digits and _ in its keys")
        try:
            with torch.no_grad():
                return {column: float(value) for column, value in named.items()}
        except (TypeError, ValueError, RuntimeError):
            raise InputError(f"it must return a number or a dict of numbers, not {result!r:.60}") from None
