"""The figure of `find-window`."""

from collections.abc import Sequence

import pandas as pd
from matplotlib.figure import Figure

from cwcc.analysis.edges import Edges
from cwcc.analysis.figures.panels import band
from cwcc.analysis.figures.scan import scan
from cwcc.analysis.labels import short_name
from cwcc.analysis.metric import metric_of


def window_figure(panels: Sequence[tuple[str, pd.DataFrame, Edges]], metric: str = "ood_acc") -> Figure:
    """Draw the gain by onset for each of `panels`: a name, gains by seed and onset, and their window."""
    judged = metric_of(metric)
    gain, frames = f"Gain in {short_name(judged.name)} over the reference", []
    for name, gains, edges in panels:
        rows = gains.stack().dropna().rename_axis(["seed", "schedule.start"]).reset_index(name=gain)
        frames.append(rows.assign(arm=name, band=None).assign(**band(edges, judged)))
    return scan(pd.concat(frames), "schedule.start", hue="arm", metric=gain, bounds=judged.difference_bounds)
