"""The report's page of claims: the paper's values beside ours."""

from collections.abc import Mapping, Sequence
from importlib.resources import files
from typing import Any

import jinja2

from cwcc.paper.claims import text as wording
from cwcc.paper.claims.catalogue import PRIMARY_ERROR_RATE
from cwcc.paper.claims.sweeps import Trial, fullest, judge_trials, trials
from cwcc.paper.values import EXPERIMENTS
from cwcc.store import Manifest, Run, Store


def _block(overridden: str, chosen: Mapping[str, Trial]) -> dict[str, Any]:
    verdicts = judge_trials(chosen)
    ran = wording.was_run(verdicts)
    rows = wording.worded(ran).to_dict("records")
    return {
        "warning": wording.not_the_paper(overridden) if overridden else "",
        "tally": wording.tally(ran),
        "not_run": [] if overridden else wording.not_run(verdicts),
        "experiments": [
            (about, chosen[name].sweep, [row for row in rows if row["experiment"] == about.label])
            for name, about in EXPERIMENTS.items()
            if name in chosen
        ],
    }


def claims_page(store: Store, manifests: Sequence[Manifest], begun: Mapping[str, Run]) -> str:
    """An HTML section, with a table for each set of overrides. Empty if no sweep is one of the paper's."""
    alike: dict[str, list[Trial]] = {}
    for trial in trials(store, manifests, begun):
        alike.setdefault(trial.overridden, []).append(trial)
    if not alike:
        return ""
    environment = jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
    return environment.from_string(files(__package__).joinpath("page.html").read_text("utf-8")).render(
        blocks=[_block(overridden, fullest(alike[overridden])) for overridden in sorted(alike)],
        primary_confidence=f"{1 - PRIMARY_ERROR_RATE:.1%}",
        remarks=[wording.FEW_SEEDS, wording.LEANING],
    )
