"""What a sweep ends with: the table that is printed, summary.csv and the figure."""

import warnings
from pathlib import Path

import pandas as pd

from cwcc.analysis.export import WIDTH, to_aligned, to_csv
from cwcc.analysis.labels import printable
from cwcc.analysis.load import sweep_members
from cwcc.analysis.results import Presenter, SweepResults
from cwcc.analysis.selection import read_runs
from cwcc.analysis.style import save_figure
from cwcc.store import Store
from cwcc.store.files import read_bytes, write_atomically
from cwcc.store.manifests import MANIFEST, read_manifest

_MOST_ROWS = 120


def _write(results: SweepResults, table: pd.DataFrame) -> list[str]:
    """The results are safe in the runs' own directories, so nothing that goes wrong here is fatal."""
    summary, png = results.folder / "summary.csv", results.folder / "figure.png"
    try:
        content = to_csv(table).encode()
        if read_bytes(summary) != content:
            png.unlink(missing_ok=True)
            write_atomically(summary, content)
        drawn = png.exists() and png.with_suffix(".pdf").exists()
        # Another metric or margin changes the manifest.
        if not drawn or png.stat().st_mtime < (results.folder / MANIFEST).stat().st_mtime:
            from cwcc.analysis.figures.canvas import offscreen

            with offscreen(), warnings.catch_warnings(action="ignore"):
                save_figure(results.figure(), png.with_suffix(""))
    except Exception as error:
        return [f"warning: the figure was not saved in {results.folder}: {error}"]
    return [f"Table:  {summary}", f"Figure: {png} (and .pdf)"]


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
    _, data, shown, notes = results.summary(command)
    if len(data) > _MOST_ROWS:
        shown, notes = shown[:_MOST_ROWS], [f"… and {len(data) - _MOST_ROWS:,} more in summary.csv", *notes]
    if len(to_aligned(shown, 2 * WIDTH).splitlines()[1]) > WIDTH:
        shown = shown.drop(columns=shown.filter(regex=r"^seed \d").columns)
    notes += _write(results, data) + [f"warning: skipped {line}" for line in dict.fromkeys(store.skipped)]
    return "\n".join([to_aligned(shown), "", *map(printable, notes + results.windows()[:_MOST_ROWS])])
