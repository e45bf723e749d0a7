"""One run id has one result, whatever a user's code keeps, reads or does to the model."""

from dataclasses import replace

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from safetensors.torch import save_file

from cwcc import Constant, NoDecay
from cwcc.custom.parts import CustomModel
from cwcc.engines.selection import EngineChooser
from cwcc.engines.torch.custom import module_at
from cwcc.engines.trainer import Trainer
from cwcc.errors import InputError
from cwcc.spec import HYBRID, SGD, ModelSpec, RunSpec
from cwcc.spec.decay import DecaySpec
from cwcc.spec.interventions import CustomIntervention, Freeze, ScaleRate
from cwcc.spec.metrics import Metrics
from cwcc.spec.optimizers import CustomOptimizer
from cwcc.tasks.anchor import Anchor

BASE = RunSpec(steps=12, batch_size=8, task=Anchor(4, 3), model=ModelSpec(1, 16), schedule=NoDecay())
SHRINKING = replace(BASE, schedule=Constant(0.1), decay=DecaySpec("shrink"))
MINE = """
import collections, functools, itertools, random, torch
from torch import nn

class Keeping(torch.optim.SGD):
    def __init__(self, parameters, lr, where):
        super().__init__(parameters, lr)
        self.where, self.count = where, 0
    def step(self):
        group = self.param_groups[0]
        for p in group["params"]:
            state = self.state[p]
            if self.where == "deque":
                past = state.setdefault("past", {"last": collections.deque(maxlen=5)})["last"]
                past.append(p.grad.clone())
                p.grad += sum(past) * (len(past) == 5)
            if self.where == "exp_avg":
                p.grad += state.setdefault("exp_avg", torch.zeros_like(p)).lerp_(p.grad, 0.1)
            if self.where == "object":
                state["odd"] = random.Random(0)
            if self.where == "slow":
                p.data.copy_(state.setdefault("slow", p.detach().clone()).lerp_(p.data, 0.5))
            if self.where == "numbered":
                p.grad += state.setdefault(0, torch.zeros_like(p)).lerp_(p.grad, 0.1)
            if self.where == "narrow":
                p.grad += state.setdefault("sum", torch.zeros_like(p).bfloat16()).add_(p.grad)
            if self.where == "master":
                p.data.copy_(state.setdefault("master", p.detach().clone()))
            if self.where == "rate":
                group["lr"] /= 2
            if self.where == "noise":
                p.grad += torch.randn_like(p)
        self.count += self.where == "attribute"
        self.state["count"] = self.state.get("count", 0) + (self.where == "shared")
        group.setdefault("seen", []).append(1) if self.where == "group" else None
        if 7 in (self.count, self.state["count"], len(group.get("seen", ()))):
            p.data.mul_(0.5)
        super().step()

calls, ticks, draws = 0, itertools.count(1), random.Random(0)
def counting(model, step, where, seen=[]):
    global calls
    calls += where == "global"
    seen.append(1) if where == "default" else None
    model.count = getattr(model, "count", 0) + 1 if where == "model" else 0
    late = draws.random() if where == "late" and step > 3 else 0
    if 7 in (calls, len(seen), model.count, where == "iterator" and next(ticks)) or late > 0.5:
        model.head.weight.mul_(0.5)

@functools.cache
def anchor(model):
    return model.head.weight.clone()

def anchored(model, step, first=0):
    model.head.weight.lerp_(anchor(model), 1 / (step - first + 1))

def transposed(model, step):
    for tensor in (model.head.weight, model.head.weight.grad):
        tensor.data = tensor.T.contiguous().T

def from_safetensors(model, step, folder):
    from safetensors.torch import load_file
    model.head.weight.mul_(load_file(folder + "/k.safetensors")["k"])

def logit(model, dataset):
    return model(torch.zeros(1, 3).long()).abs().max()

class Counter:
    calls = 0
    def __call__(self, model, step):
        self.calls += 1
        model.head.weight.mul_(0.5 if self.calls == 7 else 1)

def amplify(module, inputs, output):
    return 1.3 * output

def meddle(model, step, how):
    yield
    if step == 4:
        exec(how)

def scale(model, step, path=None, late=None):
    if path or step == 4:
        model.head.weight.mul_(float(open(path or late + ".txt").read()))

class Net(nn.Module):
    def __init__(self, vocabulary, positions, how=None, path=None):
        super().__init__()
        self.table, self.still = nn.Embedding(vocabulary, 8), nn.Linear(8, 8)
        self.head = nn.Linear(8, vocabulary)
        self.how, self.count, self.factor = how, 0, float(open(path + ".txt").read()) if path else 1
    def forward(self, tokens):
        global calls
        calls += self.how == "global"
        self.count += 1
        self.factor *= 0.5 if self.count == self.how else 1
        self.last = self.still(self.table(tokens)).detach() * self.factor
        return self.head(self.last)

first = {}
def travelled(model, dataset):
    return (model.head.weight - first.setdefault("head", model.head.weight)).norm()
def cached(model, dataset, path):
    return first.setdefault("number", float(open(path + ".txt").read()))
"""


@pytest.fixture
def choose(tmp_path):
    """The run with one part of `MINE`, as a command would get it."""
    (tmp_path / "mine.py").write_text(MINE)
    readers = {"optimizer": CustomOptimizer, "intervention": CustomIntervention, "model": CustomModel}

    def run(part, target, base=BASE, engine="auto", **node):
        node["_target_"] = target if "." in target else f"mine.{target}"
        node = {"start": 0} | node if part == "intervention" else node
        made = (
            readers[part].read(node, [tmp_path]) if part in readers else Metrics.read({"m": node}, [tmp_path])
        )
        return EngineChooser().choose(replace(base, **{part: made}), engine)

    return run


def trained(spec, steps=12):
    trainer = Trainer(spec)
    trainer.advance(steps)
    return trainer


def assert_forks_exactly(spec):
    """Also that an evaluation changes nothing. Return whether the checkpoint was complete."""
    parent, fork = trained(spec, 6), Trainer(spec)
    parent.metrics()
    state = parent.state()
    fork.restore(state, 6)
    alone = trained(spec).engine.weights()
    for trainer in (parent, fork):
        trainer.advance(12)
        np.testing.assert_equal(trainer.engine.weights(), alone)
    return "own code:incomplete" not in state


@pytest.mark.parametrize(
    "where", ["deque", "exp_avg", "shared", "noise", "attribute", "group", "numbered", "narrow"]
)
def test_an_optimizer_forks_exactly_wherever_it_keeps_its_state(choose, where):
    spec = choose("optimizer", "Keeping", lr=0.1, where=where)
    assert spec.engine == HYBRID
    assert assert_forks_exactly(spec) == (where in ("deque", "exp_avg", "shared", "noise"))


@pytest.mark.parametrize("where", ["global", "default", "model", "iterator", "late", None])
def test_an_intervention_forks_exactly_wherever_it_keeps_its_state(choose, where):
    spec = choose("intervention", "counting", where=where) if where else choose("intervention", "Counter")
    assert not assert_forks_exactly(spec)


def test_forks_need_no_retraining_where_the_code_keeps_nothing(choose):
    assert assert_forks_exactly(choose("intervention", "meddle", how="pass"))
    assert assert_forks_exactly(choose("optimizer", "torch.optim.AdamW"))


def test_an_intervention_is_tried_at_its_own_onset_and_its_cache_is_state(choose):
    assert not assert_forks_exactly(choose("intervention", "anchored", start=2, first=2))


@pytest.mark.parametrize("engine", ["auto", "torch"])
def test_the_layout_of_a_tensor_changes_no_update(choose, engine):
    moved = trained(choose("intervention", "transposed", engine=engine)).engine.weights()
    still = trained(choose("intervention", "meddle", engine=engine, how="pass")).engine.weights()
    np.testing.assert_allclose(moved["head.weight"], still["head.weight"], atol=1e-5)


def test_a_metric_sees_the_hooks_that_training_has(choose):
    base = choose("intervention", "meddle", how="model.norm.register_forward_hook(lambda m, i, o: 0 * o)")
    spec = choose("metrics", "logit", replace(base, eval_every=4))
    logits = [[*trained(spec, steps).metrics().values()][-1] for steps in (4, 8)]
    assert logits[0] > logits[1] == 0


def test_a_file_that_python_does_not_open_is_in_the_id(choose, tmp_path):
    ids = set()
    for value in (1.0, 1.0, 0.5):
        save_file({"k": torch.tensor(value)}, tmp_path / "k.safetensors")
        ids.add(choose("intervention", "from_safetensors", folder=str(tmp_path)).run_id)
    assert len(ids) == 2


def test_a_model_forks_exactly_and_a_layer_without_gradient_is_left_alone(choose):
    spec = choose("model", "Net", SHRINKING, how=9)
    assert_forks_exactly(spec)
    before, after = Trainer(spec).engine.weights(), trained(spec).engine.weights()
    assert {name for name in after if (after[name] != before[name]).any()} == {"head.weight", "head.bias"}


@pytest.mark.parametrize(
    ("part", "target", "node", "named"),
    [
        ("optimizer", "Keeping", {"where": "object"}, r"state\['odd'\]"),
        ("optimizer", "Keeping", {"where": "rate"}, "its own lr"),
        ("optimizer", "Keeping", {"where": "master", "base": SHRINKING}, "undoes the decay"),
        ("optimizer", "torch.optim.LBFGS", {}, "closure"),
        ("optimizer", "torch.optim.Rprop", {"base": replace(BASE, intervention=ScaleRate())}, "rate"),
        ("optimizer", "torch.optim.Rprop", {"warmup": 5}, "rate"),
        ("model", "Net", {"how": 2}, "model.count"),
        ("model", "Net", {"how": "global"}, "mine.calls"),
        ("model", "__main__.Net", {}, "move it into a file"),
        ("metrics", "travelled", {}, "mine.first"),
    ],
)
def test_what_cannot_be_made_exact_is_refused_by_name(choose, part, target, node, named):
    with pytest.raises(InputError, match=named):
        choose(part, target, **node)


@pytest.mark.parametrize(
    ("part", "target"), [("intervention", "scale"), ("model", "Net"), ("metrics", "cached")]
)
def test_a_file_that_the_code_reads_is_in_the_id(choose, tmp_path, part, target):
    file, specs = tmp_path / "k.txt", []
    for text in ("1.0", "1.0", "0.25"):
        file.write_text(text)
        specs.append(choose(part, target, path=str(file if target == "scale" else tmp_path / "k")))
    assert specs[0].run_id == specs[1].run_id != specs[2].run_id

    def work(spec):
        trainer = trained(spec)
        trainer.metrics()
        return trainer.watch and trainer.watch.check_files()

    work(specs[2])
    with pytest.raises(InputError, match=r"k\.txt"):
        work(specs[0])


def test_a_file_that_is_first_read_after_the_trial_stops_the_run(choose, tmp_path):
    (tmp_path / "k.txt").write_text("0.5")
    with pytest.raises(InputError, match=r"k\.txt"):
        trained(choose("intervention", "scale", late=str(tmp_path / "k"))).watch.check_files()


def test_frozen_weights_go_on_from_where_they_were_held(choose):
    spec = choose("optimizer", "Keeping", replace(BASE, intervention=Freeze(0, 6)), where="slow")
    before, after = (trained(spec, steps).engine.weights()["head.weight"] for steps in (0, 8))
    assert 0 < np.abs(after - before).max() < 0.01


@pytest.mark.parametrize(
    "how",
    [
        "model.blocks[0].up.register_forward_hook(amplify)",
        "model.head.weight.register_hook(lambda gradient: -gradient)",
        "model.head.weight.requires_grad_(False)",
        "model.norm = nn.Identity()",
        "model.norm.eps = 1.0",
        "model.token.max_norm = 0.1",
        "model.norm.forward = torch.tanh",
        "model.head.weight.data = model.head.weight * 3",
        "nn.functional.gelu = torch.relu",
        "nn.LayerNorm.forward = lambda self, x: x",
        "nn.modules.module.register_module_forward_hook(amplify)",
        "from torch.optim.optimizer import register_optimizer_step_post_hook as add; "
        "add(lambda optimizer, *_: optimizer.param_groups[0]['params'][-1].mul_(0.8))",
    ],
)
def test_native_gradients_give_way_to_autograd_when_the_model_is_changed(choose, how):
    """The last run also shows that no change has reached another run."""
    base, rows = BASE if "optimizer" in how else replace(BASE, optimizer=SGD(0.03)), []
    for engine, code in (("auto", how), ("torch", how), ("auto", "pass")):
        with pytest.MonkeyPatch.context() as patch:  # so that it is put back
            patch.setattr(torch.nn.LayerNorm, "forward", torch.nn.LayerNorm.forward)
            rows.append(trained(choose("intervention", "meddle", base, engine, how=code)).metrics())
    assert rows[0] == pytest.approx(rows[1], rel=1e-4, nan_ok=True)
    assert rows[0]["train_loss"] != pytest.approx(rows[2]["train_loss"], rel=1e-3)


def test_a_hook_that_torch_does_not_show_still_acts(choose, tmp_path):
    (tmp_path / "hidden.py").write_text(
        "from torch.autograd.graph import get_gradient_edge\n"
        "def flip(model, step, nodes=[]):\n"
        "    nodes.append(get_gradient_edge(model.head.weight).node)\n"
        "    nodes[-1].register_prehook(lambda gradients: (-gradients[0],))\n"
    )
    ours, theirs = (trained(choose("intervention", "hidden.flip", engine=each)) for each in ("auto", "torch"))
    assert ours.metrics() == pytest.approx(theirs.metrics(), rel=1e-4, nan_ok=True)


def test_an_unchanged_model_needs_no_autograd(choose, monkeypatch):
    spec = choose("optimizer", "torch.optim.AdamW")
    monkeypatch.delattr(torch.Tensor, "backward")
    assert trained(spec).metrics()["train_loss"] < trained(spec, 0).metrics()["train_loss"]


@pytest.mark.extended
@pytest.mark.parametrize("target", ["lion_pytorch.Lion", "schedulefree.AdamWScheduleFree"])
def test_optimizers_of_other_libraries_match_their_own_loop(choose, target):
    library, name = target.split(".")
    kind = getattr(pytest.importorskip(library), name)
    spec = choose("optimizer", target, engine="torch", lr=0.01)
    assert assert_forks_exactly(spec) and assert_forks_exactly(replace(spec, engine=HYBRID))
    trainer = Trainer(spec)
    model = module_at(spec, trainer.dataset, None)
    optimizer = kind(model.parameters(), lr=0.01)
    getattr(optimizer, "train", list)()
    for batch in trainer.batches(5).indices:
        rows = torch.tensor(trainer.dataset.train.take(batch).tokens).long().view(8, -1)
        optimizer.zero_grad()
        F.cross_entropy(model(rows[:, :-1])[:, -1], rows[:, -1]).backward()
        optimizer.step()
    getattr(optimizer, "eval", list)()
    trainer.advance(5)
    for name, value in model.state_dict().items():
        np.testing.assert_allclose(trainer.state()[name], value, atol=1e-4)


@pytest.mark.extended
def test_decay_reaches_both_copies_of_a_schedule_free_optimizer(choose):
    pytest.importorskip("schedulefree")
    spec = choose("optimizer", "schedulefree.AdamWScheduleFree", SHRINKING, lr=1e-12)
    before, after = (trained(spec, steps).engine.weights()["head.weight"] for steps in (0, 12))
    np.testing.assert_allclose(after, before * 0.9**12, atol=1e-6)
