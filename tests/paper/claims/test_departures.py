import pytest

from cwcc.config.request import read_request
from cwcc.paper.claims import CLAIMS
from cwcc.paper.claims.evidence import Evidence
from cwcc.paper.claims.overrides import departures
from cwcc.paper.values import EXPERIMENTS
from cwcc.search.rounds import settings_frame


def sweeps(tmp_path, experiments, overrides=""):
    return read_request([f"+experiment={experiments}", f"output_dir={tmp_path}", *overrides.split()]).sweeps


def departed(sweep):
    return {text for m in sweep.members for text in departures(sweep.experiment, m.arm, m.spec.to_dict())}


@pytest.mark.extended
def test_the_presets_are_the_papers_settings_and_have_every_run_that_a_claim_needs(tmp_path):
    for sweep in sweeps(tmp_path, ",".join(EXPERIMENTS), "seed=1000"):
        assert not departed(sweep)
        runs = Evidence(sweep.experiment, settings_frame(sweep))
        for claim in CLAIMS:
            if claim.experiment == sweep.experiment:
                counts = {len(runs.rows(cell)) for cell in claim.cells + claim.baseline}
                assert counts == {5 if claim.experiment == "grokking" else 1}


@pytest.mark.parametrize(
    ("experiment", "overrides", "expected"),
    [
        ("window_scan", "engine=torch eval_every=500 model.gamma=0.8", ""),
        ("window_scan", "steps=2000", "steps=2000"),
        ("window_scan", "decay.mode=shrink model.tied_head=true", "decay.mode=shrink model.tied_head=true"),
        ("window_scan", "optimizer=sgd task.seed=7", "optimizer.kind=sgd task.seed=7"),
        ("window_scan", "schedule.strength=8e-3", "schedule.strength=0.008 schedule.strength=0.002"),
        ("budget", "schedule.start=7500", "schedule.start=7500"),  # the paper's, but for one arm only
        ("condensation", "eval_every=500", "eval_every=500"),
        ("optimizers", "optimizer.momentum=0.5", "optimizer.momentum=0.5"),
        ("grokking", "decay.mode=decoupled optimizer.lr=3e-3", "decay.mode=decoupled optimizer.lr=0.003"),
        ("window_scan", "model.causal=true", "model.causal=true"),
        ("basin", "intervention=lr optimizer.clip=1", "intervention.kind=lr optimizer.clip=1"),
        ("scan_jump", "model.causal=false", "model.causal=false"),
    ],
)
def test_a_departure_is_named(tmp_path, experiment, overrides, expected):
    (sweep,) = sweeps(tmp_path, experiment, f"seed=3 {overrides}")
    assert departed(sweep) == set(expected.split())
