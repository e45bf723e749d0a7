"""The paper's sweeps in an outputs directory, as tables. They are never merged: a verdict has one source."""

from collections.abc import Iterable, Mapping, Sequence

import pandas as pd

from cwcc.analysis.load import metrics_frame, runs_frame, sweep_members
from cwcc.analysis.selection import Found
from cwcc.analysis.statistics import grok_steps, with_early_diagnostics
from cwcc.paper.claims.catalogue import CLAIMS
from cwcc.paper.claims.overrides import departures, overridden
from cwcc.paper.claims.verdicts import judge
from cwcc.paper.results import PresetResults
from cwcc.paper.values import EXPERIMENTS
from cwcc.search.looks import Looks
from cwcc.store import Manifest, Run, Store
from cwcc.store.files import Unreadable

# The columns of a table of runs.
SETTINGS = """run_id arm seed steps model.gamma model.depth optimizer.kind schedule.kind schedule.start
schedule.width schedule.strength overridden""".split()  # noqa: SIM905
RESULTS = """status chance train_acc ood_acc ood_token_acc condensation bridge weight_norm_sq early_step
early_condensation early_bridge grok_step engine steps_trained cpu_seconds""".split()  # noqa: SIM905


def run_table(experiment: str, members: Sequence[Found]) -> pd.DataFrame:
    """Return a row for each of `members`, which are the runs of a sweep of the preset `experiment`.

    What the claims read from curves is in columns too, so the table can be judged without the stored runs.
    """
    runs = runs_frame(members)
    runs["overridden"] = ["; ".join(departures(experiment, each.arm, each.run.config)) for each in members]
    # E1 has no claim on early diagnostics, but it shares runs with E3, so its rows must serve there too.
    if experiment in ("condensation", "phase_diagram"):
        runs = with_early_diagnostics(runs, metrics_frame(members))
    if experiment == "grokking":
        steps = grok_steps(metrics_frame(members))
        runs["grok_step"] = runs["run_id"].map(dict(steps[["run_id", "grok_step"]].to_numpy()))
    return runs.filter(SETTINGS + RESULTS)


class PaperSweep(PresetResults):
    """One sweep of one of the paper's experiments, with what is needed to judge it."""

    def __init__(self, manifest: Manifest, members: Sequence[Found]) -> None:
        super().__init__(manifest, members)
        self.looks = Looks.load(self.folder)  # those of `seed=auto`
        self.table = run_table(self.preset, members)
        self.overridden = overridden(self.table)


def paper_sweeps(store: Store, manifests: Iterable[Manifest], begun: Mapping[str, Run]) -> list[PaperSweep]:
    """Return the sweeps among `manifests` that are the paper's, oldest first. `begun` has runs by id."""
    sweeps = []
    for manifest in sorted(manifests, key=lambda manifest: manifest.created):
        if manifest.experiment in EXPERIMENTS and manifest.members:
            try:
                sweeps.append(PaperSweep(manifest, sweep_members(store, manifest, begun)))
            except Unreadable as damage:  # judged without its looks, it would claim too much confidence
                store.skip(damage)
    return sweeps


def best_sweeps(candidates: Iterable[PaperSweep]) -> dict[str, PaperSweep]:
    """Return the sweep to judge for each experiment among `candidates`, which come oldest first.

    One at the paper's settings is preferred, then the one with most finished runs, and then the newest.
    """

    def merit(sweep: PaperSweep) -> tuple[bool, int]:
        return not sweep.overridden, sum(member.run.finished for member in sweep.members)

    return {sweep.preset: sweep for sweep in sorted(candidates, key=merit)}


def judge_sweeps(chosen: Mapping[str, PaperSweep]) -> pd.DataFrame:
    """Return the verdicts of `judge` on the `chosen` sweeps, with the `sweep` that each row comes from."""
    tables = {name: sweep.table for name, sweep in chosen.items()}
    verdicts = judge(tables, looks={name: sweep.looks for name, sweep in chosen.items()})
    verdicts["sweep"] = [chosen[c.experiment].folder.name if c.experiment in chosen else "" for c in CLAIMS]
    return verdicts
