"""Each theorem and lemma of the paper, measured in its own model.

A prediction is a range, and a measurement is a 95% interval over seeds. Where the paper leaves a choice, the
one kindest to the claim is taken: null effects get the gentlest budget, and steering gets the best of three.
Masses are taken on the weights that the loss sees. As printed, they mostly count weights that never move.
"""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from math import inf

import numpy as np
import pandas as pd

from cwcc.analysis.intervals import Bounds, Interval, interval, share_interval
from cwcc.paper.theory.flow import SETTLING, states
from cwcc.paper.theory.model import Array, Stylized
from cwcc.paper.theory.simulations import Simulations, fitted_rates, settling_times, window
from cwcc.spec.schedules import Constant, NoDecay

# Each finding is a claim, a quantity, the range that the claim predicts for it, and its measurement.
Findings = Iterator[tuple[str, str, Bounds, Interval]]

# "Equals" and "to leading order" allow a tenth of a ratio, or a quarter of a power.
ONE, NEGLIGIBLE = (0.9, 1.1), (-inf, 0.1)
# The paper's "with probability 1 − o(1)" has no constant, so a majority of the seeds is enough.
MOST_SEEDS = (0.5, inf)


def _power(exponent: float) -> Bounds:
    return exponent - 0.25, exponent + 0.25


def _share(successes: np.ndarray) -> Interval:
    return share_interval(successes.sum(), len(successes), method="exact")


def _exponent(x: Sequence[float], y: Sequence[Array]) -> Interval:
    """The p of y ∝ xᵖ, fitted for each seed."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return interval(np.polyfit(np.log(x), np.log(y), 1)[0])


def definition_1(sims: Simulations) -> Findings:
    """Check that the reasoning path can fit the task at all."""
    _, share = sims.model(sims.gamma).best_reasoning_fit()
    exact = Interval(share, share, share, "exact")
    yield "Definition 1", "share of the targets that the reasoning path can fit", ONE, exact


def theorem_2(sims: Simulations) -> Findings:
    """Check the rates of the two paths, and how far apart they are."""
    runs, gamma = sims.free.values(), sims.ladder[-1]
    lookup, reasoning = ([fitted_rates(run, mass) for run in runs] for mass in ("m_span", "r_span"))
    yield "Theorem 2", "rate of m: power of γ", _power(0), _exponent(sims.ladder, lookup)
    yield "Theorem 2", "rate of m, over σₑ", ONE, interval(lookup[-1] / sims.paper.sigma_e)
    yield "Theorem 2", "rate of r: power of γ", _power(2), _exponent(sims.ladder, reasoning)
    m_half, r_half = (settling_times(sims.free[gamma], mass, 0.5) for mass in ("m_span", "r_span"))
    yield "Theorem 2", "half-time of r, over that of m", (1, inf), interval(r_half / m_half)
    separation = r_half / m_half * sims.paper.c_r * gamma**2
    yield "Theorem 2", "that ratio, over 1/(c_r·γ²)", ONE, interval(separation)


def corollary_5(sims: Simulations) -> Findings:
    """Check how the window's two edges move with γ."""
    for mass, edge, predicted in (("m_span", "onset t₁", 0), ("r_span", "end t₂", -2)):
        times = [settling_times(run, mass, sims.paper.delta) for run in sims.free.values()]
        yield "Corollary 5", f"{edge}: power of γ", _power(predicted), _exponent(sims.ladder, times)


def lemma_7(sims: Simulations) -> Findings:
    """Check the rate of the lookup path alone."""
    # Equation 13's loss is P times equation 12's, so its flow is the same one, P times faster.
    rates = sims.problem.trained * sims.lone_rate(sims.gamma, "lookup", sims.model(sims.gamma).slowest_rate)
    yield "Lemma 7", "rate of M alone on one pair's loss, over σₑ", ONE, interval(rates / sims.paper.sigma_e)


def equation_20(sims: Simulations) -> Findings:
    """Check the rate of W₁ while the other weights are held still."""
    rates = [sims.lone_rate(gamma, "w1", sims.paper.reasoning_rate(gamma)) for gamma in sims.ladder]
    yield "Equation 20", "rate of W₁ alone: power of γ", _power(2), _exponent(sims.ladder, rates)
    model = sims.model(sims.ladder[-1])
    coupling = (model.couplings(model.blocks(model.initial)[2])[:, : sims.problem.trained] ** 2).mean(axis=1)
    ratio = rates[-1] / (coupling * sims.paper.sigma_e)
    yield "Equation 20", "rate of W₁ alone, over S(W₂)·σₑ", ONE, interval(ratio)


def lemmas_9_and_16(sims: Simulations) -> Findings:
    """Check the mean and the spread of the couplings at the start, in 8 batches of 250 fresh W₂."""
    problem, model = sims.problem, sims.model(sims.gamma)
    draws = (problem.weights(sims.gamma, 250, 10 + batch, problem.dim, problem.dim) for batch in range(8))
    couplings = np.array([model.couplings(model.anchor_basis @ w2 @ model.anchor_basis.T) for w2 in draws])
    squares = couplings[..., : problem.trained] ** 2 / (sims.paper.c_r * sims.gamma**2)  # [batch, draw, pair]
    yield "Lemma 9", "mean of S(W₂), over c_r·γ²", ONE, interval(squares.mean(axis=(1, 2)))
    # The bound's constant is not given. What it fixes is that deviations shrink as P^(−1/2).
    counts = [math.ceil(sims.problem.trained / parts) for parts in (9, 3, 1)]
    spreads = [squares[..., :count].mean(axis=2).std(axis=1) for count in counts]
    yield "Lemma 16", "spread of S(W₂): power of P", _power(-0.5), _exponent(counts, spreads)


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


def lemma_11(sims: Simulations) -> Findings:
    """Check that the two paths interact less as γ shrinks."""
    squares = [cross_norms(sims.model(gamma)) ** 2 for gamma in sims.ladder]
    yield "Lemma 11", "‖H_cross‖²: power of γ", (1.75, inf), _exponent(sims.ladder, squares)


def outside_the_window(sims: Simulations) -> Findings:
    """Check that decay before t₁, or after the reasoning path has grown, leaves the weights as they were."""
    gammas, paper = sims.ladder[::2], sims.paper
    for part, lemma, order in (("Theorem 4.1", "Lemma 12", 1), ("Theorem 4.3", "Lemma 15", 2)):
        distances = []
        for gamma in gammas:
            start = 0 if part == "Theorem 4.1" else paper.reasoning_half_time(gamma) + 1
            schedule = window(start, start + paper.t1 - 1, sims.budgets[0])
            run, free = sims.flow(gamma, schedule, [0, sims.horizon(gamma)]), sims.free[gamma]
            distances.append(np.linalg.norm(run.state - free.state, axis=1))
        # `run` and `free` are now those of the smallest γ.
        moved = distances[-1] / np.linalg.norm(free.state, axis=1)
        yield part, "final weights: relative distance from no decay", NEGLIGIBLE, interval(moved)
        yield part, "final m, over m*", ONE, interval(run.final("m_span") / sims.model(gamma).lookup_mass)
        yield lemma, "distance from no decay: power of γ", (order - 0.25, inf), _exponent(gammas, distances)


def inside_the_window(sims: Simulations) -> Findings:
    """Check that decay inside the window steers the model from the lookup to reasoning."""
    gamma, delta, model = sims.gamma, sims.paper.delta, sims.model(sims.gamma)
    r_star, _ = model.best_reasoning_fit()
    end = sims.paper.t2(gamma)
    runs = [sims.flow(gamma, window(sims.onset, end, budget), [0, sims.stop]) for budget in sims.budgets]
    m = np.array([run.final("m_span") for run in runs]) / model.lookup_mass  # [budget, seed]
    r = np.array([run.final("r_span") for run in runs]) / r_star
    accuracy = max(interval(run.final("ood_acc")) for run in runs)
    yield "Theorem 4.2", "final m, over m*", (-inf, delta), min(map(interval, m))
    yield "Theorem 4.2", "held-out accuracy", (1 - delta, inf), accuracy
    steered = max(map(_share, (r >= 1 - delta) & (m <= delta)))
    yield "Lemma 14", "seeds that end with r near r* and m near 0", MOST_SEEDS, steered

    best = int(r.mean(axis=1).argmax())
    yield "Theorem 6", "seeds with r near r*, given T > t₂", MOST_SEEDS, _share(r[best] >= 1 - delta)
    shrunk = sims.cut_short[best].final("r_span") / r_star / r[best]
    yield "Theorem 6", "final r at γ/16, over that at γ", (-inf, 1 - delta), interval(shrunk)

    # The point of the theorem is that timing matters, so the window that did best is moved past t₂.
    delay = end - sims.onset
    late = sims.flow(gamma, window(end, end + delay, sims.budgets[best]), [0, sims.stop + delay])
    kept = late.final("r_span") / r_star / r[best]
    yield "Theorem 4.3", "final r, over that with the window inside", (-inf, 1 - delta), interval(kept)


def lemma_13(sims: Simulations) -> Findings:
    """The lemma's ratio is ‖Mᵢⱼ‖ to within ε. It says that this is Θ(P)/r once the lookup has saturated."""
    gamma, products = sims.ladder[-1], []
    counts = [math.ceil(sims.problem.trained / parts) for parts in (4, 2, 1)]
    for count in counts:
        fewer = replace(sims, problem=sims.problem.thinned(count))
        run = fewer.flow(gamma, NoDecay(), [0, sims.paper.t1 * count])
        products.append(run.final("m_span") * run.final("r_span"))
    yield "Lemma 13", "penalty ratio × r: power of P", _power(1), _exponent(counts, products)


def lemma_14_fixed_point(sims: Simulations) -> Findings:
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
    yield "Lemma 14", "M under decay: distance from (H+λ)⁻¹H·M*", NEGLIGIBLE, interval(error / size)
    yield "Lemma 14", "‖M‖/‖M*‖ at λ = σₑ, over σₑ/(σₑ+λ)", ONE, interval(2 * size / free_size)


def lemma_17(sims: Simulations) -> Findings:
    """The lemma covers every schedule, so the budget that grows r most decides."""
    r_star, _ = sims.model(sims.gamma).best_reasoning_fit()
    behind = min(_share(run.final("r_span") < r_star / 2) for run in sims.cut_short)
    yield "Lemma 17", "seeds with r < r*/2 long before its half-time", MOST_SEEDS, behind


CHECKS = (
    definition_1,
    theorem_2,
    inside_the_window,
    outside_the_window,
    corollary_5,
    lemma_7,
    lemmas_9_and_16,
    lemma_11,
    lemma_13,
    lemma_14_fixed_point,
    lemma_17,
    equation_20,
)


def judge(findings: Findings) -> pd.DataFrame:
    """Return a row for each finding, in the paper's order, with its verdict.

    A claim holds if the interval lies inside the predicted range, and fails if the two do not meet.
    """
    rows = []
    for claim, quantity, (least, most), (measured, low, high, *_) in findings:
        verdict = "unclear"
        if least <= low and high <= most:
            verdict = "holds"
        elif high < least or low > most:
            verdict = "fails"
        rows.append((claim, quantity, least, most, measured, low, high, verdict))
    rows.sort(key=lambda row: float(re.sub(r"[^\d.]", "", row[0])))
    columns = ["claim", "quantity", "predicted_low", "predicted_high", "measured", "low", "high", "verdict"]
    return pd.DataFrame(rows, columns=columns)


def check(sims: Simulations) -> pd.DataFrame:
    """Run every check, and return what `judge` makes of the findings."""
    return judge(finding for run in CHECKS for finding in run(sims))
