from dataclasses import replace

import pytest
import torch

from cwcc import Constant, NoDecay, Window
from cwcc.errors import InputError
from cwcc.spec import SGD, AdamW, RunSpec
from cwcc.spec.budget import budget, budget_range, require_partial_decay, weak_dose_warning, weight
from cwcc.spec.decay import DecaySpec
from cwcc.spec.interventions import ScaleRate
from cwcc.spec.schedules import Triggered

COSINE = RunSpec(steps=400, optimizer=AdamW(lr_schedule="cosine"), decay=DecaySpec("decoupled"))
SHRINK = DecaySpec("shrink")


@pytest.mark.parametrize("start", [0, 100, 300])
def test_the_budget_weighs_each_step_by_its_rate(start):
    rates = (1 + torch.cos(torch.pi * torch.arange(start, start + 100) / 400)) / 2
    spec = replace(COSINE, schedule=Window(start, 100, 2))
    assert [budget(spec), 2 * weight(spec, start, start + 100)] == pytest.approx(
        [2 * rates.sum().item()] * 2, 1e-5
    )
    assert budget(replace(spec, decay=SHRINK)) == budget(replace(spec, optimizer=AdamW())) == 200


def test_the_budget_under_another_rate_or_a_trigger():
    assert budget(RunSpec(schedule=Window(0, 10, 1), intervention=ScaleRate(5, 10, 3))) == 20
    assert budget_range(replace(COSINE, schedule=Triggered(width=1, strength=2))) == (0, 2)


@pytest.mark.parametrize(
    ("settings", "field"),
    [
        ({"schedule": Constant(1.5), "decay": SHRINK}, "schedule.strength"),
        ({"schedule": Triggered(strength=1), "decay": SHRINK}, "schedule.strength"),
        ({"schedule": Constant(400), "decay": DecaySpec("cautious")}, "schedule.strength"),
        ({"schedule": Constant(4), "optimizer": SGD(), "intervention": ScaleRate()}, "schedule.strength"),
        ({"optimizer": AdamW(weight_decay=400)}, "optimizer.weight_decay"),
    ],
)
def test_decay_that_takes_all_of_a_weight_is_refused(settings, field):
    with pytest.raises(InputError, match=field):
        require_partial_decay(RunSpec(**settings))


def test_a_large_strength_is_accepted_where_the_step_stays_small():
    assert require_partial_decay(replace(COSINE, schedule=Window(300, 100, 1000))) is None
    assert require_partial_decay(RunSpec(schedule=Constant(1000))) is None


def test_a_dose_that_cannot_matter_gets_a_warning_with_its_figure():
    weak = RunSpec(decay=DecaySpec("decoupled"))
    assert f"{1 - (1 - 3e-3 * 4e-3) ** 5000:.0%}" in weak_dose_warning(weak)
    for spec in (RunSpec(), replace(weak, schedule=NoDecay()), replace(weak, schedule=Window(strength=0.1))):
        assert weak_dose_warning(spec) is None
