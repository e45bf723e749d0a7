import json
import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from cwcc.analysis import load_runs, paired_difference
from cwcc.config.request import read_request
from cwcc.errors import InputError
from cwcc.search import question
from cwcc.search.auto import Comparisons, add_seeds
from cwcc.search.looks import Looks
from cwcc.search.question import in_rounds
from cwcc.search.rounds import settings_frame
from cwcc.spec.budget import budget
from cwcc.sweep.launch import Outcome

TINY = "steps=8 eval_every=8 model.dim=16 batch_size=8 task.keys=4 task.anchors=3 hydra/launcher=basic"
TWO = "schedule=none,window schedule.start=2 schedule.width=2"


@pytest.fixture(autouse=True)
def _in_an_empty_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def request(words):
    return read_request(["seed=auto", *words.split()])


def simulate(comparisons, results):
    """Go through the real rounds, where `results(runs)` gives the columns that training would."""
    runs = settings_frame(comparisons.plan[""]).assign(status="done", chance=0.0625, train_acc=1.0)
    for columns in results(runs):
        trained = runs.assign(**columns).set_index("run_id", drop=False)

        def train(sweeps, trained=trained):
            return {"": trained.loc[[member.spec.run_id for member in sweeps[""].members]]}

        *_, tables = in_rounds(comparisons, train)
        yield comparisons.answers("", tables), tables[""]


def answers_of(comparisons, gains, trials):
    """Each trial's answers, where each window gains `gains(random, count)` over a score of 0.15."""
    random = np.random.default_rng(0)

    def results(runs):
        for _ in range(trials):
            gain = gains(random, len(runs)) * (runs["schedule.kind"] == "window")
            yield {"ood_acc": (0.15 + gain + random.normal(0, 0.02, len(runs))).clip(0, 1)}

    return [set(answers["answer"]) for answers, _ in simulate(comparisons, results)]


@pytest.mark.parametrize("trials", [10, pytest.param(200, marks=pytest.mark.extended)])
def test_a_gain_in_a_quarter_of_the_seeds_is_not_called_no_different(trials):
    comparisons = Comparisons(request(TWO))
    answers = answers_of(comparisons, lambda random, n: 0.8 * (random.random(n) < 0.25), trials)
    assert answers.count({"no different"}) <= 0.05 * trials < answers.count({"better"})


@pytest.mark.extended
def test_the_questions_and_the_looks_share_the_error_rate():
    asked = request(f"{TWO} schedule.start=range(4) looks=[7,12,24] metric=ood_loss")
    comparisons, random = Comparisons(asked), np.random.default_rng(0)

    def noise(runs):
        return ({"ood_loss": random.normal(size=len(runs))} for _ in range(100))

    def share_wrong():
        return np.mean([a["answer"].isin(["better", "worse"]).any() for a, _ in simulate(comparisons, noise)])

    assert share_wrong() <= 0.1
    comparisons.error_rate *= 12
    assert share_wrong() > 0.15


def test_only_open_questions_get_more_seeds_and_a_settled_answer_stays():
    comparisons = Comparisons(request(f"{TWO} schedule.start=range(1,7) seed_start=100"))

    def results(runs):
        index, onset = runs["seed"] - 100, runs["schedule.start"].fillna(0).astype(int)
        by_onset = [
            0.2 + 0.3 * (index >= 12),
            np.where(index < 12, 1.0, 0.0),  # would change, if its later seeds were ever read
            0.2 + 0.3 * (index >= 12),  # every seed ties
            0.0 * index,
            np.where(index % 2, 0.9, 0.0),
            np.nan * index,
            0.2 + 0.3 * (index >= 12),
        ]
        status = np.where(onset == 5, "diverged", "done")
        yield {"ood_acc": np.choose(onset, by_onset), "status": status}

    ((answers, runs),) = simulate(comparisons, results)
    unsettled = "unsettled at 48 seeds"
    assert list(answers["answer"]) == [
        "better",
        "no different",
        "worse",
        unsettled,
        unsettled,
        "no different",
    ]
    assert list(answers["seeds"]) == [12, 48, 24, 48, 48, 48]
    assert list(answers["difference"]) == pytest.approx([0.8, 0, -0.35, 0.025, -0.425, 0])
    assert "diverged" in answers["note"][4]
    assert len(runs) == 48 + sum(answers["seeds"])


@pytest.mark.parametrize(
    ("words", "questions", "same"),
    [
        ("+experiment=window_scan", 8, None),
        ("+experiment=optimizers", 8, lambda spec: spec.optimizer),
        ("+experiment=phase_diagram", 30, lambda spec: spec.model),  # a strength of 0 is no decay
        ("+experiment=optimizers reference=constant", 8, lambda spec: spec.optimizer),
        ("+experiment=grokking reference=constant", 5, lambda spec: spec.schedule.strength),
        (
            "+experiment=window_scan schedule=window,constant schedule.strength=4e-3,8e-3 reference=constant",
            14,
            lambda spec: round(budget(spec), 6),
        ),
        ("schedule=none,window decay.mode=coupled,shrink steps=6000,7000", 4, lambda spec: spec.steps),
        ("schedule=constant,window reference=constant", 1, None),
        ("intervention=none,lr,freeze schedule=none,window", 5, None),
        ("schedule=none,window optimizer.weight_decay=0.1", 1, lambda spec: spec.optimizer),
        ("schedule=none optimizer.weight_decay=0,0.1", 1, None),
    ],
)
def test_each_setting_meets_its_own_reference(words, questions, same):
    asked = request(f"{words} looks=[2]")
    specs = {member.spec.run_id: member.spec for member in asked.sweeps[0].members}
    (pairs,) = Comparisons(asked).pairs.values()
    assert len(pairs) == questions
    for pair in pairs:
        for run, other in zip(*(map(specs.get, side["run_id"]) for side in pair[1:]), strict=True):
            assert other.schedule.kind == "constant" if "reference" in words else not budget(other)
            assert (other.seed, other.intervention.kind) == (run.seed, "none")
            assert same is None or same(run) == same(other)


@pytest.mark.parametrize(
    ("words", "named"),
    [
        ("schedule.start=0,100", "schedule=none"),
        ("intervention=lr", "reference"),
        ("schedule=none", "nothing to compare"),
        ("+experiment=window_scan reference=nine", "reference=nine"),
        ("+experiment=window_scan reference=window", "schedule.start"),
    ],
)
def test_a_sweep_with_no_clear_reference_is_refused_before_any_work(tmp_path, words, named):
    with pytest.raises(InputError, match=named):
        add_seeds(request(f"{words} looks=[2]"))
    assert not any(tmp_path.iterdir())


def test_real_rounds_resume_and_keep_the_answers_to_every_reference():
    words = f"{TINY} {TWO} schedule.start=0,2 looks=[3,7,9]"
    outcome, text = add_seeds(request(words))
    (directory,) = outcome.directories
    assert Looks.load(directory) == Looks((9,))  # fewer seeds could settle nothing
    assert add_seeds(request(words)) == (replace(outcome, steps_trained=0), text)
    add_seeds(request(f"{words} reference=schedule.start=0"))

    answers = pd.read_csv(directory / "answers.csv")
    assert list(answers["reference"]) == ["none", "none", "schedule.start=0", "schedule.start=0"]
    assert set(answers["answer"]) == {"no verdict"}
    assert answers["note"].str.contains("fitted").all() and "fitted" in text
    expected = paired_difference(load_runs(directory), "none")["difference"]
    assert list(answers["difference"][:2]) == pytest.approx(list(expected))


@pytest.mark.parametrize("status", [1, 130])
def test_an_unfinished_round_gives_no_answer(tmp_path, monkeypatch, status):
    outcome = Outcome(status, (tmp_path,), 5)
    monkeypatch.setattr(question, "run_sweeps", lambda *_, **__: outcome)
    assert add_seeds(request(TWO)) == (outcome, "")
    assert not (tmp_path / "answers.csv").exists()


@pytest.mark.extended
def test_stored_runs_that_lack_the_metric_are_refused(tmp_path):
    words = f"{TINY} {TWO} looks=[6] metric=grad_norm"
    add_seeds(request(words))
    path = next(tmp_path.glob("outputs/runs/*/result.json"))
    result = json.loads(path.read_text())
    del result["metrics"]["grad_norm"], result["checksum"]
    path.write_text(json.dumps(result))
    with pytest.raises(InputError, match=f"grad_norm: run {path.parent.name}"):
        add_seeds(request(words))


def test_a_dry_run_gives_the_least_and_the_most(tmp_path, capsys):
    assert add_seeds(request(f"{TINY} {TWO} --dry-run")) == (None, "")
    steps = re.findall(r"Steps: (\d+) to train", capsys.readouterr().out)
    assert steps == [str(seeds * (8 + 8 - 2)) for seeds in (12, 48)]
    assert not any(tmp_path.iterdir())
