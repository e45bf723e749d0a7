"""The Transformer's parameters by name, and their initial values. Both engines start from these."""

import numpy as np

from cwcc.errors import InputError
from cwcc.spec.model import Arrays, ModelSpec
from cwcc.streams import Stream, generator, name_key
from cwcc.tasks import Dataset


def parameter_shapes(model: ModelSpec, vocabulary: int, positions: int) -> dict[str, tuple[int, ...]]:
    """Return the shape of each parameter, by its name in the torch model. Matrices are [outputs, inputs]."""
    d = model.dim
    block: dict[str, tuple[int, ...]] = {"norm1.weight": (d,), "norm1.bias": (d,)}
    for name in "qkvo":
        block[f"{name}.weight"] = (d, d)
        if model.attention_bias:
            block[f"{name}.bias"] = (d,)
    block |= {"norm2.weight": (d,), "norm2.bias": (d,)}
    block |= {"up.weight": (4 * d, d), "up.bias": (4 * d,), "down.weight": (d, 4 * d), "down.bias": (d,)}

    shapes: dict[str, tuple[int, ...]] = {"token.weight": (vocabulary, d), "position.weight": (positions, d)}
    shapes |= {f"blocks.{i}.{name}": shape for i in range(model.depth) for name, shape in block.items()}
    shapes |= {"norm.weight": (d,), "norm.bias": (d,)}
    if not model.tied_head:
        shapes["head.weight"] = (vocabulary, d)
    return shapes


def initial_weights(model: ModelSpec, dataset: Dataset, seed: int) -> Arrays:
    """Return the weights at step 0: matrices and embeddings N(0, γ²/inputs), norm gains 1, and biases 0.

    Each matrix has a stream of its own, so two models of one seed agree wherever their shapes do.
    """
    if model.init:
        if model.given is None:
            raise InputError(f"a saved config does not hold its initial weights: see data/{model.init}.*")
        return model.given
    scales = {"token": model.token_scale, "position": model.position_scale}
    scales |= {"o": model.output_scale, "down": model.output_scale}
    weights: Arrays = {}
    for name, shape in parameter_shapes(model, len(dataset.vocabulary), dataset.positions).items():
        if len(shape) == 1:
            weights[name] = np.full(shape, name.endswith("weight"), np.float32)
            continue
        gamma = model.gamma * scales.get(name.split(".")[-2], 1)
        noise = generator(seed, Stream.WEIGHTS, name_key(name)).standard_normal(shape)
        weights[name] = (noise * gamma / np.sqrt(shape[1])).astype(np.float32)
    return weights
