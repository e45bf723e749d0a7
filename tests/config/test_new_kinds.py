"""A part's keys come from its class."""

from dataclasses import dataclass
from typing import ClassVar

import pytest

from cwcc.spec import OPTIMIZERS, SGD
from cwcc.spec.interventions import INTERVENTIONS, Windowed
from cwcc.spec.schedules import SCHEDULES, Piece, Schedule


@pytest.mark.parametrize("kind", ["lr", "freeze", "weight_noise", "label_noise", "norm_cap"])
def test_an_interventions_file_has_the_defaults_of_its_class(specs, kind):
    assert specs(f"intervention={kind} steps=400")[0].intervention == INTERVENTIONS[kind](100, 100)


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


def test_a_new_kind_needs_only_its_class_its_registration_and_its_file(specs, write, mine, monkeypatch):
    for registry, kind in ((SCHEDULES, Pulse), (OPTIMIZERS, Heavy), (INTERVENTIONS, Shake)):
        monkeypatch.setitem(registry, "new", kind)
    for group in ("schedule", "optimizer", "intervention"):
        write(f"{group}/new.yaml", "kind: new")
    line = mine("optimizer: new\noptimizer.masses: [1, 2]")
    (run,) = specs(line + "steps=100 schedule=new schedule.at=50% intervention=new intervention.period=10%")
    assert (run.schedule, run.intervention, list(run.optimizer.masses)) == (
        Pulse(50),
        Shake(25, 25, 10),
        [1, 2],
    )
