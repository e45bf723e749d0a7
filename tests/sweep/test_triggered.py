"""A triggered run must be the fixed window whose ends are read off the metrics of other, pure runs."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cwcc.analysis import load_metrics, load_model, load_runs, training_curves
from cwcc.analysis.summary import summary_table
from cwcc.engines.trainer import Trainer
from cwcc.errors import InputError
from cwcc.spec.schedules import NoDecay, Triggered, Window
from cwcc.store.writer import RunWriter
from cwcc.sweep import launch

pytestmark = pytest.mark.usefixtures("inline")

RULE = Triggered(fitted=0.5, width=45, strength=0.05)
UNTIL = replace(RULE, until="weight_norm_sq", ratio=0.9)


@pytest.fixture
def twin(lab):
    def window(spec):
        rule, undecayed = spec.schedule, replace(spec, schedule=NoDecay())

        def evaluations(pure):
            return {step: row for step, row in lab.alone(pure)[0].items() if step % spec.eval_every == 0}

        fitted = [step for step, row in evaluations(undecayed).items() if row["train_acc"] >= rule.fitted]
        if not fitted:
            return undecayed
        start, width = fitted[0], rule.width
        if rule.until != "none":
            rows = evaluations(replace(spec, schedule=Window(start, width, rule.strength)))
            goal = rule.ratio * rows[start][rule.until]
            width = min([width, *(at - start for at in rows if at > start and rows[at][rule.until] <= goal)])
        return replace(spec, schedule=Window(start, width, rule.strength))

    return window


@pytest.fixture
def spec(lab):
    return lambda schedule=RULE, **changes: lab.spec(**{"schedule": schedule, "steps": 200, **changes})


def test_it_is_a_window_and_shares_the_trunk_up_to_its_opening(lab, spec, twin):
    triggered = [spec(), spec(UNTIL)]
    pure = [spec(NoDecay()), spec(Window(10, 10, 0.05)), spec(Window(180, 10, 0.05))]
    plain, closed = (twin(each).schedule for each in triggered)
    assert 10 < plain.start < 150 and closed.width < plain.width
    outcome = lab.run([*pure, *triggered])
    lab.check(triggered, twin)
    lab.check(pure)
    assert lab.runs()[spec(UNTIL).run_id].realised == closed.to_dict()
    assert outcome.steps_trained == 200 + 190 + 20 + 2 * (200 - plain.start)


def test_rows_that_a_trunk_holds_for_others_decide_nothing(lab, spec, twin):
    fine, coarse = spec(eval_every=5), spec(eval_every=60)
    assert twin(fine).schedule.start < twin(coarse).schedule.start
    lab.run([spec(Window(onset, 10, 0.05), eval_every=5) for onset in range(15, 200, 20)])
    assert lab.run([fine, coarse]).steps_trained < 400 - twin(coarse).schedule.start
    lab.check([fine, coarse], twin)


@pytest.mark.parametrize("rule", [replace(RULE, fitted=0), replace(RULE, fitted=1)])
def test_it_may_open_at_once_or_never(lab, spec, twin, rule):
    lab.run([spec(rule, steps=25), spec(NoDecay(), steps=25)])
    lab.check([spec(rule, steps=25)], twin)
    lab.check([spec(NoDecay(), steps=25)])
    runs = load_runs(lab.root).set_index("schedule.kind")
    assert runs.loc["triggered", "budget"] == (0 if rule.fitted else 1.25)


def test_more_steps_continue_it_from_before_at_and_after_each_decision(lab, spec, twin):
    window = twin(spec(UNTIL)).schedule
    ends, done = (window.start, window.start + window.width), 0
    for steps in sorted({end + offset for end in ends for offset in (-3, 0, 3)}):
        lab.expect([spec(UNTIL, steps=steps)], steps - done, twin)
        done = steps


def test_a_failed_run_resumes_from_its_own_checkpoint_on_either_side(lab, spec, twin, monkeypatch):
    monkeypatch.setattr(launch, "CHECKPOINT_SECONDS", 0)
    save, start = RunWriter.save, twin(spec(UNTIL)).schedule.start
    failures = [start - 10, start, start + 10]

    def failing(self, step, state, rows):
        save(self, step, state, rows)
        if failures and step >= failures[0]:
            raise RuntimeError(failures.pop(0))

    monkeypatch.setattr(RunWriter, "save", failing)
    outcomes = [lab.run([spec(UNTIL)]) for _ in range(4)]
    assert [outcome.status for outcome in outcomes] == [1, 1, 1, 0]
    assert outcomes[-1].steps_trained == 200 - start - 10
    lab.check([spec(UNTIL)], twin)


@pytest.mark.extended
def test_frames_figures_and_replay_show_what_happened(lab, spec, twin):
    specs = [spec(UNTIL, seed=seed) for seed in (0, 1)]
    windows = [twin(each).schedule for each in specs]
    assert windows[0] != windows[1]
    lab.run(specs)
    runs = load_runs(lab.root).sort_values("seed")
    assert runs["onset"].tolist() == [window.start for window in windows]
    assert runs["budget"].tolist() == pytest.approx([window.width * 0.05 for window in windows])
    assert summary_table(runs)["budget"].tolist() == pytest.approx([runs["budget"].mean()])
    patches = training_curves(load_metrics(lab.root)).axes[0].patches
    shaded = {(patch.get_x(), patch.get_width()) for patch in patches}
    assert shaded == {(window.start, window.width) for window in windows}
    pure = Trainer(twin(specs[0]))
    for step in (windows[0].start - 3, windows[0].start + 3, 197):
        pure.advance(step)
        replayed = load_model(lab.root, specs[0].run_id, step).state_dict()
        assert all(np.array_equal(replayed[name], value) for name, value in pure.engine.weights().items())


@given(st.lists(st.tuples(st.floats(0, 1), st.floats(1, 4)), max_size=12), st.sampled_from([0.5, 2]))
def test_the_rule_needs_no_held_out_column(values, ratio):
    rows = {10 * at: {"train_acc": fit, "condensation": value} for at, (fit, value) in enumerate(values)}
    rule = Triggered(0.5, 45, 1.0, "condensation", ratio)
    strengths, reference, left = [], None, 0
    for step in range(10 * len(values)):
        fit, value = values[step // 10]
        if step % 10 == 0 and reference is None and fit >= 0.5:
            reference, left = value, 45
        elif step % 10 == 0 and left and (value <= reference / 2 if ratio < 1 else value >= reference * 2):
            left = 0
        strengths.append(float(left > 0))
        left = max(left - 1, 0)
    assert rule.realised(rule.recall(rows, 10)).values(0, len(strengths)).tolist() == strengths


def test_it_is_never_mistaken_for_a_function_of_the_step():
    with pytest.raises(InputError, match="outside a training run"):
        RULE(0)
