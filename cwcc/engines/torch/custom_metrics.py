"""Calls a user's metric on a copy of the model, so that nothing it does can change the run."""

from collections.abc import Mapping
from copy import deepcopy

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel

from cwcc.engines.torch.custom import module_at
from cwcc.engines.torch.exactness import numerics, randomness
from cwcc.errors import InputError
from cwcc.spec import RunSpec
from cwcc.spec.metrics import COLUMN, CustomMetric
from cwcc.spec.weights import Arrays
from cwcc.streams import Stream
from cwcc.tasks import Dataset


def columns_of(
    name: str, metric: CustomMetric, spec: RunSpec, dataset: Dataset, state: Arrays, step: int
) -> dict[str, float]:
    """Return the values of the `metric` called `name`, for the run `spec` in its `state` at `step`.

    A number becomes the column NAME, and a dict of numbers the columns NAME_KEY.
    """
    model, function = module_at(spec, dataset, state).eval(), metric.code.function
    # Only the plain form of attention has second derivatives.
    with numerics(), randomness(spec.seed, "cpu", Stream.EVALUATIONS, step), sdpa_kernel(SDPBackend.MATH):
        result = function(model, deepcopy(dataset))
    named = (
        {f"{name}_{key}": value for key, value in result.items()}
        if isinstance(result, Mapping)
        else {name: result}
    )
    for column in named:
        if not COLUMN.fullmatch(column):
            raise InputError(f"it gives the column {column!r}: use letters, digits and _ in its keys")
    try:
        with torch.no_grad():
            return {column: float(value) for column, value in named.items()}
    except (TypeError, ValueError, RuntimeError):
        raise InputError(f"it must return a number or a dict of numbers, not {result!r:.60}") from None
