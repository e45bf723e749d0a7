"""The native engine against autograd, and both engines against `torch.optim`."""

from dataclasses import replace

import numpy as np
import pytest
import torch
import torch.nn.functional as F

from cwcc import Constant, NoDecay, Window
from cwcc.engines.torch.model import Transformer
from cwcc.engines.trainer import Trainer
from cwcc.spec import ENGINES, SGD, AdamW, ModelSpec, RunSpec
from cwcc.spec.decay import MODES, DecaySpec
from cwcc.streams import batches

SMALL = ModelSpec(dim=16)
AWKWARD = ModelSpec(dim=48, heads=3)
PADDED = ModelSpec(dim=21, heads=3)  # no width is a whole number of vectors


def batches_of(trainer, steps):
    return batches(trainer.spec.seed, 0, steps, trainer.spec.batch_size, len(trainer.dataset.train))


def reference_loss(model, examples, batch):
    """An example at a time: no padding, no sharing and no skipped positions."""
    terms = []
    for prompt, answer in map(examples.pair, batch):
        logits = model(torch.tensor([prompt + answer[:-1]]), prompts=torch.tensor([len(prompt)]))
        logits = logits[0, len(prompt) - 1 :]
        terms.append(F.cross_entropy(logits, torch.tensor(answer), reduction="none"))
    return torch.cat(terms).mean()


def assert_gradients_match(spec):
    trainer = Trainer(spec)
    trainer.advance(3)  # moves norms and biases off their initial values
    (batch,) = batches_of(trainer, 1)
    model = Transformer(spec.model, trainer.engine.weights()).double()
    reference_loss(model, trainer.dataset.train, batch).backward()
    gradients = trainer.engine.gradients(batch)
    assert gradients.keys() == dict(model.named_parameters()).keys()
    for name, parameter in model.named_parameters():
        expected = parameter.grad.numpy()
        if name.endswith("k.bias"):  # softmax ignores a common shift, so this gradient is zero
            assert np.abs(gradients[name]).max() < 1e-7
        else:
            assert np.linalg.norm(gradients[name] - expected) < 1e-5 * np.linalg.norm(expected), name


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("causal", [True, False])
def test_gradients_match_autograd_on_every_task(task, engine, causal):
    model = replace(SMALL, causal=causal)
    assert_gradients_match(RunSpec(engine=engine, task=task, model=model, batch_size=48))


@pytest.mark.parametrize("depth", [1, 4])
def test_gradients_match_autograd_without_the_mask_at_other_depths(task, depth):
    model = replace(SMALL, causal=False, depth=depth)
    assert_gradients_match(RunSpec(task=task, model=model, batch_size=24))


@pytest.mark.parametrize(
    ("model", "batch_size"),
    [
        (ModelSpec(), 128),
        (AWKWARD, 7),
        (replace(SMALL, depth=1), 1),
        (replace(SMALL, depth=4), 16),
        (replace(PADDED, depth=3, attention_bias=True, tied_head=True, output_scale=0.5), 7),
    ],
)
@pytest.mark.parametrize("causal", [True, False])
def test_gradients_match_autograd_at_every_shape(model, batch_size, causal):
    assert_gradients_match(RunSpec(model=replace(model, causal=causal), batch_size=batch_size))


@pytest.mark.parametrize("causal", [True, False])
def test_gradients_match_autograd_on_long_examples(long_task, causal):
    assert_gradients_match(RunSpec(task=long_task, model=replace(PADDED, causal=causal), batch_size=20))


def assert_engines_agree(spec):
    losses, rows = [], []
    for engine in ENGINES:
        trainer = Trainer(replace(spec, engine=engine))
        rates, strengths = spec.optimizer.rates(0, 50), spec.schedule.values(0, 50)
        losses.append(trainer.engine.train(0, batches_of(trainer, 50), rates, strengths))
        rows.append(trainer.metrics())
    np.testing.assert_allclose(*losses, rtol=2e-4)
    assert rows[0] == pytest.approx(rows[1], rel=1e-3, abs=2e-3, nan_ok=True)


@pytest.mark.parametrize("optimizer", [AdamW(warmup=5), SGD(lr=0.03)], ids=["adamw", "sgd"])
@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(("depth", "targets"), [(1, "all"), (2, "matrices"), (4, "ov+mlp_3")])
def test_losses_agree_for_every_optimizer_mode_and_depth(optimizer, mode, depth, targets):
    schedule = Window(10, 25, 3.0 if mode == "decoupled" else 0.02)
    model, decay = replace(SMALL, depth=depth), DecaySpec(mode, targets)
    assert_engines_agree(
        RunSpec(model=model, batch_size=16, optimizer=optimizer, schedule=schedule, decay=decay)
    )


@pytest.mark.parametrize("model", [AWKWARD, replace(PADDED, tied_head=True)])
def test_losses_agree_at_awkward_sizes(model):
    assert_engines_agree(
        RunSpec(model=model, batch_size=7, schedule=Constant(), decay=DecaySpec(targets="all"))
    )


def test_losses_and_scores_agree_on_every_task(task):
    assert_engines_agree(RunSpec(task=task, model=SMALL, batch_size=7, schedule=Constant()))


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize(
    ("mode", "strength", "optimizer", "reference"),
    [
        (
            "coupled",
            0.05,
            AdamW(),
            lambda groups: torch.optim.Adam(groups, 3e-3, (0.9, 0.98), weight_decay=0.05),
        ),
        (
            "decoupled",
            2,
            AdamW(),
            lambda groups: torch.optim.AdamW(groups, 3e-3, (0.9, 0.98), weight_decay=2),
        ),
        (
            "shrink",
            6e-3,
            AdamW(),
            lambda groups: torch.optim.AdamW(groups, 3e-3, (0.9, 0.98), weight_decay=2),
        ),
        ("coupled", 0.05, SGD(lr=0.03), lambda groups: torch.optim.SGD(groups, 0.03, 0.9, weight_decay=0.05)),
    ],
)
def test_decay_equals_torch_optim(engine, mode, strength, optimizer, reference):
    settings = {"optimizer": optimizer, "schedule": Constant(strength), "decay": DecaySpec(mode)}
    trainer = Trainer(RunSpec(engine=engine, model=SMALL, batch_size=4, **settings))
    model = Transformer(SMALL, trainer.engine.weights())
    matrices = [module.weight for module in model.modules() if isinstance(module, torch.nn.Linear)]
    rest = [parameter for parameter in model.parameters() if all(parameter is not m for m in matrices)]
    expected = reference([{"params": matrices}, {"params": rest, "weight_decay": 0}])
    for batch in batches_of(trainer, 12):
        expected.zero_grad()
        reference_loss(model, trainer.dataset.train, batch).backward()
        expected.step()
    trainer.advance(12)
    for name, value in trainer.engine.weights().items():
        np.testing.assert_allclose(value, model.get_parameter(name).detach(), atol=3e-5, err_msg=name)


@pytest.mark.parametrize("engine", ENGINES)
def test_a_windows_first_and_last_steps_are_exact(engine):
    # At this rate the gradient moves nothing, so each step in the window halves a matrix exactly.
    spec = RunSpec(
        engine=engine, model=SMALL, batch_size=1, optimizer=SGD(lr=1e-30), decay=DecaySpec("shrink")
    )
    trainer = Trainer(replace(spec, schedule=Window(99, 3, 0.5)))
    initial = Trainer(replace(spec, schedule=NoDecay())).engine.weights()["head.weight"]
    for step, halvings in [(99, 0), (100, 1), (102, 3), (104, 3)]:
        trainer.advance(step)
        assert np.array_equal(trainer.engine.weights()["head.weight"], initial / 2**halvings)
