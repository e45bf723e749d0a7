"""Checks of the two timescales: Theorem 2, Corollary 5, and the lemmas on rates and couplings.

Masses are taken on the weights that the loss sees. As printed, they mostly count weights that never move.
"""

import math
from collections.abc import Iterator

import numpy as np

from cwcc.paper.theory.problem import Array
from cwcc.paper.theory.simulations import Simulations, fitted_rates, settling_times
from cwcc.paper.theory.stylized import Stylized
from cwcc.paper.theory.verdicts import ONE, Finding, Range, exactly, exponent, mean, power

_BATCHES, _DRAWS = 8, 250


def definition_1(sims: Simulations) -> Iterator[Finding]:
    """Check that the reasoning path can fit the task at all."""
    fit = sims.model(sims.gamma).best_reasoning_fit()
    yield Finding(
        "Definition 1", "share of the targets that the reasoning path can fit", ONE, exactly(fit.share)
    )


def theorem_2(sims: Simulations) -> Iterator[Finding]:
    """Check the rates of the two paths, and how far apart they are."""
    runs, gamma = sims.free.values(), sims.ladder[-1]
    lookup, reasoning = ([fitted_rates(run, mass) for run in runs] for mass in ("m_span", "r_span"))
    yield Finding("Theorem 2", "rate of m: power of γ", power(0), exponent(sims.ladder, lookup))
    yield Finding("Theorem 2", "rate of m, over σₑ", ONE, mean(lookup[-1] / sims.paper.sigma_e))
    yield Finding("Theorem 2", "rate of r: power of γ", power(2), exponent(sims.ladder, reasoning))
    m_half, r_half = (settling_times(sims.free[gamma], mass, 0.5) for mass in ("m_span", "r_span"))
    yield Finding("Theorem 2", "half-time of r, over that of m", Range(least=1), mean(r_half / m_half))
    separation = r_half / m_half * sims.paper.c_r * gamma**2
    yield Finding("Theorem 2", "that ratio, over 1/(c_r·γ²)", ONE, mean(separation))


def corollary_5(sims: Simulations) -> Iterator[Finding]:
    """Check how the window's two edges move with γ."""
    for mass, edge, predicted in (("m_span", "onset t₁", 0), ("r_span", "end t₂", -2)):
        times = [settling_times(run, mass, sims.paper.delta) for run in sims.free.values()]
        yield Finding("Corollary 5", f"{edge}: power of γ", power(predicted), exponent(sims.ladder, times))


def lemma_7(sims: Simulations) -> Iterator[Finding]:
    """Check the rate of the lookup path alone."""
    # Equation 13's loss is P times equation 12's, so its flow is the same one, P times faster.
    rates = sims.problem.trained * sims.lone_rate(sims.gamma, "lookup", sims.model(sims.gamma).slowest_rate)
    yield Finding(
        "Lemma 7", "rate of M alone on one pair's loss, over σₑ", ONE, mean(rates / sims.paper.sigma_e)
    )


def equation_20(sims: Simulations) -> Iterator[Finding]:
    """Check the rate of W₁ while the other weights are held still."""
    rates = [sims.lone_rate(gamma, "w1", sims.paper.reasoning_rate(gamma)) for gamma in sims.ladder]
    yield Finding("Equation 20", "rate of W₁ alone: power of γ", power(2), exponent(sims.ladder, rates))
    model = sims.model(sims.ladder[-1])
    coupling = (model.couplings(model.blocks(model.initial)[2])[:, : sims.problem.trained] ** 2).mean(axis=1)
    ratio = rates[-1] / (coupling * sims.paper.sigma_e)
    yield Finding("Equation 20", "rate of W₁ alone, over S(W₂)·σₑ", ONE, mean(ratio))


def _squared_couplings(sims: Simulations) -> Array:
    """cᵢⱼ² [batch, draw, training pair] for fresh W₂."""
    problem, model = sims.problem, sims.model(sims.gamma)
    draws = (problem.weights(sims.gamma, _DRAWS, 10 + n, problem.dim, problem.dim) for n in range(_BATCHES))
    couplings = [model.couplings(model.anchor_basis @ w2 @ model.anchor_basis.T) for w2 in draws]
    return np.array(couplings)[..., : problem.trained] ** 2


def lemmas_9_and_16(sims: Simulations) -> Iterator[Finding]:
    """Check the mean and the spread of the couplings at the start."""
    squares = _squared_couplings(sims) / (sims.paper.c_r * sims.gamma**2)
    yield Finding("Lemma 9", "mean of S(W₂), over c_r·γ²", ONE, mean(squares.mean(axis=(1, 2))))
    # The bound's constant is not given. What it fixes is that deviations shrink as P^(−1/2).
    counts = [math.ceil(sims.problem.trained / parts) for parts in (9, 3, 1)]
    spreads = [squares[..., :count].mean(axis=2).std(axis=1) for count in counts]
    yield Finding("Lemma 16", "spread of S(W₂): power of P", power(-0.5), exponent(counts, spreads))


def cross_norms(model: Stylized, rounds: int = 15) -> Array:
    """‖H_cross‖ at the start for each seed, by power iteration on differences of the gradient."""
    lookup = np.zeros(model.initial.shape[1], dtype=bool)
    lookup[model.slices["lookup"]] = True
    nudge = 1e-6 * model.gamma
    base, direction = model.gradient(model.initial), model.initial * ~lookup
    for side in [lookup, ~lookup] * rounds:
        direction = direction / np.linalg.norm(direction, axis=1, keepdims=True)
        direction = (model.gradient(model.initial + nudge * direction) - base) * (side / nudge)
    return np.linalg.norm(direction, axis=1)


def lemma_11(sims: Simulations) -> Iterator[Finding]:
    """Check that the two paths interact less as γ shrinks."""
    squares = [cross_norms(sims.model(gamma)) ** 2 for gamma in sims.ladder]
    yield Finding("Lemma 11", "‖H_cross‖²: power of γ", Range(power(2).least), exponent(sims.ladder, squares))
