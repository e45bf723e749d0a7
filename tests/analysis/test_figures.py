import numpy as np
import pandas as pd
import pytest
from matplotlib.collections import LineCollection, PathCollection, QuadMesh
from matplotlib.figure import Figure
from matplotlib.text import Text

from cwcc import analysis
from cwcc.analysis import auto_figure, estimate, training_curves
from cwcc.analysis.edges import Edges
from cwcc.analysis.figures.curves import training_overview
from cwcc.analysis.figures.window import window_figure
from cwcc.analysis.summary import readable
from cwcc.errors import InputError
from cwcc.paper.presets import FROM_CURVES, preset_figure


def dots(drawn):
    """The height of every seed's point in a figure or an axes."""
    return sorted(y for each in drawn.findobj(PathCollection) for _, y in each.get_offsets())


def bars(figure):
    """The ends of every interval that is drawn."""
    lines = [line for each in figure.findobj(LineCollection) for line in each.get_segments()]
    return sorted(tuple(line[:, 1]) for line in lines if len(line))


def heights(ax, marker):
    return sorted(y for line in ax.lines if line.get_marker() == marker for y in line.get_ydata())


def curves_in(ax):
    return [list(line.get_ydata()) for line in ax.lines]


def spans(ax):
    return [(each.get_x(), each.get_width()) for each in ax.patches]


def ticks(figure):
    return [label.get_text().replace("\n", " ") for label in figure.axes[0].get_xticklabels()]


def words(figure):
    return " ".join(text.get_text() for text in figure.findobj(Text)).replace("\n", " ")


@pytest.mark.parametrize(
    ("number", "experiment"),
    [
        (3, "budget"),
        (5, "gamma_scan"),
        (6, "basin"),
        pytest.param(7, "depth", marks=pytest.mark.extended),
        pytest.param(8, "optimizers", marks=pytest.mark.extended),
    ],
)
def test_every_seed_is_drawn_once_with_the_chance_line(made_up, number, experiment):
    runs, ax = made_up(f"+experiment={experiment} seed=0"), Figure().gca()
    assert getattr(analysis, f"figure_{number}")(runs, ax, paper=True) is ax.figure
    assert dots(ax) == sorted(runs.ood_acc)
    assert [runs["chance"].max()] * 2 in curves_in(ax) and "paper" in words(ax)


def test_figure_2_has_the_means_the_papers_values_and_intervals_from_six_seeds(made_up):
    runs = made_up("+experiment=window_scan seed=range(6) schedule.start=0,2500")
    runs = runs.query("arm == 'none' or seed < 3")
    (ax,), expected = analysis.figure_2(runs, paper=True).axes, estimate(runs)
    assert dots(ax) == sorted(runs.ood_acc)
    assert heights(ax, "o") == pytest.approx(sorted(expected["mean"]))
    assert bars(ax) == [pytest.approx(tuple(expected.loc[0, ["low", "high"]]))]
    assert heights(ax, "*") == [0.151, 0.151, 0.912]
    assert ax.patches[-1].get_bbox().intervaly == pytest.approx([0.85, 0.93])
    assert "mean of 3 to 6 seeds" in words(ax)


def test_the_line_of_a_scan_compares_the_same_seeds(made_up):
    runs = made_up("schedule.start=0,100,200 seed=0,1,2").query("seed < 2 or onset == 100")
    (ax,) = auto_figure(runs.assign(ood_acc=runs.seed / 4)).axes  # the onset has no effect
    assert heights(ax, "o") == [0.125, 0.125, 0.25] and "every point has" in words(ax)
    assert [0.125] * 3 in curves_in(ax)


def test_a_heat_map_has_each_mean_and_interval_in_its_cell(made_up):
    runs = made_up("+experiment=phase_diagram model.gamma=1.1,0.5 seed=range(6)")
    figure = analysis.figure_1(runs)
    expected = runs.pivot_table("ood_acc", "schedule.strength", "model.gamma")
    np.testing.assert_allclose(figure.findobj(QuadMesh)[0].get_array(), expected)
    for cell in estimate(runs).itertuples():
        assert f"{cell.mean:.2f} [{cell.low:.2f}, {cell.high:.2f}]" in words(figure)


def test_figure_4_has_a_panel_for_each_experiment(made_up):
    both = [
        made_up(f"+experiment={name} seed=0 schedule.start=0,100") for name in ("onset_coarse", "onset_fine")
    ]
    assert list(map(dots, analysis.figure_4(pd.concat(both)).axes)) == [sorted(runs.ood_acc) for runs in both]


def test_figure_9_reads_diagnostics_at_a_fifth_of_training(condensation_curves):
    curves = condensation_curves
    early, final = curves.query("step == 3000"), curves.query("step == steps")
    for ax, name in zip(analysis.figure_9(curves, paper=True).axes, ("condensation", "bridge"), strict=True):
        drawn = {tuple(point) for each in ax.collections for point in each.get_offsets()}
        assert drawn == set(zip(early[name], final.ood_acc, strict=True))


def test_figure_10_takes_the_strength_that_is_best_for_constant_decay(made_up):
    curves = made_up("+experiment=grokking steps=1000 seed=0", curves=True)
    best = curves["schedule.strength"] == curves["arm"].map({"constant": 0.3, "window": 3})
    curves["ood_acc"] = (curves["step"] >= np.where(best, 200, 800)) * 1.0
    (ax,) = analysis.figure_10(curves, paper=True).axes
    assert ax.get_title("left") == "λ = 0.3" and spans(ax) == [(100, 500)]


def test_pairs_are_where_their_anchors_meet(outputs):
    pairs = analysis.load_groups(outputs, experiment="window_scan").query("arm == 'none' and seed == 0")
    ax = analysis.pair_accuracy(pairs).axes[0]
    np.testing.assert_array_equal(ax.images[0].get_array().ravel(), pairs.sort_values("group")["accuracy"])
    marked = {f"a{y + 1:.0f} a{x + 1:.0f}" for x, y in ax.lines[0].get_xydata()}
    assert marked == set(pairs.query("split == 'ood'")["group"])


@pytest.mark.parametrize(
    ("overrides", "axes", "said"),
    [
        ("optimizer=adamw,sgd", 1, "lr = 0.1 (SGD)"),
        ("schedule=none,constant,window", 1, "Schedule"),
        ("schedule=none intervention=none,lr intervention.start=0,9", 1, "no intervention, scaled lr"),
        ("+n=1,2 model.heads=${n} model.depth=${n}", 1, "heads = 2 (depth = 2)"),
        ("schedule=none,window schedule.start=0,50 optimizer.lr_schedule=cosine", 1, "(onset = 50)"),
        ("schedule=none,window schedule.start=0,50 recovery=5", 1, "steps = 80 (onset = 50)"),
        ("schedule.start=0,50 schedule.width=10,20", 2, "Window width"),
        (
            "schedule.start=0,50 schedule.budget=1,2 optimizer.lr_schedule=cosine",
            2,
            "Budget",
        ),
        ("batch_size=1,2,3 optimizer.lr=0.1,0.2 model.dim=8,16", 3, "lr = 0.2"),
    ],
)
def test_any_sweep_gets_a_figure_that_names_what_differs(made_up, overrides, axes, said):
    runs = made_up(f"seed=0 steps=100 {overrides}")
    figure = auto_figure(runs)
    assert len(figure.axes) == axes and len(dots(figure)) == len(runs) and said in words(figure)


def test_curves_in_a_given_axes_name_what_differs(made_up):
    curves = [made_up(each, curves=True) for each in ("steps=20", "steps=40 optimizer.lr=0.01")]
    assert "lr = 0.01 (steps = 40)" in words(training_curves(pd.concat(curves), Figure().gca()))


@pytest.mark.parametrize("widths", ["10", "10,20"])
def test_a_bad_argument_is_named(made_up, widths):
    runs = made_up(f"schedule.start=0,100 schedule.width={widths}")
    for name, value in {"colour": "red", "confidence": 7, "method": "z", "ax": 3, "bounds": 1}.items():
        with pytest.raises(InputError, match=name):
            auto_figure(runs, **{name: value})


@pytest.mark.extended
def test_other_settings_get_colours_and_panels(made_up):
    runs = made_up("+experiment=window_scan seed=0 model.gamma=0.5,1 model.dim=8,16")
    figure = analysis.figure_2(runs)
    assert len(figure.axes) == 2 and dots(figure) == sorted(runs.ood_acc)
    with pytest.raises(InputError, match="needs 2 axes"):
        analysis.figure_5(runs, Figure().gca())


@pytest.mark.parametrize("experiment", ["window_scan", "phase_diagram", "condensation", "grokking"])
def test_all_runs_diverged_on_one_seed_still_draws(made_up, experiment):
    frame = made_up(
        f"+experiment={experiment} seed=0 steps=1000", "diverged", curves=experiment in FROM_CURVES
    )
    assert "diverged" in words(preset_figure(frame, lambda: frame))


@pytest.mark.parametrize("metric", ["ood_acc", "bridge"])
def test_a_diverged_seed_counts_as_the_worst_in_a_scan_and_in_a_curve(made_up, metric):
    curves = made_up("schedule=none seed=0,1 steps=100 eval_every=20", curves=True)
    curves[metric], curves["status"] = 0.8, np.where(curves.seed, "diverged", "done")
    curves = curves.query("seed == 0 or step <= 40")
    assert [0.8, 0.8, 0.4, 0.4, 0.4, 0.4] in curves_in(training_curves(curves, metric=metric).axes[0])
    assert heights(auto_figure(curves.groupby("seed").tail(1), metric=metric).axes[0], "o") == [0.4]


def test_missing_arms_give_a_figure_or_a_message(made_up):
    runs = made_up("+experiment=window_scan seed=0").query("arm != 'window'")
    with pytest.raises(InputError, match=r"schedule\.start"):
        analysis.figure_2(runs)
    assert len(dots(preset_figure(runs, list))) == 2


def test_a_name_is_never_read_as_mathematics(made_up):
    runs = made_up("+experiment=optimizers seed=0").replace({"arm": {"late": r"$\nosuch$"}})
    figure = analysis.figure_8(runs)
    figure.draw_without_rendering()
    assert r"\$\nosuch\$" in words(figure)


@pytest.mark.extended
def test_a_baseline_stands_only_beside_runs_of_its_own_optimizer(made_up):
    runs = made_up("+experiment=cliff seed=0").query(
        "arm in ['none', 'adam_coupled', 'sgd_decoupled', 'warmup']"
    )
    adam, sgd = runs.query("arm == 'none'").sort_values("optimizer.kind")["ood_acc"]
    assert [set(dots(ax)) & {adam, sgd} for ax in preset_figure(runs, list).axes] == [{adam}, {sgd}, set()]


def test_a_baseline_of_an_older_model_says_so(made_up):
    runs = made_up("+experiment=window_scan seed=0 schedule.start=0 model.causal=false,true")
    figure = analysis.figure_2(runs[runs["model.causal"] == (runs.arm == "none")])
    assert ["causal = true" in label for label in ticks(figure)] == [True, False, False]


@pytest.mark.parametrize("options", [{"method": "t", "confidence": 0.5}, {"bounds": (-1, 2)}])
def test_figures_and_tables_take_the_interval_options_of_estimate(made_up, options):
    runs = made_up("+experiment=optimizers optimizer=adamw")
    runs.loc[0, "status"] = "diverged"  # its score is the lower bound
    expected = estimate(runs, **options)[["low", "high"]].to_numpy()
    np.testing.assert_allclose(bars(analysis.figure_8(runs, **options)), sorted(map(tuple, expected)))
    for table in (analysis.summary_table, analysis.table_2):
        np.testing.assert_allclose(table(runs, **options).filter(regex="(low|high)$"), expected)


def test_the_band_runs_between_the_onsets_of_half_the_gain(made_up):
    runs = made_up("schedule=none,window schedule.start=0,100,200,300 seed=0,1,2").assign(train_acc=1)
    runs["ood_acc"] = runs.onset.isin([100, 200]) * 0.8
    assert spans(auto_figure(runs).axes[0]) == [pytest.approx((1.5, 2))]  # in gaps of 100 steps
    assert not spans(auto_figure(runs.assign(ood_acc=0.1)).axes[0])
    gains = pd.DataFrame({0: [0, 0.1], 100: [0.8, np.nan], 200: [0.7, 0.9]})
    (ax,) = window_figure([("", gains, Edges(2, "window", 0.8, opens=50))]).axes
    assert spans(ax) == [(0.5, 1.5)] and dots(ax) == [0, 0.1, 0.7, 0.8, 0.9]


def test_the_overview_shades_each_window_under_each_metric(made_up):
    curves = made_up("schedule.start=0,40 schedule.width=20 steps=100 eval_every=20 seed=0,1", curves=True)
    axes, late = training_overview(curves).axes, curves.query("onset == 40").groupby("step")
    assert list(map(spans, axes)) == [[(0, 20)], [(40, 20)]] * 4
    for ax, metric in zip(axes[1::2], ["ood_loss", "ood_acc", "weight_norm_sq", "condensation"], strict=True):
        assert late[metric].mean().tolist() in curves_in(ax)


@pytest.mark.extended
def test_the_interventions_preset_shows_every_setting_on_one_axis(made_up):
    runs = made_up("+experiment=interventions seed=0")
    (ax,) = preset_figure(runs, list).axes
    assert dots(ax) == sorted(runs.ood_acc) and len(ax.get_xticks()) == len(runs)


def test_a_figure_that_cannot_be_written_is_named_and_leaves_nothing(tmp_path):
    (tmp_path / "plot.png").mkdir()
    with pytest.raises(OSError, match=r"plot\.png'$"):
        analysis.save_figure(Figure(), tmp_path / "plot")
    assert len(list(tmp_path.iterdir())) == 1


@pytest.mark.parametrize(
    ("overrides", "labels"),
    [
        ("schedule=none intervention=none,lr intervention.start=0,40", ["no intervention", "0", "40"]),
        (
            "schedule=none,window schedule.start=0,40 optimizer.weight_decay=0.1",
            ["background decay = 0.1", "0", "40"],
        ),
    ],
)
def test_a_scan_stands_beside_its_baseline(made_up, overrides, labels):
    runs = made_up(overrides)
    figure = auto_figure(runs)
    assert ticks(figure) == labels and list(runs.ood_acc[1:]) in curves_in(figure.axes[0])


def test_an_intervention_beside_a_scan_of_decay_is_named(made_up):
    runs = pd.concat(map(made_up, ["schedule=none intervention=lr", "schedule.start=0,40"]))
    assert ticks(auto_figure(runs)) == ["no decay scaled lr", "0", "40"]


@pytest.mark.parametrize(
    ("key", "first", "second", "labels"),
    [
        ("batch_size", "128", "full", ["128", "full"]),
        ("optimizer.lr_schedule", "constant", "cosine", ["constant", "cosine"]),
        ("optimizer.clip", "null", "1", ["no clipping", "1"]),
    ],
)
def test_the_settings_of_training_are_drawn_and_compared(made_up, key, first, second, labels):
    runs = made_up(f"schedule=none {key}={first},{second}")
    assert ticks(auto_figure(runs)) == labels
    assert analysis.paired_difference(runs, f"{key}={first}").difference[0] == runs.ood_acc.diff()[1]


def test_curves_shade_both_windows_and_show_a_custom_metric(made_up):
    windows = (
        "schedule.start=10 schedule.width=50 intervention=freeze intervention.start=30 intervention.width=20"
    )
    curves = (
        made_up(f"steps=100 {windows}").loc[[0, 0, 0]].assign(step=[0, 50, 100], sharpness=[3, np.nan, 7])
    )
    curves["metrics.sharpness._target_"] = "mine.sharpness"
    sharpness = training_overview(curves).axes[-1]
    assert spans(sharpness) == [(10, 50), (30, 20)]
    assert sharpness.lines[-1].get_xydata().tolist() == [[0, 3], [100, 7]]
    assert readable(analysis.summary_table(curves[2:])).sharpness[0] == 7
