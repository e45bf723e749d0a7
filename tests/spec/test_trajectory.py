"""Two runs have the same trunk at a step exactly where they have the same weights there."""

from dataclasses import fields, replace
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cwcc.engines.native.support import unsupported
from cwcc.engines.trainer import Trainer
from cwcc.record import Record
from cwcc.spec import OPTIMIZERS, SGD, AdamW, ModelSpec, RunSpec
from cwcc.spec.decay import DecaySpec
from cwcc.spec.interventions import INTERVENTIONS, Freeze
from cwcc.spec.schedules import SCHEDULES, Constant, NoDecay, Piecewise, Triggered, Window
from cwcc.spec.trajectory import segments, segments_taken, trunk_at
from cwcc.tasks.anchor import Anchor

RAMP = Piecewise([(5, 0), (9, 1), (30, 0)], "linear")
# As the first release computed them.
FIRST_TRUNKS = {
    "e6d764a73c62332a 3d361d8854c0e9a6 7154063e9f4cefc2": RunSpec(),
    "1bc7c895f80a11c0": RunSpec(schedule=NoDecay(), optimizer=AdamW(warmup=7)),
    "78c533befe8292ee": RunSpec(schedule=Constant(), optimizer=SGD(), engine="torch"),
    "e6d764a73c62332a b65cf5f989e5eddb 414858b127062ab7": RunSpec(
        schedule=RAMP, decay=DecaySpec("shrink", "qk"), steps=20
    ),
    "9b6776ed39d038ad": RunSpec(schedule=Triggered(), model=ModelSpec(causal=False)),
}


@pytest.mark.parametrize(("trunks", "spec"), FIRST_TRUNKS.items())
def test_trunks_change_with_the_numerics_version_alone(trunks, spec):
    assert [segment.trunk for segment in segments(replace(spec, numerics=1))] == trunks.split()
    assert not any(segment.trunk in trunks for segment in segments(spec))


BASE = RunSpec(
    steps=6,
    eval_every=1,
    batch_size=4,
    task=Anchor(4, 3),
    model=ModelSpec(dim=16),
    schedule=Window(2, 2, 0.1),
)
# One example of each kind of part. A kind that is not here is taken with its defaults.
EXAMPLES = {
    "sgd": SGD(lr_schedule="linear"),
    **{name: kind(1, 3) for name, kind in INTERVENTIONS.items() if name != "none"},
    "label_noise": INTERVENTIONS["label_noise"](1, 3, 1.0),  # strong enough to act at every step
    "norm_cap": INTERVENTIONS["norm_cap"](1, 3, 0.01),
    "withhold": INTERVENTIONS["withhold"](1, 3, "^[01]"),
    "window": BASE.schedule,
    "piecewise": Piecewise([(1, 0.1), (4, 0.0)]),
    "triggered": Triggered(0.0, 3, 0.1, "weight_norm_sq", 0.5),
}
# Another value for every setting. A new setting needs one here, and then has to pass the test below.
OTHER_VALUES = {
    "seed": 1, "steps": 9, "batch_size": 5, "eval_every": 4, "task": Anchor(4, 3, seed=1),
    "model.depth": 1, "model.dim": 32, "model.heads": 1, "model.gamma": 0.5, "model.causal": False,
    "model.attention_bias": True, "model.tied_head": True, "model.output_scale": 0.5,
    "optimizer.lr": 0.02, "optimizer.warmup": 3, "optimizer.betas": (0.5, 0.5), "optimizer.eps": 0.1,
    "optimizer.momentum": 0.5, "optimizer.nesterov": False, "optimizer.lr_schedule": "cosine",
    "optimizer.lr_steps": 4, "optimizer.clip": 0.01, "optimizer.weight_decay": 0.5,
    "intervention.start": 2, "intervention.width": 1, "intervention.strength": 0.9,
    "intervention.targets": "qk", "intervention.examples": "^2", "init_seed": 1, "batch_seed": 1,
    "model.token_scale": 0.5, "model.position_scale": 0.5, "optimizer.min_lr": 1e-3,
    "schedule.start": 3, "schedule.width": 1, "schedule.strength": 0.2, "schedule.interpolate": "linear",
    "schedule.points": ((1, 0.1), (3, 0.2)), "schedule.fitted": 1.0, "schedule.until": "condensation",
    "schedule.ratio": 0.9999,
    "decay.mode": "shrink", "decay.targets": "qk",
}  # fmt: skip
NEEDS_A_BUILD = {"model.dim", "model.heads"}  # tried on the torch engine, which compiles nothing
LAST_BITS = {"engine": "torch", "device": "cuda", "numerics": 1}


def _settings():
    for item in fields(RunSpec):
        value = getattr(BASE, item.name)
        if item.name == "metrics":  # tests/sweep/test_interventions.py shows that they change no weight
            continue
        if not isinstance(value, Record) or item.name == "task":
            yield from [] if item.name in LAST_BITS else [pytest.param(BASE, item.name, id=item.name)]
            continue
        kinds = {"optimizer": OPTIMIZERS, "schedule": SCHEDULES, "intervention": INTERVENTIONS}.get(item.name)
        for part in [EXAMPLES.get(name) or kind() for name, kind in kinds.items()] if kinds else [value]:
            for setting in fields(part):
                if setting.name in ("init", "given"):  # see test_starting_points.py
                    continue
                key, spec = f"{item.name}.{setting.name}", replace(BASE, **{item.name: part})
                yield pytest.param(spec, key, id=f"{type(part).__name__}-{key}")


def _history(spec):
    trainer = Trainer(spec)
    for step in range(1, BASE.steps + 1):
        trainer.advance(step)
        weights = b"".join(array.tobytes() for array in trainer.engine.weights().values())
        yield trunk_at(segments_taken(spec, trainer.schedule_memory()), step), weights


@pytest.mark.parametrize(("spec", "key"), list(_settings()))
def test_every_setting_is_accounted_for(spec, key):
    assert key in OTHER_VALUES, f"give {key} another value in OTHER_VALUES"
    spec = replace(spec, engine="torch") if key in NEEDS_A_BUILD or unsupported(spec) else spec
    part, _, name = key.partition(".")
    value = (
        2 if (key, spec.intervention.kind) == ("intervention.strength", "reshuffle") else OTHER_VALUES[key]
    )
    value = replace(getattr(spec, part), **{name: value}) if name else value
    other = replace(spec, **{part: value})
    assert other.run_id != spec.run_id or other == spec  # a constant rate has no end
    steps = zip(_history(spec), _history(other), strict=True)
    same = [(first[0] == second[0], first[1] == second[1]) for first, second in steps]
    assert (True, False) not in same, "runs with different weights would share a trunk"
    if not spec.schedule.reacts:  # two rules may happen to decide alike
        assert same[-1][0] == same[-1][1], "runs with the same weights would not share a trunk"


@pytest.mark.parametrize(("key", "value"), LAST_BITS.items())
def test_what_moves_only_the_last_bits_has_trunks_of_its_own(key, value):
    other = replace(BASE, **{key: value})
    assert other.run_id != BASE.run_id and segments(other)[0].trunk != segments(BASE)[0].trunk


starts, widths = st.integers(0, 4), st.integers(1, 4)
windows = st.builds(Window, starts, widths, st.sampled_from([0.0, 0.1]))
frozen = st.builds(
    RunSpec, steps=st.integers(1, 8), schedule=windows, intervention=st.builds(Freeze, starts, widths)
)


@given(st.lists(frozen, min_size=2, max_size=8))
def test_the_effects_of_several_parts_merge(specs):
    pairs = set()
    for spec in specs:
        path = segments(spec)
        assert all(first.end == second.start for first, second in pairwise(path))
        updates = [(spec.schedule(step), step in spec.intervention.window) for step in range(spec.steps)]
        pairs |= {((trunk_at(path, stop), stop), tuple(updates[:stop])) for stop in range(1, spec.steps + 1)}
    assert len(pairs) == len({name for name, _ in pairs}) == len({history for _, history in pairs})


def test_a_reacting_schedule_follows_every_segment_without_decay_until_it_reacts():
    spec = RunSpec(steps=9, schedule=Triggered(), intervention=Freeze(2, 3))
    undecayed, path = segments(replace(spec, schedule=NoDecay())), segments_taken(spec, (4, 9, 0))
    shared = [trunk_at(path, step) == trunk_at(undecayed, step) for step in range(1, 10)]
    assert shared == [True] * 4 + [False] * 5
    assert trunk_at(path, 9) != trunk_at(segments(replace(spec, intervention=Freeze(2, 4))), 9)
