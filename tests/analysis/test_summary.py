import csv
import io
import shlex
import shutil

import pandas as pd
import pytest

from cwcc.analysis import load_runs, save_table, summary_table, table_1, table_2, table_3
from cwcc.analysis.export import to_aligned
from cwcc.analysis.summary import headline, readable
from cwcc.config.request import read_request
from cwcc.paper import presets
from cwcc.paper.report import summarise
from cwcc.paper.results import PresetResults


def sweep(root, prefix):
    return next((root / "sweeps").glob(f"{prefix}-*"))


@pytest.fixture
def no_figures(monkeypatch):
    def fail(*_, **__):
        raise RuntimeError("no fonts")

    monkeypatch.setattr(presets, "preset_figure", fail)


def test_a_sweep_ends_with_its_table_and_figure_and_is_not_redrawn(copy, request):
    directory = sweep(copy, "window_scan")
    text = summarise(copy, directory)
    runs, table = load_runs(copy, experiment="window_scan"), pd.read_csv(directory / "summary.csv")
    mean = runs.loc[runs["schedule.start"] == 40, "ood_acc"].mean()
    assert table["arm"].tolist() == ["none", "constant", "window", "window", "window"]
    assert table["budget"].tolist() == [0, 0.08, 0.08, 0.08, 0.08]
    assert table["ood_acc"].iloc[-1] == pytest.approx(mean)
    assert text.splitlines()[6].split()[:6:5] == ["window", f"{mean:.3f}"]
    assert (directory / "figure.png").read_bytes().startswith(b"\x89PNG")
    assert (directory / "figure.pdf").read_bytes().startswith(b"%PDF")
    request.getfixturevalue("no_figures")
    assert summarise(copy, directory) == text


def test_diverged_and_missing_runs_are_counted_even_if_drawing_fails(copy, no_figures):
    directory = sweep(copy, "sweep")
    shutil.rmtree(copy / "runs" / load_runs(directory).query("status == 'done'")["run_id"].iloc[0])
    text = summarise(copy, directory)
    table = pd.read_csv(directory / "summary.csv")
    assert table[["seeds", "diverged", "unfinished"]].values.tolist() == [[1, 0, 1], [0, 2, 0]]
    assert table["ood_acc"].isna().tolist() == [False, True]
    for words in ("2 runs diverged", "1 run did not finish", "no figure was drawn: no fonts"):
        assert words in text


def test_grokking_shows_the_step_and_the_steps_since_the_onset(made_up):
    curves = made_up("+experiment=grokking", "steps=1000", "schedule.strength=1,3", "seed=0", curves=True)
    groks_at = curves["arm"].map({"constant": 200, "window": 600}) * curves["schedule.strength"]
    curves["ood_acc"] = (curves["step"] >= groks_at) * 0.95
    shown = readable(summary_table(curves[curves["step"] == 1000], curves))
    assert shown["step at 0.95"].tolist() == ["200", "600", "600", "never"]
    assert shown["since onset"].tolist() == ["200", "600", "500", "never"]
    assert shown["grokked"].tolist() == ["1/1", "1/1", "1/1", "0/1"]


def test_sequence_tasks_show_token_accuracy(made_up):
    runs = made_up("+experiment=scan_jump")
    expected = runs.groupby("arm", sort=False)["ood_token_acc"].mean()
    assert readable(summary_table(runs))["OOD token acc"].tolist() == pytest.approx(expected.tolist())


def test_the_papers_tables(made_up):
    runs = made_up("+experiment=basin")
    table, accuracy = table_1(runs, paper=True), runs.groupby("model.gamma")["ood_acc"]
    assert table["reasoning"].tolist() == accuracy.apply(lambda values: (values > 0.5).sum()).tolist()
    assert table["median"].tolist() == accuracy.median().tolist()
    assert table["paper_mean"].tolist() == [0.642, 0.854, 0.838, 0.966]

    runs = made_up("+experiment=optimizers")
    table = table_2(runs).set_index(["optimizer.kind", "arm"])
    assert table["sd"].to_dict() == pytest.approx(runs.groupby(table.index.names)["ood_acc"].std().to_dict())

    curves = made_up("+experiment=condensation", "seed=0,1", curves=True)
    expected = curves[curves["step"] == 3000].groupby("schedule.strength")["condensation"].mean()
    assert table_3(curves)["condensation"].tolist() == pytest.approx(expected.tolist())


def test_exported_names_stay_text(tmp_path):
    names = ["=1+1", "@SUM(A1)", "-2+3", r"\input{x} & 50%_", "\x1b[2J"]
    table = pd.DataFrame({"arm": names, "=change": [-0.5] * 5})
    written, latex = (path.read_text() for path in save_table(table, tmp_path / "table"))
    header, *rows = csv.reader(io.StringIO(written))
    assert header == ["arm", "'=change"]
    assert rows[:3] == [["'=1+1", "-0.5"], ["'@SUM(A1)", "-0.5"], ["'-2+3", "-0.5"]]
    assert r"\textbackslash{}input\{x\} \& 50\%\_ & -0.500 \\" in latex
    assert "\x1b" not in to_aligned(table)


def test_the_papers_scan_closes_with_each_seed_and_the_papers_value(made_up_sweep):
    results = PresetResults(*made_up_sweep("+experiment=window_scan", "seed=0,1,2"))
    shown, runs = results.summary().shown, results.runs
    assert shown["seed 1"].tolist() == runs.loc[runs["seed"] == 1, "ood_acc"].tolist()
    assert shown["paper"].tolist()[:5] == ["0.151", "0.912", "0.151", "0.85–0.93", "0.931"]
    assert "95% interval" not in shown
    changed = PresetResults(*made_up_sweep("+experiment=window_scan", "seed=0", "model.causal=true"))
    assert "paper" not in changed.summary().shown


@pytest.mark.parametrize("seeds", [[0, 1, 2], [7], [5, 40, 41]])
def test_the_command_under_a_few_seeds_keeps_them_and_adds_enough(made_up_sweep, tmp_path, seeds):
    sweep = made_up_sweep(
        f"seed={','.join(map(str, seeds))}", "schedule=none", f"output_dir={tmp_path}/my runs"
    )
    (advice,) = (note for note in PresetResults(*sweep).summary().notes if "To add seeds" in note)
    command = advice.partition("python -m cwcc.train")[2]
    request = read_request(shlex.split(command))
    run_ids = {member.spec.run_id for member in request.sweeps[0].members}
    assert len(run_ids) == 12 and run_ids > {member.run.run_id for member in sweep[1]}
    assert request.output_dir.name == "my runs"


def test_an_arm_gets_an_interval_once_it_has_six_seeds(made_up):
    runs = made_up("schedule=none,window", "seed=range(6)").iloc[:-1]
    shown = readable(summary_table(runs)).set_index("seeds")["95% interval"]
    assert shown[5] == "–" and shown[6].startswith("[0.")


def test_the_headline_gives_the_extremes_and_the_baseline(made_up):
    runs = made_up("+experiment=window_scan", "seed=0,1", "schedule.start=0,100")
    runs["ood_acc"] = runs["schedule.start"].map({0: 0.1, 100: 0.9}).fillna(0.2) + runs["seed"] / 10
    assert headline(runs) == (
        "Averaged over 2 seeds, the final accuracy on held-out (OOD) examples ranges from 0.15 "
        "(window, onset 0) to 0.95 (window, onset 100), against 0.25 for the baseline (no decay)."
    )
    assert headline(runs.assign(status="failed")) == "No run has reached its last step."
