"""The early predictor on the constant-decay runs of E1 and E3, which are also what it learns from."""

import pandas as pd
from matplotlib.figure import Figure

from cwcc.analysis import calibration, forecast_scores, held_out_forecasts, load_metrics
from cwcc.analysis.figures.canvas import GREY, figure_of, label_outer, make_axes
from cwcc.analysis.predictor import DIAGNOSTICS, early_view
from cwcc.analysis.settings import setting_columns
from experiments.studies.study import Lab, Study

HELD_OUT = {"its seed": (), "its seed and its γ": ("model.gamma",)}
FORECASTERS = {
    "diagnostics": "**the predictor**",
    "band": "the paper's band",
    "strength": "λ alone",
    "base_rate": "nothing",
}


def collect(lab: Lab) -> pd.DataFrame:
    sweeps = (("phase_diagram", "range(1000,1003)"), ("condensation", "range(1000,1008)"))
    directories = [lab.sweep(f"+experiment={name}", f"seed={seeds}") for name, seeds in sweeps]
    runs = early_view(pd.concat(map(load_metrics, directories), ignore_index=True))
    results = ["status", "chance", "train_acc", "ood_acc", *DIAGNOSTICS]
    return runs[["run_id", "seed", *setting_columns(runs), *results]].dropna(axis=1, how="all")


def tables(runs: pd.DataFrame) -> dict[str, pd.DataFrame]:
    rows = [
        {
            "unseen": unseen,
            "knowing": FORECASTERS[score.forecaster],
            "accuracy": f"{score.accuracy:.2f}",
            "Brier score": f"{score.brier:.3f}",
            "behind the predictor by": f"{score.behind:.3f} [{score.low:.3f}, {score.high:.3f}]".replace(
                "-", "−"
            )
            * (score.forecaster != "diagnostics"),
        }
        for unseen, settings in HELD_OUT.items()
        for score in forecast_scores(held_out_forecasts(runs, settings)).itertuples()
    ]
    return {"scores": pd.DataFrame(rows)}


def draw(runs: pd.DataFrame) -> Figure:
    axes = make_axes(None, len(HELD_OUT), (3.4, 3.0), margin=0)
    for ax, (unseen, settings) in zip(axes, HELD_OUT.items(), strict=True):
        bins = calibration(held_out_forecasts(runs, settings))
        ax.plot([0, 1], [0, 1], color=GREY, linestyle=":", linewidth=1.1)
        reach = [bins["share"] - bins["low"], bins["high"] - bins["share"]]
        ax.errorbar(bins["predicted"], bins["share"], reach, fmt="o", elinewidth=1)
        for row in bins.itertuples():
            place = (row.predicted, row.high)
            ax.annotate(str(row.runs), place, (0, 3), textcoords="offset points", ha="center", color=GREY)
        ax.set(title=f"Unseen: {unseen}", xlim=(-0.04, 1.04), ylim=(-0.04, 1.1))
    label_outer(axes, "Predicted probability of reasoning", "Share of runs that reasoned")
    return figure_of(axes[0])


STUDY = Study("docs/findings/predictor.md", "cwcc/analysis/predictor_runs.csv", collect, tables, draw)
