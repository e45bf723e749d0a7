"""The dense model as a JAX expert would run it: `jit` around `lax.scan` over many optax steps."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax

from experiments.speed.yardstick import BATCH, HEADS, Shape, Train


def static_width(shape: Shape) -> int:
    """A compiler wants one shape. It gets the yardstick's mean width, which is less than real data needs."""
    return (shape.shortest + shape.length) // 2 if shape.sequences else shape.length + 1


def _parameters(shape: Shape, random: np.random.Generator) -> dict[str, Any]:
    d = shape.dim

    def matrix(rows: int, columns: int) -> jax.Array:
        return jnp.asarray(random.normal(0, rows**-0.5, (rows, columns)), jnp.float32)

    def norm() -> tuple[jax.Array, jax.Array]:
        return jnp.ones(d), jnp.zeros(d)

    layers = [
        {"norm1": norm(), "qkv": matrix(d, 3 * d), "out": matrix(d, d), "norm2": norm()}
        | {
            "up": matrix(d, 4 * d),
            "up_bias": jnp.zeros(4 * d),
            "down": matrix(4 * d, d),
            "down_bias": jnp.zeros(d),
        }
        for _ in range(shape.depth)
    ]
    embeddings = {"tokens": matrix(shape.vocabulary, d), "positions": matrix(static_width(shape) - 1, d)}
    return embeddings | {"layers": layers, "norm": norm(), "head": matrix(d, shape.vocabulary)}


def _norm(x: jax.Array, gain: jax.Array, bias: jax.Array) -> jax.Array:
    return jax.nn.standardize(x, epsilon=1e-5) * gain + bias


def _loss(parameters: dict[str, Any], rows: jax.Array, sequences: bool) -> jax.Array:
    batch, length = len(rows), rows.shape[1] - 1
    mask = jnp.triu(jnp.full((length, length), -jnp.inf), 1)
    x = (parameters["tokens"][rows[:, :-1]] + parameters["positions"]).reshape(batch * length, -1)
    for layer in parameters["layers"]:
        qkv = _norm(x, *layer["norm1"]) @ layer["qkv"]
        q, k, v = qkv.reshape(batch, length, 3, HEADS, -1).transpose(2, 0, 3, 1, 4)
        mixed = jax.nn.softmax(q @ k.mT * q.shape[-1] ** -0.5 + mask) @ v
        x += mixed.transpose(0, 2, 1, 3).reshape(x.shape) @ layer["out"]
        hidden = _norm(x, *layer["norm2"]) @ layer["up"] + layer["up_bias"]
        hidden *= 0.5 + 0.5 * jax.lax.erf(hidden * 0.5**0.5)
        x += hidden @ layer["down"] + layer["down_bias"]
    x, targets = (x, rows[:, 1:].ravel()) if sequences else (x[length - 1 :: length], rows[:, -1])
    logits = _norm(x, *parameters["norm"]) @ parameters["head"]
    return optax.softmax_cross_entropy_with_integer_labels(logits, targets).mean()


def scanned(shape: Shape) -> Train:
    random = np.random.default_rng(0)
    optimizer = optax.chain(optax.add_decayed_weights(1e-3), optax.adam(3e-3, 0.9, 0.98))
    initial = _parameters(shape, random)
    state = initial, optimizer.init(initial)

    def step(carry: Any, rows: jax.Array) -> tuple[Any, jax.Array]:
        parameters, moments = carry
        loss, gradients = jax.value_and_grad(_loss)(parameters, rows, shape.sequences)
        updates, moments = optimizer.update(gradients, moments, parameters)
        return (optax.apply_updates(parameters, updates), moments), loss

    run = jax.jit(lambda carry, batches: jax.lax.scan(step, carry, batches), donate_argnums=0)

    def train(steps: int) -> None:
        nonlocal state
        batches = random.integers(shape.vocabulary, size=(steps, BATCH, static_width(shape)), dtype=np.int32)
        state, _ = jax.block_until_ready(run(state, batches))

    return train
