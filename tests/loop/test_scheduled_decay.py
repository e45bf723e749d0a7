"""ScheduledDecay against torch.optim's own weight decay, which is set by hand before each step."""

import io
import runpy
import subprocess
import sys
from functools import partial
from pathlib import Path

import pytest
import torch
from torch import nn
from torch.optim import LBFGS, SGD, Adam, AdamW, RMSprop

from cwcc import Constant, Piecewise, ScheduledDecay, Window
from cwcc.errors import InputError

pytestmark = pytest.mark.filterwarnings("error")

WINDOW = Window(start=2, width=4, strength=0.25)
STEPS = 8


def network():
    torch.manual_seed(0)
    model = nn.Sequential(nn.Linear(4, 8), nn.LayerNorm(8), nn.Tanh(), nn.Linear(8, 1))
    model.register_parameter("unused", nn.Parameter(torch.ones(2, 2)))
    return model


def groups(model):
    """Two learning rates for the matrices, then everything else."""
    rest = [parameter for parameter in model.parameters() if parameter.ndim == 1]
    return [
        {"params": [model[0].weight, model.unused]},
        {"params": [model[3].weight], "lr": 0.003},
        {"params": rest},
    ]


def loss(model, step):
    inputs = torch.randn(6, 4, generator=torch.Generator().manual_seed(step))
    return (model(inputs) - inputs[:, :1]).square().mean()


def plain(model, optimizer, step):
    optimizer.zero_grad()
    loss(model, step).backward()
    optimizer.step()


def accumulating(model, optimizer, step):
    optimizer.zero_grad()
    for part in range(3):
        (loss(model, 3 * step + part) / 3).backward()
    nn.utils.clip_grad_norm_(model.parameters(), 0.5)
    optimizer.step()


def never_zeroing(model, optimizer, step):
    loss(model, step).backward()
    optimizer.step()


def with_closure(model, optimizer, step):
    def closure():
        optimizer.zero_grad()
        value = loss(model, step)
        value.backward()
        return value

    before = loss(model, step)
    assert (optimizer.step(closure) if step % 2 else optimizer.step(closure=closure)) == before


def twins(kind):
    """Return two equal models, each with its optimizer."""
    models = network(), network()
    return [(model, kind(groups(model), lr=0.01, weight_decay=0)) for model in models]


def by_hand(optimizer, strength, mode="coupled"):
    for group in optimizer.param_groups[:2]:
        group["weight_decay"] = strength / group["lr"] if mode == "shrink" else strength


def assert_same(model, reference, tolerance=0.0):
    torch.testing.assert_close(model.state_dict(), reference.state_dict(), rtol=tolerance, atol=tolerance)


@pytest.mark.parametrize(("mode", "kind"), [("coupled", Adam), ("decoupled", AdamW)])
def test_a_constant_schedule_is_adam_or_adamw_bit_for_bit(mode, kind):
    model, reference = network(), network()
    ours, theirs = Adam(model.parameters(), 0.01), kind(reference.parameters(), 0.01, weight_decay=0.1)
    ScheduledDecay(model, ours, Constant(0.1), mode, targets="all")
    for step in range(20):
        plain(model, ours, step)
        plain(reference, theirs, step)
    assert_same(model, reference)


class Subclass(Adam):
    def step(self, closure=None):
        return super().step(closure)


@pytest.mark.parametrize("loop", [plain, accumulating, never_zeroing, with_closure])
@pytest.mark.parametrize(
    ("mode", "kind"),
    [
        ("coupled", Adam),
        ("coupled", Subclass),
        ("coupled", partial(Adam, maximize=True)),
        ("coupled", partial(SGD, momentum=0.9, nesterov=True)),
        ("coupled", RMSprop),
        ("decoupled", AdamW),
        ("shrink", AdamW),
    ],
)
def test_a_window_in_any_loop(loop, mode, kind):
    (model, ours), (reference, theirs) = twins(kind)
    decay = ScheduledDecay(model, ours, WINDOW, mode)
    for step in range(STEPS):
        by_hand(theirs, 0.25 if 2 <= step < 6 else 0, mode)
        loop(model, ours, step)
        loop(reference, theirs, step)
        assert_same(model, reference, 1e-6 if mode == "shrink" else 0)
    assert decay.step == STEPS and model.unused.eq(1).all()


@pytest.mark.parametrize("scheduler_first", [True, False])
def test_decoupled_decay_follows_a_learning_rate_scheduler(scheduler_first):
    (model, ours), (reference, theirs) = twins(AdamW)
    cosine = partial(torch.optim.lr_scheduler.CosineAnnealingLR, T_max=STEPS)
    schedulers = [cosine(theirs), *([cosine(ours)] if scheduler_first else [])]
    ScheduledDecay(model, ours, WINDOW, "decoupled")
    schedulers += [] if scheduler_first else [cosine(ours)]
    for step in range(STEPS):
        by_hand(theirs, WINDOW(step))
        plain(model, ours, step)
        plain(reference, theirs, step)
        for scheduler in schedulers:
            scheduler.step()
    assert_same(model, reference)


@pytest.mark.parametrize("unscale", [False, True])
@pytest.mark.parametrize("fused", [False, True])
@pytest.mark.parametrize(("mode", "kind"), [("coupled", Adam), ("coupled", SGD), ("decoupled", AdamW)])
def test_gradient_scaling_changes_nothing_and_skipped_steps_do_not_count(mode, kind, fused, unscale):
    model, reference = network(), network()
    ours = kind(groups(model), lr=0.01, weight_decay=0, fused=fused)
    theirs = kind(groups(reference), lr=0.01, weight_decay=0)
    decay = ScheduledDecay(model, ours, WINDOW, mode)
    scaler = torch.amp.GradScaler("cpu", growth_interval=3)
    for step in range(STEPS):
        for factor in (float("inf"), 1.0) if step in (1, 3) else (1.0,):
            ours.zero_grad()
            scaler.scale(loss(model, step) * factor).backward()
            if unscale:
                scaler.unscale_(ours)
            scaler.step(ours)
            scaler.update()
        by_hand(theirs, WINDOW(step))
        plain(reference, theirs, step)
        torch.testing.assert_close(model[0].weight.grad, reference[0].weight.grad)
    assert_same(model, reference, 1e-6)
    assert decay.step == STEPS


def test_lbfgs_finds_the_ridge_solution():
    torch.manual_seed(0)
    inputs, outputs = torch.randn(20, 3).double(), torch.randn(20, 1).double()
    model = nn.Linear(3, 1, bias=False).double()
    optimizer = LBFGS(model.parameters(), line_search_fn="strong_wolfe", tolerance_change=1e-14)
    decay = ScheduledDecay(model, optimizer, Constant(5.0))

    def closure():
        optimizer.zero_grad()
        value = (model(inputs) - outputs).square().sum() / 2
        value.backward()
        return value

    optimizer.step(closure)
    ridge = torch.linalg.solve(inputs.T @ inputs + 5 * torch.eye(3), inputs.T @ outputs)
    torch.testing.assert_close(model.weight.T, ridge, rtol=0, atol=1e-6)
    assert decay.step == 1


@pytest.mark.parametrize("way", ["optimizer alone", "attached after loading", "own state alone"])
def test_a_resumed_loop_continues_exactly(way):
    ramp = Piecewise(((1, 0.5), (7, 0.0)), "linear")
    kind = SGD if way == "own state alone" else Adam  # plain SGD has no state to load
    (model, resumed), (reference, optimizer) = twins(kind)
    decay = ScheduledDecay(reference, optimizer, ramp)
    file = io.BytesIO()
    for step in range(STEPS):
        if step == 4:
            torch.save([reference.state_dict(), optimizer.state_dict(), decay.state_dict()], file)
        plain(reference, optimizer, step)

    weights, moments, own = torch.load(io.BytesIO(file.getvalue()), weights_only=True)
    model.load_state_dict(weights)
    if way == "attached after loading":
        resumed.load_state_dict(moments)
    decay = ScheduledDecay(model, resumed, ramp)
    if way == "optimizer alone":
        resumed.load_state_dict(moments)
    if way == "own state alone":
        decay.load_state_dict(own)
    for step in range(4, STEPS):
        plain(model, resumed, step)
    assert_same(model, reference)


@pytest.mark.parametrize("loop", [plain, accumulating, with_closure])
@pytest.mark.parametrize("kind", [Adam, Subclass, partial(SGD, momentum=0.9), partial(Adam, maximize=True)])
def test_cautious_decay_matches_a_plain_loop(kind, loop):
    (model, ours), (reference, theirs) = twins(kind)
    undecayed = network()
    ScheduledDecay(model, ours, WINDOW, "cautious")
    decayed = []
    for step in range(STEPS):
        loop(model, ours, step)
        undecayed.load_state_dict(reference.state_dict())
        loop(reference, theirs, step)
        for layer, rate in ((0, 0.01), (3, 0.003)):
            weights = reference[layer].weight.data.view(-1)
            for index, before in enumerate(undecayed[layer].weight.flatten().tolist()):
                decayed.append((before - weights[index].item()) * before >= 0)
                weights[index] -= rate * WINDOW(step) * before * decayed[-1]
        assert_same(model, reference, 1e-6)
    assert 0.2 < sum(decayed) / len(decayed) < 0.8 and model.unused.eq(1).all()


@pytest.mark.parametrize("momentum", [0, 0.9])
def test_cautious_decay_by_hand(momentum):
    model = nn.Linear(7, 1, bias=False)
    model.weight.data = torch.tensor([[2.0, 2.0, -2.0, -2.0, 2.0, 2.0, 2.0]])
    # The last two steps are too small to change a float32 weight, but they have a direction.
    model.weight.grad = torch.tensor([[1.0, -1.0, 1.0, -1.0, 0.0, 1e-9, -1e-9]])
    optimizer = SGD(model.parameters(), 0.5, momentum)
    ScheduledDecay(model, optimizer, Constant(0.25), "cautious")
    optimizer.step()
    assert model.weight.tolist() == [[1.25, 2.5, -2.5, -1.25, 1.75, 1.75, 2.0]]


@pytest.mark.parametrize("mode", ["coupled", "decoupled", "cautious", "shrink"])
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_weights_in_which_decay_rounds_away_are_refused(dtype, mode):
    model = network()
    optimizer = SGD(model.parameters())
    ScheduledDecay(model, optimizer, Constant(0.1), mode)
    model.to(dtype)
    with pytest.raises(InputError, match=str(dtype)):
        optimizer.step()
    with pytest.raises(InputError, match=str(dtype)):
        ScheduledDecay(model, SGD(model.parameters()), WINDOW, mode)


def test_a_group_added_later_is_decayed_until_removal():
    model = network()
    optimizer = SGD([model[0].weight], lr=0.0)
    decay = ScheduledDecay(model, optimizer, lambda step: 0.5, "shrink")
    optimizer.add_param_group({"params": [model[3].weight]})
    plain(model, optimizer, 0)
    decay.remove()
    plain(model, optimizer, 1)
    assert torch.equal(model[3].weight, network()[3].weight / 2)
    assert (decay.step, ScheduledDecay(model, optimizer, WINDOW).step) == (1, 0)


def test_decay_from_elsewhere_is_warned_of():
    model = network()
    with pytest.warns(UserWarning, match=r"AdamW has weight_decay=0\.01"):
        ScheduledDecay(model, AdamW(model.parameters()), WINDOW)
    optimizer = Adam(model.parameters())
    ScheduledDecay(model, optimizer, WINDOW)
    with pytest.warns(UserWarning, match="another ScheduledDecay"):
        decay = ScheduledDecay(model, optimizer, WINDOW)
    plain(model, optimizer, 0)
    assert decay.step == 1


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ([0.1], "schedule"),
        ([WINDOW, "l2"], "mode"),
        ([WINDOW, "coupled", "qk"], "targets"),
        ([lambda step: -1.0], "λ at step 0"),
        ([Constant(1.0), "shrink"], "all of a weight"),
    ],
)
def test_bad_settings_are_refused_before_any_weight_moves(settings, cause):
    model = network()
    optimizer = SGD(model.parameters())
    with pytest.raises(InputError, match=cause):
        ScheduledDecay(model, optimizer, *settings)
        plain(model, optimizer, 0)
    assert_same(model, network())


def test_the_optimizer_of_another_model_is_refused():
    with pytest.raises(InputError, match="nothing to decay"):
        ScheduledDecay(network(), SGD(network().parameters()), WINDOW)


@pytest.mark.extended
def test_it_imports_neither_hydra_nor_pandas():
    code = "from cwcc import ScheduledDecay; import sys; assert not {'hydra', 'pandas'} & sys.modules.keys()"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_the_example_runs(capsys):
    runpy.run_path(str(Path(__file__).parents[2] / "examples/own_loop.py"))["main"](steps=16)
    header, *rows = (line.split() for line in capsys.readouterr().out.splitlines())
    columns = dict(zip(header, zip(*rows, strict=True), strict=True))
    assert [float(value) for value in columns["next_lambda"]] == [0, 0.004, 0.004, 0, 0, 0, 0, 0]
    assert all(1 <= float(value) <= 64 for value in columns["condensation"])
    assert all(0 <= float(value) <= 1 for value in columns["bridge"])
