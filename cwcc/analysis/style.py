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
MARKERS = "osD^vP"


@contextmanager
def styled() -> Iterator[None]:
    """Figures made inside take the project's style. The caller's own settings come back afterwards."""
    import matplotlib as mpl
    import seaborn as sns

    ours = mpl.rc_params_from_file(Path(__file__).with_name("cwcc.mplstyle"), use_default_template=False)
    style = sns.axes_style("ticks") | sns.plotting_context("paper") | dict(ours)
    with ExitStack() as afterwards, mpl.rc_context(style):
        sns.set_palette(PALETTE)
        try:
            yield
        finally:
            # A notebook's first figure turns interactive mode on. Undoing that would hide its later figures.
            afterwards.callback(mpl.interactive, mpl.is_interactive())


@styled()
def rendered(figure: "Figure", **options: Any) -> bytes:
    """Return the file that matplotlib's `savefig` writes with these `options`."""
    content = io.BytesIO()
    figure.savefig(content, bbox_inches="tight", **options)
    return content.getvalue()


def save_figure(figure: "Figure", stem: str | Path) -> list[Path]:
    """Write `stem`.png and `stem`.pdf, each whole or not at all, and return their paths."""
    png, pdf = Path(f"{stem}.png"), Path(f"{stem}.pdf")
    png.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(png, rendered(figure, format="png", dpi=200))
    # Without a date, the file is the same each time.
    write_atomically(pdf, rendered(figure, format="pdf", metadata={"CreationDate": None}))
    return [png, pdf]
