import pytest

from cwcc.analysis.selection import Found
from cwcc.config.request import read_request
from cwcc.paper.claims import CLAIMS, judge
from cwcc.paper.claims.overrides import departures
from cwcc.paper.claims.run_table import run_table
from cwcc.paper.values import EXPERIMENTS
from cwcc.store import Run, Store


def sweeps(tmp_path, experiments, overrides=""):
    return read_request([f"+experiment={experiments}", f"output_dir={tmp_path}", *overrides.split()]).sweeps


def departed(sweep):
    return {text for m in sweep.members for text in departures(sweep.experiment, m.arm, m.spec.to_dict())}


def test_the_presets_are_the_papers_settings_and_have_every_run_that_a_claim_needs(tmp_path):
    for sweep in sweeps(tmp_path, ",".join(EXPERIMENTS), "seed=1000"):
        assert not departed(sweep)
        pending = [Run(m.spec.run_id, "pending", m.spec.to_dict(), 0, 0, {}, [], 0.0) for m in sweep.members]
        members = [
            Found(Store(tmp_path), run, sweep.experiment, member.arm)
            for run, member in zip(pending, sweep.members, strict=True)
        ]
        table = run_table(sweep.experiment, members).assign(status="done", chance=0.06, ood_token_acc=0.5)
        varied = 28.0 + 4 * table.index
        table = table.assign(ood_acc=0.6 + varied / 1000, grok_step=varied)
        table = table.assign(early_condensation=varied, early_bridge=varied / 1000)
        claims = [claim for claim in CLAIMS if claim.experiment == sweep.experiment]
        assert set(judge({sweep.experiment: table}, claims)["verdict"]) == {"inconclusive"}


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
