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


class Trial(NamedTuple):
    """One sweep of one of the paper's experiments."""

    experiment: str
    sweep: str
    members: list[Found]
    table: pd.DataFrame
    looks: Looks | None  # those of `seed=auto`

    @property
    def overridden(self) -> str:
        return overridden(self.table)

    @property
    def finished(self) -> int:
        return sum(member.run.finished for member in self.members)


def trials(store: Store, manifests: Iterable[Manifest], begun: Mapping[str, Run]) -> list[Trial]:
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
                found.append(Trial(name, manifest.name, members, run_table(name, members), looks))
    return found


def fullest(candidates: Iterable[Trial]) -> dict[str, Trial]:
    """For each experiment: at the paper's settings if there is a choice, most finished runs, then newest."""
    ranked = sorted(candidates, key=lambda trial: (not trial.overridden, trial.finished))
    return {trial.experiment: trial for trial in ranked}


def judge_trials(chosen: Mapping[str, Trial]) -> pd.DataFrame:
    """As `judge`, with the `sweep` that each row comes from."""
    tables = {name: trial.table for name, trial in chosen.items()}
    verdicts = judge(tables, looks={name: trial.looks for name, trial in chosen.items() if trial.looks})
    return verdicts.assign(
        sweep=[chosen[c.experiment].sweep if c.experiment in chosen else "" for c in CLAIMS]
    )
