import json
from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from cwcc import Constant, Piecewise, Window
from cwcc.errors import InputError
from cwcc.spec import SGD, AdamW, ModelSpec, Muon, RunSpec
from cwcc.spec.decay import DecaySpec
from cwcc.spec.interventions import Reshuffle, WeightNoise, Withhold
from cwcc.spec.trajectory import segments
from cwcc.spec.weights import initial_weights, parameter_shapes
from cwcc.streams import batches
from cwcc.tasks.anchor import Anchor
from cwcc.tasks.modular import Modular
from cwcc.tasks.scan import Scan

PINNED = {
    "1e107b5a06d3048d": RunSpec(),
    "f1c604290be852b3": RunSpec(seed=1, engine="torch", optimizer=SGD(), schedule=Constant()),
    "a5ced6df6add3150": RunSpec(task=Modular(), decay=DecaySpec("decoupled"), schedule=Piecewise([(5, 1)])),
    "a6e75807bf6567a9": RunSpec(task=Scan(), model=ModelSpec(dim=32, tied_head=True)),
}


@pytest.mark.parametrize(("run_id", "spec"), PINNED.items())
def test_ids_stay_what_they_were_and_survive_a_file(run_id, spec):
    assert replace(spec, numerics=1).run_id == run_id != spec.run_id
    assert RunSpec.from_dict(json.loads(json.dumps(spec.to_dict())), numerics=1).run_id == run_id


# Runs that an earlier release trained in another way, by the id that it gave them.
REVISED = {
    "7baef616f189b39a": RunSpec(decay=DecaySpec("cautious")),
    "5eb6c87b1c2473ac": RunSpec(optimizer=Muon(), engine="torch"),
    "ff6805125b48a2a0": RunSpec(intervention=WeightNoise(targets="all")),
}


@pytest.mark.parametrize(("old_id", "spec"), REVISED.items())
def test_a_revised_run_has_a_new_id_and_a_stored_one_keeps_its_own(old_id, spec):
    saved = spec.to_dict()
    old = RunSpec.from_dict(
        {key: saved[key] for key in saved.keys() - {"revised", "init_seed", "batch_seed"}}
    )
    assert old.run_id == old_id != spec.run_id == RunSpec.from_dict(saved).run_id
    assert segments(old)[-1].trunk != segments(spec)[-1].trunk
    if spec.engine == "native":  # the steps before the window are still the baseline's
        assert segments(spec)[0].trunk == segments(RunSpec())[0].trunk


def test_a_seed_that_follows_the_runs_own_is_not_in_the_id():
    assert RunSpec(seed=3, init_seed=3, batch_seed=3) == RunSpec(seed=3) != RunSpec(seed=3, init_seed=0)


def test_the_spelling_of_a_number_is_not_in_the_id():
    one = RunSpec(steps=2e4, model=ModelSpec(gamma=1), schedule=Window(5e3, np.int64(10), -0.0))
    assert one.run_id == RunSpec(model=ModelSpec(gamma=1.0), schedule=Window(5000, 10, 0)).run_id


@pytest.mark.parametrize(
    ("make", "field"),
    [
        (lambda: ModelSpec(depth=100_000), "model.depth"),
        (lambda: ModelSpec(dim=100_000), "model.dim"),
        (lambda: RunSpec(batch_size=1e12), "batch_size"),
        (lambda: RunSpec(init_seed=-1), "init_seed"),
        (lambda: AdamW(lr_schedule="cosine", min_lr=1), "optimizer.min_lr"),
        (lambda: RunSpec(intervention=Reshuffle(), batch_size="full"), "batch_size"),
        (lambda: Withhold(examples="("), "intervention.examples"),
    ],
)
def test_bad_values_name_their_field(make, field):
    with pytest.raises(InputError, match=field):
        make()


def test_warm_up_reaches_the_rate_at_its_last_update():
    assert SGD(lr=1, warmup=4).rates(0, 6).tolist() == [0.25, 0.5, 0.75, 1, 1, 1]
    assert SGD(lr=1).rates(0, 2).tolist() == [1, 1]


@pytest.mark.parametrize(
    ("targets", "expected"),
    [
        ("head", "head"),
        ("qk", "blocks.0.q blocks.0.k blocks.1.q blocks.1.k"),
        ("ov_2+mlp_1", "blocks.0.up blocks.0.down blocks.1.v blocks.1.o"),
        ("layer_1", "blocks.0.q blocks.0.k blocks.0.v blocks.0.o blocks.0.up blocks.0.down"),
    ],
)
def test_components_reach_their_matrices(targets, expected):
    names = parameter_shapes(ModelSpec(attention_bias=True), 24, 3)
    assert list(filter(DecaySpec(targets=targets).reaches, names)) == [
        f"{n}.weight" for n in expected.split()
    ]


@pytest.mark.parametrize("targets", ["", "qk_0", "qk_3", "head_1", "all+", "embeddings_1", 7])
def test_bad_targets_are_refused(targets):
    with pytest.raises(InputError, match=r"decay\.targets"):
        RunSpec(decay=DecaySpec(targets=targets))


def test_a_batch_depends_on_its_seed_and_step_alone():
    whole = batches(3, 0, 300, 128, 720)
    assert np.array_equal(batches(3, 117, 205, 128, 720), whole[117:205])
    assert stats.chisquare(np.bincount(whole.ravel(), minlength=720)).pvalue > 1e-3
    assert not {row.tobytes() for row in whole} & {row.tobytes() for row in batches(4, 0, 300, 128, 720)}


def test_initial_weights_have_the_papers_scale():
    weights = initial_weights(
        ModelSpec(gamma=0.5, output_scale=0.1, token_scale=3, position_scale=0.2), Anchor().build(), seed=0
    )
    deviations = {"token": 1.5 / 8, "position": 0.1 / 8, "blocks.0.up": 0.5 / 8}
    deviations |= {"blocks.1.down": 0.05 / 16, "blocks.0.o": 0.05 / 8}
    for name, deviation in deviations.items():
        assert stats.kstest(weights[f"{name}.weight"].ravel(), "norm", (0, deviation)).pvalue > 1e-3
    assert not np.array_equal(weights["blocks.0.q.weight"], weights["blocks.0.k.weight"])
    assert (weights["norm.weight"] == 1).all() and not weights["blocks.0.up.bias"].any()
