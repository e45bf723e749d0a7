"""Checks of what a window does: Theorems 4 and 6, and their lemmas.

Where the paper leaves a choice, the one kindest to the claim is taken: null effects get the gentlest budget,
and steering gets the best of three. r* is the mass of the best fit by the reasoning path alone.
"""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from cwcc.paper.theory.flow import SETTLING, states
from cwcc.paper.theory.simulations import Simulations, window
from cwcc.paper.theory.verdicts import (
    MOST_SEEDS,
    NEGLIGIBLE,
    ONE,
    Finding,
    Range,
    exponent,
    mean,
    power,
    share,
)
from cwcc.spec.schedules import Constant, NoDecay


def _null_effect(sims: Simulations, part: str, lemma: str, order: int, late: bool) -> Iterator[Finding]:
    gammas, paper, distances = sims.ladder[::2], sims.paper, []
    for gamma in gammas:
        start = paper.reasoning_half_time(gamma) + 1 if late else 0
        schedule = window(start, start + paper.t1 - 1, sims.budgets[0])
        run, free = sims.flow(gamma, schedule, [0, sims.horizon(gamma)]), sims.free[gamma]
        distances.append(np.linalg.norm(run.state - free.state, axis=1))
    # `run` and `free` are now those of the smallest γ.
    moved = distances[-1] / np.linalg.norm(free.state, axis=1)
    yield Finding(part, "final weights: relative distance from no decay", NEGLIGIBLE, mean(moved))
    yield Finding(part, "final m, over m*", ONE, mean(run.final("m_span") / sims.model(gamma).lookup_mass))
    bound = Range(power(order).least)
    yield Finding(lemma, "distance from no decay: power of γ", bound, exponent(gammas, distances))


def before_the_window(sims: Simulations) -> Iterator[Finding]:
    """Check that decay before t₁ leaves the final weights as they were."""
    return _null_effect(sims, "Theorem 4.1", "Lemma 12", order=1, late=False)


def after_the_window(sims: Simulations) -> Iterator[Finding]:
    """Check that decay after the reasoning path has grown leaves the final weights as they were."""
    return _null_effect(sims, "Theorem 4.3", "Lemma 15", order=2, late=True)


def inside_the_window(sims: Simulations) -> Iterator[Finding]:
    """Check that decay inside the window steers the model from the lookup to reasoning."""
    gamma, delta, model = sims.gamma, sims.paper.delta, sims.model(sims.gamma)
    m_star, r_star = model.lookup_mass, model.best_reasoning_fit().mass
    end = sims.paper.t2(gamma)
    runs = [sims.flow(gamma, window(sims.onset, end, budget), [0, sims.stop]) for budget in sims.budgets]
    m = np.array([run.final("m_span") for run in runs]) / m_star  # [budget, seed]
    r = np.array([run.final("r_span") for run in runs]) / r_star
    accuracy = max(mean(run.final("ood_acc")) for run in runs)
    yield Finding("Theorem 4.2", "final m, over m*", Range(most=delta), min(map(mean, m)))
    yield Finding("Theorem 4.2", "held-out accuracy", Range(least=1 - delta), accuracy)
    steered = max(map(share, (r >= 1 - delta) & (m <= delta)))
    yield Finding("Lemma 14", "seeds that end with r near r* and m near 0", MOST_SEEDS, steered)

    best = int(r.mean(axis=1).argmax())
    yield Finding("Theorem 6", "seeds with r near r*, given T > t₂", MOST_SEEDS, share(r[best] >= 1 - delta))
    shrunk = sims.cut_short[best].final("r_span") / r_star / r[best]
    yield Finding("Theorem 6", "final r at γ/16, over that at γ", Range(most=1 - delta), mean(shrunk))

    # The point of the theorem is that timing matters, so the window that did best is moved past t₂.
    delay = end - sims.onset
    late = sims.flow(gamma, window(end, end + delay, sims.budgets[best]), [0, sims.stop + delay])
    kept = late.final("r_span") / r_star / r[best]
    yield Finding(
        "Theorem 4.3", "final r, over that with the window inside", Range(most=1 - delta), mean(kept)
    )


def lemma_13(sims: Simulations) -> Iterator[Finding]:
    """The lemma's ratio is ‖Mᵢⱼ‖ to within ε. It says that this is Θ(P)/r once the lookup has saturated."""
    gamma, products = sims.ladder[-1], []
    counts = [math.ceil(sims.problem.trained / parts) for parts in (4, 2, 1)]
    for count in counts:
        fewer = replace(sims, problem=sims.problem.thinned(count))
        run = fewer.flow(gamma, NoDecay(), [0, sims.paper.t1 * count])
        products.append(run.final("m_span") * run.final("r_span"))
    yield Finding("Lemma 13", "penalty ratio × r: power of P", power(1), exponent(counts, products))


def lemma_14_fixed_point(sims: Simulations) -> Iterator[Finding]:
    """The lookup alone under λ = σₑ, both on one pair's loss, which is λ = σₑ/P on the whole loss."""
    model, strength = sims.model(sims.gamma), sims.paper.sigma_e / sims.problem.trained
    stop = SETTLING / (model.slowest_rate + strength)
    unit = 4 / (model.curvature.max() + strength)
    *_, (state, _) = states(model, Constant(strength), [stop], step=sims.step, only="lookup", unit=unit)
    lookup, w1, w2 = model.blocks(state)
    coupling = model.couplings(w2)[:, : sims.problem.trained]
    free = model.interpolant - np.einsum("sp,sad->sapd", coupling, w1)
    hessian = model.curvature[:, None, None]
    error, size, free_size = (
        np.linalg.norm(weights.reshape(sims.seeds, -1), axis=1)
        for weights in (lookup - free * hessian / (hessian + strength), lookup, free)
    )
    yield Finding("Lemma 14", "M under decay: distance from (H+λ)⁻¹H·M*", NEGLIGIBLE, mean(error / size))
    yield Finding("Lemma 14", "‖M‖/‖M*‖ at λ = σₑ, over σₑ/(σₑ+λ)", ONE, mean(2 * size / free_size))


def lemma_17(sims: Simulations) -> Iterator[Finding]:
    """The lemma covers every schedule, so the budget that grows r most decides."""
    r_star = sims.model(sims.gamma).best_reasoning_fit().mass
    behind = min(share(run.final("r_span") < r_star / 2) for run in sims.cut_short)
    yield Finding("Lemma 17", "seeds with r < r*/2 long before its half-time", MOST_SEEDS, behind)
