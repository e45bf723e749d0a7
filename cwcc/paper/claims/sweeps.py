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
from cwcc.store import Manifest, Run, Store


class Trial(NamedTuple):
    """One sweep of one of the paper's experiments."""

    experiment: str
    sweep: str
    members: list[Found]
    table: pd.DataFrame

    @classmethod
    def of(cls, experiment: str, sweep: str, members: list[Found]) -> "Trial":
        return cls(experiment, sweep, members, run_table(experiment, members))

    @property
    def overridden(self) -> str:
        return overridden(self.table)

    @property
    def finished(self) -> int:
        return sum(member.run.finished for member in self.members)


def trials(store: Store, manifests: Iterable[Manifest], begun: Mapping[str, Run]) -> list[Trial]:
    """Oldest first."""
    return [
        Trial.of(manifest.experiment, manifest.name, sweep_members(store, manifest, begun))
        for manifest in sorted(manifests, key=lambda manifest: manifest.created)
        if manifest.experiment and manifest.experiment in EXPERIMENTS and manifest.members
    ]


def fullest(candidates: Iterable[Trial]) -> dict[str, Trial]:
    """For each experiment: at the paper's settings if there is a choice, most finished runs, then newest."""
    ranked = sorted(candidates, key=lambda trial: (not trial.overridden, trial.finished))
    return {trial.experiment: trial for trial in ranked}


def judge_trials(chosen: Mapping[str, Trial]) -> pd.DataFrame:
    """As `judge`, with the `sweep` that each row comes from."""
    verdicts = judge({name: trial.table for name, trial in chosen.items()})
    return verdicts.assign(
        sweep=[chosen[c.experiment].sweep if c.experiment in chosen else "" for c in CLAIMS]
    )
