"""Which sweeps of an outputs directory are judged. Sweeps are never merged, so a verdict has one source."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

import pandas as pd

from cwcc.analysis.load import sweep_members
from cwcc.analysis.selection import Found
from cwcc.paper.claims.catalogue import CLAIMS
from cwcc.paper.claims.run_table import run_table
from cwcc.paper.claims.verdicts import judge, overridden
from cwcc.paper.values import EXPERIMENTS
from cwcc.search.looks import Looks
from cwcc.store import Manifest, Run, Store
from cwcc.store.files import Unreadable


class PaperSweep(NamedTuple):
    """One sweep of one of the paper's experiments, with its runs and its table from `run_table`."""

    experiment: str
    name: str  # of its folder
    members: list[Found]
    table: pd.DataFrame
    looks: Looks | None  # those of `seed=auto`

    @property
    def overridden(self) -> str:
        """The settings in which it departs from the paper, or nothing."""
        return overridden(self.table)

    @property
    def finished(self) -> int:
        """How many of its runs have finished."""
        return sum(member.run.finished for member in self.members)


def paper_sweeps(store: Store, manifests: Iterable[Manifest], begun: Mapping[str, Run]) -> list[PaperSweep]:
    """Return the sweeps among `manifests` that are the paper's, oldest first. `begun` has runs by id."""
    found = []
    for manifest in sorted(manifests, key=lambda manifest: manifest.created):
        if (name := manifest.experiment or "") in EXPERIMENTS and manifest.members:
            members = sweep_members(store, manifest, begun)
            try:
                looks = Looks.load(store.root / "sweeps" / manifest.name)
            except Unreadable as damage:  # judged without its looks, it would claim too much confidence
                store.skip(damage)
            else:
                found.append(PaperSweep(name, manifest.name, members, run_table(name, members), looks))
    return found


def best_sweeps(candidates: Iterable[PaperSweep]) -> dict[str, PaperSweep]:
    """Return the sweep to judge for each experiment among `candidates`, which come oldest first.

    One at the paper's settings is preferred, then the one with most finished runs, and then the newest.
    """
    ranked = sorted(candidates, key=lambda sweep: (not sweep.overridden, sweep.finished))
    return {sweep.experiment: sweep for sweep in ranked}


def judge_sweeps(chosen: Mapping[str, PaperSweep]) -> pd.DataFrame:
    """Return the verdicts of `judge` on the `chosen` sweeps, with the `sweep` that each row comes from."""
    tables = {name: sweep.table for name, sweep in chosen.items()}
    verdicts = judge(tables, looks={name: sweep.looks for name, sweep in chosen.items() if sweep.looks})
    return verdicts.assign(
        sweep=[chosen[c.experiment].name if c.experiment in chosen else "" for c in CLAIMS]
    )
