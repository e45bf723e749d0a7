from itertools import pairwise

import numpy as np
import pytest
from scipy.integrate import quad
from scipy.linalg import expm

from cwcc.paper.theory import flow
from cwcc.paper.theory.flow import integrate, states
from cwcc.paper.theory.model import Stylized
from cwcc.spec.schedules import Constant, NoDecay, Piecewise, Window


@pytest.mark.parametrize(
    "schedule", [NoDecay(), Constant(0.02), Window(0, 7, 0.3), Piecewise(((5, 0.1), (20, 0), (31, 0.05)))]
)
def test_the_lookup_path_matches_its_closed_form(tiny, schedule):
    model, times = Stylized(tiny, 0.8, seeds=1), [0, 5, 7, 20, 31, 45.5, 60]
    for block in model.blocks(model.initial)[1:]:
        block[:] = 0  # a fixed point of the reasoning path
    # Ṁ = B − M·(H + λ), solved by a matrix exponential on each stretch of constant λ.
    keys, lookup = tiny.keys, model.full_weights()[0][0, : tiny.trained]
    hessian, drive = keys.T @ keys / tiny.examples, keys[tiny.answers[: tiny.trained]].swapaxes(1, 2) @ keys
    expected = [lookup]
    for start, stop in pairwise(times):
        shifted = hessian + schedule(start) * np.eye(5)
        rest = drive / tiny.examples @ np.linalg.pinv(shifted, rcond=1e-10)
        expected.append(rest + (expected[-1] - rest) @ expm(-shifted * (stop - start)))
    masses = np.linalg.norm(expected, axis=(2, 3)).mean(axis=1)
    np.testing.assert_allclose(
        integrate(model, schedule, times, step=0.02).metrics["m"][:, 0], masses, rtol=1e-5
    )


def test_untouched_weights_shrink_by_the_integral_of_the_schedule(tiny):
    schedule, times = Piecewise(((3, 0.2), (10, 0.0), (14, 0.1)), "linear"), [0, 3, 6.5, 14, 20]
    kept = [kept for _, kept in states(Stylized(tiny, 0.8, 1), schedule, times, lr=0.5)]
    areas = [quad(schedule, 0, time, points=[3, 10, 14])[0] for time in times]
    np.testing.assert_allclose(kept, np.exp(-0.5 * np.array(areas)))


def test_holding_a_settled_flow_changes_nothing_that_matters(small, monkeypatch):
    model = Stylized(small, 0.4, seeds=2)
    late = round(20 / model.slowest_rate)
    arguments = model, Window(late, 100, 0.01), [late / 2, late, late + 50, 2 * late]
    held = integrate(*arguments)
    monkeypatch.setattr(flow, "SETTLING", 1e9)
    integrated = integrate(*arguments)
    for mass in ("m", "r", "m_span", "r_span"):
        np.testing.assert_allclose(held.metrics[mass], integrated.metrics[mass], rtol=2e-3)
    assert held.metrics["m"][2, 0] < 0.9 * held.metrics["m"][1, 0]


def test_half_the_step_is_twice_the_work(small):
    class Counting(Stylized):
        calls = 0

        def gradient(self, state):
            self.calls += 1
            return super().gradient(state)

    whole, half = Counting(small, 0.8, 2), Counting(small, 0.8, 2)
    integrate(whole, Window(100, 200, 0.01), [800], step=flow.STEP)
    integrate(half, Window(100, 200, 0.01), [800], step=flow.STEP / 2)
    assert half.calls / whole.calls == pytest.approx(2, rel=0.1)
