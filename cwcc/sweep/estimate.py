"""`--dry-run`: the plan and its cost. Nothing is written to the outputs directory."""

import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean

from rich.filesize import decimal

from cwcc.spec import RunSpec
from cwcc.spec.budget import budget_range
from cwcc.store import Store
from cwcc.sweep.costs import Unmeasurable, costs
from cwcc.sweep.inventory import Inventory
from cwcc.sweep.launcher import Launcher
from cwcc.sweep.sweep import Sweep, specs_of
from cwcc.sweep.text import count, duration, labels, printable, table

_MOST_ROWS = 40  # past this, a sweep gets a row for each arm and not for each setting
_ROW_BYTES = 250  # a row of metrics, as text and in the checkpoint
_RECORD_BYTES = 8000


def dry_run(sweeps: Sequence[Sweep], output_dir: Path, launcher: Launcher) -> str:
    """Return, as text, what `run_sweeps` would train with these arguments, and the time and disk it needs."""
    found = Inventory(Store(output_dir).root, specs_of(sweeps))
    if launcher.local:
        launcher.prepare(found.unfinished)
    plan, nominal = found.plan, found.nominal_steps
    to_train = {job.run_id: job.steps for job in plan.jobs}
    saved = nominal - plan.steps
    lines = [
        *(_arms(sweep, to_train) + "\n" for sweep in sweeps),
        *found.warnings,
        f"Runs:  {len(found.specs):,} in all, {len(found.finished):,} finished, {len(plan.jobs):,} to train",
        f"Steps: {plan.steps:,} to train of the nominal {nominal:,}; "
        f"{saved:,} saved ({saved / max(nominal, 1):.0%}) by sharing and reuse",
    ]
    if plan.jobs:
        lines.append(_cost(found, launcher))
    return printable("\n".join(lines))


def _arms(sweep: Sweep, to_train: dict[str, int]) -> str:
    """Return a table of the sweep. A run that several sweeps share counts once, and leaves `to_train`."""
    runs = specs_of([sweep])
    settings = {}
    if len(runs) <= _MOST_ROWS * len({spec.seed for spec in runs.values()}):
        settings = labels({run_id: spec.to_dict() for run_id, spec in runs.items()}, seeds=False)
    groups: dict[str, list[RunSpec]] = defaultdict(list)
    for member in sweep.members:
        name = f"{member.arm or ''} {settings.get(member.spec.run_id, '')}"
        if member.arm:  # its name gives the kind of schedule
            name = re.sub(r" schedule\.kind=\w+", "", name)
        groups[name.strip() or "all runs"].append(member.spec)
    rows: list[list[object]] = [[sweep.experiment or "", "runs", "budget", "steps to train", "steps saved"]]
    for name, specs in groups.items():
        budgets = [budget for spec in specs for budget in budget_range(spec)]
        low, high = f"{min(budgets):.4g}", f"{max(budgets):.4g}"
        steps = sum(to_train.pop(spec.run_id, 0) for spec in specs)
        saved = sum(spec.steps for spec in specs) - steps
        rows.append([name, len(specs), low if low == high else f"{low} to {high}", steps, saved])
    return table(rows)


def _cost(found: Inventory, launcher: Launcher) -> str:
    plan = found.plan
    try:
        seconds, sizes = costs(found)
    except Unmeasurable as error:
        return f"Time and disk are unknown: {error}"
    time = f"{duration(sum(seconds))} of one core"
    if launcher.local:
        workers = launcher.jobs(found)
        time = f"{duration(max(sum(seconds) / workers, *seconds))} on {count(workers, 'worker')} ({time})"
    checkpoints = len(plan.jobs) + sum(map(len, plan.forks.values()))
    rows = sum(spec.steps / spec.eval_every for spec in found.unfinished)
    disk = checkpoints * fmean(sizes) + rows * _ROW_BYTES + len(plan.jobs) * _RECORD_BYTES
    return f"Time:  about {time}\nDisk:  about {decimal(int(disk))} more"
