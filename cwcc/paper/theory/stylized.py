"""Definition 1 of the paper: f(k, i, j) = Mᵢⱼ·eₖ + cᵢⱼ·W₁·eₖ, with cᵢⱼ = uⱼᵀ·W₂·uᵢ.

The loss sees M and W₁ only on the keys' span, and W₂ only on the anchors' span. The state holds those parts,
in orthonormal bases; the other weights are their initial values times exp(−∫λ). Nothing is approximated.
Axes: s seed, a eigenvector of the keys' Gram matrix, p pair, d output.
"""

from typing import NamedTuple

import numpy as np

from cwcc.paper.theory.flow import Model
from cwcc.paper.theory.problem import Array, Problem


class ReasoningFit(NamedTuple):
    """The best fit that the reasoning path can give alone."""

    mass: float  # r*: the least ‖W₁‖·‖W₂‖ that gives this fit
    share: float  # of the targets' squared norm


def _squares(blocks: Array) -> Array:
    """Squared Frobenius norms over the last two axes."""
    return np.einsum("...ij,...ij->...", blocks, blocks)


class Stylized(Model):
    """The paper's model: a lookup path, and a reasoning path that is a number times one matrix."""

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
        self.interpolant = np.einsum("ka,pkd->apd", mixing / scales, problem.keys[problem.answers[:trained]])
        self.interpolant = np.ascontiguousarray(self.interpolant)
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
        problem, square = self.problem, (self.problem.dim, self.problem.dim)
        return (
            problem.weights(self.gamma, self.seeds, 0, len(problem.pairs), *square),
            problem.weights(self.gamma, self.seeds, 1, *square),
            problem.weights(self.gamma, self.seeds, 2, *square),
        )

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

    def masses(self, state: Array, kept: float) -> dict[str, Array]:
        """m and r of equations 15 and 6, and the same on the weights that the loss sees."""
        lookup, w1, w2 = self.blocks(state)
        seen = [np.einsum("sapd,sapd->sp", lookup, lookup), _squares(w1), _squares(w2)]
        whole = [part + kept**2 * unseen for part, unseen in zip(seen, self._unseen, strict=True)]
        return {
            "m": np.sqrt(whole[0]).mean(axis=1),
            "r": np.sqrt(whole[1] * whole[2]),
            "m_span": np.sqrt(seen[0]).mean(axis=1),
            "r_span": np.sqrt(seen[1] * seen[2]),
        }

    def metrics(self, state: Array, kept: float) -> dict[str, Array]:
        """Return each seed's masses, training loss and accuracies."""
        lookup, w1, w2 = self.blocks(state)
        maps = np.concatenate([lookup, kept * self._held_out], axis=2)
        maps += np.einsum("sp,sad->sapd", self.couplings(w2), w1)
        residual = maps[:, :, : self.problem.trained] - self.interpolant
        # The answer is the key whose embedding is nearest the output.
        scores = self._key_coordinates @ (maps @ self.problem.keys.T).swapaxes(1, 2)
        loss = {"train_loss": _squares(residual) @ self.curvature / 2}
        return self.masses(state, kept) | loss | self.problem.accuracies(scores)

    @property
    def lookup_mass(self) -> float:
        """m*, the mass of the lookup that fits every answer alone."""
        return float(np.sqrt(np.einsum("apd,apd->p", self.interpolant, self.interpolant)).mean())

    def best_reasoning_fit(self) -> ReasoningFit:
        """The reasoning path alone is cₚ·W₁, of rank one across pairs, so an SVD gives its best fit."""
        root = np.sqrt(self.curvature)[:, None]
        targets = (self.interpolant.swapaxes(0, 1) * root).reshape(self.problem.trained, -1)
        left, values, right = np.linalg.svd(targets, full_matrices=False)
        w1 = values[0] * right[0].reshape(len(root), -1) / root
        w2 = np.linalg.lstsq(self._features[: self.problem.trained], left[:, 0], rcond=None)[0]
        mass = np.linalg.norm(w1) * np.linalg.norm(w2)
        return ReasoningFit(float(mass), float(values[0] ** 2 / (values**2).sum()))
