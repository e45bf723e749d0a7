import shutil
from dataclasses import replace

import pandas as pd
import pytest

from cwcc.analysis import load_runs, save_table, summary_table, table_1, table_2, table_3
from cwcc.analysis.export import to_aligned, to_latex
from cwcc.analysis.summary import readable
from cwcc.paper.report import summarise
from cwcc.paper.results import PresetResults


def test_a_sweep_ends_with_its_table_figure_and_window_and_is_not_redrawn(copy, monkeypatch):
    (directory,) = copy.glob("sweeps/window_scan-*")
    text, table = summarise(copy, directory), pd.read_csv(directory / "summary.csv")
    mean = load_runs(directory).query("onset == 40")["ood_acc"].mean()
    assert table.budget.tolist() == [0, 0.08, 0.08, 0.08, 0.08]
    assert table.ood_acc.iloc[-1] == pytest.approx(mean)
    assert text.splitlines()[6].split()[:6:5] == ["window", f"{mean:.3f}"]
    assert "window" in text.splitlines()[-1].lower().split()
    assert {path.read_bytes()[1:4] for path in directory.glob("figure.*")} == {b"PNG", b"PDF"}
    monkeypatch.setattr(PresetResults, "figure", None)
    assert summarise(copy, directory) == text


def test_diverged_and_missing_runs_are_counted_even_if_drawing_fails(copy, monkeypatch):
    (directory,) = copy.glob("sweeps/sweep-*")
    shutil.rmtree(copy / "runs" / load_runs(directory).query("status == 'done'")["run_id"].iloc[0])
    monkeypatch.setattr(PresetResults, "figure", None)
    text, table = summarise(copy, directory), pd.read_csv(directory / "summary.csv")
    assert table[["seeds", "diverged", "unfinished"]].values.tolist() == [[1, 0, 1], [2, 2, 0]]
    assert table.ood_acc[1] == 0
    assert text.splitlines()[3].split().count("0.000") == 4  # two means, and each seed
    assert "worst score" in text and "figure was not saved" in text


def test_a_single_run_names_its_intervention_and_optimizer_and_says_if_it_did_not_fit(made_up):
    runs = made_up("intervention=freeze optimizer=sgd").assign(train_acc=0.1, ood_acc=0.1)
    shown = readable(summary_table(runs))
    assert shown.loc[0, ["intervention", "optimizer", "unfitted"]].tolist() == ["freeze", "SGD", 1]


def test_the_sweeps_metric_is_judged(made_up_sweep):
    manifest, members = made_up_sweep("schedule=none,window schedule.start=0,100 seed=range(6)")
    results = PresetResults(replace(manifest, metric="ood_loss"), members)
    results.runs = results.runs.assign(train_acc=1, ood_acc=0.1, ood_loss=3 - (results.runs.onset == 100))
    shown = results.summary().shown
    assert shown["OOD loss"].tolist() == shown["seed 5"].tolist() == [3, 3, 2]
    assert "opens at step 50" in results.windows()[0]


def test_one_seed_on_two_engines_closes_with_two_rows_even_if_a_run_stopped_early(made_up_sweep):
    results = PresetResults(*made_up_sweep("engine=native,torch"))
    results.runs.loc[0, ["status", "step"]] = "failed", 0
    assert results.summary().shown.seeds.tolist() == [0, 1]


def test_a_wide_table_fits_a_terminal_and_loses_no_letter():
    lines = to_aligned(pd.DataFrame({"arm": ["[b]" + "x" * 150], "score": [0.5]})).splitlines()
    assert max(map(len, lines)) <= 100 and "".join(lines).count("x") == 150 and "[b]" in lines[2]


def test_latex_has_what_a_paper_would_print(made_up):
    table = summary_table(made_up("optimizer=adamw,sgd schedule=none seed=0,1").assign(train_acc=1))
    head = "optimizer & lr & budget & seeds & train acc & OOD acc & OOD acc interval & reasoning"
    assert to_latex(table).splitlines()[2] == rf"{head} \\"


def test_grokking_shows_the_step_and_the_steps_since_the_onset(made_up):
    curves = made_up("+experiment=grokking steps=1000 schedule.strength=1,3 seed=0", curves=True)
    groks_at = curves.arm.map({"constant": 200, "window": 600}) * curves["schedule.strength"]
    curves["ood_acc"] = (curves.step >= groks_at) * 0.95
    shown = readable(summary_table(curves[curves.step == 1000], curves))
    assert shown["grok step"].tolist() == ["200", "600", "600", "never"]
    assert shown["since onset"].tolist() == ["200", "600", "500", "never"]
    assert shown["grokked"].tolist() == ["1/1", "1/1", "1/1", "0/1"]


def test_sequence_tasks_show_token_accuracy(made_up):
    assert readable(summary_table(made_up().assign(ood_token_acc=0.3)))["OOD token acc"][0] == 0.3


def test_the_papers_tables(made_up, condensation_curves):
    runs = made_up("+experiment=basin seed=0,1,2")
    table, accuracy = table_1(runs, paper=True), runs.groupby("model.gamma")["ood_acc"]
    assert table.reasoning.tolist() == accuracy.apply(lambda values: (values > 0.5).sum()).tolist()
    assert table["median"].tolist() == accuracy.median().tolist()
    assert table.paper_mean.tolist() == [0.642, 0.854, 0.838, 0.966]

    runs = made_up("+experiment=optimizers")
    table = table_2(runs).set_index(["optimizer.kind", "arm"])
    assert table["sd"].to_dict() == pytest.approx(runs.groupby(table.index.names)["ood_acc"].std().to_dict())

    curves = condensation_curves
    expected = curves[curves.step == 3000].groupby("schedule.strength")["condensation"].mean()
    assert table_3(curves)["condensation"].tolist() == pytest.approx(expected.tolist())


def test_exported_names_stay_text(tmp_path):
    table = pd.DataFrame({"arm": ["=1+1", "@SUM(A1)", "-2+3", r"\input{x} & 50%_", "\x1b[2J"], "=x": -0.5})
    written, latex = (path.read_text() for path in save_table(table, tmp_path / "table"))
    assert written.split()[:4] == ["arm,'=x", "'=1+1,-0.5", "'@SUM(A1),-0.5", "'-2+3,-0.5"]
    assert r"\textbackslash input\{x\} \& 50\%\_ & -0.500" in latex
    assert "\x1b" not in to_aligned(table)


def test_the_papers_scan_closes_with_each_seed_and_the_papers_value(made_up_sweep):
    results = PresetResults(*made_up_sweep("+experiment=window_scan seed=0,1,2"))
    shown, runs = results.summary().shown, results.runs
    assert shown["seed 1"].tolist() == runs.loc[runs.seed == 1, "ood_acc"].tolist()
    assert shown["paper"].tolist()[:5] == ["0.151", "0.912", "0.151", "0.85–0.93", "0.931"]
    assert "95% interval" not in shown
    changed = PresetResults(*made_up_sweep("+experiment=window_scan seed=0 model.causal=true"))
    assert "paper" not in changed.summary().shown


@pytest.mark.parametrize(("kinds", "more"), [("none", "'seed=range(12)'"), ("none,window", "seed=auto")])
def test_few_seeds_end_with_the_command_that_adds_more(made_up_sweep, kinds, more):
    results = PresetResults(*made_up_sweep(f"schedule={kinds}"))
    assert (
        results.summary("train 'seed=range(2)' task.seed=1").notes[-1].endswith(f"train task.seed=1 {more}")
    )


def test_an_arm_gets_an_interval_once_it_has_six_seeds(made_up):
    runs = made_up("schedule=none,window seed=range(6)").iloc[:-1]
    shown = readable(summary_table(runs)).set_index("seeds")["95% interval"]
    assert shown[5] == "–" and shown[6].startswith("[0.")
