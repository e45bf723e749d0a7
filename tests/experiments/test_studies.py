import shutil
from pathlib import Path

import pandas as pd
import pytest

from cwcc.analysis import load_model
from experiments.studies import cliff, triggered
from experiments.studies.__main__ import STUDIES, main
from experiments.studies.lab import Lab

ROOT = Path(__file__).parents[2]
TINY = ["seed=0,1", "model.dim=16", "batch_size=8", "hydra/launcher=basic"]
SHORT = {"dense_scan": ["steps=200", "schedule.width=100", "eval_every=50"]}


@pytest.mark.parametrize(
    "name", [n for n in STUDIES if n != "reproduction" and (ROOT / STUDIES[n].table).exists()]
)
def test_a_page_shows_what_its_published_runs_give(name):
    page = (ROOT / STUDIES[name].page).read_text("utf-8")
    for label, block in STUDIES[name].blocks(ROOT).items():
        assert f"<!-- begin {label} -->\n\n{block}\n\n<!-- end {label} -->" in page


def test_the_cliff_is_taken_within_each_seed():
    scores = {(0, 0): 0.2, (0, 100): 0.0, (0, 1000): 0.9, (1, 1000): 0.5, (1, 100): 1.0, (1, 0): 0.6}
    runs = pd.Series(scores, name="ood_acc").rename_axis(["seed", "schedule.start"]).reset_index()
    assert list(cliff.cliffs(runs)) == pytest.approx([0.7, -0.1])


def test_the_trigger_meets_the_fixed_window_that_is_best_on_average():
    scores = {"none": 0.1, "constant": 0.5, "early": 0.6, "middle": 0.9, "late": 0.7, "triggered": 0.8}
    runs = pd.DataFrame(
        {"setting": "one", "seed": seed, "arm": arm, "ood_acc": score, "onset": 300, "budget": 10}
        for seed in range(6)
        for arm, score in (scores | {"until_norm": 0.2, "late": 1.0 if seed == 0 else 0.7}).items()
    )
    gaps = triggered.tables(runs)["gaps"].iloc[0]
    assert gaps["against the best fixed window"] == "−0.10 [−0.10, −0.10]"
    assert gaps["against constant decay"] == "0.30 [0.30, 0.30]"


@pytest.mark.extended
@pytest.mark.parametrize("name", ["cliff", "dense_scan", "triggered", "travel"])
def test_a_study_runs_from_nothing_to_its_page_and_continues_from_its_log(name, tmp_path):
    study, outputs = STUDIES[name], tmp_path / "outputs"
    page = tmp_path / study.page
    page.parent.mkdir(parents=True)
    shutil.copy(ROOT / study.page, page)
    words = [name, *TINY, *SHORT.get(name, ["steps=50", "eval_every=10"]), "--output-dir", str(outputs)]
    assert main(words, tmp_path) == 0
    text = page.read_text("utf-8")
    assert text != (ROOT / study.page).read_text("utf-8")
    assert all(block in text for block in study.blocks(tmp_path).values())
    assert (page.parent / "figures" / f"{page.stem}.png").exists() == bool(study.draw)

    assert main([*words[:-1], str(tmp_path / "another machine")], tmp_path) == 0
    assert not (tmp_path / "another machine").exists()
    assert page.read_text("utf-8") == text

    if name == "cliff":
        run = study.runs(tmp_path).query("`schedule.start` == 10").iloc[0]
        weights = load_model(outputs, run["run_id"], step=35).state_dict()
        matrices = [
            value for key, value in weights.items() if value.ndim == 2 and key[:4] in ("bloc", "head")
        ]
        assert run["closing_norm"] == pytest.approx(
            sum(float(m.square().sum()) for m in matrices) ** 0.5, 1e-5
        )


@pytest.mark.extended
def test_seed_auto_continues_from_a_studys_log(tmp_path):
    words = [
        "schedule=none,window",
        "schedule.start=2",
        "schedule.width=2",
        "looks=[6]",
        "steps=8",
        *TINY[1:],
    ]
    first, second = (
        list(Lab(tmp_path, tmp_path / name, [], tmp_path / "log.csv").settle(*words)) for name in "ab"
    )
    assert [len(runs) for _, runs in first] == [12]
    pd.testing.assert_frame_equal(first[0][0], second[0][0])
    assert not (tmp_path / "b").exists()
