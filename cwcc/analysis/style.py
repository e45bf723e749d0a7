"""One look for every figure. Matplotlib is imported when a figure is wanted, and not before."""

import io
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cwcc.store.files import write_atomically

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# Okabe and Ito's colours, which stay apart under the common kinds of colour blindness, and a grey.
PALETTE = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#7F7F7F")
COLORMAP = "viridis"
MARKERS = "osD^vP"

_SETTINGS: dict[Any, Any] = {
    "axes.grid": True,
    "axes.grid.axis": "y",
    "axes.labelsize": 10,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlesize": 10,
    "figure.constrained_layout.use": True,
    "figure.figsize": (6.4, 3.8),
    "figure.titlesize": 11,
    "font.sans-serif": ["DejaVu Sans"],  # it ships with matplotlib, and has the Greek letters
    "grid.color": "#E8E8E8",
    "grid.linewidth": 0.6,
    "image.cmap": COLORMAP,
    "legend.fontsize": 8.5,
    "legend.frameon": False,
    "legend.title_fontsize": 9,
    "lines.linewidth": 1.6,
    "lines.markersize": 5,
    "pdf.fonttype": 42,  # journals refuse Type 3 fonts
    "text.usetex": False,
    "xtick.labelsize": 9,
    "ytick.labelsize": 9,
}


@contextmanager
def styled() -> Iterator[None]:
    """Figures made inside take the project's style. The caller's own settings come back afterwards."""
    import matplotlib as mpl
    import seaborn as sns

    colours = {"axes.prop_cycle": mpl.cycler(color=PALETTE)}
    style = sns.axes_style("ticks") | sns.plotting_context("paper") | colours | _SETTINGS
    with ExitStack() as afterwards, mpl.rc_context(style):
        try:
            yield
        finally:
            # A notebook's first figure turns interactive mode on. Undoing that would hide its later figures.
            afterwards.callback(mpl.interactive, mpl.is_interactive())


def save_figure(figure: "Figure", stem: str | Path) -> list[Path]:
    """Write `stem`.png and `stem`.pdf, each whole or not at all, and return their paths."""
    stem = Path(stem)
    stem.parent.mkdir(parents=True, exist_ok=True)
    paths = []
    for kind, metadata in (("png", {}), ("pdf", {"CreationDate": None})):  # undated: redrawing gives no diff
        path = stem.with_name(f"{stem.name}.{kind}")
        content = io.BytesIO()
        with styled():
            figure.savefig(content, format=kind, dpi=200, bbox_inches="tight", metadata=metadata)
        write_atomically(path, content.getvalue())
        paths.append(path)
    return paths
