"""Our repair of Definition 1, which is not in the paper: f(k, i, j) = Mᵢⱼ·eₖ + Bⱼ·W·Aᵢ·eₖ.

Each anchor gets a matrix in place of a vector, so the reasoning path can be πⱼ∘πᵢ for every pair at once.
Keys are the standard basis of ℝᴷ, and W is d × d. Axes: s seed, p pair, j and i anchors, o output, k key.
"""

import numpy as np

from cwcc.paper.theory.flow import Model
from cwcc.paper.theory.problem import Array, Problem


class Repaired(Model):
    """The repaired model: a lookup path, and a reasoning path of three matrices."""

    def __init__(self, problem: Problem, gamma: float, seeds: int) -> None:
        super().__init__(problem, gamma, seeds)
        keys, dim, trained = len(problem.keys), problem.dim, problem.trained
        stacked = len(problem.anchors) * keys
        self.slowest_rate = 1 / problem.examples
        self._targets = np.eye(keys)[problem.answers[:trained]].swapaxes(1, 2).copy()  # [p, o, k]
        # Where each pair's [o, k] block lies in the flattened product [(j, o), (i, k)].
        first, second = problem.pairs.T[:, :, None, None] * keys
        self._places = (second + np.arange(keys)[:, None]) * stacked + first + np.arange(keys)

        lookup = problem.weights(gamma, seeds, 0, len(problem.pairs), keys, keys)
        self._held_out = lookup[:, trained:]
        self._start_from(
            lookup=lookup[:, :trained],
            a=problem.weights(gamma, seeds, 1, dim, stacked),  # the Aᵢ side by side
            w=problem.weights(gamma, seeds, 2, dim, dim),
            b=problem.weights(gamma, seeds, 3, stacked, dim),  # the Bⱼ one below another
        )

    def gradient(self, state: Array) -> Array:
        """Return the gradient of the loss without decay, shaped like the state."""
        lookup, a, w, b = self.blocks(state)
        places = self._places[: self.problem.trained]
        result = np.empty_like(state)
        error, for_a, for_w, for_b = self.blocks(result)
        hidden = w @ a
        product = b @ hidden
        flat = product.reshape(self.seeds, -1)
        error[:] = (lookup + flat.take(places, axis=1) - self._targets) / self.problem.examples
        # The product's memory now takes its gradient, which is zero for held-out pairs.
        flat[:] = 0
        flat[:, places] = error
        for_hidden = b.swapaxes(1, 2) @ product
        np.matmul(w.swapaxes(1, 2), for_hidden, out=for_a)
        np.matmul(for_hidden, a.swapaxes(1, 2), out=for_w)
        np.matmul(product, hidden.swapaxes(1, 2), out=for_b)
        return result

    def metrics(self, state: Array, kept: float) -> dict[str, Array]:
        """m is the mean ‖Mᵢⱼ‖ over training pairs, and r the mean ‖Bⱼ·W·Aᵢ‖."""
        lookup, a, w, b = self.blocks(state)
        trained = self.problem.trained
        reasoning = (b @ w @ a).reshape(self.seeds, -1).take(self._places, axis=1)
        maps = reasoning + np.concatenate([lookup, kept * self._held_out], axis=1)
        residual = maps[:, :trained] - self._targets
        return {
            "m": np.linalg.norm(lookup, axis=(2, 3)).mean(axis=1),
            "r": np.linalg.norm(reasoning[:, :trained], axis=(2, 3)).mean(axis=1),
            "train_loss": (residual**2).sum(axis=(1, 2, 3)) / (2 * self.problem.examples),
        } | self.problem.accuracies(maps.swapaxes(2, 3))
