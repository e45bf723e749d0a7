import json

import pandas as pd
import pytest

from cwcc.cli import main
from cwcc.config.request import read_spec
from cwcc.search import probes, rounds
from cwcc.search.edges import Probe
from cwcc.search.held_out import split_held_out
from cwcc.search.window_question import read_question
from cwcc.spec.schedules import NoDecay, Window
from cwcc.store import Store
from cwcc.sweep.launch import Outcome

TINY = ["steps=40", "model.dim=8", "batch_size=8", "hydra/launcher=basic"]


def found(capsys, *words):
    assert main(["find-window", *words, "--json"]) == 0
    return json.loads(capsys.readouterr().out)


def test_a_planted_edge_is_found_confirmed_and_never_trained_twice(tmp_path, capsys, monkeypatch):
    """The runs are real. Runs this small learn nothing, so only their accuracy is planted."""
    scored = {}

    def accuracy(self, store, spec, dataset, part):
        scored.setdefault(spec.seed, set()).add(len(part))
        return float(getattr(spec.schedule, "start", 0) >= 9)

    monkeypatch.setattr(probes.Probes, "_accuracy", accuracy)
    words = ["--recovery", "5", *TINY, "seed=3,5", f"output_dir={tmp_path}", "--resolution=3"]
    result = found(capsys, *words)
    assert (result["found"], result["opens"], result["closes"]) == (True, [6, 9], None)
    assert (result["opens_in_range"], result["closes_in_range"]) == (True, False)
    assert result["confidence"] < 0.95 and result["confirmation"]["confirmed"]
    assert scored == {3: {160}, 5: {160}} | {seed: {144} for seed in range(6, 12)}  # 10 and 9 pairs

    runs = Store(tmp_path).runs()
    windows = [run.spec for run in runs if isinstance(run.spec.schedule, Window)]
    assert {(spec.schedule.width, spec.steps - spec.schedule.start) for spec in windows} == {(10, 15)}
    assert read_spec([*result["overrides"], "seed=6"]) in windows
    assert result["steps_trained"] == sum(run.steps_trained for run in runs) <= result["most_steps"]
    assert result["steps_trained"] < sum(run.step for run in runs)

    assert main(["find-window", *words]) == 0
    text = capsys.readouterr().out
    assert "between onsets 6 and 9" in text and "no edge in range" in text and "Trained 0 steps." in text
    assert "Confirmed on seeds 6 to 11" in text


@pytest.mark.extended
def test_a_sequence_task_from_files_that_is_only_memorized_has_no_window(tmp_path, capsys):
    (tmp_path / "train.txt").write_text("IN: a OUT: A\nIN: b b OUT: B B\nIN: c OUT: C D E\n")
    (tmp_path / "test.txt").write_text("IN: a b OUT: E D C B A\nIN: b c OUT: D A E C B\n")
    task = ["task=files", f"task.train={tmp_path}/train.txt", f"task.test={tmp_path}/test.txt"]
    result = found(capsys, *TINY, *task, "seed=0", f"output_dir={tmp_path}/out", "--resolution", "50%")
    assert (result["found"], result["verdict"]) == (False, "no_window")
    assert result["opens"] is result["closes"] is result["overrides"] is result["confirmation"] is None


@pytest.mark.parametrize(
    ("baseline", "window", "verdict", "remedy"),
    [(1.0, 1.0, "no_window", ""), (0.3, 0.3, "unfitted", "more steps"), (1.0, 0.3, "unfitted", "a weaker")],
)
def test_only_probes_that_fit_can_rule_out_a_window(
    tmp_path, capsys, monkeypatch, baseline, window, verdict, remedy
):
    def train(self, sweep, confirming):
        fits = [baseline if member.arm == "none" else window for member in sweep.members]
        return pd.DataFrame({"status": "done", "train_acc": fits, "part_acc": 0.1, "part_chance": 0.1})

    monkeypatch.setattr(probes.Probes, "train", train)
    result = found(capsys, *TINY, f"output_dir={tmp_path}")
    assert result["verdict"] == verdict
    assert [remedy in line for line in result["warnings"]] == [True] * bool(remedy)


@pytest.mark.parametrize(
    ("words", "schedule"),
    [
        (["intervention=freeze", "optimizer.lr_schedule=cosine", "optimizer.warmup=4"], NoDecay()),
        (["intervention=lr", "schedule=window", "schedule.start=25%", "schedule.width=25%"], Window(10, 10)),
    ],
)
def test_an_interventions_window_moves_and_the_schedule_stays(tmp_path, capsys, monkeypatch, words, schedule):
    specs = []

    def train(self, sweep, confirming):
        specs.extend(member.spec for member in sweep.members)
        scores = [float(member.spec.intervention.window.start >= 9) for member in sweep.members]
        return pd.DataFrame({"status": "done", "train_acc": 1.0, "part_acc": scores, "part_chance": 0.1})

    monkeypatch.setattr(probes.Probes, "train", train)
    result = found(capsys, *TINY, *words, "seed=0,1", f"output_dir={tmp_path}", "--resolution=3")
    assert result["opens"] == [6, 9]
    assert {spec.schedule for spec in specs} == {schedule}
    assert {len(spec.intervention.window) for spec in specs} == {0, 10}
    assert read_spec([*result["overrides"], "seed=2"]) in specs


def test_the_parts_add_up_to_the_stored_accuracy_even_without_checkpoints(tmp_path):
    question = read_question([*TINY, "seed=0", "task.keys=3", f"output_dir={tmp_path}"])
    real, store = probes.Probes(question, ""), Store(tmp_path)
    real.search([Probe(20, 0)])
    (run,) = store.runs()
    dataset = store.dataset(run.spec)
    for trained in (40, 120):
        right = [
            real._accuracy(store, run.spec, dataset, part) * len(part) for part in split_held_out(dataset)
        ]
        assert sum(right) / len(dataset.test) == pytest.approx(run.metrics["ood_acc"]) and sum(right) > 0
        assert real.steps_trained == trained
        for checkpoint in tmp_path.rglob("*.safetensors"):
            checkpoint.unlink()


@pytest.mark.parametrize("status", [1, 130])
def test_an_unfinished_round_gives_no_answer(tmp_path, capsys, monkeypatch, status):
    monkeypatch.setattr(rounds, "run_sweeps", lambda *_, **__: Outcome(status, (), 0))
    assert main(["find-window", *TINY, f"output_dir={tmp_path}", "--json"]) == status
    assert capsys.readouterr().out == ""


def test_the_default_search_costs_at_most_half_the_papers_scans(tmp_path):
    question = read_question([f"output_dir={tmp_path}"])
    assert question.most_steps_a_seed <= 330_000
    assert (question.onsets.last, question.onsets.resolution, question.rule.confidence) == (15_000, 100, 0.95)
    assert (question.seeds, question.fresh_seeds) == (tuple(range(16)), tuple(range(16, 32)))
    assert all(spec.task.seed == seed for seed, spec in question.specs.items())


@pytest.mark.extended
def test_a_dry_run_states_the_most_and_writes_nothing(tmp_path, capsys):
    words = [*TINY, "schedule.width=8", "schedule.budget=2", f"output_dir={tmp_path}/out", "--dry-run"]
    plan = found(capsys, *words)
    assert (plan["range"], plan["strength"]) == ([0, 32], 0.25)
    assert main(["find-window", *words]) == 0
    assert f"At most {plan['most_steps']:,} steps" in capsys.readouterr().out
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["schedule.start=5"], "leave it out"),
        (["intervention=lr", "intervention.start=5"], "intervention.start is what"),
        (["seed=auto"], "fixed set of seeds"),
        (["schedule=constant"], "can only be window"),
        (["model.gamma=0.5,1.1"], "one config at a time"),
        (["schedule.width=100%"], "no onset to choose"),
        (["schedule.strength=0"], "above 0"),
        (["--level", "50"], "--level must be below 1"),
        (["--level", "0.9"], "'seed=range("),
        (["--confidence", "high"], "--confidence must be a finite number"),
        (["--resolution", "0"], "--resolution must be at least 1"),
        (["--recovery", "0.1"], "write 10%"),
        (["--recovery"], "expected one argument"),
        (["--levle=0.5"], "--levle"),
    ],
)
def test_bad_input_gets_one_line_before_any_work(tmp_path, capsys, words, message):
    assert main(["find-window", *TINY, f"output_dir={tmp_path}/out", *words]) == 2
    out, err = capsys.readouterr()
    assert message in err and err.count("\n") == 1 and not out and not (tmp_path / "out").exists()
