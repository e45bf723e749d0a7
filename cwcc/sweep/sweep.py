"""A sweep after Hydra: a frozen list of runs, each under the name of its arm."""

from dataclasses import dataclass

from cwcc.spec import RunSpec


@dataclass(frozen=True)
class Member:
    """One run of a sweep, and the arm that it belongs to."""

    arm: str | None  # None outside an experiment
    spec: RunSpec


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
