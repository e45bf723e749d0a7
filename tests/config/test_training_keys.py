"""Interventions, the optimizer's settings and custom metrics, as far as the specs."""

from dataclasses import dataclass
from typing import ClassVar

import pytest

from cwcc.config import keys
from cwcc.config.request import read_spec
from cwcc.spec import OPTIMIZERS, SGD, AdamW, Muon
from cwcc.spec.interventions import INTERVENTIONS, Freeze, Intervention, ScaleRate, Windowed
from cwcc.spec.schedules import SCHEDULES, Constant, NoDecay, Piece, Schedule, Window

CODE = """

def flip(model, step, factor):
    for parameter in model.parameters():
        parameter.grad *= factor

def size(model, dataset, power=1):
    return sum(parameter.abs().pow(power).sum().item() for parameter in model.parameters())
"""


@pytest.mark.parametrize("kind", [kind for kind in INTERVENTIONS if kind != "none"])
def test_an_interventions_file_has_the_defaults_of_its_class(kind):
    spec = read_spec([f"intervention={kind}", "steps=400"])
    assert (spec.intervention, spec.schedule) == (INTERVENTIONS[kind](100, 100), NoDecay())


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("intervention=none,freeze", [(NoDecay(), Intervention()), (NoDecay(), Freeze())]),
        ("intervention=freeze schedule=constant", [(Constant(), Freeze())]),
        ("intervention=freeze schedule.start=7", [(Window(7), Freeze())]),
        (
            "intervention=lr intervention={start:10%,width:50,strength:2}",
            [(NoDecay(), ScaleRate(2000, 50, 2))],
        ),
        ("+experiment=basin seed=0 model.gamma=1 intervention=freeze", [(Window(), Freeze())]),
    ],
)
def test_an_intervention_comes_alone_unless_a_schedule_is_mentioned(specs, line, expected):
    assert [(spec.schedule, spec.intervention) for spec in specs(line)] == expected


@pytest.mark.parametrize(("other", "schedule"), [("{}", NoDecay()), ("{schedule.width: 9}", Window(width=9))])
def test_the_rule_holds_for_the_arms_of_a_preset(specs, write, other, schedule):
    write("experiment/mine.yaml", f"arms:\n  other: {other}\n  frozen: {{intervention: freeze}}\n")
    assert [spec.schedule for spec in specs("--config-dir my +experiment=mine")] == [schedule, NoDecay()]


def test_the_optimizers_settings(specs):
    line = "steps=1000 optimizer.warmup=10% optimizer.lr_schedule=cosine optimizer.clip=1 batch_size=full"
    runs = specs(f"{line} optimizer.weight_decay=0.1 optimizer=adamw,sgd,muon")
    shared = {"warmup": 100, "lr_schedule": "cosine", "lr_steps": 1000, "clip": 1, "weight_decay": 0.1}
    assert [run.optimizer for run in runs] == [kind(**shared) for kind in (AdamW, SGD, Muon)]
    assert (runs[0].batch_size, runs[2].engine) == ("full", "torch")
    assert specs(f"{line} optimizer.lr_steps=200%")[0].optimizer.lr_steps == 2000


def test_a_dose_too_small_to_matter_gets_one_warning_with_the_largest_figure(ask):
    # 1 − exp(−3e-3 × 4e-3 × 5000) is 5.8%.
    (notice,) = ask("task=modular schedule.strength=1e-3,4e-3,1").notices
    assert "in 2 of 3 runs" in notice
    assert "6%" in notice


def test_custom_code_gets_its_own_fields_and_cwcc_keeps_the_rest(specs, tmp_path):
    (tmp_path / "mine.py").write_text(CODE)
    (run,) = specs(
        "task=additive task.train_examples=50 task.test_examples=50 model.dim=8 steps=400 "
        "intervention._target_=mine.flip intervention.factor=-1 intervention.start=50% "
        "optimizer._target_=torch.optim.RMSprop optimizer.alpha=0.9 optimizer.warmup=1% "
        "+metrics.size._target_=mine.size +metrics.size.power=2 +metrics.size.every=200"
    )
    assert (run.schedule, run.engine) == (NoDecay(), "torch")
    assert run.intervention.window == range(200, 300)
    assert run.intervention.code.node == {"_target_": "mine.flip", "factor": -1}
    assert (run.optimizer.lr, run.optimizer.warmup) == (3e-3, 4)
    assert run.optimizer.code.node == {"_target_": "torch.optim.RMSprop", "alpha": 0.9}
    ((name, metric),) = run.metrics.named
    assert (name, metric.every, metric.code.node) == ("size", 200, {"_target_": "mine.size", "power": 2})


@dataclass(frozen=True)
class Pulse(Schedule):
    kind: ClassVar[str] = "new"
    at: int = 0
    strength: float = 1.0

    def _pieces(self):
        return [Piece(self.at, self.strength), Piece(self.at + 1, 0.0)]


@dataclass(frozen=True)
class Heavy(SGD):
    kind: ClassVar[str] = "new"
    masses: tuple[float, ...] = ()


@dataclass(frozen=True)
class Shake(Windowed):
    kind: ClassVar[str] = "new"
    period: int = 1


@pytest.fixture
def _new_kinds(monkeypatch):
    def forget():
        for function in vars(keys).values():
            getattr(function, "cache_clear", list)()

    for registry, kind in ((SCHEDULES, Pulse), (OPTIMIZERS, Heavy), (INTERVENTIONS, Shake)):
        monkeypatch.setitem(registry, "new", kind)
    forget()
    yield
    forget()


@pytest.mark.usefixtures("_new_kinds")
def test_a_new_kind_needs_only_its_class_its_registration_and_its_file(specs, write):
    for group in ("schedule", "optimizer", "intervention"):
        write(f"{group}/new.yaml", "kind: new\n")
    write("experiment/mine.yaml", "optimizer: new\noptimizer.masses: [1, 2]\n")
    line = "steps=100 schedule=new schedule.at=50% intervention=new intervention.period=10%"
    (run,) = specs(f"--config-dir my +experiment=mine {line}")
    assert (run.schedule, run.intervention) == (Pulse(50), Shake(25, 25, 10))
    assert list(run.optimizer.masses) == [1, 2]
