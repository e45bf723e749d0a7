"""The sections and the table of runs, rendered as one file that asks the network for nothing."""

import base64
import hashlib
import io
import math
import warnings
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from importlib.resources import files
from pathlib import Path
from typing import Any

import jinja2
import pandas as pd

from cwcc import __version__
from cwcc.analysis.export import as_text, is_words, to_csv, to_latex
from cwcc.analysis.figures.canvas import offscreen
from cwcc.analysis.load import runs_frame, sweep_members
from cwcc.analysis.outcomes import Thresholds, classify
from cwcc.analysis.report.sections import Drawing, Section, sweep_section
from cwcc.analysis.results import Presenter, SweepResults
from cwcc.analysis.selection import Directory, Found, Selection, each_once, labelled, read_runs
from cwcc.analysis.settings import (
    BACKEND,
    Names,
    custom_metrics,
    essential,
    identify,
    setting_columns,
    varying,
)
from cwcc.analysis.style import save_figure, styled
from cwcc.errors import InputError
from cwcc.store import Manifest, Run, Store
from cwcc.store.files import write_atomically

_DPI = 160
_SHOWN_DPI = 105
_SCORES = ("train_acc", "ood_acc", "ood_token_acc", "condensation", "step", "cpu_seconds")

# A section's anchor, its title, and a function from the store, its sweeps and its runs to HTML.
# The HTML goes into the page as it is, so the function must escape users' text. An empty section is left out.
ExtraSection = tuple[str, str, Callable[[Store, Sequence[Manifest], Mapping[str, Run]], str]]


def _data_url(kind: str, content: bytes) -> str:
    return f"data:{kind};base64,{base64.b64encode(content).decode()}"


def _image(drawing: Drawing, export: Path | None) -> dict[str, Any]:
    """A figure that cannot be drawn leaves its reason in its place."""
    content = io.BytesIO()
    with offscreen(), warnings.catch_warnings(action="ignore"):
        try:
            figure = drawing.draw()
            with styled():
                figure.savefig(content, format="png", dpi=_DPI, bbox_inches="tight")
        except Exception as error:
            return {"title": drawing.title, "problem": str(error) or type(error).__name__}
        if export:
            save_figure(figure, export / drawing.name)
    png = content.getvalue()
    width = int.from_bytes(png[16:20]) * _SHOWN_DPI // _DPI  # a PNG's width follows its 16-byte preamble
    return {"title": drawing.title, "url": _data_url("image/png", png), "width": width}


def _grid(shown: pd.DataFrame, data: pd.DataFrame, name: str) -> dict[str, Any]:
    cells = as_text(shown)
    return {
        "columns": [{"name": column, "words": is_words(cells[column])} for column in cells],
        "rows": cells.to_numpy().tolist(),
        "downloads": [
            {"label": "CSV", "name": f"{name}.csv", "url": _data_url("text/csv", to_csv(data).encode())},
            {
                "label": "LaTeX",
                "name": f"{name}.tex",
                "url": _data_url("text/plain", to_latex(shown).encode()),
            },
        ],
    }


def _section(section: Section, export: Path | None) -> dict[str, Any]:
    name = section.manifest.name
    if export:
        export /= name
        for table in section.tables:
            export.mkdir(exist_ok=True)
            write_atomically(export / f"{table.name}.csv", to_csv(table.data).encode())
            write_atomically(export / f"{table.name}.tex", to_latex(table.shown).encode())
    return vars(section) | {
        "images": [_image(drawing, export) for drawing in section.drawings],
        "tables": [
            {
                "title": table.title,
                "notes": table.notes,
                **_grid(table.shown, table.data, f"{name}-{table.name}"),
            }
            for table in section.tables
        ],
    }


def _runs_table(found: list[Found], manifests: Sequence[Manifest], thresholds: Thresholds) -> dict[str, Any]:
    experiments, arms = defaultdict[str, dict](dict), defaultdict[str, dict](dict)
    for manifest in manifests:
        for arm, run_id, _ in manifest.members:
            experiments[run_id][manifest.label or manifest.experiment or manifest.name] = None
            arms[run_id].update({arm: None} if arm else {})
    runs = classify(runs_frame(found), thresholds)
    identified, keys = identify(runs)
    settings = {
        *essential(identified, keys),
        "schedule.kind",
        "schedule.start",
        "schedule.strength",
        "intervention.start",
    }
    runs.insert(1, "sweep", [", ".join(experiments[run_id]) or None for run_id in runs["run_id"]])
    runs.insert(2, "arm", [", ".join(arms[run_id]) or None for run_id in runs["run_id"]])
    order = {run_id: index for index, run_id in enumerate(experiments)}
    runs = runs.sort_values("run_id", key=lambda ids: ids.map(order), kind="stable")
    columns = ["run_id", "sweep", "arm", "seed", "status", "outcome", *_SCORES[:3]]
    columns += [name for name in setting_columns(runs.columns) if name in settings]
    columns += ["budget", *varying(runs, BACKEND), *custom_metrics(runs), *_SCORES[3:]]
    shown = runs[[name for name in columns if name in runs]].dropna(axis=1, how="all")
    grid = _grid(shown, runs, "runs")
    del grid["downloads"][1]
    numeric = [pd.api.types.is_numeric_dtype(shown[name]) and shown[name].dtype != bool for name in shown]
    for column, is_number in zip(grid["columns"], numeric, strict=True):
        column["words"] = not is_number
    # Numbers sort and filter by their full value, not by the digits shown.
    grid["values"] = [
        [
            repr(float(value)) if keep and math.isfinite(value) else None
            for value, keep in zip(row, numeric, strict=True)
        ]
        for row in shown.itertuples(index=False)
    ]
    return grid | {"data": runs}


def _last_rounds(manifests: Sequence[Manifest]) -> list[Manifest]:
    """Leave out each sweep to which the same command later added runs, as `seed=auto` does in each round."""
    rounds = defaultdict(list)
    for each in manifests:
        rounds[each.command, each.experiment].append(set(each.run_ids))
    return [
        each
        for each in manifests
        if not any(set(each.run_ids) < ids for ids in rounds[each.command, each.experiment])
    ]


def _render(context: dict[str, Any]) -> str:
    assets = files(__package__)
    style, script, page = (
        assets.joinpath(f"page.{kind}").read_text("utf-8") for kind in ("css", "js", "html")
    )
    script_hash = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    environment = jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
    return environment.from_string(page).render(context, style=style, script=script, script_hash=script_hash)


def write_page(
    directory: Directory = "outputs",
    path: Directory | None = None,
    *,
    thresholds: Thresholds | None = None,
    export: Directory | None = None,
    tell: Callable[[str], None] = lambda line: None,
    name: Names = (),
    tags: Names = (),
    presenter: Presenter = SweepResults,
    extra_sections: Sequence[ExtraSection] = (),
) -> Path:
    """Write the page to `path`, by default report.html in `directory`, and return its path.

    `presenter` makes each sweep's tables and figure, and `extra_sections` follow the sweeps. The other
    arguments are those of `cwcc.analysis.write_report`.
    """
    store, thresholds = Store.open(directory), thresholds or Thresholds()
    manifests = labelled(store.manifests(), name, tags, store.root)
    chosen = dict.fromkeys(run_id for each in manifests for run_id in each.run_ids) if name or tags else None
    begun = read_runs(store, chosen)
    found = [Found(store, run) for run in begun.values()]
    selection = Selection(found, [store], each_once(found)[1])
    if not manifests and not found:
        raise selection.nothing()
    target = Path(path).expanduser() if path else store.root / "report.html"
    exports = Path(export).expanduser() if export else None
    if target.is_dir() or not target.parent.is_dir():
        cause = "it is a directory" if target.is_dir() else f"there is no directory {target.parent}"
        raise InputError(f"cannot write {target}: {cause}")
    if exports:
        exports.mkdir(parents=True, exist_ok=True)
    sections, shown = [], _last_rounds(manifests)
    for number, manifest in enumerate(reversed(shown), start=1):
        tell(f"[{number}/{len(shown)}] {manifest.name}")
        results = presenter(manifest, sweep_members(store, manifest, begun), thresholds)
        sections.append(_section(sweep_section(results), exports))
    runs = _runs_table(found, manifests, thresholds) if found else None
    if exports and runs:
        write_atomically(exports / "runs.csv", to_csv(runs["data"]).encode())
    context: dict[str, Any] = {
        "name": store.root.resolve().name,
        "version": __version__,
        "thresholds": str(thresholds),
    }
    extras = [(anchor, title, write(store, manifests, begun)) for anchor, title, write in extra_sections]
    context["extras"] = [extra for extra in extras if extra[2]]
    page = _render(context | {"sections": sections, "runs": runs, "notices": selection.notices()})
    write_atomically(target, page.encode(errors="replace"))
    for notice in selection.notices():
        tell(f"warning: {notice}")
    return target
