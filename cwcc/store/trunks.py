"""Finding the checkpoint that saves a run the most work, wherever an earlier run left it.

`trunks/<prefix hash>/` holds `step-N.safetensors`, where runs fork, and empty `step-N.<run id>` files, which
say that this run's own directory has the checkpoint.
"""

import re
from bisect import bisect_right, insort
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from cwcc.spec import RunSpec
from cwcc.spec.schedules import Triggered
from cwcc.spec.trajectory import Segment, shared, trunk_at
from cwcc.store.checkpoints import Checkpoint, Header, checkpoint_name, read_checkpoint, read_header
from cwcc.store.files import NewerFormat, Unreadable, names, write_atomically

ENTRY = re.compile(r"step-(\d+)\.(safetensors|[0-9a-f]{16})")


class Source(NamedTuple):
    step: int
    path: Path
    trunk: str


def fork_path(root: Path, trunk: str, step: int) -> Path:
    return root.joinpath("trunks", trunk, checkpoint_name(step))


def pointer_path(root: Path, trunk: str, step: int, run_id: str) -> Path:
    return fork_path(root, trunk, step).with_suffix(f".{run_id}")


def save_fork(root: Path, checkpoint: Checkpoint, grids: Collection[int]) -> None:
    """Keep a checkpoint for runs that evaluate every so many steps. Rows already there are kept too."""
    path = fork_path(root, checkpoint.trunk, checkpoint.step)
    try:
        header = read_header(path)
        rows = read_checkpoint(path).rows | checkpoint.rows
        if all(map(header.serves, grids)):
            return
        checkpoint = Checkpoint(checkpoint.trunk, checkpoint.step, checkpoint.state, rows)
    except NewerFormat:
        return
    except (FileNotFoundError, Unreadable):
        path.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(path, checkpoint.to_bytes())


class Finder:
    """Lists each trunk and reads each header once, so it sees the store as it was when first asked."""

    def __init__(self, root: Path, on_damage: Callable[[Unreadable], None]) -> None:
        self._root, self._on_damage = root, on_damage
        self._listings: dict[str, list[tuple[int, str]]] = {}
        self._headers: dict[Path, Header | None] = {}

    def sources(self, spec: RunSpec, path: list[Segment], stop: int, *, rows: bool) -> Iterator[Source]:
        """Checkpoints on a run's path up to `stop`, latest first; if `rows`, only those with all its rows."""
        start = shared(spec)
        self._add_own(spec.run_id, path, start)
        yield from self._along(spec, path, stop, rows=rows)
        if start and isinstance(spec.schedule, Triggered):
            # Only a checkpoint's rows can show that this run would not have opened before it.
            for source in self._along(spec, [start], stop, rows=True):
                if source.step <= stop and (checkpoint := self._read(source)):
                    opening = spec.schedule.opening(checkpoint.rows, spec.eval_every)
                    stop = min(stop, opening.start) if opening else stop
                    if source.step <= stop:
                        yield source

    def _along(self, spec: RunSpec, path: list[Segment], stop: int, *, rows: bool) -> Iterator[Source]:
        for trunk, start, end in reversed(path):
            if start > stop:
                continue
            listing = self._listing(trunk)
            for index in reversed(range(bisect_right(listing, min(end, stop), key=lambda entry: entry[0]))):
                step, place = listing[index]
                if place == "safetensors":
                    file = fork_path(self._root, trunk, step)
                else:
                    file = self._root / "runs" / place / checkpoint_name(step)
                header = self._header(file, trunk, step)
                if header and (not rows or header.serves(spec.eval_every)):
                    yield Source(step, file, trunk)

    def load(self, spec: RunSpec, path: list[Segment], stop: int, *, rows: bool) -> Checkpoint | None:
        """The latest of `sources` that is whole."""
        return next(filter(None, map(self._read, self.sources(spec, path, stop, rows=rows))), None)

    def _read(self, source: Source) -> Checkpoint | None:
        try:
            return read_checkpoint(source.path)
        except FileNotFoundError:
            pass
        except Unreadable as damage:
            self._on_damage(damage)
        return None

    def _add_own(self, run_id: str, path: list[Segment], start: Segment | None) -> None:
        """A run finds its own checkpoint without a pointer, so `trunks/` may be deleted at will."""
        for entry in filter(None, map(ENTRY.fullmatch, names(self._root.joinpath("runs", run_id)))):
            if (step := int(entry[1])) <= path[-1].end:
                trunk = trunk_at(path, step)
                with suppress(FileNotFoundError, Unreadable):
                    if start and read_header(self._root / "runs" / run_id / entry[0]).trunk == start.trunk:
                        trunk = start.trunk
                listing = self._listing(trunk)
                if (step, run_id) not in listing:
                    insort(listing, (step, run_id))

    def _listing(self, trunk: str) -> list[tuple[int, str]]:
        """A fork sorts after the pointers of its step, so it is preferred: it does not move on."""
        if trunk not in self._listings:
            entries = map(ENTRY.fullmatch, names(self._root.joinpath("trunks", trunk)))
            self._listings[trunk] = sorted((int(entry[1]), entry[2]) for entry in entries if entry)
        return self._listings[trunk]

    def _header(self, file: Path, trunk: str, step: int) -> Header | None:
        if file not in self._headers:
            self._headers[file] = None
            try:
                header = read_header(file)
                if (header.trunk, header.step) != (trunk, step):
                    raise Unreadable(file, "it belongs to another run or step")
                self._headers[file] = header
            except FileNotFoundError:
                pass
            except Unreadable as damage:
                self._on_damage(damage)
        return self._headers[file]
