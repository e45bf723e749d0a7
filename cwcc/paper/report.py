"""The closing table and the report as the commands give them, with the paper's figures and verdicts."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from cwcc.analysis import closing
from cwcc.analysis.outcomes import Thresholds
from cwcc.analysis.selection import Directory
from cwcc.analysis.settings import Names
from cwcc.paper.results import PresetResults

summarise = partial(closing.summarise, presenter=PresetResults)


def write_report(
    directory: Directory = "outputs",
    path: Directory | None = None,
    *,
    thresholds: Thresholds | None = None,
    paper: bool | None = None,
    export: Directory | None = None,
    tell: Callable[[str], None] = lambda line: None,
    name: Names = (),
    tags: Names = (),
) -> Path:
    """Write one HTML page about the outputs in `directory`, with verdicts on the paper's claims.

    Args:
        directory: The outputs directory.
        path: Where to write the page. By default it is report.html in `directory`.
        thresholds: The accuracies that decide each run's outcome.
        paper: Whether to show the paper's values. By default, a sweep at the paper's settings shows them.
        export: A folder that also gets every figure (PNG, PDF) and table (CSV, LaTeX).
        tell: A function that is called with each line of progress and each warning.
        name: Show only the sweeps that were started with one of these as `name=`.
        tags: Show only the sweeps that have all of these among their `tags=`.

    Returns:
        The path of the page.
    """
    from cwcc.analysis.report.page import write_page
    from cwcc.paper.claims.page import claims_page

    presenter = partial(PresetResults, paper=paper)
    return write_page(directory, path, presenter, claims_page, thresholds, export, tell, name, tags)
