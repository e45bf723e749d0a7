"""A sweep after Hydra: a frozen list of runs, each under the name of its arm."""

from dataclasses import dataclass

from cwcc.spec import RunSpec


@dataclass(frozen=True)
class Member:
    arm: str | None  # None outside an experiment
    spec: RunSpec


@dataclass(frozen=True)
class Sweep:
    experiment: str | None
    command: str  # shell-quoted, for display and for the manifest
    members: tuple[Member, ...]
