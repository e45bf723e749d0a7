import json

import numpy as np
import pytest

from cwcc.cli import main
from cwcc.config.request import read_spec
from cwcc.search import question
from cwcc.search.rounds import settings_frame
from cwcc.search.window import FindWindow
from cwcc.spec.budget import budget
from cwcc.spec.schedules import NoDecay, Window
from cwcc.store import Store
from cwcc.sweep.launch import Outcome

TINY = ["steps=40", "model.dim=16", "batch_size=8", "hydra/launcher=basic", "--resolution=3"]


def found(capsys, *words):
    assert main(["find-window", *words, "--json"]) == 0
    return [json.loads(line) for line in capsys.readouterr().out.splitlines()]


def opens_at(runs, edge, part="schedule"):
    return runs.assign(train_acc=1.0, ood_acc=np.where(runs[f"{part}.start"] >= edge, 0.95, 0.1))


@pytest.fixture
def planted(tmp_path, capsys, monkeypatch):
    """Search with `results(runs)` in place of training. Returns the answers, and the specs asked for."""

    def search(results, *words):
        specs = set()

        def read(self, store, sweep):
            specs.update(member.spec for member in sweep.members)
            return results(settings_frame(sweep).assign(status="done", chance=0.1))

        monkeypatch.setattr(question, "run_sweeps", lambda s, *_, **__: Outcome(0, (tmp_path,) * len(s), 0))
        monkeypatch.setattr("cwcc.search.answer.save", lambda *_: None)
        monkeypatch.setattr(FindWindow, "read", read)
        return found(capsys, *TINY, "looks=[8]", *words, f"output_dir={tmp_path}"), specs

    return search


@pytest.mark.extended
def test_real_runs_are_logged_saved_and_never_trained_twice(tmp_path, capsys, monkeypatch):
    """Runs this small learn nothing, so their accuracy is planted."""
    read = FindWindow.read
    monkeypatch.setattr(FindWindow, "read", lambda *given: opens_at(read(*given), 9))
    words = ["--recovery", "5", *TINY, "seed=range(3,11)", "logger=tensorboard", f"output_dir={tmp_path}"]
    (result,) = found(capsys, *words)
    assert (result["found"], result["opens"], result["closes"]) == (True, [6, 9], None)
    assert (result["opens_in_range"], result["closes_in_range"]) == (True, False)
    assert 0 < result["gain"][0] < 0.85 < result["gain"][1]
    assert {(p["onset"] >= 9, p["side"], p["reasoned"]) for p in result["probes"]} == {
        (False, "outside", 0),
        (True, "inside", 8),
    }
    assert result["confirmation"]["confirmed"] and result["confirmation"]["seeds"] == list(range(11, 23))

    runs = Store(tmp_path).runs()
    windows = [run.spec for run in runs if isinstance(run.spec.schedule, Window)]
    assert {(spec.schedule.width, spec.steps - spec.schedule.start) for spec in windows} == {(10, 15)}
    assert read_spec([*result["overrides"], "seed=11"]) in windows
    assert result["steps_trained"] == sum(run.steps_trained for run in runs) <= result["most_steps"]
    assert len(list(tmp_path.glob("tensorboard/*/*/events*"))) >= len(runs)

    assert main(["find-window", *words]) == 0
    (saved,) = tmp_path.glob("sweeps/*/window.json")
    (record,) = json.loads(saved.read_text())
    assert f"{record['text']}\n\nTrained 0 steps." in capsys.readouterr().out
    assert record["opens"] == [6, 9] and saved.with_suffix(".png").is_file()


@pytest.mark.extended
def test_callbacks_hear_of_each_run_and_an_answer_with_no_window_is_saved(tmp_path, capsys):
    pickle = "+hydra.callbacks.p._target_=hydra.experimental.callbacks.PickleJobInfoCallback"
    words = ["seed=0", "--resolution=30", pickle, "hydra.output_subdir=.hydra", f"output_dir={tmp_path}"]
    (result,) = found(capsys, *TINY, *words)
    assert result["verdict"] == "unfitted"
    assert len(list(tmp_path.glob("runs/*/.hydra/job_return.pickle"))) == 4
    assert len(list(tmp_path.glob("sweeps/*/window.*"))) == 3


def test_a_sweep_gets_an_answer_for_each_setting_and_their_edges_are_compared(planted):
    answers, specs = planted(lambda runs: opens_at(runs, 18 * runs["model.gamma"]), "model.gamma=0.5,1")
    assert [(each["setting"], each["opens"]) for each in answers] == [
        ({"model.gamma": 0.5}, [6, 9]),
        ({"model.gamma": 1}, [15, 18]),
    ]
    _, low, high = answers[1]["later_than_first"]["opens"]
    assert 0 < low <= 9 <= high
    assert read_spec([*answers[1]["overrides"], "seed=8"]) in specs


def test_a_loss_is_better_when_it_is_lower_and_level_moves_the_edge(planted):
    def results(runs):
        return opens_at(runs, 99).assign(ood_loss=40 - runs["schedule.start"].fillna(0))

    (answer,), _ = planted(results, "metric=ood_loss", "--level=0.25", "seed_start=7")
    assert (answer["opens"], answer["seeds"]) == ([6, 9], list(range(7, 15)))
    assert answer["confirmation"]["confirmed"]


def test_advice_that_fails_on_fresh_seeds_is_not_confirmed(planted):
    (answer,), _ = planted(lambda runs: opens_at(runs, np.where(runs["seed"] < 8, 9, 99)))
    assert answer["found"] and not answer["confirmation"]["confirmed"]


@pytest.mark.parametrize(
    ("without", "within", "score", "seeds", "verdict", "remedy"),
    [
        (1.0, 1.0, 0.1, 24, "no_window", ""),
        (1.0, 1.0, 0.1, 2, "undecided", ""),
        (1.0, 1.0, 0.0, 2, "undecided", "metric"),
        (1.0, 1.0, 0.9, 6, "reasons_without_decay", ""),
        (0.3, 0.3, 0.1, 6, "unfitted", "steps"),
        (1.0, 0.3, 0.1, 6, "unfitted", "recovery"),
    ],
)
def test_verdicts_other_than_a_window(planted, without, within, score, seeds, verdict, remedy):
    def results(runs):
        return runs.assign(train_acc=np.where(runs["arm"] == "none", without, within), ood_acc=score)

    (answer,), _ = planted(results, f"looks=[{seeds}]", "--resolution=50%")
    assert answer["verdict"] == verdict
    assert answer["opens"] is answer["closes"] is answer["overrides"] is answer["confirmation"] is None
    assert [remedy in line for line in answer["warnings"]] == ([True] if remedy else [])


@pytest.mark.parametrize(
    ("words", "schedule"),
    [
        ("intervention=freeze optimizer.lr_schedule=cosine optimizer.warmup=4", NoDecay()),
        ("intervention=lr schedule=window schedule.start=25%", Window(10, 10)),
    ],
)
@pytest.mark.extended
def test_an_interventions_window_moves_and_the_schedule_stays(planted, words, schedule):
    (answer,), specs = planted(lambda runs: opens_at(runs, 9, "intervention"), *words.split())
    assert answer["opens"] == [6, 9]
    assert {(spec.schedule, len(spec.intervention.window)) for spec in specs} == {
        (schedule, 0),
        (schedule, 10),
    }
    assert read_spec([*answer["overrides"], "seed=8"]) in specs


def test_under_a_falling_rate_every_probe_has_its_budget_and_its_recovery(planted):
    words = ["optimizer.lr_schedule=cosine", "schedule.budget=0.1", "recovery=4"]
    _, specs = planted(lambda runs: opens_at(runs, 9), *words)
    assert {round(budget(spec), 9) for spec in specs} == {0, 0.1}
    assert {spec.optimizer.lr_steps for spec in specs} == {40} == {max(spec.steps for spec in specs)}


@pytest.mark.parametrize("status", [1, 130])
def test_an_unfinished_round_gives_no_answer(tmp_path, capsys, monkeypatch, status):
    monkeypatch.setattr(question, "run_sweeps", lambda *_, **__: Outcome(status, (tmp_path,), 0))
    assert main(["find-window", *TINY, f"output_dir={tmp_path}", "--json"]) == status
    assert capsys.readouterr().out == ""


@pytest.mark.extended
def test_a_dry_run_states_the_most_and_writes_nothing(tmp_path, capsys):
    words = [*TINY, "schedule.width=8", "schedule.budget=2", f"output_dir={tmp_path}/out", "--dry-run"]
    (plan,) = found(capsys, *words)
    assert (plan["range"], plan["strength"]) == ([0, 32], 0.25)
    assert main(["find-window", *words, "model.gamma=0.5,1.1"]) == 0
    text = capsys.readouterr().out
    assert text.count(f"{plan['most_steps']:,} steps") == 2
    assert "γ = 1.1\nSearching" in text
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("words", "named"),
    [
        ("schedule.start=5", "schedule.start"),
        ("intervention=lr intervention.start=5", "intervention.start"),
        ("schedule=constant", "schedule"),
        ("reference=window", "reference"),
        ("schedule.width=100%", "schedule.width"),
        ("optimizer.lr_schedule=cosine --recovery=30", "recovery"),
        ("schedule.strength=0", "schedule.strength"),
        ("--accuracy 0.01", "--accuracy"),
        ("--level 50", "--level"),
        ("--confidence high", "--confidence"),
        ("--resolution 0", "--resolution"),
        ("--recovery 0.1", "recovery"),
        ("--recovery", "--recovery"),
        ("--levle=0.5", "--levle"),
    ],
)
def test_bad_input_gets_one_line_before_any_work(tmp_path, capsys, words, named):
    assert main(["find-window", *TINY, f"output_dir={tmp_path}/out", *words.split()]) == 2
    out, err = capsys.readouterr()
    assert named in err and err.count("\n") == 1 and not out and not (tmp_path / "out").exists()
