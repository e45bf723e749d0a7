import shutil

import numpy as np
import pandas as pd
import pytest

from cwcc.search.looks import Looks
from cwcc.search.question import in_rounds
from cwcc.search.rounds import run_ids, settings_frame
from cwcc.store import Store
from experiments import reproduction_plan as plan
from experiments.reproduction import main
from experiments.reproduction_page import chances, publish, read_tables, table_path, verdicts
from experiments.studies.lab import Lab
from experiments.studies.study import PAGES, ROOT

PAGE = f"{PAGES}/reproduction.md"
TINY = ["steps=40", "model.dim=16", "batch_size=8", "eval_every=8", "hydra/launcher=basic"]
TABLES = read_tables(ROOT)


def possible_runs(root, name):
    return plan.possible_runs(Lab(root / "log.csv", [f"output_dir={root}"]), name)


@pytest.mark.extended
def test_the_page_follows_from_the_published_runs(root):
    shutil.copytree(table_path(ROOT, "claims").parent, table_path(root, "claims").parent)
    publish(root)
    assert (root / PAGE).read_bytes() == (ROOT / PAGE).read_bytes()
    pd.testing.assert_frame_equal(
        *(pd.read_csv(table_path(each, "claims")) for each in (root, ROOT)), atol=2e-4
    )


@pytest.mark.extended
@pytest.mark.parametrize("name", TABLES)
def test_the_published_runs_are_finished_and_are_those_of_todays_presets(root, name):
    assert TABLES[name]["status"].isin(["done", "diverged"]).all()
    assert TABLES[name]["run_id"].isin(run_ids(possible_runs(root, name))).all()
    assert name in plan.CONTROLS or TABLES[name]["overridden"].isna().all()


@pytest.mark.parametrize(("mean", "chance"), [(0.613, 0), (0.72, 1)])
def test_a_second_look_cannot_settle_a_level_on_the_edge_of_its_range(mean, chance):
    runs = TABLES["onset_coarse"].query("seed < 3024").assign(ood_acc=mean)
    assert plan.second_look_chances("onset_coarse", runs, trials=2) == {"E6.plateau_level": chance}


@pytest.mark.extended
def test_the_order_the_cap_and_the_reasons(root, monkeypatch):
    """The study goes on from its first looks, and new runs score at random."""
    names = ["grokking", "onset_coarse", "scan_jump", "depth", "basin", "headline", "as_printed"]
    start = {name: TABLES[name].query("seed < 3024") for name in names[:5]}
    shutil.copytree(table_path(ROOT, "claims").parent, table_path(root, "claims").parent)
    question = plan.Plan({name: possible_runs(root, name) for name in names}, lambda *x: chances(root, *x))
    rounds = []

    def train(sweeps):
        ((name, sweep),) = sweeps.items()
        runs = settings_frame(sweep)
        rounds.append((name, runs["seed"].nunique()))
        runs["ood_acc"] = np.random.default_rng(0).uniform(0.8, 0.9, len(runs))
        new = runs.assign(status="done", chance=0.06, grok_step=900, steps_trained=1, cpu_seconds=1)
        return {name: pd.concat([start.get(name), new]).drop_duplicates("run_id")}

    *_, tables = in_rounds(question, train, start)
    second = [("depth", 48), ("onset_coarse", 48), ("grokking", 48)]
    assert rounds == [("basin", 48), ("headline", 96), *second, ("as_printed", 12)]
    assert len(tables["depth"]) == len(start["depth"]) + 2 * 24
    rows = verdicts(root, tables).set_index("claim")
    assert list(rows.loc[plan.HEADLINE, ["seeds", "confidence", "verdict"]]) == [96, 0.95, "reproduced"]
    assert "skipped" in rows.loc["E9.none_tokens", "why_open"]

    monkeypatch.setattr(plan, "MOST_CPU_HOURS", 1)
    assert list(question.needs(start)) == ["as_printed"]
    assert "the cap came before its look at 48 seeds" in set(verdicts(root, start)["why_open"])


@pytest.mark.extended
def test_the_study_continues_on_another_machine(root, monkeypatch):
    monkeypatch.setattr(plan, "LOOKS", Looks((2, 3), 3000))
    monkeypatch.setattr(plan, "second_look_chances", lambda *_: {})

    def conduct(machine, *words):
        return main([*words, *TINY, f"--output-dir={root / machine}"], root), len(
            Store(root / machine).runs()
        )

    assert conduct("first", "E3", "--seeds=1") == (0, 5)
    assert conduct("second", "E3") == (0, 10)
    assert conduct("third", "E3") == (0, 0)
    assert conduct("fourth", "E3", "model.causal=true") == (2, 0)
    assert conduct("fifth", "E99") == (2, 0)
    assert conduct("sixth", "E4", "--seeds=1") == (0, 20)
    assert read_tables(root)["condensation"]["early_bridge"].notna().all()
    assert len(list((root / PAGES / "figures").iterdir())) == 2
    assert "These are not verdicts on the paper" in (root / PAGE).read_text("utf-8")
