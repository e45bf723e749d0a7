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

_MOST_LISTED = 20  # runs of one status


def configure(parser: argparse.ArgumentParser) -> None:
    """Add the command's arguments to `parser`."""
    parser.add_argument("directory", nargs="?", default="outputs", type=Path, metavar="DIR")
    parser.add_argument("--name", action="append", default=[], help="only sweeps that were given this name=")
    parser.add_argument(
        "--tag", action="append", default=[], help="only sweeps that have this among their tags="
    )


def run(arguments: argparse.Namespace) -> int:
    """Print the state of the sweeps in `arguments.directory`, and return the exit status."""
    store = Store.open(arguments.directory)
    manifests, chosen_ids = store.manifests(), None
    if arguments.name or arguments.tag:
        manifests = _labelled(manifests, arguments.name, arguments.tag)
        chosen_ids = dict.fromkeys(run_id for manifest in manifests for run_id in manifest.run_ids)
    runs = {run.run_id: run for run in store.runs(chosen_ids)}
    groups = {manifest.name: manifest.run_ids for manifest in manifests}
    everything = list(dict.fromkeys([*runs, *(run_id for ids in groups.values() for run_id in ids)]))
    if len(groups) != 1 or len(everything) != len(*groups.values()):
        groups["all runs"] = everything
    columns = (*STATUSES, "not started")
    rows: list[list[object]] = [["sweep", "runs", *columns]]
    for name, ids in groups.items():
        tally = Counter(runs[run_id].status if run_id in runs else columns[-1] for run_id in ids)
        rows.append([name, len(ids), *(tally[column] for column in columns)])
    sections = [table(rows)]

    configs = {member.run_id: member.config for manifest in manifests for member in manifest.members}
    names = labels(configs | {run_id: run.config for run_id, run in runs.items()})
    for status in ("running", "interrupted", "diverged", "failed"):
        if chosen := [run for run in runs.values() if run.status == status]:
            lines = [f"  {run.run_id} ({names[run.run_id]}): {_detail(store, run)}" for run in chosen]
            sections.append(_section(status.capitalize(), lines))

    auditor = Auditor(store.root)
    damage = dict.fromkeys(
        [*store.skipped, *(str(fault) for run in runs.values() for fault in auditor.damage(run))]
    )
    if damage:
        sections.append(
            _section("Unreadable (a sweep makes its damaged files again)", [f"  {line}" for line in damage])
        )

    finished = {run_id for run_id, run in runs.items() if run.finished}
    if active := sum(launch.alive for launch in launches(store.root)):
        sections.append(f"{count(active, 'sweep')} running now")
    elif unfinished := [manifest for manifest in manifests if not finished.issuperset(manifest.run_ids)]:
        commands = dict.fromkeys(f"  {resume_command(store.root, manifest)}" for manifest in unfinished)
        sections.append(_section("To continue", list(commands)))
    if any(not run.finished and run.numerics != NUMERICS_VERSION for run in runs.values()):
        sections.append("Unfinished runs of another numerics version cannot go on: a sweep starts them again")

    sizes = {name: disk_use((store.root / name).rglob("*")) for name in ("runs", "trunks", "sweeps", "data")}
    parts = ", ".join(f"{name} {size(content)}" for name, content in sizes.items() if content)
    sections.append(f"Disk: {size(sum(sizes.values()))}" + (f" ({parts})" if parts else ""))
    print(printable("\n\n".join(sections)))
    return 0


def _labelled(manifests: list[Manifest], names: list[str], tags: list[str]) -> list[Manifest]:
    if chosen := [manifest for manifest in manifests if manifest.matches(names, tags)]:
        return chosen
    known = [f"--name {manifest.label}" for manifest in manifests if manifest.label]
    known += [f"--tag {tag}" for manifest in manifests for tag in manifest.tags]
    advice = f"try {', '.join(dict.fromkeys(known))}" if known else "none was given name= or tags="
    raise InputError(printable(f"no sweep matches --name and --tag; {advice}"))


def _detail(store: Store, run: Run) -> str:
    if run.status == "failed":
        return f"{run.error}\n    log: {store.run_directory(run.run_id) / LOG}"
    place = "at step" if run.status == "diverged" else "saved at step"
    return f"{place} {run.step:,} of {run.config.get('steps', 0):,}"


def _section(heading: str, lines: list[str]) -> str:
    more = [f"  and {len(lines) - _MOST_LISTED:,} more"] if len(lines) > _MOST_LISTED else []
    return "\n".join([f"{heading}:", *lines[:_MOST_LISTED], *more])
