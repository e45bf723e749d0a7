"""What sharing and resuming rely on: a trajectory is a pure function of the spec."""

import sys
from dataclasses import replace

import numpy as np
import pytest
import torch

from cwcc import NoDecay, Window
from cwcc.engines.trainer import Trainer
from cwcc.spec import ENGINES, SGD, AdamW, ModelSpec, Muon, RunSpec
from cwcc.spec.decay import DecaySpec
from cwcc.tasks.scan import Scan

SMALL = RunSpec(model=ModelSpec(dim=16), batch_size=9)


def bits(trainer):
    return {name: value.tobytes() for name, value in trainer.state().items()}


@pytest.mark.parametrize(
    ("engine", "optimizer"),
    [
        ("native", AdamW(warmup=6)),
        ("native", SGD()),
        ("torch", AdamW()),
        ("torch", SGD(momentum=0)),
        ("hybrid", Muon()),
    ],
)
def test_a_fork_that_is_resumed_has_the_bits_of_a_run_alone(task, engine, optimizer):
    spec = replace(SMALL, engine=engine, task=task, optimizer=optimizer, schedule=Window(4, 5, 0.01))
    alone = Trainer(spec)
    alone.advance(11)

    trainer = Trainer(replace(spec, schedule=NoDecay(), decay=DecaySpec("shrink", "all")), alone.dataset)
    for step in (0, 4, 7):
        trainer.advance(step)
        state, trainer = trainer.state(), Trainer(spec if step else trainer.spec, alone.dataset)
        trainer.restore(state, step)
    trainer.engine.score(alone.dataset.test.take(np.arange(2)))
    trainer.advance(11)
    assert bits(trainer) == bits(alone)


@pytest.mark.parametrize("engine", ENGINES)
def test_divergence_shows_in_the_metrics(engine):
    trainer = Trainer(replace(SMALL, engine=engine, optimizer=SGD(lr=1e12)))
    trainer.advance(10)
    row = trainer.metrics()
    assert not np.isfinite(row["train_loss"]) and row["train_acc"] == 0 and np.isnan(row["condensation"])


@pytest.mark.parametrize("engine", ENGINES)
def test_denormals_are_flushed_and_the_callers_settings_come_back(engine):
    settings = {"optimizer": SGD(lr=1e-300), "decay": DecaySpec("shrink"), "schedule": Window(0, 13, 0.999)}
    trainer = Trainer(replace(SMALL, engine=engine, **settings))
    threads, random_state = torch.get_num_threads(), torch.get_rng_state()
    trainer.advance(13)  # leaves 1e-39 of each weight
    assert not trainer.engine.weights()["head.weight"].any()
    assert sys.float_info.min / 2 > 0
    assert torch.get_num_threads() == threads and torch.equal(torch.get_rng_state(), random_state)


@pytest.mark.extended
def test_final_scores_use_every_example():
    trainer = Trainer(replace(SMALL, task=Scan()))
    test = trainer.dataset.test
    whole = trainer.engine.score(test).correct.sum() / test.answer_lengths.sum()
    assert trainer.final_scores()["metrics"]["ood_token_acc"] == whole
    assert 0 < abs(trainer.metrics()["ood_token_acc"] - whole) < 0.02


def test_accuracy_by_pair_averages_to_the_whole():
    trainer = Trainer(SMALL)
    trainer.advance(50)
    final = trainer.final_scores()
    assert final["metrics"] == trainer.metrics()
    for part, pairs in (("train", 45), ("ood", 19)):
        by_pair = list(final["groups"][part].values())
        assert len(by_pair) == pairs and np.mean(by_pair) == pytest.approx(final["metrics"][f"{part}_acc"])
