"""Both models against autograd on their definitions, written out weight by weight."""

import numpy as np
import pytest
import torch
from scipy.integrate import solve_ivp

from cwcc.paper.theory.flow import integrate
from cwcc.paper.theory.model import Problem, Repaired, Stylized
from cwcc.spec.schedules import NoDecay, Piecewise, Window
from cwcc.tasks.anchor import Anchor


def outputs(problem, lookup, w1, w2):
    """Equation 3: [pair, key, d]."""
    keys, anchors = torch.tensor(problem.keys), torch.tensor(problem.anchors)
    first, second = problem.pairs.T
    coupling = torch.einsum("pa,ab,pb->p", anchors[second], w2, anchors[first])
    return keys @ (lookup + coupling[:, None, None] * w1).mT


def loss(problem, *weights):
    """Equation 12."""
    residual = outputs(problem, *weights) - torch.tensor(problem.keys[problem.answers])
    return residual[: problem.trained].square().sum(dim=-1).mean() / 2


def gradients(problem, weights):
    leaves = [torch.tensor(block, requires_grad=True) for block in weights]
    return [block.numpy() for block in torch.autograd.grad(loss(problem, *leaves), leaves)]


def test_the_problem_is_the_anchor_task(small):
    dataset = Anchor(keys=4, anchors=4).build()
    for examples, rows in ((dataset.train, range(11)), (dataset.test, range(11, 16))):
        ours = [([k, *(small.pairs[p] + 4)], [small.answers[p, k]]) for p in rows for k in range(4)]
        assert ours == [examples.pair(index) for index in range(len(examples))]
    assert small.trained == 11


def test_the_gradient_is_autograds_and_none_of_it_lies_off_the_spans(tiny):
    model = Stylized(tiny, 0.8, seeds=2)
    lookup, w1, w2 = model.blocks(model.gradient(model.initial))
    for seed in range(2):
        expected = gradients(tiny, [block[seed] for block in model.full_weights()])
        ours = (
            np.einsum("apd,ae->pde", lookup[seed], model.key_basis),
            w1[seed].T @ model.key_basis,
            model.anchor_basis.T @ w2[seed] @ model.anchor_basis,
        )
        for block, reference in zip(ours, (expected[0][: tiny.trained], *expected[1:]), strict=True):
            np.testing.assert_allclose(block, reference, atol=1e-14)


def test_the_reduced_flow_is_the_flow_of_every_weight(tiny):
    model, lr = Stylized(tiny, 0.8, seeds=2), 0.5
    schedule = Piecewise(((10, 0.0), (30, 0.05), (50, 0.01)), "linear")
    start = np.concatenate([block[1].reshape(-1, 5, 5) for block in model.full_weights()])

    def velocity(step, flat):
        weights = flat.reshape(start.shape)
        pull = gradients(tiny, (weights[:-2], weights[-2], weights[-1]))
        return -lr * (np.concatenate([block.ravel() for block in pull]) + schedule(step) * flat)

    end = solve_ivp(velocity, (0, 80), start.ravel(), rtol=1e-8, atol=1e-10).y[:, -1].reshape(start.shape)
    weights = [torch.tensor(block) for block in (end[:-2], end[-2], end[-1])]
    norms = np.linalg.norm(end, axis=(1, 2))
    right = (outputs(tiny, *weights).numpy() @ tiny.keys.T).argmax(axis=-1) == tiny.answers
    expected = {
        "m": norms[: tiny.trained].mean(),
        "r": norms[-2] * norms[-1],
        "train_loss": loss(tiny, *weights).item(),
        "train_acc": right[: tiny.trained].mean(),
        "ood_acc": right[tiny.trained :].mean(),
    }
    run = integrate(model, schedule, [80], lr=lr, step=0.01)
    assert {name: run.final(name)[1] for name in expected} == pytest.approx(expected, rel=1e-5)


def test_no_reasoning_path_beats_the_best_fit(tiny):
    model = Stylized(tiny, 0.3, seeds=3)
    state = model.initial.copy()
    model.blocks(state)[0][:] = 0
    for _ in range(3000):
        pull = model.gradient(state)
        model.blocks(pull)[0][:] = 0
        state -= 0.3 * pull
    (mass, share), metrics = model.best_reasoning_fit(), model.metrics(state, 1.0)
    np.testing.assert_allclose(1 - 2 * metrics["train_loss"], share, rtol=1e-4)
    assert (metrics["r_span"] >= mass * 0.999).all()
    assert metrics["r_span"].min() < mass * 1.1


def test_the_repairs_gradient_is_autograds(tiny):
    model = Repaired(tiny, 0.8, seeds=2)
    state = torch.tensor(model.initial, requires_grad=True)
    lookup, a, w, b = model.blocks(state)
    total = 0
    for p, (i, j) in enumerate(tiny.pairs[: tiny.trained]):
        for k in range(3):
            output = lookup[:, p, :, k] + (b[:, 3 * j : 3 * j + 3] @ w @ a[:, :, 3 * i + k, None])[..., 0]
            total = total + (output - torch.eye(3)[tiny.answers[p, k]]).square().sum() / (2 * tiny.examples)
    total.backward()
    np.testing.assert_allclose(model.gradient(model.initial), state.grad, atol=1e-14)
    assert model.metrics(model.initial, 1.0)["train_loss"].sum() == pytest.approx(total.item())


@pytest.mark.parametrize("kind", [Stylized, Repaired])
def test_a_seed_does_not_depend_on_how_many_there_are(kind, tiny):
    few, many = kind(tiny, 0.5, seeds=1), kind(tiny, 0.5, seeds=3)
    np.testing.assert_allclose(few.initial[0], many.initial[0], atol=1e-15)
    assert not np.allclose(many.initial[0], many.initial[1])


@pytest.mark.extended
def test_the_repair_has_a_cliff_and_a_shrinking_basin_on_another_task():
    problem = Problem.draw(Anchor(seed=77), 64, 77)

    def held_out(gamma, schedule):
        return integrate(Repaired(problem, gamma, seeds=3), schedule, [20_000]).final("ood_acc")

    assert held_out(0.15, Window(5000, 5000, 8e-4)).min() > 0.5
    assert held_out(0.15, Window(0, 5000, 8e-4)).max() < 0.5
    assert held_out(0.15, NoDecay()).max() < 0.5
    assert held_out(0.075, Window(5000, 5000, 8e-4)).max() < 0.5
