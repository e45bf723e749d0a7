"""Fills the template page.html, which is one file that asks the network for nothing."""

import base64
import hashlib
import os
import warnings
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import jinja2
import pandas as pd
from matplotlib.figure import Figure

from cwcc import __version__
from cwcc.analysis import export as formats
from cwcc.analysis.figures.canvas import offscreen
from cwcc.analysis.figures.overview import training_overview
from cwcc.analysis.labels import describe_each
from cwcc.analysis.load import runs_frame, sweep_members
from cwcc.analysis.outcomes import Thresholds, classify
from cwcc.analysis.results import Presenter, SweepResults, Table
from cwcc.analysis.selection import Directory, Found, Selection, each_once, labelled, read_runs
from cwcc.analysis.settings import BACKEND, Names, custom_metrics, essential, identify, varying
from cwcc.analysis.style import rendered, save_figure
from cwcc.errors import InputError
from cwcc.store import Manifest, Run, Store
from cwcc.store.files import read_bytes, write_atomically


def _base64(content: bytes | str) -> str:
    return base64.b64encode(content.encode() if isinstance(content, str) else content).decode()


def _image(name: str, title: str, draw: Callable[[], Figure], export: Path | None) -> dict[str, Any]:
    """A figure that cannot be drawn leaves its reason in its place."""
    with offscreen(), warnings.catch_warnings(action="ignore"):
        try:
            figure = draw()
            png = rendered(figure, format="png", dpi=160)
        except Exception as error:
            return {"title": title, "problem": str(error) or type(error).__name__}
        if export:
            save_figure(figure, export / name)
    return {"title": title, "png": png}


def _section(results: SweepResults, export: Path | None) -> dict[str, Any]:
    """Return what the page shows about one sweep, and write its figures and tables under `export`."""
    tables = results.tables()
    if export:
        export /= results.manifest.name
        for table in tables:
            formats.save_table(table.data, export / table.name, table.shown)
    runs, keys = identify(results.runs)
    troubled = runs[runs["status"].isin(["failed", "diverged"])]
    troubled = troubled.assign(settings=describe_each(troubled, [*essential(runs, keys), "seed"]))
    images = []
    if saved := read_bytes(results.folder / "window.png"):  # find-window's, at its own confidence
        images.append({"title": "The window", "png": saved})
    else:
        images.append(_image("figure", "Results", results.figure, export))
    if runs["ood_acc"].count():
        images.append(_image("curves", "During training", lambda: training_overview(results.curves), export))
    return {
        "results": results,
        "tables": tables,
        "images": images,
        "statuses": runs.drop_duplicates("run_id")["status"].value_counts(),
        "troubles": troubled.to_dict("records"),
    }


def _runs_table(found: list[Found], manifests: Sequence[Manifest], thresholds: Thresholds) -> Table:
    """Return the table of every run, in the order of their sweeps."""
    columns = ["run_id", "sweep", "arm"]
    members = pd.DataFrame(
        [
            (run_id, manifest.label or manifest.experiment or manifest.name, arm)
            for manifest in manifests
            for arm, run_id, _ in manifest.members
        ],
        columns=columns,
    )
    names = members.groupby("run_id", sort=False).agg(lambda each: ", ".join(each.dropna().unique()) or None)
    own = classify(runs_frame(found), thresholds)
    runs = names.reset_index().merge(own, on="run_id", how="right")
    runs = runs.iloc[names.index.get_indexer(runs["run_id"]).argsort(kind="stable")]
    columns += ["seed", "status", "outcome", "train_acc", "ood_acc", "ood_token_acc"]
    columns += ["schedule.kind", "schedule.start", "schedule.strength", *identify(own)[1], "budget"]
    columns += [
        *varying(runs, BACKEND),
        *custom_metrics(runs),
        "ood_loss",
        "condensation",
        "step",
        "cpu_seconds",
    ]
    return Table("runs", "All runs", runs, runs.filter(dict.fromkeys(columns)).dropna(axis=1, how="all"), [])


def _last_rounds(manifests: Sequence[Manifest]) -> list[Manifest]:
    """Leave out each sweep to which the same command later added runs, as `seed=auto` does in each round."""
    rounds = defaultdict(list)
    for each in manifests:
        rounds[each.command, each.experiment].append(set(each.run_ids))
    return [
        each
        for each in manifests
        if each.members and not any(set(each.run_ids) < ids for ids in rounds[each.command, each.experiment])
    ]


def _render(**context: Any) -> str:
    loader = jinja2.PackageLoader(__package__, "")
    environment = jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True)
    environment.filters["base64"] = _base64
    script = loader.get_source(environment, "page.js")[0]
    digest = hashlib.sha256(script.encode()).digest()
    page = environment.get_template("page.html")
    return page.render(context, formats=formats, script=script, digest=digest, version=__version__)


def write_page(
    directory: Directory,
    path: Directory | None,
    presenter: Presenter,
    claims: Callable[[Store, Sequence[Manifest], Mapping[str, Run]], str],
    thresholds: Thresholds,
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
        cause = "it is a directory" if target.is_dir() else f"{target.parent} is missing or read-only"
        raise InputError(f"cannot write {target}: {cause}; see --output")
    exports = Path(export).expanduser() if export else None
    if exports:
        exports.mkdir(parents=True, exist_ok=True)
    sections, shown = [], _last_rounds(manifests)
    for number, manifest in enumerate(reversed(shown), start=1):
        tell(f"[{number}/{len(shown)}] {manifest.name}")
        sections.append(
            _section(presenter(manifest, sweep_members(store, manifest, begun), thresholds), exports)
        )
    runs = _runs_table(found, manifests, thresholds) if found else None
    if exports and runs:
        write_atomically(exports / "runs.csv", formats.to_csv(runs.data).encode())
    page = _render(
        name=store.root.resolve().name,
        thresholds=thresholds,
        sections=sections,
        claims=claims(store, manifests, begun),
        runs=runs,
        notices=selection.notices(),
    )
    write_atomically(target, page.encode(errors="replace"))
    for notice in selection.notices():
        tell(f"warning: {notice}")
    return target
