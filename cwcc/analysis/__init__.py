"""From an outputs directory to frames, statistics, figures and a report.

Names are exported lazily: loading needs no SciPy, statistics no matplotlib, and only a model needs torch.
"""

from importlib import import_module
from typing import Any

_MODULES = {
    "load": ("LoadWarning", "load_groups", "load_metrics", "load_runs", "load_sweeps"),
    "outcomes": ("Thresholds", "classify"),
    "statistics": (
        "estimate",
        "grok_steps",
        "share_reasoning",
        "spearman",
        "time_to_grok",
        "with_early_diagnostics",
    ),
    "comparisons": ("paired_difference", "probability_of_improvement", "seeds_needed"),
    "predictor": ("predict_reasoning",),
    "forecasts": ("calibration", "forecast_scores", "held_out_forecasts"),
    "paper": ("paper_values",),
    "summary": ("summary_table",),
    "tables": ("table_1", "table_2", "table_3"),
    "models": ("load_dataset", "load_model", "replay"),
    "spectra": ("matrix_norms", "matrix_spectra"),
    "report.page": ("write_report",),
    "tensorboard": ("export_tensorboard",),
    "export": ("save_table",),
    "style": ("save_figure", "styled"),
    "figures.numbered": (*(f"figure_{number}" for number in (1, 2, 3, 4, 5, 6, 7, 8, 10)), "onset_width_map"),
    "figures.diagnostics": ("figure_9",),
    "figures.curves": ("training_curves",),
    "figures.pairs": ("pair_accuracy",),
    "figures.sweeps": ("auto_figure",),
}
_EXPORTS = {name: module for module, exported in _MODULES.items() for name in exported}

__all__ = list(_EXPORTS)


def __getattr__(name: str) -> Any:
    if name not in _EXPORTS:
        raise AttributeError(f"module 'cwcc.analysis' has no attribute {name!r}")
    return getattr(import_module(f"cwcc.analysis.{_EXPORTS[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
