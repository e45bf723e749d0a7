"""`cwcc status`: what is done, running and failed in an outputs directory. It writes nothing."""

import argparse
from collections import Counter
from pathlib import Path

from rich.filesize import decimal

from cwcc.errors import InputError
from cwcc.store import STATUSES, Run, Store
from cwcc.store.cleaning import disk_use
from cwcc.store.launches import launches
from cwcc.store.manifests import resume_command
from cwcc.store.runs import LOG, Auditor
from cwcc.sweep.text import count, labels, printable, table

_MOST_LISTED = 20  # lines under one heading


def configure(parser: argparse.ArgumentParser) -> None:
    """Add the command's arguments to `parser`."""
    parser.add_argument("directory", nargs="?", default="outputs", type=Path, metavar="DIR")
    parser.add_argument("--name", action="append", default=[], help="only sweeps with this name=")
    parser.add_argument("--tag", action="append", default=[], help="only sweeps with this in tags=")


def run(arguments: argparse.Namespace) -> int:
    """Print the state of the sweeps in `arguments.directory`, and return the exit status."""
    store = Store.open(arguments.directory)
    manifests = [each for each in store.manifests() if each.matches(arguments.name, arguments.tag)]
    selected = arguments.name or arguments.tag
    if selected and not manifests:
        raise InputError(f"no sweep in {store.root} matches --name and --tag")
    configs = {member.run_id: member.config for manifest in manifests for member in manifest.members}
    runs = store.runs(configs if selected else None)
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
    if active := sum(launch.alive for launch in launches(store.root)):
        print(f"\n{count(active, 'sweep')} running now")
    else:
        unfinished = [each for each in manifests if not finished.issuperset(each.run_ids)]
        _section("To continue", [resume_command(store.root, each) for each in unfinished])
    print(f"\nDisk: {decimal(disk_use(store.root.rglob('*')))}")
    return 0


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
