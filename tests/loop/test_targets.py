"""Which parameters of a model are decayed."""

import pytest
import torch
from torch import nn

from cwcc import Constant, ScheduledDecay
from cwcc.errors import InputError

pytestmark = pytest.mark.filterwarnings("error")


def bare(**shapes):
    model = nn.ModuleDict({"layer": nn.Linear(4, 1, bias=False)})
    for name, shape in shapes.items():
        model.register_parameter(name, nn.Parameter(torch.ones(shape)))
    return model


def names(model, targets="matrices", **options):
    optimizer = torch.optim.SGD(model.parameters())
    return set(ScheduledDecay(model, optimizer, Constant(0.01), targets=targets, **options).names)


def test_embeddings_are_left_out_however_they_are_tied():
    model = nn.ModuleDict(
        {
            "head": nn.Linear(4, 9, bias=False),
            "aliased": nn.Linear(4, 9, bias=False),
            "token": nn.Embedding(9, 4),
            "pos_ffn": nn.Linear(4, 4),
            "norm": nn.LayerNorm((3, 4)),
            "attention": nn.MultiheadAttention(4, 1, add_bias_kv=True),
        }
    )
    model.pos_embed = nn.Parameter(torch.ones(1, 3, 4))
    model.head.weight = model.token.weight
    model.aliased.weight.data = model.token.weight.data
    everything = dict(model.named_parameters()).keys()
    matrices = {"pos_ffn.weight", "attention.in_proj_weight", "attention.out_proj.weight"}
    embeddings = {"head.weight", "aliased.weight", "pos_embed"}

    assert names(model) == matrices
    assert names(model, "all") == everything - embeddings
    assert names(model, "embeddings") == embeddings
    assert names(model, "embeddings+matrices") == names(model, embeddings=True) == matrices | embeddings
    assert names(model, "all+embeddings") == everything


def test_a_function_that_chooses_embeddings_is_warned_of():
    model = bare(pos_embed=(3, 4))
    with pytest.warns(UserWarning, match="pos_embed.*embeddings=True"):
        assert names(model, lambda name, _: True) == {"layer.weight"}
    with pytest.warns(UserWarning, match="embeddings=True"), pytest.raises(InputError, match="nothing to"):
        names(model, lambda name, _: "embed" in name)
    assert names(model, lambda name, _: "embed" in name, embeddings=True) == {"pos_embed"}


@pytest.mark.parametrize("name", ["b_Q", "b_K", "_b_V", "b1", "gamma", "layer_scale"])
def test_biases_and_gains_with_extra_dimensions_are_not_matrices(name):
    model = bare(w1=(2, 4, 4), **{name: (1, 4, 1, 1) if name == "layer_scale" else (2, 4)})
    assert names(model) == {"layer.weight", "w1"}
    assert name in names(model, "all")


@pytest.mark.parametrize("name", ["class_token", "mask_token", "register_tokens", "W_E"])
def test_tokens_are_embeddings(name):
    model = bare(**{name: (1, 2, 4)})
    assert names(model) == names(model, "all") == {"layer.weight"}
    assert names(model, "embeddings") == {name}


def test_matrices_with_similar_names_or_thin_shapes_stay_matrices():
    model = bare(W_Q=(2, 4, 2), a=(4, 2), b=(2, 4), lora_B=(4, 2), token_mixer=(3, 3), readout=(4, 1))
    model["to_tokens"] = nn.Conv2d(1, 4, 1, bias=False)
    assert names(model) == dict(model.named_parameters()).keys()
