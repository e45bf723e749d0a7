import io
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from cwcc.analysis.export import to_csv
from cwcc.search.looks import Looks
from cwcc.search.rounds import in_rounds, settings_frame
from cwcc.store import Store
from experiments import reproduction, reproduction_page, reproduction_plan
from experiments.reproduction_cost import compare
from experiments.reproduction_page import PAGE, TABLES, Published
from experiments.reproduction_plan import Order, possible_runs, spent
from experiments.studies.lab import Lab, write_table

ROOT = Path(__file__).parents[2]
TINY = ["steps=40", "model.dim=8", "batch_size=8", "eval_every=8", "hydra/launcher=basic"]


def test_the_published_verdicts_follow_from_the_published_runs():
    published = Published(ROOT)
    for name, table in published.verdict_files().items():
        recomputed = pd.read_csv(io.StringIO(to_csv(table)))
        pd.testing.assert_frame_equal(pd.read_csv(published.table(name)), recomputed, atol=2e-4)
    page = (ROOT / PAGE).read_text("utf-8")
    for name, block in reproduction_page.blocks(published).items():
        assert f"<!-- begin {name} -->\n\n{block}\n\n<!-- end {name} -->" in page


def test_the_published_runs_are_finished_on_their_own_seeds_and_at_the_papers_settings():
    for name, table in Published(ROOT).tables.items():
        assert set(table["seed"]) == set(range(3000, 3000 + table["seed"].nunique()))
        assert table["status"].isin(["done", "diverged"]).all()
        assert name in reproduction_plan.CONTROLS or table["overridden"].isna().all()


def test_the_late_control_runs_as_long_after_its_window_as_the_middle_window_does(tmp_path):
    runs = settings_frame(possible_runs(Lab(tmp_path, tmp_path / "it's, here", [], None), "late_continued"))
    after = runs["steps"] - runs["schedule.start"] - runs["schedule.width"]
    assert set(zip(runs["schedule.start"], after, strict=True)) == {
        (5000, 10_000),
        (15_000, 0),
        (15_000, 10_000),
    }
    assert (len(runs), set(runs["seed"]), set(runs["schedule.strength"])) == (
        36,
        set(range(3000, 3012)),
        {4e-3},
    )


def simulated_study(tmp_path, names, tables):
    """The rounds of the study where each effect holds on odd seeds and is reversed on even ones."""
    plan = {name: possible_runs(Lab(tmp_path, tmp_path, [], None), name) for name in names}
    rounds = []

    def train(sweeps):
        ((name, sweep),) = sweeps.items()
        runs = settings_frame(sweep)
        rounds.append((name, runs["seed"].nunique()))
        favoured = runs["arm"].str.startswith("middle") | (runs["model.gamma"] == 1.1)
        tosses = np.where(favoured == (runs["seed"] % 2 == 1), 0.9, 0.1)
        return {
            name: runs.assign(status="done", chance=0.06, ood_acc=tosses, steps_trained=1000, cpu_seconds=36)
        }

    return rounds, [tables, *in_rounds(plan, Order(plan).choose, train, tables)]


@pytest.mark.extended
def test_the_order_the_cap_and_the_reasons(tmp_path, monkeypatch):
    names = ["as_printed", "basin", "budget"]
    rounds, states = simulated_study(tmp_path, names, {})
    first = [("budget", 3), ("basin", 12), ("budget", 24), ("basin", 24)]
    # E2b's primary claim reads four arms and E8's two. Only E2b has other arms for its other claims.
    assert rounds == [*first, ("budget", 48), ("basin", 48), ("budget", 48), ("as_printed", 12)]
    assert [len(states[index]["budget"]) for index in (4, 5, 7)] == [6 * 24, 4 * 48 + 2 * 24, 6 * 48]
    assert len(states[4]["basin"]) == 2 * 24 + 2 * 12

    assert spent(states[3]) == (1000 * (144 + 48), pytest.approx(1.92))
    monkeypatch.setattr(reproduction_plan, "MOST_CPU_HOURS", 1.9)
    assert simulated_study(tmp_path, names, states[2])[0] == [("budget", 24), ("as_printed", 12)]
    for name, table in states[3].items():
        write_table(Published(tmp_path).table(name), table)
    reasons = Published(tmp_path).claims.set_index("claim")["why_open"]
    assert reasons["E8.basin_shrinks"] == "the cap came before its look at 24 seeds"
    assert reasons["E2b.middle_beats_early"] == "the cap came before its look at 48 seeds"
    summary = reproduction_page.blocks(Published(tmp_path))["summary"]
    assert "It reached its cap while" in summary and "The claims of E8 have not had their first" in summary


def test_a_shared_run_is_paid_for_once_and_a_larger_model_costs_more():
    runs = pd.DataFrame({"run_id": ["a", "b"], "cpu_seconds": [2700.0, 900.0], "steps_trained": [300, 100]})
    deep, control = runs.assign(run_id=["c", "d"]), runs.assign(run_id=["e", "f"])
    cost = spent({"window_scan": runs, "budget": runs, "depth": deep, "as_printed": control})
    assert cost == (pytest.approx(400 + 2.3 * 400), 2)


@pytest.mark.extended
def test_the_study_continues_on_another_machine(tmp_path, monkeypatch, capsys):
    for module in (reproduction_plan, reproduction_page):
        monkeypatch.setattr(module, "LOOKS", Looks((2, 3), 3000))
    (tmp_path / PAGE).parent.mkdir(parents=True)
    shutil.copy(ROOT / PAGE, tmp_path / PAGE)

    def conduct(machine, names, *overrides, seeds=None):
        study = reproduction.Reproduction(
            PAGE, TABLES, lambda lab: reproduction.collect(lab, names, seeds), None
        )
        status = study.conduct(tmp_path, tmp_path / machine, [*TINY, *overrides])
        return status, len(Store(tmp_path / machine).runs())

    assert conduct("first", ["budget"], seeds=1) == (0, 6)
    assert conduct("second", ["budget"]) == (0, 12)
    assert conduct("third", ["budget"]) == (0, 0)
    assert conduct("fourth", ["budget"], "model.causal=true") == (2, 0)
    output = capsys.readouterr()
    assert "cannot be pooled" in output.err and "has no figure" not in output.err

    published, page = Published(tmp_path), (tmp_path / PAGE).read_text("utf-8")
    assert list(published.tables["budget"].groupby("seed").size().items()) == [
        (3000, 6),
        (3001, 6),
        (3002, 6),
    ]
    judged = pd.read_csv(published.table("claims")).dropna(subset="verdict")
    assert set(judged["experiment"]) == {"E2b"}
    assert "The study has settled 0 of the paper's 71 claims" in page
    assert "- Each claim: " in page
    assert "Not run, so with no verdict: E1, E2a, E3, E4" in page
    assert "E2b: These are not verdicts on the paper" in page
    assert "(figures/reproduction_budget.png)" in page


def test_an_unknown_name_is_refused(capsys):
    assert reproduction.main(["E2a", "E99"]) == 2
    assert "E99" in capsys.readouterr().err


def test_the_projection_charges_us_for_the_tree_and_the_yardstick_for_every_run():
    steps = pd.DataFrame({"listed": 720_000, "distinct": 540_000, "tree": 360_000}, index=["anchor"])
    speed = pd.DataFrame(
        [("anchor", "yardstick", 10.0, 1.0), ("anchor", "native", 1.0, 10.0)],
        columns=["shape", "contender", "ms_per_step", "speedup"],
    )
    assert compare(steps, speed).to_numpy().tolist() == [["native", "0.10", "2.00", "1/20.0", "1/15.0"]]


@pytest.mark.extended
@pytest.mark.parametrize(
    ("names", "overrides"),
    [
        (["phase_diagram", "condensation", "grokking"], TINY),
        (  # E2a goes first, so that the control has only its longer runs left to train.
            ["window_scan", "late_continued"],
            ["model.dim=4", "batch_size=1", "eval_every=10000", "hydra/launcher=basic"],
        ),
    ],
)
def test_a_round_draws_its_figure_and_tabulates_its_curves(tmp_path, monkeypatch, names, overrides):
    monkeypatch.setattr(reproduction_plan, "LOOKS", Looks((1,), 3000))
    (tmp_path / PAGE).parent.mkdir(parents=True)
    shutil.copy(ROOT / PAGE, tmp_path / PAGE)
    rounds = reproduction.collect(Lab(tmp_path, tmp_path / "outputs", overrides, None), names, seeds=1)
    tables = {table["part"].iloc[0]: table for table in rounds}
    assert [name for name in names if Published(tmp_path).figure(name).exists()] == names
    for name, column in (("phase_diagram", "early_bridge"), ("grokking", "grok_step")):
        assert name not in names or tables[name][column].notna().all()
