from dataclasses import replace

from hypothesis import given, settings
from hypothesis import strategies as st

from cwcc.spec import AdamW, RunSpec
from cwcc.spec.decay import DecaySpec
from cwcc.spec.schedules import Constant, NoDecay, Piecewise, Window
from cwcc.sweep.plan import make_plan

strengths = st.sampled_from([0.0, 0.1, 0.2])
schedules = st.one_of(
    st.just(NoDecay()),
    st.builds(Constant, strengths),
    st.builds(Window, st.integers(0, 8), st.integers(1, 6), strengths),
    st.dictionaries(st.integers(0, 9), strengths, min_size=1).map(lambda at: Piecewise(sorted(at.items()))),
)
specs = st.builds(
    RunSpec,
    seed=st.integers(0, 1),
    steps=st.integers(1, 10),
    eval_every=st.integers(1, 3),
    schedule=schedules,
    optimizer=st.builds(AdamW, warmup=st.sampled_from([0, 1, 3])),
    decay=st.builds(DecaySpec, st.sampled_from(["coupled", "shrink"])),
)


def history(spec, stop):
    """Everything that the first `stop` updates depend on, spelt out."""
    updates = zip(spec.optimizer.rates(0, stop), spec.schedule.values(0, stop), strict=True)
    return spec.seed, tuple((rate, strength, spec.decay if strength else None) for rate, strength in updates)


@settings(max_examples=60)
@given(st.lists(specs, min_size=1, max_size=12, unique_by=lambda spec: spec.run_id))
def test_each_distinct_update_is_planned_exactly_once(runs):
    plan = make_plan(runs)
    by_id = {spec.run_id: spec for spec in runs}
    planned = [
        history(by_id[job.run_id], step + 1)
        for job in plan.jobs
        for step in range(job.begin, job.begin + job.steps)
    ]
    assert plan.steps == len(planned) == len(set(planned))
    assert set(planned) == {history(spec, step + 1) for spec in runs for step in range(spec.steps)}

    earlier = {}
    for job in plan.jobs:
        if job.parent:
            parent = earlier[job.parent]
            assert parent.begin < job.begin <= parent.begin + parent.steps
            assert history(by_id[job.parent], job.begin) == history(by_id[job.run_id], job.begin)
            assert by_id[job.run_id].eval_every in dict(plan.forks[job.trunk])[job.begin]
            assert parent.work > job.work
        earlier[job.run_id] = job


def test_the_window_scan_trains_its_trunks_once_and_first():
    arms = [NoDecay(), Constant(), *(Window(start) for start in range(0, 15_001, 2500))]
    runs = [replace(RunSpec(seed=seed), schedule=arm) for seed in range(3) for arm in arms]
    plan = make_plan(runs)
    assert plan.steps == 382_500
    first = sorted(plan.jobs, key=lambda job: -job.work)[:3]
    assert [job.config["schedule"] for job in first] == [{"kind": "none"}] * 3
