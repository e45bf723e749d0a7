"""`cwcc status`: what is done, running and failed in an outputs directory. It writes nothing."""

import argparse
from collections import Counter
from pathlib import Path

from cwcc.errors import InputError
from cwcc.spec import NUMERICS_VERSION
from cwcc.store import STATUSES, Manifest, Run, Store
from cwcc.store.cleaning import disk_use
from cwcc.store.launches import launches
from cwcc.store.manifests import resume_command
from cwcc.store.runs import LOG, Auditor
from cwcc.sweep.text import count, labels, printable, size, table

_MOST_LISTED = 20  # lines under one heading


def configure(parser: argparse.ArgumentParser) -> None:
    """Add the command's arguments to `parser`."""
    parser.add_argument("directory", nargs="?", default="outputs", type=Path, metavar="DIR")
    parser.add_argument("--name", action="append", default=[], help="only sweeps with this name=")
    parser.add_argument("--tag", action="append", default=[], help="only sweeps with this in tags=")


def run(arguments: argparse.Namespace) -> int:
    """Print the state of the sweeps in `arguments.directory`, and return the exit status."""
    store = Store.open(arguments.directory)
    manifests = _chosen(store.manifests(), arguments.name, arguments.tag)
    configs = {member.run_id: member.config for manifest in manifests for member in manifest.members}
    runs = store.runs(configs if arguments.name or arguments.tag else None)
    configs |= {run.run_id: run.config for run in runs}
    groups = {manifest.name: manifest.run_ids for manifest in manifests}
    if [len(ids) for ids in groups.values()] != [len(configs)]:
        groups["all runs"] = list(configs)
    print(_counts(groups, runs))

    names = labels(configs)
    for status in ("running", "interrupted", "diverged", "failed"):
        lines = [
            f"{run.run_id} ({names[run.run_id]}): {_detail(store, run)}"
            for run in runs
            if run.status == status
        ]
        _section(status.capitalize(), lines)
    auditor = Auditor(store.root)
    damage = [str(fault) for run in runs for fault in auditor.damage(run)]
    _section("Unreadable (a sweep makes its damaged files again)", store.skipped + damage)

    finished = {run.run_id for run in runs if run.finished}
    if active := launches(store.root):
        print(f"\n{count(len(active), 'sweep')} running now")
    else:
        unfinished = [each for each in manifests if not finished.issuperset(each.run_ids)]
        _section("To continue", [resume_command(store.root, each) for each in unfinished])
    if any(not run.finished and run.numerics != NUMERICS_VERSION for run in runs):
        print("\nUnfinished runs of another numerics version start again")

    sizes = {name: disk_use((store.root / name).rglob("*")) for name in ("runs", "trunks", "sweeps", "data")}
    parts = ", ".join(f"{name} {size(content)}" for name, content in sizes.items())
    print(f"\nDisk: {size(sum(sizes.values()))} ({parts})")
    return 0


def _chosen(manifests: list[Manifest], names: list[str], tags: list[str]) -> list[Manifest]:
    chosen = [manifest for manifest in manifests if manifest.matches(names, tags)]
    if chosen or not (names or tags):
        return chosen
    known = {f"--name {manifest.label}" for manifest in manifests if manifest.label}
    known |= {f"--tag {tag}" for manifest in manifests for tag in manifest.tags}
    raise InputError(
        printable(f"no sweep matches; there are {', '.join(sorted(known)) or 'no names or tags'}")
    )


def _counts(groups: dict[str, list[str]], runs: list[Run]) -> str:
    statuses, columns = {run.run_id: run.status for run in runs}, [*STATUSES, "not started"]
    rows: list[list[object]] = [["sweep", "runs", *columns]]
    for name, ids in groups.items():
        tally = Counter(statuses.get(run_id, columns[-1]) for run_id in ids)
        rows.append([name, len(ids), *(tally[column] for column in columns)])
    return table(rows)


def _detail(store: Store, run: Run) -> str:
    if run.status == "failed":
        return f"{run.error}\n    log: {store.run_directory(run.run_id) / LOG}"
    return f"saved at step {run.step:,} of {run.config['steps']:,}"


def _section(heading: str, lines: list[str]) -> None:
    lines = list(dict.fromkeys(lines))
    if len(lines) > _MOST_LISTED:
        lines[_MOST_LISTED:] = [f"and {len(lines) - _MOST_LISTED:,} more"]
    if lines:
        print(f"\n{heading}:", *map(printable, lines), sep="\n  ")
