import numpy as np
import pandas as pd
import pytest
from matplotlib.collections import LineCollection, PathCollection, QuadMesh
from matplotlib.figure import Figure

from cwcc import analysis
from cwcc.analysis.figures.canvas import offscreen
from cwcc.analysis.figures.overview import training_overview
from cwcc.analysis.figures.sweeps import swept_fields
from cwcc.errors import InputError
from cwcc.paper.presets import FROM_CURVES, preset_figure


@pytest.fixture(autouse=True)
def _no_windows():
    with offscreen():
        yield


def panels(figure):
    return [ax for ax in figure.axes if ax.get_label() != "<colorbar>"]


def dots(figure):
    """The height of every seed's point."""
    drawn = [each for ax in figure.axes for each in ax.collections if isinstance(each, PathCollection)]
    return sorted(y for each in drawn for _, y in each.get_offsets())


def heights(ax, marker):
    return sorted(y for line in ax.lines if line.get_marker() == marker for y in line.get_ydata())


def legend(figure):
    (box,) = [*figure.legends, *filter(None, (ax.get_legend() for ax in figure.axes))]
    return [text.get_text() for text in box.get_texts()]


@pytest.mark.parametrize(
    ("number", "experiment"),
    [(2, "window_scan"), (3, "budget"), (5, "gamma_scan"), (6, "basin"), (7, "depth"), (8, "optimizers")],
)
def test_every_seed_is_drawn_once_with_the_chance_line(made_up, number, experiment):
    runs, ax = made_up(f"+experiment={experiment}", "seed=0,1"), Figure().add_subplot()
    figure = getattr(analysis, f"figure_{number}")(runs, ax, paper=True)
    assert figure is ax.figure
    assert dots(figure) == sorted(runs["ood_acc"])
    assert any(list(line.get_ydata()) == [1 / 16] * 2 for line in ax.lines)
    assert any(label.startswith("paper") for label in legend(figure))


def test_figure_2_has_the_means_and_the_papers_values(made_up):
    runs = made_up("+experiment=window_scan")
    (ax,) = analysis.figure_2(runs, paper=True).axes
    means = runs.groupby(["arm", "schedule.start"], dropna=False)["ood_acc"].mean()
    assert heights(ax, "o") == pytest.approx(sorted(means))
    assert heights(ax, "*") == [0.151, 0.151, 0.735, 0.912, 0.931]


@pytest.mark.parametrize("uneven", [False, True])
def test_the_line_of_a_scan_compares_the_same_seeds(made_up, uneven):
    runs = made_up("schedule.start=0,100,200", "seed=0,1,2")
    runs["ood_acc"] = runs["seed"] / 4  # the onset has no effect
    if uneven:
        runs = runs[(runs["seed"] < 2) | (runs["schedule.start"] == 100)]
    (ax,) = analysis.auto_figure(runs).axes
    (line,) = [line for line in ax.lines if line.get_linestyle() == "-"]
    assert list(line.get_ydata()) == [0.125 if uneven else 0.25] * 3
    assert heights(ax, "o") == ([0.125, 0.125, 0.25] if uneven else [0.25] * 3)
    assert any("every point has" in label for label in legend(ax.figure)) == uneven


def test_figure_1_puts_each_mean_in_its_cell(made_up):
    runs = made_up("+experiment=phase_diagram", "model.gamma=1.1,0.5", "seed=0,1")
    (mesh,) = [each for each in analysis.figure_1(runs).axes[0].collections if isinstance(each, QuadMesh)]
    expected = runs.pivot_table("ood_acc", "schedule.strength", "model.gamma")
    np.testing.assert_allclose(mesh.get_array().reshape(6, 2), expected)


def test_figure_4_has_a_panel_for_each_experiment(made_up):
    coarse, fine = (made_up(f"+experiment={name}", "seed=0") for name in ("onset_coarse", "onset_fine"))
    figure = analysis.figure_4(pd.concat([coarse, fine]))
    assert [heights(ax, "o") for ax in figure.axes] == [sorted(coarse["ood_acc"]), sorted(fine["ood_acc"])]


def test_figure_9_reads_diagnostics_at_a_fifth_of_training(made_up):
    curves = made_up("+experiment=condensation", "seed=0,1", curves=True)
    early, final = (curves[curves["step"] == step] for step in (3000, 15_000))
    for ax, name in zip(analysis.figure_9(curves, paper=True).axes, ("condensation", "bridge"), strict=True):
        drawn = {tuple(point) for each in ax.collections for point in each.get_offsets()}
        assert drawn == set(zip(early[name], final["ood_acc"], strict=True))


def test_figure_10_takes_the_strength_that_is_best_for_constant_decay(made_up):
    curves = made_up("+experiment=grokking", "steps=1000", "seed=0", curves=True)
    best = curves["schedule.strength"] == curves["arm"].map({"constant": 0.3, "window": 3})
    curves["ood_acc"] = (curves["step"] >= np.where(best, 200, 800)) * 1.0
    (ax,) = analysis.figure_10(curves, paper=True).axes
    assert ax.get_title() == "λ = 0.3"
    (shaded,) = ax.patches
    assert (shaded.get_x(), shaded.get_width()) == (100, 500)


def test_pairs_are_where_their_anchors_meet(outputs):
    pairs = analysis.load_groups(outputs, experiment="window_scan").query("arm == 'none' and seed == 0")
    ax = analysis.pair_accuracy(pairs).axes[0]
    expected = pairs.sort_values("group")["accuracy"].to_numpy().reshape(8, 8)
    np.testing.assert_array_equal(ax.images[0].get_array(), expected)
    (marked,) = ax.lines
    held_out = set(pairs.loc[pairs["split"] == "ood", "group"])
    assert {f"a{y + 1:.0f} a{x + 1:.0f}" for x, y in marked.get_xydata()} == held_out


@pytest.mark.parametrize(
    ("overrides", "fields", "count"),
    [
        (["optimizer=adamw,sgd"], ["optimizer.kind"], 1),
        (["schedule=none,constant,window"], ["schedule.kind"], 1),
        (["+experiment=window_scan"], ["schedule.start"], 1),
        (["schedule.start=0,100", "schedule.width=10,20"], ["schedule.start", "schedule.width"], 1),
        (["schedule.budget=1,3", "schedule.width=10,20"], ["schedule.width", "budget"], 1),
        (["model.gamma=0.5,1,2", "optimizer.lr=0.1,0.2", "decay.mode=coupled,shrink"], None, 2),
    ],
)
def test_any_sweep_gets_a_figure(made_up, overrides, fields, count):
    runs = made_up("seed=0,1", *overrides)
    assert fields is None or swept_fields(runs) == fields
    drawn = panels(analysis.auto_figure(runs))
    assert len(drawn) == count
    is_heat_map = any(isinstance(each, QuadMesh) for each in drawn[0].collections)
    assert is_heat_map == (fields is None or len(fields) > 1)


def test_other_settings_get_colours_and_panels(made_up):
    runs = made_up("+experiment=window_scan", "seed=0", "model.gamma=0.5,1", "decay.mode=coupled,shrink")
    figure = analysis.figure_2(runs)
    assert len(figure.axes) == 2
    assert dots(figure) == sorted(runs["ood_acc"])
    with pytest.raises(InputError, match=r"needs 2 axes.*decay\.mode"):
        analysis.figure_5(runs, Figure().add_subplot())


@pytest.mark.parametrize("experiment", ["window_scan", "phase_diagram", "basin", "condensation", "grokking"])
def test_all_runs_diverged_on_one_seed_still_draws(made_up, experiment):
    words = f"+experiment={experiment}", "seed=0", "steps=1000"
    curves = made_up(*words, status="diverged", curves=True) if experiment in FROM_CURVES else None
    figure = preset_figure(made_up(*words, status="diverged"), lambda: curves)
    assert not dots(figure)
    said = figure.axes[-1].get_ylabel() if experiment == "phase_diagram" else " ".join(legend(figure))
    assert "diverged" in said


def test_missing_arms_give_a_figure_or_a_message(made_up):
    runs = made_up("+experiment=window_scan", "seed=0")
    assert len(dots(analysis.figure_2(runs[runs["arm"] == "window"]))) == 7
    baselines = runs[runs["arm"] != "window"]
    with pytest.raises(InputError, match=r"no runs with a schedule\.start"):
        analysis.figure_2(baselines)
    assert len(dots(preset_figure(baselines, list))) == 2


def test_a_name_is_never_read_as_mathematics(made_up):
    runs = made_up("+experiment=optimizers", "seed=0").replace({"arm": {"late": r"$\nosuch$"}})
    figure = analysis.figure_8(runs)
    figure.draw_without_rendering()
    assert r"\$\nosuch\$" in [label.get_text() for label in figure.axes[0].get_xticklabels()]


def test_a_baseline_stands_only_beside_runs_of_its_own_optimizer(made_up):
    runs = made_up("+experiment=cliff", "seed=0")
    adam, sgd = runs[runs["arm"] == "none"].sort_values("optimizer.kind")["ood_acc"]
    for ax in preset_figure(runs, list).axes:
        drawn = {
            y for each in ax.collections if isinstance(each, PathCollection) for _, y in each.get_offsets()
        }
        expected = {"adam": {adam}, "sgd_": {sgd}}.get(ax.get_title()[:4], set())
        assert drawn & {adam, sgd} == expected


def bars(figure):
    """The ends of every interval that is drawn."""
    drawn = [each for each in figure.axes[0].collections if isinstance(each, LineCollection)]
    return sorted(tuple(line[:, 1]) for each in drawn for line in each.get_segments() if len(line))


def test_only_arms_with_enough_seeds_get_an_interval_and_the_paper_gets_none(made_up):
    runs = made_up("+experiment=window_scan", "seed=range(6)", "schedule.start=0,2500")
    runs = runs[(runs["arm"] == "none") | (runs["seed"] < 3)]
    figure = analysis.figure_2(runs, paper=True)
    assert bars(figure) == [tuple(analysis.estimate(runs).loc[0, ["low", "high"]])]
    assert dots(figure) == sorted(runs["ood_acc"])
    assert "ours: mean of 3 to 6 seeds" in legend(figure)
    (band,) = figure.axes[0].patches
    assert (band.get_y(), band.get_y() + band.get_height()) == pytest.approx((0.85, 0.93))


@pytest.mark.parametrize("options", [{"method": "t", "confidence": 0.5}, {"bounds": (-1, 2)}])
def test_figures_and_tables_take_the_interval_options_of_estimate(made_up, options):
    runs = made_up("+experiment=optimizers", "optimizer=adamw")
    expected = analysis.estimate(runs, **options)[["low", "high"]].to_numpy()
    for draw in (analysis.figure_2, analysis.figure_8):
        np.testing.assert_allclose(bars(draw(runs, **options)), sorted(map(tuple, expected)))
    summary = analysis.summary_table(runs, **options)
    np.testing.assert_allclose(summary[["ood_acc_low", "ood_acc_high"]], expected)
    np.testing.assert_allclose(analysis.table_2(runs, **options)[["low", "high"]], expected)


def test_a_baseline_of_an_older_model_says_so(made_up):
    runs = made_up("+experiment=window_scan", "seed=0", "schedule.start=0", "model.causal=false,true")
    runs = runs[runs["model.causal"] == (runs["arm"] == "none")]
    labels = [label.get_text() for label in analysis.figure_2(runs).axes[0].get_xticklabels()]
    assert ["model.causal = true" in label for label in labels] == [True, False, False]


def test_the_overview_shades_each_window_under_each_metric(made_up):
    curves = made_up("schedule.start=0,40", "schedule.width=20", "steps=100", "seed=0,1", curves=True)
    axes = training_overview(curves).axes
    assert [(each.get_x(), each.get_width()) for ax in axes for each in ax.patches] == [(0, 20), (40, 20)] * 4
    late = curves[curves["schedule.start"] == 40].groupby("step")
    for ax, metric in zip(axes[1::2], ["ood_loss", "ood_acc", "weight_norm_sq", "condensation"], strict=True):
        assert late[metric].mean().tolist() in [list(line.get_ydata()) for line in ax.lines]


def test_the_interventions_preset_shows_every_setting_on_one_axis(made_up):
    runs = made_up("+experiment=interventions", "seed=0,1")
    figure = preset_figure(runs, list)
    assert dots(figure) == sorted(runs["ood_acc"])
    labels = [label.get_text() for label in figure.axes[0].get_xticklabels()]
    assert len(labels) == len(runs) / 2 and labels[:2] == ["none", "decay"]


def test_a_figure_that_cannot_be_written_is_named_and_leaves_nothing(tmp_path):
    (tmp_path / "plot.png").mkdir()
    with pytest.raises(OSError) as caught:
        analysis.save_figure(Figure(), tmp_path / "plot")
    assert caught.value.filename == str(tmp_path / "plot.png")
    assert [path.name for path in tmp_path.iterdir()] == ["plot.png"]
