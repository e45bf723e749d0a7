import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from cwcc.analysis import load_runs, write_report
from cwcc.config.request import read_request
from cwcc.errors import InputError
from cwcc.search import auto
from cwcc.search.looks import Looks
from cwcc.search.rounds import in_rounds
from cwcc.sweep.launch import Outcome

TINY = "steps=8 eval_every=8 model.dim=8 batch_size=8 task.keys=4 task.anchors=3 hydra/launcher=basic"
TWO = "schedule=none,window schedule.start=2 schedule.width=2"


def request(tmp_path, words):
    return read_request(["seed=auto", *words.split(), f"output_dir={tmp_path}"])


def simulate(comparisons, accuracy, status=lambda spec: "done"):
    """The real rounds, with `accuracy(spec)` in place of training. Returns the answers and the runs."""

    def train(sweeps):
        specs = [member.spec for member in sweeps[name].members]
        columns = {
            "run_id": [spec.run_id for spec in specs],
            "ood_acc": list(map(accuracy, specs)),
            "status": list(map(status, specs)),
        }
        return {name: pd.DataFrame(columns | {"chance": 0.0625, "train_acc": 1.0})}

    (name,) = comparisons.plan
    *_, tables = in_rounds(comparisons.plan, comparisons.choose, train, {})
    return comparisons.answers(name, tables), tables[name]


def onset(spec):
    return getattr(spec.schedule, "start", None)


def share_wrong(comparisons, truth, sweeps):
    """The differences are bimodal, and half of them lie on each side of a value that parts two answers.

    That value is 0 without an effect, and the margin of 0.15 with one. No case is harder.
    """
    random, wrong = np.random.default_rng(0), 0
    for _ in range(sweeps):
        noise = random.uniform(0, 0.05, (8, 48))
        sign = random.choice([-1, 1], (8, 48))
        gaps = sign * (0.4 + noise) if truth == "no different" else np.where(sign > 0, 0.45, 0.1) + noise

        def accuracy(spec, gaps=gaps):
            return 0.5 + (0 if onset(spec) is None else gaps[onset(spec), spec.seed])

        answers = simulate(comparisons, accuracy)[0]["answer"]
        wrong += any(answer != truth and not answer.startswith("unsettled") for answer in answers)
    return wrong / sweeps


@pytest.mark.parametrize("truth", ["no different", pytest.param("better", marks=pytest.mark.extended)])
def test_wrong_answers_are_no_commoner_than_stated(tmp_path, truth):
    comparisons = auto.comparisons_of(request(tmp_path, f"{TWO} looks=[6,9,12,17,25,37,48]"))
    assert share_wrong(comparisons, truth, 150) <= 0.05


@pytest.mark.extended
def test_uncorrected_looks_would_fail_that_test(tmp_path, monkeypatch):
    comparisons = auto.comparisons_of(request(tmp_path, f"{TWO} looks=[6,9,12,17,25,37,48]"))
    monkeypatch.setattr(Looks, "confidence", lambda self, error_rate: 1 - error_rate)
    assert share_wrong(comparisons, "no different", 150) > 0.05


@pytest.mark.extended
def test_uncorrected_questions_would_err_too_often(tmp_path):
    comparisons = auto.comparisons_of(request(tmp_path, f"{TWO} schedule.start=range(8) looks=[17]"))
    assert share_wrong(comparisons, "no different", 200) <= 0.05
    comparisons.error_rate *= 8
    assert share_wrong(comparisons, "no different", 200) > 0.05


def test_only_open_questions_get_more_seeds_and_a_settled_answer_stays(tmp_path):
    comparisons = auto.comparisons_of(request(tmp_path, f"{TWO} schedule.start=1,2,3,4,5 seed_start=100"))

    def accuracy(spec):
        index = spec.seed - 100
        by_onset = {
            None: 0.4,
            1: 0.9 if index < 12 else 0.0,  # would be worse, if its later seeds were ever read
            2: 0.4,  # every seed ties
            3: 0.9 if index == 0 else 0.1,
            4: 0.9 if index % 2 else 0.1,
            5: np.nan,
        }
        return by_onset[onset(spec)]

    answers, runs = simulate(comparisons, accuracy, lambda spec: "diverged" if onset(spec) == 5 else "done")
    unsettled = "unsettled at 48 seeds"
    assert list(answers["answer"]) == ["better", "no different", "worse", unsettled, unsettled]
    assert list(answers["seeds"]) == [12, 12, 24, 48, 48]
    assert list(answers["difference"]) == pytest.approx([0.5, 0, -0.3, 0.1, 0.0625 - 0.4])
    assert "too many to judge" in answers["note"][4]
    assert len(runs) == 48 + 12 + 12 + 24 + 48 + 48


@pytest.mark.parametrize("questions", [1, 3, 8, 40])
def test_the_seeds_that_must_agree_are_the_sign_tests(questions):
    looks = Looks((12, 24, 48))
    for seeds in looks.counts:
        enough = [
            k
            for k in range(seeds // 2, seeds + 1)
            if stats.binomtest(k, seeds).pvalue <= 0.05 / questions / 3
        ]
        assert looks.must_agree(seeds, 0.05 / questions) == min(enough, default=None)
    assert looks.usable(0.05 / questions).counts == ((24, 48) if questions == 40 else looks.counts)


@pytest.mark.parametrize(
    ("words", "questions", "same"),
    [
        ("+experiment=window_scan", 8, []),
        ("+experiment=optimizers", 8, ["optimizer"]),
        ("+experiment=phase_diagram", 30, ["model"]),  # a strength of 0 is no decay
        ("+experiment=optimizers reference=constant", 8, ["optimizer"]),
        ("+experiment=grokking reference=constant", 5, ["strength"]),
        (
            "+experiment=window_scan schedule=window,constant schedule.strength=4e-3,8e-3 reference=constant",
            14,
            ["budget"],
        ),
        ("schedule=none,window decay.mode=coupled,shrink steps=6000,7000", 4, ["steps"]),
        ("schedule=constant,window reference=constant", 1, []),
        ("intervention=none,lr,freeze schedule=none,window", 5, []),
        ("schedule=none,window optimizer.weight_decay=0.1", 1, ["optimizer"]),
        ("schedule=none optimizer.weight_decay=0,0.1", 1, []),
    ],
)
def test_each_setting_meets_its_own_reference(tmp_path, words, questions, same):
    asked = request(tmp_path, f"{words} looks=[2]")
    comparisons = auto.comparisons_of(asked)
    specs = {member.spec.run_id: member.spec for member in asked.sweeps[0].members}
    read = {
        "strength": lambda s: s.schedule.strength,
        "budget": lambda s: round(s.schedule.budget(s.steps), 6),
    }
    assert comparisons.count == questions
    (pairs,) = comparisons._pairs.values()
    for pair in pairs:
        for run, other in zip(map(specs.get, pair.runs), map(specs.get, pair.references), strict=True):
            assert (
                other.schedule.kind == "constant" if "reference" in words else not other.schedule.budget(9999)
            )
            assert other.intervention.kind == "none"
            for key in ("seed", *same):
                value = read.get(key, lambda spec, key=key: getattr(spec, key))
                assert value(run) == value(other)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("schedule.start=0,100", "as in schedule=none,window, or give reference=ARM"),
        ("intervention=lr", "as in intervention=none,lr, or give"),
        ("schedule=none", "nothing to compare"),
        ("+experiment=window_scan reference=nine", "choose from none, constant, window"),
        ("+experiment=window_scan reference=window", "settings that match"),
    ],
)
def test_a_sweep_with_no_clear_reference_is_refused_before_any_work(tmp_path, words, message):
    with pytest.raises(InputError, match=re.escape(message)):
        auto.add_seeds(request(tmp_path / "out", f"{words} looks=[2]"))
    assert not (tmp_path / "out").exists()


def test_real_rounds_give_answers_and_resume(tmp_path, capsys):
    asked = request(tmp_path, f"{TINY} {TWO} schedule.strength=1e-9 looks=[3,7,9]")
    outcome, text = auto.add_seeds(asked)
    assert "3 seeds cannot settle any of 1 question" in capsys.readouterr().err
    (directory,) = outcome.directories
    answers, runs = pd.read_csv(directory / "answers.csv"), load_runs(directory)
    assert [
        answers.columns[0],
        *answers.columns[-6:],
    ] == ["arm", "reference", "difference", "low", "high", "seeds", "answer"]
    assert answers.loc[0, ["reference", "seeds", "answer"]].tolist() == ["none", 7, "no different"]
    assert sorted(runs["seed"]) == sorted(2 * list(range(7)))
    assert "no different" in text and "no run on either side fitted" in text
    assert Looks.load(directory) == Looks((7, 9))
    assert auto.add_seeds(asked) == (replace(outcome, steps_trained=0), text)
    page = write_report(tmp_path).read_text("utf-8")
    assert "no different" in page and "try more steps before more seeds" in page


@pytest.mark.parametrize("status", [1, 130])
def test_an_unfinished_round_gives_no_answer(tmp_path, status):
    outcome, text = auto.add_seeds(request(tmp_path, TWO), lambda sweeps: Outcome(status, (tmp_path,), 5))
    assert (outcome, text) == (Outcome(status, (tmp_path,), 5), "")
    assert not (tmp_path / "answers.csv").exists()


def test_a_dry_run_gives_the_least_and_the_most(tmp_path):
    text = auto.dry_run_rounds(request(tmp_path / "out", f"{TINY} {TWO}"))
    steps_a_seed = 8 + 8 - 2
    assert re.findall(r"Steps: (\d+) to train", text) == [str(12 * steps_a_seed), str(48 * steps_a_seed)]
    assert not (tmp_path / "out").exists()
