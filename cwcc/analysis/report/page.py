"""Fills the template page.html, which is one file that asks the network for nothing."""

import base64
import hashlib
import os
import warnings
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import jinja2
import pandas as pd
from matplotlib.figure import Figure

from cwcc.analysis import export as formats
from cwcc.analysis.figures.canvas import offscreen
from cwcc.analysis.figures.curves import training_overview
from cwcc.analysis.load import runs_frame, sweep_members
from cwcc.analysis.outcomes import Thresholds, classify
from cwcc.analysis.results import Presenter, SweepResults, Table
from cwcc.analysis.selection import Directory, Found, Selection, each_once, labelled, read_runs
from cwcc.analysis.settings import Names, custom_metrics, identify
from cwcc.analysis.style import rendered, save_figure
from cwcc.errors import InputError
from cwcc.store import Manifest, Run, Store
from cwcc.store.files import read_bytes, write_atomically


def _base64(content: bytes | str) -> str:
    return base64.b64encode(content.encode() if isinstance(content, str) else content).decode()


def _image(draw: Callable[[], Figure], export: Path | None, name: str) -> bytes | str:
    """Return a figure as PNG, or the reason why it cannot be drawn."""
    with offscreen(), warnings.catch_warnings(action="ignore"):
        try:
            figure = draw()
            png = rendered(figure, format="png", dpi=160)
        except Exception as error:
            return f"No figure: {error}"
        if export:
            save_figure(figure, export / name)
    return png


def _section(results: SweepResults, export: Path | None) -> tuple:
    """Return a sweep's results, its tables, its figure and its curves. They are also written to `export`."""
    tables = results.tables()
    if export:
        export /= results.manifest.name
        for table in tables:
            formats.save_table(table.data, export / table.name, table.shown)
    figure = read_bytes(results.folder / "window.png") or _image(results.figure, export, "figure")
    curves = len(results.curves) and _image(lambda: training_overview(results.curves), export, "curves")
    return results, tables, figure, curves


def _runs_table(found: list[Found], manifests: Sequence[Manifest], thresholds: Thresholds | None) -> Table:
    """Return the table of every run, with the last sweep and arm that asked for it."""
    asked = {
        run_id: (manifest.label or manifest.experiment or manifest.name, arm)
        for manifest in manifests
        for arm, run_id, _ in manifest.members
    }
    runs = classify(runs_frame(found), thresholds)
    columns = ["run_id", "sweep", "arm", "seed", "status", "outcome", "train_acc", "ood_acc", "ood_loss"]
    columns += [*identify(runs)[1], "budget", *custom_metrics(runs), "step", "error"]
    runs = runs.join(pd.DataFrame.from_dict(asked, "index", columns=["sweep", "arm"]), on="run_id")
    return Table("runs", runs, runs[columns].dropna(axis=1, how="all"), [])


def _extends(later: Manifest, earlier: Manifest) -> bool:
    """Return whether the same command added runs to a sweep, as `seed=auto` does in each round."""
    same = (later.command, later.experiment) == (earlier.command, earlier.experiment)
    return same and set(earlier.run_ids) < set(later.run_ids)


def write_page(
    directory: Directory,
    path: Directory | None,
    presenter: Presenter,
    claims: Callable[[Store, Sequence[Manifest], Mapping[str, Run]], str],
    thresholds: Thresholds | None,
    export: Directory | None,
    tell: Callable[[str], None],
    name: Names,
    tags: Names,
) -> Path:
    """Write the page, and return its path. The arguments are those of `cwcc.analysis.write_report`.

    `presenter` makes each sweep's tables and figure. `claims` returns HTML that follows the sweeps as it is,
    so it must escape users' text.
    """
    store = Store.open(directory)
    manifests = labelled(store.manifests(), name, tags, store.root)
    chosen = dict.fromkeys(run_id for each in manifests for run_id in each.run_ids) if name or tags else None
    begun = read_runs(store, chosen)
    found = [Found(store, run) for run in begun.values()]
    selection = Selection(found, [store], each_once(found)[1])
    if not manifests and not found:
        raise selection.nothing()
    target = Path(path or store.root / "report.html").expanduser()
    if target.is_dir() or not os.access(target.parent, os.W_OK):
        raise InputError(f"cannot write {target}: it is a directory, or its own is missing or read-only")
    exports = Path(export).expanduser() if export else None
    if exports:
        exports.mkdir(parents=True, exist_ok=True)
    sections = []
    for manifest in reversed(manifests):
        if manifest.members and not any(_extends(other, manifest) for other in manifests):
            tell(f"Drawing {manifest.name}")
            results = presenter(manifest, sweep_members(store, manifest, begun), thresholds)
            sections.append(_section(results, exports))
    runs = _runs_table(found, manifests, thresholds) if found else None
    if exports and runs:
        formats.save_table(runs.data, exports / "runs", runs.shown)
    loader = jinja2.PackageLoader(__package__, "")
    environment = jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True)
    environment.filters["base64"] = _base64
    script = loader.get_source(environment, "page.js")[0]
    page = environment.get_template("page.html").render(
        name=store.root.resolve().name,
        thresholds=thresholds or Thresholds(),
        sections=sections,
        claims=claims(store, manifests, begun),
        runs=runs,
        notices=selection.notices(),
        formats=formats,
        script=script,
        digest=hashlib.sha256(script.encode()).digest(),
    )
    write_atomically(target, page.encode(errors="replace"))
    for notice in selection.notices():
        tell(f"warning: {notice}")
    return target
