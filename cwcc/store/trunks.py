"""Finding the checkpoint that saves a run the most work, wherever an earlier run left it.

`trunks/<prefix hash>/` holds `step-N.safetensors`, where runs fork, and empty `step-N.<run id>` files, which
say that this run's own directory has the checkpoint.
"""

import re
from bisect import bisect_left, insort
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

from cwcc.spec import RunSpec
from cwcc.spec.trajectory import Segment, segments, waiting_segments
from cwcc.store.checkpoints import Checkpoint, checkpoint_name, read_checkpoint, read_header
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
    write_atomically(path, checkpoint.to_bytes(), sync=False)


class Finder:
    """Finds checkpoints in the outputs directory `root`, and reports damaged ones to `on_damage`.

    It lists each trunk and reads each header once, so it sees the store as it was when first asked.
    """

    def __init__(self, root: Path, on_damage: Callable[[Unreadable], None] = lambda _: None) -> None:
        self._root, self._on_damage = root, on_damage
        self._listing = cache(lambda trunk: _entries(root / "trunks" / trunk))
        self._header = cache(partial(self._read, read_header))

    def nearest(self, spec: RunSpec) -> Source | None:
        """Return the checkpoint that saves the run `spec` the most work, if there is one."""
        return next(self._sources(spec, spec.steps), None)

    def load(self, spec: RunSpec, stop: int, *, rows: bool = True) -> Checkpoint | None:
        """Return the latest undamaged checkpoint of `spec` by step `stop`, or None. `_sources` has `rows`."""
        for source in self._sources(spec, stop, rows=rows):
            if checkpoint := self._read(read_checkpoint, source.path):
                return checkpoint
        return None

    def _sources(self, spec: RunSpec, stop: int, *, rows: bool = True) -> Iterator[Source]:
        """Yield the checkpoints that the run `spec` passes through by step `stop`, latest first.

        If `rows` is true, yield only those that also hold all the metrics that the run would have recorded.
        """
        self._add_own(spec.run_id)
        yield from self._along(spec, segments(spec), stop, rows=rows)
        # Only a checkpoint's rows can show that a reacting schedule would not have reacted before it.
        for source in self._along(spec, waiting_segments(spec), stop, rows=True):
            checkpoint = source.step <= stop and self._read(read_checkpoint, source.path)
            if checkpoint:
                memory = spec.schedule.recall(checkpoint.rows, spec.eval_every)
                stop = min(stop, int(memory[0])) if memory else stop
                if source.step <= stop:
                    yield source

    def _along(self, spec: RunSpec, path: list[Segment], stop: int, *, rows: bool) -> Iterator[Source]:
        for trunk, start, end, _ in reversed(path):
            listing = self._listing(trunk) if start <= stop else []
            for index in reversed(range(bisect_left(listing, (min(end, stop) + 1, "")))):
                step, place = listing[index]
                file = self._root / "runs" / place / checkpoint_name(step)
                if place == "safetensors":
                    file = fork_path(self._root, trunk, step)
                header = self._header(file)
                if header and (header.trunk, header.step) != (trunk, step):
                    self._on_damage(Unreadable(file, "it belongs to another run or step"))
                elif header and (not rows or header.serves(spec.eval_every, spec.extra_metrics)):
                    yield Source(step, file, trunk)

    def _add_own(self, run_id: str) -> None:
        """A run finds its own checkpoint without a pointer, so `trunks/` may be deleted at will."""
        directory = self._root / "runs" / run_id
        for step, _ in _entries(directory):
            header = self._header(directory / checkpoint_name(step))
            if header and (step, run_id) not in self._listing(header.trunk):
                insort(self._listing(header.trunk), (step, run_id))

    def _read(self, read: Callable[[Path], Any], file: Path) -> Any:
        try:
            return read(file)
        except FileNotFoundError:
            pass
        except Unreadable as damage:
            self._on_damage(damage)
        return None


def _entries(directory: Path) -> list[tuple[int, str]]:
    """List steps and places. A fork sorts after the pointers of its step and is preferred: it stays put."""
    return sorted((int(entry[1]), entry[2]) for entry in map(ENTRY.fullmatch, names(directory)) if entry)
