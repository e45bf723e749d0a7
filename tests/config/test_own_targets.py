"""`_target_`, as far as the specs."""

import re
import sys
from pathlib import Path

import pytest

from cwcc.engines.trainer import Trainer
from cwcc.spec import RunSpec

MINE = """
import importlib, sys
import numpy as np
import torch
from torch import nn

class Net(nn.Module):
    def __init__(self, vocabulary, positions, fault=None, act=None, sizes=(4,)):
        super().__init__()
        self.fault, self.act, self.calls = fault, act or nn.Identity(), 0
        self.embed = nn.Embedding(vocabulary, sizes[0])
        self.head = nn.LazyLinear(vocabulary + (fault == "shape"))
        if fault == "unseeded":
            self.embed.weight.data += np.random.default_rng().normal()
        if fault == "exit":
            sys.exit("no")
        if fault == "dynamic":
            importlib.import_module("beside")
        if fault == "path":
            import hidden

    def forward(self, tokens):
        self.calls += self.training
        x = self.act(self.embed(tokens)) * (self.calls + 1 if self.fault == "state" else 1)
        logits = self.head(x + x.mean(1, keepdim=True) if self.fault == "ahead" else x)
        return (logits,) if self.fault == "tuple" else logits

def nothing(**_):
    pass

def table(vocabulary, positions):
    return nn.Embedding(vocabulary, vocabulary)

def flip(model, step, factor):
    model.head.weight.grad *= factor

def size(model, dataset, power):
    return model.head.weight.pow(power).sum().item()

def given(train=(("a b", "c"), ("b", "1")), test=(("b a", "c"),)):
    return train, test
"""
NET = "model._target_=mine.Net"


@pytest.fixture(autouse=True)
def _files(_in_an_empty_directory):
    Path("mine.py").write_text(MINE)
    Path("broken.py").write_text("\ndef (")


FAULTS = f"""
model._target_=Net → dotted name
model._target_=absent.Net → absent.py
model._target_=mine.Nett → Nett
model._target_=broken.Net → broken.py, line 2
model._target_=torch.nn.Linear → own code
model._target_=__main__.Net → move it
model._target_=mine.nothing → torch.nn.Module
model._target_=mine.table → trainable
{NET} model.size=3 → 'size'
{NET} model.sizes=[] → mine.py, line 11
{NET} model.kind=a → model.kind
{NET} model.fault=nan → finite
{NET} model.fault=shape → [8, 3, 25]
{NET} model.fault=tuple → tuple
{NET} model.fault=exit → SystemExit
{NET} model.fault=unseeded → other weights
{NET} model.fault=state → continue exactly
{NET} model.fault=ahead task._target_=mine.given → causal
{NET} engine=native → engine=torch
{NET} decay.targets=qk → decay.targets
{NET} schedule=triggered schedule.until=bridge → built-in
task._target_=mine.nothing → (train, test)
task._target_=mine.given task.test=[] → no examples
task._target_=mine.given task.test=[a] → (input, output)
task._target_=mine.given task.test=[[a,0.5]] → whole number
+metrics.s._target_=mine.size +metrics.s.power=2 metric=s_mean → not measured
+metrics.s_acc._target_=mine.size +metrics.s_acc.power=2 metric=s_acc → [0, 1]
schedule=triggered schedule.until=ood_acc → schedule.until
schedule=triggered schedule.fitted=99 → schedule.fitted
schedule=triggered schedule.ratio=0.3 → schedule.ratio
"""


@pytest.mark.parametrize("case", FAULTS.strip().splitlines())
def test_a_fault_is_one_line(case, refused):
    line, cause = case.split(" → ")
    refused(line, re.escape(cause))


def test_local_code_outside_the_copy_is_refused(write, monkeypatch, refused):
    Path("beside.py").touch()
    Path("mine.py").write_text(f"{MINE}\nsys.path.append({str(write('hidden.py', '').parent)!r})")
    monkeypatch.syspath_prepend(Path.cwd())
    for fault, module, advice in (
        ("path", "hidden", "PYTHONPATH"),
        ("dynamic", "beside", "import statement"),
    ):
        refused(f"{NET} model.fault={fault}", advice)
        del sys.modules[module]


def test_custom_code_gets_its_own_fields_and_cwcc_keeps_the_rest(specs):
    (run,) = specs(
        "model.dim=16 intervention._target_=mine.flip intervention.factor=-1 intervention.start=50% "
        "steps=400 optimizer._target_=torch.optim.RMSprop optimizer.alpha=0.9 optimizer.warmup=1% "
        "+metrics.size._target_=mine.size +metrics.size.power=2 +metrics.size.every=200 metric=-size"
    )
    ((name, metric),) = run.metrics.named
    assert (run.schedule.kind, run.intervention.window) == ("none", range(200, 300))
    assert (run.optimizer.lr, run.optimizer.warmup, name, metric.every) == (3e-3, 4, "size", 200)
    assert [part.code.node for part in (run.intervention, run.optimizer, metric)] == [
        {"_target_": "mine.flip", "factor": -1},
        {"_target_": "torch.optim.RMSprop", "alpha": 0.9},
        {"_target_": "mine.size", "power": 2},
    ]


def test_a_config_file_gives_fields_that_sweep_and_nest(specs, write, mine, refused):
    write("model/net.yaml", "_target_: mine.Net\nsizes: [4]\nact: {_target_: torch.nn.ELU, alpha: 1}")
    line = mine("model: net\nmodel.act.alpha: [2, 3]")
    runs = specs(line + "model.sizes=[6]")
    assert [Trainer(run).engine._model.act.alpha for run in runs] == [2, 3]
    assert runs[0].model.node["sizes"] == [6]
    assert RunSpec.from_dict(runs[0].to_dict()) == runs[0]
    assert len(specs(line + "model=two_layer")) == 1
    refused(line + "model.size=3", r"did you mean model\.sizes")
    refused(line + "model.dim=3", "the built-in model")


def test_a_task_with_no_recipe_gives_a_model_the_plain_one(specs, write):
    write("task/given.yaml", "_target_: mine.given")
    write("model/net.yaml", "_target_: mine.Net\nfault: ${task.recipe.dim}")
    (run,) = specs("--config-dir my task=given model=net")
    assert (run.steps, run.model.node["fault"]) == (20_000, 64)


def test_a_function_set_over_the_default_task_keeps_the_mask(specs):
    assert specs("task._target_=mine.given")[0].model.causal
    assert not specs("task._target_=mine.given model.causal=false")[0].model.causal


@pytest.mark.parametrize(
    "content",
    [
        '# @package _global_\ntask: {_target_: free.given, sizes: [32, 64], label: "a,b", tokens: [1, 2]}',
        'task: {_target_: free.given, sizes: [[32, 64]], label: ["a,b"], tokens: [[1, 2]]}',
    ],
)
def test_an_experiment_file_can_give_a_list_or_a_comma_as_one_value(specs, write, mine, content):
    write("free.py", "def given(**_):\n    return [('a', 'b')], [('b', 'a')]")
    (run,) = specs(mine(content))
    assert run.task.node == {"_target_": "free.given", "sizes": [32, 64], "label": "a,b", "tokens": [1, 2]}
    runs = specs(mine(content) + "task.tokens=5,10")
    assert [run.task.node["tokens"] for run in runs] == [5, 10]


def test_tokens_as_text_lists_or_numbers_are_one_dataset(specs):
    lines = "", "task.train=[[[a,b],[c]],[b,1]]"
    assert len({specs(f"task._target_=mine.given {line}")[0].task.digest for line in lines}) == 1
