"""The paper's order parameters (section 3.3), computed from weights alone.

A matrix is [outputs, inputs], as in `torch.nn.Linear`. One that is zero or not finite gives NaN.
"""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

BRIDGE_RANK = 10
Weights = Mapping[str, NDArray[np.float32]]


def _matrix(values: Any) -> NDArray[np.float64]:
    if hasattr(values, "detach"):  # a torch tensor, on any device
        values = values.detach().cpu().double().numpy()
    matrix = np.asarray(values, np.float64)
    if matrix.ndim != 2:
        raise ValueError(f"expected a matrix, not an array of shape {matrix.shape}")
    return matrix


def _degenerate(matrix: NDArray[np.float64]) -> bool:
    return not (np.isfinite(matrix).all() and matrix.any())


def participation_ratio(weight: Any) -> float:
    """Return how many directions the matrix `weight` really uses: (Σσ)² / Σσ² over its singular values.

    It is 1 at rank one, and the smaller of its two sizes when the singular values are all equal.
    """
    matrix = _matrix(weight)
    if _degenerate(matrix):
        return math.nan
    spectrum = np.linalg.svd(matrix, compute_uv=False)
    return float(spectrum.sum() ** 2 / (spectrum**2).sum())


def bridge_alignment(writer: Any, reader: Any, rank: int = BRIDGE_RANK) -> float:
    """Return how well the matrix `reader` reads what the matrix `writer` writes.

    This is tr(P₁P₂)/k, where P₁ projects on the writer's k = `rank` leading output directions and P₂ on the
    reader's k leading input directions. It is 1 if they agree, and k/d on average for unrelated matrices.
    """
    sides = _matrix(writer), _matrix(reader).T
    if any(map(_degenerate, sides)):
        return math.nan
    rank = min(rank, *sides[0].shape, *sides[1].shape)
    # The leading eigenvectors of AAᵀ are A's leading left singular vectors, at half the cost of an SVD.
    outputs, inputs = (np.linalg.eigh(side @ side.T)[1][:, -rank:] for side in sides)
    return float(((outputs.T @ inputs) ** 2).sum() / rank)


def squared_norm(weights: Weights) -> float:
    """Return the sum of the squares of all entries of `weights`."""
    return sum(float(np.square(weights[name], dtype=np.float64).sum()) for name in sorted(weights))


@np.errstate(all="ignore")
def module_order_parameters(weights: Weights, matrices: Sequence[str]) -> dict[str, float]:
    """Return the diagnostics of any model, given its `weights` by name.

    `condensation` is the mean participation ratio of the named `matrices`, and `bridge` is NaN.
    """
    ratios = [participation_ratio(weights[name].reshape(len(weights[name]), -1)) for name in matrices]
    condensation = sum(ratios) / len(ratios) if ratios else math.nan
    return {"condensation": condensation, "bridge": math.nan, "weight_norm_sq": squared_norm(weights)}


@np.errstate(all="ignore")
def order_parameters(weights: Weights, depth: int) -> dict[str, float]:
    """Return the diagnostics of the built-in Transformer of `depth` layers, given its `weights` by name.

    They are the participation ratio of each layer's value matrix (`condensation_1` and so on), their mean
    `condensation`, the `bridge` from layer 1 to layer 2 (NaN with one layer), and `weight_norm_sq`.
    """

    def matrix(layer: int, name: str) -> NDArray[np.float64]:
        return _matrix(weights[f"blocks.{layer}.{name}.weight"])

    layers = [participation_ratio(matrix(layer, "v")) for layer in range(depth)]
    bridge = math.nan
    if depth > 1:
        bridge = bridge_alignment(matrix(0, "o") @ matrix(0, "v"), matrix(1, "q").T @ matrix(1, "k"))
    return {
        "condensation": sum(layers) / depth,
        **{f"condensation_{layer}": value for layer, value in enumerate(layers, start=1)},
        "bridge": bridge,
        "weight_norm_sq": squared_norm(weights),
    }
