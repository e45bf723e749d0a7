import io
import shutil
from pathlib import Path

import pandas as pd
import pytest

from cwcc.analysis.export import to_csv
from cwcc.paper.claims import judge
from cwcc.paper.values import EXPERIMENTS
from experiments import reproduction
from experiments.reproduction_cost import FIRST_SEED, compare, measured_seconds
from experiments.reproduction_page import Places, results

PUBLISHED = Places(Path(__file__).parents[2])
TINY = ("steps=40", "model.dim=16", "eval_every=20")


def test_the_published_verdicts_follow_from_the_published_runs():
    blocks, files = results(PUBLISHED)
    for name, table in files.items():
        recomputed = pd.read_csv(io.StringIO(to_csv(table)))
        pd.testing.assert_frame_equal(pd.read_csv(PUBLISHED.table(name)), recomputed, atol=2e-4)
    page = PUBLISHED.page.read_text("utf-8")
    for name, block in blocks.items():
        assert f"<!-- begin {name} -->\n\n{block}\n\n<!-- end {name} -->" in page


def test_the_published_runs_are_whole_on_fresh_seeds_and_at_the_papers_settings():
    for name, table in PUBLISHED.tables().items():
        assert set(table["seed"]) == set(range(FIRST_SEED, FIRST_SEED + table["seed"].nunique()))
        assert table.groupby("seed").size().nunique() == 1
        assert table["status"].isin(["done", "diverged"]).all()
        assert name not in EXPERIMENTS or table["overridden"].isna().all()


def test_the_late_control_runs_as_long_after_its_window_as_the_middle_window_does(tmp_path):
    study = reproduction.Study(tmp_path / "it's, here", Places(tmp_path), None, [])
    request = study.request("late_continued")
    specs = [member.spec for member in request.sweeps[0].members]
    assert request.output_dir == tmp_path / "it's, here"
    assert [spec.seed for spec in specs] == list(range(1000, 1012))
    assert {(spec.schedule.start, spec.schedule.strength) for spec in specs} == {(15_000, 4e-3)}
    assert {spec.steps - spec.schedule.start - spec.schedule.width for spec in specs} == {20_000 - 10_000}


@pytest.mark.extended
def test_a_study_publishes_what_is_finished_and_nothing_else(tmp_path, monkeypatch):
    places = Places(tmp_path)
    places.page.parent.mkdir()
    shutil.copy(PUBLISHED.page, places.page)
    monkeypatch.setitem(reproduction.STUDY, "budget", reproduction.Part("budget", 2, TINY))

    def conduct(*words):
        words = ["E2b", "hydra/launcher=basic", "--output-dir", str(tmp_path / "outputs"), *words]
        assert reproduction.main(words, tmp_path) == 0
        return places.page.read_text("utf-8")

    assert "No experiment has been run yet" in conduct("--no-train")
    assert not places.tables()

    page = conduct()
    table = places.tables()["budget"]
    assert (len(table), set(table["seed"])) == (12, {1000, 1001})
    assert "Not run: E1, E2a, E3" in page
    assert "E2b: These are not verdicts on the paper" in page
    assert f"(figures/{places.figure('budget').name})" in page
    assert list(pd.read_csv(places.table("claims"))["verdict"].fillna("")) == list(
        judge({"budget": table})["verdict"]
    )
    assert conduct("--no-train", "--seeds", "1") == conduct("--no-train", "--seeds", "3") == page


def test_an_unknown_name_is_refused(capsys):
    assert reproduction.main(["E2a", "E99"]) == 2
    assert "E99" in capsys.readouterr().err


def test_inherited_steps_are_paid_for_and_shared_runs_count_once():
    runs = pd.DataFrame({"run_id": ["a", "b"], "cpu_seconds": [3.0, 1.0], "steps_trained": [300, 100]})
    tables = {"window_scan": runs, "budget": runs}
    for tree, seconds in ((300, 4), (600, 6)):
        assert measured_seconds(tables, pd.DataFrame({"tree": {"anchor": tree}}))["anchor"] == seconds


@pytest.mark.extended
def test_the_cost_is_set_against_the_yardstick_at_the_papers_seed_counts():
    shapes = ("anchor", "anchor4", "modular", "scan")
    speed = pd.DataFrame(
        [(shape, *rest) for shape in shapes for rest in (("yardstick", 10.0, 1.0), ("native", 1.0, 10.0))],
        columns=["shape", "contender", "ms_per_step", "speedup"],
    )
    # E2a lists 540,000 steps on three seeds, and its tree has 382,500.
    runs = pd.DataFrame({"seed": range(1000, 1012), "cpu_seconds": 120.0, "steps_trained": 127_500})
    measured, projected = compare({"window_scan": runs.assign(run_id=runs["seed"])}, speed).to_dict("records")
    assert (measured["runs"], measured["yardstick, CPU hours"]) == ("E2a: measured", "1.50")
    assert measured["ratio"] == "1/15.0"
    assert projected["runs"] == "All twelve experiments: projected"
    assert float(projected["ratio"].removeprefix("1/")) > 10
