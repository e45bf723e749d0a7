"""The study's driver, on made-up outcomes in place of training."""

import shutil

import pytest

from cwcc.search.rounds import settings_frame
from experiments.studies.interventions import STUDY
from experiments.studies.lab import Lab
from experiments.studies.study import ROOT

IN_THE_PRESET = {"lr": 10, "weight_noise": 0.01, "label_noise": 0.3, "norm_cap": 0.1}
BEST_DECAY = {"coupled": 4e-3, "decoupled": 2, "cautious": 8}


@pytest.fixture
def conduct(tmp_path, monkeypatch):
    (tmp_path / STUDY.page).parent.mkdir(parents=True)
    shutil.copy(ROOT / STUDY.page, tmp_path / STUDY.page)

    def run(best):
        def score(spec):
            change = spec.intervention
            if change.kind == "freeze":
                return (
                    0.9
                    if spec.schedule.kind == "window" and change.targets != "qk_2"
                    else 0.1 + 0.01 * (change.targets == "qk")
                )
            if change.kind != "none":
                return 0.1 + 0.01 * (change.strength == best[change.kind])
            return 0.9 if spec.schedule(5000) == BEST_DECAY[spec.decay.mode] else 0.1

        def results(self, request, sweep, measure=None):
            scores = [score(member.spec) for member in sweep.members]
            return settings_frame(sweep).assign(
                ood_acc=scores, train_acc=1, status="done", chance=0.06, cpu_seconds=1
            )

        monkeypatch.setattr(Lab, "results", results)
        return STUDY.conduct(tmp_path, tmp_path / "outputs", []), (tmp_path / STUDY.page).read_text("utf-8")

    return run


@pytest.mark.extended
def test_nothing_is_judged_until_the_chosen_doses_are_in_the_preset(conduct, capsys):
    status, page = conduct(IN_THE_PRESET | {"lr": 3})
    assert status == 2 and "lr: intervention.strength 3" in capsys.readouterr().err
    assert "**3.0: 0.11**" in page and "No look has finished yet." in page


@pytest.mark.extended
def test_the_page_gets_an_answer_for_each_question(conduct):
    status, page = conduct(IN_THE_PRESET)
    rows = [line.strip("| ").split(" | ") for line in page.splitlines() if line.startswith("| `")]
    answers = {setting.strip("`"): cells for setting, *cells in rows}
    assert status == 0 and len(answers) == 3 + 1 + 5 + 8 + 6
    for setting in ("decay, qk_2 frozen", "muon from step 0", "lr"):
        assert (answers[setting][0], answers[setting][-1]) == ("0 of 12", "no different")
    for setting in ("decay, qk_1 frozen", "cautious from step 5,000"):
        assert answers[setting] == ["12 of 12", "1.00", "0.90", "0.80 [0.80, 0.80]", "better"]
    assert answers["muon, no decay"][-1] == "a reference"
