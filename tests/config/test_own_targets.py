"""`_target_` and `schedule=triggered`, as far as the specs."""

import re
import sys

import pytest

from cwcc.engines.trainer import Trainer
from cwcc.errors import InputError
from cwcc.spec import RunSpec
from cwcc.spec.schedules import Constant, Triggered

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

def given(train=(("a b", "c"), ("b", "1")), test=(("b a", "c"),)):
    return train, test
"""
NET = "model._target_=mine.Net"


@pytest.fixture(autouse=True)
def _files(tmp_path):
    (tmp_path / "mine.py").write_text(MINE)
    (tmp_path / "broken.py").write_text("\ndef (")


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("model._target_=Net", "must be a dotted name"),
        ("model._target_=absent.Net", "there is no absent.py"),
        ("model._target_=mine.Nett", "module 'mine' has no attribute 'Nett'"),
        ("model._target_=broken.Net", "broken.py, line 2"),
        ("model._target_=torch.nn.Linear", "not your own code"),
        ("model._target_=mine.nothing", "must return a torch.nn.Module, not NoneType"),
        ("model._target_=mine.table", "reaches none of its trainable parameters"),
        (f"{NET} model.size=3", "unexpected keyword argument 'size'"),
        (f"{NET} model.sizes=[]", "IndexError: list index out of range (mine.py, line 11)"),
        (f"{NET} model.kind=a", "model.kind is set by cwcc"),
        (f"{NET} model.fault=nan", "must be finite"),
        (f"{NET} model.fault=shape", "[batch, length, vocabulary], here [8, 3, 24], not [8, 3, 25]"),
        (f"{NET} model.fault=tuple", "not a tuple"),
        (f"{NET} model.fault=exit", "SystemExit"),
        (f"{NET} model.fault=unseeded", "other weights each time"),
        (f"{NET} model.fault=state", "does not continue exactly"),
        (f"{NET} model.fault=ahead task._target_=mine.given", "causal mask"),
        (f"{NET} engine=native", "engine=torch"),
        (f"{NET} decay.targets=qk", "matrices, all"),
        (f"{NET} schedule=triggered schedule.until=bridge", "needs the built-in model"),
        ("task._target_=mine.nothing", "must return (train, test)"),
        ("task._target_=mine.given task.test=[]", "test has no examples"),
        ("task._target_=mine.given task.test=[a]", "expected (input, output)"),
        ("task._target_=mine.given task.test=[[a,0.5]]", "a word or a whole number"),
        ("schedule=triggered schedule.until=ood_acc", "schedule.until must be one of"),
        ("schedule=triggered schedule.fitted=99", "from 0 to 1"),
        ("schedule=triggered schedule.ratio=0.3", "needs a diagnostic"),
    ],
)
def test_a_fault_is_one_line(ask, line, cause):
    with pytest.raises(InputError, match=re.escape(cause)) as caught:
        ask(line)
    assert "\n" not in str(caught.value)


def test_local_code_outside_the_copy_is_refused(ask, tmp_path, monkeypatch):
    (tmp_path / "beside.py").write_text("")
    (tmp_path / "lib").mkdir()
    (tmp_path / "lib/hidden.py").write_text("")
    (tmp_path / "mine.py").write_text(f"{MINE}\nsys.path.append({str(tmp_path / 'lib')!r})")
    monkeypatch.syspath_prepend(tmp_path)
    for fault, module, advice in (
        ("path", "hidden", "PYTHONPATH"),
        ("dynamic", "beside", "import statement"),
    ):
        with pytest.raises(InputError, match=advice):
            ask(f"{NET} model.fault={fault}")
        del sys.modules[module]


def test_a_config_file_gives_fields_that_sweep_and_nest(specs, ask, write):
    write("model/net.yaml", "_target_: mine.Net\nsizes: [4]\nact: {_target_: torch.nn.ELU, alpha: 1}")
    write("experiment/wide.yaml", "model: net\nmodel.act.alpha: [2, 3]")
    runs = specs("--config-dir my +experiment=wide model.sizes=[6]")
    assert [Trainer(run).engine._model.act.alpha for run in runs] == [2, 3]
    assert Trainer(runs[0]).engine.weights()["head.weight"].shape == (24, 6)
    assert RunSpec.from_dict(runs[0].to_dict()) == runs[0]
    assert len(specs("--config-dir my +experiment=wide model=two_layer")) == 1
    with pytest.raises(InputError, match=r"did you mean model\.sizes"):
        ask("--config-dir my model=net model.size=3")
    with pytest.raises(InputError, match="belongs to the built-in model"):
        ask("--config-dir my model=net model.dim=3")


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
def test_an_experiment_file_can_give_a_list_or_a_comma_as_one_value(specs, write, content):
    write("free.py", "def given(**_):\n    return [('a', 'b')], [('b', 'a')]")
    write("experiment/mine.yaml", content)
    (run,) = specs("--config-dir my +experiment=mine")
    assert run.task.node == {"_target_": "free.given", "sizes": [32, 64], "label": "a,b", "tokens": [1, 2]}
    runs = specs("--config-dir my +experiment=mine task.tokens=5,10")
    assert [run.task.node["tokens"] for run in runs] == [5, 10]


def test_tokens_as_text_lists_or_numbers_are_one_dataset(specs):
    lines = "", "task.train=[[[a,b],[c]],[b,1]]"
    assert len({specs(f"task._target_=mine.given {line}")[0].task.digest for line in lines}) == 1


def test_the_triggered_preset_gives_every_arm_one_budget(specs, arms):
    assert len(specs("+experiment=triggered")) == 252
    schedules = arms("+experiment=triggered steps=2000 schedule.budget=10")
    assert schedules["triggered"] == [Triggered(width=500, strength=0.02)]
    assert schedules["constant"] == [Constant(0.005)]
