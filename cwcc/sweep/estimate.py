"""`--dry-run`: the plan and its cost. Nothing is written to the outputs directory."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean

from cwcc.engines.selection import require_engines
from cwcc.spec import RunSpec
from cwcc.store import Store
from cwcc.sweep.costs import Unmeasurable, costs
from cwcc.sweep.inventory import Inventory, take_inventory
from cwcc.sweep.launcher import Launcher
from cwcc.sweep.sweep import Sweep
from cwcc.sweep.text import count, duration, labels, printable, size, table
from cwcc.sweep.upgrades import upgrade_notices

_MOST_ROWS = 40  # past this, a sweep gets a row for each arm and not for each setting
_ROW_BYTES = 250  # a row of metrics, as text and in the checkpoint
_RECORD_BYTES = 8000


def dry_run(sweeps: Sequence[Sweep], output_dir: Path, launcher: Launcher | None = None) -> str:
    """Return, as text, what `run_sweeps` would train with these arguments, and the time and disk it needs."""
    store, launcher = Store(output_dir), launcher or Launcher()
    found = take_inventory(sweeps, store)
    if launcher.local:
        require_engines(found.unfinished)
    plan, nominal = found.plan, found.nominal_steps
    to_train = {job.run_id: job.steps for job in plan.jobs}
    lines = [f"{_arms(sweep, to_train)}\n" for sweep in sweeps]
    lines += [printable(f"warning: {damage}") for damage in found.damage.values()]
    lines += map(printable, upgrade_notices(sweeps, store))
    saved = nominal - plan.steps
    lines += [
        f"Runs:  {len(found.specs):,} in all, {len(found.finished):,} finished, {len(plan.jobs):,} to train",
        f"Steps: {plan.steps:,} to train of the nominal {nominal:,}; "
        f"{saved:,} saved ({saved / max(nominal, 1):.0%}) by shared prefixes and earlier work",
    ]
    return "\n".join([*lines, *_cost(found, launcher)])


def _arms(sweep: Sweep, to_train: dict[str, int]) -> str:
    """A run that several sweeps share is counted under the first, and then leaves `to_train`."""
    specs = [member.spec for member in sweep.members]
    detailed = len(specs) <= _MOST_ROWS * len({spec.seed for spec in specs})
    settings = labels({spec.run_id: spec.to_dict() for spec in specs}, seeds=False) if detailed else {}
    groups: dict[str, list[RunSpec]] = defaultdict(list)
    for member in sweep.members:
        setting = settings.get(member.spec.run_id, "")
        if member.arm:  # the arm's name says as much
            setting = " ".join(word for word in setting.split(" ") if not word.startswith("schedule.kind="))
        groups[f"{member.arm or ''} {setting}".strip() or "all runs"].append(member.spec)
    rows: list[list[object]] = [[sweep.experiment or "", "runs", "budget", "steps to train", "steps saved"]]
    for name, specs in groups.items():
        budgets = [budget for spec in specs for budget in spec.schedule.budget_range(spec.steps)]
        budget = " to ".join(dict.fromkeys(f"{value:.4g}" for value in (min(budgets), max(budgets))))
        steps = sum(to_train.pop(spec.run_id, 0) for spec in specs)
        rows.append([name, len(specs), budget, steps, sum(spec.steps for spec in specs) - steps])
    return table(rows)


def _cost(found: Inventory, launcher: Launcher) -> list[str]:
    plan = found.plan
    if not plan.jobs:
        return []
    try:
        cost = costs(found.unfinished)
    except Unmeasurable as error:
        return [printable(f"Time and disk are unknown: {error}")]
    seconds = [cost[job.run_id].seconds(found.specs[job.run_id], job.steps) for job in plan.jobs]
    time = f"about {duration(sum(seconds))} of one core here"
    if launcher.local:
        workers = min(launcher.workers(found.unfinished), len(plan.jobs))
        time = f"about {duration(max(sum(seconds) / workers, *seconds))} on {count(workers, 'worker')}"
        time += f" ({duration(sum(seconds))} of one core)" if workers > 1 else ""

    checkpoints = len(plan.jobs) + sum(map(len, plan.forks.values()))
    rows = sum(job.config["steps"] / job.config["eval_every"] for job in plan.jobs)
    disk = checkpoints * fmean(each.checkpoint for each in cost.values())
    disk += rows * _ROW_BYTES + len(plan.jobs) * _RECORD_BYTES
    return [f"Time:  {time}", f"Disk:  about {size(disk)} more"]
