"""From an outputs directory to frames, statistics, figures and a report.

Names are exported lazily: loading needs no SciPy, statistics no matplotlib, and only a model needs torch.
"""

from importlib import import_module
from typing import Any

_MODULES = {
    "analysis.load": "LoadWarning load_sweeps",
    "analysis.outcomes": "Thresholds classify",
    "analysis.statistics": "estimate grok_steps share_reasoning spearman time_to_grok with_early_diagnostics",
    "analysis.comparisons": "paired_difference probability_of_improvement seeds_needed",
    "analysis.windows": "window_edges window_sentence",
    "analysis.summary": "summary_table",
    "analysis.models": "load_dataset load_model replay",
    "analysis.spectra": "matrix_norms matrix_spectra",
    "analysis.tensorboard": "export_tensorboard",
    "analysis.export": "save_table",
    "analysis.style": "save_figure styled",
    "analysis.figures.heat_map": "onset_width_map",
    "analysis.figures.curves": "training_curves",
    "analysis.figures.attention": "attention_patterns",
    "analysis.figures.pairs": "pair_accuracy",
    "analysis.figures.sweeps": "auto_figure",
    # Programs import these from here. They are the only way in which this package reaches `cwcc.paper`.
    "paper.load": "load_groups load_metrics load_runs",
    "paper.report": "write_report",
    "paper.values": "paper_values",
    "paper.tables": "table_1 table_2 table_3",
    "paper.figures": "figure_1 figure_2 figure_3 figure_4 figure_5 figure_6 figure_7 figure_8 figure_10",
    "paper.diagnostics_figure": "figure_9",
}
_EXPORTS = {name: module for module, names in _MODULES.items() for name in names.split()}

__all__ = list(_EXPORTS)


def __getattr__(name: str) -> Any:
    if name not in _EXPORTS:
        raise AttributeError(f"module 'cwcc.analysis' has no attribute {name!r}")
    return getattr(import_module(f"cwcc.{_EXPORTS[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
