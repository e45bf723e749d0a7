"""What an outputs directory already holds of some sweeps, and the plan for the rest. It writes nothing."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from cwcc.errors import InputError
from cwcc.spec import RunSpec
from cwcc.store import Run, Store
from cwcc.store.files import NewerFormat, Unreadable
from cwcc.store.runs import Auditor, read_run
from cwcc.store.trunks import Finder
from cwcc.sweep.plan import Plan, make_plan
from cwcc.sweep.sweep import Sweep


@dataclass
class Inventory:
    """The runs of some sweeps, sorted by what the store has of them."""

    specs: dict[str, RunSpec]  # every distinct run
    finished: dict[str, Run] = field(default_factory=dict)
    damaged_runs: list[str] = field(default_factory=list)
    damage: dict[str, Unreadable] = field(default_factory=dict)  # by path
    plan: Plan = field(default_factory=Plan)

    @property
    def unfinished(self) -> list[RunSpec]:
        """The runs that are still to be trained."""
        return [spec for run_id, spec in self.specs.items() if run_id not in self.finished]

    @property
    def nominal_steps(self) -> int:
        """The steps that all the runs would take if they shared nothing."""
        return sum(spec.steps for spec in self.specs.values())

    def note(self, damage: Unreadable) -> None:
        """Record a damaged file. One from a newer cwcc raises `InputError` instead."""
        if isinstance(damage, NewerFormat):
            raise InputError(str(damage))
        self.damage.setdefault(str(damage.path), damage)


def take_inventory(sweeps: Sequence[Sweep], store: Store) -> Inventory:
    """Return what `store` holds of `sweeps`, checked against its checksums, and the plan for the rest."""
    found = Inventory({member.spec.run_id: member.spec for sweep in sweeps for member in sweep.members})
    auditor = Auditor(store.root)
    for run_id in found.specs:
        try:
            run = read_run(store.root, run_id)
            faults = auditor.damage(run) if run else []
        except Unreadable as damage:
            run, faults = None, [damage]
        for fault in faults:
            found.note(fault)
        if faults:
            found.damaged_runs.append(run_id)
        elif run and run.finished:
            found.finished[run_id] = run

    finder = Finder(store.root, found.note)
    found.plan = make_plan(found.unfinished, lambda spec: next(finder.sources(spec, spec.steps), None))
    return found
