"""The native engine against autograd and against the torch engine."""

from dataclasses import replace

import numpy as np
import pytest
import torch
import torch.nn.functional as F

from cwcc import Constant, Window
from cwcc.engines.torch.model import Transformer
from cwcc.engines.trainer import Trainer
from cwcc.spec import ENGINES, HYBRID, SGD, AdamW, ModelSpec, RunSpec
from cwcc.spec.decay import MODES, DecaySpec

SMALL = ModelSpec(dim=16)
PADDED = ModelSpec(dim=21, heads=3)  # no width is a whole number of vectors


def slow(*values):
    return pytest.param(*values, marks=pytest.mark.extended)  # each further width is compiled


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
    batch = trainer.batches(4)
    model = Transformer(spec.model, trainer.engine.weights()).double()
    reference_loss(model, trainer.dataset.train, batch.indices[0]).backward()
    gradients = trainer.engine.gradients(3, batch)
    assert gradients.keys() == dict(model.named_parameters()).keys()
    for name, parameter in model.named_parameters():
        expected = parameter.grad.numpy()
        if name.endswith("k.bias"):  # softmax ignores a common shift, so this gradient is zero
            assert np.abs(gradients[name]).max() < 1e-7
        else:
            assert np.linalg.norm(gradients[name] - expected) < 1e-5 * np.linalg.norm(expected), name


@pytest.mark.parametrize(
    ("engine", "causal", "depth"),
    [
        ("native", True, 2),
        ("native", False, 1),
        ("native", False, 4),
        ("torch", True, 1),
        ("torch", False, 2),
    ],
)
def test_gradients_match_autograd_on_every_task(task, engine, causal, depth):
    model = replace(SMALL, causal=causal, depth=depth)
    assert_gradients_match(RunSpec(engine=engine, task=task, model=model, batch_size=24))


@pytest.mark.parametrize(
    ("model", "batch_size", "engine"),
    [
        (ModelSpec(), 128, "native"),
        (replace(SMALL, depth=1), 1, "native"),
        (replace(SMALL, depth=4, attention_bias=True, tied_head=True), 16, HYBRID),
        slow(ModelSpec(dim=48, heads=3), 7, "native"),
        slow(replace(PADDED, depth=3, attention_bias=True, tied_head=True, output_scale=0.5), 7, HYBRID),
    ],
)
@pytest.mark.parametrize("causal", [True, False])
def test_gradients_match_autograd_at_every_shape(model, batch_size, engine, causal):
    assert_gradients_match(RunSpec(model=replace(model, causal=causal), batch_size=batch_size, engine=engine))


@pytest.mark.extended
@pytest.mark.parametrize("causal", [True, False])
def test_gradients_match_autograd_on_long_examples(long_task, causal):
    assert_gradients_match(RunSpec(task=long_task, model=replace(PADDED, causal=causal), batch_size=20))


def assert_engines_agree(**settings):
    rows = []
    for engine in ENGINES:
        trainer = Trainer(RunSpec(**{"model": SMALL, "batch_size": 7, **settings}, engine=engine))
        trainer.advance(20)
        rows.append(trainer.metrics())
    assert rows[0]["train_loss"] == pytest.approx(rows[1]["train_loss"], rel=2e-4)
    assert rows[0] == pytest.approx(rows[1], rel=1e-3, abs=2e-3, nan_ok=True)


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(
    ("optimizer", "depth", "targets"),
    [(AdamW(warmup=5), 1, "all"), (SGD(lr=0.03), 2, "matrices"), (AdamW(), 4, "ov+mlp_3")],
)
def test_the_engines_agree_for_every_optimizer_mode_and_depth(optimizer, mode, depth, targets):
    schedule = Window(4, 10, 0.02 if mode in ("coupled", "shrink") else 3.0)
    model, decay = replace(SMALL, depth=depth), DecaySpec(mode, targets)
    assert_engines_agree(model=model, optimizer=optimizer, schedule=schedule, decay=decay)


def test_cautious_decay_agrees_where_the_step_rounds_away():
    assert_engines_agree(optimizer=SGD(lr=1e-8), schedule=Constant(1e6), decay=DecaySpec("cautious"))


@pytest.mark.extended
@pytest.mark.parametrize("model", [ModelSpec(dim=48, heads=3), replace(PADDED, tied_head=True)])
def test_the_engines_agree_at_awkward_sizes(model):
    assert_engines_agree(model=model, schedule=Constant(), decay=DecaySpec(targets="all"))


def test_the_engines_agree_on_every_task(task):
    assert_engines_agree(task=task, schedule=Constant())


@pytest.mark.parametrize("engine", ENGINES)
def test_a_windows_first_and_last_steps_are_exact(engine):
    # At this rate the gradient moves nothing, so each step in the window halves a matrix exactly.
    settings = {"optimizer": SGD(lr=1e-30), "decay": DecaySpec("shrink"), "schedule": Window(99, 3, 0.5)}
    trainer = Trainer(RunSpec(engine=engine, model=replace(SMALL, depth=1), batch_size=1, **settings))
    initial = trainer.engine.weights()["head.weight"]
    for step, halvings in [(99, 0), (100, 1), (102, 3), (104, 3)]:
        trainer.advance(step)
        assert np.array_equal(trainer.engine.weights()["head.weight"], initial / 2**halvings)
