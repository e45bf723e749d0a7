"""The decay acts once for each real update, however the optimizer is wrapped, copied or called.

Weights start at 1 and gradients are 0, so under SGD at rate 1 each update multiplies them by 0.99.
"""

import copy
import pickle
import subprocess
import sys
from functools import partial

import pytest
import torch
from torch import nn
from torch.optim import SGD, Adam, Optimizer

from cwcc import Constant, ScheduledDecay, Window
from cwcc.errors import InputError

DECAY = Constant(0.01)
every_mode = pytest.mark.parametrize("mode", ["coupled", "decoupled", "shrink"])


def ones():
    model = nn.Linear(4, 4, bias=False)
    nn.init.ones_(model.weight)
    return model


def loss(model, factor=0.0):
    return model(torch.ones(1, 4)).float().sum() * factor


def train(model, optimizer, steps, step=None):
    for _ in range(steps):
        optimizer.zero_grad()
        loss(model).backward()
        (step or optimizer.step)()


def attached(*settings, kind=SGD, lr=1.0, model=None):
    """Return a model, its optimizer, and their decay with these `settings`."""
    model = ones() if model is None else model
    optimizer = kind(model.parameters(), lr=lr)
    return model, optimizer, ScheduledDecay(model, optimizer, *settings)


def assert_decayed(model, times):
    weight = next(model.parameters()).detach()
    weight = weight.full_tensor() if hasattr(weight, "full_tensor") else weight
    torch.testing.assert_close(weight, torch.full((4, 4), 0.99**times))


@torch.no_grad()
def project(optimizer):
    for weight in optimizer.param_groups[0]["params"]:
        weight.grad -= weight * (weight * weight.grad).sum() / weight.square().sum()


class Projecting(Optimizer):
    """Removes the part of each gradient that lies along its weight, then steps another optimizer."""

    def __init__(self, parameters, lr):
        super().__init__(parameters, {})
        self.base = SGD(self.param_groups, lr)
        self.param_groups = self.base.param_groups

    def step(self, closure=None):
        project(self)
        self.base.step()


class ProjectingSubclass(SGD):
    def step(self, closure=None):
        project(self)
        super().step()


class IndirectSubclass(SGD):
    def step(self, closure=None):
        self.update()

    def update(self):
        super().step()


class Combined:
    """Clips the gradients, then steps one optimizer for each parameter. It is no `Optimizer` itself."""

    def __init__(self, parameters, lr):
        self.parts = [SGD([parameter], lr) for parameter in parameters]
        self.param_groups = [part.param_groups[0] for part in reversed(self.parts)]

    def zero_grad(self):
        for part in self.parts:
            part.zero_grad()

    def step(self):
        nn.utils.clip_grad_norm_([group["params"][0] for group in self.param_groups], 1e-4)
        for part in self.parts:
            part.step()


class HandWritten:
    """SGD with none of torch's machinery, and so no step hooks."""

    def __init__(self, parameters, lr):
        (self.weight,) = parameters
        self.param_groups = [{"params": [self.weight], "lr": lr}]

    def zero_grad(self):
        self.weight.grad = None

    def step(self):
        self.weight.data -= self.param_groups[0]["lr"] * self.weight.grad


@every_mode
@pytest.mark.parametrize("kind", [Projecting, ProjectingSubclass, IndirectSubclass, Combined, HandWritten])
def test_wrappers_and_subclasses(kind, mode):
    model, optimizer, decay = attached(DECAY, mode, kind=kind)
    bystander = ones()
    train(model, optimizer, 3)
    train(bystander, kind(bystander.parameters(), 1.0), 3)
    assert_decayed(model, 3)
    assert_decayed(bystander, 0)
    assert decay.step == 3


@every_mode
def test_a_wrapper_of_several_optimizers(mode):
    model, optimizer, decay = attached(
        Window(11, 20, 0.01), mode, kind=Combined, model=nn.Sequential(ones(), ones())
    )
    decay.load_state_dict({"step": 10})
    train(model, optimizer, 4)
    decay.remove()
    train(model, optimizer, 1)
    for layer in model:
        assert_decayed(layer, 3)
    assert (decay.step, decay.names) == (14, ["0.weight", "1.weight"])


class Lookahead(SGD):
    """Every fifth step, pulls the weights half-way back to a slow copy of them."""

    calls = 0

    def step(self):
        super().step()
        self.calls += 1
        if self.calls % 5 == 0:
            (weight,) = self.param_groups[0]["params"]
            slow = self.state[weight].setdefault("slow", weight.detach().clone())
            weight.data.copy_(slow.lerp_(weight.data, 0.5))


def test_a_wrapper_of_several_optimizers_for_one_weight_is_refused():
    model = ones()
    wrapper = SGD(model.parameters(), 1)
    wrapper.phases = [{"optimizer": kind(model.parameters(), 1)} for kind in (Adam, SGD)]
    with pytest.raises(InputError, match="several optimizers"):
        ScheduledDecay(model, wrapper, DECAY)


def schedule_free(parameters, lr):
    optimizer = pytest.importorskip("schedulefree").AdamWScheduleFree(parameters, lr)
    optimizer.train()
    return optimizer


@pytest.mark.parametrize("mode", ["decoupled", "cautious", "shrink"])
@pytest.mark.parametrize("kind", [Lookahead, pytest.param(schedule_free, marks=pytest.mark.extended)])
def test_an_optimizer_with_a_second_copy_of_the_weights_is_refused_before_the_window(kind, mode):
    model, optimizer, _ = attached(Window(100, 100, 0.1), mode, kind=kind, lr=0.01)
    with pytest.raises(InputError, match=f"{type(optimizer).__name__} keeps a second copy"):
        train(model, optimizer, 8)


def save(model, optimizer, folder):
    from torch.distributed.checkpoint import save, state_dict

    save(state_dict.get_optimizer_state_dict(model, optimizer), checkpoint_id=folder)


def load(model, optimizer, folder):
    from torch.distributed.checkpoint import load, state_dict

    state = state_dict.get_optimizer_state_dict(model, optimizer)
    load(state, checkpoint_id=folder)
    state_dict.set_optimizer_state_dict(model, optimizer, state)


@pytest.mark.extended
@pytest.mark.filterwarnings("ignore:torch.distributed is disabled")
@pytest.mark.parametrize("kind", [Adam, SGD, partial(SGD, momentum=0.9)])
def test_a_count_that_a_distributed_checkpoint_dropped_is_not_taken_for_zero(kind, tmp_path):
    model, optimizer, _ = attached(DECAY, kind=kind, lr=1e-3)
    train(model, optimizer, 7)
    save(model, optimizer, tmp_path)
    model = ones()
    optimizer = kind(model.parameters())
    load(model, optimizer, tmp_path)
    decay = ScheduledDecay(model, optimizer, DECAY)
    with pytest.raises(InputError, match="before loading"):
        train(model, optimizer, 1)
    decay.load_state_dict({"step": 7})
    train(model, optimizer, 1)
    assert decay.step == 8


@pytest.mark.parametrize("reloaded", [False, True])
@pytest.mark.parametrize("kind", [Adam, partial(SGD, momentum=0.9)])
def test_a_decay_that_is_first_attached_in_mid_training_counts_from_zero(kind, reloaded):
    model = ones()
    optimizer = kind(model.parameters())
    train(model, optimizer, 7)
    if reloaded:
        optimizer.load_state_dict(pickle.loads(pickle.dumps(optimizer.state_dict())))
    decay = ScheduledDecay(model, optimizer, DECAY)
    train(model, optimizer, 2)
    assert decay.step == 2


def test_a_checkpoint_loaded_into_a_wrapper_sets_the_count():
    model, first, _ = attached(Window(3, 2, 0.01), kind=Projecting)
    _, second, _ = attached(Window(3, 2, 0.01), kind=Projecting, model=model)
    train(model, first, 4)
    second.load_state_dict(first.state_dict())
    train(model, second, 3)
    assert_decayed(model, 2)


@every_mode
@pytest.mark.parametrize("attach_again", [False, True])
@pytest.mark.parametrize("kind", [SGD, ProjectingSubclass, Combined, HandWritten])
@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda value: pickle.loads(pickle.dumps(value))])
def test_a_copy_goes_on_by_itself(duplicate, kind, attach_again, mode):
    window = Window(1, 4, 0.01)
    model, optimizer, decay = attached(window, mode, kind=kind)
    train(model, optimizer, 2)
    twin, its_optimizer = duplicate(duplicate((model, optimizer)))
    if attach_again:
        ScheduledDecay(twin, its_optimizer, window, mode)
    train(twin, its_optimizer, 5)
    assert_decayed(twin, 4)
    assert_decayed(model, 1)
    assert decay.step == 2


@pytest.mark.extended
def test_a_pickle_goes_on_in_another_process(tmp_path):
    model, optimizer, _ = attached(DECAY, "shrink")
    torch.save((model, optimizer), tmp_path / "both.pt")
    code = (
        "import torch; model, optimizer = torch.load('both.pt', weights_only=False);"
        "model.weight.grad = torch.zeros(4, 4); optimizer.step(); torch.save(model.state_dict(), 'after.pt')"
    )
    subprocess.run([sys.executable, "-c", code], check=True, cwd=tmp_path)
    model.load_state_dict(torch.load(tmp_path / "after.pt"))
    assert_decayed(model, 1)


def test_a_lambda_can_be_copied_but_not_pickled():
    model, optimizer, decay = attached(lambda step: 0.01)
    with pytest.raises(InputError, match=r"optimizer\.state_dict\(\)"):
        pickle.dumps(optimizer)
    its_decay, twin, its_optimizer = copy.deepcopy((decay, model, optimizer))
    train(twin, its_optimizer, 2)
    assert_decayed(twin, 2)
    assert (decay.step, its_decay.step) == (0, 2)


@every_mode
@pytest.mark.parametrize("new_gradients", [False, True])
def test_a_step_that_fails_and_is_retried_decays_once(mode, new_gradients):
    def fail(*_):
        raise MemoryError

    model, optimizer, decay = attached(DECAY, mode)
    with optimizer.register_step_pre_hook(fail), pytest.raises(MemoryError):
        train(model, optimizer, 1)
    train(model, optimizer, 1) if new_gradients else optimizer.step()
    assert_decayed(model, 1)
    assert decay.step == 1 and not model.weight.grad.any()


def test_a_reference_to_step_taken_earlier_decays_too():
    model = ones()
    optimizer = SGD(model.parameters(), 1.0)
    step = optimizer.step
    ScheduledDecay(model, optimizer, DECAY)
    train(model, optimizer, 1, step)
    assert_decayed(model, 1)


def test_a_step_at_rate_zero_is_an_update():
    model, optimizer, _ = attached(DECAY, "shrink", lr=0.0)
    train(model, optimizer, 2)
    assert_decayed(model, 2)


def test_parameters_that_cannot_be_followed_are_refused():
    model, optimizer, _ = attached(DECAY)
    optimizer.master = SGD(ones().parameters())
    with pytest.raises(InputError, match="updates copies"):
        ScheduledDecay(model, optimizer, DECAY)
    optimizer.param_groups[0]["params"] = list(ones().parameters())
    with pytest.raises(InputError, match="parameters were replaced"):
        optimizer.step()


@pytest.fixture
def accelerate():
    module = pytest.importorskip("accelerate")
    yield module
    module.state.AcceleratorState._reset_state(True)
    module.state.GradientState._reset_state()


@pytest.mark.extended
@every_mode
@pytest.mark.parametrize("scaled", [False, True])
@pytest.mark.parametrize("when", ["before", "to the wrapper", "to the original afterwards"])
def test_accelerate(accelerate, when, scaled, mode):
    accelerator = accelerate.Accelerator(cpu=True, gradient_accumulation_steps=4)
    if scaled:  # accelerate makes a scaler itself only on a GPU
        accelerator.scaler = torch.amp.GradScaler("cpu")
    model = ones()
    original = SGD(model.parameters(), 1.0)
    if when == "before":
        decay = ScheduledDecay(model, original, DECAY, mode)
    model, optimizer = accelerator.prepare(model, original)
    if when != "before":
        decay = ScheduledDecay(model, optimizer if when == "to the wrapper" else original, DECAY, mode)
    for batch in range(40):
        with accelerator.accumulate(model):
            accelerator.backward(loss(model, float("inf") if scaled and batch == 9 else 0.0))
            optimizer.step()
            optimizer.zero_grad()
    assert decay.step == (9 if scaled else 10)
    assert_decayed(model, decay.step)


@pytest.mark.extended
@every_mode
@pytest.mark.parametrize("fused", [False, True])
def test_fabric_with_a_gradient_scaler(fused, mode):
    fabric = pytest.importorskip("lightning.fabric")
    precision = fabric.plugins.MixedPrecision("16-mixed", "cpu", torch.amp.GradScaler("cpu"))
    launcher = fabric.Fabric(accelerator="cpu", devices=1, plugins=precision)
    model = ones()
    model, optimizer = launcher.setup(model, SGD(model.parameters(), 1.0, fused=fused))
    decay = ScheduledDecay(model, optimizer, DECAY, mode)
    for factor in (0.0, float("inf"), 0.0, 0.0):
        optimizer.zero_grad()
        launcher.backward(loss(model, factor))
        optimizer.step()
    assert_decayed(model, 3)
    assert decay.step == 3


@pytest.mark.extended
@every_mode
def test_a_compiled_model_and_step(mode):
    torch.compiler.reset()
    model, optimizer, decay = attached(Window(1, 2, 0.01), mode, model=torch.compile(ones(), backend="eager"))
    train(model, optimizer, 4, torch.compile(lambda: optimizer.step(), backend="eager"))
    assert_decayed(model, 2)
    assert decay.step == 4


@pytest.fixture
def process_group(tmp_path, monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo0" if sys.platform == "darwin" else "lo")
    torch.distributed.init_process_group("gloo", f"file://{tmp_path}/store", rank=0, world_size=1)
    yield
    torch.distributed.destroy_process_group()


@pytest.mark.extended
@every_mode
@pytest.mark.parametrize("way", ["DDP", "ZeRO", "fully_shard"])
def test_distributed_training(process_group, way, mode):
    from torch.distributed.device_mesh import init_device_mesh
    from torch.distributed.fsdp import fully_shard
    from torch.distributed.optim import ZeroRedundancyOptimizer

    if way == "fully_shard":
        model = fully_shard(ones(), mesh=init_device_mesh("cpu", (1,)))
    else:
        model = nn.parallel.DistributedDataParallel(ones(), gradient_as_bucket_view=True)
    kind = partial(ZeroRedundancyOptimizer, optimizer_class=SGD) if way == "ZeRO" else SGD
    _, optimizer, decay = attached(Window(11, 2, 0.01), mode, kind=kind, model=model)
    decay.load_state_dict({"step": 10})
    train(model, optimizer, 4)
    assert_decayed(model, 2)
    assert decay.step == 14


@pytest.mark.extended
def test_distributed_checkpoints_take_no_update_and_keep_the_count(process_group, tmp_path):
    model, optimizer, decay = attached(DECAY, "shrink", kind=Adam)
    save(model, optimizer, tmp_path / "first")
    assert decay.step == 0
    train(model, optimizer, 3)
    save(model, optimizer, tmp_path / "last")
    model, optimizer, decay = attached(DECAY, "shrink", kind=Adam, model=model)
    load(model, optimizer, tmp_path / "last")
    train(model, optimizer, 2)
    assert_decayed(model, 5)
    assert decay.step == 5


@pytest.mark.extended
@pytest.mark.parametrize("targets", ["matrices", "all", lambda name, _: "weight" in name])
def test_flat_parameters_are_refused(process_group, targets):
    from torch.distributed.fsdp import FullyShardedDataParallel

    model = FullyShardedDataParallel(ones(), device_id=torch.device("cpu"))
    with pytest.raises(InputError, match=r"flattened.*fully_shard"):
        attached(DECAY, "coupled", targets, model=model)
