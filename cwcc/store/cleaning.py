"""Which files of an outputs directory nothing needs. When in doubt, a file stays."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from cwcc.errors import InputError
from cwcc.spec import RunSpec
from cwcc.spec.trajectory import segments, waiting_segments
from cwcc.store.checkpoints import checkpoint_name, read_header
from cwcc.store.files import TEMPORARY, NewerFormat, Unreadable, names, read_json
from cwcc.store.launches import launches
from cwcc.store.locks import age, holder
from cwcc.store.outputs import MARKER, Store
from cwcc.store.runs import Auditor, Run
from cwcc.store.trunks import ENTRY, Finder

_WRITE_SECONDS = 3600  # no write takes longer, so an older temporary file has been abandoned


def unneeded(store: Store) -> list[Path]:
    """Return the trunk checkpoints that no unfinished run needs, and what crashes and merges left."""
    root = store.root
    # Listed before the launches are, so that nothing written by one that starts meanwhile is on the list.
    entries = [
        root / "trunks" / trunk / name
        for trunk in names(root / "trunks")
        for name in names(root / "trunks" / trunk)
    ]
    temporary = [path for place in ("", "*/", "*/*/") for path in root.glob(f"{place}.*{TEMPORARY}")]
    runs = {run.run_id: run for run in store.runs()}
    auditor = Auditor(root)
    sound = {run_id: run for run_id, run in runs.items() if run.finished and not auditor.damage(run)}
    configs = {entry.run_id: entry.config for manifest in store.manifests() for entry in manifest.members}
    configs |= {run_id: run.config for run_id, run in runs.items()}
    finder = Finder(root, lambda _: None)
    wanted = {
        source.path
        for spec in _specs(config for run_id, config in configs.items() if run_id not in sound)
        if (source := next(finder.sources(spec, spec.steps), None))
    }
    busy = _busy_trunks(root)

    found = [path for run in sound.values() for path in _superseded(store, run)]
    if busy is not None:
        idle = [path for path in entries if path.parent.name not in busy and path not in wanted]
        found += [path for path in idle if _droppable(root, path)]
    for path in temporary:
        with suppress(FileNotFoundError):
            if busy == set() or age(root / MARKER, path.stat().st_mtime) > _WRITE_SECONDS:
                found.append(path)
    return found


def tidy(root: Path) -> None:
    """Remove the dead launches and dead locks of the outputs directory `root`."""
    for launch in launches(root):
        if not launch.alive:
            launch.remove()
    for name in names(root / ".locks"):
        holder(root / ".locks" / name, evict=True)


def disk_use(paths: Iterable[Path]) -> int:
    """Return the total size in bytes of the files among `paths`."""
    total = 0
    for path in paths:
        with suppress(OSError):
            total += path.stat().st_size if path.is_file() else 0
    return total


def _specs(configs: Iterable[dict[str, Any]]) -> Iterator[RunSpec]:
    for config in configs:
        with suppress(InputError, KeyError, TypeError):  # a run that this version cannot continue
            yield RunSpec.from_dict(config)


def _busy_trunks(root: Path) -> set[str] | None:
    """The trunks of running sweeps, or None if one of those has yet to say which are its own."""
    busy = set()
    for launch in launches(root):
        if launch.alive:
            try:
                jobs = (read_json(launch.plan_path) or {})["jobs"]
                specs = [RunSpec.from_dict(job[1]) for job in jobs]
            except (Unreadable, InputError, KeyError, TypeError):
                return None
            if any(spec.run_id != job[0] for spec, job in zip(specs, jobs, strict=True)):
                return None  # another version of cwcc, whose trunks have other names
            busy |= {each.trunk for spec in specs for each in segments(spec) + waiting_segments(spec)}
    return busy


def _superseded(store: Store, run: Run) -> list[Path]:
    """What an interrupted copy of a finished run brought with it."""
    directory, last = store.run_directory(run.run_id), checkpoint_name(run.step)
    present = names(directory)
    return [
        directory / name for name in present if last in present and name != last and ENTRY.fullmatch(name)
    ]


def _droppable(root: Path, path: Path) -> bool:
    if not (entry := ENTRY.fullmatch(path.name)):
        return False
    if entry[2] != "safetensors":
        return not (root / "runs" / entry[2] / checkpoint_name(int(entry[1]))).exists()
    try:
        read_header(path)
    except (NewerFormat, FileNotFoundError):
        return False
    except Unreadable:
        pass
    return True
