"""Every training setting and intervention, on both engines, against a loop written in plain PyTorch."""

import sys
from dataclasses import replace

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from scipy import stats
from torch.optim.lr_scheduler import CosineAnnealingLR, LinearLR, SequentialLR

from cwcc import Constant, NoDecay, Window
from cwcc.custom.parts import CustomModel
from cwcc.engines.torch.model import Transformer
from cwcc.engines.torch.trial import try_code
from cwcc.engines.trainer import Trainer
from cwcc.errors import InputError
from cwcc.spec import ENGINES, SGD, AdamW, ModelSpec, Muon, RunSpec
from cwcc.spec.decay import DecaySpec, weak_dose_warning
from cwcc.spec.interventions import CustomIntervention, Freeze, LabelNoise, NormCap, ScaleRate, WeightNoise
from cwcc.spec.optimizers import CustomOptimizer, Parameters
from cwcc.streams import batches, weight_noise
from cwcc.tasks.anchor import Anchor
from cwcc.tasks.scan import Scan

STEPS, WINDOW = 10, range(3, 7)
BASE = RunSpec(
    steps=STEPS, batch_size=8, task=Anchor(4, 3), model=ModelSpec(dim=16, causal=False), schedule=NoDecay()
)
both = pytest.mark.parametrize("engine", ENGINES)


class Loop:
    """The reference's model and batches. Iterating yields each step once its gradients are in place."""

    def __init__(self, **settings):
        self.trainer = Trainer(replace(BASE, **settings))
        self.spec = self.trainer.spec
        self.model = Transformer(self.spec.model, self.trainer.engine.weights())
        self.named = dict(self.model.named_parameters())
        self.matrices = [layer.weight for layer in self.model.modules() if isinstance(layer, torch.nn.Linear)]
        self.rows = torch.tensor(self.trainer.dataset.train.tokens).long().view(-1, 4)
        self.indices = batches(0, 0, STEPS, 8, len(self.rows))

    def groups(self, decayed, strength):
        rest = [each for each in self.model.parameters() if each not in set(decayed)]
        return [{"params": decayed, "weight_decay": strength}, {"params": rest, "weight_decay": 0}]

    def adam(self):
        return torch.optim.Adam(self.model.parameters(), 3e-3, (0.9, 0.98))

    def batch(self, step):
        return self.rows[self.indices[step]]

    def run(self, update):
        """`update(step)` uses the gradients. The engine must have the same weights after every step."""
        for step in range(STEPS):
            rows = self.batch(step)
            self.model.zero_grad()
            F.cross_entropy(self.model(rows[:, :-1])[:, -1], rows[:, -1]).backward()
            with torch.no_grad():
                update(step)
            self.trainer.advance(step + 1)
            for name, value in self.trainer.engine.weights().items():
                expected = self.named[name].detach()
                np.testing.assert_allclose(value, expected, atol=2e-5, err_msg=f"{name} at {step}")


@both
@pytest.mark.parametrize("shape", ["cosine", "linear"])
def test_a_rate_that_rises_and_falls(engine, shape):
    loop = Loop(engine=engine, optimizer=AdamW(warmup=3, lr_schedule=shape))
    optimizer = loop.adam()
    fall = CosineAnnealingLR(optimizer, 7) if shape == "cosine" else LinearLR(optimizer, 1, 0, 7)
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
    loop.batch, optimizer = lambda _: loop.rows, loop.adam()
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
    loop = Loop(engine=engine, schedule=Constant(5), decay=DecaySpec("cautious"))
    optimizer = loop.adam()

    def update(_):
        before = [matrix.clone() for matrix in loop.matrices]
        optimizer.step()
        for matrix, old in zip(loop.matrices, before, strict=True):
            matrix -= 3e-3 * 5 * old * (optimizer.state[matrix]["exp_avg"] * old > 0)

    loop.run(update)


def test_muon_takes_the_hidden_matrices_and_adamw_the_rest(monkeypatch):
    loop = Loop(engine="torch", optimizer=Muon(weight_decay=0.5))
    *hidden, head = loop.matrices
    rest = [each for each in loop.model.parameters() if each not in set(loop.matrices)]
    muon = torch.optim.Muon(hidden, 3e-3, weight_decay=0.5, adjust_lr_fn="match_rms_adamw")
    adamw = torch.optim.AdamW(
        [{"params": [head], "weight_decay": 0.5}, {"params": rest}], 3e-3, (0.9, 0.98), 1e-8, 0
    )

    def update(_):
        with monkeypatch.context() as patch:  # on a CPU, the engine does not round to bfloat16
            patch.setattr(torch.Tensor, "bfloat16", torch.Tensor.clone)
            muon.step()
        adamw.step()

    loop.run(update)


@pytest.mark.parametrize("shape", [(16, 16), (64, 16), (16, 64)])
def test_muon_in_float32_is_torchs_own_up_to_the_rounding_of_bfloat16(shape):
    gradient = torch.randn(shape, generator=torch.Generator().manual_seed(0))
    ours, theirs = torch.zeros(shape), torch.zeros(shape)
    ours.grad, theirs.grad = gradient.clone(), gradient.clone()
    Muon().for_torch(Parameters([ours], [], [ours], fused=False))[0].step()
    torch.optim.Muon([theirs], 3e-3, adjust_lr_fn="match_rms_adamw").step()
    assert 0 < (ours - theirs).norm() < 0.05 * theirs.norm()


def test_muon_is_refused_by_a_torch_that_lacks_it(monkeypatch):
    monkeypatch.delattr(torch.optim, "Muon")
    with pytest.raises(InputError, match="optimizer=muon needs torch"):
        try_code(replace(BASE, optimizer=Muon()), BASE.task.build())


@pytest.mark.parametrize(("name", "strength"), [("RMSprop", 0.1), ("AdamW", 0), ("NAdam", 0)])
def test_any_optimizer_by_its_target(name, strength):
    node = {"_target_": f"torch.optim.{name}", "lr": 1e-3, "eps": 1e-4, "weight_decay": strength}
    loop = Loop(engine="torch", optimizer=CustomOptimizer.read(node, []))
    try_code(loop.spec, loop.trainer.dataset)  # which also resumes it from a checkpoint
    optimizer = getattr(torch.optim, name)(loop.groups(loop.matrices, strength), 1e-3, eps=1e-4)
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
def test_noise_on_the_weights(engine):
    model = ModelSpec(dim=21, heads=3)  # the native engine pads each head
    loop = Loop(engine=engine, model=model, intervention=WeightNoise(3, 4, 0.1, "ov+qk_1"))
    names = [f"blocks.{name}.weight" for name in ("0.q", "0.k", "0.v", "0.o", "1.v", "1.o")]
    optimizer, deviations = loop.adam(), {name: loop.named[name].detach().std(correction=0) for name in names}

    def update(step):
        optimizer.step()
        for name in names if step in WINDOW else ():
            loop.named[name] += (
                0.1 * deviations[name] * torch.tensor(weight_noise(0, step, name, 441)).view(21, 21)
            )

    loop.run(update)


def test_that_noise_is_standard_normal_and_independent():
    draws = [weight_noise(*key, 50_000) for key in [(0, 0, "a"), (1, 0, "a"), (0, 1, "a"), (0, 0, "b")]]
    assert stats.kstest(np.concatenate(draws), "norm").pvalue > 0.01
    neighbours = np.roll(draws[0], 1)
    assert np.abs(np.corrcoef([*draws, neighbours]) - np.eye(5)).max() < 4 / np.sqrt(50_000)


@both
def test_noise_on_the_labels(engine):
    loop = Loop(engine=engine, intervention=LabelNoise(3, 4, 0.5))
    noisy = loop.spec.intervention.examples(loop.trainer.dataset, loop.indices, 0, 0)
    rows, clean, optimizer = torch.tensor(noisy.tokens).long().view(STEPS, 8, 4), loop.batch, loop.adam()
    loop.batch = lambda step: rows[step] if step in WINDOW else clean(step)
    loop.run(lambda _: optimizer.step())


@pytest.mark.parametrize("task", [Anchor(), Scan()], ids=["anchor", "scan"])
def test_that_noise_replaces_its_share_of_answers_and_nothing_else(task):
    data = task.build()
    indices = batches(0, 0, 40, 50, len(data.train))
    clean, noisy = data.train.take(indices.ravel()), LabelNoise(strength=0.2).examples(data, indices, 0, 0)
    pairs = [(clean.pair(index), noisy.pair(index)) for index in range(indices.size)]
    assert all(old[0] == new[0] and (not data.sequences or old[1][-1] == new[1][-1]) for old, new in pairs)
    assert {token for _, new in pairs for token in new[1]} == {token for old, _ in pairs for token in old[1]}
    changed = np.reshape([old != new for old, new in pairs], indices.shape).sum(1)
    assert changed.max() == 10 and changed.mean() > 9  # a random answer is now and then the right one


@pytest.fixture
def own(tmp_path):
    (tmp_path / "mine.py").write_text(
        "import torch\n"
        "def flip_and_shrink(model, step, keep):\n"
        "    model.head.weight.grad.neg_()\n"
        "    yield\n"
        "    model.head.weight.mul_(keep)\n"
        "class Counting:\n"
        "    calls = 0\n"
        "    def __call__(self, model, step):\n"
        "        self.calls += 1\n"
        "        model.head.weight.add_(self.calls)\n"
        "class Detached(torch.nn.Module):\n"
        "    def __init__(self, vocabulary, positions):\n"
        "        super().__init__()\n"
        "        self.table = torch.nn.Embedding(vocabulary, 8)\n"
        "        self.still, self.head = torch.nn.Linear(8, 8), torch.nn.Linear(8, vocabulary)\n"
        "    def forward(self, tokens):\n"
        "        return self.head(self.still(self.table(tokens)).detach())\n"
    )
    yield [tmp_path]
    assert "mine" not in sys.modules


def test_a_custom_intervention_acts_before_and_after_the_update(own):
    node = {"_target_": "mine.flip_and_shrink", "start": 3, "width": 4, "keep": 0.5}
    loop = Loop(engine="torch", intervention=CustomIntervention.read(node, own))
    optimizer, head = loop.adam(), loop.model.head.weight

    def update(step):
        head.grad *= -1 if step in WINDOW else 1
        optimizer.step()
        head.mul_(0.5 if step in WINDOW else 1)

    loop.run(update)
    assert RunSpec.from_dict(loop.spec.to_dict()) == loop.spec


def test_a_custom_intervention_with_a_memory_is_refused(own):
    spec = replace(BASE, intervention=CustomIntervention.read({"_target_": "mine.Counting"}, own))
    with pytest.raises(
        InputError, match=r"intervention._target_=mine.Counting: it does not continue exactly"
    ):
        try_code(spec, BASE.task.build())


@pytest.mark.parametrize("mode", ["coupled", "shrink"])
def test_a_layer_that_gets_no_gradient_is_left_alone(own, mode):
    model = CustomModel.read({"_target_": "mine.Detached"}, own)
    trainer = Trainer(
        replace(BASE, engine="torch", model=model, schedule=Constant(0.1), decay=DecaySpec(mode))
    )
    before = trainer.engine.weights()
    trainer.advance(3)
    moved = {name for name, value in trainer.engine.weights().items() if (value != before[name]).any()}
    assert moved == {"head.weight", "head.bias"}


def test_a_dose_that_cannot_matter_gets_a_warning_with_its_figure():
    weak = RunSpec(decay=DecaySpec("decoupled"))
    assert f"{1 - (1 - 3e-3 * 4e-3) ** 5000:.0%}" in weak_dose_warning(weak)
    for spec in (RunSpec(), replace(weak, schedule=NoDecay()), replace(weak, schedule=Window(strength=0.1))):
        assert weak_dose_warning(spec) is None
