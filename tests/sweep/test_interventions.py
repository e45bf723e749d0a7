"""Whatever a sweep mixes, a run that forks or resumes has the bits of the run trained alone."""

import csv
import shutil
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from cwcc.engines.trainer import Trainer
from cwcc.spec import AdamW, ModelSpec
from cwcc.spec.interventions import (
    Freeze,
    Intervention,
    LabelNoise,
    NormCap,
    Reshuffle,
    ScaleRate,
    WeightNoise,
    Withhold,
)
from cwcc.spec.metrics import Metrics
from cwcc.spec.schedules import Constant, NoDecay, Triggered, Window
from cwcc.spec.weights import initial_weights
from cwcc.store.writer import RunWriter
from cwcc.sweep import launch
from cwcc.tasks.anchor import Anchor

pytestmark = pytest.mark.usefixtures("inline")

# It also spoils the model that it is given, which must be a copy.
METRIC = """
def corner(model, dataset):
    values = {"first": model.token.weight[0, 0].item(), "last": model.token.weight[-1, -1].item()}
    model.token.weight.data.zero_()
    return values
"""
MODEL = ModelSpec(dim=16, causal=False)
GIVEN = MODEL.starting_from(initial_weights(MODEL, Anchor(4, 3).build(), seed=7))
starts, widths = st.sampled_from([0, 3, 6]), st.sampled_from([2, 5])
changes = st.fixed_dictionaries(
    {
        "init_seed": st.sampled_from([None, None, None, 1]),
        "batch_seed": st.sampled_from([None, None, None, 1]),
        "model": st.sampled_from(
            [MODEL] * 5 + [GIVEN, GIVEN, replace(MODEL, token_scale=2), replace(MODEL, position_scale=0)]
        ),
        "steps": st.sampled_from([5, 9, 12]),
        "eval_every": st.sampled_from([2, 4]),
        "schedule": st.one_of(
            st.sampled_from([NoDecay(), Constant(0.01), Triggered(0.2, 3, 0.01)]),
            st.builds(Window, starts, widths, st.just(0.01)),
        ),
        "intervention": st.one_of(
            st.just(Intervention()),
            *(
                st.builds(kind, starts, widths)
                for kind in (ScaleRate, Freeze, WeightNoise, LabelNoise, NormCap, Reshuffle)
            ),
            st.builds(Withhold, starts, widths, st.just("^[01] ")),
        ),
    }
)
# A sweep's runs have few optimizers and metrics between them, or they would seldom share anything.
optimizers = st.sampled_from(
    [
        AdamW(0.03),
        AdamW(0.03, 2, lr_schedule="cosine", lr_steps=12, min_lr=0.01),
        AdamW(0.03, lr_schedule="linear"),
    ]
)
sweeps = st.lists(st.lists(st.tuples(changes, st.booleans()), min_size=3, max_size=7), min_size=1, max_size=2)


@pytest.fixture
def metrics(tmp_path):
    (tmp_path / "probes.py").write_text(METRIC)
    return Metrics.read({"corner": {"_target_": "probes.corner", "every": 4}}, [tmp_path])


def check(store, spec):
    """The run alone has no custom metric, so this also shows that measuring changes no weight."""
    alone = Trainer(replace(spec, metrics=Metrics()))
    rows = list(csv.DictReader(store.read_metrics(store.run(spec.run_id)).decode().splitlines()))
    assert [int(row["step"]) for row in rows] == [*range(0, spec.steps, spec.eval_every), spec.steps]
    for row in rows:
        step, strength, *values = map(float, row.values())
        alone.advance(int(step))
        expected, table = list(alone.metrics().values()), alone.engine.weights()["token.weight"]
        if spec.metrics.named:
            due = step % 4 == 0 or step == spec.steps
            expected += [table[0, 0].item(), table[-1, -1].item()] if due else [np.nan] * 2
        np.testing.assert_array_equal(values, expected)
        assert strength == spec.schedule.realised(alone.schedule_memory())(step)
    state = store.nearest_checkpoint(spec, spec.steps).state
    assert {name: array.tobytes() for name, array in state.items()} == {
        name: array.tobytes() for name, array in alone.state().items()
    }


@pytest.mark.parametrize(
    "engine", ["native", *(pytest.param(name, marks=pytest.mark.extended) for name in ("torch", "hybrid"))]
)
@settings(max_examples=10, suppress_health_check=list(HealthCheck))
@given(sweeps=sweeps, optimizer=optimizers, crash=st.sampled_from([4, 8, None]))
def test_every_fork_and_resumption_is_the_run_alone(lab, metrics, engine, sweeps, optimizer, crash):
    shutil.rmtree(lab.root, ignore_errors=True)
    save = RunWriter.save

    def crashing(self, step, state, rows):
        save(self, step, state, rows)
        if step == crash:
            raise RuntimeError

    for sweep in sweeps:
        specs = [
            lab.spec(**change, engine=engine, optimizer=optimizer, metrics=metrics if measured else Metrics())
            for change, measured in sweep
        ]
        if crash:
            with pytest.MonkeyPatch.context() as patch:
                patch.setattr(launch, "CHECKPOINT_SECONDS", 0)
                patch.setattr(RunWriter, "save", crashing)
                lab.run(specs)
        assert lab.run(specs).status == 0
        for spec in specs:
            check(lab.store, spec)


def test_interventions_share_the_trunk_and_keep_a_fork_at_their_onset(lab):
    assert lab.run([lab.spec(intervention=NormCap(20, 10))]).steps_trained == 40
    specs = [lab.spec(intervention=each) for each in (Freeze(20, 10), Freeze(20, 5), ScaleRate(25, 5))]
    lab.expect(specs, 20 + 15 + 20)
