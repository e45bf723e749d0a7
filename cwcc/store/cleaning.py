"""Which files of an outputs directory nothing needs. When in doubt, a file stays."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from cwcc.errors import InputError
from cwcc.spec import RunSpec
from cwcc.store.checkpoints import checkpoint_name, read_header
from cwcc.store.files import TEMPORARY, NewerFormat, Unreadable, names, read_json, unless_damaged
from cwcc.store.launches import launches, remove_dead_launches
from cwcc.store.locks import is_held
from cwcc.store.outputs import Store
from cwcc.store.runs import Auditor
from cwcc.store.trunks import ENTRY, Finder


def unneeded(store: Store) -> list[Path]:
    """Return the trunk checkpoints that no unfinished run needs, and what crashes and merges left."""
    root = store.root
    # Listed before the launches are, so that nothing written by one that starts meanwhile is on the list.
    entries = sorted(root.glob("trunks/*/*"))
    temporary = list(root.rglob(f".*{TEMPORARY}"))
    unfinished = {entry.run_id: entry.config for manifest in store.manifests() for entry in manifest.members}
    found, auditor = [], Auditor(root)
    for run in store.runs():
        unfinished[run.run_id] = run.config
        if run.finished and not auditor.damage(run):
            del unfinished[run.run_id]
            last = store.run_directory(run.run_id) / checkpoint_name(run.step)
            if last.exists():  # an interrupted copy of the run may have brought earlier ones
                found += [
                    path for path in last.parent.iterdir() if ENTRY.fullmatch(path.name) and path != last
                ]
    finder, wanted = Finder(root), set()
    for config in unfinished.values():
        with suppress(InputError, KeyError, TypeError):  # a run that this version cannot continue
            if source := finder.nearest(RunSpec.from_dict(config)):
                wanted.add(source.path)
    busy = _busy_trunks(root)
    if busy is not None:
        idle = [path for path in entries if path.parent.name not in busy and path not in wanted]
        found += [path for path in idle if _droppable(root, path)]
    if busy == set():  # so nobody is writing them
        found += temporary
    return found


def tidy(root: Path) -> None:
    """Remove the dead launches and dead locks of the outputs directory `root`."""
    remove_dead_launches(root)
    for name in names(root / ".locks"):
        is_held(root / ".locks" / name, evict=True)


def disk_use(paths: Iterable[Path]) -> int:
    """Return the total size in bytes of the files among `paths`."""
    total = 0
    for path in paths:
        with suppress(OSError):
            total += path.stat().st_size if path.is_file() else 0
    return total


def _busy_trunks(root: Path) -> set[str] | None:
    """Return the trunks of running sweeps, or None if one of those does not say which are its own."""
    try:
        plans = [read_json(launch.plan_path) or {} for launch in launches(root) if launch.alive]
        return {trunk for plan in plans for trunk in plan["trunks"]}
    except (Unreadable, KeyError):
        return None


def _droppable(root: Path, path: Path) -> bool:
    entry = ENTRY.fullmatch(path.name)
    if entry is None:
        return False
    if entry[2] != "safetensors":
        return not (root / "runs" / entry[2] / checkpoint_name(int(entry[1]))).exists()
    try:
        unless_damaged(read_header, path)
    except (NewerFormat, FileNotFoundError):
        return False
    return True
