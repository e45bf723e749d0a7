"""Every row of `cwcc theory check` can hold and can fail."""

from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from cwcc.paper.theory import checks
from cwcc.paper.theory.checks import check, judge
from cwcc.paper.theory.flow import STEP, Trajectory
from cwcc.paper.theory.model import Problem, Stylized
from cwcc.paper.theory.predictions import Predictions
from cwcc.paper.theory.simulations import Simulations, fitted_rates
from cwcc.spec.schedules import Window
from cwcc.tasks.anchor import Anchor

RESULTS = Path(__file__).parents[3] / "experiments" / "results"


def simulations_of(problem, kind=Simulations, **settings):
    return kind(problem, Predictions.of(problem), **settings)


def verdicts(table):
    return {(row.claim, row.quantity): row.verdict for row in table.itertuples()}


def scripted(times, m, r, accuracy, state):
    metrics = {"m_span": m, "r_span": r, "ood_acc": np.full(len(times), accuracy)}
    columns = {name: np.tile(values[:, None], 6) for name, values in metrics.items()}
    return Trajectory(times, columns, np.full((6, 1), state))


class AsThePaperSays(Simulations):
    """Flows that obey equations 7 and 8, and are steered by a window that opens at the onset."""

    def flow(self, gamma, schedule, times):
        times, model = np.asarray(times, float), self.model(gamma)
        m, r = 1 - np.exp(-np.outer([self.paper.sigma_e, self.paper.reasoning_rate(gamma)], times))
        decays = isinstance(schedule, Window)
        if decays and abs(schedule.start - self.onset) <= 1:
            return scripted(times, 0 * m, model.best_reasoning_fit()[0] * r, 1.0, 1.0)
        return scripted(times, model.lookup_mass * m, 1e-3 * r, 0.0, 1 + gamma**2 if decays else 1)


class Contrary(Simulations):
    """Flows in which the lookup is the slow path that depends on γ, and any decay moves the weights far."""

    def flow(self, gamma, schedule, times):
        times, model = np.asarray(times, float), self.model(gamma)
        m, r = 1 - np.exp(-np.outer([10 * gamma * self.paper.sigma_e, 10 * self.paper.sigma_e], times))
        masses = 0.5 * model.lookup_mass * m, 0.6 * model.best_reasoning_fit()[0] * r
        return scripted(times, *masses, 0.0, 2 if isinstance(schedule, Window) else 1)


class TwiceTheGradient(Stylized):
    def gradient(self, state):
        return 2 * super().gradient(state)


@pytest.fixture(scope="module")
def real(small):
    return verdicts(check(simulations_of(small)))


@pytest.mark.extended
def test_every_row_holds_in_one_world_and_fails_in_another(small, real):
    paper = Predictions.of(small)
    wrong_rates = Simulations(small, replace(paper, sigma_e=paper.sigma_e / 2, c_r=2 * paper.c_r))
    one_map = replace(small, answers=np.tile(small.answers[0], (16, 1)))
    one_anchor = replace(small, anchors=np.tile(small.anchors[0], (4, 1)))
    orthonormal = simulations_of(replace(small, keys=np.eye(4, 16)))
    one_gamma, doubled = simulations_of(small), simulations_of(small)
    one_gamma.model = lambda gamma: Stylized(small, 0.1, 6)
    doubled.model = lambda gamma: TwiceTheGradient(small, gamma, 6)
    whole = [check(simulations_of(small, kind)) for kind in (AsThePaperSays, Contrary)]
    parts = [
        checks.lemma_7(wrong_rates),
        checks.equation_20(wrong_rates),
        checks.lemmas_9_and_16(wrong_rates),
        checks.definition_1(simulations_of(one_map)),
        checks.lemmas_9_and_16(simulations_of(one_anchor)),
        checks.equation_20(one_gamma),
        checks.lemma_11(one_gamma),
        checks.lemma_14_fixed_point(doubled),
        checks.lemma_14_fixed_point(orthonormal),
        checks.equation_20(orthonormal),
    ]
    seen = defaultdict(set)
    for world in [real, *map(verdicts, [*whole, *map(judge, parts)])]:
        for row, verdict in world.items():
            seen[row].add(verdict)
    assert {row: found for row, found in seen.items() if not found >= {"holds", "fails"}} == {}


@pytest.mark.extended
def test_every_statement_has_a_row(real):
    theorems = {f"Theorem {number}" for number in ("2", "4.1", "4.2", "4.3", "6")}
    lemmas = {f"Lemma {number}" for number in (7, 9, 11, 12, 13, 14, 15, 16, 17)}
    assert {claim for claim, _ in real} >= theorems | lemmas | {"Corollary 5"}


@pytest.mark.extended
def test_halving_the_step_changes_no_verdict(small, real):
    assert verdicts(check(simulations_of(small, step=STEP / 2))) == real


@pytest.mark.extended
def test_the_published_verdicts_come_back_at_half_the_step():
    published = verdicts(pd.read_csv(RESULTS / "theory_check.csv"))
    assert verdicts(check(simulations_of(Problem.draw(Anchor(), 64, 0), step=STEP / 2))) == published


def test_a_known_rate_is_recovered():
    times, rates = np.append(0, np.geomspace(0.01, 1e3, 80)), np.array([0.05, 2.0])
    run = Trajectory(times, {"x": 3 - 2 * np.exp(-np.outer(times, rates))}, np.zeros((2, 1)))
    np.testing.assert_allclose(fitted_rates(run, "x"), rates, rtol=0.02)


def test_the_cross_block_has_the_norm_of_the_explicit_jacobian(tiny):
    model = Stylized(tiny, 0.5, seeds=1)
    cut, identity = model.slices["lookup"].stop, np.eye(model.initial.shape[1])
    columns = [
        model.gradient(model.initial + 1e-6 * row) - model.gradient(model.initial) for row in identity[cut:]
    ]
    expected = np.linalg.norm(np.concatenate(columns)[:, :cut] / 1e-6, ord=2)
    assert checks.cross_norms(model, rounds=100)[0] == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize(
    ("low", "high", "verdict"),
    [
        (1, 2, "holds"),
        (0, 0.9, "fails"),
        (2.1, 3, "fails"),
        (1.5, 2.5, "unclear"),
        (np.nan, np.nan, "unclear"),
    ],
)
def test_a_verdict_compares_the_interval_with_the_range(low, high, verdict):
    assert judge([("Lemma 1", "", (1, 2), (low, low, high))])["verdict"][0] == verdict
