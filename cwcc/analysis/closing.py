"""What a sweep ends with: the table that is printed, summary.csv and the figure."""

import warnings
from pathlib import Path

import pandas as pd

from cwcc.analysis.export import WIDTH, as_text, to_aligned, to_csv
from cwcc.analysis.labels import count, printable
from cwcc.analysis.load import sweep_members
from cwcc.analysis.results import Presenter, SweepResults
from cwcc.analysis.selection import read_runs
from cwcc.analysis.style import save_figure
from cwcc.store import Store
from cwcc.store.files import read_bytes, write_atomically
from cwcc.store.manifests import MANIFEST, read_manifest

_MOST_ROWS = 120
_DISPENSABLE = ("^sd$", r"^seed \d", "^budget$", "^since onset$")  # in the order that they go


def _narrowed(shown: pd.DataFrame) -> pd.DataFrame:
    """Return the table without as many of its lesser columns as must go for it to fit a terminal."""
    cells = as_text(shown)
    for pattern in _DISPENSABLE:
        if sum(max(map(len, [name, *cells[name]])) + 2 for name in cells) - 2 > WIDTH:
            cells = cells.drop(columns=cells.filter(regex=pattern).columns)
    return cells


def _write(results: SweepResults, table: pd.DataFrame) -> list[str]:
    """The results are safe in the runs' own directories, so nothing that goes wrong here is fatal."""
    summary, png, pdf = (results.folder / name for name in ("summary.csv", "figure.png", "figure.pdf"))
    lines = []
    try:
        content = to_csv(table).encode()
        if read_bytes(summary) != content:
            png.unlink(missing_ok=True)
            pdf.unlink(missing_ok=True)
            write_atomically(summary, content)
        lines.append(f"Table:  {summary}")
        changed = (results.folder / MANIFEST).stat().st_mtime  # as it is by another metric or margin
        if not (png.is_file() and pdf.is_file()) or png.stat().st_mtime < changed:
            from cwcc.analysis.figures.canvas import offscreen

            with offscreen(), warnings.catch_warnings(action="ignore"):
                save_figure(results.figure(), png.with_suffix(""))
    except Exception as error:
        missing = "no figure was drawn" if lines else "summary.csv was not written"
        return [*lines, f"warning: {missing}: {printable(error)}"]
    return [*lines, f"Figure: {png} (and .pdf)"]


def summarise(
    output_dir: Path, sweep_directory: Path, command: str | None = None, presenter: Presenter = SweepResults
) -> str:
    """Write summary.csv and the figure into `sweep_directory`, and return the table to print.

    `command` is the sweep's command as it was typed, and `presenter` makes the table and the figure.
    """
    store, manifest = Store(output_dir), read_manifest(sweep_directory)
    if manifest is None or not manifest.members:
        return f"{sweep_directory} lists no runs."
    results = presenter(manifest, sweep_members(store, manifest, read_runs(store, manifest.run_ids)), None)
    table = results.summary(command)
    lines = [*table.notes, *_write(results, table.data)]
    if len(table.shown) > _MOST_ROWS:
        lines.insert(0, f"… and {count(len(table.shown) - _MOST_ROWS, 'more row')} in summary.csv")
    lines += [f"warning: skipped {line}" for line in dict.fromkeys(store.skipped)]
    if windows := results.windows():
        lines += ["", *windows[:_MOST_ROWS]]
    return "\n".join([to_aligned(_narrowed(table.shown.head(_MOST_ROWS))), "", *map(printable, lines)])
