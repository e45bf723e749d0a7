"""The report's page of claims: the paper's values beside ours."""

from collections.abc import Mapping, Sequence
from importlib.resources import files
from typing import Any

import jinja2

from cwcc.paper.claims import text
from cwcc.paper.claims.catalogue import PRIMARY_ERROR_RATE
from cwcc.paper.claims.sweeps import PaperSweep, best_sweeps, judge_sweeps, paper_sweeps
from cwcc.paper.values import EXPERIMENTS
from cwcc.store import Manifest, Run, Store


def _block(overridden: str, chosen: Mapping[str, PaperSweep]) -> dict[str, Any]:
    verdicts = judge_sweeps(chosen)
    ran = text.was_run(verdicts)
    rows = text.worded(ran).to_dict("records")
    return {
        "warning": text.not_the_paper(overridden) if overridden else "",
        "tally": text.tally(ran),
        "not_run": [] if overridden else text.not_run(verdicts),
        "experiments": [
            (about, chosen[name].name, [row for row in rows if row["experiment"] == about.label])
            for name, about in EXPERIMENTS.items()
            if name in chosen
        ],
    }


def claims_page(store: Store, manifests: Sequence[Manifest], begun: Mapping[str, Run]) -> str:
    """Return the report's HTML section on the claims, or nothing if no sweep is one of the paper's.

    `manifests` are the sweeps to consider, and `begun` has their runs by id. Each set of overrides gets a
    table.
    """
    alike: dict[str, list[PaperSweep]] = {}
    for sweep in paper_sweeps(store, manifests, begun):
        alike.setdefault(sweep.overridden, []).append(sweep)
    if not alike:
        return ""
    environment = jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
    return environment.from_string(files(__package__).joinpath("page.html").read_text("utf-8")).render(
        blocks=[_block(overridden, best_sweeps(alike[overridden])) for overridden in sorted(alike)],
        primary_confidence=f"{1 - PRIMARY_ERROR_RATE:.1%}",
        remarks=[text.FEW_SEEDS, text.LEANING],
    )
