"""Every training setting and intervention, on every engine, against a loop written in plain PyTorch."""

from dataclasses import replace

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from scipy import stats
from torch.optim.lr_scheduler import CosineAnnealingLR, LinearLR, SequentialLR

from cwcc import Constant, NoDecay, Window
from cwcc.custom.parts import CustomModel
from cwcc.engines.selection import EngineChooser
from cwcc.engines.torch.model import Transformer
from cwcc.engines.trainer import Trainer
from cwcc.errors import InputError
from cwcc.spec import ENGINES, HYBRID, SGD, AdamW, ModelSpec, Muon, RunSpec
from cwcc.spec.decay import DecaySpec
from cwcc.spec.interventions import (
    CustomIntervention,
    Freeze,
    LabelNoise,
    NormCap,
    Reshuffle,
    ScaleRate,
    WeightNoise,
    Withhold,
)
from cwcc.spec.optimizers import CustomOptimizer
from cwcc.spec.weights import initial_weights
from cwcc.streams import Stream, batches, weight_noise
from cwcc.tasks.anchor import Anchor

STEPS, WINDOW = 10, range(3, 7)
BASE = RunSpec(
    steps=STEPS, batch_size=8, task=Anchor(4, 3), model=ModelSpec(dim=16, causal=False), schedule=NoDecay()
)
both = pytest.mark.parametrize("engine", ENGINES)
in_torch = pytest.mark.parametrize("engine", ["torch", HYBRID])


class Loop:
    """The reference's model and batches. Iterating yields each step once its gradients are in place."""

    def __init__(self, **settings):
        self.spec = replace(BASE, **settings)
        self.trainer = Trainer(self.spec)
        weights = initial_weights(self.spec.model, self.trainer.dataset, settings.get("init_seed", 0))
        self.model = Transformer(self.spec.model, weights)
        self.named = dict(self.model.named_parameters())
        self.matrices = [layer.weight for layer in self.model.modules() if isinstance(layer, torch.nn.Linear)]
        self.rows = torch.tensor(self.trainer.dataset.train.tokens).long().view(-1, 4)
        self.indices = batches(settings.get("batch_seed", 0), 0, STEPS, 8, len(self.rows))

    def groups(self, decayed, strength):
        rest = [each for each in self.model.parameters() if each not in set(decayed)]
        return [{"params": decayed, "weight_decay": strength}, {"params": rest, "weight_decay": 0}]

    def adam(self):
        return torch.optim.Adam(self.model.parameters(), 3e-3, (0.9, 0.98))

    def batch(self, step):
        return self.rows[self.indices[step]]

    def run(self, update=None):
        """`update(step)` uses the gradients, by default in Adam. The engine must agree after every step."""
        adam = self.adam()
        for step in range(STEPS):
            rows = self.batch(step)
            self.model.zero_grad()
            F.cross_entropy(self.model(rows[:, :-1])[:, -1], rows[:, -1]).backward()
            if step in (1, 4):
                norm = torch.cat([each.grad.flatten() for each in self.named.values()]).norm()
                assert self.trainer.metrics()["grad_norm"] == pytest.approx(float(norm), rel=1e-3)
            with torch.no_grad():
                update(step) if update else adam.step()
            self.trainer.advance(step + 1)
            for name, value in self.trainer.engine.weights().items():
                expected = self.named[name].detach()
                np.testing.assert_allclose(value, expected, atol=2e-5, err_msg=f"{name} at {step}")


@both
@pytest.mark.parametrize(("shape", "end"), [("cosine", 0), ("cosine", 1e-3), ("linear", 1e-3)])
def test_a_rate_that_rises_and_falls(engine, shape, end):
    loop = Loop(engine=engine, optimizer=AdamW(warmup=3, lr_schedule=shape, min_lr=end))
    optimizer = loop.adam()
    fall = (
        CosineAnnealingLR(optimizer, 7, end) if shape == "cosine" else LinearLR(optimizer, 1, end / 3e-3, 7)
    )
    scheduler = SequentialLR(optimizer, [LinearLR(optimizer, 1 / 3, 1, 2), fall], [3])
    loop.run(lambda _: (optimizer.step(), scheduler.step()))


def test_the_rate_stays_at_zero_and_a_shorter_run_keeps_the_same_rates():
    spec = replace(BASE, optimizer=SGD(lr=1, lr_schedule="linear", lr_steps=4))
    assert spec.optimizer.rates(0, 6).tolist() == [1, 0.75, 0.5, 0.25, 0, 0]
    assert replace(RunSpec(optimizer=SGD(lr_schedule="cosine")), steps=5).optimizer.lr_steps == 20_000


@both
def test_clipping_comes_before_a_coupled_penalty(engine):
    loop = Loop(engine=engine, optimizer=SGD(clip=3), schedule=Constant(0.05))
    optimizer, norms = torch.optim.SGD(loop.groups(loop.matrices, 0.05), 0.1, 0.9), []
    loop.run(
        lambda _: (norms.append(torch.nn.utils.clip_grad_norm_(loop.named.values(), 3)), optimizer.step())
    )
    assert min(norms) < 3 < max(norms)


@both
def test_a_full_batch(engine):
    loop = Loop(engine=engine, batch_size="full")
    loop.batch = lambda _: loop.rows
    loop.run()


@both
def test_seeds_apart_and_scaled_embeddings(engine):
    model = replace(BASE.model, token_scale=2, position_scale=0.5)
    Loop(engine=engine, seed=9, init_seed=1, batch_seed=2, model=model).run()


@both
@pytest.mark.parametrize(
    ("mode", "strength", "kind"),
    [
        ("coupled", 2, torch.optim.Adam),
        ("decoupled", 2, torch.optim.AdamW),
        ("shrink", 6e-3, torch.optim.AdamW),
    ],
)
def test_decay_is_that_of_torch_optim(engine, mode, strength, kind):
    loop = Loop(engine=engine, schedule=Constant(strength), decay=DecaySpec(mode))
    optimizer = kind(loop.groups(loop.matrices, 2), 3e-3, (0.9, 0.98))
    loop.run(lambda _: optimizer.step())


@both
@pytest.mark.parametrize("kind", [AdamW, SGD])
def test_background_decay_adds_to_a_window_and_reaches_embeddings(engine, kind):
    decay = DecaySpec("decoupled" if kind is AdamW else "coupled", "embeddings+head")
    loop = Loop(
        engine=engine, optimizer=kind(0.01, weight_decay=0.3), schedule=Window(3, 4, 0.5), decay=decay
    )
    groups = loop.groups([loop.named[f"{name}.weight"] for name in ("token", "position", "head")], 0)
    optimizer = (
        torch.optim.AdamW(groups, 0.01, (0.9, 0.98)) if kind is AdamW else torch.optim.SGD(groups, 0.01, 0.9)
    )

    def update(step):
        optimizer.param_groups[0]["weight_decay"] = 0.3 + 0.5 * (step in WINDOW)
        optimizer.step()

    loop.run(update)


@both
def test_cautious_decay(engine):
    loop = Loop(engine=engine, schedule=Constant(5), decay=DecaySpec("cautious", "matrices+embeddings"))
    optimizer = loop.adam()
    # The rows of absent tokens get no update, and are decayed.
    loop.matrices += [loop.model.token.weight, loop.model.position.weight]

    def update(_):
        before = [matrix.clone() for matrix in loop.matrices]
        optimizer.step()
        for matrix, old in zip(loop.matrices, before, strict=True):
            matrix -= 3e-3 * 5 * old * (optimizer.state[matrix]["exp_avg"] * old >= 0)

    loop.run(update)


@in_torch
@pytest.mark.skipif(not hasattr(torch.optim, "Muon"), reason="this torch has no Muon to compare with")
def test_muon_takes_the_hidden_matrices_and_adamw_the_rest(engine, monkeypatch):
    loop = Loop(engine=engine, optimizer=Muon(weight_decay=0.5))
    *hidden, head = loop.matrices
    rest = [each for each in loop.model.parameters() if each not in set(loop.matrices)]
    muon = torch.optim.Muon(hidden, 3e-3, weight_decay=0.5, adjust_lr_fn="match_rms_adamw")
    adamw = torch.optim.AdamW(
        [{"params": [head], "weight_decay": 0.5}, {"params": rest}], 3e-3, (0.9, 0.98), 1e-8, 0
    )

    def update(_):
        with monkeypatch.context() as patch:  # ours does not round to bfloat16
            patch.setattr(torch, "bfloat16", torch.float32)
            patch.setattr(torch.Tensor, "bfloat16", torch.Tensor.clone)
            muon.step()
        adamw.step()

    loop.run(update)


@in_torch
@pytest.mark.parametrize(("name", "strength"), [("RMSprop", 0.1), ("AdamW", 0), ("NAdam", 0)])
def test_any_optimizer_by_its_target(engine, name, strength):
    node = {"_target_": f"torch.optim.{name}", "lr": 1e-3, "eps": 1e-4, "weight_decay": strength}
    loop = Loop(engine=engine, optimizer=CustomOptimizer.read(node, []))
    assert EngineChooser().choose(loop.spec, engine) == loop.spec  # which also resumes it from a checkpoint
    optimizer = getattr(torch.optim, name)(loop.groups(loop.matrices, strength), 1e-3, eps=1e-4)
    loop.run(lambda _: optimizer.step())


def test_a_custom_model_is_decayed_on_its_matrices(tmp_path):
    (tmp_path / "mine.py").write_text(
        "from cwcc.engines.torch.custom import module_at\nfrom cwcc.spec import *\n"
        "from cwcc.tasks.anchor import Anchor\n"
        "def net(**sizes):\n"
        "    return module_at(RunSpec(model=ModelSpec(dim=16, causal=False)), Anchor(4, 3).build(), None)"
    )
    loop = Loop(schedule=Constant(2), decay=DecaySpec("decoupled"))
    model = CustomModel.read({"_target_": "mine.net"}, [tmp_path])
    loop.trainer = Trainer(replace(loop.spec, engine="torch", model=model))
    optimizer = torch.optim.AdamW(loop.groups(loop.matrices, 2), 3e-3, (0.9, 0.98))
    loop.run(lambda _: optimizer.step())


@both
def test_a_window_of_another_rate(engine):
    loop = Loop(engine=engine, intervention=ScaleRate(3, 4, 0.25))
    optimizer = loop.adam()
    scheduler = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda step: 0.25 if step in WINDOW else 1)
    loop.run(lambda _: (optimizer.step(), scheduler.step()))


@both
@pytest.mark.parametrize("start", [0, 3])
def test_frozen_weights_keep_their_moments_and_escape_decay_and_clipping(engine, start):
    settings = {"schedule": Constant(0.05), "optimizer": AdamW(clip=1)}
    loop = Loop(engine=engine, intervention=Freeze(start, 4, "mlp_2+embeddings"), **settings)
    frozen = [loop.named[f"{name}.weight"] for name in ("blocks.1.up", "blocks.1.down", "token", "position")]
    optimizer = torch.optim.Adam(loop.groups(loop.matrices, 0.05), 3e-3, (0.9, 0.98))
    for each in frozen:
        zeros = {key: torch.zeros_like(each) for key in ("exp_avg", "exp_avg_sq")}
        optimizer.state[each] = {"step": torch.tensor(0.0), **zeros}

    def update(step):
        for each in frozen if start <= step < start + 4 else ():
            each.grad = None
            optimizer.state[each]["step"] += 1
        torch.nn.utils.clip_grad_norm_(loop.named.values(), 1)
        optimizer.step()

    loop.run(update)


@both
def test_a_cap_on_each_norm(engine):
    loop = Loop(engine=engine, intervention=NormCap(3, 4, 0.8))
    optimizer, caps = loop.adam(), {}

    def update(step):
        for matrix in loop.matrices if step == WINDOW.start else ():
            caps[matrix] = 0.8 * matrix.norm()
        optimizer.step()
        for matrix in loop.matrices if step in WINDOW else ():
            matrix *= min(1, caps[matrix] / matrix.norm())

    loop.run(update)


@both
@pytest.mark.parametrize("dim", [16, pytest.param(21, marks=pytest.mark.extended)])  # at 21, heads are padded
def test_noise_on_the_weights(engine, dim):
    model = ModelSpec(dim=dim, heads=2 + dim % 2)
    loop = Loop(engine=engine, model=model, intervention=WeightNoise(3, 4, 0.1, "all"))
    optimizer, noisy = loop.adam(), dict(list(loop.named.items())[2:])  # all but the embeddings
    deviations = {
        name: each.detach().std(correction=0) if each.ndim > 1 else len(each) ** -0.5
        for name, each in noisy.items()
    }

    def update(step):
        optimizer.step()
        for name, each in noisy.items() if step in WINDOW else ():
            each += (
                0.1 * deviations[name] * torch.tensor(weight_noise(0, step, name, each.numel())).view_as(each)
            )

    loop.run(update)


def test_that_noise_is_standard_normal_and_independent():
    draws = [weight_noise(*key, 50_000) for key in [(0, 0, "a"), (1, 0, "a"), (0, 1, "a"), (0, 0, "b")]]
    assert stats.kstest(np.concatenate(draws), "norm").pvalue > 0.01
    neighbours = np.roll(draws[0], 1)
    assert np.abs(np.corrcoef([*draws, neighbours]) - np.eye(5)).max() < 4 / np.sqrt(50_000)


@pytest.mark.parametrize("engine", [*ENGINES, HYBRID])
def test_noise_on_the_labels(engine):
    loop = Loop(engine=engine, intervention=LabelNoise(3, 4, 0.5))
    noisy = loop.spec.intervention.batches(loop.spec, loop.trainer.dataset, 0, STEPS).stand_ins
    rows, clean = torch.tensor(noisy.tokens).long().view(STEPS, 8, 4), loop.batch
    loop.batch = lambda step: rows[step] if step in WINDOW else clean(step)
    loop.run()


@both
def test_other_batches_in_a_window(engine):
    loop = Loop(engine=engine, intervention=Reshuffle(3, 4, 2))
    other = batches(0, 3, 7, 8, len(loop.rows), (Stream.RESHUFFLED, 2))
    assert (loop.indices[3:7] != other).mean() > 0.8
    loop.indices[3:7] = other
    loop.run()


@both
def test_examples_withheld_in_a_window(engine):
    loop = Loop(engine=engine, intervention=Withhold(3, 4, "^[01] "))
    first_words = np.array(loop.trainer.dataset.vocabulary)[loop.rows[:, 0]]
    kept = np.flatnonzero(~np.isin(first_words, ["0", "1"]))
    loop.indices[3:7] = kept[batches(0, 3, 7, 8, len(kept))]
    loop.run()


@pytest.mark.parametrize(("pattern", "word"), [("", "every"), ("absent", "no")])
def test_withholding_everything_or_nothing_is_refused(pattern, word):
    with pytest.raises(InputError, match=f"intervention.examples.* {word} training"):
        EngineChooser().choose(replace(BASE, intervention=Withhold(examples=pattern)), "auto")


@pytest.mark.parametrize("sequences", [False, True])
def test_that_noise_replaces_its_share_of_answers_and_nothing_else(sequences, files_task):
    lines = [f"IN: {i} OUT: {i % 7} {i % 5}" for i in range(35)]
    data = (files_task(lines) if sequences else Anchor()).build()
    indices, noisy = LabelNoise(strength=0.2).batches(RunSpec(batch_size=50), data, 0, 40)
    clean = data.train.take(indices.ravel())
    pairs = [(clean.pair(index), noisy.pair(index)) for index in range(indices.size)]
    assert all(old[0] == new[0] and (not data.sequences or old[1][-1] == new[1][-1]) for old, new in pairs)
    assert {token for _, new in pairs for token in new[1]} == {token for old, _ in pairs for token in old[1]}
    changed = np.reshape([old != new for old, new in pairs], indices.shape).sum(1)
    assert changed.max() == 10 and changed.mean() > 9  # a random answer is now and then the right one


@in_torch
def test_a_custom_intervention_acts_before_and_after_the_update(engine, tmp_path):
    (tmp_path / "mine.py").write_text(
        "def flip_and_shrink(model, step, keep):\n"
        "    model.head.weight.grad.neg_()\n"
        "    yield\n"
        "    model.head.weight.mul_(keep)\n"
    )
    node = {"_target_": "mine.flip_and_shrink", "start": 3, "width": 4, "keep": 0.5}
    loop = Loop(engine=engine, intervention=CustomIntervention.read(node, [tmp_path]))
    optimizer, head = loop.adam(), loop.model.head.weight

    def update(step):
        head.grad *= -1 if step in WINDOW else 1
        optimizer.step()
        head.mul_(0.5 if step in WINDOW else 1)

    loop.run(update)
    assert RunSpec.from_dict(loop.spec.to_dict()) == loop.spec
