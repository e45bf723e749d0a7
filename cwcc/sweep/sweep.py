"""A sweep after Hydra: a frozen list of runs, each under the name of its arm."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from cwcc.spec import RunSpec


@dataclass(frozen=True)
class Member:
    """One run of a sweep, and the arm that it belongs to."""

    arm: str | None  # None outside an experiment
    spec: RunSpec
    settings: Mapping[str, Any] = field(default_factory=dict, compare=False)  # as stated, for callbacks


@dataclass(frozen=True)
class Sweep:
    """The runs that one command asks for. The fields from `name` on are labels, and in no run's id."""

    experiment: str | None
    command: str  # shell-quoted, for display and for the manifest
    members: tuple[Member, ...]
    name: str | None = None
    tags: tuple[str, ...] = ()
    metric: str = "ood_acc"  # the column that is judged; "-name" if less is better
    margin: float | None = None  # None is the metric's own default


def specs_of(sweeps: Iterable[Sweep]) -> dict[str, RunSpec]:
    """Return every distinct run of `sweeps`, by id."""
    return {member.spec.run_id: member.spec for sweep in sweeps for member in sweep.members}
