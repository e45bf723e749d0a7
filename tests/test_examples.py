"""The example metric against the whole Hessian."""

import pytest
import torch
import torch.nn.functional as F
from torch.nn.attention import SDPBackend, sdpa_kernel

from cwcc.engines.torch.custom import module_at
from cwcc.spec import ModelSpec, RunSpec
from cwcc.tasks.anchor import Anchor
from examples.sharpness import sharpness


def test_sharpness_is_the_hessians_largest_eigenvalue():
    spec = RunSpec(task=Anchor(3, 2), model=ModelSpec(depth=1, dim=4, causal=False))
    data = spec.task.build()
    model, rows = module_at(spec, data, None), torch.tensor(data.train.tokens).long().view(-1, 4)
    named = dict(model.named_parameters())

    def loss(flat):
        parts = zip(named.items(), flat.split([value.numel() for value in named.values()]), strict=True)
        weights = {name: part.view_as(value) for (name, value), part in parts}
        return F.cross_entropy(torch.func.functional_call(model, weights, rows[:, :-1])[:, -1], rows[:, -1])

    with sdpa_kernel(SDPBackend.MATH):
        hessian = torch.autograd.functional.hessian(loss, torch.nn.utils.parameters_to_vector(named.values()))
        assert sharpness(model, data) == pytest.approx(float(torch.linalg.eigvalsh(hessian)[-1]), rel=1e-2)
