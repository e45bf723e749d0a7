import numpy as np
import pytest
import torch
from scipy import linalg

from cwcc.diagnostics import bridge_alignment, order_parameters, participation_ratio
from cwcc.spec import ModelSpec
from cwcc.spec.weights import initial_weights
from cwcc.tasks.anchor import Anchor


def test_the_participation_ratio_in_closed_form():
    assert participation_ratio(np.outer([1, 2, 3], [4, 5])) == pytest.approx(1)
    assert participation_ratio(3 * torch.eye(7, requires_grad=True)) == pytest.approx(7)
    assert participation_ratio(np.diag([3, -1])) == pytest.approx(16 / 10)


@pytest.mark.parametrize("value", [0, np.nan, np.inf])
def test_a_dead_or_diverged_matrix_has_no_value(value):
    assert np.isnan(participation_ratio(np.full((4, 4), value)))
    assert np.isnan(bridge_alignment(np.eye(4), np.full((4, 4), value)))


def test_the_row_matches_scipy():
    weights = initial_weights(ModelSpec(depth=3), Anchor().build(), seed=0)
    w = {name.removeprefix("blocks.").removesuffix(".weight"): v.astype(float) for name, v in weights.items()}
    outputs = linalg.svd(w["0.o"] @ w["0.v"])[0][:, :10]
    inputs = linalg.svd(w["1.q"].T @ w["1.k"])[2][:10].T
    ratios = [linalg.norm(w[f"{i}.v"], "nuc") ** 2 / linalg.norm(w[f"{i}.v"]) ** 2 for i in range(3)]
    expected = {f"condensation_{i + 1}": ratio for i, ratio in enumerate(ratios)} | {
        "condensation": np.mean(ratios),
        "bridge": np.mean(np.cos(linalg.subspace_angles(outputs, inputs)) ** 2),
        "weight_norm_sq": linalg.norm(np.concatenate([value.ravel() for value in w.values()])) ** 2,
    }
    assert order_parameters(weights, depth=3) == pytest.approx(expected, rel=1e-8)
