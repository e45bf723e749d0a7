"""The report's section on the claims: the paper's values beside ours."""

from collections.abc import Mapping, Sequence

from cwcc.paper.claims.sweeps import PaperSweep, best_sweeps, judge_sweeps, paper_sweeps
from cwcc.paper.claims.text import TEMPLATES, render
from cwcc.store import Manifest, Run, Store


def claims_page(store: Store, manifests: Sequence[Manifest], begun: Mapping[str, Run]) -> str:
    """Return the report's HTML section on the claims, or nothing if no sweep is one of the paper's.

    `manifests` are the sweeps to consider, and `begun` has their runs by id. Each set of overrides gets a
    table.
    """
    alike: dict[str, list[PaperSweep]] = {}
    for sweep in paper_sweeps(store, manifests, begun):
        alike.setdefault(sweep.overridden, []).append(sweep)
    tables = [render(judge_sweeps(best_sweeps(alike[key])), "claims.html") for key in sorted(alike)]
    return TEMPLATES.get_template("section.html").render(tables=tables) if tables else ""
