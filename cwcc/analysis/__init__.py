"""From an outputs directory to frames, statistics, figures and a report.

Names are exported lazily: loading needs no SciPy, statistics no matplotlib, and only a model needs torch.
"""

from importlib import import_module
from typing import Any

_MODULES = {
    "analysis.load": ("LoadWarning", "load_groups", "load_metrics", "load_runs", "load_sweeps"),
    "analysis.outcomes": ("Thresholds", "classify"),
    "analysis.statistics": (
        "estimate",
        "grok_steps",
        "share_reasoning",
        "spearman",
        "time_to_grok",
        "with_early_diagnostics",
    ),
    "analysis.comparisons": ("paired_difference", "probability_of_improvement", "seeds_needed"),
    "analysis.predictor": ("predict_reasoning",),
    "analysis.forecasts": ("calibration", "forecast_scores", "held_out_forecasts"),
    "paper.values": ("paper_values",),
    "analysis.summary": ("summary_table",),
    "paper.tables": ("table_1", "table_2", "table_3"),
    "analysis.models": ("load_dataset", "load_model", "replay"),
    "analysis.spectra": ("matrix_norms", "matrix_spectra"),
    "analysis.report.page": ("write_report",),
    "analysis.tensorboard": ("export_tensorboard",),
    "analysis.export": ("save_table",),
    "analysis.style": ("save_figure", "styled"),
    "paper.figures": (*(f"figure_{number}" for number in (1, 2, 3, 4, 5, 6, 7, 8, 10)), "onset_width_map"),
    "analysis.figures.diagnostics": ("figure_9",),
    "analysis.figures.curves": ("training_curves",),
    "analysis.figures.pairs": ("pair_accuracy",),
    "analysis.figures.sweeps": ("auto_figure",),
}
_EXPORTS = {name: module for module, exported in _MODULES.items() for name in exported}

__all__ = list(_EXPORTS)


def __getattr__(name: str) -> Any:
    if name not in _EXPORTS:
        raise AttributeError(f"module 'cwcc.analysis' has no attribute {name!r}")
    return getattr(import_module(f"cwcc.{_EXPORTS[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
