"""The window of an onset scan as a band in its figure."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from cwcc.analysis.edges import Edges
from cwcc.analysis.metric import Metric
from cwcc.analysis.verdicts import NEGLIGIBLE
from cwcc.analysis.windows import scan_edges, scans

ONSETS = ["schedule.start", "intervention.start"]


def worth_a_band(edges: Edges, metric: Metric) -> bool:
    """Return whether `window_sentence` gives the edges, of a window that was shown or that may yet be."""
    return edges.verdict in ("window", "undecided") and edges.gain > NEGLIGIBLE * (metric.margin or 0)


def with_windows(runs: pd.DataFrame, metric: Metric) -> pd.DataFrame:
    """Return the runs with the column `edges`, which has the `Edges` of their scan if it has a window."""
    if "edges" in runs:
        return runs
    found: dict[int, Edges] = {}
    for scan in scans(runs.assign(row=range(len(runs))), None, metric):
        edges = scan_edges(scan, metric)
        if worth_a_band(edges, metric):
            found |= dict.fromkeys(scan.runs["row"], edges)
    return runs.assign(edges=[found.get(row) for row in range(len(runs))])


def band(edges: Edges, onsets: Any, places: Any) -> np.ndarray:
    """Return where a window opens and closes, on an axis that has `onsets` at `places`."""
    ends = np.where(np.isnan([edges.opens, edges.closes]), [-np.inf, np.inf], [edges.opens, edges.closes])
    return np.interp(ends, onsets, places)


def draw_band(ax: Axes, edges: Edges, onsets: Any, places: Any, colour: Any, **strip: float) -> None:
    """Shade a window, and draw a bar for each edge's interval. `strip` is `ymin` and `ymax`, if not all."""
    label = "critical window" if edges.verdict == "window" else "possible window"
    ax.axvspan(
        *band(edges, onsets, places), color=colour, alpha=0.3 if strip else 0.1, lw=0, label=label, **strip
    )
    height = np.mean(list(strip.values()) or 0.985)
    for ends in ((edges.opens_low, edges.opens_high), (edges.closes_low, edges.closes_high)):
        low, high = np.interp(ends, onsets, places)
        if low < high:
            look: dict[str, Any] = {"lw": 1, "color": colour, "transform": ax.get_xaxis_transform()}
            ax.plot([low, high], [height, height], "|-", label="interval of an edge", **look)
