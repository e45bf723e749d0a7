"""The paper's stylized model (Definition 1), our repair of it, and the problem that both learn."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from cwcc.errors import InputError, whole
from cwcc.spec import RunSpec
from cwcc.streams import Stream, generator
from cwcc.tasks.anchor import Anchor

Array = NDArray[np.float64]

# Larger weights make the flow stiff, and lie far outside a theory of small γ.
LARGEST_GAMMA = 2.0
_MOST_WEIGHTS = 5e7


def anchor_task(spec: RunSpec) -> Anchor:
    """Return the spec's task, or raise `InputError` if the theory does not cover the spec."""
    task, dim = spec.task, spec.transformer.dim
    if type(task) is not Anchor:
        raise InputError(f"task={task.kind} is outside the theory, which covers task=anchor alone")
    if spec.transformer.init:
        raise InputError("model.init is outside the theory, which starts from random weights; leave it out")
    require_scale("model.gamma", spec.transformer.gamma, 1e6)
    if max(task.keys, task.anchors) > dim:  # B.1, assumption 1
        raise InputError(
            f"task.keys={task.keys} or task.anchors={task.anchors} exceeds model.dim={dim}: "
            "the theory needs independent embeddings"
        )
    return task


def require_scale(field: str, gamma: float, most: float = LARGEST_GAMMA) -> float:
    """Return `gamma`, or raise `InputError` if float32 embeddings and rates in γ² lose their meaning."""
    if not 1e-6 <= gamma <= most:
        raise InputError(f"{field} must be from 1e-06 to {most:g} here, not {gamma:g}")
    return gamma


def unit_rows(vectors: NDArray[np.floating]) -> Array:
    """Return the rows of `vectors`, each scaled to length 1."""
    rows = vectors.astype(np.float64)
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


@dataclass(frozen=True, eq=False)
class Problem:
    """The anchor task, with fixed embeddings. Only the initial weights differ between a model's seeds."""

    seed: int
    keys: Array  # [K, d], a row for each eₖ
    anchors: Array  # [A, d], a row for each uᵢ
    pairs: NDArray[np.int64]  # [A², 2] of (i, j), training pairs first
    answers: NDArray[np.int64]  # [A², K]: πⱼ(πᵢ(k))
    trained: int  # P, the number of training pairs

    @classmethod
    def draw(cls, task: Anchor, dim: int, seed: int) -> "Problem":
        """The task's own permutations and split, with Gaussian embeddings scaled to unit norm."""
        dataset = task.build()
        rows = np.concatenate([dataset.train.tokens, dataset.test.tokens]).astype(np.int64)
        rows = rows.reshape(-1, task.keys, 4)  # [pair, key, (k, aᵢ, aⱼ, answer)]
        noise = generator(seed, Stream.WEIGHTS).standard_normal((task.keys + task.anchors, dim))
        keys, anchors = np.split(unit_rows(noise), [task.keys])
        trained = len(dataset.train) // task.keys
        return cls(seed, keys, anchors, rows[:, 0, 1:3] - task.keys, rows[:, :, 3], trained)

    @property
    def dim(self) -> int:
        """The embeddings' dimension d."""
        return self.keys.shape[1]

    @property
    def examples(self) -> int:
        """N = P·K, the size of the training set."""
        return self.trained * len(self.keys)

    def thinned(self, trained: int) -> "Problem":
        """The same problem, trained on a random part of its training pairs."""
        order = np.arange(len(self.pairs))
        generator(self.seed, Stream.SUBSAMPLE).shuffle(order[: self.trained])
        return replace(self, pairs=self.pairs[order], answers=self.answers[order], trained=trained)

    def weights(self, gamma: float, seeds: int, block: int, *shape: int) -> Array:
        """[seeds, *shape] from N(0, γ²/d). A seed's draw depends neither on γ nor on the number of seeds."""
        noise = generator(self.seed, Stream.WEIGHTS, block).standard_normal((seeds, *shape))
        return noise * (gamma / np.sqrt(self.dim))

    def accuracies(self, scores: Array) -> dict[str, Array]:
        """From scores [seeds, pair, key, candidate answer]."""
        right = scores.argmax(axis=-1) == self.answers
        return {
            "train_acc": right[:, : self.trained].mean(axis=(1, 2)),
            "ood_acc": right[:, self.trained :].mean(axis=(1, 2)),
        }


class Model(ABC):
    """A lookup path plus a reasoning path. The state is [seeds, n]: the weights that the loss can move."""

    slowest_rate: float  # of the lookup path, under the loss of equation 4

    def __init__(self, problem: Problem, gamma: float, seeds: int) -> None:
        self.problem = problem
        self.gamma = require_scale("model.gamma", gamma)
        self.seeds = whole("--seeds", seeds, least=1)
        weights = seeds * len(problem.pairs) * problem.dim**2
        if weights > _MOST_WEIGHTS:
            raise InputError(
                f"{seeds} seeds have {weights:.2g} weights, and the limit is {_MOST_WEIGHTS:.0g}: "
                "lower --seeds, model.dim or task.anchors"
            )

    def _start_from(self, **blocks: Array) -> None:
        self.initial = np.concatenate([block.reshape(self.seeds, -1) for block in blocks.values()], axis=1)
        edges = pairwise(np.cumsum([0, *(block[0].size for block in blocks.values())]))
        self.slices = {name: slice(*edge) for name, edge in zip(blocks, edges, strict=True)}
        self._shapes = {name: block.shape for name, block in blocks.items()}

    def blocks(self, state: Array) -> list[Array]:
        """Views of the state, in the order given to `_start_from`."""
        return [state[:, self.slices[name]].reshape(shape) for name, shape in self._shapes.items()]

    @abstractmethod
    def gradient(self, state: Array) -> Array:
        """∇L of the data term of equation 4, shaped like the state."""

    @abstractmethod
    def metrics(self, state: Array, kept: float) -> dict[str, Array]:
        """A value for each seed. `kept` = exp(−∫λ) scales the weights that only decay reaches."""


def _squares(blocks: Array) -> Array:
    """Squared Frobenius norms over the last two axes."""
    return np.einsum("...ij,...ij->...", blocks, blocks)


class Stylized(Model):
    """Definition 1 of the paper: f(k, i, j) = Mᵢⱼ·eₖ + cᵢⱼ·W₁·eₖ, with cᵢⱼ = uⱼᵀ·W₂·uᵢ.

    The loss sees M and W₁ only on the keys' span, and W₂ only on the anchors' span. The state holds those
    parts, in orthonormal bases. The other weights are their initial values times exp(−∫λ), so nothing is
    approximated. Axes: s seed, a eigenvector of the keys' Gram matrix, p pair, d output.
    """

    def __init__(self, problem: Problem, gamma: float, seeds: int) -> None:
        super().__init__(problem, gamma, seeds)
        trained, dim = problem.trained, problem.dim
        # keys = mixing · diag(scales) · key_basis
        mixing, scales, self.key_basis = np.linalg.svd(problem.keys, full_matrices=False)
        self.anchor_basis = np.linalg.svd(problem.anchors, full_matrices=False)[2]
        self._key_coordinates = mixing * scales  # [k, a]
        self.curvature = scales**2 / problem.examples  # [a]: the eigenvalues of Gₑ, over P
        self.slowest_rate = float(self.curvature.min())
        # M*, the lookup that fits every answer alone: [a, p, d]
        targets = problem.keys[problem.answers[:trained]]
        self.interpolant = np.einsum("ka,pkd->apd", mixing / scales, targets, order="C")
        self.lookup_mass = float(np.linalg.norm(self.interpolant, axis=(0, 2)).mean())  # m*
        first, second = (problem.anchors @ self.anchor_basis.T)[problem.pairs.T]
        self._features = np.einsum("pj,pi->pji", second, first).reshape(len(first), -1)  # c = features · W₂

        lookup, w1, w2 = self.full_weights()
        seen_lookup = self.key_basis @ lookup.swapaxes(-1, -2)  # [s, p, a, d]
        seen_w1 = self.key_basis @ w1.swapaxes(-1, -2)
        seen_w2 = self.anchor_basis @ w2 @ self.anchor_basis.T
        self._start_from(lookup=seen_lookup[:, :trained].swapaxes(1, 2), w1=seen_w1, w2=seen_w2)
        self._held_out = seen_lookup[:, trained:].swapaxes(1, 2).reshape(seeds, len(scales), -1, dim)
        self._unseen = [
            np.maximum(_squares(full) - _squares(seen), 0)
            for full, seen in ((lookup[:, :trained], seen_lookup[:, :trained]), (w1, seen_w1), (w2, seen_w2))
        ]

    def full_weights(self) -> tuple[Array, Array, Array]:
        """The initial M [s, A², d, d], W₁ and W₂ [s, d, d], as the paper has them."""
        draw, dim = partial(self.problem.weights, self.gamma, self.seeds), self.problem.dim
        return draw(0, len(self.problem.pairs), dim, dim), draw(1, dim, dim), draw(2, dim, dim)

    def couplings(self, w2: Array) -> Array:
        """cᵢⱼ [s, A²], from W₂ on the anchors' span."""
        return w2.reshape(len(w2), -1) @ self._features.T

    def gradient(self, state: Array) -> Array:
        """Return the gradient of the loss without decay, shaped like the state."""
        lookup, w1, w2 = self.blocks(state)
        trained = self.problem.trained
        coupling = self.couplings(w2)[:, :trained]
        result = np.empty_like(state)
        error, for_w1, for_w2 = self.blocks(result)
        np.einsum("sp,sad->sapd", coupling, w1, out=error)
        error += lookup
        error -= self.interpolant
        error *= self.curvature[:, None, None]
        for_w1[:] = (coupling[:, None, None, :] @ error)[:, :, 0]
        for_coupling = (error @ w1[..., None]).sum(axis=1)[..., 0]
        for_w2[:] = (for_coupling @ self._features[:trained]).reshape(w2.shape)
        return result

    def metrics(self, state: Array, kept: float) -> dict[str, Array]:
        """m and r are those of equations 15 and 6. `m_span` and `r_span` count what the loss sees."""
        lookup, w1, w2 = self.blocks(state)
        seen = [np.einsum("sapd,sapd->sp", lookup, lookup), _squares(w1), _squares(w2)]
        whole = [part + kept**2 * unseen for part, unseen in zip(seen, self._unseen, strict=True)]
        maps = np.concatenate([lookup, kept * self._held_out], axis=2)
        maps += np.einsum("sp,sad->sapd", self.couplings(w2), w1)
        residual = maps[:, :, : self.problem.trained] - self.interpolant
        # The answer is the key whose embedding is nearest the output.
        scores = self._key_coordinates @ (maps @ self.problem.keys.T).swapaxes(1, 2)
        return {
            "m": np.sqrt(whole[0]).mean(axis=1),
            "r": np.sqrt(whole[1] * whole[2]),
            "m_span": np.sqrt(seen[0]).mean(axis=1),
            "r_span": np.sqrt(seen[1] * seen[2]),
            "train_loss": _squares(residual) @ self.curvature / 2,
        } | self.problem.accuracies(scores)

    def best_reasoning_fit(self) -> tuple[float, float]:
        """Return r*, the least mass of the reasoning path's best fit, and the share of the targets it fits.

        That path alone is cₚ·W₁, of rank one across pairs, so an SVD gives the fit.
        """
        root = np.sqrt(self.curvature)[:, None]
        targets = (self.interpolant.swapaxes(0, 1) * root).reshape(self.problem.trained, -1)
        left, values, right = np.linalg.svd(targets, full_matrices=False)
        w1 = values[0] * right[0].reshape(len(root), -1) / root
        w2 = np.linalg.lstsq(self._features[: self.problem.trained], left[:, 0], rcond=None)[0]
        mass = np.linalg.norm(w1) * np.linalg.norm(w2)
        return float(mass), values[0] ** 2 / (values**2).sum()


class Repaired(Model):
    """Our repair of Definition 1, which is not in the paper: f(k, i, j) = Mᵢⱼ·eₖ + Bⱼ·W·Aᵢ·eₖ.

    Each anchor gets a matrix in place of a vector, so the reasoning path can be πⱼ∘πᵢ for every pair at once.
    Keys are the standard basis of ℝᴷ, and W is d × d. Axes: s seed, p pair, j and i anchors, o output, k key.
    """

    def __init__(self, problem: Problem, gamma: float, seeds: int) -> None:
        super().__init__(problem, gamma, seeds)
        keys, dim, trained = len(problem.keys), problem.dim, problem.trained
        stacked = len(problem.anchors) * keys
        self.slowest_rate = 1 / problem.examples
        self._targets = np.eye(keys)[problem.answers[:trained]].swapaxes(1, 2).copy()  # [p, o, k]
        # Where each pair's [o, k] block lies in the flattened product [(j, o), (i, k)].
        first, second = problem.pairs.T[:, :, None, None] * keys
        self._places = (second + np.arange(keys)[:, None]) * stacked + first + np.arange(keys)

        draw = partial(problem.weights, gamma, seeds)
        lookup = draw(0, len(problem.pairs), keys, keys)
        self._held_out = lookup[:, trained:]
        self._start_from(
            lookup=lookup[:, :trained],
            a=draw(1, dim, stacked),  # the Aᵢ side by side
            w=draw(2, dim, dim),
            b=draw(3, stacked, dim),  # the Bⱼ one below another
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
