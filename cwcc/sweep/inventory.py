"""What an outputs directory already holds of some runs, and the plan for the rest."""

from pathlib import Path

from cwcc.errors import InputError
from cwcc.spec import RunSpec
from cwcc.store import Run
from cwcc.store.files import NewerFormat, Unreadable
from cwcc.store.launches import Launch
from cwcc.store.runs import Auditor, read_run
from cwcc.store.trunks import Finder
from cwcc.store.writer import RunWriter
from cwcc.sweep.plan import make_plan


def damage_warning(root: Path, damage: Unreadable) -> str:
    """Return the warning for a damaged file. Every process words it alike, so the user reads it once."""
    return f"warning: {damage.path.relative_to(root)} is damaged and will be made again: {damage.cause}"


class Inventory:
    """The runs `specs`, sorted by what the outputs directory `root` has of them. Taking it writes nothing.

    Raises `InputError` if one of their files is from a newer cwcc.
    """

    def __init__(self, root: Path, specs: dict[str, RunSpec]) -> None:
        self.root, self.specs = root, specs
        self.finished: dict[str, Run] = {}
        self.warnings: dict[str, None] = {}  # an ordered set
        self._auditor = Auditor(root)
        self._damaged = [run_id for run_id in specs if not self._inspect(run_id)]
        self.unfinished = [spec for run_id, spec in specs.items() if run_id not in self.finished]
        self.nominal_steps = sum(spec.steps for spec in specs.values())  # if they shared nothing
        self.plan = make_plan(self.unfinished, Finder(root, self._note).nearest)

    def reopen_damaged(self, launch: Launch) -> None:
        """Withdraw the results whose files are damaged, so that the workers of `launch` make them again."""
        for run_id in self._damaged:
            if lock := launch.lock(run_id):
                with lock:
                    if not self._inspect(run_id):  # another sweep may have mended it meanwhile
                        RunWriter(self.root, self.specs[run_id]).reopen()

    def _inspect(self, run_id: str) -> bool:
        """Note the run if it is finished, or else what is damaged. Return whether its files are sound."""
        try:
            run = read_run(self.root, run_id)
            faults = self._auditor.damage(run) if run else []
        except Unreadable as damage:
            run, faults = None, [damage]
        for fault in faults:
            self._note(fault)
        if run and run.finished and not faults:
            self.finished[run_id] = run
        return not faults

    def _note(self, damage: Unreadable) -> None:
        if isinstance(damage, NewerFormat):
            raise InputError(str(damage))
        self.warnings[damage_warning(self.root, damage)] = None
