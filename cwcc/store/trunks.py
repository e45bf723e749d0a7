"""Finding the checkpoint that saves a run the most work, wherever an earlier run left it.

`trunks/<prefix hash>/` holds `step-N.safetensors`, where runs fork, and empty `step-N.<run id>` files, which
say that this run's own directory has the checkpoint.
"""

import re
from bisect import bisect_right, insort
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from cwcc.spec import RunSpec
from cwcc.spec.trajectory import Segment, segments, trunk_at, waiting_segments
from cwcc.store.checkpoints import Checkpoint, Header, checkpoint_name, read_checkpoint, read_header
from cwcc.store.files import NewerFormat, Unreadable, names, write_atomically

ENTRY = re.compile(r"step-(\d+)\.(safetensors|[0-9a-f]{16})")


class Source(NamedTuple):
    """A checkpoint that a run can start from: its step, its file and its trunk."""

    step: int
    path: Path
    trunk: str


def fork_path(root: Path, trunk: str, step: int) -> Path:
    """Return where the outputs directory `root` keeps the fork of `trunk` at `step`."""
    return root.joinpath("trunks", trunk, checkpoint_name(step))


def pointer_path(root: Path, trunk: str, step: int, run_id: str) -> Path:
    """Return the empty file which says that the run `run_id` holds the checkpoint of `trunk` at `step`."""
    return fork_path(root, trunk, step).with_suffix(f".{run_id}")


def save_fork(
    root: Path, checkpoint: Checkpoint, intervals: Collection[int], extra_metrics: Mapping[str, int]
) -> None:
    """Keep `checkpoint` for runs that evaluate at these `intervals`. Metrics that are there already stay."""
    path = fork_path(root, checkpoint.trunk, checkpoint.step)
    try:
        header, rows = read_header(path), read_checkpoint(path).rows
        if all(header.serves(every, extra_metrics) for every in intervals):
            return
        rows |= {step: rows.get(step, {}) | row for step, row in checkpoint.rows.items()}
        checkpoint = replace(checkpoint, rows=rows)
    except NewerFormat:
        return
    except (FileNotFoundError, Unreadable):
        path.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(path, checkpoint.to_bytes())


class Finder:
    """Finds checkpoints in the outputs directory `root`, and reports damaged ones to `on_damage`.

    It lists each trunk and reads each header once, so it sees the store as it was when first asked.
    """

    def __init__(self, root: Path, on_damage: Callable[[Unreadable], None]) -> None:
        self._root, self._on_damage = root, on_damage
        self._listings: dict[str, list[tuple[int, str]]] = {}
        self._headers: dict[Path, Header | None] = {}

    def sources(self, spec: RunSpec, stop: int, *, rows: bool = True) -> Iterator[Source]:
        """Yield the checkpoints that the run `spec` passes through by step `stop`, latest first.

        If `rows` is true, yield only those that also hold all the metrics that the run would have recorded.
        """
        path, waiting = segments(spec), waiting_segments(spec)
        self._add_own(spec.run_id, path, waiting)
        yield from self._along(spec, path, stop, rows=rows)
        # Only a checkpoint's rows can show that a reacting schedule would not have reacted before it.
        for source in self._along(spec, waiting, stop, rows=True):
            if source.step <= stop and (checkpoint := self._read(source)):
                memory = spec.schedule.recall(checkpoint.rows, spec.eval_every)
                stop = min(stop, int(memory[0])) if memory else stop
                if source.step <= stop:
                    yield source

    def _along(self, spec: RunSpec, path: list[Segment], stop: int, *, rows: bool) -> Iterator[Source]:
        for trunk, start, end, _ in reversed(path):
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
                if header and (not rows or header.serves(spec.eval_every, spec.extra_metrics)):
                    yield Source(step, file, trunk)

    def load(self, spec: RunSpec, stop: int, *, rows: bool = True) -> Checkpoint | None:
        """Return the latest of `sources` that is undamaged, or None."""
        return next(filter(None, map(self._read, self.sources(spec, stop, rows=rows))), None)

    def _read(self, source: Source) -> Checkpoint | None:
        try:
            return read_checkpoint(source.path)
        except FileNotFoundError:
            pass
        except Unreadable as damage:
            self._on_damage(damage)
        return None

    def _add_own(self, run_id: str, path: list[Segment], waiting: list[Segment]) -> None:
        """A run finds its own checkpoint without a pointer, so `trunks/` may be deleted at will."""
        for entry in filter(None, map(ENTRY.fullmatch, names(self._root.joinpath("runs", run_id)))):
            if (step := int(entry[1])) <= path[-1].end:
                trunk = trunk_at(path, step)
                with suppress(FileNotFoundError, Unreadable):
                    file = self._root / "runs" / run_id / entry[0]
                    if waiting and read_header(file).trunk == trunk_at(waiting, step):
                        trunk = trunk_at(waiting, step)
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
