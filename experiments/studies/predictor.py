"""The early predictor on the constant-decay runs of E1 and E3, which are also what it learns from."""

from collections.abc import Iterator, Sequence

import pandas as pd
from matplotlib.figure import Figure

from cwcc.analysis import calibration, forecast_scores, held_out_forecasts
from cwcc.analysis.figures.canvas import GREY, figure_of, label_outer, make_axes
from cwcc.analysis.load import metrics_frame
from cwcc.analysis.predictor import DIAGNOSTICS, early_view
from cwcc.analysis.selection import Found
from cwcc.analysis.settings import setting_columns
from experiments.studies.lab import Lab
from experiments.studies.study import Study

HELD_OUT = {"its seed": (), "its seed and its γ": ("model.gamma",)}
FORECASTERS = {
    "diagnostics": "**the predictor**",
    "band": "the paper's band",
    "strength": "λ alone",
    "base_rate": "nothing",
}


def collect(lab: Lab) -> Iterator[pd.DataFrame]:
    """Train E1 and E3, and yield the table of early diagnostics and outcomes that the package ships."""

    def early(finished: Sequence[Found]) -> pd.DataFrame:
        runs = early_view(metrics_frame(finished)).astype({"run_id": object}).set_index("run_id")
        return runs.reindex([each.run.run_id for each in finished])[list(DIAGNOSTICS)].reset_index(drop=True)

    sweeps = (("phase_diagram", "range(1000,1003)"), ("condensation", "range(1000,1008)"))
    runs = pd.concat(
        lab.runs(f"+experiment={name}", f"seed={seeds}", measure=early) for name, seeds in sweeps
    )
    results = ["status", "chance", "train_acc", "ood_acc", *DIAGNOSTICS]
    runs = runs.drop_duplicates("run_id")[["run_id", "seed", *setting_columns(runs), *results]]
    yield runs.dropna(axis=1, how="all")


def _answer(scores: pd.DataFrame) -> str:
    """The predictor beats a rival only if the interval of the rival's lag is above zero."""
    beats = scores.set_index("forecaster")["low"] > 0
    strength = "does better" if beats["strength"] else "does no better"
    band, guess = ("beats" if beats[rival] else "is not shown to beat" for rival in ("band", "base_rate"))
    return (
        f"**On the anchor task, the early predictor {strength} than knowing λ.** "
        f"It {band} the paper's band, and it {guess} a guess that knows nothing about the run."
    )


def tables(runs: pd.DataFrame) -> dict[str, pd.DataFrame | str]:
    """Return the page's answer, and its table of scores on runs that the predictor did not learn from."""
    scores = {unseen: forecast_scores(held_out_forecasts(runs, keys)) for unseen, keys in HELD_OUT.items()}
    rows = []
    for unseen, table in scores.items():
        for score in table.itertuples():
            behind = f"{score.behind:.3f} [{score.low:.3f}, {score.high:.3f}]".replace("-", "−")
            rows.append(
                {"unseen": unseen, "knowing": FORECASTERS[score.forecaster]}
                | {"accuracy": f"{score.accuracy:.2f}", "Brier score": f"{score.brier:.3f}"}
                | {"behind the predictor by": "" if score.forecaster == "diagnostics" else behind}
            )
    return {"answer": _answer(scores["its seed"]), "scores": pd.DataFrame(rows)}


def draw(runs: pd.DataFrame) -> Figure:
    """Draw the share of runs that reasoned against the probability that was predicted for them."""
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
