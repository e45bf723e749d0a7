import re
from contextlib import redirect_stdout
from io import StringIO

import pandas as pd
import pytest

from cwcc.analysis import load_metrics, load_runs
from cwcc.cli import main
from cwcc.paper.claims import judge
from cwcc.paper.claims.page import claims_page
from cwcc.store import Store

TINY = ["steps=40", "model.dim=16", "eval_every=8", "hydra/launcher=basic"]


def reproduce(directory, *words):
    with redirect_stdout(StringIO()) as printed:
        status = main(["reproduce", *words, f"output_dir={directory}"])
    return status, printed.getvalue()


def claims(directory):
    return pd.read_csv(directory / "claims.csv").set_index("claim")


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    directory = tmp_path_factory.mktemp("small")
    status, printed = reproduce(directory, "e2b", "seed=0,1", *TINY)
    assert status == 0
    return directory, printed


@pytest.mark.extended
def test_a_small_version_is_judged_from_its_runs(small):
    directory, _ = small
    found, runs = claims(directory), load_runs(directory, experiment="budget")
    assert " ".join(found.columns[:7]) == "experiment paper ours low high seeds verdict"
    assert set(found.dropna(subset="verdict")["experiment"]) == {"E2b"}
    level = found.loc["E2b.late_narrow_level"]
    assert (level["paper"], level["seeds"]) == (0.503, 2)
    assert level["ours"] == pytest.approx(runs.loc[runs["arm"] == "late_narrow", "ood_acc"].mean())
    again = judge({"budget": pd.read_csv(directory / "tables" / "runs_budget.csv")})
    assert list(again["low"].dropna()) == pytest.approx(list(found["low"].dropna()))
    assert {path.name for path in (directory / "figures").iterdir()} == {"figure_3.png", "figure_3.pdf"}


@pytest.mark.extended
def test_a_small_version_is_not_passed_off_as_the_paper(small):
    directory, printed = small
    for text in (printed, (directory / "report.html").read_text("utf-8")):
        assert re.search("not verdicts on the paper.*model.dim=16 steps=40", text)


@pytest.mark.extended
def test_the_page_keeps_a_users_text_as_text(small):
    store = Store(small[0])
    (manifest,) = store.manifests()
    for member in manifest.members:
        member.config["decay"]["mode"] = "<script>"
    page = claims_page(store, [manifest], {})
    assert "decay.mode=&lt;script&gt;" in page
    assert claims_page(store, [], {}) == ""


@pytest.mark.extended
def test_the_command_that_resumes_is_recorded_and_trains_nothing(small):
    (manifest,) = Store(small[0]).manifests()
    assert manifest.command == f"cwcc reproduce e2b seed=0,1 {' '.join(TINY)}"
    _, printed = reproduce(small[0], *manifest.command.split()[2:], "--dry-run")
    assert "12 finished, 0 to train" in printed


def test_a_dry_run_plans_one_tree_at_the_papers_seed_counts_and_writes_nothing(tmp_path):
    status, printed = reproduce(tmp_path / "out", "--dry-run", "E2a", "budget", "model.dim=16")
    assert status == 0
    assert f"Runs:  {3 * (9 + 3)} in all" in printed  # E2b's three wide windows are E2a's
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("word", "cause"),
    [
        ("E12", "E12"),
        (",", "unknown experiment"),
        ("+experiment=basin", "plain words"),
        ("stepz=3", "stepz"),
        ("--fast", "--fast"),
    ],
)
def test_bad_input_is_refused_before_any_work(tmp_path, capsys, word, cause):
    assert reproduce(tmp_path / "out", "E2a", word)[0] == 2
    assert cause in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


@pytest.mark.extended
def test_later_experiments_join_earlier_ones_and_curves_reach_the_tables(tmp_path):
    assert reproduce(tmp_path, "E3", "seed=0", *TINY)[0] == 0
    assert reproduce(tmp_path, "E4", "seed=0", *TINY)[0] == 0
    assert set(claims(tmp_path).dropna(subset="verdict")["experiment"]) == {"E3", "E4"}
    early = load_metrics(tmp_path, experiment="condensation").query("step == 8")
    table = pd.read_csv(tmp_path / "tables" / "runs_condensation.csv")
    assert list(table["early_condensation"]) == pytest.approx(list(early["condensation"]))
    assert "never grokked" in claims(tmp_path).loc["E4.delay", "note"]
    assert (tmp_path / "tables" / "table_3.tex").exists()


@pytest.mark.extended
def test_runs_that_all_diverge_decide_nothing_and_reach_the_logger(tmp_path):
    words = ["E8", "model.gamma=0.5,1.1", "seed=0,1", "optimizer=sgd", "optimizer.lr=1e30"]
    status, printed = reproduce(tmp_path, *words, "schedule.strength=0", "logger=tensorboard", *TINY)
    assert status == 0
    assert list((tmp_path / "tensorboard").rglob("events*"))
    assert set(claims(tmp_path)["verdict"].dropna()) == {"inconclusive"}
    assert "too many diverged" in printed


@pytest.mark.extended
def test_with_seed_auto_only_the_arms_of_open_claims_get_more_seeds(tmp_path):
    words = ["E8", "seed=auto", "looks=[2,3]", "seed_start=5", *TINY]
    assert re.findall(r"Runs:  (\d+) in all", reproduce(tmp_path, *words, "--dry-run")[1]) == ["8", "10"]
    status, printed = reproduce(tmp_path, *words)
    assert status == 0 and "open after the last look" in printed
    runs = load_runs(tmp_path, experiment="basin")
    assert runs.groupby("model.gamma")["seed"].max().to_dict() == {0.5: 7, 0.7: 6, 0.9: 6, 1.1: 7}
    assert claims(tmp_path).loc["E8.large_gamma_beats_small", "confidence"] == 0.975
