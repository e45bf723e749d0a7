"""What a sweep ends with: the table that is printed, summary.csv and the figure."""

import warnings
from pathlib import Path

from cwcc.analysis.export import to_aligned, to_csv
from cwcc.analysis.labels import count, printable
from cwcc.analysis.load import sweep_members
from cwcc.analysis.results import Presenter, SweepResults, Table
from cwcc.analysis.selection import read_runs
from cwcc.analysis.style import save_figure
from cwcc.store import Store
from cwcc.store.files import read_bytes, write_atomically
from cwcc.store.manifests import read_manifest

SUMMARY, FIGURE = "summary.csv", "figure"
_MOST_ROWS_PRINTED = 120


def _write(results: SweepResults, table: Table, directory: Path) -> list[str]:
    """The results are safe in the runs' own directories, so nothing that goes wrong here is fatal."""
    summary, content = directory / SUMMARY, to_csv(table.data).encode()
    images = [directory / f"{FIGURE}.{kind}" for kind in ("png", "pdf")]
    try:
        if read_bytes(summary) != content:
            for image in images:
                image.unlink(missing_ok=True)
            write_atomically(summary, content)
    except Exception as error:
        return [f"warning: {SUMMARY} was not written: {printable(error)}"]
    try:
        if not all(image.is_file() for image in images):
            from cwcc.analysis.figures.canvas import offscreen

            with offscreen(), warnings.catch_warnings(action="ignore"):
                save_figure(results.figure(), directory / FIGURE)
    except Exception as error:
        return [f"Table:  {summary}", f"warning: no figure was drawn: {printable(error)}"]
    return [f"Table:  {summary}", f"Figure: {images[0]} (and .pdf)"]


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
    lines = [to_aligned(table.shown.head(_MOST_ROWS_PRINTED))]
    if (more := len(table.shown) - _MOST_ROWS_PRINTED) > 0:
        lines.append(f"… and {count(more, 'more row')} in {SUMMARY}")
    lines += ["", *map(printable, table.notes), *_write(results, table, sweep_directory)]
    return "\n".join(
        [*lines, *(f"warning: skipped {printable(line)}" for line in dict.fromkeys(store.skipped))]
    )
