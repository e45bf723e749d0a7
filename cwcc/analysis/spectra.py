"""A model's weight matrices, embeddings included, as frames."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

if TYPE_CHECKING:
    from torch import nn


def _spectra(model: "nn.Module") -> Iterator[tuple[dict[str, Any], NDArray[np.float64]]]:
    """Layers count from 1, as in the metrics; a matrix outside the blocks has none."""
    for name, parameter in model.named_parameters():
        if parameter.ndim == 2:
            matrix, parts = parameter.detach().cpu().double().numpy(), name.split(".")
            layer = int(parts[1]) + 1 if name.startswith("blocks.") and parts[1].isdigit() else np.nan
            finite = np.isfinite(matrix).all()
            values = np.linalg.svd(matrix, compute_uv=False) if finite else np.full(min(matrix.shape), np.nan)
            yield {"parameter": name, "layer": layer, "matrix": parts[max(len(parts) - 2, 0)]}, values


def matrix_spectra(model: "nn.Module") -> pd.DataFrame:
    """Return a row for each matrix of a torch model and each `singular_value`, the largest at `rank` 1."""
    return pd.DataFrame(
        name | {"rank": rank, "singular_value": value}
        for name, values in _spectra(model)
        for rank, value in enumerate(values, start=1)
    )


def matrix_norms(model: "nn.Module") -> pd.DataFrame:
    """Return a row for each matrix of a torch model, with its norms and its `participation_ratio`.

    The columns `norm`, `spectral_norm` and `nuclear_norm` hold the Frobenius, spectral and nuclear norms.
    """
    table = pd.DataFrame(
        name | {"norm": np.linalg.norm(values), "spectral_norm": values[0], "nuclear_norm": values.sum()}
        for name, values in _spectra(model)
    )
    return table.assign(participation_ratio=(table["nuclear_norm"] / table["norm"]) ** 2)
