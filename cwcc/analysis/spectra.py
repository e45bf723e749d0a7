"""A model's weight matrices, embeddings included, as frames."""

import math
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

if TYPE_CHECKING:
    from torch import nn


def matrix_spectra(model: "nn.Module") -> pd.DataFrame:
    """Return a row for each matrix of a torch model and each `singular_value`, the largest at `rank` 1.

    Layers count from 1, as in the metrics. A matrix outside the blocks has none.
    """
    rows = []
    for name, parameter in model.named_parameters():
        if parameter.ndim == 2:
            matrix, parts = parameter.detach().cpu().double().numpy(), name.split(".")
            layer = int(parts[1]) + 1 if name.startswith("blocks.") and parts[1].isdigit() else np.nan
            values = np.linalg.svd(matrix, compute_uv=False) if np.isfinite(matrix).all() else [np.nan]
            rows += [(name, layer, parts[-2:][0], *item) for item in enumerate(values, start=1)]
    return pd.DataFrame(rows, columns=["parameter", "layer", "matrix", "rank", "singular_value"])


def matrix_norms(model: "nn.Module") -> pd.DataFrame:
    """Return a row for each matrix of a torch model, with its norms and its `participation_ratio`.

    The columns `norm`, `spectral_norm` and `nuclear_norm` hold the Frobenius, spectral and nuclear norms.
    """
    spectra = matrix_spectra(model).groupby(["parameter", "layer", "matrix"], sort=False, dropna=False)
    table = spectra["singular_value"].agg(norm=np.linalg.norm, spectral_norm="max", nuclear_norm=math.fsum)
    return table.assign(participation_ratio=(table["nuclear_norm"] / table["norm"]) ** 2).reset_index()
